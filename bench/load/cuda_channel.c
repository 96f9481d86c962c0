/* Errors stay in the channel, since the back end belongs to another thread. */
#include "bench/load/channel.h"
#include "harness/device/cuda_backend.h"
#include "kernels/transfer/probes.h"

enum { SM_CLOCK = 1, CORE_SENSOR = 0 };

static bool note(wg_channel *channel, cudaError_t error, const char *call) {
    if (error != cudaSuccess && !channel->has_failed) {
        channel->has_failed = true;
        wg_refuse(&channel->fault, "%s: %s", call, cudaGetErrorString(error));
    }
    return error == cudaSuccess;
}

#define CALL(channel, function, ...) note(channel, function(__VA_ARGS__), #function)

static void open_stream(wg_channel *channel) {
    cudaStream_t stream = NULL;
    CALL(channel, cudaGetDevice, &channel->card);
    CALL(channel, cudaStreamCreateWithFlags, &stream, cudaStreamNonBlocking);
    channel->stream = stream;
}

static void close_stream(wg_channel *channel) {
    (void)cudaStreamDestroy(channel->stream);
}

static void *pin(size_t bytes) {
    void *memory = NULL;
    if (cudaMallocHost(&memory, bytes) != cudaSuccess) {
        (void)cudaGetLastError();
        return NULL;
    }
    return memory;
}

static void unpin(void *memory) {
    (void)cudaFreeHost(memory);
}

static void enter(wg_channel *channel) {
    CALL(channel, cudaSetDevice, channel->card);
}

static void copy(wg_channel *channel, void *to, const void *from, size_t bytes) {
    CALL(channel, cudaMemcpyAsync, to, from, bytes, cudaMemcpyDefault, channel->stream);
}

static void stream_through(wg_channel *channel, void *to, const void *from, size_t bytes) {
    CALL(channel, wg_enqueue_copy, channel->stream, to, from, bytes);
}

static void replay_graph(wg_channel *channel, const wg_batch *replay) {
    CALL(channel, cudaGraphLaunch, replay->graph, channel->stream);
}

static void spin(wg_channel *channel, double time_us, void *scratch) {
    CALL(channel, wg_enqueue_stamp, channel->stream, (uint64_t)(1e3 * time_us), scratch);
}

static void wait_for_stream(wg_channel *channel) {
    CALL(channel, cudaStreamSynchronize, channel->stream);
}

static void sense(wg_channel *channel, wg_resource_usage *vitals) {
    const wg_nvml *nvml = &wg_cuda_of(channel->backend)->nvml;
    size_t free_bytes = 0, total_bytes = 0;
    if (CALL(channel, cudaMemGetInfo, &free_bytes, &total_bytes)) {
        vitals->device_bytes = (double)(total_bytes - free_bytes);
    }
    vitals->sm_mhz = wg_nvml_number_of(nvml, "nvmlDeviceGetClockInfo", SM_CLOCK);
    vitals->celsius = wg_nvml_number_of(nvml, "nvmlDeviceGetTemperature", CORE_SENSOR);
    vitals->watts = wg_nvml_number(nvml, "nvmlDeviceGetPowerUsage") / 1e3;
    vitals->throttle = wg_nvml_throttle(nvml);
    struct {
        unsigned gpu, memory;
    } percent = {0, 0};
    if (WG_NVML_QUERY(nvml, "nvmlDeviceGetUtilizationRates", record, &percent) == 0) {
        vitals->util_pct = percent.gpu;
    }
}

const wg_channel_ops wg_cuda_channel = {.open = open_stream,
                                        .close = close_stream,
                                        .pin = pin,
                                        .unpin = unpin,
                                        .enter = enter,
                                        .copy = copy,
                                        .stream_through = stream_through,
                                        .replay = replay_graph,
                                        .spin = spin,
                                        .wait = wait_for_stream,
                                        .sense = sense};
