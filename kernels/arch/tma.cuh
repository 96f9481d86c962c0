// PTX wrappers for sm_90: mbarriers, TMA, cluster barriers and setmaxnreg.
#pragma once

#include "kernels/arch/ptx.cuh"
#include "kernels/arch/tma_descriptor.h"

namespace wg {

// A phase completes when all arrivals and all expected transaction bytes are in.
struct Mbarrier {
    uint32_t address;

    __device__ Mbarrier operator[](int index) const {
        return {address + 8 * static_cast<uint32_t>(index)};
    }
    __device__ void init(int arrivals) const {
        asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(address), "r"(arrivals)
                     : "memory");
    }
    __device__ void arrive() const {
        asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(address) : "memory");
    }
    // Arrives at the same mbarrier in another block of the cluster.
    __device__ void arrive_remote(int rank) const {
        asm volatile("{\n.reg .b32 remote;\nmapa.shared::cluster.u32 remote, %0, %1;\n"
                     "mbarrier.arrive.shared::cluster.b64 _, [remote];\n}" ::"r"(address),
                     "r"(rank)
                     : "memory");
    }
    __device__ void arrive_expect_tx(int bytes) const {
        asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(address),
                     "r"(bytes)
                     : "memory");
    }
    // Waits for the phase of this parity to complete. On a new mbarrier, parity 1 has completed.
    __device__ void wait(int parity) const {
#ifdef WG_BOUNDED_WAITS
        constexpr long long timeout = 4'000'000'000; // cycles
        for (const long long start = clock64(); !try_wait(parity);) {
            if (clock64() - start > timeout) {
                __trap();
            }
        }
#else
        while (!try_wait(parity)) {
        }
#endif
    }
    __device__ bool try_wait(int parity) const {
        uint32_t complete = 0;
        asm volatile("{\n.reg .pred complete;\n"
                     "mbarrier.try_wait.parity.shared::cta.b64 complete, [%1], %2;\n"
                     "selp.b32 %0, 1, 0, complete;\n}"
                     : "=r"(complete)
                     : "r"(address), "r"(parity)
                     : "memory");
        return complete != 0;
    }
};

// These two make initialised mbarriers visible to TMA and to the rest of the cluster.
// Every warp calls both, and may work in between.
__device__ __forceinline__ void mbarrier_init_arrive(bool clustered) {
    asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
    if (clustered) {
        asm volatile("barrier.cluster.arrive.relaxed.aligned;" ::: "memory");
    }
}

__device__ __forceinline__ void mbarrier_init_wait(bool clustered) {
    if (clustered) {
        asm volatile("barrier.cluster.wait.aligned;" ::: "memory");
    } else {
        asm volatile("bar.sync 0;" ::: "memory");
    }
}

__device__ __forceinline__ void mbarrier_init_sync(bool clustered) {
    mbarrier_init_arrive(clustered);
    mbarrier_init_wait(clustered);
}

// True in one lane of a converged warp.
__device__ __forceinline__ bool elect_one() {
    uint32_t elected = 0;
    asm volatile("{\n.reg .pred elected;\nelect.sync _|elected, 0xffffffff;\n"
                 "selp.b32 %0, 1, 0, elected;\n}"
                 : "=r"(elected));
    return elected != 0;
}

template <int Count> __device__ __forceinline__ void setmaxnreg_dec() {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(Count));
}

template <int Count> __device__ __forceinline__ void setmaxnreg_inc() {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(Count));
}

__device__ __forceinline__ void prefetch_tensor_map(const wg_tensor_map &map) {
    asm volatile("prefetch.tensormap [%0];" ::"l"(&map) : "memory");
}

struct TmaCoord {
    int column, row, plane;
};

// A multicast reaches the same address and mbarrier in each block whose rank is a bit of its mask.
// A mask of 0 is a plain load.
#define WG_TMA_LOAD(FORM) "cp.async.bulk.tensor." FORM ".mbarrier::complete_tx::bytes"

__device__ __forceinline__ void tma_load(uint32_t to, const wg_tensor_map &map, TmaCoord at,
                                         Mbarrier full, uint16_t multicast = 0) {
    if (multicast != 0) {
        asm volatile(
            WG_TMA_LOAD("3d.shared::cluster.global") ".multicast::cluster"
                                                     " [%0], [%1, {%2, %3, %4}], [%5], %6;" ::"r"(
                                                         to),
            "l"(&map), "r"(at.column), "r"(at.row), "r"(at.plane), "r"(full.address), "h"(multicast)
            : "memory");
    } else {
        asm volatile(
            WG_TMA_LOAD("3d.shared::cluster.global") " [%0], [%1, {%2, %3, %4}], [%5];" ::"r"(to),
            "l"(&map), "r"(at.column), "r"(at.row), "r"(at.plane), "r"(full.address)
            : "memory");
    }
}

// The first pixel's coordinates in the input, and the filter tap's im2col offsets.
struct Im2colCoord {
    int channel, w, h, image;
    uint16_t tap_w, tap_h;
};

__device__ __forceinline__ void tma_load_im2col(uint32_t to, const wg_tensor_map &map,
                                                Im2colCoord at, Mbarrier full, uint16_t multicast) {
    if (multicast != 0) {
        asm volatile(
            WG_TMA_LOAD("4d.shared::cluster.global.im2col") ".multicast::cluster"
                                                            " [%0], [%1, {%2, %3, %4, %5}], [%6], "
                                                            "{%7, %8}, %9;" ::"r"(to),
            "l"(&map), "r"(at.channel), "r"(at.w), "r"(at.h), "r"(at.image), "r"(full.address),
            "h"(at.tap_w), "h"(at.tap_h), "h"(multicast)
            : "memory");
    } else {
        asm volatile(
            WG_TMA_LOAD("4d.shared::cluster.global.im2col") " [%0], [%1, {%2, %3, %4, %5}], [%6], "
                                                            "{%7, %8};" ::"r"(to),
            "l"(&map), "r"(at.channel), "r"(at.w), "r"(at.h), "r"(at.image), "r"(full.address),
            "h"(at.tap_w), "h"(at.tap_h)
            : "memory");
    }
}

#undef WG_TMA_LOAD

// Orders a thread's ordinary writes to shared memory before reads by TMA or wgmma.
__device__ __forceinline__ void fence_proxy_async() {
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

// Stores a box, and commits it as a bulk group of its own.
__device__ __forceinline__ void tma_store(uint32_t from, const wg_tensor_map &map, TmaCoord at) {
    asm volatile("cp.async.bulk.tensor.3d.global.shared::cta.bulk_group [%0, {%1, %2, %3}], [%4];\n"
                 "cp.async.bulk.commit_group;" ::"l"(&map),
                 "r"(at.column), "r"(at.row), "r"(at.plane), "r"(from)
                 : "memory");
}

// Waits until all but the last `Pending` bulk groups have read their shared memory.
template <int Pending> __device__ __forceinline__ void tma_store_wait() {
    asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(Pending) : "memory");
}

} // namespace wg
