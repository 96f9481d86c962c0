// PTX wrappers for thread block clusters and distributed shared memory (DSMEM). They need sm_90.
#pragma once

#include <cstdint>
#include <type_traits>

namespace wg {

__device__ __forceinline__ int cluster_rank() {
    int rank = 0;
    asm("mov.u32 %0, %%cluster_ctarank;" : "=r"(rank));
    return rank;
}

// Waits for all threads of the cluster that have not exited. It publishes no writes.
__device__ __forceinline__ void cluster_sync_relaxed() {
    asm volatile("barrier.cluster.arrive.relaxed.aligned;\nbarrier.cluster.wait.aligned;" ::
                     : "memory");
}

// The same shared-memory address in another block.
__device__ __forceinline__ uint32_t mapa(uint32_t address, int rank) {
    asm("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(address) : "r"(rank));
    return address;
}

// Stores four 32-bit values in another block, and counts their bytes on an mbarrier there.
template <typename T>
__device__ __forceinline__ void st_async_x4(uint32_t to, const T *from, uint32_t mbarrier) {
#define WG_ST_ASYNC(TYPE, C)                                                                       \
    asm volatile("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4." TYPE             \
                 " [%0], {%1, %2, %3, %4}, [%5];" ::"r"(to),                                       \
                 C(from[0]), C(from[1]), C(from[2]), C(from[3]), "r"(mbarrier)                     \
                 : "memory")
    if constexpr (std::is_same_v<T, float>) {
        WG_ST_ASYNC("f32", "f");
    } else {
        WG_ST_ASYNC("b32", "r");
    }
#undef WG_ST_ASYNC
}

} // namespace wg
