// The `map` family's kernels. An operand that a case lacks is a null pointer, and stands for the
// value that changes nothing, so one kernel serves every combination.
//
// Sums down columns take two launches: blocks add bands of rows, and a second kernel adds the
// bands in a fixed order. There are no atomics, so every run gives the same bits.
#include "kernels/common/epilogue.cuh"
#include "kernels/layers/lanes.cuh"

namespace wg {
namespace {

struct Job {
    Operands operands;
    int rows, columns;
    wg_epilogue act;
    wg_residual residual;
    bool moments_by_row;
    float factor;
};

// What belongs to a thread's columns.
template <typename T, int N> struct Affine {
    Floats<N> mean, reciprocal, gain, bias;

    __device__ Affine(const Job &job, int column) {
        const float *moments =
            job.moments_by_row ? nullptr : job.operands.as<const float>(WG_MAP_MOMENTS);
        mean = load_or<N>(moments, column, 0);
        reciprocal = load_or<N>(moments, int64_t{job.columns} + column, job.factor);
        gain = load_or<N>(job.operands.as<const T>(WG_MAP_GAIN), column, 1);
        bias = load_or<N>(job.operands.as<const T>(WG_MAP_BIAS), column, 0);
    }

    __device__ float normalised(int i, float x) const {
        return (x - mean.at[i]) * reciprocal.at[i];
    }

    __device__ float argument(int i, float normal) const {
        return fmaf(normal, gain.at[i], bias.at[i]);
    }
};

__device__ __forceinline__ float ramp_slope(wg_epilogue act, float z) {
    const float below = act == WG_EPILOGUE_LEAKY ? 0.1F : 0;
    const float cap = act == WG_EPILOGUE_RELU6 ? 6 : INFINITY;
    const float above = z < cap ? 1 : 0;
    return z > 0 ? above : below;
}

// The derivative of epilogue.cuh's gate.
__device__ __forceinline__ float gate_slope(wg_epilogue act, float z) {
    constexpr float gelu_slope = 1.5957691216057308F;
    const float linear = act == WG_EPILOGUE_GELU ? gelu_slope : 1;
    const float cubic = act == WG_EPILOGUE_GELU ? gelu_slope * 0.044715F * z * z : 0;
    const float open = __fdividef(1, 1 + __expf(-z * (linear + cubic)));
    return open + z * open * (1 - open) * (linear + 3 * cubic);
}

template <typename X, typename T, int N>
__global__ void __launch_bounds__(layer_threads) apply(Job job, Walk walk) {
    pdl_wait();
    const int column = walk.vector() * N;
    const Affine<T, N> affine(job, column);
    const bool before = job.residual == WG_RESIDUAL_BEFORE;
    walk.for_rows([&](int row) {
        const int64_t index = int64_t{row} * job.columns + column;
        Floats<N> y = load_floats<N>(job.operands.as<const X>(WG_MAP_X), index);
        const Floats<N> added = load_or<N>(job.operands.as<const T>(WG_MAP_RESIDUAL), index, 0);
#pragma unroll
        for (int i = 0; i < N; i++) {
            y.at[i] =
                affine.argument(i, affine.normalised(i, y.at[i])) + (before ? added.at[i] : 0);
        }
        activate_all<T>(job.act, y.at);
#pragma unroll
        for (int i = 0; i < N; i++) {
            y.at[i] += before ? 0 : added.at[i];
        }
        store_floats(job.operands.as<T>(WG_MAP_OUT), index, y);
    });
}

// The normalised X and the gradient of the activation's argument, at one vector.
template <typename T, int N> struct Backward {
    Floats<N> normal, dz;

    __device__ Backward(const Job &job, const Affine<T, N> &affine, int64_t index)
        : normal(load_or<N>(job.operands.as<const T>(WG_MAP_X), index, 0)),
          dz(load_floats<N>(job.operands.as<const T>(WG_MAP_DY), index)) {
        const T *residual = job.residual == WG_RESIDUAL_BEFORE
                                ? job.operands.as<const T>(WG_MAP_RESIDUAL)
                                : nullptr;
        Floats<N> z = load_or<N>(residual, index, 0);
#pragma unroll
        for (int i = 0; i < N; i++) {
            normal.at[i] = affine.normalised(i, normal.at[i]);
            z.at[i] += affine.argument(i, normal.at[i]);
        }
        if (is_relu_like(job.act)) {
#pragma unroll
            for (int i = 0; i < N; i++) {
                dz.at[i] *= ramp_slope(job.act, z.at[i]);
            }
        } else if (wg_uses_tanh(job.act)) {
#pragma unroll
            for (int i = 0; i < N; i++) {
                dz.at[i] *= gate_slope(job.act, z.at[i]);
            }
        }
    }
};

template <typename T, int N>
__global__ void __launch_bounds__(layer_threads) gradient(Job job, Walk walk) {
    pdl_wait();
    const int column = walk.vector() * N;
    const Affine<T, N> affine(job, column);
    const Floats<N> dbias = load_or<N>(job.operands.as<const T>(WG_MAP_DBIAS), column, 0);
    const Floats<N> dgain = load_or<N>(job.operands.as<const T>(WG_MAP_DGAIN), column, 0);
    const float share = 1 / static_cast<float>(job.rows);
    T *dresidual = job.operands.as<T>(WG_MAP_DRESIDUAL);
    walk.for_rows([&](int row) {
        const int64_t index = int64_t{row} * job.columns + column;
        const Backward<T, N> here(job, affine, index);
        Floats<N> dx;
#pragma unroll
        for (int i = 0; i < N; i++) {
            const float shared = fmaf(here.normal.at[i], dgain.at[i], dbias.at[i]);
            dx.at[i] =
                (here.dz.at[i] - share * shared) * affine.reciprocal.at[i] * affine.gain.at[i];
        }
        store_floats(job.operands.as<T>(WG_MAP_OUT), index, dx);
        if (dresidual != nullptr) {
            store_floats(dresidual, index, here.dz);
        }
    });
}

// Forward, or backward where there is a DY. The walk is over the narrower array.
template <typename T, int N>
__global__ void __launch_bounds__(layer_threads) swiglu(Job job, Walk walk) {
    pdl_wait();
    const int column = walk.vector() * N;
    const T *dys = job.operands.as<const T>(WG_MAP_DY);
    T *out = job.operands.as<T>(WG_MAP_OUT);
    walk.for_rows([&](int row) {
        const int64_t index = int64_t{row} * (job.columns / 2) + column;
        Floats<2 *N> pairs = load_floats<2 * N>(job.operands.as<const T>(WG_MAP_X), 2 * index);
        Floats<N> y = load_or<N>(dys, index, 1);
#pragma unroll
        for (int i = 0; i < N; i++) {
            const float z = pairs.at[2 * i], up = pairs.at[2 * i + 1];
            const float opened = silu_or_gelu(WG_EPILOGUE_SWIGLU, z);
            pairs.at[2 * i] = y.at[i] * up * gate_slope(WG_EPILOGUE_SWIGLU, z);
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

// A block is `across` vectors wide and `down` rows deep. Band b of the grid takes every
// `bands`-th such slab, and leaves two sums a column in the workspace, as [sum][column][band].
struct Bands {
    int across, down, strips, bands;

    Bands(const wg_map &map, const wg_device *device) {
        constexpr int blocks_an_sm = 4;
        constexpr int least_rows_a_thread = 4;
        const int vectors = map.columns / (map.columns % layer_vector == 0 ? layer_vector : 1);
        strips = (vectors - 1) / warp_lanes + 1;
        across = (vectors - 1) / strips + 1;
        down = layer_threads / across;
        bands = std::clamp(map.rows / (down * least_rows_a_thread), 1,
                           std::max(device->sm_count * blocks_an_sm / strips, 1));
    }
};

template <typename T, int N, bool Moments>
__device__ void add_rows(const Job &job, int column, int64_t first, int64_t step,
                         Floats<N> (&sums)[2]) {
    if constexpr (Moments) {
#pragma unroll 4
        for (int64_t row = first; row < job.rows; row += step) {
            const Floats<N> x =
                load_floats<N>(job.operands.as<const T>(WG_MAP_X), row * job.columns + column);
#pragma unroll
            for (int i = 0; i < N; i++) {
                sums[0].at[i] += x.at[i];
                sums[1].at[i] += x.at[i] * x.at[i];
            }
        }
    } else {
        const Affine<T, N> affine(job, column);
        const float *by_row =
            job.moments_by_row ? job.operands.as<const float>(WG_MAP_MOMENTS) : nullptr;
        for (int64_t row = first; row < job.rows; row += step) {
            const float mean = load_or<1>(by_row, row, 0).at[0];
            const float reciprocal = load_or<1>(by_row, job.rows + row, 1).at[0];
            const Backward<T, N> here(job, affine, row * job.columns + column);
#pragma unroll
            for (int i = 0; i < N; i++) {
                sums[0].at[i] += here.dz.at[i];
                sums[1].at[i] += here.dz.at[i] * (here.normal.at[i] - mean) * reciprocal;
            }
        }
    }
}

template <typename T, int N, bool Moments>
__global__ void __launch_bounds__(layer_threads) add_band(Job job, Bands cut, float *partial) {
    __shared__ float slab[2][layer_threads * N];
    pdl_wait();
    const int thread = static_cast<int>(threadIdx.x);
    const int band = static_cast<int>(blockIdx.y);
    const int width = cut.across * N;
    const int64_t first_column = int64_t{blockIdx.x} * width;
    const int64_t column = first_column + int64_t{thread % cut.across} * N;
    Floats<N> sums[2] = {splat<N>(0), splat<N>(0)};
    if (thread / cut.across < cut.down && column < job.columns) {
        add_rows<T, N, Moments>(job, static_cast<int>(column),
                                int64_t{band} * cut.down + thread / cut.across,
                                int64_t{cut.bands} * cut.down, sums);
    }
#pragma unroll
    for (int i = 0; i < N; i++) {
        slab[0][thread * N + i] = sums[0].at[i];
        slab[1][thread * N + i] = sums[1].at[i];
    }
    __syncthreads();
    for (int place = thread; place < 2 * width; place += layer_threads) {
        const int which = place / width, offset = place % width;
        float total = 0;
        for (int row = 0; row < cut.down; row++) {
            total += slab[which][row * width + offset];
        }
        if (first_column + offset < job.columns) {
            partial[(int64_t{which} * job.columns + first_column + offset) * cut.bands + band] =
                total;
        }
    }
}

// A warp a column.
template <typename T, bool Moments>
__global__ void __launch_bounds__(layer_threads)
    add_bands(Job job, int bands, const float *partial) {
    pdl_wait();
    const int64_t column = (int64_t{blockIdx.x} * layer_threads + threadIdx.x) / warp_lanes;
    const int lane = static_cast<int>(threadIdx.x) % warp_lanes;
    if (column >= job.columns) {
        return;
    }
    float first = 0, second = 0;
#pragma unroll 4
    for (int band = lane; band < bands; band += warp_lanes) {
        first += partial[column * bands + band];
        second += partial[(job.columns + column) * bands + band];
    }
    first = across_warp(first, Add{});
    second = across_warp(second, Add{});
    if (lane != 0) {
        return;
    }
    if constexpr (Moments) {
        float *moments = job.operands.as<float>(WG_MAP_MOMENTS);
        const float mean = first / static_cast<float>(job.rows);
        const float variance = fmaxf(second / static_cast<float>(job.rows) - mean * mean, 0);
        moments[column] = mean;
        moments[job.columns + column] = rsqrtf(variance + WG_NORM_EPSILON);
    } else {
        if (T *dbias = job.operands.as<T>(WG_MAP_DBIAS)) {
            dbias[column] = static_cast<T>(first);
        }
        if (T *dgain = job.operands.as<T>(WG_MAP_DGAIN)) {
            dgain[column] = static_cast<T>(second);
        }
    }
}

// ---- Launching ----

struct Launcher {
    const wg_map &map;
    const wg_device *device;
    const wg_buffers *buffers;
    wg_reason *why;

    Job job() const {
        return {Operands(buffers), map.rows,     map.columns,
                map.act,           map.residual, map.affine > WG_AFFINE_BATCH,
                map.factor};
    }

    bool walk(void (*kernel)(Job, Walk), int vectors) const {
        const Walk walk(device, map.rows, vectors);
        return launch(kernel, walk.shape(), buffers, why, job(), walk);
    }

    template <typename X, typename T> bool convert() const {
        return with_width<T>(map.columns, [&](auto form) {
            constexpr int width = decltype(form)::width;
            return walk(apply<X, T, width>, map.columns / width);
        });
    }

    template <typename T> bool convert_to() const {
        if (map.x_type == WG_INT32) {
            return convert<int32_t, T>();
        }
        return map.x_type == WG_INT8 ? convert<int8_t, T>() : convert<fp16, T>();
    }

    template <typename T, int N, bool Moments> bool add_columns() const {
        const Bands cut(map, device);
        auto *partial = static_cast<float *>(buffers->workspace);
        Launch first = {dim3(static_cast<unsigned>(cut.strips), static_cast<unsigned>(cut.bands)),
                        dim3(layer_threads)};
        first.pdl = true;
        Launch second = first;
        second.grid = static_cast<unsigned>((map.columns - 1) / (layer_threads / warp_lanes) + 1);
        return launch(add_band<T, N, Moments>, first, buffers, why, job(), cut, partial) &&
               launch(add_bands<T, Moments>, second, buffers, why, job(), cut.bands,
                      static_cast<const float *>(partial));
    }

    // `columns` is what the threads walk across.
    template <typename T, int N> bool on_floats(int columns) const {
        if (map.act == WG_EPILOGUE_SWIGLU) {
            return walk(swiglu<T, N>, columns / N);
        }
        switch (map.op) {
        case WG_OP_APPLY:
            return walk(apply<T, T, N>, columns / N);
        case WG_OP_MOMENTS:
            return add_columns<T, N, true>();
        case WG_OP_SUMS:
            return add_columns<T, N, false>();
        default:
            return walk(gradient<T, N>, columns / N);
        }
    }
};

bool plan_map(const wg_task *task, wg_plan *plan, wg_reason *) {
    const auto &map = *static_cast<const wg_map *>(task->problem);
    if (map.op == WG_OP_MOMENTS || map.op == WG_OP_SUMS) {
        plan->workspace_bytes = 2 * sizeof(float) * static_cast<size_t>(map.columns) *
                                static_cast<size_t>(Bands(map, task->device).bands);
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
    return with_float_form(map.type, columns, [&](auto form) {
        return launcher.on_floats<typename decltype(form)::T, decltype(form)::width>(columns);
    });
}

} // namespace
} // namespace wg

constexpr wg_variant wg_map_auto = wg::layer_variant(wg::launch_map, wg::plan_map);
