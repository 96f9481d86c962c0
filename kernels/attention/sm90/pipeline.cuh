// What attention's Hopper kernels share: rings of tiles in shared memory, and turns.
#pragma once

#include "kernels/arch/wgmma.cuh"
#include "kernels/common/launch.cuh"
#include "kernels/common/pipeline_state.cuh"
#include "kernels/common/store_buffer.cuh"

namespace wg {

constexpr int warps_per_group = warpgroup_size / warp_size;
constexpr int box_columns = swizzled_row_bytes / 2;
constexpr int most_stages = 4;
constexpr int ring_barrier_bytes = 2 * most_stages * 8;

// One end of a ring of tiles that begins `Offset` bytes into shared memory. A tile is `Rows` rows
// in each of its 64-column boxes. The rings' barriers come first in shared memory, by `Index`.
template <typename S, int Index, int Rows, int Stages, int Offset> class TileRing {
  public:
    static constexpr int box_bytes = Rows * swizzled_row_bytes;

    __device__ static void init() {
#pragma unroll
        for (int stage = 0; stage < Stages; stage++) {
            full()[stage].init(1);
            empty()[stage].init(S::consumers * warps_per_group);
        }
    }
    // Returns the barrier that the tile completes, which also awaits `more_bytes` from the caller.
    __device__ Mbarrier load(const wg_tensor_map &map, int row, int plane, int more_bytes = 0) {
        const Mbarrier landed = full()[ring_.stage];
        empty()[ring_.stage].wait(ring_.parity ^ 1);
        landed.arrive_expect_tx(S::boxes * box_bytes + more_bytes);
#pragma unroll
        for (int box = 0; box < S::boxes; box++) {
            tma_load(tile() + box * box_bytes, map, {box * box_columns, row, plane}, landed);
        }
        ring_.advance(Stages);
        return landed;
    }
    __device__ void await() const {
        full()[ring_.stage].wait(ring_.parity);
    }
    __device__ int stage() const {
        return ring_.stage;
    }
    __device__ MatrixDescriptor descriptor() const {
        return MatrixDescriptor::of(tile(), box_bytes);
    }
    __device__ void release() {
        if (lane_index() == 0) {
            empty()[ring_.stage].arrive();
        }
        ring_.advance(Stages);
    }

  private:
    static_assert(Stages <= most_stages);

    __device__ static Mbarrier full() {
        return Mbarrier{dynamic_shared_memory()}[2 * most_stages * Index];
    }
    __device__ static Mbarrier empty() {
        return full()[most_stages];
    }
    __device__ uint32_t tile() const {
        return dynamic_shared_memory() + Offset + ring_.stage * S::boxes * box_bytes;
    }

    PipelineState ring_;
};

// dots[i][j] = row i of a warpgroup's 64 rows of A . row j of B
template <typename T, int Dim, typename A, typename B, int Count>
__device__ __forceinline__ void issue_dots(float (&dots)[Count], MatrixDescriptor a,
                                           MatrixDescriptor b) {
    fence_operands(dots);
    wgmma_fence();
#pragma unroll
    for (int d = 0; d < Dim; d += 16) {
        const int box = d / box_columns;
        const int byte = d % box_columns * 2;
        Wgmma<2 * Count>::template from_shared<T>(dots, a + (box * A::box_bytes + byte),
                                                  b + (box * B::box_bytes + byte), d > 0);
    }
    wgmma_commit();
}

// accumulators = weights x the rows of a tile, or accumulators += that
template <typename T, int Count, int Steps>
__device__ __forceinline__ void issue_mix(float (&acc)[Count], uint32_t (&weights)[Steps][4],
                                          MatrixDescriptor rows, bool add) {
    fence_operands(acc);
    fence_operands(weights);
    wgmma_fence();
#pragma unroll
    for (int i = 0; i < Steps; i++) {
        Wgmma<2 * Count>::template from_registers<T>(
            acc, weights[i], rows + i * 16 * swizzled_row_bytes, add || i > 0);
    }
    wgmma_commit();
}

// A consumer warpgroup's turn begins once another has passed it on. Named barrier 0 is
// __syncthreads'.
__device__ __forceinline__ void await_turn_of(int group) {
    asm volatile("bar.sync %0, %1;" ::"r"(1 + group), "n"(2 * warpgroup_size) : "memory");
}

__device__ __forceinline__ void pass_turn_to(int group) {
    asm volatile("bar.arrive %0, %1;" ::"r"(1 + group), "n"(2 * warpgroup_size) : "memory");
}

} // namespace wg
