// Attention's backward pass on mma.sync, for every card from sm_80 on.
//
// Idea     One kernel takes a tile of keys through the queries for dK and dV, and another a tile of
//          queries through the keys for dQ. Both recompute the weights, which makes seven products
//          of five; but no sum is shared, so the result is the same on every run.
// Tile     64 rows of its own, by 64 of the other side's, or 32 at head size 128.
// Warps    Four, each with 16 of the block's rows.
// Memory   Its own two tiles, and two stages of the other side's two: 65 KiB at most.
// Refuses  Nothing itself. Heads must be whole vectors.
#include "kernels/attention/sm80/warp_tiles.cuh"
#include "kernels/attention/softmax_backward.cuh"
#include "kernels/common/launch.cuh"

namespace wg {
namespace {

constexpr int warps = 4;
constexpr int threads = warps * warp_size;
constexpr int own_rows = warps * fragment_rows;

// Each side has a tile for the scores (Q or K), followed by one for the pulls (dO or V).
template <typename T, int Dim> struct Sides {
    static constexpr int met_rows = Dim <= 64 ? 64 : 32;
    using Tiles = MmaSlabs<T, Dim, 1, met_rows>;
    using Slab = float[1][met_rows / 2];
    using Fragments = uint32_t[1][met_rows / 16][4];
    using Accumulators = float[1][Dim / 2];

    static constexpr int own_bytes = own_rows * Tiles::row_bytes;
    static constexpr int met_bytes = met_rows * Tiles::row_bytes;
    static constexpr int term_bytes = met_rows * sizeof(float);
    static constexpr int terms_offset = 2 * own_bytes + 4 * met_bytes;
    static constexpr int shared_bytes = terms_offset + 4 * term_bytes;

    __device__ static uint32_t own_slab() {
        return dynamic_shared_memory() + warp_index() * fragment_rows * Tiles::row_bytes;
    }
    __device__ static uint32_t met(int stage) {
        return dynamic_shared_memory() + 2 * own_bytes + stage * 2 * met_bytes;
    }
    // The stats, followed by the means.
    __device__ static uint32_t terms(int stage) {
        return dynamic_shared_memory() + terms_offset + stage * 2 * term_bytes;
    }

    template <int Rows>
    __device__ __forceinline__ static void copy_side(uint32_t to, const wg_attention_call &call,
                                                     bool of_keys, int head, int row) {
        Tiles::template copy<Rows, threads>(to, call, of_keys ? WG_ATTENTION_K : WG_ATTENTION_Q,
                                            head, row);
        Tiles::template copy<Rows, threads>(to + Rows * Tiles::row_bytes, call,
                                            of_keys ? WG_ATTENTION_V : WG_ATTENTION_DO, head, row);
    }

    __device__ __forceinline__ static void copy_queries(const wg_backward_job &job, int stage,
                                                        int head, int query) {
        constexpr int vectors = term_bytes / WG_VECTOR_BYTES;
        const int thread = static_cast<int>(threadIdx.x);
        if (thread < 2 * vectors) {
            const float *from = thread < vectors ? job.terms.stats : job.terms.means;
            cp_async(terms(stage) + thread * WG_VECTOR_BYTES,
                     from + (head * job.terms.padded_seq + query + thread % vectors * 4),
                     WG_VECTOR_BYTES);
        }
        copy_side<met_rows>(met(stage), job.call, false, head, query);
    }

    // `slab` is the warp's own, which it has done with.
    __device__ __forceinline__ static void store(Accumulators &acc, float factor, uint32_t slab,
                                                 const wg_output &out, int row) {
        RowFactors{{factor, factor}}.apply(acc[0]);
        Tiles::store(acc[0], slab, out, {0, row, 0});
    }
};

template <typename T, int Dim>
__device__ __forceinline__ void key_gradients(const wg_backward_job &job, const wg_key_tile &tile) {
    using S = Sides<T, Dim>;
    const wg_attention_call &call = job.call;
    const uint32_t slab = S::own_slab();
    const int first_key = tile.first_key + warp_index() * fragment_rows;
    const int end_head = (tile.key_head + 1) * call.group.value;
    int head = tile.key_head * call.group.value;
    int query = tile.first_query;
    S::template copy_side<own_rows>(dynamic_shared_memory(), call, true, tile.key_head,
                                    tile.first_key);
    S::copy_queries(job, 0, head, query);
    typename S::Accumulators dk = {};
    typename S::Accumulators dv = {};
#pragma unroll 1
    for (int stage = 0; head < end_head; stage ^= 1) {
        const int first_query = query;
        query += S::met_rows;
        if (query >= call.problem.seq) {
            query = tile.first_query;
            head++;
        }
        cp_async_wait<0>();
        __syncthreads();
        if (head < end_head) {
            S::copy_queries(job, stage ^ 1, head, query);
        }
        typename S::Slab scores = {};
        typename S::Slab pulls = {};
        S::Tiles::score(scores, slab, S::met(stage));
        S::Tiles::score(pulls, slab + S::own_bytes, S::met(stage) + S::met_bytes);
        mask_queries(scores[0], job, first_key, first_query);
        typename S::Fragments weights;
        typename S::Fragments slopes;
#pragma unroll
        for (int i = 0; i < S::met_rows / 16; i++) {
            SquareTerms::load(S::terms(stage), S::terms(stage) + S::term_bytes, i)
                .template apply<T>(weights[0][i], slopes[0][i], &scores[0][8 * i], &pulls[0][8 * i],
                                   call.binary_scale);
        }
        S::Tiles::mix(dv, weights, S::met(stage) + S::met_bytes);
        S::Tiles::mix(dk, slopes, S::met(stage));
    }
    S::store(dk, call.scale, slab, head_output(call, WG_ATTENTION_DK, tile.key_head), first_key);
    S::store(dv, 1, slab, head_output(call, WG_ATTENTION_DV, tile.key_head), first_key);
}

template <typename T, int Dim>
__device__ __forceinline__ void query_gradients(const wg_backward_job &job,
                                                const wg_attention_schedule &schedule,
                                                const wg_query_tile &tile) {
    using S = Sides<T, Dim>;
    const wg_attention_call &call = job.call;
    const uint32_t slab = S::own_slab();
    const int first_query = tile.first_query + warp_index() * fragment_rows;
    S::template copy_side<own_rows>(dynamic_shared_memory(), call, false, tile.head,
                                    tile.first_query);
    S::template copy_side<S::met_rows>(S::met(0), call, true, tile.key_head, 0);
    float stats[2];
    float means[2];
#pragma unroll
    for (int row = 0; row < 2; row++) {
        const int at = term_index(job.terms, tile.head, first_query + lane_index() / 4 + 8 * row);
        stats[row] = job.terms.stats[at];
        means[row] = job.terms.means[at];
    }
    typename S::Accumulators dq = {};
#pragma unroll 1
    for (int step = 0; step < tile.steps; step++) {
        const uint32_t keys = S::met(step % 2);
        cp_async_wait<0>();
        __syncthreads();
        if (step + 1 < tile.steps) {
            S::template copy_side<S::met_rows>(S::met((step + 1) % 2), call, true, tile.key_head,
                                               (step + 1) * S::met_rows);
        }
        typename S::Slab scores = {};
        typename S::Slab slopes = {};
        S::Tiles::score(scores, slab, keys);
        S::Tiles::score(slopes, slab + S::own_bytes, keys + S::met_bytes);
        mask_scores(scores[0], schedule, first_query, step * S::met_rows);
#pragma unroll
        for (int i = 0; i < S::met_rows / 2; i++) {
            const float weight =
                exp2_fast(fmaf(scores[0][i], call.binary_scale, -stats[i / 2 % 2]));
            slopes[0][i] = weight * (slopes[0][i] - means[i / 2 % 2]);
        }
        typename S::Fragments fragments;
        pack_weights<T>(fragments[0], slopes[0]);
        S::Tiles::mix(dq, fragments, keys);
    }
    S::store(dq, call.scale, slab, head_output(call, WG_ATTENTION_DQ, tile.head), first_query);
}

template <typename T, int Dim>
__global__ void __launch_bounds__(threads)
    mma_key_gradients(const __grid_constant__ wg_backward_job job) {
    wg_key_tile tile = wg_before_first_keys(&job.schedule, static_cast<int>(blockIdx.x));
    pdl_wait();
#pragma unroll 1
    while (wg_next_key_tile(&job.schedule, &tile)) {
        key_gradients<T, Dim>(job, tile);
        __syncthreads();
    }
}

template <typename T, int Dim>
__global__ void __launch_bounds__(threads)
    mma_query_gradients(const __grid_constant__ wg_backward_job job,
                        const __grid_constant__ wg_attention_schedule schedule) {
    wg_query_tile tile = wg_before_first_tile(&schedule, static_cast<int>(blockIdx.x));
    pdl_wait();
#pragma unroll 1
    while (wg_next_query_tile(&schedule, &tile)) {
        query_gradients<T, Dim>(job, schedule, tile);
        __syncthreads();
    }
}

template <typename T, int Dim>
bool launch_both(const wg_backward_job &job, const wg_buffers *buffers, wg_reason *why) {
    const wg_attention_schedule by_queries =
        wg_schedule_attention(&job.call.problem, own_rows, Sides<T, Dim>::met_rows, INT32_MAX);
    Launch keys;
    keys.grid = job.schedule.mirrored.workers;
    keys.block = threads;
    keys.shared_bytes = Sides<T, Dim>::shared_bytes;
    keys.pdl = true;
    Launch queries = keys;
    queries.grid = by_queries.workers;
    return launch(mma_key_gradients<T, Dim>, keys, buffers, why, job) &&
           launch(mma_query_gradients<T, Dim>, queries, buffers, why, job, by_queries);
}

template <int Dim>
bool launch_backward(const wg_backward_job *job, const wg_buffers *buffers, wg_reason *why) {
    return job->call.problem.type == WG_FP16 ? launch_both<fp16, Dim>(*job, buffers, why)
                                             : launch_both<bf16, Dim>(*job, buffers, why);
}

template <int Dim> constexpr wg_backward_kernel instance() noexcept {
    using S = Sides<bf16, Dim>;
    return {Dim, own_rows, S::met_rows, S::shared_bytes, launch_backward<Dim>};
}

} // namespace
} // namespace wg

const wg_backward_kernel wg_backward_mma[] = {wg::instance<64>(), wg::instance<128>(), {}};
