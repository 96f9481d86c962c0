// The naive backward pass: a kernel for each gradient, and a warp for each of its rows.
//
// A query's row loops over the keys, and a key's over the queries, 32 at a time. Each lane
// recomputes one element of P or dS, and then all accumulate the 32 rows. It refuses nothing.
#include "kernels/attention/naive_backward.h"

#include "kernels/arch/ptx.cuh"
#include "kernels/attention/params.cuh"
#include "kernels/common/element.cuh"
#include "kernels/common/launch.cuh"

namespace wg {
namespace {

constexpr int warps = 8;
constexpr int columns_per_lane = 4;

struct Token {
    int head, position;
};

template <typename T>
__device__ float dot(const wg_attention_params &params, int a, Token of_a, int b, Token of_b) {
    const T *left = row_of<T>(params, a, of_a.head, of_a.position);
    const T *right = row_of<T>(params, b, of_b.head, of_b.position);
    float sum = 0;
    for (int i = 0; i < params.problem.head_dim; i++) {
        sum += static_cast<float>(left[i]) * static_cast<float>(right[i]);
    }
    return sum;
}

// P for dV, and otherwise dS.
template <typename T>
__device__ float factor_of(const wg_attention_params &params, int gradient, Token query,
                           Token key) {
    if (!wg_sees_key(&params.mask, query.position, key.position)) {
        return 0;
    }
    const float p = expf(params.scale * dot<T>(params, WG_ATTENTION_Q, query, WG_ATTENTION_K, key) -
                         lse_of(params)[query.head * params.problem.seq + query.position]);
    if (gradient == WG_ATTENTION_DV) {
        return p;
    }
    return params.scale * p *
           (dot<T>(params, WG_ATTENTION_DO, query, WG_ATTENTION_V, key) -
            dot<T>(params, WG_ATTENTION_DO, query, WG_ATTENTION_O, query));
}

// Adds what the rows of one head give to this lane's columns, which are 32 apart.
template <typename T>
__device__ void add_head(const wg_attention_params &params, int gradient, Token own, int head,
                         int64_t column, float (&acc)[columns_per_lane]) {
    const bool is_query = gradient == WG_ATTENTION_DQ;
    const int for_keys = gradient == WG_ATTENTION_DK ? WG_ATTENTION_Q : WG_ATTENTION_DO;
    const int others = is_query ? params.problem.kv_seq : params.problem.seq;
    for (int first = 0, count = 0; first < others; first += count) {
        count = min(warp_size, others - first);
        const Token other = {head, first + min(lane_index(), count - 1)};
        const float mine =
            factor_of<T>(params, gradient, is_query ? own : other, is_query ? other : own);
        for (int i = 0; i < count; i++) {
            const float factor = __shfl_sync(full_mask, mine, i);
            const T *added =
                row_of<T>(params, is_query ? WG_ATTENTION_K : for_keys, head, first + i);
#pragma unroll
            for (int64_t j = 0; j < columns_per_lane; j++) {
                if (column + j * warp_size < params.problem.head_dim) {
                    acc[j] += factor * static_cast<float>(added[column + j * warp_size]);
                }
            }
        }
    }
}

template <typename T>
__global__ void __launch_bounds__(warps *warp_size)
    attention_gradient(const __grid_constant__ wg_attention_params params, int gradient, int rows) {
    const int64_t row = int64_t{blockIdx.x} * warps + threadIdx.x / warp_size;
    if (row >= rows) {
        return;
    }
    const int length = params.layouts[wg_primal_of(gradient)].rows;
    const Token own = {static_cast<int>(row) / length, static_cast<int>(row) % length};
    const bool is_query = gradient == WG_ATTENTION_DQ;
    const int heads = is_query ? 1 : params.group.value;
    const int first_head = is_query ? kv_head_of(params, own.head) : own.head * heads;
    T *out = row_of<T>(params, gradient, own.head, own.position);
    for (int64_t first = 0; first < params.problem.head_dim;
         first += int64_t{columns_per_lane} * warp_size) {
        const int64_t column = first + lane_index();
        float acc[columns_per_lane] = {};
        for (int head = first_head; head < first_head + heads; head++) {
            add_head<T>(params, gradient, own, head, column, acc);
        }
#pragma unroll
        for (int64_t j = 0; j < columns_per_lane; j++) {
            if (column + j * warp_size < params.problem.head_dim) {
                out[column + j * warp_size] = static_cast<T>(acc[j]);
            }
        }
    }
}

} // namespace
} // namespace wg

bool wg_attention_naive_backward(const wg_attention_params *params, const wg_buffers *buffers,
                                 wg_reason *why) {
    return wg::with_float_element(params->problem.type, why, [&](auto element) {
        const auto enqueue = [&](int gradient) {
            const wg_head_layout &layout = params->layouts[wg_primal_of(gradient)];
            const int rows = params->problem.batch * layout.heads.value * layout.rows;
            const wg::Launch shape = {dim3(static_cast<unsigned>(wg_ceil_div(rows, wg::warps))),
                                      dim3(wg::warps * wg::warp_size)};
            return wg::launch(wg::attention_gradient<typename decltype(element)::In>, shape,
                              buffers, why, *params, gradient, rows);
        };
        return enqueue(WG_ATTENTION_DQ) && enqueue(WG_ATTENTION_DK) && enqueue(WG_ATTENTION_DV);
    });
}
