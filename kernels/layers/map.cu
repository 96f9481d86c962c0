// The `map` family's kernels. An operand that a case lacks is a null pointer, and stands for the
// value that changes nothing, so one kernel serves every combination.
#include "kernels/common/epilogue.cuh"
#include "kernels/layers/column_sums.cuh"

namespace wg {
namespace {

struct Params {
    Operands operands;
    int rows, columns;
    wg_epilogue act;
    wg_residual residual;
    bool moments_by_row;
    float factor;
};

// What belongs to a thread's columns.
template <typename T, int N> struct Affine {
    Floats<N> mean, rstd, gain, bias;

    __device__ Affine(const Params &params, int column) {
        const float *moments =
            params.moments_by_row ? nullptr : params.operands.as<const float>(WG_MAP_MOMENTS);
        mean = load_or<N>(moments, column, 0);
        rstd = load_or<N>(moments, int64_t{params.columns} + column, params.factor);
        gain = load_or<N>(params.operands.as<const T>(WG_MAP_GAIN), column, 1);
        bias = load_or<N>(params.operands.as<const T>(WG_MAP_BIAS), column, 0);
    }

    __device__ float normalised(int i, float x) const {
        return (x - mean.at[i]) * rstd.at[i];
    }

    __device__ float argument(int i, float xhat) const {
        return fmaf(xhat, gain.at[i], bias.at[i]);
    }
};

__device__ __forceinline__ float relu_derivative(wg_epilogue act, float z) {
    const float below = act == WG_EPILOGUE_LEAKY ? 0.1F : 0;
    const float cap = act == WG_EPILOGUE_RELU6 ? 6 : INFINITY;
    const float above = z < cap ? 1 : 0;
    return z > 0 ? above : below;
}

// The derivative of epilogue.cuh's gate.
__device__ __forceinline__ float gate_derivative(wg_epilogue act, float z) {
    constexpr float gelu_scale = 1.5957691216057308F;
    const float linear = act == WG_EPILOGUE_GELU ? gelu_scale : 1;
    const float cubic = act == WG_EPILOGUE_GELU ? gelu_scale * 0.044715F * z * z : 0;
    const float sigmoid = __fdividef(1, 1 + __expf(-z * (linear + cubic)));
    return sigmoid + z * sigmoid * (1 - sigmoid) * (linear + 3 * cubic);
}

template <typename X, typename T, int N>
__global__ void __launch_bounds__(layer_threads) apply(Params params, GridStride loop) {
    pdl_wait();
    const int column = loop.vector() * N;
    const Affine<T, N> affine(params, column);
    const bool before = params.residual == WG_RESIDUAL_BEFORE;
    loop.for_rows([&](int row) {
        const int64_t index = int64_t{row} * params.columns + column;
        Floats<N> y = load_floats<N>(params.operands.as<const X>(WG_MAP_X), index);
        const Floats<N> added = load_or<N>(params.operands.as<const T>(WG_MAP_RESIDUAL), index, 0);
#pragma unroll
        for (int i = 0; i < N; i++) {
            y.at[i] =
                affine.argument(i, affine.normalised(i, y.at[i])) + (before ? added.at[i] : 0);
        }
        activate_all<T>(params.act, y.at);
#pragma unroll
        for (int i = 0; i < N; i++) {
            y.at[i] += before ? 0 : added.at[i];
        }
        store_floats(params.operands.as<T>(WG_MAP_OUT), index, y);
    });
}

// The normalised X and the gradient of the activation's argument, at one vector.
template <typename T, int N> struct Backward {
    Floats<N> xhat, dz;

    __device__ Backward(const Params &params, const Affine<T, N> &affine, int64_t index)
        : xhat(load_or<N>(params.operands.as<const T>(WG_MAP_X), index, 0)),
          dz(load_floats<N>(params.operands.as<const T>(WG_MAP_DY), index)) {
        const T *residual = params.residual == WG_RESIDUAL_BEFORE
                                ? params.operands.as<const T>(WG_MAP_RESIDUAL)
                                : nullptr;
        Floats<N> z = load_or<N>(residual, index, 0);
#pragma unroll
        for (int i = 0; i < N; i++) {
            xhat.at[i] = affine.normalised(i, xhat.at[i]);
            z.at[i] += affine.argument(i, xhat.at[i]);
        }
        if (is_relu_like(params.act)) {
#pragma unroll
            for (int i = 0; i < N; i++) {
                dz.at[i] *= relu_derivative(params.act, z.at[i]);
            }
        } else if (wg_uses_tanh(params.act)) {
#pragma unroll
            for (int i = 0; i < N; i++) {
                dz.at[i] *= gate_derivative(params.act, z.at[i]);
            }
        }
    }
};

template <typename T, int N>
__global__ void __launch_bounds__(layer_threads) gradient(Params params, GridStride loop) {
    pdl_wait();
    const int column = loop.vector() * N;
    const Affine<T, N> affine(params, column);
    const Floats<N> dbias = load_or<N>(params.operands.as<const T>(WG_MAP_DBIAS), column, 0);
    const Floats<N> dgain = load_or<N>(params.operands.as<const T>(WG_MAP_DGAIN), column, 0);
    const float share = 1 / static_cast<float>(params.rows);
    T *dresidual = params.operands.as<T>(WG_MAP_DRESIDUAL);
    loop.for_rows([&](int row) {
        const int64_t index = int64_t{row} * params.columns + column;
        const Backward<T, N> here(params, affine, index);
        Floats<N> dx;
#pragma unroll
        for (int i = 0; i < N; i++) {
            const float shared = fmaf(here.xhat.at[i], dgain.at[i], dbias.at[i]);
            dx.at[i] = (here.dz.at[i] - share * shared) * affine.rstd.at[i] * affine.gain.at[i];
        }
        store_floats(params.operands.as<T>(WG_MAP_OUT), index, dx);
        if (dresidual != nullptr) {
            store_floats(dresidual, index, here.dz);
        }
    });
}

// Forward, or backward where there is a DY. The loop is over the narrower array.
template <typename T, int N>
__global__ void __launch_bounds__(layer_threads) swiglu(Params params, GridStride loop) {
    pdl_wait();
    const int column = loop.vector() * N;
    const T *dys = params.operands.as<const T>(WG_MAP_DY);
    T *out = params.operands.as<T>(WG_MAP_OUT);
    loop.for_rows([&](int row) {
        const int64_t index = int64_t{row} * (params.columns / 2) + column;
        Floats<2 *N> pairs = load_floats<2 * N>(params.operands.as<const T>(WG_MAP_X), 2 * index);
        Floats<N> y = load_or<N>(dys, index, 1);
#pragma unroll
        for (int i = 0; i < N; i++) {
            const float z = pairs.at[2 * i], up = pairs.at[2 * i + 1];
            const float opened = silu_or_gelu(WG_EPILOGUE_SWIGLU, z);
            pairs.at[2 * i] = y.at[i] * up * gate_derivative(WG_EPILOGUE_SWIGLU, z);
            pairs.at[2 * i + 1] = y.at[i] * opened;
            y.at[i] = opened * up;
        }
        if (dys != nullptr) {
            store_floats(out, 2 * index, pairs);
        } else {
            store_floats(out, index, y);
        }
    });
}

// ---- Sums down columns ----

template <typename T, int N>
__global__ void __launch_bounds__(layer_threads)
    partial_sums(Params params, RowSplit tiling, float *partial) {
    pdl_wait();
    block_column_sums<N>(tiling, partial, [&](const ThreadRows &rows, Floats<N>(&sums)[2]) {
        const Affine<T, N> affine(params, rows.column);
        const float *by_row =
            params.moments_by_row ? params.operands.as<const float>(WG_MAP_MOMENTS) : nullptr;
        for (int64_t row = rows.first; row < rows.end; row += rows.step) {
            const float mean = load_or<1>(by_row, row, 0).at[0];
            const float rstd = load_or<1>(by_row, params.rows + row, 1).at[0];
            const Backward<T, N> here(params, affine, row * params.columns + rows.column);
#pragma unroll
            for (int i = 0; i < N; i++) {
                sums[0].at[i] += here.dz.at[i];
                sums[1].at[i] += here.dz.at[i] * (here.xhat.at[i] - mean) * rstd;
            }
        }
    });
}

template <typename T>
__global__ void __launch_bounds__(layer_threads)
    finish_sums(Params params, RowSplit tiling, const float *partial) {
    pdl_wait();
    const int64_t column = grid_warp();
    if (column >= params.columns) {
        return;
    }
    const float2 total = tiling.warp_total(partial, column, 1);
    if (threadIdx.x % warp_size != 0) {
        return;
    }
    if (T *dbias = params.operands.as<T>(WG_MAP_DBIAS)) {
        dbias[column] = static_cast<T>(total.x);
    }
    if (T *dgain = params.operands.as<T>(WG_MAP_DGAIN)) {
        dgain[column] = static_cast<T>(total.y);
    }
}

// ---- Launching ----

struct Launcher {
    const wg_map &map;
    const wg_device *device;
    const wg_buffers *buffers;
    wg_reason *why;

    Params params() const {
        return {Operands(buffers), map.rows,     map.columns,
                map.act,           map.residual, map.affine > WG_AFFINE_BATCH,
                map.factor};
    }

    bool loop(void (*kernel)(Params, GridStride), int vectors) const {
        const GridStride loop(device, map.rows, vectors);
        return launch(kernel, loop.shape(), buffers, why, params(), loop);
    }

    template <typename X, typename T> bool convert() const {
        return with_width<T>(map.columns, [&](auto vector_type) {
            constexpr int width = decltype(vector_type)::width;
            return loop(apply<X, T, width>, map.columns / width);
        });
    }

    template <typename T> bool convert_to() const {
        if (map.x_type == WG_INT32) {
            return convert<int32_t, T>();
        }
        return map.x_type == WG_INT8 ? convert<int8_t, T>() : convert<fp16, T>();
    }

    template <typename T, int N> bool add_columns() const {
        const RowSplit tiling(device, 1, map.rows, map.columns);
        if (map.op == WG_OP_MOMENTS) {
            return launch_moments<T, N>(tiling, 1, buffers->operands[WG_MAP_X],
                                        buffers->operands[WG_MAP_MOMENTS], buffers, why);
        }
        auto *partial = static_cast<float *>(buffers->workspace);
        return launch(partial_sums<T, N>, tiling.shape(), buffers, why, params(), tiling,
                      partial) &&
               launch(finish_sums<T>, one_warp_each(map.columns), buffers, why, params(), tiling,
                      static_cast<const float *>(partial));
    }

    // `columns` is what the threads walk across.
    template <typename T, int N> bool on_floats(int columns) const {
        if (map.act == WG_EPILOGUE_SWIGLU) {
            return loop(swiglu<T, N>, columns / N);
        }
        switch (map.op) {
        case WG_OP_APPLY:
            return loop(apply<T, T, N>, columns / N);
        case WG_OP_MOMENTS:
        case WG_OP_SUMS:
            return add_columns<T, N>();
        default:
            return loop(gradient<T, N>, columns / N);
        }
    }
};

bool plan_map(const wg_task *task, wg_plan *plan, wg_reason *) {
    const auto &map = *static_cast<const wg_map *>(task->problem);
    if (map.op == WG_OP_MOMENTS || map.op == WG_OP_SUMS) {
        plan->workspace_bytes = RowSplit(task->device, 1, map.rows, map.columns).workspace_bytes();
    }
    return true;
}

bool launch_map(const wg_task *task, const wg_plan *, const wg_buffers *buffers, wg_reason *why) {
    const auto &map = *static_cast<const wg_map *>(task->problem);
    const Launcher launcher = {map, task->device, buffers, why};
    if (map.type == WG_INT8) {
        return launcher.convert_to<int8_t>();
    }
    if (map.x_type != map.type) {
        return launcher.convert_to<fp16>();
    }
    const int columns = map.act == WG_EPILOGUE_SWIGLU ? map.columns / 2 : map.columns;
    return with_float_vector(map.type, columns, [&](auto vector_type) {
        return launcher.on_floats<typename decltype(vector_type)::T, decltype(vector_type)::width>(
            columns);
    });
}

} // namespace
} // namespace wg

constexpr wg_variant wg_map_auto = wg::layer_variant(wg::launch_map, wg::plan_map);
