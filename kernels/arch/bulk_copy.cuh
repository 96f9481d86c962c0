// PTX wrappers for TMA copies of contiguous bytes, which need no tensor map. Addresses and sizes
// are multiples of 16. They need sm_90.
#pragma once

#include "kernels/arch/tma.cuh"

namespace wg {

__device__ __forceinline__ void bulk_load(uint32_t to, const void *from, int bytes, Mbarrier full) {
    asm volatile(
        "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::
            "r"(to),
        "l"(from), "r"(bytes), "r"(full.address)
        : "memory");
}

// Commits the store as a bulk group of its own.
__device__ __forceinline__ void bulk_store(void *to, uint32_t from, int bytes) {
    asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2;\n"
                 "cp.async.bulk.commit_group;" ::"l"(to),
                 "r"(from), "r"(bytes)
                 : "memory");
}

} // namespace wg
