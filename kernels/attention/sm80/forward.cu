// FlashAttention-2 on mma.sync, for every card from sm_80 on.
//
// Idea     A tile of S stays in registers, becomes P through the online softmax and is multiplied
//          by V at once, so nothing quadratic reaches memory. V loads during Q K^T, and the next K
//          during P V.
// Tile     64 or 128 queries by 64 keys.
// Warps    Four, each with its own queries: they share K and V, and exchange nothing.
// Memory   Q, K and V once each: 64 KiB at most.
// Refuses  Rows that are not 16-byte aligned, and head sizes over 128.
#include "kernels/attention/forward.h"
#include "kernels/attention/instance.cuh"
#include "kernels/attention/online_softmax.cuh"
#include "kernels/attention/sm80/warp_gemm.cuh"
#include "kernels/common/launch.cuh"

namespace wg {
namespace {

constexpr int warps = 4;
constexpr int threads = warps * warp_size;

template <typename T, int Dim, int Fragments> struct MmaAttention {
    static constexpr int dim = Dim;
    static constexpr int keys = 64;
    static constexpr int blocks_per_sm = 2;
    using Tiles = WarpGemm<T, Dim, Fragments, keys>;
    static constexpr int row_bytes = Tiles::row_bytes;
    static constexpr int queries = warps * Fragments * fragment_rows;
    static constexpr int k_offset = queries * row_bytes;
    static constexpr int v_offset = k_offset + keys * row_bytes;
    static constexpr int shared_bytes = v_offset + keys * row_bytes;

    __device__ __forceinline__ static void run(const wg_forward_args &args,
                                               const wg_query_tile &tile) {
        const wg_attention_schedule &schedule = args.schedule;
        const int own_row = warp_index() * Fragments * fragment_rows;
        const uint32_t shared = dynamic_shared_memory();
        const auto copy_keys = [&](int offset, int operand, int key) {
            Tiles::template copy<keys, threads>(shared + offset, args.params, operand, tile.kv_head,
                                                key);
        };
        Tiles::template copy<queries, threads>(shared, args.params, WG_ATTENTION_Q, tile.head,
                                               tile.first_query);
        copy_keys(k_offset, WG_ATTENTION_K, 0);
        float outputs[Fragments][Dim / 2] = {};
        OnlineSoftmax softmax[Fragments];
#pragma unroll 1
        for (int key = 0; key < tile.steps * keys; key += keys) {
            cp_async_wait<0>();
            __syncthreads();
            copy_keys(v_offset, WG_ATTENTION_V, key);
            float scores[Fragments][keys / 2] = {};
            Tiles::gemm_qk(scores, shared + own_row * row_bytes, shared + k_offset);
            cp_async_wait<0>();
            __syncthreads();
            if (key + keys < tile.steps * keys) {
                copy_keys(k_offset, WG_ATTENTION_K, key + keys);
            }
            uint32_t p[Fragments][keys / 16][4];
#pragma unroll
            for (int fragment = 0; fragment < Fragments; fragment++) {
                mask_scores(scores[fragment], schedule,
                            tile.first_query + own_row + fragment * fragment_rows, key);
                softmax[fragment]
                    .step(scores[fragment], args.params.scale_log2)
                    .apply_if_any(outputs[fragment]);
                pack_operand_a<T>(p[fragment], scores[fragment]);
            }
            Tiles::gemm_pv(outputs, p, shared + v_offset);
        }
        finish(args.params, tile, softmax, outputs);
    }

    // Recomputes its addresses, since the main loop has no registers to keep them in.
    __device__ __forceinline__ static void finish(const wg_attention_params &params,
                                                  const wg_query_tile &tile,
                                                  const OnlineSoftmax (&softmax)[Fragments],
                                                  float (&outputs)[Fragments][Dim / 2]) {
        const int own_row = warp_index() * Fragments * fragment_rows;
        const uint32_t shared = dynamic_shared_memory();
        const wg_output out = head_output(params, WG_ATTENTION_O, tile.head);
#pragma unroll
        for (int fragment = 0; fragment < Fragments; fragment++) {
            const int query = tile.first_query + own_row + fragment * fragment_rows;
            softmax[fragment].store_lse(params, tile.head, query);
            softmax[fragment].normalisers().apply(outputs[fragment]);
            Tiles::store(outputs[fragment], shared + own_row * row_bytes, out, {0, query, 0});
        }
    }
};

template <typename T, int Dim, int Fragments>
__global__ void __launch_bounds__(threads)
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
    Launch shape;
    shape.grid = args.schedule.units * (args.schedule.causal ? 2 : 1);
    shape.block = threads;
    shape.shared_bytes = MmaAttention<T, Dim, Fragments>::shared_bytes;
    shape.pdl = true;
    return launch(mma_attention<T, Dim, Fragments>, shape, buffers, why, args);
}

template <typename T, HeadDim Dim, TileQueries Queries>
constexpr wg_attention_kernel instance() noexcept {
    constexpr int dim = static_cast<int>(Dim);
    constexpr int fragments = static_cast<int>(Queries) / (warps * fragment_rows);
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
        wg::instance<T, HeadDim{128}, TileQueries{64}>()

const wg_attention_kernel wg_forward_mma[] = {WG_INSTANCES(wg::fp16), WG_INSTANCES(wg::bf16), {}};
