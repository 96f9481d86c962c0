// FlashAttention on the CUDA cores: fp32 throughout, on any card.
//
// Idea     A tile of S accumulates in registers, becomes P through the online softmax, and passes
//          through shared memory into P V, so nothing quadratic reaches global memory.
// Tile     64 queries by 64 keys, and 64 columns of a head at a time.
// Warps    Eight. Sixteen threads share four queries, and each takes four keys or four columns.
// Memory   Three fp32 tiles, 51 KiB: Q, P, and K or V.
// Refuses  The backward pass, and head sizes over 256.
#include "kernels/arch/ptx.cuh"
#include "kernels/attention/params.cuh"
#include "kernels/common/element.cuh"
#include "kernels/common/launch.cuh"

namespace wg {
namespace {

constexpr int tile_size = 64;
constexpr int thread_tile = 4; // of a tile's rows, and of its columns, that a thread has
constexpr int threads_per_row = tile_size / thread_tile; // threads
constexpr int threads = threads_per_row * threads_per_row;
constexpr int max_chunks = 4;

struct alignas(16) Float4 {
    float at[thread_tile];
};

// The spare vector keeps neighbouring rows in different banks.
using SharedTile = Float4[tile_size][threads_per_row + 1];
using ThreadTile = float[thread_tile][thread_tile];

struct SharedStorage {
    SharedTile queries, p, keys;
};

__device__ int thread_row() {
    return static_cast<int>(threadIdx.x) / threads_per_row * thread_tile;
}

__device__ int thread_column() {
    return static_cast<int>(threadIdx.x) % threads_per_row;
}

// With zeros past the head's last row and column.
template <typename T>
__device__ __forceinline__ void load_tile(SharedTile &tile, const wg_attention_params &params,
                                          int operand, int head, int first_row, int first_column) {
    constexpr int rows_at_once = threads / tile_size;
    const wg_head_layout &layout = params.layouts[operand];
    const int row = static_cast<int>(threadIdx.x) / tile_size;
    const int column = static_cast<int>(threadIdx.x) % tile_size;
    const int rows =
        first_column + column < params.problem.head_dim ? layout.rows - first_row - row : 0;
    const T *from = row_of<T>(params, operand, head, first_row + row) + first_column + column;
#pragma unroll
    for (int i = 0; i < tile_size; i += rows_at_once) {
        tile[row + i][column / thread_tile].at[column % thread_tile] =
            i < rows ? static_cast<float>(from[i * layout.strides.row]) : 0.0F;
    }
}

// A thread's keys are `threads_per_row` apart.
__device__ __forceinline__ void gemm_qk(ThreadTile &scores, const SharedStorage &shared,
                                        int columns) {
#pragma unroll 2
    for (int d = 0; d * thread_tile < columns; d++) {
#pragma unroll
        for (int j = 0; j < thread_tile; j++) {
            const Float4 k = shared.keys[thread_column() + threads_per_row * j][d];
#pragma unroll
            for (int i = 0; i < thread_tile * thread_tile; i++) {
                const Float4 q = shared.queries[thread_row() + i / thread_tile][d];
                scores[i / thread_tile][j] += q.at[i % thread_tile] * k.at[i % thread_tile];
            }
        }
    }
}

__device__ __forceinline__ void gemm_pv(ThreadTile &outputs, const SharedStorage &shared) {
#pragma unroll 2
    for (int keys = 0; keys < threads_per_row; keys++) {
#pragma unroll
        for (int key = 0; key < thread_tile; key++) {
            const Float4 v = shared.keys[keys * thread_tile + key][thread_column()];
#pragma unroll
            for (int i = 0; i < thread_tile * thread_tile; i++) {
                const Float4 p = shared.p[thread_row() + i / thread_tile][keys];
                outputs[i / thread_tile][i % thread_tile] += p.at[key] * v.at[i % thread_tile];
            }
        }
    }
}

template <typename Combine> __device__ float reduce_row(float value, const Combine &combine) {
#pragma unroll
    for (int distance = 1; distance < threads_per_row; distance *= 2) {
        value = combine(value, __shfl_xor_sync(full_mask, value, distance));
    }
    return value;
}

// One query's softmax so far. The sum is of this thread's keys only.
struct RowSoftmax {
    float row_max = lowest_score;
    float sum = 0;

    // Writes P for a tile, of whose keys the query sees `visible`. Returns the factor that
    // rescales O.
    __device__ __forceinline__ float step(float (&scores)[thread_tile], float scale, int visible,
                                          Float4 *p) {
        float new_max = row_max;
#pragma unroll
        for (int j = 0; j < thread_tile; j++) {
            scores[j] =
                thread_column() + threads_per_row * j < visible ? scale * scores[j] : -INFINITY;
            new_max = fmaxf(new_max, scores[j]);
        }
        new_max = reduce_row(new_max, [](float a, float b) { return fmaxf(a, b); });
        const float rescale = exp2f(row_max - new_max);
        row_max = new_max;
        sum *= rescale;
#pragma unroll
        for (int j = 0; j < thread_tile; j++) {
            const int key = thread_column() + threads_per_row * j;
            const float probability = exp2f(scores[j] - new_max);
            p[key / thread_tile].at[key % thread_tile] = probability;
            sum += probability;
        }
        return rescale;
    }
};

template <typename T, int Chunks>
__device__ __forceinline__ void store_rows(const wg_attention_params &params, int head,
                                           int first_query, const RowSoftmax (&rows)[thread_tile],
                                           const ThreadTile (&outputs)[Chunks]) {
#pragma unroll
    for (int i = 0; i < thread_tile; i++) {
        const int query = first_query + thread_row() + i;
        const float sum = reduce_row(rows[i].sum, [](float a, float b) { return a + b; });
        if (query >= params.problem.seq) {
            continue;
        }
        if (thread_column() == 0 && lse_of(params) != nullptr) {
            lse_of(params)[head * params.problem.seq + query] =
                ln_2 * (rows[i].row_max + log2f(sum));
        }
        const float normaliser = sum > 0 ? __fdividef(1.0F, sum) : 0.0F;
        T *out = row_of<T>(params, WG_ATTENTION_O, head, query);
#pragma unroll
        for (int j = 0; j < Chunks * thread_tile; j++) {
            const int column =
                j / thread_tile * tile_size + thread_column() * thread_tile + j % thread_tile;
            if (column < params.problem.head_dim) {
                out[column] =
                    static_cast<T>(normaliser * outputs[j / thread_tile][i][j % thread_tile]);
            }
        }
    }
}

// A head's last tile comes first, since under a causal mask it is the longest.
template <typename T, int Chunks>
__global__ void __launch_bounds__(threads, Chunks == 1 ? 2 : 1)
    tiled_attention(const __grid_constant__ wg_attention_params params, int tiles) {
    auto &shared = shared_at<SharedStorage>(dynamic_shared_memory());
    const wg_attention &problem = params.problem;
    const int head = static_cast<int>(blockIdx.x) / tiles;
    const int kv_head = kv_head_of(params, head);
    const int first_query = (tiles - 1 - static_cast<int>(blockIdx.x) % tiles) * tile_size;
    const auto keys_seen = [&](int row) {
        return wg_keys_seen(&problem, min(first_query + row, problem.seq - 1));
    };
    RowSoftmax rows[thread_tile];
    ThreadTile outputs[Chunks] = {};
    for (int key = 0; key < keys_seen(tile_size - 1); key += tile_size) {
        ThreadTile scores = {};
        for (int column = 0; column < problem.head_dim; column += tile_size) {
            __syncthreads();
            if (Chunks > 1 || key == 0) {
                load_tile<T>(shared.queries, params, WG_ATTENTION_Q, head, first_query, column);
            }
            load_tile<T>(shared.keys, params, WG_ATTENTION_K, kv_head, key, column);
            __syncthreads();
            gemm_qk(scores, shared, min(tile_size, problem.head_dim - column));
        }
#pragma unroll
        for (int i = 0; i < thread_tile; i++) {
            const int row = thread_row() + i;
            const float rescale =
                rows[i].step(scores[i], params.scale_log2, keys_seen(row) - key, shared.p[row]);
#pragma unroll
            for (int j = 0; j < Chunks * thread_tile; j++) {
                outputs[j / thread_tile][i][j % thread_tile] *= rescale;
            }
        }
#pragma unroll
        for (int chunk = 0; chunk < Chunks; chunk++) {
            __syncthreads();
            load_tile<T>(shared.keys, params, WG_ATTENTION_V, kv_head, key, chunk * tile_size);
            __syncthreads();
            gemm_pv(outputs[chunk], shared);
        }
    }
    store_rows<T>(params, head, first_query, rows, outputs);
}

bool list_configs(const wg_task *task, wg_configs *list, wg_reason *why) {
    const auto &problem = *static_cast<const wg_attention *>(task->problem);
    if (problem.pass != WG_ATTENTION_FWD) {
        return wg_refuse(why, "has only the forward pass");
    }
    if (problem.head_dim > max_chunks * tile_size) {
        return wg_refuse(why, "its head sizes end at %d", max_chunks * tile_size);
    }
    if (int64_t{problem.seq} + problem.kv_seq > INT32_MAX - tile_size) {
        return wg_refuse(why, "seq and kv_seq together end at %d", INT32_MAX - tile_size);
    }
    if (task->device->shared_bytes < static_cast<int64_t>(sizeof(SharedStorage))) {
        return wg_refuse(why, "the card has too little shared memory");
    }
    return wg_add_config(list, 0, "%dx%d", tile_size, tile_size);
}

bool make_plan(const wg_task *task, wg_plan *plan, wg_reason *) {
    const auto &problem = *static_cast<const wg_attention *>(task->problem);
    plan->tiles = wg_ceil_div(problem.seq, tile_size) * problem.batch * problem.heads;
    return true;
}

bool enqueue(const wg_task *task, const wg_plan *plan, const wg_buffers *buffers, wg_reason *why) {
    const auto &problem = *static_cast<const wg_attention *>(task->problem);
    const Launch shape = {dim3(static_cast<unsigned>(plan->tiles)), dim3(threads),
                          sizeof(SharedStorage)};
    return with_float_element(problem.type, why, [&](auto element) {
        using T = typename decltype(element)::In;
        const auto wide = problem.head_dim <= 2 * tile_size ? tiled_attention<T, 2>
                                                            : tiled_attention<T, max_chunks>;
        return launch(problem.head_dim <= tile_size ? tiled_attention<T, 1> : wide, shape, buffers,
                      why, wg_make_attention_params(&problem, buffers),
                      ceil_div(problem.seq, tile_size));
    });
}

} // namespace
} // namespace wg

constexpr wg_variant wg_attention_tiled = [] {
    wg_variant variant = {};
    variant.name = "tiled";
    variant.summary = "FlashAttention on the CUDA cores, all in fp32";
    variant.origin = WG_OURS;
    variant.configs = wg::list_configs;
    variant.plan = wg::make_plan;
    variant.launch = wg::enqueue;
    return variant;
}();
