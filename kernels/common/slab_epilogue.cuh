// The epilogue on up to 64 columns of a slab, in registers, for a 16-bit output of type T.
//
// A load from global memory that is waited for here costs more than all the arithmetic. So the bias
// and the residual come in as packed pairs, which a caller can fetch well ahead.
#pragma once

#include "kernels/common/slab.cuh"

namespace wg {

template <typename T> __device__ __forceinline__ float2 widen_pair(uint32_t pair) {
    if constexpr (std::is_same_v<T, bf16>) {
        return {__uint_as_float(pair << 16), __uint_as_float(pair & 0xffff0000U)};
    } else {
        return __half22float2(*reinterpret_cast<const __half2 *>(&pair));
    }
}

// The lane's two of the 64 biases from the even `first` on. Nothing here waits for them.
__device__ __forceinline__ uint32_t fetch_biases(const wg_output &out, int first) {
    const int mine = first + 2 * fresh_lane();
    uint32_t pair = 0;
    asm volatile("{\n.reg .pred both, one;\nsetp.gt.s32 both, %2, 1;\nsetp.eq.s32 one, %2, 1;\n"
                 "@both ld.global.b32 %0, [%1];\n@one ld.global.u16 %0, [%1];\n}"
                 : "+r"(pair)
                 : "l"(static_cast<const uint16_t *>(out.bias) + mine),
                   "r"((out.transposed ? out.rows : out.columns) - mine));
    return pair;
}

template <typename T, int Count>
__device__ __forceinline__ void add_biases_across(float (&sums)[Count], uint32_t biases) {
    const int holder = fresh_lane() % 4;
#pragma unroll
    for (int i = 0; i < Count; i += 4) {
        const float2 bias = widen_pair<T>(__shfl_sync(whole_warp, biases, holder + i));
        sums[i] += bias.x;
        sums[i + 1] += bias.y;
        sums[i + 2] += bias.x;
        sums[i + 3] += bias.y;
    }
}

template <typename T, int Count>
__device__ __forceinline__ void add_biases_down(float (&sums)[Count], uint32_t biases) {
    const int row = fresh_lane() / 4;
#pragma unroll
    for (int half = 0; half < 2; half++) {
        const float2 both = widen_pair<T>(__shfl_sync(whole_warp, biases, 4 * half + row / 2));
        const float bias = row % 2 == 0 ? both.x : both.y;
#pragma unroll
        for (int i = 2 * half; i < Count; i += 4) {
            sums[i] += bias;
            sums[i + 1] += bias;
        }
    }
}

// The residual under a slab, straight from global memory. Rows must start on, and hold, whole pairs.
// Lanes outside the output read its nearest pair, so that no load stands behind a branch.
template <int Count>
__device__ __forceinline__ void fetch_residual(PackedChunk &residual, const wg_output &out,
                                               Corner at) {
    const int lane = fresh_lane();
    const int column = at.column + 2 * (lane % 4);
#pragma unroll
    for (int half = 0; half < 2; half++) {
        const Corner start = {at.matrix, min(at.row + lane / 4 + 8 * half, out.rows - 1), 0};
        const auto *row = static_cast<const uint16_t *>(out.residual) + start.offset(out);
#pragma unroll
        for (int j = 0; j < Count / 4; j++) {
            residual.pairs[2 * j + half] =
                *reinterpret_cast<const uint32_t *>(row + min(column + 8 * j, out.columns - 2));
        }
    }
}

template <typename T, int Count>
__device__ __forceinline__ void add_pairs(float (&sums)[Count], const PackedChunk &chunk) {
#pragma unroll
    for (int i = 0; i < Count; i += 2) {
        const float2 more = widen_pair<T>(chunk.pairs[i / 2]);
        sums[i] += more.x;
        sums[i + 1] += more.y;
    }
}

// `biases` is from fetch_biases, and `fetch` fills a chunk with the residual. Leaves out swiglu.
template <typename T, int Count, typename Fetch>
__device__ __forceinline__ void apply_epilogue(float (&sums)[Count], const wg_output &out,
                                               uint32_t biases, Fetch fetch) {
    if (out.epilogue != WG_EPILOGUE_NONE) {
        out.transposed ? add_biases_down<T>(sums, biases) : add_biases_across<T>(sums, biases);
    }
    const auto add_residual = [&] {
        PackedChunk residual;
        fetch(residual);
        add_pairs<T>(sums, residual);
    };
    if (out.adds == WG_RESIDUAL_BEFORE) {
        add_residual();
    }
    activate_all<T>(out.epilogue, sums);
    if (out.adds == WG_RESIDUAL_AFTER) {
        add_residual();
    }
}

// Applies swiglu to a chunk of sums that have their biases, and stages the 32 columns that result
// as rows of 64 bytes, in TMA's swizzle for those.
template <typename T>
__device__ __forceinline__ void stage_gated(uint32_t slot, const float (&sums)[packed_columns / 2]) {
    constexpr int row_bytes = packed_columns / 2 * sizeof(T);
    const int lane = fresh_lane();
    const uint32_t first =
        slot + lane / 4 * row_bytes + lane / 8 * WG_VECTOR_BYTES + lane % 4 * sizeof(T);
#pragma unroll
    for (int j = 0; j < packed_columns / 8; j++) {
        const float *four = &sums[ptrdiff_t{4} * j];
        const uint32_t pair = pack_pair<T>(rough_gate(WG_EPILOGUE_SWIGLU, four[0]) * four[1],
                                           rough_gate(WG_EPILOGUE_SWIGLU, four[2]) * four[3]);
        const uint32_t at = first ^ 4 * j * sizeof(T);
        shared_at<uint16_t>(at) = static_cast<uint16_t>(pair);
        shared_at<uint16_t>(at + 8 * row_bytes) = static_cast<uint16_t>(pair >> 16);
    }
}

} // namespace wg
