#include "bench/network/replay.h"

static wg_array last_result(const wg_pass *pass) {
    int tensor = (int)pass->tensors.count - 1;
    while (tensor > WG_NO_TENSOR && pass->tensors.items[tensor].lifetime != WG_RESULT) {
        tensor--;
    }
    return wg_pass_array(pass, tensor);
}

static bool launch(const wg_task *task, const wg_plan *plan, const wg_buffers *buffers,
                   wg_reason *why) {
    (void)plan;
    return wg_enqueue_pass(task->problem, buffers->stream, why);
}

static wg_status capture(wg_captured_pass *self, wg_backend *backend, wg_reason *why) {
    static const wg_variant whole_pass = {.launch = launch};
    static const wg_region no_operands[WG_MAX_OPERANDS];
    self->operation = (wg_operation){.variant = &whole_pass, .task.problem = &self->pass};
    self->replay = (wg_launch_batch){&self->operation, no_operands, .launches = 1};
    const wg_status status =
        wg_sync_and_check(backend, backend->ops->run(backend, &self->replay, why), why);
    if (status == WG_OK && backend->ops->capture(backend, &self->replay, NULL) != WG_REPLAYABLE) {
        wg_refuse(why, "the network cannot be captured in a graph");
        return WG_FAILED;
    }
    return status;
}

wg_status wg_capture_pass(const wg_network *network, wg_pass_spec spec, wg_planner *planner,
                          wg_captured_pass *captured, wg_reason *why) {
    wg_backend *backend = planner->session->backend;
    wg_pass *pass = &captured->pass;
    spec.side = wg_on_host(backend) ? WG_HOST : WG_OURS;
    wg_status status = wg_build_pass(network, &spec, planner, pass, why);
    if (status != WG_OK) {
        return status;
    }
    if (!wg_allocate_pass(pass, backend, WG_RANDOM, planner->session->settings->seed, why)) {
        return WG_SKIPPED;
    }
    captured->input = wg_pass_array(pass, pass->input);
    captured->output = last_result(pass);
    status = capture(captured, backend, why);
    uint64_t checksum = 0;
    return status != WG_OK || wg_check_results(pass, backend, &checksum, why) ? status : WG_WRONG;
}

void wg_free_captured_pass(wg_captured_pass *captured, wg_backend *backend) {
    if (!backend->broken) {
        backend->ops->discard(backend, &captured->replay);
    }
    wg_pass_free(&captured->pass);
}
