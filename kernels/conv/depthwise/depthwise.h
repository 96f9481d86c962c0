/* What the depthwise kernels are given. They run on the CUDA cores, since with one channel a group
 * there is nothing to sum across, and nine products an element cost less than its two bytes do.
 *
 * A block's columns of threads are a slab of channels, a few to a thread. Its rows of threads take
 * items in turn, an item being a run of output rows by a run of output columns in one image.
 */
#ifndef WG_CONV_DEPTHWISE_H
#define WG_CONV_DEPTHWISE_H

#include "kernels/conv/slide.h"

#ifdef __cplusplus
extern "C" {
#endif

enum {
    WG_DEPTHWISE_THREADS = 128,
    WG_DEPTHWISE_SHARED_BYTES = 48 << 10,
    WG_LOOPING_COLUMNS = 8, /* of an item, in the kernels that loop over taps */
    WG_LOOPING_BLOCKS = 4   /* an SM holds at least this many of their blocks */
};

/* A walking kernel: a square filter in registers, and 16-bit types. */
typedef struct {
    int taps, stride;      /* in both directions */
    int channels, columns; /* of a thread */
    int blocks_per_sm;
} wg_walk;

/* X(taps, stride, channels, columns, blocks_per_sm), the likelier winner of a filter first. */
#define WG_WALKS(X)                                                                                \
    X(3, 1, 4, 4, 3)                                                                               \
    X(3, 1, 4, 2, 4) X(3, 2, 4, 2, 3) X(5, 1, 2, 4, 3) X(5, 2, 2, 2, 3) X(7, 1, 2, 4, 2)

/* How one direction's outputs are dealt out. A run is `length` outputs of one phase, `spacing`
 * apart. With the spacing of the taps, a dilated filter shares its loads as a plain one does. */
typedef struct {
    wg_divisor count, a_phase, spacing;
    int length;
} wg_runs;

typedef struct {
    wg_slide down, across;
    wg_runs rows, columns;
    int channels, r, s;
    int items;
    wg_divisor slabs;
    int parts;        /* the blocks that share one slab's items */
    int rows_ahead;   /* how far a walk prefetches into L2, in steps; 0 for not at all */
    int slab_threads; /* a block's width */
    int pack;         /* channels a thread */
    int chunk;        /* of a looping kernel: taps along a row that share their loads */
    wg_walk walk;     /* or, if `chunk` is 0, the walking kernel */
} wg_depthwise_job;

/* A thread of a looping kernel takes this many channels, where they divide the layer's. */
#define WG_LOOPING_PACK(element_bytes) ((element_bytes) == 4 ? 2 : 4)

/* At a stride of 2 with odd padding, the first cell of a data gradient begins outside the image. */
WG_INLINE int wg_cell_overhang(const wg_slide *slide) {
    return slide->phase[0].taps < slide->most_taps;
}

/* A looping weight gradient has a row of blocks for each chunk of each row of the filter. */
WG_INLINE int wg_depthwise_chunks(const wg_depthwise_job *job) {
    return job->r * (int)wg_ceil_div(job->s, job->chunk);
}

/* A weight gradient is left in the workspace, for wg_fold_parts. */
bool wg_launch_walking(const wg_conv *conv, const wg_depthwise_job *job, const wg_buffers *buffers,
                       wg_reason *why);
bool wg_launch_looping(const wg_conv *conv, const wg_depthwise_job *job, const wg_buffers *buffers,
                       wg_reason *why);

#ifdef __cplusplus
}
#endif

#endif
