// The sm_90 GEMM kernel's main loop for fp8.
//
// The tensor cores keep only about 14 bits of an fp8 accumulator, so each stage's is promoted to
// fp32. A consumer has no MMAs in flight from the end of one atom's to the issue of the next, so
// each instruction there counts, and the next stage is found while the last wgmma runs.
#pragma once

#include "kernels/arch/ping_pong.cuh"
#include "kernels/gemm/sm90/held.cuh"
#include "kernels/gemm/sm90/main_loop.cuh"
#include "kernels/gemm/sm90/scales.cuh"

namespace wg::hopper {

// Left undefined, the loops of one width share their partial accumulators, and ptxas serialises
// their wgmmas.
template <int Count> __device__ __forceinline__ void define(float (&part)[Count]) {
#pragma unroll
    for (int i = 0; i < Count; i++) {
        asm volatile("" : "=f"(part[i])::"memory");
    }
}

// Issues one atom's MMAs for a step, into partial accumulators.
template <int Count, typename Between>
__device__ __forceinline__ void issue_step(float (&part)[Count], MatrixDescriptor a,
                                           MatrixDescriptor b, Between after_first) {
    wgmma_fence();
#pragma unroll
    for (int k = 0; k < swizzled_row_bytes; k += wgmma_k_bytes) {
        Wgmma<2 * Count>::template from_shared<fp8>(part, a + k, b + k, k > 0);
        if (k == 0) {
            after_first();
        }
    }
    wgmma_commit();
}

// When a consumer issues an atom's MMAs. Left alone, cooperative consumers of one atom may fall
// into step and promote at the same time, with the tensor cores idle. Which is fastest depends on
// the width.
enum class Issue { at_once, in_turn, before_scales };

// See tail.cuh.
struct NoTail {
    static constexpr bool exists = false, overlaps = false;

    template <typename Promotion> __device__ explicit NoTail(Promotion &) {}
    __device__ static void issue(MatrixDescriptor, int) {}
    __device__ static void promote() {}
};

template <int Atoms, int Width>
class MainLoop<fp8, Atoms, Width> : public MainLoop<AnyFloat, Atoms, Width> {
    using Base = MainLoop<AnyFloat, Atoms, Width>;

  public:
    using Base::Base;
    using typename Base::Accumulators;

    __device__ __forceinline__ void run(Accumulators &acc, StepRange range) {
        fence_operands(acc);
        (params_.epilogue_flags & WG_EPI_TRIMMED) != 0
            ? run_in_type<Width - WG_HOPPER_TRIM>(acc, range)
            : run_in_type<Width>(acc, range);
        fence_operands(acc);
    }

  protected:
    using Base::atom_bytes;
    using Base::block_, Base::params_, Base::consumer_, Base::pipeline_;
    using typename Base::Tiles;

    template <int N>
    __device__ __forceinline__ void run_in_type(Accumulators &acc, StepRange range) {
        const Block block = with_held_address(block_);
        PipelineState pipeline = {held(pipeline_.stage), held(pipeline_.parity)};
        MainLoop loop(block, consumer_, pipeline);
        loop.template run_with_scales<N>(acc, range);
        pipeline_ = pipeline;
    }

    // `where` is for the tail. Made any sooner, the promotion has ptxas copy the accumulators.
    template <int N, Issue How, typename Promotion, typename Tail = NoTail, typename... Where>
    __device__ __forceinline__ void run_as(Accumulators &acc, StepRange range,
                                           const Where &...where) {
        clear_unless(range.accumulates, acc);
        const Turns turns = {How == Issue::in_turn && held(int{!params_.pingpong}) != 0,
                             held_by_lane(consumer_), held_by_lane(1 - consumer_)};
        const Tiles first = {first_tile(params_.operands[0]), first_tile(params_.operands[1])};
        const uint32_t stride = held((MatrixDescriptor{} + params_.stage_bytes).low);
        Promotion promotion(block_, consumer_);
        Tail tail(where..., promotion);
        Tiles tiles = in_stage(first, stride);
        block_.full()[pipeline_.stage].wait(pipeline_.parity);
        // Made from the stage's index, descriptors may leave the uniform registers. Moving them
        // back between wgmmas costs a tenth where nothing else orders the consumers.
        constexpr bool steps_tiles = Tail::exists || (Atoms == 1 && How != Issue::in_turn);
        const uint32_t last =
            steps_tiles ? held(first.a.low + (params_.stages.value - 1) * stride) : 0;
        int left = range.steps;
#pragma unroll 1
        do {
            const int stage = pipeline_.stage;
#pragma unroll
            for (int atom = 0; atom < Atoms; atom++) {
                float part[N / 2];
                issue_atom<How>(part, tiles, atom, turns, promotion, tail);
                if (atom == 0) {
                    this->signal_order(range, range.steps - left);
                }
                if (atom == Atoms - 1) {
                    pipeline_.advance(params_.stages.value);
                    tiles =
                        steps_tiles ? after(tiles, first, last, stride) : in_stage(first, stride);
                    asm volatile("" : "+r"(tiles.a.low), "+r"(tiles.b.low));
                    if (--left > 0) {
                        block_.full()[pipeline_.stage].wait(pipeline_.parity);
                    }
                }
                wgmma_wait<0>();
                if (atom == Atoms - 1 && !Promotion::reads_late) {
                    this->release(stage);
                }
                fence_operands(part);
                promotion.promote(acc[atom], part);
                if (atom == Atoms - 1 && Promotion::reads_late) {
                    this->release(stage);
                }
            }
        } while (left > 0);
    }

  private:
    struct Turns {
        bool are_taken;
        int own, other; // consumers
    };

    __device__ __forceinline__ static void clear_unless(bool keeps, Accumulators &acc) {
#pragma unroll
        for (int i = 0; i < Atoms * Width / 2; i++) {
            float &value = acc[i / (Width / 2)][i % (Width / 2)];
            value = keeps ? value : 0.0F;
        }
    }

    template <int N>
    __device__ __forceinline__ void run_with_scales(Accumulators &acc, StepRange range) {
        constexpr Issue how = Atoms == 1 && Width > 144 ? Issue::in_turn : Issue::at_once;
        constexpr int spare = WG_SPARE_REGISTERS(Atoms, Width) + (Width - N) / 2;
        if (Atoms > WG_HOPPER_MOST_SCALED_ATOMS ||
            (params_.epilogue_flags & WG_EPI_BLOCK_SCALES) == 0) {
            run_as<N, how, UnscaledPromotion>(acc, range);
        } else if (params_.out.transposed) {
            run_as<N, how, ScaledPromotion<N, true, spare>>(acc, range);
        } else {
            run_as<N, how, ScaledPromotion<N, false, spare>>(acc, range);
        }
    }

    // A tail's MMAs go before the first atom's, and are promoted under them if it `overlaps`.
    template <Issue How, int Count, typename Promotion, typename Tail>
    __device__ __forceinline__ void issue_atom(float (&part)[Count], const Tiles &tiles, int atom,
                                               const Turns &turns, Promotion &promotion,
                                               Tail &tail) const {
        const bool follows_tail = atom == 0 && Tail::exists && !Tail::overlaps;
        const bool covers_tail = atom == 0 && Tail::overlaps;
        if (follows_tail) {
            tail.issue(tiles.b, pipeline_.stage);
            wgmma_wait<0>();
            tail.promote();
        }
        if (How != Issue::before_scales) {
            promotion.load(pipeline_.stage, atom);
        }
        if (turns.are_taken) {
            ping_pong_wait(turns.own);
        }
        define(part);
        // The loop runs once. It ends a basic block, or ptxas would issue before it has promoted
        // the previous atom, and spill. It would merge two loops with the same condition.
#pragma unroll 1
        do {
            __syncwarp();
        } while (atom > 0 ? pipeline_.stage < 0 : follows_tail && pipeline_.parity < 0);
        if (covers_tail) {
            tail.issue(tiles.b, pipeline_.stage);
        }
        issue_step(part, tiles.a + atom * atom_bytes, tiles.b, [&] {
            if (How == Issue::before_scales) {
                promotion.load(pipeline_.stage, atom);
            }
        });
        if (turns.are_taken) {
            ping_pong_arrive(turns.other);
        }
        if (covers_tail) {
            wgmma_wait<1>();
            tail.promote();
        }
    }

    // This consumer's part of the operand in stage 0.
    __device__ __forceinline__ MatrixDescriptor first_tile(const wg_tma_operand &operand) const {
        return {held(MatrixDescriptor::of(block_.stage(0) + operand.offset +
                                          consumer_ * operand.consumer_rows * swizzled_row_bytes)
                         .low)};
    }
    __device__ __forceinline__ Tiles in_stage(const Tiles &first, uint32_t stride) const {
        const uint32_t offset = pipeline_.stage * stride;
        return {{first.a.low + offset}, {first.b.low + offset}};
    }
    // In the next stage. `last` is A's descriptor in the last.
    __device__ __forceinline__ static Tiles after(const Tiles &tiles, const Tiles &first,
                                                  uint32_t last, uint32_t stride) {
        const uint32_t a = tiles.a.low == last ? first.a.low : tiles.a.low + stride;
        return {{a}, {a + (first.b.low - first.a.low)}};
    }
};

} // namespace wg::hopper
