// Fused attention on mma.sync, for every card from sm_80 on.
//
// Idea     The scores of one tile of keys stay in registers, become weights through the online
//          softmax and are multiplied by V at once, so nothing quadratic reaches memory. V loads
//          during the first product, and the next K during the second.
// Tile     64 or 128 queries by 64 keys.
// Warps    Four, each with its own queries: they share K and V, and exchange nothing.
// Memory   Q, K and V once each: 64 KiB at most.
// Refuses  Nothing itself. Heads must be whole vectors.
#include "kernels/attention/forward.h"
#include "kernels/attention/online_softmax.cuh"
#include "kernels/attention/sm80/warp_tiles.cuh"
#include "kernels/common/launch.cuh"

namespace wg {
namespace {

constexpr int warps = 4;
constexpr int threads = warps * warp_size;
constexpr int keys = 64;

template <typename T, int Dim, int Slabs> struct MmaAttention {
    using Tiles = MmaSlabs<T, Dim, Slabs, keys>;
    static constexpr int row_bytes = Tiles::row_bytes;
    static constexpr int queries = warps * Slabs * fragment_rows;
    static constexpr int k_offset = queries * row_bytes;
    static constexpr int v_offset = k_offset + keys * row_bytes;
    static constexpr int shared_bytes = v_offset + keys * row_bytes;

    __device__ __forceinline__ static void run(const wg_attention_job &job,
                                               const wg_query_tile &tile) {
        const wg_attention_schedule &schedule = job.schedule;
        const int own_row = warp_index() * Slabs * fragment_rows;
        const uint32_t shared = dynamic_shared_memory();
        const auto copy_keys = [&](int offset, int operand, int key) {
            Tiles::template copy<keys, threads>(shared + offset, job.call, operand, tile.key_head,
                                                key);
        };
        Tiles::template copy<queries, threads>(shared, job.call, WG_ATTENTION_Q, tile.head,
                                               tile.first_query);
        copy_keys(k_offset, WG_ATTENTION_K, 0);
        float outputs[Slabs][Dim / 2] = {};
        OnlineSoftmax softmax[Slabs];
#pragma unroll 1
        for (int key = 0; key < tile.steps * keys; key += keys) {
            cp_async_wait<0>();
            __syncthreads();
            copy_keys(v_offset, WG_ATTENTION_V, key);
            float scores[Slabs][keys / 2] = {};
            Tiles::score(scores, shared + own_row * row_bytes, shared + k_offset);
            cp_async_wait<0>();
            __syncthreads();
            if (key + keys < tile.steps * keys) {
                copy_keys(k_offset, WG_ATTENTION_K, key + keys);
            }
            uint32_t weights[Slabs][keys / 16][4];
#pragma unroll
            for (int slab = 0; slab < Slabs; slab++) {
                mask_scores(scores[slab], schedule,
                            tile.first_query + own_row + slab * fragment_rows, key);
                softmax[slab]
                    .weigh(scores[slab], job.call.binary_scale)
                    .apply_if_any(outputs[slab]);
                pack_weights<T>(weights[slab], scores[slab]);
            }
            Tiles::mix(outputs, weights, shared + v_offset);
        }
        finish(job.call, tile, softmax, outputs);
    }

    // Works out its places anew, since the loop has no registers to keep them in.
    __device__ __forceinline__ static void finish(const wg_attention_call &call,
                                                  const wg_query_tile &tile,
                                                  const OnlineSoftmax (&softmax)[Slabs],
                                                  float (&outputs)[Slabs][Dim / 2]) {
        const int own_row = warp_index() * Slabs * fragment_rows;
        const uint32_t shared = dynamic_shared_memory();
        const wg_output out = head_output(call, WG_ATTENTION_O, tile.head);
#pragma unroll
        for (int slab = 0; slab < Slabs; slab++) {
            const int query = tile.first_query + own_row + slab * fragment_rows;
            softmax[slab].save(call, tile.head, query);
            softmax[slab].normalisers().apply(outputs[slab]);
            Tiles::store(outputs[slab], shared + own_row * row_bytes, out, {0, query, 0});
        }
    }
};

template <typename T, int Dim, int Slabs>
__global__ void __launch_bounds__(threads)
    mma_attention(const __grid_constant__ wg_attention_job job) {
    // A block takes one tile. A causal unit has two, and so two blocks.
    const int block = static_cast<int>(blockIdx.x);
    const bool paired = job.schedule.causal;
    wg_query_tile tile = wg_before_first_tile(&job.schedule, paired ? block / 2 : block);
    pdl_wait();
    wg_next_query_tile(&job.schedule, &tile);
    if (!paired || block % 2 == 0 || wg_next_query_tile(&job.schedule, &tile)) {
        MmaAttention<T, Dim, Slabs>::run(job, tile);
    }
}

template <typename T, int Dim, int Slabs>
bool launch_attention(const wg_attention_job *job, const wg_buffers *buffers, wg_reason *why) {
    Launch shape;
    shape.grid = job->schedule.units * (job->schedule.causal ? 2 : 1);
    shape.block = threads;
    shape.shared_bytes = MmaAttention<T, Dim, Slabs>::shared_bytes;
    shape.pdl = true;
    return launch(mma_attention<T, Dim, Slabs>, shape, buffers, why, *job);
}

template <typename T, int Dim, int Slabs> constexpr wg_attention_kernel instance() noexcept {
    using Kernel = MmaAttention<T, Dim, Slabs>;
    return {Dim, Kernel::queries, keys, 2, Kernel::shared_bytes, launch_attention<T, Dim, Slabs>};
}

} // namespace
} // namespace wg

#define WG_INSTANCES(T)                                                                            \
    {                                                                                              \
        wg::instance<T, 64, 2>(), wg::instance<T, 64, 1>(), wg::instance<T, 128, 2>(),             \
            wg::instance<T, 128, 1>(), {}                                                          \
    }

const wg_attention_kernel wg_attention_mma_fp16[] = WG_INSTANCES(wg::fp16);
const wg_attention_kernel wg_attention_mma_bf16[] = WG_INSTANCES(wg::bf16);
