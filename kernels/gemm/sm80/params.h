/* The sm_80 GEMM kernel's parameters. */
#ifndef WG_GEMM_SM80_PARAMS_H
#define WG_GEMM_SM80_PARAMS_H

#include "kernels/common/matmul.h"
#include "kernels/gemm/tile_scheduler.h"

typedef struct {
    wg_matmul matmul;          /* under split-K, its output is the partials */
    wg_tile_schedule schedule; /* a block a tile */
    int columns;               /* that B has */
    bool split_k;              /* the schedule's matrices are splits of k */
    wg_store_path store;
    wg_divisor vectors_per_tap, taps_across; /* for im2col */
} wg_mma_params;

#endif
