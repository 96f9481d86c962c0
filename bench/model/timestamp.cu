#include "bench/model/timestamp.h"

#include "kernels/common/launch.cuh"

namespace {

__global__ void timestamp(uint64_t *nanoseconds) {
    uint64_t now = 0;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    *nanoseconds = now;
}

} // namespace

bool wg_enqueue_timestamp(uint64_t *nanoseconds, const wg_buffers *buffers, wg_reason *why) {
    return wg::launch(timestamp, {dim3(1), dim3(1)}, buffers, why, nanoseconds);
}
