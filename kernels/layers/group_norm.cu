// The `group_norm` family's kernels. With the channels last, a group is a few columns of all of an
// item's rows, so its sums are column sums (column_sums.cuh) that the second launch adds up across
// the group. A global average pool is the means of groups of one column.
#include "kernels/layers/column_sums.cuh"

namespace wg {
namespace {

struct Params {
    Operands operands;
    int batch, rows, columns, groups;

    __device__ int width() const {
        return columns / groups;
    }
};

// Finds the two figures, in an array of [2][batch][groups], of each of a thread's columns.
template <int N> struct Groups {
    int of[N];

    __device__ Groups(const Params &params, int column) {
#pragma unroll
        for (int i = 0; i < N; i++) {
            of[i] = (column + i) / params.width();
        }
    }

    __device__ float2 read(const Params &params, int operand, int item, int i) const {
        const float *figures = params.operands.as<const float>(operand);
        const int first = item * params.groups + of[i];
        const int second = first + params.batch * params.groups;
        return {__ldg(figures + first), __ldg(figures + second)};
    }

    __device__ float normalised(const Params &params, int item, int i, float x) const {
        const float2 moments = read(params, WG_GROUP_MOMENTS, item, i);
        return (x - moments.x) * moments.y;
    }
};

template <typename T, int N>
__global__ void __launch_bounds__(layer_threads) apply(Params params, GridStride loop) {
    pdl_wait();
    const int column = loop.vector() * N;
    const Groups<N> groups(params, column);
    const Floats<N> gain = load_floats<N>(params.operands.as<const T>(WG_GROUP_GAIN), column);
    const Floats<N> bias = load_floats<N>(params.operands.as<const T>(WG_GROUP_BIAS), column);
    loop.for_rows([&](int row) {
        const int64_t index = int64_t{row} * params.columns + column;
        Floats<N> y = load_floats<N>(params.operands.as<const T>(WG_GROUP_X), index);
#pragma unroll
        for (int i = 0; i < N; i++) {
            y.at[i] = fmaf(groups.normalised(params, row / params.rows, i, y.at[i]), gain.at[i],
                           bias.at[i]);
        }
        store_floats(params.operands.as<T>(WG_GROUP_OUT), index, y);
    });
}

template <typename T, int N>
__global__ void __launch_bounds__(layer_threads) gradient(Params params, GridStride loop) {
    pdl_wait();
    const int column = loop.vector() * N;
    const Groups<N> groups(params, column);
    const Floats<N> gain = load_floats<N>(params.operands.as<const T>(WG_GROUP_GAIN), column);
    const float share = 1 / (static_cast<float>(params.rows) * static_cast<float>(params.width()));
    loop.for_rows([&](int row) {
        const int item = row / params.rows;
        const int64_t index = int64_t{row} * params.columns + column;
        const Floats<N> x = load_floats<N>(params.operands.as<const T>(WG_GROUP_X), index);
        Floats<N> dx = load_floats<N>(params.operands.as<const T>(WG_GROUP_DY), index);
#pragma unroll
        for (int i = 0; i < N; i++) {
            const float2 sums = groups.read(params, WG_GROUP_SUMS, item, i);
            const float shared = fmaf(groups.normalised(params, item, i, x.at[i]), sums.y, sums.x);
            dx.at[i] = (dx.at[i] * gain.at[i] - share * shared) *
                       groups.read(params, WG_GROUP_MOMENTS, item, i).y;
        }
        store_floats(params.operands.as<T>(WG_GROUP_OUT), index, dx);
    });
}

// The sums of DY, and of DY times the normalised X.
template <typename T, int N>
__global__ void __launch_bounds__(layer_threads)
    partial_sums(Params params, RowSplit tiling, float *partial) {
    pdl_wait();
    block_column_sums<N>(tiling, partial, [&](const ThreadRows &rows, Floats<N>(&sums)[2]) {
        const Groups<N> groups(params, rows.column);
        for (int64_t row = rows.first; row < rows.end; row += rows.step) {
            const int64_t index = row * params.columns + rows.column;
            const Floats<N> x = load_floats<N>(params.operands.as<const T>(WG_GROUP_X), index);
            const Floats<N> dy = load_floats<N>(params.operands.as<const T>(WG_GROUP_DY), index);
#pragma unroll
            for (int i = 0; i < N; i++) {
                sums[0].at[i] += dy.at[i];
                sums[1].at[i] += dy.at[i] * groups.normalised(params, rows.item, i, x.at[i]);
            }
        }
    });
}

// A warp for each column, which it adds over the items, and then one for each group of each item.
template <typename T>
__global__ void __launch_bounds__(layer_threads)
    finish_sums(Params params, RowSplit tiling, const float *partial) {
    pdl_wait();
    const int64_t group = grid_warp() - params.columns;
    const int all_groups = params.batch * params.groups;
    if (group >= all_groups) {
        return;
    }
    const bool is_group = group >= 0;
    const int64_t first = is_group ? group * params.width() : grid_warp();
    const int count = is_group ? params.width() : params.batch;
    const T *gains = is_group ? params.operands.as<const T>(WG_GROUP_GAIN) : nullptr;
    float plain = 0, scaled = 0;
    for (int i = static_cast<int>(threadIdx.x) % warp_size; i < count * tiling.splits;
         i += warp_size) {
        const int64_t column = first + int64_t{i / tiling.splits} * (is_group ? 1 : params.columns);
        const float gain = load_or<1>(gains, column % params.columns, 1).at[0];
        plain += gain * partial[tiling.first_split(0, column) + i % tiling.splits];
        scaled += gain * partial[tiling.first_split(1, column) + i % tiling.splits];
    }
    plain = warp_all_reduce(plain, Add{});
    scaled = warp_all_reduce(scaled, Add{});
    if (threadIdx.x % warp_size != 0) {
        return;
    }
    if (is_group) {
        params.operands.as<float>(WG_GROUP_SUMS)[group] = plain;
        params.operands.as<float>(WG_GROUP_SUMS)[all_groups + group] = scaled;
    } else {
        params.operands.as<T>(WG_GROUP_DBIAS)[first] = static_cast<T>(plain);
        params.operands.as<T>(WG_GROUP_DGAIN)[first] = static_cast<T>(scaled);
    }
}

template <typename T>
__global__ void __launch_bounds__(layer_threads)
    finish_means(RowSplit tiling, float factor, const float *partial, T *means) {
    pdl_wait();
    if (grid_warp() >= int64_t{tiling.items} * tiling.columns) {
        return;
    }
    const float total = tiling.warp_total(partial, grid_warp(), 1).x;
    if (threadIdx.x % warp_size == 0) {
        means[grid_warp()] = static_cast<T>(total * factor);
    }
}

RowSplit split_rows(const wg_task *task) {
    const auto &norm = *static_cast<const wg_group_norm *>(task->problem);
    return {task->device, norm.batch, norm.rows, norm.columns};
}

template <typename T, int N>
bool launch_op(const wg_task *task, const wg_buffers *buffers, wg_reason *why) {
    const auto &norm = *static_cast<const wg_group_norm *>(task->problem);
    const Params params = {Operands(buffers), norm.batch, norm.rows, norm.columns, norm.groups};
    const RowSplit tiling = split_rows(task);
    void *const *arrays = buffers->operands;
    auto *partial = static_cast<float *>(buffers->workspace);
    const float *written = partial;
    switch (norm.op) {
    case WG_GROUP_OP_MOMENTS:
        return launch_moments<T, N>(tiling, norm.columns / norm.groups, arrays[WG_GROUP_X],
                                    arrays[WG_GROUP_MOMENTS], buffers, why);
    case WG_GROUP_OP_SUMS:
        return launch(partial_sums<T, N>, tiling.shape(), buffers, why, params, tiling, partial) &&
               launch(finish_sums<T>,
                      one_warp_each(norm.columns + int64_t{norm.batch} * norm.groups), buffers, why,
                      params, tiling, written);
    case WG_GROUP_OP_MEAN:
    case WG_GROUP_OP_TOTAL:
        return launch(partial_moments<T, N>, tiling.shape(), buffers, why,
                      static_cast<const T *>(arrays[WG_GROUP_X]), tiling, partial) &&
               launch(finish_means<T>, one_warp_each(int64_t{norm.batch} * norm.columns), buffers,
                      why, tiling, norm.factor, written, static_cast<T *>(arrays[WG_GROUP_OUT]));
    default:
        const GridStride loop(task->device, norm.batch * norm.rows, norm.columns / N);
        return launch(norm.op == WG_GROUP_OP_APPLY ? apply<T, N> : gradient<T, N>, loop.shape(),
                      buffers, why, params, loop);
    }
}

bool plan_group_norm(const wg_task *task, wg_plan *plan, wg_reason *) {
    const wg_group_norm_op op = static_cast<const wg_group_norm *>(task->problem)->op;
    if (op != WG_GROUP_OP_APPLY && op != WG_GROUP_OP_GRADIENT) {
        plan->workspace_bytes = split_rows(task).workspace_bytes();
    }
    return true;
}

bool launch_group_norm(const wg_task *task, const wg_plan *, const wg_buffers *buffers,
                       wg_reason *why) {
    const auto &norm = *static_cast<const wg_group_norm *>(task->problem);
    return with_float_vector(norm.type, norm.columns, [&](auto vector_type) {
        return launch_op<typename decltype(vector_type)::T, decltype(vector_type)::width>(
            task, buffers, why);
    });
}

} // namespace
} // namespace wg

constexpr wg_variant wg_group_norm_auto =
    wg::layer_variant(wg::launch_group_norm, wg::plan_group_norm);
