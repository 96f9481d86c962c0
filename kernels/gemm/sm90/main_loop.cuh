// The main loop of the Hopper tile pipeline: a consumer warpgroup multiplies stages as they land.
//
// Type and layout are immediates of wgmma, but the loop is a few dozen instructions. So a kernel
// carries a loop for each and picks one at run time, and all share its far larger epilogue.
#pragma once

#include "kernels/arch/wgmma.cuh"
#include "kernels/gemm/sm90/loader.cuh"

namespace wg::hopper {

// Consecutive stages of one piece.
struct Stretch {
    int steps;   // at least 1
    bool adds;   // to the accumulators so far
    bool passes; // the turn to the other consumer, as its last step begins
};

// Each consumer holds `Slabs` x 64 rows by `Width` columns.
template <typename Kind, int Slabs, int Width> class MainLoop {
  public:
    using Accumulators = accumulator_t<Kind>[Slabs][Width / 2];

    __device__ MainLoop(const Block &block, int consumer, PipelineState &ring)
        : block_(block), job_(block.job), consumer_(consumer), ring_(ring) {}

    __device__ __forceinline__ void run(Accumulators &acc, Stretch stretch) {
        if constexpr (std::is_same_v<Kind, fp8>) {
            run_promoted(acc, stretch);
        } else if constexpr (std::is_same_v<Kind, int8_t>) {
            run_as<int8_t, true, true>(acc, stretch);
        } else if (job_.type == WG_BF16) {
            run_in_layout<bf16>(acc, stretch);
        } else if (job_.type == WG_FP16) {
            run_in_layout<fp16>(acc, stretch);
        } else {
            run_as<tf32, true, true>(acc, stretch);
        }
    }

    // Waits until all who share the stages have let go of the one last multiplied here.
    __device__ void await_release() const {
        const bool wrapped = ring_.stage == 0;
        block_.empty()[(wrapped ? job_.stages.value : ring_.stage) - 1].wait(ring_.parity ^
                                                                             (wrapped ? 1 : 0));
    }

    // `parity` is that of the turns that this consumer has had.
    __device__ void await_turn(int parity) const {
        block_.turn()[consumer_].wait(parity ^ (consumer_ == 0 ? 1 : 0));
    }

  private:
    static constexpr int products_per_step = swizzled_row_bytes / wgmma_k_bytes;
    static constexpr int slab_bytes = wgmma_rows * swizzled_row_bytes;

    template <typename T>
    __device__ __forceinline__ void run_in_layout(Accumulators &acc, Stretch stretch) {
        if (job_.feeds[0].k_major) {
            job_.feeds[1].k_major ? run_as<T, true, true>(acc, stretch)
                                  : run_as<T, true, false>(acc, stretch);
        } else {
            job_.feeds[1].k_major ? run_as<T, false, true>(acc, stretch)
                                  : run_as<T, false, false>(acc, stretch);
        }
    }

    // One stage's products stay in flight while the next is issued.
    template <typename T, bool AKMajor, bool BKMajor>
    __device__ __forceinline__ void run_as(Accumulators &acc, Stretch stretch) {
        // Across, 32 bytes of k are 16 rows of a box.
        constexpr int a_advance = AKMajor ? wgmma_k_bytes : wgmma_k_bytes * wgmma_rows;
        const int b_width = BKMajor ? wgmma_rows : job_.feeds[1].box_width;
        const int b_advance = BKMajor ? wgmma_k_bytes : wgmma_k_bytes * b_width;
        int previous = -1;
        int step = 0;
        fence_operands(acc);
#pragma unroll 1
        do { // A path around the loop would make ptxas serialise the products.
            const Tiles tiles = await_stage(b_width);
            pass_turn(stretch, step);
            wgmma_fence();
#pragma unroll
            for (int i = 0; i < products_per_step; i++) {
#pragma unroll
                for (int slab = 0; slab < Slabs; slab++) {
                    Wgmma<Width>::template from_shared<T, AKMajor, BKMajor>(
                        acc[slab], tiles.a + (slab * slab_bytes + i * a_advance),
                        tiles.b + i * b_advance, i > 0 || stretch.adds || step > 0);
                }
            }
            wgmma_commit();
            wgmma_wait<1>();
            if (step > 0) {
                release(previous);
            }
            previous = ring_.stage;
            ring_.advance(job_.stages.value);
        } while (++step < stretch.steps);
        wgmma_wait<0>();
        fence_operands(acc);
        release(previous);
    }

    // The tensor cores keep only about 14 bits of an fp8 sum, so each stage's is added in fp32.
    __device__ __forceinline__ void run_promoted(Accumulators &acc, Stretch stretch) {
#pragma unroll
        for (int i = 0; i < Slabs * Width / 2; i++) {
            float &sum = acc[i / (Width / 2)][i % (Width / 2)];
            sum = stretch.adds ? sum : 0.0F;
        }
#pragma unroll 1
        for (int step = 0; step < stretch.steps; step++) {
            const Tiles tiles = await_stage(wgmma_rows);
            pass_turn(stretch, step);
#pragma unroll
            for (int slab = 0; slab < Slabs; slab++) {
                float part[Width / 2];
                fence_operands(part);
                wgmma_fence();
#pragma unroll
                for (int i = 0; i < products_per_step; i++) {
                    Wgmma<Width>::template from_shared<fp8>(
                        part, tiles.a + (slab * slab_bytes + i * wgmma_k_bytes),
                        tiles.b + i * wgmma_k_bytes, i > 0);
                }
                wgmma_commit();
                wgmma_wait<0>();
                fence_operands(part);
                if (slab == Slabs - 1) {
                    release(ring_.stage);
                }
#pragma unroll
                for (int i = 0; i < Width / 2; i++) {
                    acc[slab][i] += part[i];
                }
            }
            ring_.advance(job_.stages.value);
        }
    }

    struct Tiles {
        MatrixDescriptor a, b;
    };

    // `b_width` is that of B's boxes, if its rows run along n.
    __device__ __forceinline__ Tiles await_stage(int b_width) const {
        const auto start = [&](const wg_feed &feed) {
            return block_.stage(ring_.stage) + consumer_ * feed.consumer_rows * swizzled_row_bytes;
        };
        const Tiles tiles = {MatrixDescriptor::of(start(job_.feeds[0]), slab_bytes),
                             MatrixDescriptor::of(start(job_.feeds[1]) + job_.feeds[1].offset,
                                                  b_width * swizzled_row_bytes)
                                 .with_64b_swizzle(b_width < wgmma_rows)};
        block_.full()[ring_.stage].wait(ring_.parity);
        return tiles;
    }

    // Both blocks' producers write into a stage, so both must hear that it is free.
    __device__ __forceinline__ void release(int stage) const {
        if (lane_index() < job_.cluster) {
            block_.empty()[stage].arrive_remote(lane_index());
        }
    }

    // The other consumer needs about a step to get going.
    __device__ __forceinline__ void pass_turn(Stretch stretch, int step) const {
        if (stretch.passes && step == stretch.steps - 1 && lane_index() == 0) {
            block_.turn()[1 - consumer_].arrive();
        }
    }

    const Block &block_;
    const wg_hopper_job &job_;
    int consumer_;
    PipelineState &ring_;
};

} // namespace wg::hopper
