// Attention for a few queries on a long cache, where all the time goes on reading K and V once.
//
// Idea     The queries of the heads that share a key head are the rows of one tile, so the cache is
//          read once for all of them. Its keys are split among blocks until every SM has some. Each
//          warp then streams chunks through a ring of its own, and meets no other until the end.
//          Warps are blended in shared memory and splits by a second kernel, both in a fixed order.
// Tile     16 rows by a chunk of 16 or 32 keys.
// Warps    Up to eight, which take a split's chunks in turn.
// Memory   The tile of Q, and three chunks of K and V for each warp: 24 KiB, or 48 at head size
// 256. Refuses  Nothing itself. Heads must be whole vectors.
#include "kernels/attention/decode.h"
#include "kernels/attention/online_softmax.cuh"
#include "kernels/attention/sm80/warp_tiles.cuh"
#include "kernels/common/launch.cuh"

namespace wg {
namespace {

constexpr int stages = 3;
constexpr int blend_threads = 128;
constexpr int blend_lanes = 8; // that share the splits of one Blend

// Four columns of a query's output, over the keys of the parts added so far.
struct Blend {
    float4 sum = {0, 0, 0, 0};
    float top = lowest_score;
    float weight = 0; // like `sum`, in units of 2^top

    __device__ void add(float4 more, float more_top, float more_weight = 1) {
        const float next = fmaxf(top, more_top);
        const float mine = exp2_fast(top - next);
        const float theirs = exp2_fast(more_top - next);
        sum = {sum.x * mine + more.x * theirs, sum.y * mine + more.y * theirs,
               sum.z * mine + more.z * theirs, sum.w * mine + more.w * theirs};
        weight = weight * mine + more_weight * theirs;
        top = next;
    }
    __device__ void add_lane(int distance) {
        const auto other = [&](float value) { return __shfl_xor_sync(full_mask, value, distance); };
        add({other(sum.x), other(sum.y), other(sum.z), other(sum.w)}, other(top), other(weight));
    }
    __device__ float4 output() const {
        const float share = weight == 0.0F ? 0.0F : __fdividef(1.0F, weight);
        return {sum.x * share, sum.y * share, sum.z * share, sum.w * share};
    }
    __device__ float log_sum() const {
        return top + __log2f(weight);
    }
};

// `query` counts across all heads.
__device__ void store_output(const wg_decode_job &job, const Blend &blend, int query, int column) {
    const wg_division head = wg_divide(query, job.seq);
    const wg_dtype type = job.call.problem.type;
    const float4 out = blend.output();
    *reinterpret_cast<uint2 *>(
        row_of<uint16_t>(job.call, WG_ATTENTION_O, head.quotient, head.remainder) +
        column) = {pack_pair(type, out.x, out.y), pack_pair(type, out.z, out.w)};
    if (column == 0 && stats_of(job.call) != nullptr) {
        stats_of(job.call)[query] = ln_2 * blend.log_sum();
    }
}

__device__ void store_split(const wg_decode_job &job, const Blend &blend, int query, int split,
                            int column) {
    const int64_t part = int64_t{query} * job.splits.value + split;
    *reinterpret_cast<float4 *>(job.outputs + part * job.call.problem.head_dim + column) =
        blend.output();
    if (column == 0) {
        job.log_sums[part] = blend.log_sum();
    }
}

template <typename T, int Dim> class Decoder {
  public:
    static constexpr int keys = Dim <= 64 ? 32 : 16;
    using Tiles = MmaSlabs<T, Dim, 1, keys>;
    static constexpr int chunk_bytes = keys * Tiles::row_bytes;
    static constexpr int block_bytes = WG_DECODE_ROWS * Tiles::row_bytes;
    static constexpr int warp_bytes = stages * 2 * chunk_bytes;

    // Tiles that read the same keys are neighbours, so that the later ones find them in L2.
    __device__ explicit Decoder(const wg_decode_job &job) : job_(job), warp_(warp_index()) {
        const wg_division tile = wg_divide(static_cast<int>(blockIdx.x), job.tiles);
        const wg_division split = wg_divide(tile.quotient, job.splits);
        key_head_ = split.quotient;
        split_ = split.remainder;
        first_query_ = key_head_ * job.rows + tile.remainder * WG_DECODE_ROWS;
        rows_ = min(int{WG_DECODE_ROWS}, job.rows - tile.remainder * WG_DECODE_ROWS);
        const wg_division even = wg_divide(job.chunks, job.splits);
        first_chunk_ = split_ * even.quotient + min(split_, even.remainder);
        end_chunk_ = first_chunk_ + even.quotient + (split_ < even.remainder ? 1 : 0);
    }

    __device__ __forceinline__ void run() {
        pdl_wait();
        int chunk = first_chunk_ + warp_;
        copy_queries();
#pragma unroll
        for (int stage = 0; stage < stages; stage++) {
            fetch(chunk + stage * job_.warps, stage);
        }
        cp_async_wait<2 * stages>();
        __syncthreads();
#pragma unroll 1
        for (int stage = 0; chunk < end_chunk_; chunk += job_.warps) {
            cp_async_wait<2 * (stages - 1)>();
            __syncwarp();
            attend(chunk * keys, slot(stage));
            __syncwarp();
            fetch(chunk + stages * job_.warps, stage);
            stage = stage == stages - 1 ? 0 : stage + 1;
        }
        cp_async_wait<0>();
        leave_part();
        __syncthreads();
        blend_warps();
    }

  private:
    // What a warp leaves in its ring. The padding spreads a slab's rows over the banks.
    struct Part {
        alignas(16) float outputs[WG_DECODE_ROWS][Dim + 8];
        float log_sums[WG_DECODE_ROWS];
    };
    static_assert(sizeof(Part) <= warp_bytes);

    __device__ static uint32_t ring_of(int warp) {
        return dynamic_shared_memory() + block_bytes + warp * warp_bytes;
    }
    __device__ uint32_t slot(int stage) const {
        return ring_of(warp_) + stage * 2 * chunk_bytes;
    }

    __device__ void copy_queries() const {
        constexpr int vectors = Tiles::row_bytes / WG_VECTOR_BYTES;
#pragma unroll 1
        for (int i = static_cast<int>(threadIdx.x); i < WG_DECODE_ROWS * vectors;
             i += job_.warps * warp_size) {
            const int row = i / vectors;
            const int column = i % vectors * 8;
            const bool exists = row < rows_ && column < job_.call.problem.head_dim;
            const wg_division head = wg_divide(first_query_ + (exists ? row : 0), job_.seq);
            cp_async(dynamic_shared_memory() + swizzled<Tiles::row_bytes>(row, 2 * column),
                     row_of<uint16_t>(job_.call, WG_ATTENTION_Q, head.quotient, head.remainder) +
                         (exists ? column : 0),
                     exists ? WG_VECTOR_BYTES : 0);
        }
        cp_async_commit();
    }

    // Always commits two groups.
    __device__ __forceinline__ void fetch(int chunk, int stage) const {
        if (chunk < end_chunk_) {
            Tiles::template copy<keys, warp_size>(slot(stage), job_.call, WG_ATTENTION_K, key_head_,
                                                  chunk * keys);
            Tiles::template copy<keys, warp_size>(slot(stage) + chunk_bytes, job_.call,
                                                  WG_ATTENTION_V, key_head_, chunk * keys);
        } else {
            cp_async_commit();
            cp_async_commit();
        }
    }

    __device__ __forceinline__ void attend(int first_key, uint32_t chunk) {
        const wg_attention &problem = job_.call.problem;
        float scores[1][keys / 2] = {};
        Tiles::score(scores, dynamic_shared_memory(), chunk);
        if (first_key + keys > wg_keys_seen(&problem, 0)) {
            const int lane = read_laneid();
#pragma unroll
            for (int row = 0; row < 2; row++) {
                const int tile_row = min(lane / 4 + 8 * row, rows_ - 1);
                const int query = wg_divide(first_query_ + tile_row, job_.seq).remainder;
                keep_keys(scores[0], lane, row, wg_keys_seen(&problem, query) - first_key);
            }
        }
        softmax_.weigh(scores[0], job_.call.binary_scale).apply_if_any(outputs_[0]);
        uint32_t weights[1][keys / 16][4];
        pack_weights<T>(weights[0], scores[0]);
        Tiles::mix(outputs_, weights, chunk + chunk_bytes);
    }

    __device__ __forceinline__ void leave_part() {
        Part &part = shared_at<Part>(ring_of(warp_));
        const int lane = read_laneid();
        softmax_.normalisers().apply(outputs_[0]);
#pragma unroll
        for (int i = 0; i < Dim / 2; i += 2) {
            *reinterpret_cast<float2 *>(
                &part.outputs[lane / 4 + i / 2 % 2 * 8][i / 4 * 8 + lane % 4 * 2]) = {
                outputs_[0][i], outputs_[0][i + 1]};
        }
#pragma unroll
        for (int row = 0; row < 2; row++) {
            const float log_sum = softmax_.log_sum(row);
            if (lane % 4 == 0) {
                part.log_sums[lane / 4 + 8 * row] = log_sum;
            }
        }
    }

    __device__ __forceinline__ void blend_warps() const {
#pragma unroll 1
        for (int i = 4 * static_cast<int>(threadIdx.x); i < rows_ * Dim;
             i += 4 * job_.warps * warp_size) {
            const int row = i / Dim;
            const int column = i % Dim;
            if (column >= job_.call.problem.head_dim) {
                continue;
            }
            Blend blend;
#pragma unroll 2
            for (int warp = 0; warp < job_.warps; warp++) {
                const Part &part = shared_at<Part>(ring_of(warp));
                blend.add(*reinterpret_cast<const float4 *>(&part.outputs[row][column]),
                          part.log_sums[row]);
            }
            if (job_.splits.value == 1) {
                store_output(job_, blend, first_query_ + row, column);
            } else {
                store_split(job_, blend, first_query_ + row, split_, column);
            }
        }
    }

    const wg_decode_job &job_;
    int warp_;
    int key_head_ = 0, split_ = 0;
    int first_query_ = 0, rows_ = 0; // queries count across all heads
    int first_chunk_ = 0, end_chunk_ = 0;
    OnlineSoftmax softmax_;
    float outputs_[1][Dim / 2] = {};
};

template <typename T, int Dim>
__global__ void __launch_bounds__(WG_DECODE_MOST_WARPS *warp_size, 1)
    decode_attention(const __grid_constant__ wg_decode_job job) {
    Decoder<T, Dim>(job).run();
}

// Blocks go across the queries in x, and along a head in y.
__global__ void __launch_bounds__(blend_threads)
    blend_splits(const __grid_constant__ wg_decode_job job) {
    const int query = static_cast<int>(blockIdx.x);
    const int column = static_cast<int>(blockIdx.y * blend_threads + threadIdx.x) / blend_lanes * 4;
    const int own = lane_index() % blend_lanes;
    const int size = job.call.problem.head_dim;
    const int splits = column < size ? job.splits.value : 0;
    pdl_wait();
    Blend blend;
    // All of a round's loads are issued before any is used.
    constexpr int round = 4;
    for (int first = own; first < splits; first += round * blend_lanes) {
        float4 outputs[round];
        float log_sums[round];
#pragma unroll
        for (int i = 0; i < round; i++) {
            const int split = first + i * blend_lanes;
            const int64_t part = int64_t{query} * splits + min(split, splits - 1);
            outputs[i] =
                __ldcg(reinterpret_cast<const float4 *>(job.outputs + part * size + column));
            log_sums[i] = split < splits ? __ldcg(job.log_sums + part) : -INFINITY;
        }
#pragma unroll
        for (int i = 0; i < round; i++) {
            blend.add(outputs[i], log_sums[i]);
        }
    }
#pragma unroll
    for (int distance = 1; distance < blend_lanes; distance *= 2) {
        blend.add_lane(distance);
    }
    if (own == 0 && column < size) {
        store_output(job, blend, query, column);
    }
}

template <int Dim>
bool launch_decode(const wg_decode_job *job, const wg_buffers *buffers, wg_reason *why) {
    using Sizes = Decoder<bf16, Dim>;
    const wg_attention &problem = job->call.problem;
    Launch shape;
    shape.grid = job->blocks;
    shape.block = job->warps * warp_size;
    shape.shared_bytes = Sizes::block_bytes + job->warps * Sizes::warp_bytes;
    shape.pdl = true;
    Launch blend;
    blend.grid = dim3(problem.batch * problem.kv_heads * job->rows,
                      ceil_div(problem.head_dim / 4 * blend_lanes, blend_threads));
    blend.block = blend_threads;
    blend.pdl = true;
    return launch(problem.type == WG_FP16 ? decode_attention<fp16, Dim>
                                          : decode_attention<bf16, Dim>,
                  shape, buffers, why, *job) &&
           (job->splits.value == 1 || launch(blend_splits, blend, buffers, why, *job));
}

template <int Dim> constexpr wg_decode_kernel instance() noexcept {
    using Sizes = Decoder<bf16, Dim>;
    return {Dim, Sizes::keys, Sizes::block_bytes, Sizes::warp_bytes, launch_decode<Dim>};
}

} // namespace
} // namespace wg

const wg_decode_kernel wg_decode_kernels[] = {
    wg::instance<64>(), wg::instance<128>(), wg::instance<256>(), {}};
