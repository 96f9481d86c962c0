/* A quantised linear layer in one kernel: an int8 GEMM whose accumulators are scaled, take the
 * epilogue, and are stored as fp16 or int8. Networks use it; it has no executable. */
#ifndef WG_GEMM_SCALED_H
#define WG_GEMM_SCALED_H

#include "kernels/gemm/gemm.h"

typedef struct {
    wg_gemm gemm;
    float scale;
} wg_scaled_gemm;

/* Lays out a GEMM's operands, packed, and fills in its spacings and its work. */
bool wg_describe_gemm(wg_gemm *gemm, wg_work *work, wg_reason *why);

extern const wg_family wg_scaled_gemm_family;
extern const wg_variant wg_scaled_gemm_auto;

#endif
