/* The sm_80 GEMM kernel's parameters. */
#ifndef WG_GEMM_SM80_PARAMS_H
#define WG_GEMM_SM80_PARAMS_H

#include "kernels/common/matmul.h"
#include "kernels/gemm/tile_scheduler.h"

typedef struct {
    wg_matmul matmul;          /* under split-K, its output is the partials */
    wg_tile_schedule schedule; /* a block a tile */
    int columns;               /* that B has */
    wg_divisor matrices;       /* of the operands; the schedule has them once for each split of K */
    bool in_vectors;           /* the rows of both operands are whole, aligned vectors */
    wg_store_path store;
    wg_divisor vectors_per_tap, taps_across; /* for im2col */
} wg_mma_params;

#endif
