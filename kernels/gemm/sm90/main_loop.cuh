// The main loop of the sm_90 GEMM kernel: a consumer warpgroup issues wgmma on each full stage.
//
// Type, layout and width are immediates of wgmma, but the loop is a few dozen instructions. So a
// kernel carries a loop for each and picks one at run time, and all share its far larger epilogue.
#pragma once

#include "kernels/arch/ping_pong.cuh"
#include "kernels/arch/wgmma_widths.cuh"
#include "kernels/gemm/sm90/held.cuh"
#include "kernels/gemm/sm90/loader.cuh"
#include "kernels/gemm/sm90/scales.cuh"
#include "kernels/gemm/sm90/specialized.cuh"

namespace wg::hopper {

// Consecutive k steps of one work tile.
struct StepRange {
    int steps;        // at least 1
    bool accumulates; // to the accumulators so far
    bool signals;     // the other consumer's order barrier, as its last step begins
};

// Each consumer holds `Atoms` x 64 rows by `Width` columns. fp8.cuh and int4.cuh specialise it.
template <typename Kind, int Atoms, int Width> class MainLoop {
  public:
    using Accumulators = accumulator_t<Kind>[Atoms][Width / 2];

    __device__ MainLoop(const Block &block, int consumer, PipelineState &pipeline)
        : block_(block), params_(block.params), consumer_(consumer), pipeline_(pipeline) {}

    __device__ __forceinline__ void run(Accumulators &acc, StepRange range) {
        fence_operands(acc);
        const Block block = with_held_address(block_);
        MainLoop loop(block, consumer_, pipeline_);
        if constexpr (std::is_same_v<Kind, int8_t>) { // whose widths are multiples of 16
            loop.template run_as<Width, int8_t, true, true>(acc, range);
        } else if ((params_.epilogue_flags & WG_EPI_TRIMMED) != 0) {
            loop.template run_in_type<Width - WG_HOPPER_TRIM>(acc, range);
        } else {
            loop.template run_in_type<Width>(acc, range);
        }
        fence_operands(acc);
    }

    // Waits until every consumer has released the stage that this one used last.
    __device__ void wait_release() const {
        const bool wrapped = pipeline_.stage == 0;
        block_.empty()[(wrapped ? params_.stages.value : pipeline_.stage) - 1].wait(
            pipeline_.parity ^ (wrapped ? 1 : 0));
    }

    // `parity` is that of this consumer's earlier work tiles.
    __device__ void wait_order(int parity) const {
        block_.order()[consumer_].wait(parity ^ (consumer_ == 0 ? 1 : 0));
    }

  protected:
    static constexpr int mmas_per_step = swizzled_row_bytes / wgmma_k_bytes;
    static constexpr int atom_bytes = wgmma_rows * swizzled_row_bytes;

    template <int N>
    __device__ __forceinline__ void run_in_type(Accumulators &acc, StepRange range) {
        if constexpr (std::is_same_v<Kind, PlainTf32>) {
            run_in_layout<N, tf32>(acc, range);
        } else if constexpr (Known<Kind>::is_specialized) {
            has_flags<Kind>(params_, WG_EPI_BF16) ? run_in_layout<N, bf16>(acc, range)
                                                  : run_in_layout<N, fp16>(acc, range);
        } else if (params_.type == WG_BF16) {
            run_in_layout<N, bf16>(acc, range);
        } else if (params_.type == WG_FP16) {
            run_in_layout<N, fp16>(acc, range);
        } else {
            run_as<N, tf32, true, true>(acc, range);
        }
    }

    template <int N, typename T>
    __device__ __forceinline__ void run_in_layout(Accumulators &acc, StepRange range) {
        if constexpr (Known<Kind>::k_major) {
            run_as<N, T, true, true>(acc, range);
        } else if (params_.operands[0].k_major) {
            params_.operands[1].k_major ? run_as<N, T, true, true>(acc, range)
                                        : run_as<N, T, true, false>(acc, range);
        } else {
            params_.operands[1].k_major ? run_as<N, T, false, true>(acc, range)
                                        : run_as<N, T, false, false>(acc, range);
        }
    }

    // One stage's wgmmas stay in flight while the next is issued.
    template <int N, typename T, bool AKMajor, bool BKMajor>
    __device__ __forceinline__ void run_as(Accumulators &acc, StepRange range) {
        // MN-major, 32 bytes of k are 16 rows of a box.
        constexpr int a_advance = AKMajor ? wgmma_k_bytes : wgmma_k_bytes * wgmma_rows;
        const int b_width = BKMajor ? wgmma_rows : params_.operands[1].box_width;
        const int b_advance = BKMajor ? wgmma_k_bytes : wgmma_k_bytes * b_width;
        int previous = -1;
        int step = 0;
#pragma unroll 1
        do { // A path around the loop would make ptxas serialise the wgmmas.
            const Tiles tiles = wait_stage(b_width);
            signal_order(range, step);
            wgmma_fence();
#pragma unroll
            for (int i = 0; i < mmas_per_step; i++) {
#pragma unroll
                for (int atom = 0; atom < Atoms; atom++) {
                    Wgmma<N>::template from_shared<T, AKMajor, BKMajor>(
                        reinterpret_cast<accumulator_t<Kind>(&)[N / 2]>(acc[atom]),
                        tiles.a + (atom * atom_bytes + i * a_advance), tiles.b + i * b_advance,
                        i > 0 || range.accumulates || step > 0);
                }
            }
            wgmma_commit();
            wgmma_wait<1>();
            if (step > 0) {
                release(previous);
            }
            previous = pipeline_.stage;
            pipeline_.advance(params_.stages.value);
        } while (++step < range.steps);
        wgmma_wait<0>();
        release(previous);
    }

    struct Tiles {
        MatrixDescriptor a, b;
    };

    // `b_width` is that of B's boxes, if it is N-major.
    __device__ __forceinline__ Tiles wait_stage(int b_width) const {
        const auto start = [&](const wg_tma_operand &operand) {
            return block_.stage(pipeline_.stage) +
                   consumer_ * operand.consumer_rows * swizzled_row_bytes;
        };
        const Tiles tiles = {
            MatrixDescriptor::of(start(params_.operands[0]), atom_bytes),
            MatrixDescriptor::of(start(params_.operands[1]) + params_.operands[1].offset,
                                 b_width * swizzled_row_bytes)
                .with_64b_swizzle(b_width < wgmma_rows)};
        block_.full()[pipeline_.stage].wait(pipeline_.parity);
        return tiles;
    }

    // The whole cluster's producers write into a stage, so all must hear that it is free.
    __device__ __forceinline__ void release(int stage) const {
        if (lane_index() < params_.cluster) {
            block_.empty()[stage].arrive_remote(cluster_rank() ^ lane_index());
        }
    }

    // The other consumer needs about a step to get going.
    __device__ __forceinline__ void signal_order(StepRange range, int step) const {
        if (range.signals && step == range.steps - 1 && lane_index() == 0) {
            block_.order()[1 - consumer_].arrive();
        }
    }

    const Block &block_;
    const wg_hopper_params &params_;
    int consumer_;
    PipelineState &pipeline_;
};

} // namespace wg::hopper
