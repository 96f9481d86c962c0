// The `norm` family's kernels. A group of threads, a warp or a whole block, takes a row. It reads
// the row once for its sums and again, from the cache, for its results.
#include <cfloat>

#include "kernels/layers/vectorized.cuh"

namespace wg {
namespace {

struct Params {
    Operands operands;
    int rows, columns;
    bool centred;
    float loss_scale;
};

struct Max {
    __device__ float operator()(float a, float b) const {
        return fmaxf(a, b);
    }
};

// blockDim.x threads. The row is past the last only where groups are warps, which share no barrier.
struct RowGroup {
    int64_t row = int64_t{blockIdx.x} * blockDim.y + threadIdx.y;

    template <typename Combine> __device__ static float all_reduce(float value, Combine combine) {
        constexpr int warps = layer_threads / warp_size;
        __shared__ float of_warp[warps];
        value = warp_all_reduce(value, combine);
        if (blockDim.x == warp_size) {
            return value;
        }
        if (threadIdx.x % warp_size == 0) {
            of_warp[threadIdx.x / warp_size] = value;
        }
        __syncthreads();
        value = of_warp[0];
#pragma unroll
        for (int warp = 1; warp < warps; warp++) {
            value = combine(value, of_warp[warp]);
        }
        __syncthreads();
        return value;
    }

    // Calls visit(column, index) for this thread's vectors.
    template <int N, typename Visit>
    __device__ void for_columns(int columns, const Visit &visit) const {
#pragma unroll 4
        for (int64_t column = int64_t{threadIdx.x} * N; column < columns;
             column += int64_t{blockDim.x} * N) {
            visit(column, row * columns + column);
        }
    }
};

template <typename T, int N> __global__ void __launch_bounds__(layer_threads) apply(Params params) {
    pdl_wait();
    const RowGroup group;
    if (group.row >= params.rows) {
        return;
    }
    const T *xs = params.operands.as<const T>(WG_NORM_X);
    float sum = 0, squares = 0;
    group.for_columns<N>(params.columns, [&](int64_t, int64_t index) {
        const Floats<N> x = load_floats<N>(xs, index);
#pragma unroll
        for (int i = 0; i < N; i++) {
            sum += x.at[i];
            squares += x.at[i] * x.at[i];
        }
    });
    const float share = 1 / static_cast<float>(params.columns);
    const float mean = params.centred ? RowGroup::all_reduce(sum, Add{}) * share : 0;
    const float variance = fmaxf(RowGroup::all_reduce(squares, Add{}) * share - mean * mean, 0);
    const float rstd = rsqrtf(variance + WG_NORM_EPSILON);
    float *moments = params.operands.as<float>(WG_NORM_MOMENTS);
    if (moments != nullptr && threadIdx.x == 0) {
        moments[group.row] = mean;
        moments[params.rows + group.row] = rstd;
    }
    group.for_columns<N>(params.columns, [&](int64_t column, int64_t index) {
        Floats<N> y = load_floats<N>(xs, index);
        const Floats<N> gain = load_floats<N>(params.operands.as<const T>(WG_NORM_GAIN), column);
        const Floats<N> bias = load_or<N>(params.operands.as<const T>(WG_NORM_BIAS), column, 0);
#pragma unroll
        for (int i = 0; i < N; i++) {
            y.at[i] = (y.at[i] - mean) * rstd * gain.at[i] + bias.at[i];
        }
        store_floats(params.operands.as<T>(WG_NORM_OUT), index, y);
    });
}

// The normalised X and its gradient, at one vector.
template <typename T, int N> struct Backward {
    Floats<N> xhat, dxhat;

    __device__ Backward(const Params &params, int64_t column, int64_t index, float mean, float rstd)
        : xhat(load_floats<N>(params.operands.as<const T>(WG_NORM_X), index)),
          dxhat(load_floats<N>(params.operands.as<const T>(WG_NORM_DY), index)) {
        const Floats<N> gain = load_floats<N>(params.operands.as<const T>(WG_NORM_GAIN), column);
#pragma unroll
        for (int i = 0; i < N; i++) {
            xhat.at[i] = (xhat.at[i] - mean) * rstd;
            dxhat.at[i] *= gain.at[i];
        }
    }
};

template <typename T, int N>
__global__ void __launch_bounds__(layer_threads) gradient(Params params) {
    pdl_wait();
    const RowGroup group;
    if (group.row >= params.rows) {
        return;
    }
    const float *moments = params.operands.as<const float>(WG_NORM_MOMENTS);
    const float mean = moments[group.row], rstd = moments[params.rows + group.row];
    float sum = 0, products = 0;
    group.for_columns<N>(params.columns, [&](int64_t column, int64_t index) {
        const Backward<T, N> here(params, column, index, mean, rstd);
#pragma unroll
        for (int i = 0; i < N; i++) {
            sum += here.dxhat.at[i];
            products += here.dxhat.at[i] * here.xhat.at[i];
        }
    });
    const float share = 1 / static_cast<float>(params.columns);
    const float shift = params.centred ? RowGroup::all_reduce(sum, Add{}) * share : 0;
    const float mean_dy_xhat = RowGroup::all_reduce(products, Add{}) * share;
    group.for_columns<N>(params.columns, [&](int64_t column, int64_t index) {
        const Backward<T, N> here(params, column, index, mean, rstd);
        Floats<N> dx = load_or<N>(params.operands.as<const T>(WG_NORM_RESIDUAL), index, 0);
#pragma unroll
        for (int i = 0; i < N; i++) {
            dx.at[i] += (here.dxhat.at[i] - shift - mean_dy_xhat * here.xhat.at[i]) * rstd;
        }
        store_floats(params.operands.as<T>(WG_NORM_OUT), index, dx);
    });
}

template <typename T, int N> __global__ void __launch_bounds__(layer_threads) loss(Params params) {
    pdl_wait();
    const RowGroup group;
    if (group.row >= params.rows) {
        return;
    }
    const T *xs = params.operands.as<const T>(WG_NORM_X);
    float thread_max = -FLT_MAX, thread_sum = 0;
    group.for_columns<N>(params.columns, [&](int64_t, int64_t index) {
        const Floats<N> x = load_floats<N>(xs, index);
        const float earlier = thread_max;
#pragma unroll
        for (int i = 0; i < N; i++) {
            thread_max = fmaxf(thread_max, x.at[i]);
        }
        thread_sum *= __expf(earlier - thread_max);
#pragma unroll
        for (int i = 0; i < N; i++) {
            thread_sum += __expf(x.at[i] - thread_max);
        }
    });
    const float largest = RowGroup::all_reduce(thread_max, Max{});
    const float sum = RowGroup::all_reduce(thread_sum * __expf(thread_max - largest), Add{});
    const int64_t label = group.row * WG_LABEL_STEP % params.columns;
    if (threadIdx.x == 0) {
        const float chosen = static_cast<float>(xs[group.row * params.columns + label]);
        params.operands.as<float>(WG_NORM_MOMENTS)[group.row] = largest - chosen + logf(sum);
    }
    const float share = 1 / sum;
    group.for_columns<N>(params.columns, [&](int64_t column, int64_t index) {
        Floats<N> dx = load_floats<N>(xs, index);
#pragma unroll
        for (int i = 0; i < N; i++) {
            const float probability = __expf(dx.at[i] - largest) * share;
            dx.at[i] = (column + i == label ? probability - 1 : probability) * params.loss_scale;
        }
        store_floats(params.operands.as<T>(WG_NORM_OUT), index, dx);
    });
}

// A block suits long rows, and rows too few to fill the card with warps.
bool list_row_groups(const wg_task *task, wg_configs *list, wg_reason *) {
    constexpr int block_columns = layer_threads * layer_vector;
    const auto &norm = *static_cast<const wg_norm *>(task->problem);
    const bool is_few = norm.rows <= 4 * task->device->sm_count;
    const bool block_first = norm.columns >= (is_few ? block_columns / 4 : block_columns);
    for (const bool block : {block_first, !block_first}) {
        wg_add_config(list, block ? layer_threads : warp_size, "%s", block ? "block" : "warp");
    }
    return true;
}

bool launch_norm(const wg_task *task, const wg_plan *, const wg_buffers *buffers, wg_reason *why) {
    const auto &norm = *static_cast<const wg_norm *>(task->problem);
    const auto group = static_cast<unsigned>(task->config->id);
    const unsigned groups = layer_threads / group;
    Launch shape = {dim3(ceil_div(static_cast<unsigned>(norm.rows), groups)), dim3(group, groups)};
    shape.pdl = true;
    const Params params = {Operands(buffers), norm.rows, norm.columns, norm.centred,
                           norm.loss_scale};
    return with_float_vector(norm.type, norm.columns, [&](auto vector_type) {
        using T = typename decltype(vector_type)::T;
        constexpr int width = decltype(vector_type)::width;
        void (*const kernels[])(Params) = {apply<T, width>, apply<T, width>, gradient<T, width>,
                                           loss<T, width>};
        return launch(kernels[norm.op], shape, buffers, why, params);
    });
}

} // namespace
} // namespace wg

constexpr wg_variant wg_norm_auto =
    wg::layer_variant(wg::launch_norm, nullptr, wg::list_row_groups);
