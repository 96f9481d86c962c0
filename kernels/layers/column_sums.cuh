// The first of two launches that sum down the columns of each item: blocks add splits of its rows
// into a workspace. The second, which is its caller's, adds the splits in a fixed order. There are
// no atomics, so every run gives the same bits.
#pragma once

#include "kernels/layers/vectorized.cuh"

namespace wg {

// A block is `across` vectors wide and `down` rows deep. Split b of the grid takes every
// `splits`-th such tile, and leaves two sums a column, as [sum][item][column][split].
struct RowSplit {
    int items, rows, columns;
    int across, down, strips, splits;

    RowSplit(const wg_device *device, int all_items, int item_rows, int row_columns)
        : items(all_items), rows(item_rows), columns(row_columns) {
        constexpr int blocks_per_sm = 4;
        constexpr int min_rows_per_thread = 4;
        const int vectors = columns / (columns % layer_vector == 0 ? layer_vector : 1);
        strips = (vectors - 1) / warp_size + 1;
        across = (vectors - 1) / strips + 1;
        down = layer_threads / across;
        splits = std::clamp(rows / (down * min_rows_per_thread), 1,
                            std::max(device->sm_count * blocks_per_sm / strips / items, 1));
    }

    size_t workspace_bytes() const {
        return 2 * sizeof(float) * static_cast<size_t>(int64_t{items} * columns * splits);
    }

    Launch shape() const {
        Launch launch = {dim3(static_cast<unsigned>(items * strips), static_cast<unsigned>(splits)),
                         dim3(layer_threads)};
        launch.pdl = true;
        return launch;
    }

    // Where a column's splits begin. Columns count on from one item to the next.
    __device__ int64_t first_split(int sum, int64_t column) const {
        return (int64_t{sum} * items * columns + column) * splits;
    }

    // The two sums over `count` neighbouring columns, in every lane of the warp.
    __device__ float2 warp_total(const float *partial, int64_t column, int count) const {
        float2 total = {0, 0};
#pragma unroll 4
        for (int i = static_cast<int>(threadIdx.x) % warp_size; i < count * splits;
             i += warp_size) {
            total.x += partial[first_split(0, column) + i];
            total.y += partial[first_split(1, column) + i];
        }
        return {warp_all_reduce(total.x, Add{}), warp_all_reduce(total.y, Add{})};
    }
};

// For the second launch, which has a warp for each result.
inline Launch one_warp_each(int64_t results) {
    Launch launch = {
        dim3(static_cast<unsigned>(ceil_div<int64_t>(results, layer_threads / warp_size))),
        dim3(layer_threads)};
    launch.pdl = true;
    return launch;
}

__device__ __forceinline__ int64_t grid_warp() {
    return (int64_t{blockIdx.x} * layer_threads + threadIdx.x) / warp_size;
}

// The rows that one thread adds, at one vector of one item. They count on from item to item.
struct ThreadRows {
    int item, column;
    int64_t first, end, step;
};

// `add_rows(ThreadRows, sums)` adds a thread's terms to its two vectors of sums.
template <int N, typename AddRows>
__device__ void block_column_sums(const RowSplit &tiling, float *partial, const AddRows &add_rows) {
    __shared__ float shared_sums[2][layer_threads * N];
    const int thread = static_cast<int>(threadIdx.x);
    const int item = static_cast<int>(blockIdx.x) / tiling.strips;
    const int split = static_cast<int>(blockIdx.y);
    const int width = tiling.across * N;
    const int64_t first_column = int64_t{static_cast<int>(blockIdx.x) % tiling.strips} * width;
    const int64_t column = first_column + int64_t{thread % tiling.across} * N;
    const int64_t first_row = int64_t{item} * tiling.rows;
    Floats<N> sums[2] = {splat<N>(0), splat<N>(0)};
    if (thread / tiling.across < tiling.down && column < tiling.columns) {
        add_rows(ThreadRows{item, static_cast<int>(column),
                            first_row + int64_t{split} * tiling.down + thread / tiling.across,
                            first_row + tiling.rows, int64_t{tiling.splits} * tiling.down},
                 sums);
    }
#pragma unroll
    for (int i = 0; i < N; i++) {
        shared_sums[0][thread * N + i] = sums[0].at[i];
        shared_sums[1][thread * N + i] = sums[1].at[i];
    }
    __syncthreads();
    for (int place = thread; place < 2 * width; place += layer_threads) {
        const int sum = place / width, offset = place % width;
        float total = 0;
        for (int row = 0; row < tiling.down; row++) {
            total += shared_sums[sum][row * width + offset];
        }
        if (first_column + offset < tiling.columns) {
            const int64_t at = int64_t{item} * tiling.columns + first_column + offset;
            partial[tiling.first_split(sum, at) + split] = total;
        }
    }
}

// The sums of X and of its squares.
template <typename T, int N>
static __global__ void __launch_bounds__(layer_threads)
    partial_moments(const T *array, RowSplit tiling, float *partial) {
    pdl_wait();
    block_column_sums<N>(tiling, partial, [&](const ThreadRows &rows, Floats<N>(&sums)[2]) {
#pragma unroll 4
        for (int64_t row = rows.first; row < rows.end; row += rows.step) {
            const Floats<N> x = load_floats<N>(array, row * tiling.columns + rows.column);
#pragma unroll
            for (int i = 0; i < N; i++) {
                sums[0].at[i] += x.at[i];
                sums[1].at[i] += x.at[i] * x.at[i];
            }
        }
    });
}

// Gives the mean and the reciprocal standard deviation of each `width` columns of each item.
static __global__ void __launch_bounds__(layer_threads)
    finish_moments(RowSplit tiling, int width, const float *partial, float *moments) {
    pdl_wait();
    const int64_t groups = int64_t{tiling.items} * (tiling.columns / width), group = grid_warp();
    if (group >= groups) {
        return;
    }
    const float2 total = tiling.warp_total(partial, group * width, width);
    if (threadIdx.x % warp_size == 0) {
        const float count = static_cast<float>(tiling.rows) * static_cast<float>(width);
        const float mean = total.x / count;
        moments[group] = mean;
        moments[groups + group] = rsqrtf(fmaxf(total.y / count - mean * mean, 0) + WG_NORM_EPSILON);
    }
}

template <typename T, int N>
static bool launch_moments(const RowSplit &tiling, int width, const void *array, void *moments,
                           const wg_buffers *buffers, wg_reason *why) {
    auto *partial = static_cast<float *>(buffers->workspace);
    return launch(partial_moments<T, N>, tiling.shape(), buffers, why,
                  static_cast<const T *>(array), tiling, partial) &&
           launch(finish_moments, one_warp_each(int64_t{tiling.items} * (tiling.columns / width)),
                  buffers, why, tiling, width, static_cast<const float *>(partial),
                  static_cast<float *>(moments));
}

} // namespace wg
