/* Choosing a tensor-core kernel for the forward pass, and launching it. */
#include "kernels/attention/forward.h"

#include <math.h>

#include "kernels/attention/planner.h"
#include "kernels/common/ranking.h"

/* What a step costs beyond its scores, in keys and in queries. */
static const double STEP_OVERHEAD = 24;

/* A configuration's id is its kernel's distance from the task's. */
static const wg_attention_kernel *kernel_of(const wg_attention_task *task) {
    return task->kernel + task->config;
}

static wg_attention_schedule schedule_of(const wg_attention_task *task) {
    const wg_attention_kernel *kernel = kernel_of(task);
    const int64_t workers = task->on_hopper ? task->device->sm_count : INT32_MAX;
    return wg_schedule_attention(task->problem, kernel->queries, kernel->keys, workers);
}

static double cost_of(const wg_attention_task *task) {
    const wg_attention_kernel *kernel = kernel_of(task);
    const wg_attention_schedule schedule = schedule_of(task);
    wg_query_tile tile = wg_before_first_tile(&schedule, 0);
    double steps = 0;
    while (wg_next_query_tile(&schedule, &tile) && tile.unit == 0) {
        steps += tile.steps;
    }
    return ceil((double)schedule.units / task->device->sm_count) * steps *
           (kernel->queries + STEP_OVERHEAD) * (kernel->keys + STEP_OVERHEAD);
}

/* Offers every tile of the task's head size. */
static bool configs(const wg_attention_task *task, wg_configs *list, wg_reason *why) {
    (void)why;
    wg_ranking ranking = {0};
    wg_attention_task each = *task;
    for (; kernel_of(&each)->head_dim == task->kernel->head_dim; each.config++) {
        if (wg_resident_blocks(kernel_of(&each), task->device) > 0) {
            wg_rank(&ranking, each.config, cost_of(&each));
        }
    }
    for (size_t i = 0; i < ranking.count; i++) {
        each.config = ranking.ids[i];
        wg_add_config(list, each.config, "%dx%d", kernel_of(&each)->queries,
                      kernel_of(&each)->keys);
    }
    return true;
}

static void plan(const wg_attention_task *task, wg_plan *plan) {
    plan->tiles = schedule_of(task).units;
    plan->waves = (double)plan->tiles / (double)wg_resident_blocks(kernel_of(task), task->device);
}

static bool launch(const wg_attention_task *task, const wg_attention_params *params,
                   const wg_buffers *buffers, wg_reason *why) {
    const wg_attention_kernel *kernel = kernel_of(task);
    wg_forward_args args = {.schedule = schedule_of(task), .params = *params};
    return (!task->on_hopper || wg_encode_attention_maps(params, kernel->queries, kernel->keys,
                                                         args.maps, args.planes, why)) &&
           kernel->launch(&args, buffers, why);
}

const wg_attention_planner wg_forward_planner = {
    .configs = configs, .plan = plan, .launch = launch};
