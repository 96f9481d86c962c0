/* Attention's fused rungs, and `auto`: choosing among their kernels, and launching them. */
#include "kernels/attention/forward.h"

#include <math.h>

#include "kernels/attention/backward.h"
#include "kernels/common/ladder.h"
#include "kernels/common/ranking.h"

enum { STORE_ROWS = 16 };
/* What a step costs beyond its scores, in keys and in queries. */
static const double STEP_OVERHEAD = 24;

typedef struct {
    const wg_attention_kernel *fp16, *bf16;
    bool uses_tma; /* and stays resident, walking its tiles */
} rung;

static const rung MMA = {wg_attention_mma_fp16, wg_attention_mma_bf16, false};
static const rung WGMMA = {wg_attention_hopper_fp16, wg_attention_hopper_bf16, true};

static const wg_attention_kernel *kernels_for(const rung *on, const wg_attention *problem) {
    return problem->type == WG_FP16 ? on->fp16 : on->bf16;
}

static int64_t resident_blocks(const wg_attention_kernel *kernel, const wg_device *device) {
    return device->sm_count *
           wg_min(kernel->blocks_per_sm, device->shared_bytes / kernel->shared_bytes);
}

static wg_attention_schedule schedule_for(const rung *on, const wg_task *task,
                                          const wg_attention_kernel *kernel) {
    const int64_t workers = on->uses_tma ? resident_blocks(kernel, task->device) : INT32_MAX;
    return wg_schedule_attention(task->problem, kernel->queries, kernel->keys, workers);
}

static double cost_of(const rung *on, const wg_task *task, const wg_attention_kernel *kernel) {
    const wg_attention_schedule schedule = schedule_for(on, task, kernel);
    wg_query_tile tile = wg_before_first_tile(&schedule, 0);
    double steps = 0;
    while (wg_next_query_tile(&schedule, &tile) && tile.unit == 0) {
        steps += tile.steps;
    }
    return ceil((double)schedule.units / task->device->sm_count) * steps *
           (kernel->queries + STEP_OVERHEAD) * (kernel->keys + STEP_OVERHEAD);
}

/* Offers the kernels of the least head size that holds the problem's. */
static bool configs(const rung *on, const wg_task *task, wg_configs *list, wg_reason *why) {
    const wg_attention *problem = task->problem;
    if ((on->uses_tma && !wg_suits_hopper(task, why)) || !wg_suits_tensor_cores(problem, why)) {
        return false;
    }
    if (problem->pass == WG_ATTENTION_BWD) {
        return wg_backward_configs(on->uses_tma, task, list, why);
    }
    const wg_attention_kernel *kernels = kernels_for(on, problem);
    const wg_attention_kernel *least = kernels;
    while (least->head_dim != 0 && least->head_dim < problem->head_dim) {
        least++;
    }
    if (least->head_dim == 0) {
        return wg_refuse(why, "its head sizes end at %d", least[-1].head_dim);
    }
    wg_ranking ranking = {0};
    for (const wg_attention_kernel *kernel = least; kernel->head_dim == least->head_dim; kernel++) {
        if (resident_blocks(kernel, task->device) > 0) {
            wg_rank(&ranking, kernel - kernels, cost_of(on, task, kernel));
        }
    }
    for (size_t i = 0; i < ranking.count; i++) {
        const wg_attention_kernel *kernel = &kernels[ranking.ids[i]];
        wg_add_config(list, ranking.ids[i], "%dx%d", kernel->queries, kernel->keys);
    }
    return ranking.count > 0 || wg_refuse(why, "the card has too little shared memory");
}

static bool plan(const rung *on, const wg_task *task, wg_plan *plan, wg_reason *why) {
    const wg_attention *problem = task->problem;
    if (problem->pass == WG_ATTENTION_BWD) {
        return wg_backward_plan(on->uses_tma, task, plan, why);
    }
    const wg_attention_kernel *kernel = &kernels_for(on, problem)[task->config->id];
    plan->tiles = schedule_for(on, task, kernel).units;
    plan->waves = (double)plan->tiles / (double)resident_blocks(kernel, task->device);
    return true;
}

static bool map_tensors(wg_attention_job *job, const wg_attention_kernel *kernel, wg_reason *why) {
    const int box_rows[] = {[WG_ATTENTION_Q] = kernel->queries,
                            [WG_ATTENTION_K] = kernel->keys,
                            [WG_ATTENTION_V] = kernel->keys,
                            [WG_ATTENTION_O] = STORE_ROWS};
    for (int i = 0; i < (int)WG_COUNT(box_rows); i++) {
        const wg_tma_tensor tensor = wg_tensor_of(&job->call, i);
        job->planes[i] = wg_planes_of(&job->call.problem, i);
        if (!wg_encode_tensor_map(&job->maps[i], &tensor, box_rows[i], why)) {
            return false;
        }
    }
    return true;
}

static bool launch(const rung *on, const wg_task *task, const wg_buffers *buffers, wg_reason *why) {
    const wg_attention *problem = task->problem;
    if (problem->pass == WG_ATTENTION_BWD) {
        return wg_backward_launch(on->uses_tma, task, buffers, why);
    }
    const wg_attention_kernel *kernel = &kernels_for(on, problem)[task->config->id];
    wg_attention_job job = {.schedule = schedule_for(on, task, kernel),
                            .call = wg_make_attention_call(problem, buffers)};
    return (!on->uses_tma || map_tensors(&job, kernel, why)) && kernel->launch(&job, buffers, why);
}

#define DEFINE_RUNG(variable, on, ...)                                                             \
    static bool variable##_configs(const wg_task *task, wg_configs *list, wg_reason *why) {        \
        return configs(&(on), task, list, why);                                                    \
    }                                                                                              \
    static bool variable##_plan(const wg_task *task, wg_plan *out, wg_reason *why) {               \
        return plan(&(on), task, out, why);                                                        \
    }                                                                                              \
    static bool variable##_launch(const wg_task *task, const wg_plan *unused,                      \
                                  const wg_buffers *buffers, wg_reason *why) {                     \
        (void)unused;                                                                              \
        return launch(&(on), task, buffers, why);                                                  \
    }                                                                                              \
    const wg_variant variable = {__VA_ARGS__, .origin = WG_OURS, .configs = variable##_configs,    \
                                 .plan = variable##_plan, .launch = variable##_launch}

DEFINE_RUNG(wg_attention_mma, MMA, .name = "mma",
            .summary = "fused, with an online softmax, on mma.sync", .min_capability = 80);

DEFINE_RUNG(wg_attention_hopper, WGMMA, .name = "hopper",
            .summary = "fused on wgmma and TMA, the softmax hidden behind the products",
            .min_capability = 90);

WG_DEFINE_AUTO(wg_attention_auto, &wg_attention_decode, &wg_attention_hopper, &wg_attention_mma,
               &wg_attention_tiled, &wg_attention_naive);
