/* GEMM, row-major: C[m, n] = epilogue(op(A) op(B)), strided-batched over `matrices`. */
#ifndef WG_GEMM_H
#define WG_GEMM_H

#include "kernels/common/epilogue.h"
#include "warpgauge.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { WG_GEMM_A, WG_GEMM_B, WG_GEMM_C, WG_GEMM_BIAS, WG_GEMM_RESIDUAL };

/* In elements. */
typedef struct {
    int64_t pitch;  /* between stored rows */
    int64_t stride; /* between matrices */
} wg_spacing;

typedef struct {
    int64_t m, n, k; /* m counts every item of the batch; each is below 2^31 */
    int64_t matrices;
    wg_dtype type;      /* of A and B */
    wg_dtype out_type;  /* of C, the bias and the residual */
    bool a_transposed;  /* A is stored k x m: layouts tn and tt */
    bool b_transposed;  /* B is stored n x k: layouts nt and tt */
    wg_spacing a, b, c; /* the residual is spaced as C; all matrices share the bias */
    wg_epilogue epilogue;
    wg_residual residual;
} wg_gemm;

extern const wg_family wg_gemm_family;

extern const wg_variant wg_gemm_naive, wg_gemm_tiled, wg_gemm_mma, wg_gemm_hopper, wg_gemm_auto;
extern const wg_variant wg_gemm_cublaslt, wg_gemm_cublas, wg_gemm_cublaslt_first, wg_gemm_cpu;

#ifdef __cplusplus
}
#endif

#endif
