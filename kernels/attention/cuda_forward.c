/* Choosing a tensor-core kernel for the forward pass, and launching it. */
#include "kernels/attention/forward.h"

#include <math.h>

#include "kernels/attention/planner.h"
#include "kernels/common/ranking.h"

/* What a step costs beyond its scores, in keys and in queries. */
static const double STEP_OVERHEAD = 24;

/* What the combine kernel costs, in steps. */
static const double COMBINE_STEPS = 4;

enum {
    /* A configuration's id is (splits - 1) * TILES + its kernel's distance from the task's. */
    TILES = 16,
    MIN_SPLIT_STEPS = 2
};

static const wg_attention_kernel *kernel_of(const wg_attention_task *task) {
    return task->kernel + task->config % TILES;
}

static int splits_of(const wg_attention_task *task) {
    return (int)(task->config / TILES) + 1;
}

static wg_attention_schedule schedule_of(const wg_attention_task *task) {
    const wg_attention_kernel *kernel = kernel_of(task);
    const int64_t workers = task->on_hopper ? task->device->sm_count : INT32_MAX;
    wg_attention problem = *task->problem;
    if (task->on_hopper && problem.page > 0 && problem.window > 0 &&
        problem.window < problem.kv_seq) {
        /* No box may cross a page, so tiles start as if the window reached back to a box's first
         * key. The scores are still masked by the true window. */
        problem.window += (problem.kv_seq - problem.seq + 1 - problem.window) &
                          (wg_key_box_rows(&problem, kernel->queries, kernel->keys) - 1);
    }
    return wg_schedule_attention(&problem, kernel->queries, kernel->keys, workers);
}

static wg_causal_order order_of(const wg_attention_task *task, wg_attention_schedule *schedule) {
    return task->on_hopper ? wg_order_causal_tiles(schedule, task->problem, task->device->sm_count)
                           : (wg_causal_order){0};
}

/* The steps of a head's first work unit, and the units of all heads, in one sequence. */
typedef struct {
    double steps, units;
} sequence_work;

static sequence_work work_of(const wg_attention_task *task, int index) {
    const wg_attention sequence = wg_sequence_of(task->problem, index);
    const wg_attention_schedule schedule =
        wg_schedule_attention(&sequence, kernel_of(task)->queries, kernel_of(task)->keys, 1);
    wg_query_tile tile = wg_before_first_tile(&schedule, 0);
    sequence_work work = {.units = schedule.units.count};
    while (wg_next_query_tile(&schedule, &tile) && tile.unit == 0) {
        work.steps += tile.steps;
    }
    return work;
}

static double steps_of_busiest_sm(const wg_attention_task *task) {
    const int batch = task->problem->batch;
    const double splits = splits_of(task);
    const double share = splits / task->device->sm_count;
    const sequence_work longest = work_of(task, batch - 1);
    wg_attention_schedule schedule = schedule_of(task);
    const wg_causal_order order = order_of(task, &schedule);
    if (order.bundle_heads > 0) {
        return fmax(wg_ordered_waves(&order, task->device->sm_count), 1) * longest.steps;
    }
    if (task->problem->min_seq == 0) {
        return ceil(longest.units * batch * splits / task->device->sm_count) *
               ceil(longest.steps / splits);
    }
    double mean = 0;
    for (int i = 0; i < batch; i++) {
        const sequence_work work = work_of(task, i);
        mean += work.units * share * ceil(work.steps / splits);
    }
    return wg_makespan(mean, ceil(longest.steps / splits));
}

static double cost_of(const wg_attention_task *task) {
    const wg_attention_kernel *kernel = kernel_of(task);
    return (steps_of_busiest_sm(task) + (splits_of(task) > 1 ? COMBINE_STEPS : 0)) *
           (kernel->queries + STEP_OVERHEAD) * (kernel->keys + STEP_OVERHEAD);
}

static int64_t units_of(const wg_attention_task *task) {
    const wg_attention_schedule schedule = schedule_of(task);
    return wg_count_units(&schedule.units, task->problem);
}

static size_t list_bytes(const wg_attention_task *task) {
    const wg_attention_schedule schedule = schedule_of(task);
    return wg_list_bytes(&schedule.units, task->problem);
}

/* Ranks a kernel whole, and with the keys split so that each SM gets one block, or two. */
static void rank_splits(wg_attention_task task, wg_ranking *ranking) {
    const int64_t whole = task.config;
    const int64_t units = units_of(&task);
    const int64_t max_splits = kernel_of(&task)->queries != WG_SPLIT_KV_QUERIES
                                   ? 1
                                   : wg_key_span(task.problem, WG_SPLIT_KV_QUERIES) /
                                         (MIN_SPLIT_STEPS * kernel_of(&task)->keys);
    int64_t last = 0;
    for (int64_t per_sm = 0; per_sm <= 2; per_sm++) {
        const int64_t splits =
            wg_max(1, wg_min(max_splits, per_sm * task.device->sm_count / units));
        task.config = (splits - 1) * TILES + whole;
        if (splits > last) {
            wg_rank(ranking, task.config, cost_of(&task));
        }
        last = splits;
    }
}

/* Offers every tile of the task's head size. */
static bool configs(const wg_attention_task *task, wg_configs *list, wg_reason *why) {
    (void)why;
    wg_ranking ranking = {0};
    wg_attention_task each = *task;
    for (; kernel_of(&each)->head_dim == task->kernel->head_dim; each.config++) {
        if (wg_resident_blocks(kernel_of(&each), task->device) > 0 &&
            (task->problem->page == 0 || task->on_hopper ||
             kernel_of(&each)->queries == WG_SPLIT_KV_QUERIES)) {
            rank_splits(each, &ranking);
        }
    }
    for (size_t i = 0; i < ranking.count; i++) {
        each.config = ranking.ids[i];
        wg_add_config(list, each.config, splits_of(&each) > 1 ? "%dx%d-split%d" : "%dx%d",
                      kernel_of(&each)->queries, kernel_of(&each)->keys, splits_of(&each));
    }
    return true;
}

static void plan(const wg_attention_task *task, wg_plan *plan) {
    plan->workspace_bytes = list_bytes(task) + wg_split_kv_bytes(task->problem, splits_of(task));
    plan->tiles = units_of(task) * splits_of(task);
    plan->waves = (double)plan->tiles / (double)wg_resident_blocks(kernel_of(task), task->device);
}

static bool launch(const wg_attention_task *task, const wg_attention_params *params,
                   const wg_buffers *buffers, wg_reason *why) {
    const wg_attention_kernel *kernel = kernel_of(task);
    wg_forward_args args = {
        .key_box_rows = wg_key_box_rows(task->problem, kernel->queries, kernel->keys),
        .schedule = schedule_of(task),
        .params = *params,
        .split = wg_make_split_kv(task->problem, splits_of(task),
                                  (char *)buffers->workspace + list_bytes(task))};
    args.order = order_of(task, &args.schedule);
    return (!task->on_hopper || wg_encode_attention_maps(params, kernel->queries, kernel->keys,
                                                         args.maps, args.planes, why)) &&
           wg_list_units(&args.schedule.units, &params->varlen, task->problem->batch,
                         args.schedule.workers, buffers->workspace, buffers, why) &&
           kernel->launch(&args, buffers, why) &&
           wg_combine_splits(params, &args.split, buffers, why);
}

const wg_attention_planner wg_forward_planner = {
    .configs = configs, .plan = plan, .launch = launch};
