/* Where the sm_90 kernel finds an fp8 GEMM's scales, in global and in shared memory. */
#ifndef WG_GEMM_SM90_SCALE_LAYOUT_H
#define WG_GEMM_SM90_SCALE_LAYOUT_H

#include "kernels/gemm/sm90/layout.h"

WG_INLINE bool wg_suits_scales(const wg_matmul *matmul, const wg_hopper_choice *choice) {
    return matmul->scales != WG_SCALES_BLOCK || choice->atoms <= WG_HOPPER_MOST_SCALED_ATOMS;
}

/* The rows of the GEMM's tail (tail.cuh), or 0 if it has none. */
int wg_tail_rows(const wg_matmul *matmul, const wg_device *device, const wg_hopper_choice *choice);

/* What a tail adds to a step, for the cost model. */
double wg_tail_cycles(const wg_hopper_params *params);

/* Needs the operands and `stage_bytes`, and comes before the choice of stages. */
void wg_size_scales(const wg_matmul *matmul, const wg_device *device,
                    const wg_hopper_choice *choice, wg_hopper_params *params);

/* Comes after it. */
void wg_place_scales(wg_hopper_params *params);

#endif
