// The stream-K fixup: reducing the partial accumulators of a tile that several workers computed.
//
// Each warp handles its own rows. It stores its partials in the workspace and increments a counter,
// and whichever arrives last reduces them all. Nobody waits, so the workers need not be resident
// together. The order of addition is fixed, so the result is deterministic.
#pragma once

#include "kernels/arch/ptx.cuh"
#include "kernels/gemm/tile_scheduler.h"

namespace wg {

// One warp's view of the workspace.
struct FixupWorkspace {
    int *counters; // one a stream-K tile, `warps` apart; zero between launches
    void *slots;   // likewise, one a slot of the schedule
    int warps;     // that work on a tile, over the whole cluster
    int warp;      // this one, among them
};

__device__ __forceinline__ bool have_arrived(const int *counter, int expected) {
    int count = 0;
    asm volatile("ld.acquire.gpu.global.s32 %0, [%1];" : "=r"(count) : "l"(counter) : "memory");
    return __all_sync(full_mask, count == expected) != 0;
}

// Publishes the warp's earlier stores, and returns how many warps arrived before it.
__device__ __forceinline__ int arrive(int &counter) {
    int before = 0;
    __syncwarp();
    if (lane_index() == 0) {
        asm volatile("atom.acq_rel.gpu.global.add.s32 %0, [%1], 1;"
                     : "=r"(before)
                     : "l"(&counter)
                     : "memory");
    }
    __syncwarp();
    return __shfl_sync(full_mask, before, 0);
}

// Returns true, with the whole tile's accumulators, in the one worker that is to store them.
template <typename Acc, int Atoms, int Count>
__device__ __forceinline__ bool stream_k_fixup(Acc (&acc)[Atoms][Count],
                                               const wg_tile_schedule &schedule, int worker,
                                               int tile, const FixupWorkspace &partial) {
    using Vector = std::conditional_t<std::is_same_v<Acc, float>, float4, int4>;
    constexpr int per_atom = Count / 4;
    constexpr int vectors = Atoms * per_atom;
    const auto slot_of = [&](int peer) {
        const int slot = wg_partial_slot(&schedule, peer, tile) * partial.warps + partial.warp;
        return static_cast<Vector *>(partial.slots) + (slot * (vectors * warp_size) + lane_index());
    };
    const int first = wg_sk_owner(&schedule, tile * schedule.steps);
    const int last = wg_sk_owner(&schedule, (tile + 1) * schedule.steps - 1);
    int *const counter = partial.counters + (tile * partial.warps + partial.warp);

    // The first addition commutes, so either of the first two can start from its registers.
    const bool is_first_two = worker <= first + 1;
    if (!is_first_two || !have_arrived(counter, last - first)) {
        Vector *const mine = slot_of(worker);
#pragma unroll
        for (int i = 0; i < vectors; i++) {
            const Acc *four = &acc[i / per_atom][i % per_atom * 4];
            __stcg(mine + ptrdiff_t{i} * warp_size, Vector{four[0], four[1], four[2], four[3]});
        }
        if (arrive(*counter) != last - first) {
            return false;
        }
    }
    if (lane_index() == 0) {
        *counter = 0;
    }
    if (!is_first_two) {
#pragma unroll
        for (int i = 0; i < Atoms * Count; i++) {
            acc[i / Count][i % Count] = static_cast<Acc>(-0.0F); // adding to it changes no bit
        }
    }
#pragma unroll 1
    for (int peer = first; peer <= last; peer++) {
        if (is_first_two && peer == worker) {
            continue;
        }
        const Vector *const theirs = slot_of(peer);
#pragma unroll
        for (int i = 0; i < vectors; i++) {
            const Vector more = __ldcg(theirs + ptrdiff_t{i} * warp_size);
            Acc *four = &acc[i / per_atom][i % per_atom * 4];
            four[0] += more.x;
            four[1] += more.y;
            four[2] += more.z;
            four[3] += more.w;
        }
    }
    return true;
}

} // namespace wg
