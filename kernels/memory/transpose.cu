// The transpose of an fp32 matrix. A block takes a tile, and reads it along the rows of `in`.
//
// direct  stores each element where it belongs, so a warp's stores fall in 32 sectors.
// shared  passes the tile through shared memory and writes it along the rows of `out`. Reading a
//         column of the tile is a 32-way bank conflict.
// padded  gives the tile's rows an odd length, which removes the conflict.
//
// Where the rows of `out` do not start on sector boundaries, two blocks would each write part of a
// sector. So each column of a tile is shifted up to a boundary, into a halo of 7 rows.
#include <cuda_pipeline_primitives.h>

#include <algorithm>

#include "kernels/common/integers.h"
#include "kernels/memory/dispatch.cuh"

namespace wg::memory {
namespace {

constexpr int max_threads = 512;

// How a block's threads cover the lines of a tile: `width` of them along one, and `lines` at once.
struct ThreadMap {
    wg_divisor width;
    int lines;

    ThreadMap(int length, int threads)
        : width(wg_make_divisor(std::min(length, threads))), lines(threads / width.value) {}

    // Calls visit(position, line) for this thread's positions before `end`, and its first line.
    template <typename Visit> __device__ void for_positions(int end, const Visit &visit) const {
        const auto [line, first] = wg_divide(static_cast<int>(threadIdx.x), width);
#pragma unroll 1
        for (int position = first; position < end && line < lines; position += width.value) {
            visit(position, line);
        }
    }
};

struct Params {
    const float *in;
    float *out;
    int rows, columns;
    wg_transpose_tile tile;
    int pitch;
    unsigned tiles_down, tiles_across;
    ThreadMap reading, writing;
};

// A block's tile with its halo, less what lies outside the matrix.
struct Tile {
    int top, left;
    int first_row, end_row, columns;

    __device__ explicit Tile(const Params &params) {
        const wg_transpose_tile &tile = params.tile;
        const unsigned swizzle = min(static_cast<unsigned>(tile.swizzle), params.tiles_down);
        const unsigned band_tiles = swizzle * params.tiles_across;
        const unsigned band_top = blockIdx.x / band_tiles * swizzle,
                       within = blockIdx.x % band_tiles;
        const unsigned band_height = min(swizzle, params.tiles_down - band_top);
        top = static_cast<int>((band_top + within % band_height) * tile.rows - tile.halo);
        left = static_cast<int>(within / band_height) * tile.columns;
        first_row = max(-top, 0);
        end_row = static_cast<int>(wg_min(tile.rows + tile.halo, int64_t{params.rows} - top));
        columns = min(tile.columns, params.columns - left);
    }

    // Calls visit(row, column, address) for this thread's elements of `in`.
    template <typename Visit>
    __device__ void for_inputs(const Params &params, const Visit &visit) const {
        const int step = params.reading.lines;
        params.reading.for_positions(columns, [&](int column, int line) {
            int row = first_row + line;
            const float *from = params.in + (int64_t{top} + row) * params.columns + left + column;
#pragma unroll 4
            for (; row < end_row; row += step, from += int64_t{step} * params.columns) {
                visit(row, column, from);
            }
        });
    }

    // Where row 0 of a column goes.
    __device__ float *output(const Params &params, int column) const {
        return params.out + int64_t{left + column} * params.rows + top;
    }
};

__global__ void __launch_bounds__(max_threads) transpose_direct(Params params) {
    const Tile tile(params);
    tile.for_inputs(params, [&](int row, int column, const float *from) {
        tile.output(params, column)[row] = load(from);
    });
}

template <bool registers>
__global__ void __launch_bounds__(max_threads) transpose_shared(Params params) {
    extern __shared__ float staged[];
    const Tile tile(params);
    if constexpr (registers) {
        const int step = params.reading.lines;
        params.reading.for_positions(tile.columns, [&](int column, int line) {
            int row = tile.first_row + line;
            const float *from =
                params.in + (int64_t{tile.top} + row) * params.columns + tile.left + column;
#pragma unroll 1
            for (; row < tile.end_row; row += 18 * step) {
                float held[18];
#pragma unroll
                for (int i = 0; i < 18; i++, from += int64_t{step} * params.columns) {
                    held[i] = row + i * step < tile.end_row ? load(from) : 0;
                }
#pragma unroll
                for (int i = 0; i < 18; i++) {
                    if (row + i * step < tile.end_row) {
                        staged[(row + i * step) * params.pitch + column] = held[i];
                    }
                }
            }
        });
    } else {
        tile.for_inputs(params, [&](int row, int column, const float *from) {
            __pipeline_memcpy_async(&staged[row * params.pitch + column], from, sizeof(float));
        });
        __pipeline_commit();
        __pipeline_wait_prior(0);
    }
    __syncthreads();

    const int step = params.writing.lines, halo = params.tile.halo;
    params.writing.for_positions(params.tile.rows, [&](int position, int column) {
        float *to = tile.output(params, column);
#pragma unroll 4
        for (; column < tile.columns; column += step, to += int64_t{step} * params.rows) {
            const unsigned past_boundary =
                static_cast<unsigned>(tile.left + column) * params.rows & halo;
            const int row = position + halo - static_cast<int>(past_boundary);
            const float value = staged[row * params.pitch + column];
            if (row >= tile.first_row && row < tile.end_row) {
                to[row] = value;
            }
        }
    });
}

} // namespace
} // namespace wg::memory

bool wg_memory_run_transpose(const wg_memory_call *call) {
    using namespace wg::memory;
    const wg_memory &problem = *call->problem;
    const wg_transpose_tile &tile = call->tuning.tile;
    const Operands operands = operands_of(call);
    const int64_t down = wg_ceil_div(problem.rows + tile.halo, tile.rows);
    const int64_t across = wg_ceil_div(problem.row_length, tile.columns);
    const bool is_padded = call->tuning.form == WG_FORM_PADDED && tile.columns > 2;
    const Params params = {static_cast<const float *>(operands.in),
                           static_cast<float *>(operands.out),
                           static_cast<int>(problem.rows),
                           static_cast<int>(problem.row_length),
                           tile,
                           is_padded ? tile.columns | 1 : tile.columns,
                           static_cast<unsigned>(down),
                           static_cast<unsigned>(across),
                           ThreadMap(tile.columns, call->tuning.block),
                           ThreadMap(tile.rows, call->tuning.block)};
    if (call->tuning.form == WG_FORM_DIRECT) {
        return run(call, transpose_direct, Grid{down * across}, params);
    }
    const size_t shared_bytes = sizeof(float) * (tile.rows + tile.halo) * params.pitch;
    return run(call, tile.registers ? transpose_shared<true> : transpose_shared<false>,
               Grid{down * across, 1, shared_bytes}, params);
}
