// Fused attention on wgmma and TMA.
//
// Idea     The exponentials of the softmax take half as long as the products or more, so they must
//          run beside them. A consumer issues the next scores together with the previous weights'
//          product with V, and weighs the scores while that is running. The consumers also take
//          turns to issue, so one's softmax falls within another's products. The loop runs on
//          across tiles of queries, and never drains between them.
// Tile     64 queries a consumer, by `Keys` keys.
// Warps    0, 1 and 2 load Q, K and V; from 4 on, two or three consumer warpgroups.
// Memory   Rings of Q, K and V in 64-column boxes, and a store buffer for each consumer warp.
// Refuses  Nothing itself. Heads must be whole vectors.
#include <algorithm>

#include "kernels/attention/forward.h"
#include "kernels/attention/online_softmax.cuh"
#include "kernels/attention/sm90/pipeline.cuh"

namespace wg {
namespace {

template <int Dim, int Keys, int Consumers> struct Shape {
    static constexpr int dim = Dim;
    static constexpr int keys = Keys;
    static constexpr int consumers = Consumers;
    static constexpr int queries = Consumers * wgmma_rows;
    static constexpr int threads = (1 + Consumers) * warpgroup_size;
    static constexpr int producer_registers = Consumers == 2 ? 24 : 32;
    static constexpr int consumer_registers = Consumers == 2 ? 240 : 160;
    static constexpr int boxes = ceil_div(Dim, box_columns);

    static constexpr int q_bytes = boxes * queries * swizzled_row_bytes;
    static constexpr int kv_bytes = boxes * Keys * swizzled_row_bytes;
    static constexpr int barrier_bytes = 1024;
    static constexpr int q_offset =
        barrier_bytes + Consumers * warps_per_group * StoreBuffer::bytes;
    static constexpr int room = (227 << 10) - q_offset;
    static constexpr int q_stages = room >= 2 * q_bytes + 4 * kv_bytes ? 2 : 1;
    static constexpr int kv_stages =
        std::min(most_stages, (room - q_stages * q_bytes) / (2 * kv_bytes));
    static constexpr int k_offset = q_offset + q_stages * q_bytes;
    static constexpr int v_offset = k_offset + kv_stages * kv_bytes;
    static constexpr int shared_bytes = v_offset + kv_stages * kv_bytes;
    static_assert(kv_stages >= 2);
};

template <typename S, int Operand>
using Pipe = std::conditional_t<Operand == WG_ATTENTION_Q,
                                TileRing<S, Operand, S::queries, S::q_stages, S::q_offset>,
                                TileRing<S, Operand, S::keys, S::kv_stages,
                                         Operand == WG_ATTENTION_K ? S::k_offset : S::v_offset>>;

template <typename S, int Operand> __device__ void produce(const wg_attention_job &job) {
    Pipe<S, Operand> pipe;
    wg_query_tile tile = wg_before_first_tile(&job.schedule, static_cast<int>(blockIdx.x));
    prefetch_tensor_map(job.maps[Operand]);
    pdl_wait();
    while (wg_next_query_tile(&job.schedule, &tile)) {
        if constexpr (Operand == WG_ATTENTION_Q) {
            pipe.load(job.maps[Operand], tile.first_query,
                      wg_plane_of(&job.planes[Operand], tile.head));
        } else {
            const int plane = wg_plane_of(&job.planes[Operand], tile.key_head);
#pragma unroll 1
            for (int step = 0; step < tile.steps; step++) {
                pipe.load(job.maps[Operand], step * S::keys, plane);
            }
        }
    }
}

template <typename T, typename S> class Consumer {
  public:
    // `warp` counts from the first consumer warp.
    __device__ Consumer(const wg_attention_job &job, int warp)
        : job_(job), warp_(warp), group_(warp / warps_per_group),
          store_buffer_(dynamic_shared_memory() + S::barrier_bytes + warp * StoreBuffer::bytes),
          tile_(wg_before_first_tile(&job.schedule, static_cast<int>(blockIdx.x))) {}

    __device__ __forceinline__ void run() {
        if (group_ == S::consumers - 1) {
            pass_turn();
        }
        advance();
        issue_scores();
        pass_turn();
        wgmma_wait<0>();
        weigh({job_.schedule.seq, 0, false});
        pack_weights<T>(weights_, scores_);
        Pending pending = current();
        while (advance()) {
            issue_scores();
            issue_outputs(pending.adds);
            pass_turn();
            wgmma_wait<1>();
            const RowFactors factors = weigh(pending);
            await_outputs();
            if (step_ == 0) {
                store(factors, pending);
            } else {
                factors.apply_if_any(outputs_);
            }
            pack_weights<T>(weights_, scores_);
            pending = current();
        }
        issue_outputs(pending.adds);
        await_outputs();
        store(finish_softmax(pending), pending);
        if (group_ == 0) {
            await_turn_of(group_); // takes up the last pass
        }
        StoreBuffer::wait_all();
    }

  private:
    // The step whose weights have yet to meet V.
    struct Pending {
        int query, head;
        bool adds;
    };

    __device__ int first_query() const {
        return tile_.first_query + warp_ * fragment_rows;
    }
    __device__ Pending current() const {
        return {first_query(), tile_.head, step_ > 0};
    }
    __device__ __forceinline__ bool advance() {
        if (++step_ < tile_.steps) {
            return true;
        }
        step_ = 0;
        return wg_next_query_tile(&job_.schedule, &tile_);
    }

    __device__ void pass_turn() const {
        pass_turn_to(group_ == S::consumers - 1 ? 0 : group_ + 1);
    }

    __device__ __forceinline__ void issue_scores() {
        if (step_ == 0) {
            q_.await();
        }
        k_.await();
        const MatrixDescriptor q = q_.descriptor() + group_ * wgmma_rows * swizzled_row_bytes;
        const MatrixDescriptor k = k_.descriptor();
        await_turn_of(group_);
        issue_dots<T, S::dim, decltype(q_), decltype(k_)>(scores_, q, k);
    }

    __device__ __forceinline__ void issue_outputs(bool add) {
        v_.await();
        issue_mix<T>(outputs_, weights_, v_.descriptor(), add);
    }

    __device__ __forceinline__ void await_outputs() {
        // V has landed. Asking again ends a basic block, without which ptxas would move the wait
        // ahead of the softmax.
        fence_operands(scores_);
        v_.await();
        wgmma_wait<0>();
        fence_operands(outputs_);
        fence_operands(weights_);
        v_.release();
    }

    __device__ __forceinline__ RowFactors finish_softmax(const Pending &at) const {
        softmax_.save(job_.call, at.head, at.query);
        return softmax_.normalisers();
    }

    // Returns what the outputs are to be multiplied by: on a tile's first step, those of the
    // previous tile, to finish them.
    __device__ __forceinline__ RowFactors weigh(const Pending &previous) {
        fence_operands(scores_);
        k_.release();
        if (step_ == tile_.steps - 1) {
            q_.release();
        }
        RowFactors finish = {};
        if (step_ == 0) {
            finish = finish_softmax(previous);
            softmax_ = {};
        }
        mask_scores(scores_, job_.schedule, first_query(), step_ * S::keys);
        const RowFactors rescale = softmax_.weigh(scores_, job_.call.binary_scale);
        return step_ == 0 ? finish : rescale;
    }

    // Where the head is no whole number of chunks, the last one overlaps its neighbour.
    __device__ __forceinline__ void store(const RowFactors &normalisers, const Pending &at) {
        if (at.query >= job_.schedule.seq) {
            return;
        }
        normalisers.apply(outputs_);
        const int plane = wg_plane_of(&job_.planes[WG_ATTENTION_O], at.head);
#pragma unroll
        for (int box = 0; box < S::boxes; box++) {
            const int column = max(0, min(box * packed_columns, S::dim - packed_columns));
            PackedSubtile chunk = {};
#pragma unroll
            for (int i = 0; i < min(S::dim, packed_columns) / 2; i += 2) {
                chunk.pairs[i / 2] =
                    pack_pair<T>(outputs_[column / 2 + i], outputs_[column / 2 + i + 1]);
            }
            chunk.stage(store_buffer_.acquire());
            store_buffer_.store(job_.maps[WG_ATTENTION_O], {column, at.query, plane});
        }
    }

    const wg_attention_job &job_;
    int warp_, group_;
    StoreBuffer store_buffer_;
    Pipe<S, WG_ATTENTION_Q> q_;
    Pipe<S, WG_ATTENTION_K> k_;
    Pipe<S, WG_ATTENTION_V> v_;
    wg_query_tile tile_;
    int step_ = 0;
    OnlineSoftmax softmax_;
    float scores_[S::keys / 2] = {};
    uint32_t weights_[S::keys / 16][4] = {};
    float outputs_[S::dim / 2] = {};
};

template <typename T, typename S>
__global__ void __launch_bounds__(S::threads, 1)
    hopper_attention(const __grid_constant__ wg_attention_job job) {
    const int warp = warp_index();
    if (warp == 0 && elect_one()) {
        Pipe<S, WG_ATTENTION_Q>::init();
        Pipe<S, WG_ATTENTION_K>::init();
        Pipe<S, WG_ATTENTION_V>::init();
    }
    mbarrier_init_sync(false);
    if (warp < warps_per_group) {
        setmaxnreg_dec<S::producer_registers>();
        if (elect_one()) {
            if (warp == WG_ATTENTION_Q) {
                produce<S, WG_ATTENTION_Q>(job);
            } else if (warp == WG_ATTENTION_K) {
                produce<S, WG_ATTENTION_K>(job);
            } else if (warp == WG_ATTENTION_V) {
                produce<S, WG_ATTENTION_V>(job);
            } else {
                prefetch_tensor_map(job.maps[WG_ATTENTION_O]);
            }
        }
    } else {
        setmaxnreg_inc<S::consumer_registers>();
        pdl_wait();
        Consumer<T, S>(job, warp - warps_per_group).run();
    }
}

template <typename T, typename S>
bool launch_attention(const wg_attention_job *job, const wg_buffers *buffers, wg_reason *why) {
    Launch shape;
    shape.grid = job->schedule.workers;
    shape.block = S::threads;
    shape.shared_bytes = S::shared_bytes;
    shape.pdl = true;
    return launch(hopper_attention<T, S>, shape, buffers, why, *job);
}

template <typename T, int Dim, int Keys, int Consumers>
constexpr wg_attention_kernel instance() noexcept {
    using S = Shape<Dim, Keys, Consumers>;
    return {Dim, S::queries, Keys, 1, S::shared_bytes, launch_attention<T, S>};
}

} // namespace
} // namespace wg

// Head size, keys and consumers.
#define WG_INSTANCES(T)                                                                            \
    {                                                                                              \
        wg::instance<T, 32, 128, 3>(), wg::instance<T, 32, 128, 2>(),                              \
            wg::instance<T, 64, 128, 3>(), wg::instance<T, 64, 128, 2>(),                          \
            wg::instance<T, 64, 208, 2>(), wg::instance<T, 80, 144, 2>(),                          \
            wg::instance<T, 96, 128, 2>(), wg::instance<T, 128, 128, 2>(),                         \
            wg::instance<T, 128, 160, 2>(), wg::instance<T, 256, 64, 2>(), {}                      \
    }

const wg_attention_kernel wg_attention_hopper_fp16[] = WG_INSTANCES(wg::fp16);
const wg_attention_kernel wg_attention_hopper_bf16[] = WG_INSTANCES(wg::bf16);
