// FlashAttention-3's forward pass on wgmma and TMA.
//
// Idea     The softmax takes at least half as long as the GEMMs, so the two must overlap. Within a
//          warpgroup, the next Q K^T is issued with the previous P V, and the softmax runs during
//          the latter. Between warpgroups, ping-pong puts one's softmax under another's GEMMs. The
//          kernel is persistent, and its pipelines never drain between tiles of queries.
// Tile     64 queries a consumer, by `Keys` keys.
// Warps    0, 1 and 2 are the producers of Q, K and V; from 4 on, two or three consumer warpgroups.
// Memory   Up to 227 KiB: one or two stages of Q, two to four of K and V, and 4 KiB a consumer warp
//          for TMA stores.
// Refuses  Strides that TMA cannot express, pages that are no multiple of 8, and head sizes over
// 256.
#include <algorithm>

#include "kernels/attention/forward.h"
#include "kernels/attention/instance.cuh"
#include "kernels/attention/online_softmax.cuh"
#include "kernels/attention/sm90/pipeline.cuh"

namespace wg {
namespace {

template <int Dim, int Keys, int Consumers, bool Ordered> struct ForwardTraits {
    // Choosing the order as the kernel runs costs the uniform registers, and up to 6% of its speed.
    static constexpr bool is_ordered = Ordered;
    static constexpr int dim = Dim;
    static constexpr int keys = Keys;
    static constexpr int consumers = Consumers;
    static constexpr int queries = Consumers * wgmma_rows;
    static constexpr int threads = (1 + Consumers) * warpgroup_size;
    static constexpr int blocks_per_sm = 1;
    static constexpr int producer_registers = Consumers == 2 ? 24 : 32;
    static constexpr int consumer_registers = Consumers == 2 ? 240 : 160;
    static constexpr int boxes = ceil_div(Dim, box_columns);

    static constexpr int q_bytes = boxes * queries * swizzled_row_bytes;
    static constexpr int kv_bytes = boxes * Keys * swizzled_row_bytes;
    static constexpr int barrier_bytes = 1024;
    static constexpr int q_offset =
        barrier_bytes + Consumers * warps_per_group * StoreBuffer::bytes;
    static constexpr int budget = (227 << 10) - q_offset;
    static constexpr int q_stages = budget >= 2 * q_bytes + 4 * kv_bytes ? 2 : 1;
    static constexpr int kv_stages =
        std::min(max_stages, (budget - q_stages * q_bytes) / (2 * kv_bytes));
    static constexpr int k_offset = q_offset + q_stages * q_bytes;
    static constexpr int v_offset = k_offset + kv_stages * kv_bytes;
    static constexpr int shared_bytes = v_offset + kv_stages * kv_bytes;
    static_assert(kv_stages >= 2);
    static_assert(Keys <= 8 * warp_size, "a lane loads at least 8 keys of a paged cache");
};

template <typename S, int Operand>
using Pipeline =
    std::conditional_t<Operand == WG_ATTENTION_Q,
                       TmaPipeline<S, Operand, S::queries, S::q_stages, S::q_offset>,
                       TmaPipeline<S, Operand, S::keys, S::kv_stages,
                                   Operand == WG_ATTENTION_K ? S::k_offset : S::v_offset>>;

template <typename S>
__device__ __forceinline__ bool next_tile(const wg_forward_args &args, wg_query_tile &tile) {
    if constexpr (S::is_ordered) {
        return wg_next_ordered_tile(&args.schedule, &args.order, static_cast<int>(blockIdx.x),
                                    &tile);
    } else {
        return wg_next_query_tile(&args.schedule, &tile);
    }
}

// A whole warp produces a paged K or V, so that a tile's pages are looked up together. TMA sees
// each head of each page as a plane, and fills a box outside them with zeros. The last page's
// unused rows are loaded too, and get a weight of 0, so they must be finite.
template <typename S, int Operand> __device__ void produce_pages(const wg_forward_args &args) {
    const wg_paging &paging = args.params.paging;
    const int row = lane_index() * args.key_box_rows;
    Pipeline<S, Operand> pipeline;
    pdl_wait();
    wg_query_tile tile = wg_before_first_tile(&args.schedule, static_cast<int>(blockIdx.x));
    while (next_tile<S>(args, tile)) {
        const int keys = row < S::keys ? args.params.mask.kv_seq - tile.head.key_origin : 0;
        int key = tile.first_key - tile.head.key_origin + row;
#pragma unroll 1
        for (int left = tile.steps; left > 0; left--, key += S::keys) {
            wg_plane from = {-1, 0};
            if (key < keys) {
                const wg_division place =
                    wg_divide(wg_paged_row(&paging, tile.head.kv, key), paging.page);
                from = {place.quotient, place.remainder};
            }
            pipeline.gather(args.maps[Operand], row, from);
        }
    }
}

template <typename S, int Operand> __device__ void produce(const wg_forward_args &args) {
    produce_by_query_tile<Pipeline<S, Operand>, Operand != WG_ATTENTION_Q>(
        args.maps[Operand], args.planes[Operand],
        wg_before_first_tile(&args.schedule, static_cast<int>(blockIdx.x)),
        [&](wg_query_tile &tile) { return next_tile<S>(args, tile); });
}

template <typename T, typename S> class ForwardConsumer {
  public:
    // `warp` counts from the first consumer warp.
    __device__ ForwardConsumer(const wg_forward_args &args, int warp)
        : args_(args), warp_(warp), group_(warp / warps_per_group),
          store_buffer_(dynamic_shared_memory() + S::barrier_bytes + warp * StoreBuffer::bytes),
          tile_(wg_before_first_tile(&args.schedule, static_cast<int>(blockIdx.x))) {}

    __device__ __forceinline__ void run() {
        if (!advance()) {
            return;
        }
        if (group_ == S::consumers - 1) {
            release_next();
        }
        issue_qk();
        release_next();
        wgmma_wait<0>();
        softmax_step({args_.schedule.seq, 0, false});
        pack_operand_a<T>(p_, scores_);
        Pending pending = current();
        while (advance()) {
            issue_qk();
            issue_pv(pending.adds);
            release_next();
            wgmma_wait<1>();
            const RowScale factors = softmax_step(pending);
            wait_pv();
            if (step_ == 0) {
                store(factors, pending);
            } else {
                factors.apply_if_any(outputs_);
            }
            pack_operand_a<T>(p_, scores_);
            pending = current();
        }
        issue_pv(pending.adds);
        wait_pv();
        store(finish_softmax(pending), pending);
        if (group_ == 0) {
            ping_pong_wait(group_); // consumes the last arrival
        }
        StoreBuffer::wait_all();
    }

  private:
    // The step whose P V has yet to be issued.
    struct Pending {
        int query, head;
        bool adds;
    };

    __device__ int first_query() const {
        return tile_.first_query + warp_ * fragment_rows;
    }
    __device__ Pending current() const {
        return {first_query(), tile_.head.q, step_ > 0};
    }
    __device__ __forceinline__ bool advance() {
        if (++step_ < tile_.steps) {
            return true;
        }
        step_ = 0;
        return next_tile<S>(args_, tile_);
    }

    __device__ void release_next() const {
        ping_pong_arrive(group_ == S::consumers - 1 ? 0 : group_ + 1);
    }

    __device__ __forceinline__ void issue_qk() {
        if (step_ == 0) {
            q_.wait();
        }
        k_.wait();
        const MatrixDescriptor q = q_.descriptor() + group_ * wgmma_rows * swizzled_row_bytes;
        const MatrixDescriptor k = k_.descriptor();
        ping_pong_wait(group_);
        issue_gemm_ss<T, S::dim, decltype(q_), decltype(k_)>(scores_, q, k);
    }

    __device__ __forceinline__ void issue_pv(bool add) {
        v_.wait();
        issue_gemm_rs<T>(outputs_, p_, v_.descriptor(), add);
    }

    __device__ __forceinline__ void wait_pv() {
        // V has arrived. Waiting again ends a basic block, without which ptxas would move the wait
        // ahead of the softmax.
        fence_operands(scores_);
        v_.wait();
        wgmma_wait<0>();
        fence_operands(outputs_);
        fence_operands(p_);
        v_.release();
    }

    __device__ __forceinline__ RowScale finish_softmax(const Pending &at) const {
        softmax_.store_lse(args_.params, at.head, at.query);
        return softmax_.normalisers();
    }

    // Returns the factors that rescale O: on a tile's first step, those that normalise the previous
    // tile's.
    __device__ __forceinline__ RowScale softmax_step(const Pending &previous) {
        fence_operands(scores_);
        k_.release();
        if (step_ == tile_.steps - 1) {
            q_.release();
        }
        RowScale finish = {};
        if (step_ == 0) {
            finish = finish_softmax(previous);
            softmax_ = {};
        }
        mask_scores(scores_, args_.params.mask, tile_.first_key + step_ * S::keys, first_query());
        const float scale = args_.params.scale_log2;
        RowScale rescale = {{1, 1}};
        if (step_ == 0 || __any_sync(full_mask, softmax_.may_exceed_max(scores_, scale))) {
            rescale = softmax_.update_max(scores_, scale);
        }
        softmax_.exponentiate(scores_, scale);
        return step_ == 0 ? finish : rescale;
    }

    __device__ __forceinline__ void store(const RowScale &normalisers, const Pending &at) {
        if (at.query >= args_.schedule.seq) {
            return;
        }
        normalisers.apply(outputs_);
#pragma unroll
        for (int box = 0; box < S::boxes; box++) {
            const int column = box * packed_columns;
            PackedSubtile subtile = {};
#pragma unroll
            for (int i = 0; i < packed_columns / 2; i += 2) {
                if (column + 2 * i < S::dim) {
                    subtile.pairs[i / 2] =
                        pack_pair<T>(outputs_[column / 2 + i], outputs_[column / 2 + i + 1]);
                }
            }
            store_subtile(subtile, store_buffer_, args_, WG_ATTENTION_O,
                          {column, at.query, at.head});
        }
    }

    const wg_forward_args &args_;
    int warp_, group_;
    StoreBuffer store_buffer_;
    Pipeline<S, WG_ATTENTION_Q> q_;
    Pipeline<S, WG_ATTENTION_K> k_;
    Pipeline<S, WG_ATTENTION_V> v_;
    wg_query_tile tile_;
    int step_ = 0;
    OnlineSoftmax softmax_;
    float scores_[S::keys / 2] = {};
    uint32_t p_[S::keys / 16][4] = {};
    float outputs_[S::dim / 2] = {};
};

template <typename T, typename S>
__global__ void __launch_bounds__(S::threads, S::blocks_per_sm)
    hopper_attention(const __grid_constant__ wg_forward_args args) {
    const int warp = warp_index();
    if (warp == 0 && elect_one()) {
        Pipeline<S, WG_ATTENTION_Q>::init();
        Pipeline<S, WG_ATTENTION_K>::init();
        Pipeline<S, WG_ATTENTION_V>::init();
    }
    mbarrier_init_sync(false);
    if (warp < warps_per_group) {
        setmaxnreg_dec<S::producer_registers>();
        const bool is_paged = args.params.paging.table != nullptr;
        if (is_paged && warp == WG_ATTENTION_K) {
            produce_pages<S, WG_ATTENTION_K>(args);
        } else if (is_paged && warp == WG_ATTENTION_V) {
            produce_pages<S, WG_ATTENTION_V>(args);
        } else if (elect_one()) {
            if (warp == WG_ATTENTION_Q) {
                produce<S, WG_ATTENTION_Q>(args);
            } else if (warp == WG_ATTENTION_K) {
                produce<S, WG_ATTENTION_K>(args);
            } else if (warp == WG_ATTENTION_V) {
                produce<S, WG_ATTENTION_V>(args);
            } else {
                prefetch_tensor_map(args.maps[WG_ATTENTION_O]);
            }
        }
    } else {
        setmaxnreg_inc<S::consumer_registers>();
        pdl_wait();
        ForwardConsumer<T, S>(args, warp - warps_per_group).run();
    }
}

template <typename T, typename Plain, typename Ordered>
bool launch_forward(const wg_forward_args &args, const wg_buffers *buffers, wg_reason *why) {
    return args.order.bundle_heads > 0
               ? launch_workers<Ordered, wg_forward_args, hopper_attention<T, Ordered>>(
                     args, buffers, why)
               : launch_workers<Plain, wg_forward_args, hopper_attention<T, Plain>>(args, buffers,
                                                                                    why);
}

template <typename T, HeadDim Dim, TileQueries Queries, TileKeys Keys>
constexpr wg_attention_kernel instance() noexcept {
    constexpr int dim = static_cast<int>(Dim);
    constexpr int keys = static_cast<int>(Keys);
    constexpr int consumers = static_cast<int>(Queries) / wgmma_rows;
    using Plain = ForwardTraits<dim, keys, consumers, false>;
    using Ordered = ForwardTraits<dim, keys, consumers, true>;
    return describe_kernel<T, Plain, wg_forward_args, launch_forward<T, Plain, Ordered>>();
}

} // namespace
} // namespace wg

using wg::HeadDim, wg::TileQueries, wg::TileKeys;

#define WG_INSTANCES(T)                                                                            \
    wg::instance<T, HeadDim{32}, TileQueries{192}, TileKeys{128}>(),                               \
        wg::instance<T, HeadDim{32}, TileQueries{128}, TileKeys{128}>(),                           \
        wg::instance<T, HeadDim{64}, TileQueries{192}, TileKeys{128}>(),                           \
        wg::instance<T, HeadDim{64}, TileQueries{128}, TileKeys{128}>(),                           \
        wg::instance<T, HeadDim{64}, TileQueries{192}, TileKeys{80}>(),                            \
        wg::instance<T, HeadDim{64}, TileQueries{128}, TileKeys{80}>(),                            \
        wg::instance<T, HeadDim{64}, TileQueries{128}, TileKeys{208}>(),                           \
        wg::instance<T, HeadDim{80}, TileQueries{128}, TileKeys{128}>(),                           \
        wg::instance<T, HeadDim{80}, TileQueries{192}, TileKeys{80}>(),                            \
        wg::instance<T, HeadDim{96}, TileQueries{128}, TileKeys{128}>(),                           \
        wg::instance<T, HeadDim{96}, TileQueries{192}, TileKeys{96}>(),                            \
        wg::instance<T, HeadDim{128}, TileQueries{128}, TileKeys{128}>(),                          \
        wg::instance<T, HeadDim{128}, TileQueries{128}, TileKeys{160}>(),                          \
        wg::instance<T, HeadDim{160}, TileQueries{128}, TileKeys{96}>(),                           \
        wg::instance<T, HeadDim{192}, TileQueries{128}, TileKeys{96}>(),                           \
        wg::instance<T, HeadDim{256}, TileQueries{128}, TileKeys{64}>()

const wg_attention_kernel wg_forward_hopper[] = {
    WG_INSTANCES(wg::fp16), WG_INSTANCES(wg::bf16), {}};
