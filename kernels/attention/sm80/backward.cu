// FlashAttention's backward pass on mma.sync, for every card from sm_80 on.
//
// Idea     One kernel keeps a tile of keys and streams the queries, for dK and dV; another keeps a
//          tile of queries and streams the keys, for dQ. Both recompute S and dP, which makes seven
//          GEMMs of five, but there are no atomics, so the result is deterministic.
// Tile     64 resident rows by 64 streamed ones, or 32 at head size 128.
// Warps    Four, each with 16 of the resident rows.
// Memory   Two resident tiles, and two stages of two streamed ones: 65 KiB at most.
// Refuses  Rows that are not 16-byte aligned, and head sizes over 128.
#include "kernels/attention/instance.cuh"
#include "kernels/attention/sm80/warp_gemm.cuh"
#include "kernels/attention/softmax_backward.cuh"
#include "kernels/common/launch.cuh"

namespace wg {
namespace {

constexpr int warps = 4;
constexpr int threads = warps * warp_size;
constexpr int resident_rows = warps * fragment_rows;

// Tiles come in pairs: an operand of S (Q or K), followed by one of dP (dO or V).
template <typename T, int Dim> struct BackwardTiles {
    static constexpr int streamed_rows = Dim <= 64 ? 64 : 32;
    static constexpr int dim = Dim;
    static constexpr int queries = streamed_rows;
    static constexpr int keys = resident_rows;
    static constexpr int blocks_per_sm = 2;
    using Tiles = WarpGemm<T, Dim, 1, streamed_rows>;
    using Scores = float[1][streamed_rows / 2];
    using OperandA = uint32_t[1][streamed_rows / 16][4];
    using Accumulators = float[1][Dim / 2];

    static constexpr int resident_bytes = resident_rows * Tiles::row_bytes;
    static constexpr int streamed_bytes = streamed_rows * Tiles::row_bytes;
    static constexpr int stat_bytes = streamed_rows * sizeof(float);
    static constexpr int stats_offset = 2 * resident_bytes + 4 * streamed_bytes;
    static constexpr int shared_bytes = stats_offset + 4 * stat_bytes;

    __device__ static uint32_t resident_fragment() {
        return dynamic_shared_memory() + warp_index() * fragment_rows * Tiles::row_bytes;
    }
    __device__ static uint32_t streamed(int stage) {
        return dynamic_shared_memory() + 2 * resident_bytes + stage * 2 * streamed_bytes;
    }
    // LSE, followed by D.
    __device__ static uint32_t row_stats(int stage) {
        return dynamic_shared_memory() + stats_offset + stage * 2 * stat_bytes;
    }

    template <int Rows>
    __device__ __forceinline__ static void copy_pair(uint32_t to, const wg_attention_params &params,
                                                     bool of_keys, int head, int row) {
        Tiles::template copy<Rows, threads>(to, params, of_keys ? WG_ATTENTION_K : WG_ATTENTION_Q,
                                            head, row);
        Tiles::template copy<Rows, threads>(to + Rows * Tiles::row_bytes, params,
                                            of_keys ? WG_ATTENTION_V : WG_ATTENTION_DO, head, row);
    }

    __device__ __forceinline__ static void copy_queries(const wg_backward_args &args, int stage,
                                                        int head, int query) {
        constexpr int vectors = stat_bytes / WG_VECTOR_BYTES;
        const int thread = static_cast<int>(threadIdx.x);
        if (thread < 2 * vectors) {
            const float *from = thread < vectors ? args.workspace.lse : args.workspace.delta;
            cp_async(row_stats(stage) + thread * WG_VECTOR_BYTES,
                     from + (head * args.workspace.padded_seq + query + thread % vectors * 4),
                     WG_VECTOR_BYTES);
        }
        copy_pair<streamed_rows>(streamed(stage), args.params, false, head, query);
    }

    // Stages through `fragment`, the warp's resident rows, which it no longer needs.
    __device__ __forceinline__ static void store(Accumulators &acc, float factor, uint32_t fragment,
                                                 const wg_output &out, int row) {
        RowScale{{factor, factor}}.apply(acc[0]);
        Tiles::store(acc[0], fragment, out, {0, row, 0});
    }
};

template <typename T, int Dim>
__device__ __forceinline__ void compute_dkdv(const wg_backward_args &args,
                                             const wg_key_tile &tile) {
    using S = BackwardTiles<T, Dim>;
    const wg_attention_params &params = args.params;
    const uint32_t fragment = S::resident_fragment();
    const int first_key = tile.first_key + warp_index() * fragment_rows;
    const int end_head = (tile.kv_head + 1) * params.group.value;
    int head = tile.kv_head * params.group.value;
    int query = tile.first_query;
    S::template copy_pair<resident_rows>(dynamic_shared_memory(), params, true, tile.kv_head,
                                         tile.first_key);
    S::copy_queries(args, 0, head, query);
    typename S::Accumulators dk = {};
    typename S::Accumulators dv = {};
#pragma unroll 1
    for (int stage = 0; head < end_head; stage ^= 1) {
        const int first_query = query;
        query += S::streamed_rows;
        if (query >= params.problem.seq) {
            query = tile.first_query;
            head++;
        }
        cp_async_wait<0>();
        __syncthreads();
        if (head < end_head) {
            S::copy_queries(args, stage ^ 1, head, query);
        }
        typename S::Scores scores = {};
        typename S::Scores dp = {};
        S::Tiles::gemm_qk(scores, fragment, S::streamed(stage));
        S::Tiles::gemm_qk(dp, fragment + S::resident_bytes, S::streamed(stage) + S::streamed_bytes);
        mask_queries(scores[0], args, first_key, first_query);
        typename S::OperandA p;
        typename S::OperandA ds;
#pragma unroll
        for (int i = 0; i < S::streamed_rows / 16; i++) {
            RowStats::load(S::row_stats(stage), S::row_stats(stage) + S::stat_bytes, i)
                .template apply<T>(p[0][i], ds[0][i], &scores[0][8 * i], &dp[0][8 * i],
                                   params.scale_log2);
        }
        S::Tiles::gemm_pv(dv, p, S::streamed(stage) + S::streamed_bytes);
        S::Tiles::gemm_pv(dk, ds, S::streamed(stage));
    }
    S::store(dk, params.scale, fragment, head_output(params, WG_ATTENTION_DK, tile.kv_head),
             first_key);
    S::store(dv, 1, fragment, head_output(params, WG_ATTENTION_DV, tile.kv_head), first_key);
}

template <typename T, int Dim>
__device__ __forceinline__ void compute_dq(const wg_backward_args &args,
                                           const wg_attention_schedule &schedule,
                                           const wg_query_tile &tile) {
    using S = BackwardTiles<T, Dim>;
    const wg_attention_params &params = args.params;
    const uint32_t fragment = S::resident_fragment();
    const int first_query = tile.first_query + warp_index() * fragment_rows;
    S::template copy_pair<resident_rows>(dynamic_shared_memory(), params, false, tile.head,
                                         tile.first_query);
    S::template copy_pair<S::streamed_rows>(S::streamed(0), params, true, tile.kv_head, 0);
    float lse[2];
    float delta[2];
#pragma unroll
    for (int row = 0; row < 2; row++) {
        const int at =
            stat_index(args.workspace, tile.head, first_query + lane_index() / 4 + 8 * row);
        lse[row] = args.workspace.lse[at];
        delta[row] = args.workspace.delta[at];
    }
    typename S::Accumulators dq = {};
#pragma unroll 1
    for (int step = 0; step < tile.steps; step++) {
        const uint32_t keys = S::streamed(step % 2);
        cp_async_wait<0>();
        __syncthreads();
        if (step + 1 < tile.steps) {
            S::template copy_pair<S::streamed_rows>(S::streamed((step + 1) % 2), params, true,
                                                    tile.kv_head, (step + 1) * S::streamed_rows);
        }
        typename S::Scores scores = {};
        typename S::Scores ds = {};
        S::Tiles::gemm_qk(scores, fragment, keys);
        S::Tiles::gemm_qk(ds, fragment + S::resident_bytes, keys + S::streamed_bytes);
        mask_scores(scores[0], schedule, first_query, step * S::streamed_rows);
#pragma unroll
        for (int i = 0; i < S::streamed_rows / 2; i++) {
            const float probability =
                exp2_fast(fmaf(scores[0][i], params.scale_log2, -lse[i / 2 % 2]));
            ds[0][i] = probability * (ds[0][i] - delta[i / 2 % 2]);
        }
        typename S::OperandA fragments;
        pack_operand_a<T>(fragments[0], ds[0]);
        S::Tiles::gemm_pv(dq, fragments, keys);
    }
    S::store(dq, params.scale, fragment, head_output(params, WG_ATTENTION_DQ, tile.head),
             first_query);
}

template <typename T, int Dim>
__global__ void __launch_bounds__(threads)
    mma_attention_dkdv(const __grid_constant__ wg_backward_args args) {
    wg_key_tile tile = wg_before_first_keys(&args.schedule, static_cast<int>(blockIdx.x));
    pdl_wait();
#pragma unroll 1
    while (wg_next_key_tile(&args.schedule, &tile)) {
        compute_dkdv<T, Dim>(args, tile);
        __syncthreads();
    }
}

template <typename T, int Dim>
__global__ void __launch_bounds__(threads)
    mma_attention_dq(const __grid_constant__ wg_backward_args args,
                     const __grid_constant__ wg_attention_schedule schedule) {
    wg_query_tile tile = wg_before_first_tile(&schedule, static_cast<int>(blockIdx.x));
    pdl_wait();
#pragma unroll 1
    while (wg_next_query_tile(&schedule, &tile)) {
        compute_dq<T, Dim>(args, schedule, tile);
        __syncthreads();
    }
}

template <typename T, int Dim>
bool launch_both(const wg_backward_args &args, const wg_buffers *buffers, wg_reason *why) {
    const wg_attention_schedule by_queries = wg_schedule_attention(
        &args.params.problem, resident_rows, BackwardTiles<T, Dim>::streamed_rows, INT32_MAX);
    Launch keys;
    keys.grid = args.schedule.mirrored.workers;
    keys.block = threads;
    keys.shared_bytes = BackwardTiles<T, Dim>::shared_bytes;
    keys.pdl = true;
    Launch queries = keys;
    queries.grid = by_queries.workers;
    return launch(mma_attention_dkdv<T, Dim>, keys, buffers, why, args) &&
           launch(mma_attention_dq<T, Dim>, queries, buffers, why, args, by_queries);
}

template <typename T, HeadDim Dim> constexpr wg_attention_kernel instance() noexcept {
    constexpr int dim = static_cast<int>(Dim);
    return describe_kernel<T, BackwardTiles<T, dim>, wg_backward_args, launch_both<T, dim>>();
}

} // namespace
} // namespace wg

using wg::HeadDim;

#define WG_INSTANCES(T) wg::instance<T, HeadDim{64}>(), wg::instance<T, HeadDim{128}>()

const wg_attention_kernel wg_backward_mma[] = {WG_INSTANCES(wg::fp16), WG_INSTANCES(wg::bf16), {}};
