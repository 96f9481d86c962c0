// One thread for each element of a matrix of any size, for the `naive` kernels.
//
// A warp covers 4 rows of 8 columns, so that it reads few distinct cache lines whichever way its
// operands are stored.
#pragma once

#include <algorithm>
#include <cstdint>

#include "kernels/common/launch.cuh"

namespace wg {

struct ElementGrid {
    static constexpr int64_t tile_rows = 32;
    static constexpr int64_t tile_columns = 8;
    static constexpr int threads = tile_rows * tile_columns;

    int64_t rows, columns;

    __host__ __device__ int64_t tiles_across() const {
        return ceil_div(columns, tile_columns);
    }

    __host__ __device__ int64_t tiles() const {
        return ceil_div(rows, tile_rows) * tiles_across();
    }

    Launch shape() const {
        return {dim3(static_cast<unsigned>(std::min<int64_t>(tiles(), INT32_MAX))), dim3(threads)};
    }

    // Calls visit(row, column) for this thread's elements.
    template <typename Visit> __device__ void for_each(const Visit &visit) const {
        for (int64_t tile = blockIdx.x; tile < tiles(); tile += gridDim.x) {
            const int64_t row = tile / tiles_across() * tile_rows + threadIdx.x / tile_columns;
            const int64_t column =
                tile % tiles_across() * tile_columns + threadIdx.x % tile_columns;
            if (row < rows && column < columns) {
                visit(row, column);
            }
        }
    }
};

} // namespace wg
