// One 16-byte vector per thread, in blocks of 256; `timed_spin` is one thread, so that many fit the
// card at once.
#include "kernels/transfer/probes.h"

#include <cuda_runtime.h>

namespace {

constexpr int threads = 256;
// A spin ends after this many cycles for each nanosecond, even if %globaltimer does not advance.
constexpr long long max_cycles_per_nanosecond = 8;
constexpr long long spare_cycles = 1 << 20;

__device__ uint64_t now_ns() {
    uint64_t time = 0;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
    return time;
}

__global__ void timed_spin(uint64_t nanoseconds, wg_kernel_times *out) {
    const uint64_t start = now_ns();
    const long long last_cycle =
        clock64() + spare_cycles + max_cycles_per_nanosecond * static_cast<long long>(nanoseconds);
    uint64_t end = start;
    // The timer is read after the clock, so that a thread that was preempted ends with a fresh
    // time.
    for (bool timed_out = false; end - start < nanoseconds && !timed_out;) {
        timed_out = clock64() >= last_cycle;
        end = now_ns();
    }
    *out = {start, end};
}

__device__ int64_t vector_index() {
    return int64_t{blockIdx.x} * threads + threadIdx.x;
}

__global__ void copy(uint4 *to, const uint4 *from, int64_t vectors) {
    const int64_t i = vector_index();
    if (i < vectors) {
        to[i] = from[i];
    }
}

// The constants are run-time arguments, so the compiler cannot fold the steps into one.
__global__ void lcg(uint4 *to, const uint4 *from, int64_t vectors, wg_lcg step) {
    const int64_t i = vector_index();
    if (i >= vectors) {
        return;
    }
    uint4 words = from[i];
#pragma unroll 8
    for (int round = 0; round < step.rounds; round++) {
        words.x = step.factor * words.x + step.offset;
        words.y = step.factor * words.y + step.offset;
        words.z = step.factor * words.z + step.offset;
        words.w = step.factor * words.w + step.offset;
    }
    to[i] = words;
}

cudaLaunchConfig_t launch_config(cudaStream_t stream, int64_t vectors, unsigned block) {
    cudaLaunchConfig_t config = {};
    config.gridDim = vectors > 0 ? static_cast<unsigned>((vectors + threads - 1) / threads) : 1;
    config.blockDim = block;
    config.stream = stream;
    return config;
}

} // namespace

cudaError_t wg_enqueue_timed_spin(cudaStream_t stream, uint64_t nanoseconds, wg_kernel_times *out) {
    const cudaLaunchConfig_t config = launch_config(stream, 1, 1);
    return cudaLaunchKernelEx(&config, timed_spin, nanoseconds, out);
}

cudaError_t wg_enqueue_copy(cudaStream_t stream, void *to, const void *from, size_t bytes) {
    const auto vectors = static_cast<int64_t>(bytes / WG_PROBE_VECTOR_BYTES);
    const cudaLaunchConfig_t config = launch_config(stream, vectors, threads);
    return cudaLaunchKernelEx(&config, copy, static_cast<uint4 *>(to),
                              static_cast<const uint4 *>(from), vectors);
}

cudaError_t wg_enqueue_lcg(cudaStream_t stream, void *to, const void *from, size_t bytes,
                           wg_lcg step) {
    const auto vectors = static_cast<int64_t>(bytes / WG_PROBE_VECTOR_BYTES);
    const cudaLaunchConfig_t config = launch_config(stream, vectors, threads);
    return cudaLaunchKernelEx(&config, lcg, static_cast<uint4 *>(to),
                              static_cast<const uint4 *>(from), vectors, step);
}
