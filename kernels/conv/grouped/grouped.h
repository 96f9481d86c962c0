/* What the kernels for narrow groups are given.
 *
 * Tensor cores take channels in eights, here called octets. A unit is the fewest neighbouring
 * groups whose channels and filters are both whole octets, and is multiplied as one dense group
 * whose weights are zero between different groups. A block takes a slab of units and a tile of
 * outputs, and holds in shared memory the whole patch of the source under that tile, so that the
 * source crosses L2 once rather than once a tap. A pixel's row there is an odd number of 16-byte
 * vectors, which keeps ldmatrix free of conflicts.
 */
#ifndef WG_CONV_GROUPED_H
#define WG_CONV_GROUPED_H

#include "kernels/conv/slide.h"

#ifdef __cplusplus
extern "C" {
#endif

enum {
    WG_OCTET = 8,
    WG_MOST_UNIT_OCTETS = 4,
    WG_GROUPED_WARPS = 8,
    WG_GROUPED_THREADS = 32 * WG_GROUPED_WARPS,
    WG_GROUPED_BLOCKS = 3, /* that an SM has registers for */
    /* Forward, a warp takes this many pixels by as many units as fill WG_MOST_UNIT_OCTETS. */
    WG_GROUPED_PIXELS = 32,
    WG_GROUPED_STAGING_BYTES = 16 * 40 * 4, /* a warp's: 16 pixels of 32 floats, padded */
    /* For wgrad, a warp takes this many pairs of a unit's entries: a tap of an octet each. */
    WG_GROUPED_PAIRS = 5
};

#define WG_GROUPED_WGRAD_BLOCKS(unit_octets) ((unit_octets) == 1 ? 3 : 2)

/* One of the two arrays of images, as a block sees it. */
typedef struct {
    int channels;           /* of the array */
    int group_channels;     /* of one group */
    wg_divisor unit_octets; /* of one unit */
    wg_divisor slab_octets;
    int pitch; /* bytes, of a pixel in shared memory */
} wg_grouped_side;

/* Where things lie in shared memory, in bytes. The patch comes first. */
typedef struct {
    int second;  /* the weights, or for wgrad the tile of Y */
    int pixels;  /* an int2 for each: its place in the patch, and in the output */
    int entries; /* an int2 for each: its place in the patch, and in the weights */
    int staging;
    int total;
} wg_grouped_memory;

typedef struct {
    wg_slide down, across;
    wg_grouped_side source, output; /* for wgrad, X and Y */
    int batch, s, taps;
    wg_divisor group_filters;
    int slab_units;
    wg_divisor slabs, phases_down, phases_across;
    int tile_images, tile_pixels; /* the pixels rounded up to WG_GROUPED_PIXELS */
    wg_divisor tile_rows, tile_columns, patch_rows, patch_columns;
    wg_divisor tiles_down, tiles_across;
    int tiles;
    wg_divisor
        filter_vectors; /* in a filter's row of shared memory, which is [tap][unit channel] */
    int filter_pitch;   /* bytes */
    int chunks;         /* of wgrad: the warps that a unit needs */
    int parts;          /* of wgrad: the blocks that share out one slab's tiles */
    wg_grouped_memory memory;
} wg_grouped_job;

/* The rows of blocks in a weight gradient's grid. */
WG_INLINE int wg_grouped_turns(const wg_grouped_job *job) {
    return (int)wg_ceil_div((int64_t)job->slab_units * job->chunks, WG_GROUPED_WARPS);
}

/* fwd or dgrad. */
bool wg_launch_grouped(const wg_conv *conv, const wg_grouped_job *job, const wg_buffers *buffers,
                       wg_reason *why);
/* Leaves its parts in the workspace, for wg_fold_parts. */
bool wg_launch_grouped_wgrad(const wg_conv *conv, const wg_grouped_job *job,
                             const wg_buffers *buffers, wg_reason *why);

#ifdef __cplusplus
}
#endif

#endif
