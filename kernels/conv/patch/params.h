/* What the patch kernels are told, and the geometry that they share with the host.
 *
 * A block copies the patch of the source that lies under a tile of pixels into shared memory, and
 * forms the tensor cores' fragments from there. The source is X, or for dgrad Y's gradient. A
 * window's terms are numbered as `slots`, a row of taps after another, 16 to a step of mma.sync.
 * Offsets and pitches count 16-bit elements unless they say bytes.
 */
#ifndef WG_CONV_PATCH_PARAMS_H
#define WG_CONV_PATCH_PARAMS_H

#include "kernels/common/matmul.h"
#include "kernels/conv/conv.h"

#ifdef __cplusplus
extern "C" {
#endif

enum {
    WG_PATCH_VECTOR = 8,       /* elements */
    WG_PATCH_SLAB = 16,        /* pixels, side by side */
    WG_PATCH_STEP = 16,        /* slots */
    WG_PATCH_PLANE = 32,       /* filters */
    WG_PATCH_WARPS = 16,       /* that an SM holds, with 64 sums or so a thread */
    WG_PATCH_PHASES = 4,       /* at most */
    WG_PATCH_STAGES = 4,       /* at most */
    WG_PATCH_BURST = 4,        /* copies that a thread issues together */
    WG_PATCH_TABLE_BYTES = 64, /* a step */
    WG_PATCH_SUMS_BYTES = WG_PATCH_STEP * WG_PATCH_PLANE * 4
};

/* How many neighbouring slots are one aligned read of the patch. */
typedef enum { WG_BY_ELEMENTS = 1, WG_BY_PAIRS = 2, WG_BY_VECTORS = 8 } wg_patch_gather;

/* The kernels for fwd and dgrad: X(gather, a warp's slabs, its planes). */
#define WG_EACH_PATCH_FORWARD(X)                                                                   \
    X(WG_BY_ELEMENTS, 3, 1)                                                                        \
    X(WG_BY_ELEMENTS, 2, 2)                                                                        \
    X(WG_BY_PAIRS, 4, 1)                                                                           \
    X(WG_BY_PAIRS, 2, 2)                                                                           \
    X(WG_BY_PAIRS, 4, 2)                                                                           \
    X(WG_BY_VECTORS, 4, 1)                                                                         \
    X(WG_BY_VECTORS, 2, 1)                                                                         \
    X(WG_BY_VECTORS, 2, 2)                                                                         \
    X(WG_BY_VECTORS, 1, 2)

/* The kernels for wgrad: X(gather, a warp's steps, its planes). */
#define WG_EACH_PATCH_WGRAD(X)                                                                     \
    X(WG_BY_ELEMENTS, 2, 1)                                                                        \
    X(WG_BY_ELEMENTS, 4, 1)                                                                        \
    X(WG_BY_PAIRS, 2, 1)                                                                           \
    X(WG_BY_PAIRS, 4, 1)                                                                           \
    X(WG_BY_PAIRS, 5, 1)                                                                           \
    X(WG_BY_VECTORS, 3, 1)                                                                         \
    X(WG_BY_VECTORS, 5, 1)

/* How many warps of a kernel an SM's registers hold. */
#define WG_PATCH_WARPS_OF(depth, planes)                                                           \
    ((depth) * (planes) > 5 ? WG_PATCH_WARPS / 2 : WG_PATCH_WARPS)

/* The height or the width. Window i begins at source pixel i * stride - pad. */
typedef struct {
    int source, windows, result; /* sizes */
    int stride, pad, span;
    int tap_distance;    /* in source pixels */
    int weight_distance; /* between those taps, in the filters */
    int phases;          /* window i gives this many results, from i * phases on */
} wg_patch_axis;

/* The taps behind one of a window's results. Only a strided dgrad has more than one. */
typedef struct {
    int top, left; /* the first tap, in the window */
    int first_weight;
    int slots, row_terms;
    wg_divisor row_slots;
    int first_step, steps;
    int row, column; /* the result, among the window's */
} wg_patch_phase;

typedef struct {
    wg_conv_pass pass;
    wg_patch_axis down, across;
    int images, filters; /* dgrad's `filters` are X's channels */
    wg_divisor channels;
    int channel_distance, filter_distance; /* in the filters */
    wg_patch_gather gather;
    int lead; /* unused slots before a row of taps, which align its pairs */
    int steps, phase_count;
    wg_patch_phase phases[WG_PATCH_PHASES];
} wg_patch_layer;

/* How the work is cut. */
typedef struct {
    int depth;        /* a warp's slabs; for wgrad, its steps */
    int planes;       /* a block's */
    int rows;         /* of a tile */
    int across_shift; /* a tile is 2^this slabs wide */
    int warps;        /* that multiply */
    int loaders;      /* further warps, which only copy; with none, all do both */
    int stages;
    int blocks; /* an SM */
} wg_patch_cut;

/* A patch in shared memory. Its pitch and the source's differ by whole vectors, so that any row
 * can be copied as aligned vectors wherever it starts. */
typedef struct {
    int rows, row_length, pitch;
    wg_divisor row_vectors;
    wg_divisor gap_period; /* an empty vector follows this many elements, to spread the banks */
    int window_pitch;      /* between neighbouring windows */
    int row_step;          /* between the rows that one thread copies, which are shifted alike */
    int bytes;
} wg_patch_layout;

typedef struct {
    wg_patch_layer layer;
    wg_patch_cut cut;
    wg_patch_layout patch;
    wg_divisor tiles_across, tiles_down;
    int tiles;
    int workers, filter_groups; /* the grid */
    int stage_offset, stage_bytes, shared_bytes;
    int weight_pitch;   /* of the resident filters */
    int plane_bytes;    /* wgrad: of a tile of Y's gradient */
    int plane_row_step; /* wgrad: as the patch's row_step */
    int team, teams;    /* wgrad: the warps that share a slab, and how many such sets */

    const void *source;
    const void *factor; /* the filters; for wgrad, Y's gradient */
    float *partial_sums;
    wg_output out;
} wg_patch_job;

typedef struct {
    int offset; /* in the patch, from the window's corner */
    int weight; /* in filter 0; negative if the slot is unused */
} wg_patch_term;

/* Where an element of a patch's row is kept. */
WG_INLINE int wg_patch_spread(const wg_patch_layout *patch, int element) {
    return element +
           WG_PATCH_VECTOR * wg_divide(element > 0 ? element : 0, patch->gap_period).quotient;
}

/* Slots past a phase's last repeat its last read, and so stay within the window. */
WG_INLINE wg_patch_term wg_patch_find(const wg_patch_job *job, const wg_patch_phase *phase,
                                      int slot) {
    const wg_patch_layer *layer = &job->layer;
    const int unit = (int)layer->gather;
    const int read = slot < phase->slots ? slot : phase->slots - unit + (slot & (unit - 1));
    const wg_division row = wg_divide(read, phase->row_slots);
    const int term = row.remainder - layer->lead;
    const int overhang = term < 0 ? -1 : term >= phase->row_terms;
    const wg_division tap = wg_divide(term - overhang, layer->channels);
    const int pixel = phase->left + tap.quotient * layer->across.tap_distance;
    wg_patch_term found = {
        (phase->top + row.quotient * layer->down.tap_distance) * job->patch.pitch +
            wg_patch_spread(&job->patch, pixel * layer->channels.value + tap.remainder + overhang),
        -1};
    if (read == slot && overhang == 0) {
        found.weight = phase->first_weight + row.quotient * layer->down.weight_distance +
                       tap.quotient * layer->across.weight_distance +
                       tap.remainder * layer->channel_distance;
    }
    return found;
}

/* A tile's first window. */
typedef struct {
    int image, row, column;
} wg_patch_tile;

WG_INLINE wg_patch_tile wg_patch_tile_at(const wg_patch_job *job, int index) {
    const wg_division column = wg_divide(index, job->tiles_across);
    const wg_division row = wg_divide(column.quotient, job->tiles_down);
    const wg_patch_tile tile = {row.quotient, row.remainder * job->cut.rows,
                                column.remainder * WG_PATCH_SLAB << job->cut.across_shift};
    return tile;
}

/* Where a tile's patch begins: in the padding, if `top` or `left` is negative. */
typedef struct {
    int top, left; /* a row, and an element of it */
    int64_t index; /* in the source */
    int shift;     /* in the stage */
} wg_patch_corner;

WG_INLINE wg_patch_corner wg_patch_corner_of(const wg_patch_layer *layer, wg_patch_tile tile) {
    const int channels = layer->channels.value;
    const int row_length = layer->across.source * channels;
    const int top = tile.row * layer->down.stride - layer->down.pad;
    const int left = (tile.column * layer->across.stride - layer->across.pad) * channels;
    const int64_t index = ((int64_t)tile.image * layer->down.source + top) * row_length + left;
    const wg_patch_corner corner = {top, left, index, (int)(index & (WG_PATCH_VECTOR - 1))};
    return corner;
}

bool wg_launch_patch_forward(const wg_patch_job *job, const wg_buffers *buffers, wg_reason *why);
bool wg_launch_patch_wgrad(const wg_patch_job *job, const wg_buffers *buffers, wg_reason *why);

#ifdef __cplusplus
}
#endif

#endif
