#include "bench/network/replay.h"

wg_array wg_pass_output(const wg_pass *pass) {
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

wg_status wg_capture_pass(const wg_pass *pass, wg_backend *backend, wg_operation *operation,
                          wg_launch_batch *replay, wg_reason *why) {
    static const wg_variant whole_pass = {.launch = launch};
    static const wg_region no_operands[WG_MAX_OPERANDS];
    *operation = (wg_operation){.variant = &whole_pass, .task.problem = pass};
    *replay = (wg_launch_batch){operation, no_operands, .launches = 1};
    const wg_status status =
        wg_sync_and_check(backend, backend->ops->run(backend, replay, why), why);
    if (status == WG_OK && backend->ops->capture(backend, replay, NULL) != WG_REPLAYABLE) {
        wg_refuse(why, "the network cannot be captured in a graph");
        return WG_FAILED;
    }
    return status;
}
