// Fused attention on the CUDA cores: fp32 throughout, on any card.
//
// Idea     A tile of scores is summed in registers, becomes weights through an online softmax, and
//          passes through shared memory to meet V, so nothing quadratic reaches global memory.
// Tile     64 queries by 64 keys, and 64 columns of a head at a time.
// Warps    Eight. Sixteen threads share four queries, and each takes four keys or four columns.
// Memory   Three squares of fp32, 51 KiB: Q, the weights, and K or V.
// Refuses  The backward pass, and heads wider than 256.
#include "kernels/arch/ptx.cuh"
#include "kernels/attention/call.cuh"
#include "kernels/common/element.cuh"
#include "kernels/common/launch.cuh"

namespace wg {
namespace {

constexpr int side = 64;
constexpr int share = 4;             // of a square's rows, and of its columns, that a thread has
constexpr int across = side / share; // threads
constexpr int threads = across * across;
constexpr int most_chunks = 4;

struct alignas(16) Four {
    float at[share];
};

// The spare vector keeps neighbouring rows in different banks.
using Square = Four[side][across + 1];
using Patch = float[share][share];

struct Squares {
    Square queries, weights, keys;
};

__device__ int own_row() {
    return static_cast<int>(threadIdx.x) / across * share;
}

__device__ int own_column() {
    return static_cast<int>(threadIdx.x) % across;
}

// With zeros past the head's last row and column.
template <typename T>
__device__ __forceinline__ void load_square(Square &square, const wg_attention_call &call,
                                            int operand, int head, int first_row,
                                            int first_column) {
    constexpr int rows_at_once = threads / side;
    const wg_head_layout &layout = call.layouts[operand];
    const int row = static_cast<int>(threadIdx.x) / side;
    const int column = static_cast<int>(threadIdx.x) % side;
    const int rows =
        first_column + column < call.problem.head_dim ? layout.rows - first_row - row : 0;
    const T *from = row_of<T>(call, operand, head, first_row + row) + first_column + column;
#pragma unroll
    for (int i = 0; i < side; i += rows_at_once) {
        square[row + i][column / share].at[column % share] =
            i < rows ? static_cast<float>(from[i * layout.strides.row]) : 0.0F;
    }
}

// A thread's keys are `across` apart.
__device__ __forceinline__ void add_scores(Patch &scores, const Squares &squares, int columns) {
#pragma unroll 2
    for (int d = 0; d * share < columns; d++) {
#pragma unroll
        for (int j = 0; j < share; j++) {
            const Four k = squares.keys[own_column() + across * j][d];
#pragma unroll
            for (int i = 0; i < share * share; i++) {
                const Four q = squares.queries[own_row() + i / share][d];
                scores[i / share][j] += q.at[i % share] * k.at[i % share];
            }
        }
    }
}

__device__ __forceinline__ void add_values(Patch &outputs, const Squares &squares) {
#pragma unroll 2
    for (int keys = 0; keys < across; keys++) {
#pragma unroll
        for (int key = 0; key < share; key++) {
            const Four v = squares.keys[keys * share + key][own_column()];
#pragma unroll
            for (int i = 0; i < share * share; i++) {
                const Four weights = squares.weights[own_row() + i / share][keys];
                outputs[i / share][i % share] += weights.at[key] * v.at[i % share];
            }
        }
    }
}

template <typename Combine> __device__ float across_row(float value, const Combine &combine) {
#pragma unroll
    for (int distance = 1; distance < across; distance *= 2) {
        value = combine(value, __shfl_xor_sync(full_mask, value, distance));
    }
    return value;
}

// One query's softmax so far. The sum is of this thread's keys only.
struct RunningRow {
    float peak = lowest_score;
    float sum = 0;

    // Writes the weights of a tile, of whose keys the query sees `visible`. Returns what the
    // outputs so far must be multiplied by.
    __device__ __forceinline__ float weigh(float (&scores)[share], float scale, int visible,
                                           Four *weights) {
        float top = peak;
#pragma unroll
        for (int j = 0; j < share; j++) {
            scores[j] = own_column() + across * j < visible ? scale * scores[j] : -INFINITY;
            top = fmaxf(top, scores[j]);
        }
        top = across_row(top, [](float a, float b) { return fmaxf(a, b); });
        const float shrink = exp2f(peak - top);
        peak = top;
        sum *= shrink;
#pragma unroll
        for (int j = 0; j < share; j++) {
            const int key = own_column() + across * j;
            const float weight = exp2f(scores[j] - top);
            weights[key / share].at[key % share] = weight;
            sum += weight;
        }
        return shrink;
    }
};

template <typename T, int Chunks>
__device__ __forceinline__ void store_rows(const wg_attention_call &call, int head, int first_query,
                                           const RunningRow (&rows)[share],
                                           const Patch (&outputs)[Chunks]) {
#pragma unroll
    for (int i = 0; i < share; i++) {
        const int query = first_query + own_row() + i;
        const float sum = across_row(rows[i].sum, [](float a, float b) { return a + b; });
        if (query >= call.problem.seq) {
            continue;
        }
        if (own_column() == 0 && stats_of(call) != nullptr) {
            stats_of(call)[head * call.problem.seq + query] = ln_2 * (rows[i].peak + log2f(sum));
        }
        const float normaliser = sum > 0 ? __fdividef(1.0F, sum) : 0.0F;
        T *out = row_of<T>(call, WG_ATTENTION_O, head, query);
#pragma unroll
        for (int j = 0; j < Chunks * share; j++) {
            const int column = j / share * side + own_column() * share + j % share;
            if (column < call.problem.head_dim) {
                out[column] = static_cast<T>(normaliser * outputs[j / share][i][j % share]);
            }
        }
    }
}

// A head's last tile comes first, since under a causal mask it is the longest.
template <typename T, int Chunks>
__global__ void __launch_bounds__(threads, Chunks == 1 ? 2 : 1)
    tiled_attention(const __grid_constant__ wg_attention_call call, int tiles) {
    auto &squares = shared_at<Squares>(dynamic_shared_memory());
    const wg_attention &problem = call.problem;
    const int head = static_cast<int>(blockIdx.x) / tiles;
    const int key_head = key_head_of(call, head);
    const int first_query = (tiles - 1 - static_cast<int>(blockIdx.x) % tiles) * side;
    const auto keys_seen = [&](int row) {
        return wg_keys_seen(&problem, min(first_query + row, problem.seq - 1));
    };
    RunningRow rows[share];
    Patch outputs[Chunks] = {};
    for (int key = 0; key < keys_seen(side - 1); key += side) {
        Patch scores = {};
        for (int column = 0; column < problem.head_dim; column += side) {
            __syncthreads();
            if (Chunks > 1 || key == 0) {
                load_square<T>(squares.queries, call, WG_ATTENTION_Q, head, first_query, column);
            }
            load_square<T>(squares.keys, call, WG_ATTENTION_K, key_head, key, column);
            __syncthreads();
            add_scores(scores, squares, min(side, problem.head_dim - column));
        }
#pragma unroll
        for (int i = 0; i < share; i++) {
            const int row = own_row() + i;
            const float shrink = rows[i].weigh(scores[i], call.binary_scale, keys_seen(row) - key,
                                               squares.weights[row]);
#pragma unroll
            for (int j = 0; j < Chunks * share; j++) {
                outputs[j / share][i][j % share] *= shrink;
            }
        }
#pragma unroll
        for (int chunk = 0; chunk < Chunks; chunk++) {
            __syncthreads();
            load_square<T>(squares.keys, call, WG_ATTENTION_V, key_head, key, chunk * side);
            __syncthreads();
            add_values(outputs[chunk], squares);
        }
    }
    store_rows<T>(call, head, first_query, rows, outputs);
}

bool list_configs(const wg_task *task, wg_configs *list, wg_reason *why) {
    const auto &problem = *static_cast<const wg_attention *>(task->problem);
    if (problem.pass != WG_ATTENTION_FWD) {
        return wg_refuse(why, "has only the forward pass");
    }
    if (problem.head_dim > most_chunks * side) {
        return wg_refuse(why, "its head sizes end at %d", most_chunks * side);
    }
    if (int64_t{problem.seq} + problem.kv_seq > INT32_MAX - side) {
        return wg_refuse(why, "seq and kv_seq together end at %d", INT32_MAX - side);
    }
    if (task->device->shared_bytes < static_cast<int64_t>(sizeof(Squares))) {
        return wg_refuse(why, "the card has too little shared memory");
    }
    return wg_add_config(list, 0, "%dx%d", side, side);
}

bool make_plan(const wg_task *task, wg_plan *plan, wg_reason *) {
    const auto &problem = *static_cast<const wg_attention *>(task->problem);
    plan->tiles = wg_ceil_div(problem.seq, side) * problem.batch * problem.heads;
    return true;
}

bool enqueue(const wg_task *task, const wg_plan *plan, const wg_buffers *buffers, wg_reason *why) {
    const auto &problem = *static_cast<const wg_attention *>(task->problem);
    const Launch shape = {dim3(static_cast<unsigned>(plan->tiles)), dim3(threads), sizeof(Squares)};
    return with_float_element(problem.type, why, [&](auto element) {
        using T = typename decltype(element)::In;
        const auto wide =
            problem.head_dim <= 2 * side ? tiled_attention<T, 2> : tiled_attention<T, most_chunks>;
        return launch(problem.head_dim <= side ? tiled_attention<T, 1> : wide, shape, buffers, why,
                      wg_make_attention_call(&problem, buffers), ceil_div(problem.seq, side));
    });
}

} // namespace
} // namespace wg

constexpr wg_variant wg_attention_tiled = [] {
    wg_variant variant = {};
    variant.name = "tiled";
    variant.summary = "fused on the CUDA cores, all in fp32";
    variant.origin = WG_OURS;
    variant.configs = wg::list_configs;
    variant.plan = wg::make_plan;
    variant.launch = wg::enqueue;
    return variant;
}();
