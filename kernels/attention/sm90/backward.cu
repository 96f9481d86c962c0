// Attention's backward pass on wgmma and TMA.
//
// Idea     A block keeps a tile of keys, with dK and dV in registers, and streams the queries past
//          it. Scores are computed keys by queries, so that weights and slopes are at once the left
//          operands of dV and dK. Only dQ needs all the tile's slopes, through shared memory; each
//          consumer computes half of it, and adds that to fp32 accumulators in L2.
//          The consumers take turns at the exponentials, so one's fall within the other's products.
//          The leader does not wait for the follower's slopes: its half of dQ lags by a step.
// Tile     128 keys, 64 a consumer, by 128 queries, or 64 at head size 128.
// Warps    0 to 3 load Q, K, V and dO; from 4 on, the two consumer warpgroups.
// Memory   Rings of those four, two tiles of slopes, and a store buffer for each consumer warp: 227
// KiB
//          at head size 64.
// Refuses  Nothing itself. Heads must be whole vectors.
#include "kernels/attention/sm90/pipeline.cuh"
#include "kernels/attention/softmax_backward.cuh"

namespace wg {
namespace {

constexpr int tile_keys = 2 * wgmma_rows;
constexpr int key_box_bytes = tile_keys * swizzled_row_bytes;
constexpr int leader = 0;
constexpr int follower = 1;

template <int Dim> struct Shape {
    static constexpr int dim = Dim;
    static constexpr int consumers = 2;
    static constexpr int threads = (1 + consumers) * warpgroup_size;
    static constexpr int boxes = Dim / box_columns;
    // So that dQ is two squares of 64, one above the other or side by side.
    static constexpr int queries = consumers * wgmma_rows / boxes;
    // Q is held from a step's first product to its last, and dO for less.
    static constexpr int q_stages = 3;
    static constexpr int do_stages = 2;
    static constexpr int k_stages = boxes == 1 ? 2 : 1;

    static constexpr int term_bytes = queries * sizeof(float);
    static constexpr int query_bytes = boxes * queries * swizzled_row_bytes;
    static constexpr int key_bytes = boxes * key_box_bytes;
    static constexpr int slope_bytes = queries / box_columns * key_box_bytes;

    static constexpr int stats_offset = 4 * ring_barrier_bytes;
    static constexpr int means_offset = stats_offset + q_stages * term_bytes;
    static constexpr int store_buffer_offset =
        ceil_div(means_offset + do_stages * term_bytes, 1024) * 1024;
    static constexpr int q_offset =
        store_buffer_offset + consumers * warps_per_group * StoreBuffer::bytes;
    static constexpr int do_offset = q_offset + q_stages * query_bytes;
    static constexpr int k_offset = do_offset + do_stages * query_bytes;
    static constexpr int v_offset = k_offset + k_stages * key_bytes;
    static constexpr int slopes_offset = v_offset + key_bytes;
    static constexpr int shared_bytes = slopes_offset + 2 * slope_bytes;
    static_assert(shared_bytes <= 227 << 10 && StoreBuffer::bytes == chunk_sums * sizeof(float));
};

template <typename S> using QRing = TileRing<S, 0, S::queries, S::q_stages, S::q_offset>;
template <typename S> using KRing = TileRing<S, 1, tile_keys, S::k_stages, S::k_offset>;
template <typename S> using VRing = TileRing<S, 2, tile_keys, 1, S::v_offset>;
template <typename S> using DoRing = TileRing<S, 3, S::queries, S::do_stages, S::do_offset>;

// ---- Producers ----

template <typename Tiles> __device__ void produce_keys(const wg_backward_job &job, int operand) {
    Tiles ring;
    wg_key_tile tile = wg_before_first_keys(&job.schedule, static_cast<int>(blockIdx.x));
    prefetch_tensor_map(job.maps[operand]);
    prefetch_tensor_map(job.maps[WG_ATTENTION_DQ + operand]);
    pdl_wait();
    while (wg_next_key_tile(&job.schedule, &tile)) {
        ring.load(job.maps[operand], tile.first_key,
                  wg_plane_of(&job.planes[operand], tile.key_head));
    }
}

// Each tile comes with one of its queries' terms.
template <typename S, typename Tiles>
__device__ void produce_queries(const wg_backward_job &job, int operand, const float *terms,
                                int terms_offset) {
    Tiles ring;
    wg_key_tile tile = wg_before_first_keys(&job.schedule, static_cast<int>(blockIdx.x));
    prefetch_tensor_map(job.maps[operand]);
    pdl_wait();
    while (wg_next_key_tile(&job.schedule, &tile)) {
#pragma unroll 1
        for (int member = 0; member < job.call.group.value; member++) {
            const int head = tile.key_head * job.call.group.value + member;
            const int plane = wg_plane_of(&job.planes[wg_primal_of(operand)], head);
#pragma unroll 1
            for (int query = tile.first_query; query < job.schedule.seq; query += S::queries) {
                const uint32_t to =
                    dynamic_shared_memory() + terms_offset + ring.stage() * S::term_bytes;
                const Mbarrier landed = ring.load(job.maps[operand], query, plane, S::term_bytes);
                asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes"
                             " [%0], [%1], %2, [%3];" ::"r"(to),
                             "l"(terms + (head * job.terms.padded_seq + query)),
                             "r"(int{S::term_bytes}), "r"(landed.address)
                             : "memory");
            }
        }
    }
}

// ---- Adding a warp's chunk of dQ to the accumulators ----

using Chunk = float[packed_columns / 2];

__device__ __forceinline__ void publish_to_async_readers() {
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

__device__ __forceinline__ void add_in_bulk(float4 *acc, const Chunk &chunk,
                                            uint32_t store_buffer) {
    StoreBuffer::wait_all();
    __syncwarp();
#pragma unroll
    for (int i = 0; i < packed_columns / 2; i += 4) {
        shared_at<float4>(store_buffer + (i / 4 * warp_size + lane_index()) * sizeof(float4)) = {
            chunk[i], chunk[i + 1], chunk[i + 2], chunk[i + 3]};
    }
    publish_to_async_readers();
    __syncwarp();
    if (lane_index() == 0) {
        asm volatile("cp.reduce.async.bulk.global.shared::cta.bulk_group.add.f32 [%0], [%1], %2;\n"
                     "cp.async.bulk.commit_group;" ::"l"(acc),
                     "r"(store_buffer), "r"(int{StoreBuffer::bytes})
                     : "memory");
    }
    __syncwarp();
}

__device__ __forceinline__ void add_atomically(float4 *acc, const Chunk &chunk) {
    float4 *own = acc + lane_index();
#pragma unroll
    for (ptrdiff_t i = 0; i < packed_columns / 2; i += 4) {
        asm volatile("red.global.add.v4.f32 [%0], {%1, %2, %3, %4};" ::"l"(own + i / 4 * warp_size),
                     "f"(chunk[i]), "f"(chunk[i + 1]), "f"(chunk[i + 2]), "f"(chunk[i + 3])
                     : "memory");
    }
}

// ---- Consumers ----

// Lanes 0 to 15 give the left halves of the rows, and the others the right halves.
__device__ __forceinline__ void store_square(uint32_t half_row, const uint32_t (&fragment)[4]) {
    asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(half_row),
                 "r"(fragment[0]), "r"(fragment[1]), "r"(fragment[2]), "r"(fragment[3])
                 : "memory");
}

template <typename T, typename S> class Consumer {
  public:
    // `warp` counts from the first consumer warp.
    __device__ Consumer(const wg_backward_job &job, int warp)
        : job_(job), warp_(warp), group_(warp / warps_per_group),
          store_buffer_(store_buffer_address()) {}

    __device__ __forceinline__ void run() {
        wg_key_tile tile = wg_before_first_keys(&job_.schedule, static_cast<int>(blockIdx.x));
        while (wg_next_key_tile(&job_.schedule, &tile)) {
            take_tile(tile);
        }
        StoreBuffer::wait_all();
    }

  private:
    using Slab = float[S::queries / 2];
    using Fragments = uint32_t[S::queries / 16][4];
    using Accumulators = float[S::dim / 2];

    // A tile of queries.
    struct Step {
        int head, query;
    };

    __device__ uint32_t store_buffer_address() const {
        return dynamic_shared_memory() + S::store_buffer_offset + warp_ * StoreBuffer::bytes;
    }
    // The two alternate with the stages of dO.
    __device__ static uint32_t slope_tile(int index) {
        return dynamic_shared_memory() + S::slopes_offset + index * S::slope_bytes;
    }

    __device__ __forceinline__ void take_tile(const wg_key_tile &tile) {
        const int first_key = tile.first_key + warp_ * fragment_rows;
        const int end_head = (tile.key_head + 1) * job_.call.group.value;
        Step next = {tile.key_head * job_.call.group.value, tile.first_query};
        Step previous = next;
        bool is_first = true;
        k_.await();
        v_.await();
        do {
            const Step step = next;
            next.query += S::queries;
            if (next.query >= job_.schedule.seq) {
                next = {next.head + 1, tile.first_query};
            }
            Fragments weights;
            Fragments slopes;
            weigh(weights, slopes, first_key, step.query, is_first, next.head == end_head);
            multiply(weights, slopes, group_ == leader ? previous : step, is_first);
            previous = step;
            is_first = false;
        } while (next.head != end_head);
        if (group_ == leader) {
            catch_up(previous);
        }
        k_.release();
        StoreBuffer::wait_all(); // a chunk of accumulators fills both of its slots
        store(dk_, job_.call.scale, WG_ATTENTION_DK, tile.key_head, first_key);
        store(dv_, 1, WG_ATTENTION_DV, tile.key_head, first_key);
    }

    // A turn also tells its holder that the other's slopes are written, and that nobody still
    // reads the tile of slopes that it is about to write. The leader holds a tile's first turn.
    __device__ __forceinline__ void weigh(Fragments &weights, Fragments &slopes, int first_key,
                                          int first_query, bool is_first, bool is_last) {
        const int own_rows = group_ * wgmma_rows * swizzled_row_bytes;
        q_.await();
        issue_dots<T, S::dim, KRing<S>, QRing<S>>(scores_, k_.descriptor() + own_rows,
                                                  q_.descriptor());
        do_.await();
        issue_dots<T, S::dim, VRing<S>, DoRing<S>>(pulls_, v_.descriptor() + own_rows,
                                                   do_.descriptor());
        wgmma_wait<0>();
        fence_operands(scores_);
        fence_operands(pulls_);
        if (is_last) {
            v_.release();
        }
        mask_queries(scores_, job_, first_key, first_query);
        if (group_ == follower || !is_first) {
            await_turn_of(group_);
        }
        differentiate(weights, slopes);
        pass_turn_to(1 - group_);
    }

    // Storing each square's slopes at once keeps ptxas from working ahead until it spills.
    __device__ __forceinline__ void differentiate(Fragments &weights, Fragments &slopes) const {
        constexpr int squares = S::queries / 16;
        const uint32_t stats =
            dynamic_shared_memory() + S::stats_offset + q_.stage() * S::term_bytes;
        const uint32_t means =
            dynamic_shared_memory() + S::means_offset + do_.stage() * S::term_bytes;
        const int lane = read_laneid();
        const uint32_t own = slope_tile(do_.stage()) + warp_ * fragment_rows * swizzled_row_bytes +
                             swizzled(lane % 16, lane / 16 * 16);
        SquareTerms next = SquareTerms::load(stats, means, 0);
#pragma unroll
        for (int i = 0; i < squares; i++) {
            const SquareTerms terms = next;
            if (i + 1 < squares) {
                next = SquareTerms::load(stats, means, i + 1);
            }
            terms.apply<T>(weights[i], slopes[i], &scores_[8 * i], &pulls_[8 * i],
                           job_.call.binary_scale);
            store_square((own ^ (i % 4 * 32)) + i / 4 * key_box_bytes, slopes[i]);
        }
        publish_to_async_readers();
    }

    // On a tile's first step the leader has no dQ to compute. A branch around the products would
    // make ptxas serialise them all, so it multiplies K by K and drops the result.
    __device__ __forceinline__ void multiply(Fragments &weights, Fragments &slopes, Step of_dq,
                                             bool is_first) {
        const bool has_dq = group_ == follower || !is_first;
        issue_mix<T>(dv_, weights, do_.descriptor(), !is_first);
        if (group_ == follower) { // whose own warps' slopes no turn vouches for
            asm volatile("bar.sync 3, %0;" ::"n"(warpgroup_size) : "memory");
        }
        issue_dq(has_dq ? own_slopes(group_ == follower ? do_.stage() : do_.stage() ^ 1)
                        : k_.descriptor());
        issue_mix<T>(dk_, slopes, q_.descriptor(), !is_first);
        wgmma_wait<2>();
        fence_operands(dv_);
        fence_operands(weights);
        do_.release();
        wgmma_wait<1>();
        fence_operands(dq_);
        if (has_dq) {
            send_dq(of_dq);
        }
        wgmma_wait<0>();
        fence_operands(dk_);
        fence_operands(slopes);
        q_.release();
    }

    __device__ __forceinline__ void catch_up(Step last) {
        await_turn_of(leader);
        issue_dq(own_slopes(do_.stage() ^ 1));
        wgmma_wait<0>();
        fence_operands(dq_);
        send_dq(last);
    }

    __device__ MatrixDescriptor own_slopes(int index) const {
        return MatrixDescriptor::of(
            slope_tile(index) + (S::boxes == 1 ? group_ : 0) * key_box_bytes, key_box_bytes);
    }
    __device__ int own_box() const {
        return S::boxes == 1 ? 0 : group_;
    }

    // The rows of both operands are keys, so both are read transposed.
    __device__ __forceinline__ void issue_dq(MatrixDescriptor slopes) {
        const MatrixDescriptor k = k_.descriptor() + own_box() * key_box_bytes;
        fence_operands(dq_);
        wgmma_fence();
#pragma unroll
        for (int key = 0; key < tile_keys; key += 16) {
            const int byte = key * swizzled_row_bytes;
            Wgmma<box_columns>::from_shared<T, false, false>(dq_, slopes + byte, k + byte, key > 0);
        }
        wgmma_commit();
    }

    __device__ __forceinline__ void send_dq(Step step) {
        const int query = step.query + warp_ * fragment_rows % S::queries;
        if (query >= job_.schedule.seq) {
            return;
        }
        if (job_.path == WG_DQ_WHOLE) {
            send_chunk(dq_, job_.call.scale, WG_ATTENTION_DQ,
                       {own_box() * box_columns, query, step.head});
            return;
        }
        float4 *acc = chunk_of(job_.terms, step.head * job_.terms.padded_seq + query, own_box());
        if (job_.path == WG_DQ_BULK) {
            add_in_bulk(acc, dq_, store_buffer_address());
        } else {
            add_atomically(acc, dq_);
        }
    }

    // `at` names a head for its plane.
    __device__ __forceinline__ void send_chunk(const float *acc, float factor, int operand,
                                               TmaCoord at) {
        PackedSubtile chunk;
#pragma unroll
        for (ptrdiff_t i = 0; i < packed_columns / 4; i++) {
            chunk.pairs[i] = pack_pair<T>(factor * acc[2 * i], factor * acc[2 * i + 1]);
        }
        chunk.stage(store_buffer_.acquire());
        at.plane = wg_plane_of(&job_.planes[wg_primal_of(operand)], at.plane);
        store_buffer_.store(job_.maps[operand], at);
        __syncwarp();
    }

    __device__ __forceinline__ void store(const Accumulators &acc, float factor, int operand,
                                          int key_head, int first_key) {
        if (first_key >= job_.call.problem.kv_seq) {
            return;
        }
#pragma unroll
        for (int column = 0; column < S::dim; column += packed_columns) {
            send_chunk(&acc[column / 2], factor, operand, {column, first_key, key_head});
        }
    }

    const wg_backward_job &job_;
    int warp_, group_;
    StoreBuffer store_buffer_;
    QRing<S> q_;
    KRing<S> k_;
    VRing<S> v_;
    DoRing<S> do_;
    Slab scores_ = {}, pulls_ = {};
    Chunk dq_ = {};
    Accumulators dk_ = {}, dv_ = {};
};

template <typename T, typename S>
__global__ void __launch_bounds__(S::threads, 1)
    hopper_attention_backward(const __grid_constant__ wg_backward_job job) {
    const int warp = warp_index();
    if (warp == 0 && elect_one()) {
        QRing<S>::init();
        KRing<S>::init();
        VRing<S>::init();
        DoRing<S>::init();
    }
    mbarrier_init_sync(false);
    if (warp < warps_per_group) {
        setmaxnreg_dec<24>();
        if (elect_one()) {
            if (warp == WG_ATTENTION_Q) {
                produce_queries<S, QRing<S>>(job, WG_ATTENTION_Q, job.terms.stats, S::stats_offset);
            } else if (warp == WG_ATTENTION_K) {
                produce_keys<KRing<S>>(job, WG_ATTENTION_K);
            } else if (warp == WG_ATTENTION_V) {
                produce_keys<VRing<S>>(job, WG_ATTENTION_V);
            } else {
                produce_queries<S, DoRing<S>>(job, WG_ATTENTION_DO, job.terms.means,
                                              S::means_offset);
            }
        }
    } else {
        setmaxnreg_inc<240>();
        pdl_wait();
        Consumer<T, S>(job, warp - warps_per_group).run();
    }
}

template <typename S>
bool launch_backward(const wg_backward_job *job, const wg_buffers *buffers, wg_reason *why) {
    Launch shape;
    shape.grid = job->schedule.mirrored.workers;
    shape.block = S::threads;
    shape.shared_bytes = S::shared_bytes;
    shape.pdl = true;
    return launch(job->call.problem.type == WG_FP16 ? hopper_attention_backward<fp16, S>
                                                    : hopper_attention_backward<bf16, S>,
                  shape, buffers, why, *job);
}

template <int Dim> constexpr wg_backward_kernel instance() noexcept {
    using S = Shape<Dim>;
    return {Dim, tile_keys, S::queries, S::shared_bytes, launch_backward<S>};
}

} // namespace
} // namespace wg

const wg_backward_kernel wg_backward_hopper[] = {wg::instance<64>(), wg::instance<128>(), {}};
