/* The sm_80 GEMM kernel's parameters. */
#ifndef WG_GEMM_SM80_PARAMS_H
#define WG_GEMM_SM80_PARAMS_H

#include "kernels/common/matmul.h"
#include "kernels/gemm/tile_scheduler.h"

/* Every tile's pipeline on Turing, whose blocks have 64 KB of shared memory. */
enum { WG_TURING_STEP_BYTES = 64, WG_TURING_STAGES = 2 };

/* A filter's rows or its columns.
 *
 * For each output pixel, the taps that lie inside the image are [first, end) along either axis. One
 * word holds all four bounds, in two fields an axis: tap - first, and end - 1 - tap, each biased by
 * a guard bit that a negative value clears. So one addition and one mask test a tap. */
typedef struct {
    wg_divisor dilation;
    int shift, bits; /* of the first field, and under each guard bit */
} wg_tap_axis;

/* What moves on evenly across a filter and down it, modulo 2^32. At the tap `t`, counted through
 * all rows, which lies in row `r`, it is t * per_tap + r * per_row. That takes no remainders. */
typedef struct {
    uint32_t per_tap, per_row;
} wg_tap_steps;

typedef struct {
    wg_matmul matmul;          /* under split-K, its output is the partials */
    wg_tile_schedule schedule; /* a block a tile, unless the kernel is persistent */
    int columns;               /* that B has */
    wg_divisor matrices;       /* of the operands; the schedule has them once for each split of K */
    bool in_vectors;           /* the rows of both operands are whole, aligned vectors */
    wg_store_path store;
    /* For im2col. */
    wg_divisor vectors_per_tap, taps_across;
    wg_tap_axis down, across;
    uint32_t guard_bits;
    uint32_t pixel_vectors; /* the images' pitch */
    int row_vectors;        /* of the im2col matrix */
    /* The bounds; and from a place in an im2col row to its vector in the images and in a filter. */
    wg_tap_steps bounds, in_images, in_filter;
    /* For experts: each block's tile, of grouped_scheduler.h. The output is then overlapping. */
    const struct wg_expert_tile *expert_tiles;
    /* For stream-K, as stream_k.cuh has them. */
    int *counters;
    void *partials;
} wg_mma_params;

#endif
