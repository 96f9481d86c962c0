/* Planning the backward pass on the tensor cores: its configurations, workspace and launches. */
#include "kernels/attention/backward.h"

#include <stdio.h>

#include "kernels/attention/planner.h"

enum { BOX_COLUMNS = 64 };

static const char *const PATH_NAMES[] = {
    [WG_DQ_BULK] = "bulk", [WG_DQ_ATOMIC] = "atomic", [WG_DQ_WHOLE] = "whole"};

static int64_t padded_queries(const wg_attention *problem) {
    return wg_round_up(problem->seq, WG_QUERY_PADDING) * problem->batch * problem->heads;
}

static bool needs_dq_accum(const wg_attention_task *task) {
    return task->on_hopper && task->config != WG_DQ_WHOLE;
}

static wg_key_schedule schedule_of(const wg_attention_task *task) {
    return wg_schedule_keys(task->problem, task->kernel->keys, task->kernel->queries,
                            task->on_hopper ? task->device->sm_count : INT32_MAX);
}

static bool configs(const wg_attention_task *task, wg_configs *list, wg_reason *why) {
    const wg_attention_kernel *kernel = task->kernel;
    if (padded_queries(task->problem) > INT32_MAX) {
        return wg_refuse(why, "batch * heads * seq ends at %d once seq is padded to %d", INT32_MAX,
                         WG_QUERY_PADDING);
    }
    if (!task->on_hopper) {
        return wg_add_config(list, 0, "%dx%d", kernel->queries, kernel->keys);
    }
    const bool is_whole = task->problem->kv_seq <= kernel->keys;
    for (int path = WG_DQ_BULK; path <= WG_DQ_WHOLE; path++) {
        if (is_whole == (path == WG_DQ_WHOLE)) {
            wg_add_config(list, path, "%dx%d-%s", kernel->queries, kernel->keys, PATH_NAMES[path]);
        }
    }
    return true;
}

static void plan(const wg_attention_task *task, wg_plan *plan) {
    const int dq_columns = needs_dq_accum(task) ? task->kernel->head_dim : 0;
    plan->workspace_bytes =
        (size_t)(padded_queries(task->problem) * (2 + dq_columns)) * sizeof(float);
    plan->tiles = schedule_of(task).mirrored.units;
    plan->waves = task->on_hopper ? (double)plan->tiles / task->device->sm_count : 0;
    if (needs_dq_accum(task)) {
        snprintf(plan->note, sizeof plan->note, "dQ is summed in no fixed order");
    }
}

static bool launch(const wg_attention_task *task, const wg_attention_params *params,
                   const wg_buffers *buffers, wg_reason *why) {
    const wg_attention_kernel *kernel = task->kernel;
    const int64_t queries = padded_queries(task->problem);
    float *workspace = buffers->workspace;
    wg_backward_args args = {
        .path = (wg_dq_path)task->config,
        .schedule = schedule_of(task),
        .workspace = {.padded_seq = (int)wg_round_up(task->problem->seq, WG_QUERY_PADDING),
                      .lse = workspace,
                      .delta = workspace + queries,
                      .dq_accum = needs_dq_accum(task) ? workspace + 2 * queries : NULL,
                      .boxes = kernel->head_dim / BOX_COLUMNS},
        .params = *params};
    return (!task->on_hopper || wg_encode_attention_maps(params, kernel->queries, kernel->keys,
                                                         args.maps, args.planes, why)) &&
           wg_backward_preprocess(params, &args.workspace, buffers, why) &&
           kernel->launch(&args, buffers, why) &&
           (!needs_dq_accum(task) ||
            wg_backward_postprocess(params, &args.workspace, buffers, why));
}

const wg_attention_planner wg_backward_planner = {
    .configs = configs, .plan = plan, .launch = launch};
