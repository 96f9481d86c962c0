/* The parameters and the compiled instances of the GEMM kernels for the CUDA cores. */
#ifndef WG_GEMM_TILED_PARAMS_H
#define WG_GEMM_TILED_PARAMS_H

#include "kernels/common/matmul.h"
#include "kernels/gemm/tile_scheduler.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
    wg_matmul matmul;
    wg_output out; /* the GEMM's, or the partials of parallel split-K */
    wg_tile_schedule schedule;
    wg_divisor matrices; /* of the operands; the schedule has them once for each split of K */
    int *counters;       /* for stream-K tiles */
    void *partials;
    /* For experts: each block's tile, of grouped_scheduler.h. `out` is then overlapping. */
    const struct wg_expert_tile *expert_tiles;
} wg_simt_params;

/* Whether an operand of `extent` rows or columns can be loaded four elements at a time. */
WG_INLINE bool wg_is_vec4_aligned(const wg_matrix *matrix, int extent, int k) {
    return (matrix->pitch | matrix->stride | (matrix->k_major ? k : extent)) % 4 == 0;
}

typedef struct {
    wg_dtype type; /* fp32 serves tf32 too */
    int rows, columns, depth;
    int warps, blocks_per_sm;
    bool needs_alignment, loads_elements;
    bool applies_to_vectors; /* or its epilogue waits for each row of the residual in turn */
    bool takes_experts;
    double efficiency; /* its share of the FMA rate, for the cost model */
    bool (*launch)(const wg_simt_params *params, const wg_buffers *buffers, wg_reason *why);
} wg_tiled_kernel;

/* Each list ends with a kernel of no rows. */
extern const wg_tiled_kernel wg_tiled_aligned[], wg_tiled_any[], wg_tiled_direct[];

enum {
    WG_GEMV_THREADS = 256,
    WG_GEMV_BLOCKS_PER_SM = 2,
    WG_GEMV_ROWS = 4, /* of the thin operand, in a block's tile */
    WG_GEMV_MOST_LINES = 4 * WG_GEMV_THREADS
};

/* How much of k a block takes in one step, if its tile has so many lines of the wide operand. */
WG_INLINE int wg_gemv_depth(size_t element_bytes, int lines) {
    return WG_GEMV_MOST_LINES / lines * (element_bytes == 8 ? 4 : 8);
}

/* The thin operand is B if the output is taller than wide. */
WG_INLINE bool wg_gemv_is_swapped(const wg_matmul *matmul) {
    return matmul->out.rows > matmul->out.columns;
}

/* The schedule's rows run along the thin operand. `lines` is a power of two, from 4 up. */
bool wg_launch_gemv(const wg_simt_params *params, int lines, const wg_buffers *buffers,
                    wg_reason *why);

#ifdef __cplusplus
}
#endif

#endif
