// The `norm` family's kernels. Its forward operations and the loss are common/row_reduction.cu's.
// For the gradient, a warp or a whole block takes a row, and reads it once for its sums and again,
// from the cache, for its results.
#include "kernels/common/row_reduction.h"
#include "kernels/layers/vectorized.cuh"

namespace wg {
namespace {

struct Params {
    Operands operands;
    int rows, columns;
    bool centred;
};

// blockDim.x threads. The row is past the last only where groups are warps, which share no barrier.
struct RowGroup {
    int64_t row = int64_t{blockIdx.x} * blockDim.y + threadIdx.y;

    __device__ static float sum(float value) {
        constexpr int warps = layer_threads / warp_size;
        __shared__ float of_warp[warps];
        value = warp_all_reduce(value, Add{});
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
            value += of_warp[warp];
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
    const float shift = params.centred ? RowGroup::sum(sum) * share : 0;
    const float mean_dy_xhat = RowGroup::sum(products) * share;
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

const wg_norm &norm_of(const wg_task *task) {
    return *static_cast<const wg_norm *>(task->problem);
}

// A block suits long rows, and rows too few to fill the card with warps.
void list_row_groups(const wg_task *task, wg_configs *list) {
    constexpr int block_columns = layer_threads * layer_vector;
    const wg_norm &norm = norm_of(task);
    const bool is_few = norm.rows <= 4 * task->device->sm_count;
    const bool block_first = norm.columns >= (is_few ? block_columns / 4 : block_columns);
    for (const bool block : {block_first, !block_first}) {
        wg_add_config(list, block ? layer_threads : warp_size, "%s", block ? "block" : "warp");
    }
}

bool launch_gradient(const wg_task *task, const wg_buffers *buffers, wg_reason *why) {
    const wg_norm &norm = norm_of(task);
    const auto group = static_cast<unsigned>(task->config->id);
    const unsigned groups = layer_threads / group;
    Launch shape = {dim3(ceil_div(static_cast<unsigned>(norm.rows), groups)), dim3(group, groups)};
    shape.pdl = true;
    const Params params = {Operands(buffers), norm.rows, norm.columns, norm.centred};
    return with_float_vector(norm.type, norm.columns, [&](auto vector_type) {
        using T = typename decltype(vector_type)::T;
        return launch(gradient<T, decltype(vector_type)::width>, shape, buffers, why, params);
    });
}

// The ways to run a forward operation or the loss. A configuration's id is its index.
struct Tilings {
    wg_row_shape shape;
    wg_row_tiling at[WG_MAX_ROW_TILINGS];
    size_t count;

    explicit Tilings(const wg_task *task)
        : shape{norm_of(task).rows, norm_of(task).columns, norm_of(task).type}, at(),
          count(wg_row_tilings(&shape, task->device, at)) {}
};

bool list_norm(const wg_task *task, wg_configs *list, wg_reason *) {
    if (norm_of(task).op == WG_ROWS_GRADIENT) {
        list_row_groups(task, list);
        return true;
    }
    const Tilings tilings(task);
    for (size_t i = 0; i < tilings.count; i++) {
        char name[WG_NAME_SIZE];
        wg_name_row_tiling(&tilings.at[i], name);
        wg_add_config(list, static_cast<int64_t>(i), "%s", name);
    }
    return true;
}

bool plan_norm(const wg_task *task, wg_plan *plan, wg_reason *) {
    if (norm_of(task).op != WG_ROWS_GRADIENT) {
        const Tilings tilings(task);
        plan->workspace_bytes =
            wg_row_workspace_bytes(&tilings.shape, &tilings.at[task->config->id]);
    }
    return true;
}

bool launch_norm(const wg_task *task, const wg_plan *, const wg_buffers *buffers, wg_reason *why) {
    const wg_norm &norm = norm_of(task);
    if (norm.op == WG_ROWS_GRADIENT) {
        return launch_gradient(task, buffers, why);
    }
    const Tilings tilings(task);
    void *const *operands = buffers->operands;
    auto *per_row = static_cast<float *>(operands[WG_NORM_MOMENTS]);
    const wg_row_reduction rows = {tilings.shape,
                                   operands[WG_NORM_X],
                                   operands[WG_NORM_OUT],
                                   norm.op != WG_ROWS_LOSS,
                                   wg_row_softmax{norm.loss_scale, per_row, nullptr, WG_LABEL_STEP},
                                   wg_row_norm{operands[WG_NORM_GAIN], operands[WG_NORM_BIAS],
                                               per_row, WG_NORM_EPSILON, norm.centred}};
    return wg_launch_row_reduction(&rows, &tilings.at[task->config->id], task->device, buffers,
                                   why);
}

} // namespace
} // namespace wg

constexpr wg_variant wg_norm_auto =
    wg::layer_variant(wg::launch_norm, wg::plan_norm, wg::list_norm);
