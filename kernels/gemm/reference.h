#ifndef WG_GEMM_REFERENCE_H
#define WG_GEMM_REFERENCE_H

#include "kernels/gemm/gemm.h"

/* The family's `reference`. */
bool wg_gemm_reference(const void *problem, const wg_inputs *inputs, int operand,
                       wg_sample *samples, size_t count);

/* The same, with the dot products multiplied by `scale`. An int8 output saturates. */
bool wg_sample_gemm(const wg_gemm *gemm, double scale, const wg_inputs *inputs, wg_sample *samples,
                    size_t count);

#endif
