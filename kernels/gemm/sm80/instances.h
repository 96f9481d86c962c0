/* The compiled instances of the sm_80 GEMM kernel. They come in lists, each a small object. */
#ifndef WG_GEMM_SM80_INSTANCES_H
#define WG_GEMM_SM80_INSTANCES_H

#include "kernels/gemm/sm80/params.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
    int rows, columns; /* of a block's tile */
    int warps, k_slices, step_bytes, stages;
    int blocks_per_sm; /* that its registers allow, or 0 for eight warps */
    int shared_bytes;
    int turing_shared_bytes; /* 0 if it does not run there */
    bool has_im2col, takes_m_major;
    bool is_narrow;     /* it takes only outputs that it spans, and a K-major B */
    bool is_direct;     /* it can load single elements, so that no operand needs repacking */
    bool is_persistent; /* it is the kernel of persistent_kernel.cuh */
    bool has_stream_k;
    wg_weights weights;
    bool (*launch)(const wg_mma_params *params, const wg_buffers *buffers, wg_reason *why);
} wg_mma_kernel;

/* Each list ends with a kernel of no rows. The first three serve fp16, bf16 and tf32. */
extern const wg_mma_kernel wg_mma_float[], wg_mma_deep[], wg_mma_batched[];
extern const wg_mma_kernel wg_mma_tf32[], wg_mma_fp8[], wg_mma_int8[], wg_mma_fp64[], wg_mma_int4[];
/* For fp16 and bf16. */
extern const wg_mma_kernel wg_mma_persistent[];

#ifdef __cplusplus
}
#endif

#endif
