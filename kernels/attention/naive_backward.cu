// The first rung of the backward pass: a kernel for each gradient, and a warp for each of its rows.
// The row meets its partners (a query's keys, or a key's queries) 32 at a time. Each lane works out
// one partner's factor from scratch, and then all add the 32 rows. It takes every case.
#include "kernels/attention/naive_backward.h"

#include "kernels/arch/ptx.cuh"
#include "kernels/attention/call.cuh"
#include "kernels/common/element.cuh"
#include "kernels/common/launch.cuh"

namespace wg {
namespace {

constexpr int warps = 8;
constexpr int columns_per_lane = 4;

struct Token {
    int head, place;
};

template <typename T>
__device__ float dot(const wg_attention_call &call, int a, Token of_a, int b, Token of_b) {
    const T *left = row_of<T>(call, a, of_a.head, of_a.place);
    const T *right = row_of<T>(call, b, of_b.head, of_b.place);
    float sum = 0;
    for (int i = 0; i < call.problem.head_dim; i++) {
        sum += static_cast<float>(left[i]) * static_cast<float>(right[i]);
    }
    return sum;
}

// P for dV, and otherwise dS.
template <typename T>
__device__ float factor_of(const wg_attention_call &call, int gradient, Token query, Token key) {
    if (key.place >= wg_keys_seen(&call.problem, query.place)) {
        return 0;
    }
    const float weight =
        expf(call.scale * dot<T>(call, WG_ATTENTION_Q, query, WG_ATTENTION_K, key) -
             stats_of(call)[query.head * call.problem.seq + query.place]);
    if (gradient == WG_ATTENTION_DV) {
        return weight;
    }
    return call.scale * weight *
           (dot<T>(call, WG_ATTENTION_DO, query, WG_ATTENTION_V, key) -
            dot<T>(call, WG_ATTENTION_DO, query, WG_ATTENTION_O, query));
}

// Adds what the rows of one head give to this lane's columns, which are 32 apart.
template <typename T>
__device__ void add_head(const wg_attention_call &call, int gradient, Token own, int head,
                         int64_t column, float (&acc)[columns_per_lane]) {
    const bool is_query = gradient == WG_ATTENTION_DQ;
    const int for_keys = gradient == WG_ATTENTION_DK ? WG_ATTENTION_Q : WG_ATTENTION_DO;
    const int partners = is_query ? call.problem.kv_seq : call.problem.seq;
    for (int first = 0, count = 0; first < partners; first += count) {
        count = min(warp_size, partners - first);
        const Token partner = {head, first + min(lane_index(), count - 1)};
        const float mine =
            factor_of<T>(call, gradient, is_query ? own : partner, is_query ? partner : own);
        for (int i = 0; i < count; i++) {
            const float factor = __shfl_sync(full_mask, mine, i);
            const T *added = row_of<T>(call, is_query ? WG_ATTENTION_K : for_keys, head, first + i);
#pragma unroll
            for (int64_t j = 0; j < columns_per_lane; j++) {
                if (column + j * warp_size < call.problem.head_dim) {
                    acc[j] += factor * static_cast<float>(added[column + j * warp_size]);
                }
            }
        }
    }
}

template <typename T>
__global__ void __launch_bounds__(warps *warp_size)
    attention_gradient(const __grid_constant__ wg_attention_call call, int gradient, int rows) {
    const int64_t row = int64_t{blockIdx.x} * warps + threadIdx.x / warp_size;
    if (row >= rows) {
        return;
    }
    const int length = call.layouts[wg_primal_of(gradient)].rows;
    const Token own = {static_cast<int>(row) / length, static_cast<int>(row) % length};
    const bool is_query = gradient == WG_ATTENTION_DQ;
    const int heads = is_query ? 1 : call.group.value;
    const int first_head = is_query ? key_head_of(call, own.head) : own.head * heads;
    T *out = row_of<T>(call, gradient, own.head, own.place);
    for (int64_t first = 0; first < call.problem.head_dim;
         first += int64_t{columns_per_lane} * warp_size) {
        const int64_t column = first + lane_index();
        float acc[columns_per_lane] = {};
        for (int head = first_head; head < first_head + heads; head++) {
            add_head<T>(call, gradient, own, head, column, acc);
        }
#pragma unroll
        for (int64_t j = 0; j < columns_per_lane; j++) {
            if (column + j * warp_size < call.problem.head_dim) {
                out[column + j * warp_size] = static_cast<T>(acc[j]);
            }
        }
    }
}

} // namespace
} // namespace wg

bool wg_attention_naive_backward(const wg_attention_call *call, const wg_buffers *buffers,
                                 wg_reason *why) {
    return wg::with_float_element(call->problem.type, why, [&](auto element) {
        const auto enqueue = [&](int gradient) {
            const wg_head_layout &layout = call->layouts[wg_primal_of(gradient)];
            const int rows = call->problem.batch * layout.heads.value * layout.rows;
            const wg::Launch shape = {dim3(static_cast<unsigned>(wg_ceil_div(rows, wg::warps))),
                                      dim3(wg::warps * wg::warp_size)};
            return wg::launch(wg::attention_gradient<typename decltype(element)::In>, shape,
                              buffers, why, *call, gradient, rows);
        };
        return enqueue(WG_ATTENTION_DQ) && enqueue(WG_ATTENTION_DK) && enqueue(WG_ATTENTION_DV);
    });
}
