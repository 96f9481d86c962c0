// The epilogue for accumulators that are staged unconverted: wide output types, int8, and whatever
// the packed 16-bit subtiles cannot do.
#pragma once

#include "kernels/common/fragment_store.cuh"

namespace wg {

constexpr int raw_columns = WG_RAW_COLUMNS;

template <typename Acc> struct alignas(2 * sizeof(Acc)) Pair { Acc first, second; };

template <typename Acc> constexpr int raw_row_bytes = raw_columns *static_cast<int>(sizeof(Acc));

template <typename Acc>
__device__ __forceinline__ void stage_raw(uint32_t slot, const Acc *acc, int columns) {
    const int lane = read_laneid();
#pragma unroll
    for (int i = 0; i < raw_columns / 4; i++) {
        const int row = lane / 4 + 8 * (i % 2);
        const int column = 8 * (i / 2) + 2 * (lane % 4);
        if (8 * (i / 2) < columns) {
            const uint32_t at = swizzled<raw_row_bytes<Acc>>(row, column * sizeof(Acc));
            shared_at<Pair<Acc>>(slot + at) = {acc[ptrdiff_t{2} * i], acc[2 * i + 1]};
        }
    }
}

// Finishes and stores a staged subtile of accumulators, a column a lane: any type, alignment and
// epilogue.
template <typename Acc>
__device__ __forceinline__ void store_elements(uint32_t slot, const wg_output &out, OutputCoord at,
                                               int columns) {
    const int lane = read_laneid();
    const bool gated = out.epilogue == WG_EPILOGUE_SWIGLU;
    const int column = at.column + lane;
    const bool inside = lane < columns && column < out.columns;
    const bool stores = inside && !(gated && lane % 2 != 0);
    const Acc bias =
        inside && out.epilogue != WG_EPILOGUE_NONE ? load_as<Acc>(out.bias, column, out.type) : 0;
    const OutputCoord top = {at.matrix, at.row, gated ? column / 2 : column};
    const int rows = min(fragment_rows, out.rows - at.row);
#pragma unroll 2
    for (int row = 0; row < rows; row++) {
        const int64_t index = top.moved(row, 0).any_offset(out);
        const Acc residual = stores && out.residual_mode != WG_RESIDUAL_NONE
                                 ? load_as<Acc>(out.residual, index, out.type)
                                 : 0;
        const Acc sum =
            shared_at<Acc>(slot + swizzled<raw_row_bytes<Acc>>(row, lane * sizeof(Acc))) + bias;
        Acc value =
            activate(out.epilogue, out.residual_mode == WG_RESIDUAL_BEFORE ? sum + residual : sum);
        if (gated) {
            value *= __shfl_down_sync(full_mask, sum, 1);
        }
        if (stores) {
            store_as(out.data, index, out.type,
                     out.residual_mode == WG_RESIDUAL_AFTER ? value + residual : value);
        }
    }
}

// A vector of int8, of which `count` elements exist.
struct Bytes {
    uint32_t words[4] = {};

    __device__ static bool is_whole(const int8_t *at, int count) {
        return count >= WG_VECTOR_BYTES && reinterpret_cast<uintptr_t>(at) % WG_VECTOR_BYTES == 0;
    }
    __device__ __forceinline__ void load(const int8_t *from, int count) {
        if (is_whole(from, count)) {
            const uint4 all = *reinterpret_cast<const uint4 *>(from);
            *this = {{all.x, all.y, all.z, all.w}};
            return;
        }
#pragma unroll
        for (int i = 0; i < WG_VECTOR_BYTES; i++) {
            set(i, i < count ? from[i] : 0);
        }
    }
    __device__ __forceinline__ void store(int8_t *to, int count) const {
        if (is_whole(to, count)) {
            *reinterpret_cast<uint4 *>(to) = {words[0], words[1], words[2], words[3]};
            return;
        }
#pragma unroll
        for (int i = 0; i < WG_VECTOR_BYTES; i++) {
            if (i < count) {
                to[i] = get(i);
            }
        }
    }
    __device__ __forceinline__ int8_t get(int i) const {
        return static_cast<int8_t>(words[i / 4] >> i % 4 * 8);
    }
    // Each element is set once.
    __device__ __forceinline__ void set(int i, int value) {
        words[i / 4] |= (static_cast<uint32_t>(value) & 0xffU) << i % 4 * 8;
    }
    __device__ __forceinline__ void add_to(float (&values)[WG_VECTOR_BYTES]) const {
#pragma unroll
        for (int i = 0; i < WG_VECTOR_BYTES; i++) {
            values[i] += static_cast<float>(get(i));
        }
    }
};

// Scales a staged subtile of integer accumulators back to int8, half a row a lane. Its width must
// be whole.
__device__ __forceinline__ void store_scaled(uint32_t slot, const wg_output &out, OutputCoord at) {
    const int lane = read_laneid();
    const int column = lane % 2 * WG_VECTOR_BYTES;
    const OutputCoord mine = at.moved(lane / 2, column);
    if (!mine.is_inside(out)) {
        return;
    }
    const int count = out.columns - mine.column;
    const auto add = [&](float(&values)[WG_VECTOR_BYTES], const void *array, int64_t index) {
        Bytes more;
        more.load(static_cast<const int8_t *>(array) + index, count);
        more.add_to(values);
    };
    float values[WG_VECTOR_BYTES];
#pragma unroll
    for (int i = 0; i < WG_VECTOR_BYTES; i += 4) {
        const int4 four = shared_at<int4>(slot + swizzled(lane / 2, 4 * (column + i)));
        values[i] = static_cast<float>(four.x) * out.scale;
        values[i + 1] = static_cast<float>(four.y) * out.scale;
        values[i + 2] = static_cast<float>(four.z) * out.scale;
        values[i + 3] = static_cast<float>(four.w) * out.scale;
    }
    if (out.epilogue != WG_EPILOGUE_NONE) {
        add(values, out.bias, mine.column);
    }
    if (out.residual_mode == WG_RESIDUAL_BEFORE) {
        add(values, out.residual, mine.offset(out));
    }
    activate_all<int8_t>(out.epilogue, values);
    if (out.residual_mode == WG_RESIDUAL_AFTER) {
        add(values, out.residual, mine.offset(out));
    }
    Bytes results;
#pragma unroll
    for (int i = 0; i < WG_VECTOR_BYTES; i++) {
        results.set(i, min(max(__float2int_rn(values[i]), INT8_MIN), INT8_MAX));
    }
    results.store(static_cast<int8_t *>(out.data) + mine.offset(out), count);
}

// Sends a warp's atoms down the path that serves every case. The loop stays rolled, to keep this
// rarely used code small.
template <typename Acc, int Atoms, int Count>
__device__ __forceinline__ void store_generic(const Acc (&acc)[Atoms][Count], uint32_t slot,
                                              const wg_output &out, OutputCoord at, int atom_rows) {
    static_assert(!std::is_integral_v<Acc> || 2 * Count % raw_columns == 0);
    constexpr int per_atom = (2 * Count + raw_columns - 1) / raw_columns;
#pragma unroll 1
    for (int subtile = 0; subtile < Atoms * per_atom; subtile++) {
        const int column = subtile % per_atom * raw_columns;
        const OutputCoord corner = at.moved(subtile / per_atom * atom_rows, column);
        if (!corner.is_inside(out)) {
            continue;
        }
        __syncwarp();
#pragma unroll
        for (int i = 0; i < Atoms * per_atom; i++) { // registers cannot be indexed at run time
            const int first = i % per_atom * raw_columns;
            if (i == subtile) {
                stage_raw(slot, &acc[i / per_atom][first / 2], 2 * Count - first);
            }
        }
        __syncwarp();
        if (std::is_integral_v<Acc> && out.type == WG_INT8) {
            store_scaled(slot, out, corner);
        } else {
            store_elements<Acc>(slot, out, corner, 2 * Count - column);
        }
    }
}

} // namespace wg
