/* Everything that the mma.sync tile pipeline is told. */
#ifndef WG_GEMM_SM80_PARAMS_H
#define WG_GEMM_SM80_PARAMS_H

#include "kernels/common/matmul.h"
#include "kernels/gemm/tile_scheduler.h"

typedef struct {
    wg_matmul matmul;          /* if it is sliced, with the slices' sums for an output */
    wg_tile_schedule schedule; /* a block a tile */
    int columns;               /* that B has */
    bool sliced;               /* the schedule's matrices are slices of k */
    wg_store_path store;
    wg_divisor vectors_per_tap, taps_across; /* under a window */
} wg_mma_job;

#endif
