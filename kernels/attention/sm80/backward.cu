// FlashAttention's backward pass on mma.sync, for every card from sm_80 on.
//
// Idea     One kernel keeps a tile of keys and streams the queries, for dK and dV; another keeps a
//          tile of queries and streams the keys, for dQ. Both recompute S and dP, which makes seven
//          GEMMs of five, but there are no atomics, so the result is deterministic.
// Tile     64 resident rows by 16 to 64 streamed ones. A warp holds up to 128 columns of dK and
//          dV, so wider heads take two blocks, which both compute S and dP.
// Warps    Four, each with 16 of the resident rows. Eight for rows over 512 bytes.
// Memory   Two resident tiles, and two stages of two streamed ones: 97 KiB up to 512-byte rows,
//          and 209 KiB beyond.
// Refuses  Rows over 1024 bytes: head sizes over 512, or 256 in fp32.
#include <algorithm>

#include "kernels/attention/instance.cuh"
#include "kernels/attention/sm80/warp_gemm.cuh"
#include "kernels/attention/softmax_backward.cuh"

namespace wg {
namespace {

constexpr int resident_rows = 64;

// Tiles come in pairs: an operand of S (Q or K), followed by one of dP (dO or V).
template <typename T, int Dim> struct BackwardTiles {
    static constexpr int streamed_rows = std::max<int>(16, 8192 / (Dim * sizeof(T)));
    using Warps = WarpLayout<T, Dim>;
    static constexpr int threads = Warps::threads;
    static constexpr int dkdv_columns = std::min(Warps::columns, 128);
    static constexpr int dim = Dim;
    static constexpr int queries = streamed_rows;
    static constexpr int keys = resident_rows;
    static constexpr int blocks_per_sm = 2 / Warps::halves;
    using Tiles = WarpGemm<T, Dim, 1, streamed_rows>;
    using Scores = typename Tiles::Scores;
    using OperandA = typename Tiles::OperandA;

    static constexpr int resident_bytes = resident_rows * Tiles::row_bytes;
    static constexpr int streamed_bytes = streamed_rows * Tiles::row_bytes;
    static constexpr int stat_bytes = streamed_rows * sizeof(float);
    static constexpr int stats_offset = 2 * resident_bytes + 4 * streamed_bytes;
    static constexpr int exchange_offset = stats_offset + 4 * stat_bytes;
    static constexpr int exchange_bytes = Warps::template exchange_bytes<streamed_rows / 2>;
    static constexpr int shared_bytes = exchange_offset + 2 * exchange_bytes;

    __device__ static uint32_t resident_fragment() {
        return dynamic_shared_memory() + Warps::row_warp() * fragment_rows * Tiles::row_bytes;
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
                                                        wg_query_step step) {
        const auto [head, query] = step;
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

    __device__ __forceinline__ static void compute_s_and_dp(Scores &scores, Scores &dp, int stage,
                                                            int head_dim) {
        const uint32_t a = resident_fragment() + Warps::first_byte();
        const uint32_t b = streamed(stage) + Warps::first_byte();
        Tiles::gemm_qk(scores, a, b, Warps::columns_within(head_dim));
        Tiles::gemm_qk(dp, a + resident_bytes, b + streamed_bytes, Warps::columns_within(head_dim));
        if constexpr (Warps::halves == 2) {
            const uint32_t exchange = dynamic_shared_memory() + exchange_offset;
            Warps::publish(scores[0], exchange);
            Warps::publish(dp[0], exchange + exchange_bytes);
            __syncthreads();
            Warps::gather(scores[0], exchange);
            Warps::gather(dp[0], exchange + exchange_bytes);
        }
    }

    // Stages through the warp's resident rows, which it no longer needs.
    template <int Count>
    __device__ __forceinline__ static void store(float (&acc)[1][Count], float factor,
                                                 const wg_output &out, int row, int column) {
        RowScale{{factor, factor}}.apply(acc[0]);
        Tiles::store(acc[0], Warps::slot_in(resident_fragment()), out, {0, row, column});
    }
};

template <typename T, int Dim>
__device__ __forceinline__ void compute_dkdv(const wg_backward_args &args,
                                             const wg_key_tile &tile) {
    using S = BackwardTiles<T, Dim>;
    const wg_attention_params &params = args.params;

    const int first_key = tile.first_key + S::Warps::row_warp() * fragment_rows;
    const int first_column =
        S::Warps::first_column() +
        (S::dkdv_columns == S::Warps::columns ? 0 : static_cast<int>(blockIdx.y) * S::dkdv_columns);
    const int head_dim = params.problem.head_dim;
    const auto queries_of = [&](int step) {
        return wg_query_step_of(&args.schedule, tile.kv_head, step);
    };
    S::template copy_pair<resident_rows>(dynamic_shared_memory(), params, true, tile.kv_head,
                                         tile.first_key);
    S::copy_queries(args, 0, queries_of(tile.step));
    float dk[1][S::dkdv_columns / 2] = {};
    float dv[1][S::dkdv_columns / 2] = {};
#pragma unroll 1
    for (int step = tile.step, stage = 0; step != tile.end_step; step++, stage ^= 1) {
        cp_async_wait<0>();
        __syncthreads();
        if (step + 1 != tile.end_step) {
            S::copy_queries(args, stage ^ 1, queries_of(step + 1));
        }
        typename S::Scores scores = {};
        typename S::Scores dp = {};
        S::compute_s_and_dp(scores, dp, stage, head_dim);
        mask_queries(scores[0], args, first_key, queries_of(step).first_query);
        typename S::OperandA p;
        typename S::OperandA ds;
#pragma unroll
        for (int i = 0; i < S::streamed_rows / 16; i++) {
            RowStats::load(S::row_stats(stage), S::row_stats(stage) + S::stat_bytes, i)
                .template apply<T>(p[0][i], ds[0][i], &scores[0][8 * i], &dp[0][8 * i],
                                   params.scale_log2);
        }
        S::Tiles::gemm_pv(dv, p, S::streamed(stage) + S::streamed_bytes, first_column, head_dim);
        S::Tiles::gemm_pv(dk, ds, S::streamed(stage), first_column, head_dim);
    }
    if (tile.slot >= 0) {
        const int box = first_column / packed_columns;
        store_partial(dk[0],
                      partial_subtile(args, tile.slot, WG_ATTENTION_DK, S::Warps::row_warp(), box));
        store_partial(dv[0],
                      partial_subtile(args, tile.slot, WG_ATTENTION_DV, S::Warps::row_warp(), box));
        return;
    }
    S::store(dk, params.scale, head_output<T>(params, WG_ATTENTION_DK, tile.kv_head), first_key,
             first_column);
    S::store(dv, 1, head_output<T>(params, WG_ATTENTION_DV, tile.kv_head), first_key, first_column);
}

template <typename T, int Dim>
__device__ __forceinline__ void compute_dq(const wg_backward_args &args,
                                           const wg_attention_schedule &schedule,
                                           const wg_query_tile &tile) {
    using S = BackwardTiles<T, Dim>;
    const wg_attention_params &params = args.params;

    const int first_query = tile.first_query + S::Warps::row_warp() * fragment_rows;
    S::template copy_pair<resident_rows>(dynamic_shared_memory(), params, false, tile.head,
                                         tile.first_query);
    S::template copy_pair<S::streamed_rows>(S::streamed(0), params, true, tile.kv_head, 0);
    const int head_dim = params.problem.head_dim;
    const QueryStats stats(args.workspace, tile.head, first_query);
    float dq[1][S::Warps::columns / 2] = {};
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
        typename S::Scores dp = {};
        S::compute_s_and_dp(scores, dp, step % 2, head_dim);
        mask_scores(scores[0], schedule, first_query, step * S::streamed_rows);
        typename S::OperandA ds;
        stats.compute_ds<T>(ds[0], scores[0], dp[0], params.scale_log2);
        S::Tiles::gemm_pv(dq, ds, keys, S::Warps::first_column(), head_dim);
    }
    S::store(dq, params.scale, head_output<T>(params, WG_ATTENTION_DQ, tile.head), first_query,
             S::Warps::first_column());
}

template <typename T, int Dim>
__global__ void __launch_bounds__(WarpLayout<T, Dim>::threads)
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
__global__ void __launch_bounds__(WarpLayout<T, Dim>::threads,
                                  sizeof(T) == 4 ? BackwardTiles<T, Dim>::blocks_per_sm
                                                 : 0) // or fp32 spills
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
    using S = BackwardTiles<T, Dim>;
    const wg_attention_schedule by_queries =
        wg_schedule_attention(&args.params.problem, resident_rows, S::streamed_rows, INT32_MAX);
    const Launch keys =
        launch_shape<S>(dim3(args.schedule.workers, S::Warps::columns / S::dkdv_columns));
    const Launch queries = launch_shape<S>(by_queries.workers);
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

#define WG_INSTANCES(T)                                                                            \
    wg::instance<T, HeadDim{64}>(), wg::instance<T, HeadDim{128}>(), wg::instance<T, HeadDim{256}>()

const wg_attention_kernel wg_backward_mma[] = {
    WG_INSTANCES(wg::fp16), wg::instance<wg::fp16, HeadDim{512}>(),
    WG_INSTANCES(wg::bf16), wg::instance<wg::bf16, HeadDim{512}>(),
    WG_INSTANCES(float),    {}};
