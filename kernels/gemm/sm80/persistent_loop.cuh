// The main loop of the persistent sm_80 GEMM kernel, in the slots of main_loop.cuh.
//
// It is unrolled over a round, which is one step for each stage, so that every address is a
// register and a constant. A round refills each stage that it has read, with the next round's step.
#pragma once

#include "kernels/common/launch.cuh"
#include "kernels/gemm/sm80/loader.cuh"
#include "kernels/gemm/sm80/warp_mma.cuh"
#include "kernels/gemm/unrolled.cuh"

namespace wg::ampere {

// Which of B's rows a stage holds in its `row`. The accumulators of a lane, which are two columns
// in every eight, then make up whole vectors of the output.
__device__ constexpr int permuted_column(int row) {
    return (row & ~30) | (row & 6) << 2 | (row & 24) >> 2;
}

// A K-major matrix. Rows past the edge repeat the last one, so that only k needs a test.
template <typename C, bool IsPermuted> class RoundLoader : public KMajorStage<C> {
  public:
    __device__ __forceinline__ void move_to(const wg_matrix &matrix, TileOrigin at) {
        const unsigned thread = read_thread();
        from_ = vector_at<typename C::Element>(matrix,
                                               at.matrix * matrix.stride + at.row * matrix.pitch) +
                (at.step * this->vectors + thread % this->vectors);
        const int own = row_of(static_cast<int>(thread / this->vectors % this->rows_per_copy));
        const uint32_t pitch = static_cast<uint32_t>(matrix.pitch) / C::per_vector;
#pragma unroll
        for (int i = 0; i < this->copies; i++) {
            offsets_[i] = min(own + row_of(i * this->rows_per_copy), at.rows - 1 - at.row) * pitch;
        }
    }
    __device__ const uint4 *source(int i, int step) const {
        // In C++, the compiler would hold each offset in 64 bits.
        const uint4 *from = nullptr;
        asm("mad.wide.u32 %0, %1, 16, %2;" : "=l"(from) : "r"(offsets_[i]), "l"(from_));
        return from + step * this->vectors;
    }
    __device__ void advance(int steps) {
        from_ += steps * this->vectors;
    }

  private:
    __device__ static int row_of(int row) {
        return IsPermuted ? permuted_column(row) : row;
    }

    const uint4 *from_ = nullptr;
    uint32_t offsets_[KMajorStage<C>::copies]; // of each copy's row, in vectors
};

template <typename T, typename S> class PersistentLoop {
  public:
    __device__ __forceinline__ PersistentLoop(typename S::template Accumulators<T> &acc, int warp)
        : mma_(acc, warp) {}

    // Moves to a tile's first round. A tile of no steps is zeros.
    __device__ __forceinline__ void move_to(const wg_matmul &matmul, const WorkTile &work) {
        a_.move_to(matmul.a, work.a);
        b_.move_to(matmul.b, work.b);
        const int k = work.a.step * step_k + static_cast<int>(read_thread() % A::vectors) *
                                                 (WG_VECTOR_BYTES / int{sizeof(T)});
        k_left_ = work.steps > 0 ? matmul.k - k : 0;
    }

    // Loads the first round.
    __device__ __forceinline__ void fill() {
        unrolled<S::stages>([&](auto step) { copy<decltype(step)::value, 0, copies>(); });
        cp_async_wait<S::stages - 1>();
        __syncthreads();
    }

    // A round's end has read the same fragments, but the epilogue needs their registers.
    __device__ __forceinline__ void begin_tile() {
        unrolled<lookahead>([&](auto slot) { read<decltype(slot)::value>(); });
    }

    __device__ __forceinline__ void run(int rounds) {
#pragma unroll 1
        for (; rounds > 0; rounds--) {
            unrolled<S::stages>([&](auto step) {
                unrolled<slots>([&](auto slot) {
                    load<decltype(step)::value * slots + decltype(slot)::value + lookahead>();
                    mma_.template multiply_share<decltype(slot)::value>();
                });
            });
        }
    }

    // Moves on by a round.
    __device__ __forceinline__ void advance() {
        a_.advance(S::stages);
        b_.advance(S::stages);
        k_left_ -= S::stages * step_k;
    }

  private:
    using A = RoundLoader<OperandShape<T, true, S::rows, S::step_bytes, S::threads>, false>;
    using B = RoundLoader<OperandShape<T, false, S::columns, S::step_bytes, S::threads>, true>;
    using Mma = WarpMma<T, S>;
    static constexpr int slots = S::k_blocks * Mma::fragments;
    static constexpr int lookahead = Mma::fragments;
    static constexpr int step_k = S::step_bytes / sizeof(T);
    static constexpr int copies = A::copies + B::copies;
    // Such a burst holds up the reads behind it, so it follows those that are needed next.
    static constexpr bool copies_at_once = S::config.copy_group == copies;

    template <int Step, int First, int End> __device__ __forceinline__ void copy() {
        const uint32_t stage = first_ + Step * S::stage_bytes;
        unrolled<End - First>([&](auto index) {
            constexpr int i = First + decltype(index)::value;
            if constexpr (i < A::copies) {
                cp_async_zfill(A::target(stage, i), a_.source(i, Step), k_left_ > Step * step_k);
            } else {
                cp_async_zfill(B::target(stage + S::a_bytes, i - A::copies),
                               b_.source(i - A::copies, Step), k_left_ > Step * step_k);
            }
        });
        if constexpr (First < End && End == copies) {
            cp_async_commit();
            if constexpr (Step == S::stages - 1) {
                advance();
            }
        }
    }

    template <int Slot> __device__ __forceinline__ void read() {
        mma_.template read<A, B, Slot % slots / Mma::fragments, Slot % Mma::fragments>(
            first_ + Slot / slots % S::stages * S::stage_bytes);
    }

    // `Slot` counts through the round, and on into the next.
    template <int Slot> __device__ __forceinline__ void load() {
        if constexpr (Slot % slots == 0) {
            cp_async_wait<S::stages - 2>();
            __syncthreads();
        }
        constexpr int freed = Slot / slots - 1, slot = Slot % slots;
        if constexpr (freed >= 0 && !copies_at_once) {
            // The last stage's copies end with the round.
            constexpr int span = freed == S::stages - 1 ? lookahead : slots;
            copy<freed, copies_before<S>(slot, span, copies),
                 copies_before<S>(slot + 1, span, copies)>();
        }
        read<Slot>();
        if constexpr (freed >= 0 && copies_at_once && slot == lookahead - 1) {
            copy<freed, 0, copies>();
        }
    }

    Mma mma_;
    A a_;
    B b_;
    const uint32_t first_ = dynamic_shared_memory();
    int k_left_ = 0;
};

} // namespace wg::ampere
