// The `norm` family's kernels. A team of threads, a warp or a whole block, takes a row. It reads
// the row once for its sums and again, from the cache, for its results.
#include <cfloat>

#include "kernels/layers/lanes.cuh"

namespace wg {
namespace {

struct Job {
    Operands operands;
    int rows, columns;
    bool centred;
    float loss_scale;
};

struct Larger {
    __device__ float operator()(float a, float b) const {
        return fmaxf(a, b);
    }
};

// blockDim.x threads. The row is past the last only where teams are warps, which share no barrier.
struct Team {
    int64_t row = int64_t{blockIdx.x} * blockDim.y + threadIdx.y;

    template <typename Combine> __device__ static float across(float value, Combine combine) {
        constexpr int warps = layer_threads / warp_lanes;
        __shared__ float of_warp[warps];
        value = across_warp(value, combine);
        if (blockDim.x == warp_lanes) {
            return value;
        }
        if (threadIdx.x % warp_lanes == 0) {
            of_warp[threadIdx.x / warp_lanes] = value;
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
    template <int N, typename Visit> __device__ void along(int columns, const Visit &visit) const {
#pragma unroll 4
        for (int64_t column = int64_t{threadIdx.x} * N; column < columns;
             column += int64_t{blockDim.x} * N) {
            visit(column, row * columns + column);
        }
    }
};

template <typename T, int N> __global__ void __launch_bounds__(layer_threads) apply(Job job) {
    pdl_wait();
    const Team team;
    if (team.row >= job.rows) {
        return;
    }
    const T *xs = job.operands.as<const T>(WG_NORM_X);
    float sum = 0, squares = 0;
    team.along<N>(job.columns, [&](int64_t, int64_t index) {
        const Floats<N> x = load_floats<N>(xs, index);
#pragma unroll
        for (int i = 0; i < N; i++) {
            sum += x.at[i];
            squares += x.at[i] * x.at[i];
        }
    });
    const float share = 1 / static_cast<float>(job.columns);
    const float mean = job.centred ? Team::across(sum, Add{}) * share : 0;
    const float variance = fmaxf(Team::across(squares, Add{}) * share - mean * mean, 0);
    const float reciprocal = rsqrtf(variance + WG_NORM_EPSILON);
    float *moments = job.operands.as<float>(WG_NORM_MOMENTS);
    if (moments != nullptr && threadIdx.x == 0) {
        moments[team.row] = mean;
        moments[job.rows + team.row] = reciprocal;
    }
    team.along<N>(job.columns, [&](int64_t column, int64_t index) {
        Floats<N> y = load_floats<N>(xs, index);
        const Floats<N> gain = load_floats<N>(job.operands.as<const T>(WG_NORM_GAIN), column);
        const Floats<N> bias = load_or<N>(job.operands.as<const T>(WG_NORM_BIAS), column, 0);
#pragma unroll
        for (int i = 0; i < N; i++) {
            y.at[i] = (y.at[i] - mean) * reciprocal * gain.at[i] + bias.at[i];
        }
        store_floats(job.operands.as<T>(WG_NORM_OUT), index, y);
    });
}

// The normalised X and its gradient, at one vector.
template <typename T, int N> struct Backward {
    Floats<N> normal, dnormal;

    __device__ Backward(const Job &job, int64_t column, int64_t index, float mean, float reciprocal)
        : normal(load_floats<N>(job.operands.as<const T>(WG_NORM_X), index)),
          dnormal(load_floats<N>(job.operands.as<const T>(WG_NORM_DY), index)) {
        const Floats<N> gain = load_floats<N>(job.operands.as<const T>(WG_NORM_GAIN), column);
#pragma unroll
        for (int i = 0; i < N; i++) {
            normal.at[i] = (normal.at[i] - mean) * reciprocal;
            dnormal.at[i] *= gain.at[i];
        }
    }
};

template <typename T, int N> __global__ void __launch_bounds__(layer_threads) gradient(Job job) {
    pdl_wait();
    const Team team;
    if (team.row >= job.rows) {
        return;
    }
    const float *moments = job.operands.as<const float>(WG_NORM_MOMENTS);
    const float mean = moments[team.row], reciprocal = moments[job.rows + team.row];
    float sum = 0, products = 0;
    team.along<N>(job.columns, [&](int64_t column, int64_t index) {
        const Backward<T, N> here(job, column, index, mean, reciprocal);
#pragma unroll
        for (int i = 0; i < N; i++) {
            sum += here.dnormal.at[i];
            products += here.dnormal.at[i] * here.normal.at[i];
        }
    });
    const float share = 1 / static_cast<float>(job.columns);
    const float shift = job.centred ? Team::across(sum, Add{}) * share : 0;
    const float tilt = Team::across(products, Add{}) * share;
    team.along<N>(job.columns, [&](int64_t column, int64_t index) {
        const Backward<T, N> here(job, column, index, mean, reciprocal);
        Floats<N> dx = load_or<N>(job.operands.as<const T>(WG_NORM_RESIDUAL), index, 0);
#pragma unroll
        for (int i = 0; i < N; i++) {
            dx.at[i] += (here.dnormal.at[i] - shift - tilt * here.normal.at[i]) * reciprocal;
        }
        store_floats(job.operands.as<T>(WG_NORM_OUT), index, dx);
    });
}

template <typename T, int N> __global__ void __launch_bounds__(layer_threads) loss(Job job) {
    pdl_wait();
    const Team team;
    if (team.row >= job.rows) {
        return;
    }
    const T *xs = job.operands.as<const T>(WG_NORM_X);
    float own_largest = -FLT_MAX, own_sum = 0;
    team.along<N>(job.columns, [&](int64_t, int64_t index) {
        const Floats<N> x = load_floats<N>(xs, index);
        const float earlier = own_largest;
#pragma unroll
        for (int i = 0; i < N; i++) {
            own_largest = fmaxf(own_largest, x.at[i]);
        }
        own_sum *= __expf(earlier - own_largest);
#pragma unroll
        for (int i = 0; i < N; i++) {
            own_sum += __expf(x.at[i] - own_largest);
        }
    });
    const float largest = Team::across(own_largest, Larger{});
    const float sum = Team::across(own_sum * __expf(own_largest - largest), Add{});
    const int64_t label = team.row * WG_LABEL_STEP % job.columns;
    if (threadIdx.x == 0) {
        const float chosen = static_cast<float>(xs[team.row * job.columns + label]);
        job.operands.as<float>(WG_NORM_MOMENTS)[team.row] = largest - chosen + logf(sum);
    }
    const float share = 1 / sum;
    team.along<N>(job.columns, [&](int64_t column, int64_t index) {
        Floats<N> dx = load_floats<N>(xs, index);
#pragma unroll
        for (int i = 0; i < N; i++) {
            const float chance = __expf(dx.at[i] - largest) * share;
            dx.at[i] = (column + i == label ? chance - 1 : chance) * job.loss_scale;
        }
        store_floats(job.operands.as<T>(WG_NORM_OUT), index, dx);
    });
}

// A block suits long rows, and rows too few to fill the card with warps.
bool list_teams(const wg_task *task, wg_configs *list, wg_reason *) {
    constexpr int block_columns = layer_threads * layer_vector;
    const auto &norm = *static_cast<const wg_norm *>(task->problem);
    const bool is_few = norm.rows <= 4 * task->device->sm_count;
    const bool block_first = norm.columns >= (is_few ? block_columns / 4 : block_columns);
    for (const bool block : {block_first, !block_first}) {
        wg_add_config(list, block ? layer_threads : warp_lanes, "%s", block ? "block" : "warp");
    }
    return true;
}

bool launch_norm(const wg_task *task, const wg_plan *, const wg_buffers *buffers, wg_reason *why) {
    const auto &norm = *static_cast<const wg_norm *>(task->problem);
    const auto team = static_cast<unsigned>(task->config->id);
    const unsigned teams = layer_threads / team;
    Launch shape = {dim3(ceil_div(static_cast<unsigned>(norm.rows), teams)), dim3(team, teams)};
    shape.pdl = true;
    const Job job = {Operands(buffers), norm.rows, norm.columns, norm.centred, norm.loss_scale};
    return with_float_form(norm.type, norm.columns, [&](auto form) {
        using T = typename decltype(form)::T;
        constexpr int width = decltype(form)::width;
        void (*const kernels[])(Job) = {apply<T, width>, apply<T, width>, gradient<T, width>,
                                        loss<T, width>};
        return launch(kernels[norm.op], shape, buffers, why, job);
    });
}

} // namespace
} // namespace wg

constexpr wg_variant wg_norm_auto = wg::layer_variant(wg::launch_norm, nullptr, wg::list_teams);
