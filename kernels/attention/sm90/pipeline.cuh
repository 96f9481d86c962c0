// What attention's Hopper kernels share: TMA pipelines, the two forms of wgmma, and ping-pong.
#pragma once

#include "kernels/arch/wgmma.cuh"
#include "kernels/attention/params.cuh"
#include "kernels/attention/schedule.h"
#include "kernels/common/fragment_store.cuh"
#include "kernels/common/launch.cuh"
#include "kernels/common/pipeline_state.cuh"
#include "kernels/common/store_buffer.cuh"

namespace wg {

constexpr int warps_per_group = warpgroup_size / warp_size;
constexpr int box_columns = swizzled_row_bytes / 2;
constexpr int max_stages = 4;
constexpr int pipeline_barrier_bytes = 2 * max_stages * 8;

// The producer's or consumers' end of a pipeline whose stages begin at `Offset` in shared memory. A
// stage is `Rows` rows of each 64-column box. All mbarriers come first, by `Index`.
template <typename S, int Index, int Rows, int Stages, int Offset> class TmaPipeline {
  public:
    static constexpr int rows = Rows;
    static constexpr int box_bytes = Rows * swizzled_row_bytes;

    __device__ static void init() {
#pragma unroll
        for (int stage = 0; stage < Stages; stage++) {
            full()[stage].init(1);
            empty()[stage].init(S::consumers * warps_per_group);
        }
    }
    // Returns the barrier that the tile completes, which also expects `more_bytes` from the caller.
    __device__ Mbarrier load(const wg_tensor_map &map, int row, wg_plane at, int more_bytes = 0) {
        const Mbarrier full_barrier = acquire(more_bytes);
        load_rows(map, 0, {at.plane, at.first_row + row});
        state_.advance(Stages);
        return full_barrier;
    }
    // The same for a whole warp, whose lanes each load the box that starts at their `to_row`.
    __device__ void gather(const wg_tensor_map &map, int to_row, wg_plane from) {
        if (to_row == 0) {
            acquire(0);
        }
        __syncwarp();
        if (to_row < Rows) {
            load_rows(map, to_row, from);
        }
        state_.advance(Stages);
    }
    __device__ void wait() const {
        full()[state_.stage].wait(state_.parity);
    }
    __device__ int stage() const {
        return state_.stage;
    }
    __device__ MatrixDescriptor descriptor() const {
        return MatrixDescriptor::of(tile(), box_bytes);
    }
    __device__ void release() {
        if (lane_index() == 0) {
            empty()[state_.stage].arrive();
        }
        state_.advance(Stages);
    }

  private:
    static_assert(Stages <= max_stages);

    __device__ static Mbarrier full() {
        return Mbarrier{dynamic_shared_memory()}[2 * max_stages * Index];
    }
    __device__ static Mbarrier empty() {
        return full()[max_stages];
    }
    __device__ uint32_t tile() const {
        return dynamic_shared_memory() + Offset + state_.stage * S::boxes * box_bytes;
    }
    __device__ Mbarrier acquire(int more_bytes) const {
        const Mbarrier full_barrier = full()[state_.stage];
        empty()[state_.stage].wait(state_.parity ^ 1);
        full_barrier.arrive_expect_tx(S::boxes * box_bytes + more_bytes);
        return full_barrier;
    }
    __device__ void load_rows(const wg_tensor_map &map, int to_row, wg_plane from) const {
#pragma unroll
        for (int box = 0; box < S::boxes; box++) {
            tma_load(tile() + box * box_bytes + to_row * swizzled_row_bytes, map,
                     {box * box_columns, from.first_row, from.plane}, full()[state_.stage]);
        }
    }

    PipelineState state_;
};

// The producer of one operand, in a block that keeps tiles of queries and streams the keys. `next`
// moves to the block's next tile.
template <typename Pipeline, bool OfKeys, typename Next>
__device__ __forceinline__ void produce_by_query_tile(const wg_tensor_map &map,
                                                      const wg_head_planes &planes,
                                                      wg_query_tile tile, const Next &next) {
    Pipeline pipeline;
    prefetch_tensor_map(map);
    pdl_wait();
    while (next(tile)) {
        if constexpr (OfKeys) {
            const wg_plane plane = wg_plane_of(&planes, tile.head.kv);
#pragma unroll 1
            for (int step = 0; step < tile.steps; step++) {
                pipeline.load(map, tile.first_key + step * Pipeline::rows, plane);
            }
        } else {
            pipeline.load(map, tile.first_query, wg_plane_of(&planes, tile.head.q));
        }
    }
}

// Stores a warp's subtile of an output; `at` names a head for its plane. TMA drops the rows past a
// plane's end, but those past a packed sequence's are the next one's, so its last rows go without.
template <typename Args>
__device__ __forceinline__ void store_subtile(const PackedSubtile &subtile, StoreBuffer &buffer,
                                              const Args &args, int operand, TmaCoord at) {
    const uint32_t slot = buffer.acquire();
    subtile.stage(slot);
    const int rows = args.params.layouts[wg_primal_of(operand)].rows - at.row;
    if (__builtin_expect(args.params.problem.min_seq == 0 || rows >= fragment_rows, true)) {
        const wg_plane plane = wg_plane_of(&args.planes[wg_primal_of(operand)], at.plane);
        buffer.store(args.maps[operand], {at.column, plane.first_row + at.row, plane.plane});
        return;
    }
    StoreBuffer::wait_all(); // the next `acquire` counts on a store of this slot
    __syncwarp();
    const int lane = read_laneid();
    const int column = lane % 8 * 8;
#pragma unroll 1
    for (int row = lane / 8; row < rows && at.column + column < args.params.problem.head_dim;
         row += 4) {
        *reinterpret_cast<uint4 *>(row_of<uint16_t>(args.params, operand, at.plane, at.row + row) +
                                   at.column + column) =
            shared_at<uint4>(slot + swizzled(row, 2 * column));
    }
    __syncwarp();
}

// acc = A B^T, both K-major in shared memory: Q K^T and the like.
template <typename T, int Dim, typename A, typename B, int Count>
__device__ __forceinline__ void issue_gemm_ss(float (&acc)[Count], MatrixDescriptor a,
                                              MatrixDescriptor b) {
    fence_operands(acc);
    wgmma_fence();
#pragma unroll
    for (int d = 0; d < Dim; d += 16) {
        const int box = d / box_columns;
        const int byte = d % box_columns * 2;
        Wgmma<2 * Count>::template from_shared<T>(acc, a + (box * A::box_bytes + byte),
                                                  b + (box * B::box_bytes + byte), d > 0);
    }
    wgmma_commit();
}

// acc = A B or acc += A B, with A in registers and B MN-major: P V and the like.
template <typename T, int Count, int Steps>
__device__ __forceinline__ void issue_gemm_rs(float (&acc)[Count], uint32_t (&p)[Steps][4],
                                              MatrixDescriptor rows, bool add) {
    fence_operands(acc);
    fence_operands(p);
    wgmma_fence();
#pragma unroll
    for (int i = 0; i < Steps; i++) {
        Wgmma<2 * Count>::template from_registers<T>(acc, p[i], rows + i * 16 * swizzled_row_bytes,
                                                     add || i > 0);
    }
    wgmma_commit();
}

// Ping-pong: a consumer warpgroup waits at its own named barrier until another arrives there.
// Barrier 0 is __syncthreads'.
__device__ __forceinline__ void ping_pong_wait(int group) {
    asm volatile("bar.sync %0, %1;" ::"r"(1 + group), "n"(2 * warpgroup_size) : "memory");
}

__device__ __forceinline__ void ping_pong_arrive(int group) {
    asm volatile("bar.arrive %0, %1;" ::"r"(1 + group), "n"(2 * warpgroup_size) : "memory");
}

} // namespace wg
