/* Choosing a kernel for the backward pass, laying out its workspace, and launching its passes. */
#include "kernels/attention/backward.h"

#include <stdio.h>

enum { BOX_COLUMNS = 64, STORE_ROWS = 16 };

static const char *const PATH_NAMES[] = {
    [WG_DQ_BULK] = "bulk", [WG_DQ_ATOMIC] = "atomic", [WG_DQ_WHOLE] = "whole"};

/* The kernel of the least head size that holds the problem's, or the end of the list. */
static const wg_backward_kernel *kernel_for(bool on_hopper, const wg_attention *problem) {
    const wg_backward_kernel *kernel = on_hopper ? wg_backward_hopper : wg_backward_mma;
    while (kernel->head_dim != 0 && kernel->head_dim < problem->head_dim) {
        kernel++;
    }
    return kernel;
}

static int64_t padded_queries(const wg_attention *problem) {
    return wg_round_up(problem->seq, WG_QUERY_PADDING) * problem->batch * problem->heads;
}

static bool needs_sums(bool on_hopper, const wg_task *task) {
    return on_hopper && task->config->id != WG_DQ_WHOLE;
}

static wg_key_schedule schedule_for(bool on_hopper, const wg_task *task) {
    const wg_backward_kernel *kernel = kernel_for(on_hopper, task->problem);
    return wg_schedule_keys(task->problem, kernel->keys, kernel->queries,
                            on_hopper ? task->device->sm_count : INT32_MAX);
}

bool wg_backward_configs(bool on_hopper, const wg_task *task, wg_configs *list, wg_reason *why) {
    const wg_attention *problem = task->problem;
    const wg_backward_kernel *kernel = kernel_for(on_hopper, problem);
    if (kernel->head_dim == 0) {
        return wg_refuse(why, "its head sizes end at %d for the backward pass",
                         kernel[-1].head_dim);
    }
    if (kernel->shared_bytes > task->device->shared_bytes) {
        return wg_refuse(why, "the card has too little shared memory");
    }
    if (padded_queries(problem) > INT32_MAX) {
        return wg_refuse(why, "batch * heads * seq ends at %d once seq is padded to %d", INT32_MAX,
                         WG_QUERY_PADDING);
    }
    if (!on_hopper) {
        return wg_add_config(list, 0, "%dx%d", kernel->queries, kernel->keys);
    }
    const bool is_whole = problem->kv_seq <= kernel->keys;
    for (int path = WG_DQ_BULK; path <= WG_DQ_WHOLE; path++) {
        if (is_whole == (path == WG_DQ_WHOLE)) {
            wg_add_config(list, path, "%dx%d-%s", kernel->queries, kernel->keys, PATH_NAMES[path]);
        }
    }
    return true;
}

bool wg_backward_plan(bool on_hopper, const wg_task *task, wg_plan *plan, wg_reason *why) {
    (void)why;
    const int sums = needs_sums(on_hopper, task) ? kernel_for(true, task->problem)->head_dim : 0;
    plan->workspace_bytes = (size_t)(padded_queries(task->problem) * (2 + sums)) * sizeof(float);
    plan->tiles = schedule_for(on_hopper, task).mirrored.units;
    plan->waves = on_hopper ? (double)plan->tiles / task->device->sm_count : 0;
    if (sums > 0) {
        snprintf(plan->note, sizeof plan->note, "dQ is summed in no fixed order");
    }
    return true;
}

static bool map_tensors(wg_backward_job *job, const wg_backward_kernel *kernel, wg_reason *why) {
    const int box_rows[] = {[WG_ATTENTION_Q] = kernel->queries, [WG_ATTENTION_K] = kernel->keys,
                            [WG_ATTENTION_V] = kernel->keys,    [WG_ATTENTION_DO] = kernel->queries,
                            [WG_ATTENTION_DQ] = STORE_ROWS,     [WG_ATTENTION_DK] = STORE_ROWS,
                            [WG_ATTENTION_DV] = STORE_ROWS};
    for (int i = 0; i < WG_ATTENTION_OPERANDS; i++) {
        if (box_rows[i] == 0) {
            continue;
        }
        const wg_tma_tensor tensor = wg_tensor_of(&job->call, i);
        job->planes[wg_primal_of(i)] = wg_planes_of(&job->call.problem, i);
        if (!wg_encode_tensor_map(&job->maps[i], &tensor, box_rows[i], why)) {
            return false;
        }
    }
    return true;
}

bool wg_backward_launch(bool on_hopper, const wg_task *task, const wg_buffers *buffers,
                        wg_reason *why) {
    const wg_attention *problem = task->problem;
    const wg_backward_kernel *kernel = kernel_for(on_hopper, problem);
    const int64_t queries = padded_queries(problem);
    float *workspace = buffers->workspace;
    wg_backward_job job = {
        .path = (wg_dq_path)task->config->id,
        .schedule = schedule_for(on_hopper, task),
        .terms = {.padded_seq = (int)wg_round_up(problem->seq, WG_QUERY_PADDING),
                  .stats = workspace,
                  .means = workspace + queries,
                  .sums = needs_sums(on_hopper, task) ? workspace + 2 * queries : NULL,
                  .boxes = kernel->head_dim / BOX_COLUMNS},
        .call = wg_make_attention_call(problem, buffers)};
    return (!on_hopper || map_tensors(&job, kernel, why)) &&
           wg_prepare_query_terms(&job.call, &job.terms, buffers, why) &&
           kernel->launch(&job, buffers, why) &&
           (!job.terms.sums || wg_finish_query_sums(&job.call, &job.terms, buffers, why));
}
