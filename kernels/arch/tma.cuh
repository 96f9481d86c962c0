// Thin wrappers of Hopper's copy engine (TMA), its barriers, clusters and register sharing.
#pragma once

#include "kernels/arch/ptx.cuh"
#include "kernels/arch/tma_descriptor.h"

namespace wg {

// A barrier in shared memory. A phase ends when every arrival and every announced byte is in.
struct Barrier {
    uint32_t address;

    __device__ Barrier operator[](int index) const {
        return {address + 8 * static_cast<uint32_t>(index)};
    }
    __device__ void init(int arrivals) const {
        asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(address), "r"(arrivals)
                     : "memory");
    }
    __device__ void arrive() const {
        asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(address) : "memory");
    }
    // Arrives at this barrier's twin in a block of the cluster.
    __device__ void arrive_at(int rank) const {
        asm volatile("{\n.reg .b32 twin;\nmapa.shared::cluster.u32 twin, %0, %1;\n"
                     "mbarrier.arrive.shared::cluster.b64 _, [twin];\n}" ::"r"(address),
                     "r"(rank)
                     : "memory");
    }
    __device__ void arrive_expecting(int bytes) const {
        asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(address),
                     "r"(bytes)
                     : "memory");
    }
    // Waits for the phase of this parity to end. On a new barrier, parity 1 has ended already.
    __device__ void wait(int parity) const {
#ifdef WG_BOUNDED_WAITS
        constexpr long long patience = 4'000'000'000; // cycles
        for (const long long start = clock64(); !has_ended(parity);) {
            if (clock64() - start > patience) {
                __trap();
            }
        }
#else
        while (!has_ended(parity)) {
        }
#endif
    }
    __device__ bool has_ended(int parity) const {
        uint32_t ended = 0;
        asm volatile("{\n.reg .pred ended;\n"
                     "mbarrier.try_wait.parity.shared::cta.b64 ended, [%1], %2;\n"
                     "selp.b32 %0, 1, 0, ended;\n}"
                     : "=r"(ended)
                     : "r"(address), "r"(parity)
                     : "memory");
        return ended != 0;
    }
};

// These two make initialised barriers visible to the copy engine and to the rest of the cluster.
// Every warp calls both, and may work in between.
__device__ __forceinline__ void offer_barriers(bool clustered) {
    asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
    if (clustered) {
        asm volatile("barrier.cluster.arrive.relaxed.aligned;" ::: "memory");
    }
}

__device__ __forceinline__ void await_barriers(bool clustered) {
    if (clustered) {
        asm volatile("barrier.cluster.wait.aligned;" ::: "memory");
    } else {
        asm volatile("bar.sync 0;" ::: "memory");
    }
}

__device__ __forceinline__ void publish_barriers(bool clustered) {
    offer_barriers(clustered);
    await_barriers(clustered);
}

// True in one lane of a converged warp.
__device__ __forceinline__ bool elect_one() {
    uint32_t elected = 0;
    asm volatile("{\n.reg .pred elected;\nelect.sync _|elected, 0xffffffff;\n"
                 "selp.b32 %0, 1, 0, elected;\n}"
                 : "=r"(elected));
    return elected != 0;
}

template <int Count> __device__ __forceinline__ void shrink_registers() {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(Count));
}

template <int Count> __device__ __forceinline__ void grow_registers() {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(Count));
}

__device__ __forceinline__ void prefetch_map(const wg_tensor_map &map) {
    asm volatile("prefetch.tensormap [%0];" ::"l"(&map) : "memory");
}

struct BoxCorner {
    int column, row, plane;
};

// A multicast reaches the same address and barrier in both blocks of a pair.
constexpr uint16_t both_blocks = 3;

#define WG_TMA_LOAD(FORM) "cp.async.bulk.tensor." FORM ".mbarrier::complete_tx::bytes"

__device__ __forceinline__ void load_box(uint32_t to, const wg_tensor_map &map, BoxCorner at,
                                         Barrier landed, bool multicast = false) {
    if (multicast) {
        asm volatile(
            WG_TMA_LOAD("3d.shared::cluster.global") ".multicast::cluster"
                                                     " [%0], [%1, {%2, %3, %4}], [%5], %6;" ::"r"(
                                                         to),
            "l"(&map), "r"(at.column), "r"(at.row), "r"(at.plane), "r"(landed.address),
            "h"(both_blocks)
            : "memory");
    } else {
        asm volatile(
            WG_TMA_LOAD("3d.shared::cluster.global") " [%0], [%1, {%2, %3, %4}], [%5];" ::"r"(to),
            "l"(&map), "r"(at.column), "r"(at.row), "r"(at.plane), "r"(landed.address)
            : "memory");
    }
}

// Where the first pixel's filter stands in the input, and the tap's offset from there.
struct WindowCorner {
    int channel, w, h, image;
    uint16_t tap_w, tap_h;
};

__device__ __forceinline__ void load_window(uint32_t to, const wg_tensor_map &map, WindowCorner at,
                                            Barrier landed, bool multicast) {
    if (multicast) {
        asm volatile(
            WG_TMA_LOAD("4d.shared::cluster.global.im2col") ".multicast::cluster"
                                                            " [%0], [%1, {%2, %3, %4, %5}], [%6], "
                                                            "{%7, %8}, %9;" ::"r"(to),
            "l"(&map), "r"(at.channel), "r"(at.w), "r"(at.h), "r"(at.image), "r"(landed.address),
            "h"(at.tap_w), "h"(at.tap_h), "h"(both_blocks)
            : "memory");
    } else {
        asm volatile(
            WG_TMA_LOAD("4d.shared::cluster.global.im2col") " [%0], [%1, {%2, %3, %4, %5}], [%6], "
                                                            "{%7, %8};" ::"r"(to),
            "l"(&map), "r"(at.channel), "r"(at.w), "r"(at.h), "r"(at.image), "r"(landed.address),
            "h"(at.tap_w), "h"(at.tap_h)
            : "memory");
    }
}

#undef WG_TMA_LOAD

// A warp's two buffers on the way to the copy engine: one fills while the other drains.
class StoreBuffer {
  public:
    static constexpr int slot_bytes = 16 * WG_BOX_ROW_BYTES;
    static constexpr int slots = 2;
    static constexpr int bytes = slots * slot_bytes;

    // `base` is a multiple of 1024.
    __device__ explicit StoreBuffer(uint32_t base) : base_(base) {}

    // Returns a slot that may be written.
    __device__ uint32_t open() {
        turn_ ^= slot_bytes;
        await_reads<slots - 1>();
        __syncwarp();
        return base_ + turn_;
    }
    // For a user who keeps track of the slots itself, of which there may then be more.
    __device__ uint32_t slot(int index) const {
        return base_ + index * slot_bytes;
    }
    // Stores the slot last opened.
    __device__ void send(const wg_tensor_map &map, BoxCorner at) const {
        send(base_ + turn_, map, at);
    }
    __device__ static void send(uint32_t slot, const wg_tensor_map &map, BoxCorner at) {
        asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
        __syncwarp();
        if (lane_index() == 0) {
            asm volatile("cp.async.bulk.tensor.3d.global.shared::cta.bulk_group"
                         " [%0, {%1, %2, %3}], [%4];\n"
                         "cp.async.bulk.commit_group;" ::"l"(&map),
                         "r"(at.column), "r"(at.row), "r"(at.plane), "r"(slot)
                         : "memory");
        }
    }
    // Shared memory must outlive the stores that read it.
    __device__ static void drain() {
        await_reads<0>();
    }
    template <int Pending> __device__ static void await_reads() {
        asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(Pending) : "memory");
    }

  private:
    uint32_t base_;
    uint32_t turn_ = 0;
};

} // namespace wg
