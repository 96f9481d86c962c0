// The sm_90 GEMM kernel's loader and main loop for 4-bit weights, after Machete.
//
// Idea     The operands are swapped, so that the weights are wgmma's A, which may come from
//          registers. A consumer dequantises half of a step while the MMAs on the other half run.
// Tile     128 columns of weights by Width tokens, or 8 fewer. A step is one group of k.
// Warps    As in kernel.cuh, with cooperative consumers. Warp 0 loads weights and their scales.
// Memory   A stage holds 8 KB of weights in fragment order, their scales, and two boxes of tokens.
// Refuses  Nothing itself.
#pragma once

#include "kernels/arch/bulk_copy.cuh"
#include "kernels/arch/wgmma_k_major.cuh"
#include "kernels/gemm/dequantize.cuh"
#include "kernels/gemm/sm90/held.cuh"
#include "kernels/gemm/sm90/main_loop.cuh"
#include "kernels/gemm/unrolled.cuh"

namespace wg::hopper {

constexpr int int4_scales_offset = WG_HOPPER_INT4_ROWS * WG_INT4_WEIGHT_BYTES;
constexpr int int4_box_depth = WG_SCALE_GROUP / WG_HOPPER_INT4_BOXES;

class Int4Loader : public Loader {
  public:
    using Loader::Loader;

    __device__ __forceinline__ void load(const LoadRange &range) {
        if (range.origin >= operand_.extent) {
            fill(range.steps, 0, [](uint32_t, Mbarrier) {});
        } else if (index_ == 0) {
            load_weights(range);
        } else {
            const bool whole = operand_.extent - range.origin >= operand_.tile_rows;
            load_k_major(range, block_.maps.at[(whole ? WG_TILE_MAPS : WG_EDGE_MAPS) + index_],
                         whole ? operand_.bytes : operand_.edge_bytes);
        }
    }

    // `bytes` is a box's.
    __device__ void load_k_major(const LoadRange &range, const wg_tensor_map &map, int bytes) {
        const int skip = part_of(bytes);
        const uint16_t multicast = multicast_mask();
        TmaCoord at = {range.k, range.origin + skip / WG_BOX_ROW_BYTES, 0};
        fill(range.steps, WG_HOPPER_INT4_BOXES * bytes, [&](uint32_t to, Mbarrier full) {
#pragma unroll
            for (int box = 0; box < WG_HOPPER_INT4_BOXES; box++, at.column += int4_box_depth) {
                tma_load(to + box * operand_.bytes + skip, map, at, full, multicast);
            }
        });
    }

  private:
    __device__ void load_weights(const LoadRange &range) {
        const wg_int4_source &source = params_.int4_source;
        const int columns = min(source.columns - range.origin, WG_HOPPER_INT4_ROWS);
        const int group = range.matrix * params_.schedule.steps + range.k / WG_SCALE_GROUP;
        int64_t first = int64_t{group} * source.columns + range.origin;
        fill(range.steps, columns * (WG_INT4_WEIGHT_BYTES + WG_INT4_SCALE_BYTES),
             [&](uint32_t to, Mbarrier full) {
                 bulk_load(to, source.weights + first * WG_INT4_WEIGHT_BYTES,
                           columns * WG_INT4_WEIGHT_BYTES, full);
                 bulk_load(to + int4_scales_offset, source.scales + first * WG_INT4_SCALE_BYTES,
                           columns * WG_INT4_SCALE_BYTES, full);
                 first += source.columns;
             });
    }
};

template <typename Kind>
using LoaderFor =
    std::conditional_t<std::is_same_v<Kind, Int4Weights>, Int4Loader,
                       std::conditional_t<Known<Kind>::k_major, KMajorLoader, Loader>>;

template <int Width> class MainLoop<Int4Weights, 1, Width> : public MainLoop<AnyFloat, 1, Width> {
    using Base = MainLoop<AnyFloat, 1, Width>;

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
    using Base::block_, Base::params_, Base::pipeline_;
    static constexpr int mmas_per_box = int4_box_depth / WG_INT4_FRAGMENT_SIDE;
    static constexpr int mmas = WG_HOPPER_INT4_BOXES * mmas_per_box;
    static constexpr int lookahead = 2; // wgmmas from reading a fragment's word to its own

    template <int N>
    __device__ __forceinline__ void run_in_type(Accumulators &acc, StepRange range) {
        auto &used = reinterpret_cast<float(&)[N / 2]>(acc[0]);
        const Block block = with_held_address(block_);
        MainLoop loop(block, this->consumer_, pipeline_);
        params_.type == WG_BF16 ? loop.template run_as<bf16>(used, range)
                                : loop.template run_as<fp16>(used, range);
    }

    // A wgmma holds up its warp until it has read its registers, so one fragment is dequantised
    // between each two. Reading the words singly is what keeps ptxas to that order. No wgmma stays
    // in flight between steps, or ptxas would keep its registers for the whole kernel.
    template <typename T, int Count>
    __device__ __forceinline__ void run_as(float (&acc)[Count], StepRange range) {
        const int column = (warp_index() - warpgroup_size / warp_size) * WG_INT4_FRAGMENT_SIDE;
        const uint32_t scales = int4_scales_offset + column * WG_INT4_SCALE_BYTES;
        const uint32_t own = column * WG_INT4_WEIGHT_BYTES + lane_index() * int{sizeof(uint32_t)};
        uint32_t words[mmas];
        uint32_t fragments[mmas][4];
        uint32_t from = wait_stage();
        const auto read = [&](int i) {
            words[i] = shared_at<volatile uint32_t>(from + own + i * int4_fragment_bytes);
        };
        Dequantizer<T> next(from + scales);
        unrolled<lookahead>(read);
        next(words[0], fragments[0]);
        int step = 0;
#pragma unroll 1
        do {
            const int stage = pipeline_.stage;
            const bool has_next = step + 1 < range.steps;
            const Dequantizer<T> current = next;
            const MatrixDescriptor tokens = MatrixDescriptor::of(from + params_.operands[1].offset);
            this->signal_order(range, step);
            pipeline_.advance(params_.stages.value);
            unrolled<mmas>([&](auto index) {
                constexpr int i = decltype(index)::value;
                issue<T>(acc, fragments[i],
                         tokens + i / mmas_per_box * params_.operands[1].bytes +
                             i % mmas_per_box * wgmma_k_bytes,
                         i > 0 || range.accumulates || step > 0);
                if constexpr (i + 1 < mmas) {
                    current(words[i + 1], fragments[i + 1]);
                }
                if constexpr (i + lookahead == mmas) {
                    from = has_next ? wait_stage() : from;
                    next = Dequantizer<T>(from + scales);
                }
                read((i + lookahead) % mmas);
            });
            if (has_next) {
                wgmma_wait<mmas / 2>();
                next(words[0], fragments[0]);
            }
            wgmma_wait<0>();
            this->release(stage);
        } while (++step < range.steps);
    }

    __device__ __forceinline__ uint32_t wait_stage() const {
        block_.full()[pipeline_.stage].wait(pipeline_.parity);
        return block_.stage(pipeline_.stage);
    }

    template <typename T, int Count>
    __device__ __forceinline__ static void issue(float (&acc)[Count], uint32_t (&weights)[4],
                                                 MatrixDescriptor tokens, bool accumulates) {
        fence_operands(weights);
        wgmma_fence();
        WgmmaKMajor<2 * Count>::template from_registers<T>(acc, weights, tokens, accumulates);
        wgmma_commit();
    }
};

} // namespace wg::hopper
