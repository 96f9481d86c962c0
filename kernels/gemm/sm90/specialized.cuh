// The kinds of the sm_90 GEMM kernel that serve only the commonest cases: 16-bit or tf32 operands,
// aligned results, and no split of K but within a cluster.
//
// A general instance is over 200 KB at its largest, and a launch runs scattered pieces of it.
// Within a network those miss the instruction cache, for microseconds. These kinds leave most of it
// out.
#pragma once

#include "kernels/arch/numbers.cuh"
#include "kernels/gemm/sm90/params.h"

namespace wg::hopper {

// What a kind knows at compile time. The general kinds know nothing.
template <typename Kind> struct Known {
    static constexpr bool is_specialized = false;
    static constexpr bool k_major = false; // both operands
    static constexpr int set_flags = 0, clear_flags = 0;
};

// fp16 or bf16 in any layout, with no bias, activation or residual.
struct Plain {};

template <> struct Known<Plain> {
    static constexpr bool is_specialized = true;
    static constexpr bool k_major = false;
    static constexpr int set_flags = WG_EPI_BY_TMA;
    static constexpr int clear_flags = WG_EPI_BY_LANES | WG_EPI_RAW | WG_EPI_SWIGLU | WG_EPI_BIAS |
                                       WG_EPI_ACTIVATION | WG_EPI_RESIDUAL |
                                       WG_EPI_RESIDUAL_IN_LOOP;
};

// One of the two types, K-major, with or without those.
template <typename T> struct KMajorOnly {};

template <typename T> struct Known<KMajorOnly<T>> {
    static constexpr bool is_specialized = true;
    static constexpr bool k_major = true;
    static constexpr int set_flags = WG_EPI_BY_TMA | (std::is_same_v<T, bf16> ? WG_EPI_BF16 : 0);
    static constexpr int clear_flags =
        (WG_EPI_BY_LANES | WG_EPI_RAW | WG_EPI_SWIGLU | WG_EPI_BF16) & ~set_flags;
};

// tf32 with no bias, activation or residual.
struct PlainTf32 {};

template <> struct Known<PlainTf32> {
    static constexpr bool is_specialized = true;
    static constexpr bool k_major = true;
    static constexpr int set_flags = 0;
    static constexpr int clear_flags =
        (Known<Plain>::clear_flags & ~WG_EPI_RAW) | WG_EPI_BY_TMA | WG_EPI_BY_WARPGROUP;
};

template <typename Kind>
__device__ __forceinline__ bool has_flags(const wg_hopper_params &params, int bits) {
    return (bits & Known<Kind>::set_flags) != 0 ||
           (params.epilogue_flags & (bits & ~Known<Kind>::clear_flags)) != 0;
}

} // namespace wg::hopper
