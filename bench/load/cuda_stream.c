/* Errors stay in the stream, since the back end belongs to another thread. */
#include "bench/load/stream.h"
#include "harness/device/cuda_backend.h"
#include "kernels/transfer/probes.h"

static bool check(wg_stream *stream, cudaError_t error, const char *call) {
    if (error != cudaSuccess && !stream->has_failed) {
        stream->has_failed = true;
        wg_refuse(&stream->fault, "%s: %s", call, cudaGetErrorString(error));
    }
    return error == cudaSuccess;
}

#define CALL(stream, function, ...) check(stream, function(__VA_ARGS__), #function)

static void open_stream(wg_stream *stream) {
    cudaStream_t handle = NULL;
    CALL(stream, cudaGetDevice, &stream->card);
    CALL(stream, cudaStreamCreateWithFlags, &handle, cudaStreamNonBlocking);
    stream->handle = handle;
}

static void close_stream(wg_stream *stream) {
    (void)cudaStreamDestroy(stream->handle);
}

static void free_pinned(void *memory) {
    (void)cudaFreeHost(memory);
}

static void set_device(wg_stream *stream) {
    CALL(stream, cudaSetDevice, stream->card);
}

static void copy(wg_stream *stream, void *to, const void *from, size_t bytes) {
    CALL(stream, cudaMemcpyAsync, to, from, bytes, cudaMemcpyDefault, stream->handle);
}

static void copy_kernel(wg_stream *stream, void *to, const void *from, size_t bytes) {
    CALL(stream, wg_enqueue_copy, stream->handle, to, from, bytes);
}

static void replay_graph(wg_stream *stream, const wg_launch_batch *replay) {
    CALL(stream, cudaGraphLaunch, replay->graph, stream->handle);
}

static void spin(wg_stream *stream, double time_us, void *scratch) {
    CALL(stream, wg_enqueue_timed_spin, stream->handle, (uint64_t)(1e3 * time_us), scratch);
}

static void wait_for_stream(wg_stream *stream) {
    CALL(stream, cudaStreamSynchronize, stream->handle);
}

static void read_usage(wg_stream *stream, wg_resource_usage *usage) {
    const wg_nvml *nvml = &wg_cuda_of(stream->backend)->nvml;
    size_t free_bytes = 0, total_bytes = 0;
    if (CALL(stream, cudaMemGetInfo, &free_bytes, &total_bytes)) {
        usage->device_bytes = (double)(total_bytes - free_bytes);
    }
    usage->sm_mhz = wg_nvml_number_of(nvml, "nvmlDeviceGetClockInfo", WG_NVML_SM_CLOCK);
    usage->celsius = wg_nvml_number_of(nvml, "nvmlDeviceGetTemperature", WG_NVML_GPU_SENSOR);
    usage->watts = wg_nvml_number(nvml, "nvmlDeviceGetPowerUsage") / 1e3;
    usage->throttle = wg_nvml_throttle(nvml);
    struct {
        unsigned gpu, memory;
    } percent = {0, 0};
    if (WG_NVML_QUERY(nvml, "nvmlDeviceGetUtilizationRates", record, &percent) == 0) {
        usage->util_pct = percent.gpu;
    }
}

const wg_stream_ops wg_cuda_stream_ops = {.open = open_stream,
                                          .close = close_stream,
                                          .allocate_pinned = wg_cuda_allocate_pinned,
                                          .free_pinned = free_pinned,
                                          .set_device = set_device,
                                          .copy = copy,
                                          .copy_kernel = copy_kernel,
                                          .replay = replay_graph,
                                          .spin = spin,
                                          .wait = wait_for_stream,
                                          .read_usage = read_usage};
