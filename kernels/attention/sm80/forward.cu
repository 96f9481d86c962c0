// FlashAttention-2 on mma.sync, for every card from sm_80 on.
//
// Idea     A tile of S stays in registers, becomes P through the online softmax and is multiplied
//          by V at once, so nothing quadratic reaches memory. V loads during Q K^T, and the next K
//          during P V.
// Tile     64 or 128 queries by 64 keys, or 32 for rows over 256 bytes. With few tiles,
//          the keys are split among blocks (split-KV).
// Warps    Four, each with its own queries: they share K and V. Eight for rows over 512 bytes.
// Memory   Q, K and V once each: 64 KiB up to 512-byte rows, and 144 KiB beyond.
// Refuses  Rows over 1024 bytes: head sizes over 512, or 256 in fp32.
#include "kernels/attention/forward.h"
#include "kernels/attention/instance.cuh"
#include "kernels/attention/online_softmax.cuh"
#include "kernels/attention/sm80/warp_gemm.cuh"

namespace wg {
namespace {

template <typename T, int Dim, int Fragments> struct MmaAttention {
    static constexpr int dim = Dim;
    static constexpr int keys = Dim * sizeof(T) <= 256 ? 64 : 32;
    using Warps = WarpLayout<T, Dim>;
    static constexpr int threads = Warps::threads;
    static constexpr int columns = Warps::columns;
    static constexpr int blocks_per_sm = 2;
    using Tiles = WarpGemm<T, Dim, Fragments, keys>;
    static constexpr int row_bytes = Tiles::row_bytes;
    static constexpr int queries = Warps::row_warps * Fragments * fragment_rows;
    static constexpr bool can_split = queries == WG_SPLIT_KV_QUERIES;
    static constexpr int k_offset = queries * row_bytes;
    static constexpr int v_offset = k_offset + keys * row_bytes;
    static constexpr int exchange_offset = v_offset + keys * row_bytes;
    static constexpr int shared_bytes = exchange_offset + Warps::template exchange_bytes<keys / 2>;

    // blockIdx.z picks the split.
    __device__ __forceinline__ static void run(const wg_forward_args &args,
                                               const wg_query_tile &tile) {
        const wg_attention_schedule &schedule = args.schedule;
        const int own_row = Warps::row_warp() * Fragments * fragment_rows;
        const uint32_t shared = dynamic_shared_memory();
        const wg_division even = wg_divide(tile.steps, args.split.splits);
        const auto start_of = [&](int split) {
            return (split * even.quotient + min(split, even.remainder)) * keys;
        };
        const int first_key = can_split ? start_of(static_cast<int>(blockIdx.z)) : 0;
        const int end_key =
            can_split ? start_of(static_cast<int>(blockIdx.z) + 1) : tile.steps * keys;
        const auto copy_keys = [&](int offset, int operand, int key) {
            Tiles::template copy<keys, threads>(shared + offset, args.params, operand, tile.kv_head,
                                                key);
        };
        Tiles::template copy<queries, threads>(shared, args.params, WG_ATTENTION_Q, tile.head,
                                               tile.first_query);
        copy_keys(k_offset, WG_ATTENTION_K, first_key);
        float outputs[Fragments][columns / 2] = {};
        OnlineSoftmax softmax[Fragments];
#pragma unroll 1
        for (int key = first_key; key < end_key; key += keys) {
            cp_async_wait<0>();
            __syncthreads();
            copy_keys(v_offset, WG_ATTENTION_V, key);
            float scores[Fragments][keys / 2] = {};
            Tiles::gemm_qk(scores, shared + own_row * row_bytes + Warps::first_byte(),
                           shared + k_offset + Warps::first_byte(),
                           Warps::columns_within(args.params.problem.head_dim));
            Warps::publish(scores[0], shared + exchange_offset);
            cp_async_wait<0>();
            __syncthreads();
            Warps::gather(scores[0], shared + exchange_offset);
            if (key + keys < end_key) {
                copy_keys(k_offset, WG_ATTENTION_K, key + keys);
            }
            typename Tiles::OperandA p;
#pragma unroll
            for (int fragment = 0; fragment < Fragments; fragment++) {
                mask_scores(scores[fragment], schedule,
                            tile.first_query + own_row + fragment * fragment_rows, key);
                softmax[fragment]
                    .step(scores[fragment], args.params.scale_log2)
                    .apply_if_any(outputs[fragment]);
                pack_operand_a<T>(p[fragment], scores[fragment]);
            }
            Tiles::gemm_pv(outputs, p, shared + v_offset, Warps::first_column(),
                           args.params.problem.head_dim);
        }
        cp_async_wait<0>(); // a split may have no steps
        finish(args, tile, softmax, outputs);
    }

    // Recomputes its addresses, since the main loop has no registers to keep them in.
    __device__ __forceinline__ static void finish(const wg_forward_args &args,
                                                  const wg_query_tile &tile,
                                                  const OnlineSoftmax (&softmax)[Fragments],
                                                  float (&outputs)[Fragments][columns / 2]) {
        const int own_row = Warps::row_warp() * Fragments * fragment_rows;
        const uint32_t shared = dynamic_shared_memory();
        const wg_output out = head_output<T>(args.params, WG_ATTENTION_O, tile.head);
#pragma unroll
        for (int fragment = 0; fragment < Fragments; fragment++) {
            const int query = tile.first_query + own_row + fragment * fragment_rows;
            softmax[fragment].normalisers().apply(outputs[fragment]);
            if (can_split && args.split.splits.value > 1) {
                store_split(args, tile.head, query, softmax[fragment], outputs[fragment]);
                continue;
            }
            if (Warps::first_column() == 0) {
                softmax[fragment].store_lse(args.params, tile.head, query);
            }
            Tiles::store(outputs[fragment], Warps::slot_in(shared + own_row * row_bytes), out,
                         {0, query, Warps::first_column()});
        }
    }

    __device__ __forceinline__ static void store_split(const wg_forward_args &args, int head,
                                                       int first_query,
                                                       const OnlineSoftmax &softmax,
                                                       const float (&outputs)[columns / 2]) {
        const wg_attention &problem = args.params.problem;
        const int splits = args.split.splits.value;
        const int64_t first_row = int64_t{head} * problem.seq * splits + blockIdx.z;
        wg_output out = {};
        out.data = args.split.outputs + first_row * problem.head_dim;
        out.pitch = int64_t{splits} * problem.head_dim;
        out.rows = problem.seq;
        out.columns = problem.head_dim;
        const int column = Warps::first_column();
        store_fp32(outputs, out, {0, first_query, column});
        const int lane = read_laneid();
#pragma unroll
        for (int row = 0; row < 2; row++) {
            const float lse = softmax.lse_log2(row);
            const int query = first_query + lane / 4 + 8 * row;
            if (lane % 4 == 0 && query < problem.seq && column == 0) {
                args.split.lse[first_row + int64_t{query} * splits] = lse;
            }
        }
    }
};

template <typename T, int Dim, int Fragments>
__global__ void __launch_bounds__(WarpLayout<T, Dim>::threads)
    mma_attention(const __grid_constant__ wg_forward_args args) {
    // A block takes one tile. A causal unit has two, and so two blocks.
    const int block = static_cast<int>(blockIdx.x);
    const bool paired = args.schedule.causal;
    wg_query_tile tile = wg_before_first_tile(&args.schedule, paired ? block / 2 : block);
    pdl_wait();
    wg_next_query_tile(&args.schedule, &tile);
    if (!paired || block % 2 == 0 || wg_next_query_tile(&args.schedule, &tile)) {
        MmaAttention<T, Dim, Fragments>::run(args, tile);
    }
}

template <typename T, int Dim, int Fragments>
bool launch_attention(const wg_forward_args &args, const wg_buffers *buffers, wg_reason *why) {
    const dim3 grid(args.schedule.units * (args.schedule.causal ? 2 : 1), 1,
                    args.split.splits.value);
    return launch(mma_attention<T, Dim, Fragments>,
                  launch_shape<MmaAttention<T, Dim, Fragments>>(grid), buffers, why, args);
}

template <typename T, HeadDim Dim, TileQueries Queries>
constexpr wg_attention_kernel instance() noexcept {
    constexpr int dim = static_cast<int>(Dim);
    constexpr int fragments =
        static_cast<int>(Queries) / (WarpLayout<T, dim>::row_warps * fragment_rows);
    return describe_kernel<T, MmaAttention<T, dim, fragments>, wg_forward_args,
                           launch_attention<T, dim, fragments>>();
}

} // namespace
} // namespace wg

using wg::HeadDim, wg::TileQueries;

#define WG_INSTANCES(T)                                                                            \
    wg::instance<T, HeadDim{64}, TileQueries{128}>(),                                              \
        wg::instance<T, HeadDim{64}, TileQueries{64}>(),                                           \
        wg::instance<T, HeadDim{128}, TileQueries{128}>(),                                         \
        wg::instance<T, HeadDim{128}, TileQueries{64}>(),                                          \
        wg::instance<T, HeadDim{256}, TileQueries{64}>(),                                          \
        wg::instance<T, HeadDim{512}, TileQueries{64}>()

const wg_attention_kernel wg_forward_mma[] = {WG_INSTANCES(wg::fp16),
                                              WG_INSTANCES(wg::bf16),
                                              wg::instance<float, HeadDim{64}, TileQueries{64}>(),
                                              wg::instance<float, HeadDim{128}, TileQueries{64}>(),
                                              wg::instance<float, HeadDim{256}, TileQueries{64}>(),
                                              {}};
