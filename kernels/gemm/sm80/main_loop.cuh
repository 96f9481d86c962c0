// The main loop of the sm_80 GEMM kernel.
//
// Shared memory is nearly as busy as the tensor cores, and a warp issues in order, so a burst of
// reads or copies holds up the MMAs behind it. A step is therefore cut into slots, one for each
// fragment. A slot reads the fragment that is `lookahead` slots from its turn, and issues an even
// share of the step's copies and MMAs.
#pragma once

#include "kernels/arch/prefetch.cuh"
#include "kernels/common/launch.cuh"
#include "kernels/gemm/sm80/loader.cuh"
#include "kernels/gemm/sm80/warp_mma.cuh"
#include "kernels/gemm/unrolled.cuh"

namespace wg::ampere {

// Fills stages from the loaders `A` and `B`. Steps past the last one are copied too, which keeps
// the main loop free of branches.
template <typename S, typename A, typename B> class StageFiller {
  public:
    static constexpr int copies = A::copies + B::copies;

    // The loaders were set up while the previous kernel ran.
    __device__ __forceinline__ StageFiller(const A &a, const B &b) : a_(a), b_(b) {
        pdl_wait();
        if constexpr (!has_cp_async) {
            unrolled<copies>([&](auto i) { fetch<decltype(i)::value>(0); });
        }
    }

    // Makes a step's copies from `First` up to `End`. Without cp.async, each stores the vector that
    // was prefetched into registers a step ago, and loads the next.
    template <int First, int End> __device__ __forceinline__ void copy(uint32_t stage) {
        unrolled<End - First>([&](auto index) {
            constexpr int i = First + decltype(index)::value;
            const uint32_t to =
                i < A::copies ? a_.target(stage, i) : b_.target(stage + S::a_bytes, i - A::copies);
            if constexpr (!has_cp_async) {
                shared_at<float4>(to) = prefetched_[i];
            }
            fetch<i>(to);
        });
    }

  private:
    template <int I> __device__ __forceinline__ void fetch(uint32_t to) {
        if constexpr (I < A::copies) {
            fetch(a_.source(I), to, prefetched_[I]);
        } else {
            fetch(b_.source(I - A::copies), to, prefetched_[I]);
        }
        if constexpr (I == copies - 1) {
            if constexpr (std::is_void_v<decltype(a_.advance())>) {
                a_.advance();
                b_.advance();
            } else {
                b_.move_to(a_.advance());
            }
            cp_async_commit();
        }
    }

    template <typename Unit>
    __device__ __forceinline__ static void fetch(Source<Unit> source, uint32_t to, float4 &held) {
        if constexpr (!std::is_same_v<Unit, uint4>) {
            cp_async_element(to, source.from, source.is_inside);
        } else if constexpr (has_cp_async) {
            cp_async_zfill(to, source.from, source.is_inside);
        } else {
            held = source.is_inside ? load_prefetching(reinterpret_cast<const float *>(source.from))
                                    : float4{};
        }
    }

    A a_;
    B b_;
    float4 prefetched_[copies];
};

// `Mma` is a WarpMma. The warps read one stage while they fill the one that they read before it.
template <typename S, typename A, typename B, typename Mma> class MainLoop {
  public:
    __device__ __forceinline__ MainLoop(const A &a, const B &b, Mma &mma)
        : filler_(a, b), mma_(mma) {}

    // Afterwards, shared memory is free.
    __device__ __forceinline__ void run(int steps) {
#pragma unroll 1
        for (uint32_t stage = first_; stage < last_; stage += S::stage_bytes) {
            filler_.template copy<0, Filler::copies>(stage);
        }
        unrolled<lookahead>([&](auto slot) { load<decltype(slot)::value>(); });
#pragma unroll 1
        do {
            unrolled<slots>([&](auto index) {
                constexpr int slot = decltype(index)::value;
                if constexpr (slot + lookahead == slots) {
                    empty_ = full_;
                    full_ = full_ < last_ ? full_ + S::stage_bytes : first_;
                }
                load<(slot + lookahead) % slots>();
                mma_.template multiply_share<slot>();
            });
        } while (--steps > 0);
        cp_async_commit();
        cp_async_wait<0>();
        __syncthreads();
    }

  private:
    using Filler = StageFiller<S, A, B>;
    static constexpr int slots = S::k_blocks * Mma::fragments;
    // A whole k block, where the accumulators leave registers for it.
    static constexpr int lookahead = Mma::mmas <= (has_cp_async ? 32 : 24) ? Mma::fragments : 5;
    // With two stages, the last copies need the second half of a step to arrive.
    static constexpr int copy_slots = S::stages == 2 && has_cp_async ? slots / 2 : slots;

    template <int Slot> __device__ __forceinline__ void load() {
        if constexpr (Slot == 0) {
            cp_async_wait<S::stages - 2>();
            __syncthreads();
        }
        filler_.template copy<copies_before<S>(Slot, copy_slots, Filler::copies),
                              copies_before<S>(Slot + 1, copy_slots, Filler::copies)>(empty_);
        mma_.template read<A, B, Slot / Mma::fragments, Slot % Mma::fragments>(full_);
    }

    Filler filler_;
    Mma &mma_;
    const uint32_t first_ = dynamic_shared_memory();
    const uint32_t last_ = first_ + (S::stages - 1) * S::stage_bytes;
    uint32_t full_ = first_, empty_ = last_;
};

template <typename T, typename S, template <typename> class LoaderA,
          template <typename> class LoaderB, typename Promotion = UnscaledPromotion>
__device__ __forceinline__ void main_loop(typename S::template Accumulators<T> &acc,
                                          const wg_mma_params &params, const WorkTile &work,
                                          const Promotion &promotion = {}) {
    using A = LoaderA<OperandShape<T, true, S::rows, S::step_bytes, S::threads>>;
    using B = LoaderB<OperandShape<T, false, S::columns, S::step_bytes, S::threads>>;
    using Mma = WarpMma<T, S, Promotion>;
    Mma mma(acc, warp_index(), promotion);
    MainLoop<S, A, B, Mma>({params, params.matmul.a, work.a}, {params, params.matmul.b, work.b},
                           mma)
        .run(work.steps);
}

} // namespace wg::ampere
