// Named barriers that order two consumer warpgroups: each waits at its own until the other arrives
// there. Barrier 0 is __syncthreads'.
#pragma once

#include "kernels/arch/wgmma.cuh"

namespace wg {

__device__ __forceinline__ void ping_pong_wait(int group) {
    asm volatile("bar.sync %0, %1;" ::"r"(1 + group), "n"(2 * warpgroup_size) : "memory");
}

__device__ __forceinline__ void ping_pong_arrive(int group) {
    asm volatile("bar.arrive %0, %1;" ::"r"(1 + group), "n"(2 * warpgroup_size) : "memory");
}

} // namespace wg
