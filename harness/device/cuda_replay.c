/* Captures batches of launches as graphs, and times their replay. */
#include "harness/device/cuda_backend.h"

#include <math.h>
#include <string.h>

void wg_cuda_wait(wg_backend *backend) {
    wg_cuda_check(wg_cuda_of(backend), cudaDeviceSynchronize(), "cudaDeviceSynchronize");
}

static bool launch_each(wg_cuda *cuda, const wg_launch_batch *batch, wg_reason *why) {
    (void)cudaGetLastError();
    const bool launched = wg_launch_each(batch, cuda->queue.stream, why);
    /* A launch by <<<>>> reports nowhere else. Libraries leave harmless errors of their own. */
    const cudaError_t error = cudaGetLastError();
    if (launched && error != cudaSuccess && batch->operation->variant->origin != WG_VENDOR) {
        return wg_refuse(why, "%s", cudaGetErrorString(error));
    }
    return launched;
}

/* NULL if the launches cannot be captured. */
static cudaGraph_t capture_graph(wg_cuda *cuda, const wg_launch_batch *batch) {
    cudaStream_t stream = cuda->queue.stream;
    /* The relaxed mode lets libraries allocate and load modules as they go. */
    if (!WG_CUDA_CALL(cuda, cudaStreamBeginCapture, stream, cudaStreamCaptureModeRelaxed)) {
        return NULL;
    }
    wg_reason unused = {{0}};
    const bool launched = launch_each(cuda, batch, &unused);
    cudaGraph_t graph = NULL;
    if (cudaStreamEndCapture(stream, &graph) != cudaSuccess) {
        return NULL;
    }
    if (!launched) {
        (void)cudaGraphDestroy(graph);
        return NULL;
    }
    return graph;
}

static wg_capture instantiate(wg_cuda *cuda, cudaGraph_t graph, wg_launch_batch *batch) {
    size_t nodes = 0;
    WG_CUDA_CALL(cuda, cudaGraphGetNodes, graph, NULL, &nodes);
    if (nodes < (size_t)batch->launches) {
        return WG_ESCAPED_CAPTURE;
    }
    if (cuda->base.omits_pdl && !wg_cuda_remove_pdl(graph)) {
        wg_cuda_check(cuda, cudaErrorNotSupported, "--no-pdl");
    }
    cudaGraphExec_t executable = NULL;
    if (cudaGraphInstantiateWithFlags(&executable, graph, 0) != cudaSuccess) {
        return WG_UNCAPTURABLE;
    }
    batch->graph = executable;
    WG_CUDA_CALL(cuda, cudaGraphUpload, executable, cuda->queue.stream);
    return WG_REPLAYABLE;
}

wg_capture wg_cuda_capture(wg_backend *backend, wg_launch_batch *batch,
                           char kernels[WG_TEXT_SIZE]) {
    wg_cuda *cuda = wg_cuda_of(backend);
    wg_capture result = WG_UNCAPTURABLE;
    cudaGraph_t graph = capture_graph(cuda, batch);
    if (graph) {
        result = instantiate(cuda, graph, batch);
        if (kernels) {
            wg_cuda_name_kernels(graph, kernels);
        }
        (void)cudaGraphDestroy(graph);
    }
    (void)cudaGetLastError();
    /* Launches that escaped capture are running now, and must end before the outputs are poisoned.
     */
    wg_cuda_wait(backend);
    return result;
}

void wg_cuda_discard(wg_backend *backend, wg_launch_batch *batch) {
    if (batch->graph) {
        WG_CUDA_CALL(wg_cuda_of(backend), cudaGraphExecDestroy, batch->graph);
        batch->graph = NULL;
    }
}

bool wg_cuda_run(wg_backend *backend, const wg_launch_batch *batch, wg_reason *why) {
    wg_cuda *cuda = wg_cuda_of(backend);
    if (!batch->graph) {
        return launch_each(cuda, batch, why);
    }
    WG_CUDA_CALL(cuda, cudaGraphLaunch, batch->graph, cuda->queue.stream);
    return true;
}

/* Keeps the GPU busy while the host enqueues the timed launches, which then start with no gap. */
static bool lead_in(wg_cuda *cuda, const wg_burst *burst, wg_reason *why) {
    if (burst->evict) {
        WG_CUDA_CALL(cuda, wg_enqueue_l2_flush, cuda->queue, cuda->l2_flush_buffer,
                     cuda->l2_flush_bytes);
    }
    /* Ahead of the lead-in, so that nothing comes between that and the timed launches. */
    memset(cuda->timestamps, 0, sizeof *cuda->timestamps);
    WG_CUDA_CALL(cuda, wg_enqueue_timestamps, cuda->queue, cuda->timestamps->before);
    if (burst->lead_in.launches > 0) {
        return wg_cuda_run(&cuda->base, &burst->lead_in, why);
    }
    WG_CUDA_CALL(cuda, wg_enqueue_spin, cuda->queue, WG_LEAD_IN_SPIN_NS);
    return true;
}

bool wg_cuda_start_burst(wg_backend *backend, const wg_burst *burst, wg_reason *why) {
    wg_cuda *cuda = wg_cuda_of(backend);
    if (!lead_in(cuda, burst, why)) {
        return false;
    }
    WG_CUDA_CALL(cuda, cudaEventRecord, cuda->start, cuda->queue.stream);
    if (!wg_cuda_run(backend, &burst->timed, why)) {
        return false;
    }
    if (!burst->timed.graph && burst->timed.operation->variant->origin != WG_VENDOR) {
        /* Uncaptured launches might use other streams, so wait for them all. A vendor's stay on
         * ours, and the wait would only add to their time. */
        wg_cuda_wait(backend);
    }
    WG_CUDA_CALL(cuda, cudaEventRecord, cuda->stop, cuda->queue.stream);
    WG_CUDA_CALL(cuda, wg_enqueue_timestamps, cuda->queue, cuda->timestamps->after);
    return true;
}

wg_burst_timing wg_cuda_finish_burst(wg_backend *backend) {
    wg_cuda *cuda = wg_cuda_of(backend);
    float milliseconds = 0;
    if (!WG_CUDA_CALL(cuda, cudaStreamSynchronize, cuda->queue.stream) ||
        !WG_CUDA_CALL(cuda, cudaEventElapsedTime, &milliseconds, cuda->start, cuda->stop)) {
        return (wg_burst_timing){(double)NAN, (double)NAN};
    }
    return (wg_burst_timing){1e3 * (double)milliseconds,
                             wg_sm_clock_mhz(cuda->timestamps, backend->device.sm_mhz)};
}
