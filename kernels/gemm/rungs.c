/* GEMM's tensor-core rungs, and `auto`. */
#include "kernels/common/ladder.h"
#include "kernels/gemm/engine.h"
#include "kernels/gemm/gemm.h"

static bool lower(const wg_gemm *gemm, const wg_buffers *buffers, wg_matmuls *matmuls,
                  wg_reason *why) {
    (void)why;
    void *const *operands = buffers->operands;
    const wg_matmul matmul = {
        .k = (int)gemm->k,
        .matrices = (int)gemm->matrices,
        .type = gemm->type,
        .a = {operands[WG_GEMM_A], gemm->a.pitch, gemm->a.stride, .k_major = !gemm->a_transposed},
        .b = {operands[WG_GEMM_B], gemm->b.pitch, gemm->b.stride, .k_major = gemm->b_transposed},
        .out = {.data = operands[WG_GEMM_C],
                .bias = operands[WG_GEMM_BIAS],
                .residual = operands[WG_GEMM_RESIDUAL],
                .pitch = gemm->c.pitch,
                .stride = gemm->c.stride,
                .rows = (int)gemm->m,
                .columns = (int)gemm->n,
                .type = gemm->out_type,
                .epilogue = gemm->epilogue,
                .residual_mode = gemm->residual},
    };
    *matmuls = (wg_matmuls){
        .parts = {matmul}, .count = 1, .groups = 1, .names = {"m", "n", "k", "A", "B"}};
    return true;
}

WG_DEFINE_ENGINE_STEPS(mma, wg_mma_engine, lower)
WG_DEFINE_ENGINE_STEPS(hopper, wg_hopper_engine, lower)

const wg_variant wg_gemm_mma = {.name = "mma",
                                .summary = "tensor cores through mma.sync, fed by cp.async",
                                .origin = WG_OURS,
                                .min_capability = 80,
                                .configs = mma_configs,
                                .plan = mma_plan,
                                .launch = mma_launch};

const wg_variant wg_gemm_hopper = {.name = "hopper",
                                   .summary = "wgmma fed by TMA; warp-specialised and persistent",
                                   .origin = WG_OURS,
                                   .min_capability = 90,
                                   .configs = hopper_configs,
                                   .plan = hopper_plan,
                                   .launch = hopper_launch};

WG_DEFINE_AUTO(wg_gemm_auto, &wg_gemm_hopper, &wg_gemm_mma, &wg_gemm_tiled, &wg_gemm_naive);
