// A warp's MMAs in the sm_80 GEMM kernel, on fragments in registers.
#pragma once

#include "kernels/gemm/sm80/shape.cuh"
#include "kernels/gemm/unrolled.cuh"

namespace wg::ampere {

// The two e4m3 values in bits `shift` to `shift` + 15, as fp16. Moved into fp16's fields, a finite
// value is 2^8 too small, subnormal or not.
__device__ __forceinline__ uint32_t widen_fp8_pair(uint32_t four, int shift) {
    const uint32_t spread = __byte_perm(four, 0, shift == 0 ? 0x1404 : 0x3424);
    const uint32_t bits = (spread & 0x80008000) | (spread & 0x7F007F00) >> 1;
    const __half2 pair = __hmul2(*reinterpret_cast<const __half2 *>(&bits), __float2half2_rn(256));
    return *reinterpret_cast<const uint32_t *>(&pair);
}

// Before sm_89, an fp8 MMA is two of fp16, on the low and the high halves of each register.
__device__ __forceinline__ void mma_fp8(float *acc, const uint32_t (&a)[4], uint32_t b0,
                                        uint32_t b1) {
    if constexpr (has_mma<fp8>) {
        mma<fp8>(acc, a, b0, b1);
    } else {
#pragma unroll
        for (int shift = 0; shift < 32; shift += 16) {
            const auto widen = [&](uint32_t four) { return widen_fp8_pair(four, shift); };
            mma<fp16>(acc, {widen(a[0]), widen(a[1]), widen(a[2]), widen(a[3])}, widen(b0),
                      widen(b1));
        }
    }
}

// fp8 tensor cores keep only about 14 bits of an accumulator, so each MMA starts from zero and is
// added in fp32. Four additions hide behind an MMA, and need no second set of accumulators.
struct UnscaledPromotion {
    __device__ static void begin_step() {}

    __device__ __forceinline__ static void promote(float *acc, const float (&partial)[4], int) {
#pragma unroll
        for (int i = 0; i < 4; i++) {
            acc[i] += partial[i];
        }
    }
};

// An initialiser can become a memset, whose loop would keep accumulators in local memory.
template <typename Acc, int Atoms, int Count>
__device__ __forceinline__ void clear(Acc (&acc)[Atoms][Count]) {
#pragma unroll
    for (int i = 0; i < Atoms * Count; i++) {
        acc[i % Atoms][i / Atoms] = 0;
    }
}

// The MMAs of a k block run along the warp tile's rows of atoms, in serpentine order, so that each
// shares an operand with the one before.
template <typename T, typename S, typename Promotion = UnscaledPromotion> class WarpMma {
  public:
    static constexpr int across = S::warp_columns / 8;
    static constexpr int mmas = S::atoms * across;          // in a k block
    static constexpr int fragments = S::atoms + across / 2; // likewise

    __device__ WarpMma(typename S::template Accumulators<T> &acc, int warp,
                       const Promotion &promotion = {})
        : acc_(acc), promotion_(promotion), row_(S::warp_row(warp)), column_(S::warp_column(warp)),
          first_k_block_(S::k_slice(warp) * S::k_blocks) {}

    // Fragments are numbered in the order of their first use: A's first, all of B's, A's others.
    template <typename A, typename B, int KBlock, int I>
    __device__ __forceinline__ void read(uint32_t stage) {
        if constexpr (I >= 1 && I <= across / 2) {
            B::read(b_[KBlock % 2][I - 1], stage + S::a_bytes, column_ + 16 * (I - 1),
                    first_k_block_ + KBlock);
        } else {
            constexpr int atom = I == 0 ? 0 : I - across / 2;
            A::read(a_[KBlock % 2][atom], stage, row_ + 16 * atom, first_k_block_ + KBlock);
        }
    }

    template <int KBlock, int I> __device__ __forceinline__ void multiply() {
        constexpr int atom = I / across;
        constexpr int j = atom % 2 == 0 ? I % across : across - 1 - I % across;
        Fragment &a = a_[KBlock % 2][atom];
        Fragment &b = b_[KBlock % 2][j / 2];
        accumulator_t<T> *const acc = &acc_[atom][4 * j];
        if constexpr (std::is_same_v<T, tf32>) {
            round_if(I % across == 0, a);
            round_if(atom == 0 && j % 2 == 0, b);
        }
        if constexpr (std::is_same_v<T, double>) {
            mma(acc, a[0], a[1], b[j % 2]);
        } else if constexpr (std::is_same_v<T, fp8>) {
            if constexpr (KBlock == 0 && I == 0) {
                promotion_.begin_step();
            }
            if constexpr (I == 0 && target_capability == 90) {
                // The loop runs once. It ends a basic block, or ptxas would widen operands for
                // Hopper's fp16 MMAs so far ahead that they spill.
#pragma unroll 1
                do {
                    __syncwarp();
                } while (row_ < 0);
            }
            float partial[4] = {};
            mma_fp8(partial, a, b[j % 2 * 2], b[j % 2 * 2 + 1]);
            promotion_.promote(acc, partial, atom);
        } else {
            mma<T>(acc, a, b[j % 2 * 2], b[j % 2 * 2 + 1]);
        }
    }

    // An even share of a step's MMAs, for each of its fragments.
    template <int Slot> __device__ __forceinline__ void multiply_share() {
        constexpr int first = Slot % fragments * mmas / fragments;
        constexpr int end = (Slot % fragments + 1) * mmas / fragments;
        unrolled<end - first>(
            [&](auto i) { multiply<Slot / fragments, first + decltype(i)::value>(); });
    }

  private:
    using Fragment = std::conditional_t<std::is_same_v<T, double>, double[2], uint32_t[4]>;

    // The tensor cores drop the low 13 bits of a tf32, so half of that step is added first.
    __device__ __forceinline__ static void round_if(bool is_first_use, Fragment &fragment) {
#pragma unroll
        for (uint32_t &value : fragment) {
            value += is_first_use ? 1U << 12 : 0;
        }
    }

    typename S::template Accumulators<T> &acc_;
    Promotion promotion_;
    Fragment a_[2][S::atoms];
    Fragment b_[2][across / 2];
    int row_, column_, first_k_block_;
};

} // namespace wg::ampere
