// Batched matrix transpose, between NCHW and NHWC.
//
// Idea     A block transposes one tile through shared memory. Where both sides are even, 16-bit
//          elements move as 2 x 2 cells: two words that a thread transposes in registers.
// Tile     2048 cells, shaped like the matrix, so that 3 channels by many pixels fill it.
// Warps    Eight, which all load and store.
// Memory   The tile, padded against bank conflicts: up to 24 KiB.
// Refuses  More than 2^31 tiles.
#include <algorithm>

#include "kernels/common/integers.h"
#include "kernels/common/launch.cuh"
#include "kernels/conv/nchw/transpose.h"

namespace wg {
namespace {

constexpr int threads = 256;
constexpr int share = 8; // cells, all of whose loads are in flight at once
constexpr int tile_cells = threads * share;
constexpr int usual_side = 32;

// Sizes are in cells.
struct Tiling {
    int rows, columns;
    wg_divisor tile_rows, tile_columns;
    wg_divisor tiles_down, tiles_across;
    int pitch; // odd, so that a column of the tile meets every bank
};

// Where a thread's cell is, in a tile whose lines are `line` cells long.
__device__ __forceinline__ wg_division place(int which, wg_divisor line) {
    return wg_divide(static_cast<int>(threadIdx.x) + which * threads, line);
}

template <typename Word, int Side>
__global__ void __launch_bounds__(threads)
    conv_transpose(const Tiling tiling, const Word *from, Word *to) {
    __shared__ Word
        tile[Side][tile_cells + tile_cells / 2]; // rows of two cells are padded to three
    const wg_division across = wg_divide(static_cast<int>(blockIdx.x), tiling.tiles_across);
    const wg_division down = wg_divide(across.quotient, tiling.tiles_down);
    const int64_t top = int64_t{down.remainder} * tiling.tile_rows.value;
    const int64_t left = int64_t{across.remainder} * tiling.tile_columns.value;
    const int rows = static_cast<int>(wg_min(tiling.tile_rows.value, tiling.rows - top));
    const int columns = static_cast<int>(wg_min(tiling.tile_columns.value, tiling.columns - left));
    const int64_t matrix = int64_t{down.quotient} * tiling.rows * tiling.columns * Side;
    from += matrix + top * Side * tiling.columns + left;
    to += matrix + left * Side * tiling.rows + top;
    pdl_wait();

    Word cells[share][Side] = {};
#pragma unroll
    for (int i = 0; i < share * Side; i++) {
        const auto [row, column] = place(i / Side, tiling.tile_columns);
        if (row < rows && column < columns) {
            cells[i / Side][i % Side] =
                from[int64_t{row * Side + i % Side} * tiling.columns + column];
        }
    }
#pragma unroll
    for (int i = 0; i < share; i++) {
        const auto [row, column] = place(i, tiling.tile_columns);
        if (row >= rows) {
            continue;
        }
        if constexpr (Side == 2) {
            tile[0][row * tiling.pitch + column] = __byte_perm(cells[i][0], cells[i][1], 0x5410);
            tile[1][row * tiling.pitch + column] = __byte_perm(cells[i][0], cells[i][1], 0x7632);
        } else {
            tile[0][row * tiling.pitch + column] = cells[i][0];
        }
    }
    __syncthreads();
#pragma unroll
    for (int i = 0; i < share * Side; i++) {
        const auto [column, row] = place(i / Side, tiling.tile_rows);
        if (row < rows && column < columns) {
            to[int64_t{column * Side + i % Side} * tiling.rows + row] =
                tile[i % Side][row * tiling.pitch + column];
        }
    }
}

// The shorter side whole, or else in runs of a warp, and as much of the longer one as then fits.
Tiling choose_tiling(int rows, int columns) {
    const auto run = [](int side) { return side < 2 * usual_side ? side : usual_side; };
    const auto whole_runs = [](int limit) { return limit / usual_side * usual_side; };
    int tile_rows = run(rows);
    int tile_columns = run(columns);
    if (rows <= columns) {
        tile_columns = std::min(columns, whole_runs(tile_cells / tile_rows));
    } else {
        tile_rows = std::min(rows, whole_runs(tile_cells / tile_columns));
    }
    return {rows,
            columns,
            wg_make_divisor(tile_rows),
            wg_make_divisor(tile_columns),
            wg_make_divisor(static_cast<int>(wg_ceil_div(rows, tile_rows))),
            wg_make_divisor(static_cast<int>(wg_ceil_div(columns, tile_columns))),
            tile_columns | 1};
}

template <typename Word, int Side>
bool enqueue(const wg_transpose &params, const wg_buffers *buffers, wg_reason *why) {
    const Tiling tiling = choose_tiling(params.rows / Side, params.columns / Side);
    const int64_t tiles =
        int64_t{params.matrices} * tiling.tiles_down.value * tiling.tiles_across.value;
    if (tiles > INT32_MAX) {
        return wg_refuse(why, "the transform has more tiles than a grid can hold");
    }
    Launch shape = {dim3(static_cast<unsigned>(tiles)), dim3(threads)};
    shape.pdl = true;
    return launch(conv_transpose<Word, Side>, shape, buffers, why, tiling,
                  static_cast<const Word *>(params.from), static_cast<Word *>(params.to));
}

} // namespace
} // namespace wg

bool wg_launch_transpose(const wg_transpose *params, const wg_buffers *buffers, wg_reason *why) {
    if (params->element_bytes == 1) {
        return wg::enqueue<uint8_t, 1>(*params, buffers, why);
    }
    if (params->element_bytes == 4) {
        return wg::enqueue<uint32_t, 1>(*params, buffers, why);
    }
    return params->rows % 2 == 0 && params->columns % 2 == 0
               ? wg::enqueue<uint32_t, 2>(*params, buffers, why)
               : wg::enqueue<uint16_t, 1>(*params, buffers, why);
}
