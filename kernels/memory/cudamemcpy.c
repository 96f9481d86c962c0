/* The baseline: what the CUDA runtime itself does for a copy or a fill.
 *
 * A large copy is slower as a graph's node than as a plain call. So a second configuration refuses
 * graph capture, and autotuning keeps the faster. */
#include <cuda_runtime_api.h>

#include "kernels/memory/memory.h"

enum { IN_GRAPH, DIRECT };

static bool configs(const wg_task *task, wg_configs *list, wg_reason *why) {
    const wg_memory *problem = task->problem;
    if (problem->pattern != WG_MEMORY_COPY && problem->pattern != WG_MEMORY_WRITE) {
        return wg_refuse(why, "the CUDA runtime has calls only for copy and write");
    }
    if (problem->pattern == WG_MEMORY_COPY) {
        wg_add_config(list, DIRECT, "memcpy-direct");
    }
    wg_add_config(list, IN_GRAPH, problem->pattern == WG_MEMORY_COPY ? "memcpy" : "memset");
    return true;
}

static bool succeeded(const char *call, cudaError_t error, wg_reason *why) {
    return error == cudaSuccess || wg_refuse(why, "%s: %s", call, cudaGetErrorString(error));
}

static bool is_capturing(cudaStream_t stream) {
    enum cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
    return cudaStreamIsCapturing(stream, &status) == cudaSuccess &&
           status != cudaStreamCaptureStatusNone;
}

static bool launch(const wg_task *task, const wg_plan *plan, const wg_buffers *buffers,
                   wg_reason *why) {
    (void)plan;
    if (task->config->id == DIRECT && is_capturing(buffers->stream)) {
        return wg_refuse(why, "it is timed as a plain call");
    }
    const wg_memory *problem = task->problem;
    const size_t bytes = (size_t)problem->bytes;
    void *out = buffers->operands[WG_MEMORY_OUT];
    if (problem->pattern == WG_MEMORY_WRITE) {
        return succeeded("cudaMemsetAsync",
                         cudaMemsetAsync(out, WG_MEMORY_FILL_BYTE, bytes, buffers->stream), why);
    }
    return succeeded("cudaMemcpyAsync",
                     cudaMemcpyAsync(out, buffers->operands[WG_MEMORY_IN], bytes,
                                     cudaMemcpyDeviceToDevice, buffers->stream),
                     why);
}

const wg_variant wg_memory_cudamemcpy = {
    .name = "cudamemcpy",
    .summary = "cudaMemcpyAsync for copy, and cudaMemsetAsync for write",
    .origin = WG_VENDOR,
    .is_default = true,
    .is_baseline = true,
    .configs = configs,
    .launch = launch,
};
