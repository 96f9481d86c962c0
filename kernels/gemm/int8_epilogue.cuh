// The parts of the epilogue on an accumulator fragment in registers, for an int8 output. A subtile
// lies in shared memory as a TMA box of `columns` bytes a row.
#pragma once

#include "kernels/common/fragment_store.cuh"
#include "kernels/common/int8.cuh"

namespace wg {

// Where the lane's i-th pair of results lies.
__device__ __forceinline__ uint16_t &int8_pair(uint32_t slot, int columns, int i, int lane) {
    return shared_at<uint16_t>(
        slot + in_box(columns, lane / 4 + 8 * (i % 2), 8 * (i / 2) + 2 * (lane % 4)));
}

__device__ __forceinline__ void add_int8_subtile(float *acc, uint32_t slot, int columns, int lane) {
#pragma unroll
    for (ptrdiff_t i = 0; i < packed_columns / 4; i++) {
        if (4 * i < columns) {
            const uint32_t pair = int8_pair(slot, columns, static_cast<int>(i), lane);
            acc[2 * i] += widen_int8(pair, 0);
            acc[2 * i + 1] += widen_int8(pair, 1);
        }
    }
}

__device__ __forceinline__ void stage_int8(uint32_t slot, const float *acc, int columns, int lane) {
#pragma unroll
    for (ptrdiff_t i = 0; i < packed_columns / 4; i++) {
        if (4 * i < columns) {
            int8_pair(slot, columns, static_cast<int>(i), lane) =
                pack_int8(acc[2 * i], acc[2 * i + 1]);
        }
    }
}

// Stores a staged subtile whose rows start anywhere, a byte a lane.
__device__ __forceinline__ void store_bytes(uint32_t slot, const wg_output &out, OutputCoord at,
                                            int columns) {
    const int lane = read_laneid();
    const int inside = min(columns, out.columns - at.column);
    int8_t *to = static_cast<int8_t *>(out.data) + at.offset(out);
#pragma unroll 4
    for (int row = 0; row < min(fragment_rows, out.rows - at.row); row++, to += out.pitch) {
#pragma unroll
        for (int first = 0; first < packed_columns; first += warp_size) {
            if (first + lane < inside) {
                to[first + lane] = shared_at<int8_t>(slot + in_box(columns, row, first + lane));
            }
        }
    }
}

} // namespace wg
