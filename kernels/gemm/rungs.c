/* GEMM's rungs that are engines, and `auto`. */
#include "kernels/common/ladder.h"
#include "kernels/gemm/engine.h"
#include "kernels/gemm/opt_in.h"
#include "kernels/gemm/padding.h"
#include "kernels/gemm/scaled.h"
#include "kernels/gemm/scales.h"

#include <math.h>
#include <string.h>

/* An operand with rows of one element is a contiguous vector. Taken as a single row, whose pitch is
 * then free to be aligned, it needs no repacking. `extent` runs along m or n. */
static void view_column_as_row(wg_matrix *matrix, int extent, int k) {
    const int rows = matrix->k_major ? extent : k;
    if (matrix->pitch == 1 && (rows > 1 || !matrix->k_major)) {
        matrix->k_major = !matrix->k_major;
        matrix->pitch = wg_round_up(rows, WG_OPERAND_ALIGNMENT);
    }
}

static bool lower(const wg_gemm *gemm, const wg_buffers *buffers, wg_matmuls *matmuls,
                  wg_reason *why) {
    (void)why;
    void *const *operands = buffers->operands;
    const wg_spacing a_scales = wg_a_scale_spacing(gemm);
    const wg_spacing b_scales = wg_b_scale_spacing(gemm);
    wg_matmul matmul = {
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
        .scales = gemm->scales,
        .weights = gemm->weights,
        .a_scales = {operands[WG_GEMM_A_SCALES], a_scales.pitch, a_scales.stride},
        .b_scales = {operands[WG_GEMM_B_SCALES], b_scales.pitch, b_scales.stride},
        .experts = (int)gemm->experts,
        .counts = operands[WG_GEMM_COUNTS],
    };
    if (wg_is_plain(&matmul)) {
        view_column_as_row(&matmul.a, matmul.out.rows, matmul.k);
        view_column_as_row(&matmul.b, matmul.out.columns, matmul.k);
    }
    *matmuls = (wg_matmuls){
        .parts = {matmul}, .count = 1, .groups = 1, .names = {"m", "n", "k", "A", "B"}};
    return true;
}

static bool lower_scaled(const wg_scaled_gemm *scaled, const wg_buffers *buffers,
                         wg_matmuls *matmuls, wg_reason *why) {
    lower(&scaled->gemm, buffers, matmuls, why);
    matmuls->parts[0].out.scale = scaled->scale;
    return true;
}

WG_DEFINE_ENGINE_STEPS(scaled, wg_hopper_engine, lower_scaled)
WG_DEFINE_ENGINE_STEPS(tiled, wg_tiled_engine, lower)
WG_DEFINE_ENGINE_STEPS(mma, wg_mma_engine, lower)
WG_DEFINE_ENGINE_STEPS(hopper, wg_hopper_engine, lower)

const wg_variant wg_gemm_tiled = {.name = "tiled",
                                  .summary =
                                      "tiles in shared memory and registers, on the CUDA cores",
                                  .origin = WG_OURS,
                                  .configs = tiled_configs,
                                  .plan = tiled_plan,
                                  .launch = tiled_launch,
                                  .opts_in = "experts"};

const wg_variant wg_gemm_mma = {.name = "mma",
                                .summary = "tensor cores through mma.sync, fed by cp.async",
                                .origin = WG_OURS,
                                .min_capability = 75,
                                .configs = mma_configs,
                                .plan = mma_plan,
                                .launch = mma_launch,
                                .opts_in = WG_GEMM_OPT_IN_AXES};

const wg_variant wg_gemm_hopper = {.name = "hopper",
                                   .summary = "wgmma fed by TMA; warp-specialised and persistent",
                                   .origin = WG_OURS,
                                   .min_capability = 90,
                                   .configs = hopper_configs,
                                   .plan = hopper_plan,
                                   .launch = hopper_launch,
                                   .opts_in = WG_GEMM_OPT_IN_AXES};

const wg_variant wg_scaled_gemm_auto = {.name = "auto",
                                        .summary = "GEMM's `hopper`",
                                        .origin = WG_OURS,
                                        .min_capability = 90,
                                        .configs = scaled_configs,
                                        .plan = scaled_plan,
                                        .launch = scaled_launch};

int64_t wg_hopper_kernel_of(const wg_config *config) {
    return strncmp(config->name, wg_gemm_hopper.name, strlen(wg_gemm_hopper.name)) == 0
               ? wg_id_in_rung(config) / wg_hopper_engine.configs_per_kernel
               : -1;
}

static const wg_engine *const ENGINES[] = {&wg_hopper_engine, &wg_mma_engine, &wg_tiled_engine};
enum { ENGINE_COUNT = WG_COUNT(ENGINES) };

/* A lower rung can win on thin or unaligned shapes. The cost models agree only roughly, so its cost
 * counts this many times over, and it may not fill the list: past its first few, a configuration
 * must be far cheaper than the highest rung's first. */
static const double LOWER_RUNG_PENALTY = 1.1;
static const double FAR_CHEAPER = 0.75;
enum { MOST_FROM_A_LOWER_RUNG = 4 };

/* They agree least on an irregular GEMM. There a rung's first moves up to a place that is autotuned
 * by default, if it costs at most so many times the cheapest, and so many cycles more. */
static const double PROMISING_FACTOR = 1.3;
static const double PROMISING_CYCLES = 4000;
enum { PROMISING_PLACE = 6 };

/* A product with a vector, a batch of small matrices, or unaligned rows. */
static bool is_irregular(const wg_gemm *gemm) {
    enum { SMALL = 128 };
    const int64_t side = wg_min(gemm->m, gemm->n);
    return side == 1 || gemm->k == 1 || (gemm->matrices > 1 && side < SMALL) ||
           wg_gemm_is_unaligned(gemm, &(wg_reason){""});
}

/* A rung's first that costs up to `promising` ranks as if it cost at most `ceiling`. */
static void merge(const wg_ranking own[ENGINE_COUNT], double promising, double ceiling,
                  wg_ranking *merged) {
    const wg_ranking *highest = NULL;
    merged->count = 0;
    for (int64_t rung = 0; rung < ENGINE_COUNT; rung++) {
        const wg_ranking *one = &own[rung];
        highest = highest == NULL && one->count > 0 ? one : highest;
        for (size_t i = 0; i < one->count; i++) {
            const double cost = one->costs[i] * (one == highest ? 1 : LOWER_RUNG_PENALTY);
            if (one != highest && i >= MOST_FROM_A_LOWER_RUNG &&
                cost > FAR_CHEAPER * highest->costs[0]) {
                break;
            }
            wg_rank(merged, one->ids[i] * ENGINE_COUNT + rung,
                    i == 0 && one->costs[0] <= promising ? fmin(cost, ceiling) : cost);
        }
    }
}

static bool merge_rungs(const wg_variant *const *rungs, const wg_task *task, wg_configs *list,
                        wg_reason *why) {
    wg_matmuls matmuls;
    wg_ranking own[ENGINE_COUNT];
    wg_ranking merged;
    lower(task->problem, &(wg_buffers){0}, &matmuls, why);
    for (int64_t rung = 0; rung < ENGINE_COUNT; rung++) {
        if (task->device->capability < rungs[rung]->min_capability ||
            !wg_engine_rank(ENGINES[rung], &matmuls, task->device, &own[rung], why)) {
            own[rung].count = 0;
        }
    }
    merge(own, 0, 0, &merged);
    if (merged.count > PROMISING_PLACE && is_irregular(task->problem)) {
        merge(own, PROMISING_FACTOR * merged.costs[0] + PROMISING_CYCLES,
              nextafter(merged.costs[PROMISING_PLACE - 1], 0), &merged);
    }
    for (size_t i = 0; i < merged.count; i++) {
        const int64_t rung = merged.ids[i] % ENGINE_COUNT;
        wg_config config;
        ENGINES[rung]->add_config(&(wg_configs){.items = &config, .limit = 1},
                                  matmuls.parts[0].type, merged.ids[i] / ENGINE_COUNT);
        wg_add_rung_config(list, rungs, rung, &config);
    }
    return merged.count > 0 || wg_ladder_configs(rungs, task, list, why);
}

WG_DEFINE_AUTO(wg_gemm_auto, WG_GEMM_OPT_IN_AXES, merge_rungs, &wg_gemm_hopper, &wg_gemm_mma,
               &wg_gemm_tiled, &wg_gemm_naive);
