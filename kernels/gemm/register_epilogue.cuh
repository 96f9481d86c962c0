// Stores fp32 accumulators unchanged, straight from the registers. Eight results of a fragment's
// row or column fill a sector, so the output may as well be transposed, and a tile of any width.
#pragma once

#include "kernels/common/fragment_store.cuh"

namespace wg {

// `at` is the first atom's corner. The atoms are `atom_rows` apart, and `width` columns of each are
// results. The output's rows must be whole vectors.
template <int Atoms, int Count>
__device__ __forceinline__ void store_from_registers(const float (&acc)[Atoms][Count],
                                                     const wg_output &out, OutputCoord at,
                                                     int atom_rows, int width) {
    constexpr int half_rows = fragment_rows / 2;
    const int lane = read_laneid();
    const OutputCoord own = at.moved(lane / 4, 2 * (lane % 4));
    const int columns = min(at.column + width, out.columns) - own.column;
#pragma unroll
    for (int i = 0; i < 2 * Atoms; i++) {
        const int row = own.row + i / 2 * atom_rows + i % 2 * half_rows;
        const int left = row < out.rows ? columns : 0;
        const float *pairs = &acc[i / 2][i % 2 * 2];
        float *to = static_cast<float *>(out.data);
        if (out.transposed) {
            to += OutputCoord{own.matrix, own.column, row}.offset(out);
#pragma unroll
            for (int j = 0; j < Count; j += 4, to += 8 * out.pitch) {
                if (2 * j < left) {
                    to[0] = pairs[j];
                }
                if (2 * j + 1 < left) {
                    to[out.pitch] = pairs[j + 1];
                }
            }
        } else {
            to += OutputCoord{own.matrix, row, own.column}.offset(out);
#pragma unroll
            for (int j = 0; j < Count; j += 4, to += 8) {
                if (2 * j < left) {
                    *reinterpret_cast<float2 *>(to) = {pairs[j], pairs[j + 1]};
                }
            }
        }
    }
}

} // namespace wg
