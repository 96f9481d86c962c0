// The parts of the epilogue on an accumulator fragment in registers, for a 16-bit output of type T.
#pragma once

#include "kernels/common/fragment_store.cuh"

namespace wg {

template <typename T> __device__ __forceinline__ float2 widen_pair(uint32_t pair) {
    if constexpr (std::is_same_v<T, bf16>) {
        return {__uint_as_float(pair << 16), __uint_as_float(pair & 0xffff0000U)};
    } else {
        return __half22float2(*reinterpret_cast<const __half2 *>(&pair));
    }
}

// The lane's two of the 64 biases from the even `first` on, of `count` in all. It has no branch, so
// that several such loads are in flight together.
__device__ __forceinline__ uint32_t load_biases(const void *bias, int first, int count) {
    const int mine = first + 2 * read_laneid();
    uint32_t pair = 0;
    asm volatile("{\n.reg .pred both, one;\nsetp.gt.s32 both, %2, 1;\nsetp.eq.s32 one, %2, 1;\n"
                 "@both ld.global.b32 %0, [%1];\n@one ld.global.u16 %0, [%1];\n}"
                 : "+r"(pair)
                 : "l"(static_cast<const uint16_t *>(bias) + mine), "r"(count - mine));
    return pair;
}

// Picks from those the lane's two for a group of eight columns.
template <typename T>
__device__ __forceinline__ float2 biases_of_group(uint32_t loaded, int group, int lane) {
    return widen_pair<T>(__shfl_sync(full_mask, loaded, 4 * group + lane % 4));
}

template <typename T>
__device__ __forceinline__ void add_subtile(float *acc, const PackedSubtile &subtile, int columns) {
#pragma unroll
    for (int i = 0; i < packed_columns / 2; i += 2) {
        if (i < columns / 2) {
            const float2 more = widen_pair<T>(subtile.pairs[i / 2]);
            acc[i] += more.x;
            acc[i + 1] += more.y;
        }
    }
}

// The residual under a subtile, straight from global memory. Rows must start on, and hold, whole
// pairs. Lanes outside the output read its nearest pair, so that no load stands behind a branch.
__device__ __forceinline__ PackedSubtile load_residual(const wg_output &out, OutputCoord at) {
    const int lane = read_laneid();
    const int column = at.column + 2 * (lane % 4);
    PackedSubtile residual;
#pragma unroll
    for (int half = 0; half < 2; half++) {
        const OutputCoord start = {at.matrix, min(at.row + lane / 4 + 8 * half, out.rows - 1), 0};
        const auto *row = static_cast<const uint16_t *>(out.residual) + start.offset(out);
#pragma unroll
        for (int j = 0; j < packed_columns / 8; j++) {
            residual.pairs[2 * j + half] =
                *reinterpret_cast<const uint32_t *>(row + min(column + 8 * j, out.columns - 2));
        }
    }
    return residual;
}

// The whole epilogue but swiglu, on one subtile. `biases` is from load_biases.
template <typename T>
__device__ __forceinline__ void apply_epilogue(float (&acc)[packed_columns / 2],
                                               const wg_output &out, OutputCoord at,
                                               uint32_t biases) {
    if (out.epilogue != WG_EPILOGUE_NONE) {
        const int lane = read_laneid();
#pragma unroll
        for (int i = 0; i < packed_columns / 2; i += 4) {
            const float2 bias = biases_of_group<T>(biases, i / 4, lane);
            acc[i] += bias.x;
            acc[i + 1] += bias.y;
            acc[i + 2] += bias.x;
            acc[i + 3] += bias.y;
        }
    }
    if (out.residual_mode == WG_RESIDUAL_BEFORE) {
        add_subtile<T>(acc, load_residual(out, at), packed_columns);
    }
    activate_all<T>(out.epilogue, acc);
    if (out.residual_mode == WG_RESIDUAL_AFTER) {
        add_subtile<T>(acc, load_residual(out, at), packed_columns);
    }
}

// Applies swiglu to a subtile of accumulators that have their biases, and stages the results as a
// TMA box of half as many columns.
template <typename T>
__device__ __forceinline__ void stage_swiglu(uint32_t slot, const float *acc, int columns) {
    const int lane = read_laneid();
#pragma unroll
    for (int j = 0; j < packed_columns / 8; j++) {
        if (8 * j < columns) {
            const float *four = &acc[ptrdiff_t{4} * j];
            const uint32_t pair =
                pack_pair<T>(fast_silu(four[0]) * four[1], fast_silu(four[2]) * four[3]);
            const int byte = (4 * j + lane % 4) * static_cast<int>(sizeof(T));
            const uint32_t at = slot + in_box(columns, lane / 4, byte);
            shared_at<uint16_t>(at) = static_cast<uint16_t>(pair);
            shared_at<uint16_t>(at + 8 * columns) = static_cast<uint16_t>(pair >> 16);
        }
    }
}

} // namespace wg
