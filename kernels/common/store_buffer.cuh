// A warp's double buffer for TMA stores: one slot is filled while TMA reads the other.
#pragma once

#include "kernels/arch/tma.cuh"

namespace wg {

class StoreBuffer {
  public:
    static constexpr int slot_bytes = 16 * WG_BOX_ROW_BYTES;
    static constexpr int slots = 2;
    static constexpr int bytes = slots * slot_bytes;

    // `base` is a multiple of 1024.
    __device__ explicit StoreBuffer(uint32_t base) : base_(base) {}

    // Returns a slot that may be written.
    __device__ uint32_t acquire() {
        offset_ ^= slot_bytes;
        tma_store_wait<slots - 1>();
        __syncwarp();
        return base_ + offset_;
    }
    // For a caller that tracks the slots itself, of which there may then be more than two.
    __device__ uint32_t slot(int index) const {
        return base_ + index * slot_bytes;
    }
    // Stores the slot last acquired.
    __device__ void store(const wg_tensor_map &map, TmaCoord at) const {
        store(base_ + offset_, map, at);
    }
    __device__ static void store(uint32_t slot, const wg_tensor_map &map, TmaCoord at) {
        fence_proxy_async();
        __syncwarp();
        if (lane_index() == 0) {
            tma_store(slot, map, at);
        }
    }
    // Shared memory must outlive the stores that read it.
    __device__ static void wait_all() {
        tma_store_wait<0>();
    }

  private:
    uint32_t base_;
    uint32_t offset_ = 0;
};

} // namespace wg
