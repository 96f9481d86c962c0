// The scales of an fp8 GEMM in the sm_90 kernel.
//
// Row scales multiply a tile's accumulators once, after its main loop. Block scales change with
// each step of k, so a third producer warp copies them beside the stage, and they multiply the
// partial accumulators as those are promoted to fp32.
#pragma once

#include <algorithm>

#include "kernels/arch/bulk_copy.cuh"
#include "kernels/arch/cp_async_mbarrier.cuh"
#include "kernels/arch/prefetch.cuh"
#include "kernels/arch/wgmma.cuh"
#include "kernels/common/fragment_store.cuh"
#include "kernels/gemm/sm90/held.cuh"
#include "kernels/gemm/sm90/loader.cuh"
#include "kernels/gemm/unrolled.cuh"

namespace wg::hopper {

static_assert(WG_SCALE_GROUP == swizzled_row_bytes, "a step of k has one block scale");

constexpr int scale_bytes = sizeof(float);

// Of a bulk copy.
__device__ __forceinline__ int vector_bytes_of_scales(int scales) {
    return ceil_div<int>(scales * scale_bytes, WG_VECTOR_BYTES) * WG_VECTOR_BYTES;
}

// A consumer warp's row scales for one tile. They wait out the main loop spread over its lanes.
template <int Atoms, int Width> class RowScales {
  public:
    // `at.matrix` is the expert.
    __device__ __forceinline__ void load(const wg_hopper_params &params, OutputCoord at) {
        const int lane = read_laneid();
        const auto scale = [&](int operand, int row) {
            const wg_operand_scales &scales = params.scales[operand];
            return scales.data[at.matrix * scales.stride + max(min(row, scales.extent - 1), 0)];
        };
#pragma unroll
        for (int atom = 0; atom < Atoms; atom += 2) {
            rows_[atom / 2] = scale(0, at.row + (atom + lane / fragment_rows) * wgmma_rows +
                                           lane % fragment_rows);
        }
#pragma unroll
        for (int i = 0; i * warp_size < Width; i++) {
            columns_[i] = scale(1, at.column + i * warp_size + lane);
        }
    }

    __device__ __forceinline__ void apply(float (&acc)[Atoms][Width / 2]) const {
        const int lane = read_laneid();
        float rows[2 * Atoms];
#pragma unroll
        for (int i = 0; i < 2 * Atoms; i++) {
            rows[i] = __shfl_sync(full_mask, rows_[i / 4], 8 * (i % 4) + lane / 4);
        }
#pragma unroll
        for (int j = 0; j < Width / 8; j++) {
            const int holder = 8 * (j % 4) + 2 * (lane % 4);
            const float columns[] = {__shfl_sync(full_mask, columns_[j / 4], holder),
                                     __shfl_sync(full_mask, columns_[j / 4], holder + 1)};
#pragma unroll
            for (int i = 0; i < 4 * Atoms; i++) {
                acc[i / 4][4 * j + i % 4] *= rows[i / 2] * columns[i % 2];
            }
        }
    }

  private:
    float rows_[ceil_div(Atoms, 2)] = {};
    float columns_[ceil_div(Width, warp_size)] = {};
};

// Consecutive steps of one tile, in the GEMM's own terms even if its operands are swapped.
struct ScaleRange {
    int row, rows, column, expert;
    int first_step, steps;
};

// A warp that copies block scales. B's come by cp.async, which can repeat one for each span of a
// tile that it covers.
class ScaleLoader {
  public:
    __device__ explicit ScaleLoader(const Block &block)
        : block_(block), a_index_(block.params.out.transposed ? 1 : 0) {}

    // If the first row is `Aligned` to a vector, one bulk copy brings A's scales.
    template <bool Aligned> __device__ __forceinline__ void load(const ScaleRange &range) {
        const wg_hopper_params &params = block_.params;
        const wg_operand_scales &a = params.scales[a_index_];
        const wg_operand_scales &b = params.scales[1 - a_index_];
        const int lane = lane_index();
        const float *a_from = a.data + (range.first_step * a.pitch + range.row + lane);
        const auto b_from = [&](int consumer) {
            const int first = range.column + consumer * params.operands[1 - a_index_].consumer_rows;
            const int block = min(first + lane * b.span, b.extent - 1) / WG_SCALE_GROUP;
            return b.data + (range.expert * b.stride + block * b.pitch);
        };
        const float *const b_rows[WG_HOPPER_CONSUMERS] = {b_from(0), b_from(1)};
        const int b_part = b.bytes / WG_HOPPER_CONSUMERS;
        const bool copies_b = lane * scale_bytes < b_part;
        const int a_bytes = vector_bytes_of_scales(max(range.rows, 0));
        const uint32_t own = block_.shared + lane * scale_bytes;
        pdl_wait();
#pragma unroll 1
        for (int step = range.first_step; step < range.first_step + range.steps; step++) {
            const bool exists = step < a.groups; // the last split of K may run past its end
            const uint32_t a_to = own + a.offset + pipeline_.stage * a.bytes;
            const uint32_t b_to = own + b.offset + pipeline_.stage * b.bytes;
            const Mbarrier full = block_.full()[pipeline_.stage];
            block_.empty()[pipeline_.stage].wait(pipeline_.parity ^ 1);
            if constexpr (!Aligned) {
#pragma unroll 1
                for (int i = 0; i + lane < range.rows; i += warp_size) {
                    cp_async_element(a_to + i * scale_bytes, a_from + i, true);
                }
            } else if (lane == 0) {
                full.arrive_expect_tx(a_bytes);
                if (a_bytes > 0) {
                    bulk_load(a_to, a_from, a_bytes, full);
                }
            }
            if (copies_b) {
                cp_async_element(b_to, b_rows[0] + step, exists);
                cp_async_element(b_to + b_part, b_rows[1] + step, exists);
            }
            if (copies_b || !Aligned) {
                cp_async_mbarrier_arrive(full);
            }
            pipeline_.advance(params.stages.value);
            a_from += step + 1 < a.groups ? a.pitch : 0;
        }
    }

    // Walks the worker's work tiles.
    __device__ __forceinline__ void run() {
        const wg_hopper_params &params = block_.params;
        const wg_tile_schedule &schedule = params.schedule;
        wg_tile_cursor cursor = wg_first_work_tile(&schedule, block_.worker);
        for (wg_work_tile work; wg_next_work_tile(&schedule, &cursor, &work);) {
            const wg_tile_coord place = wg_tile_coord_of(&schedule, work.tile);
            const int first = block_.origin(params.operands[0], place.row);
            const int second = block_.origin(params.operands[1], place.column);
            const int row = a_index_ == 0 ? first : second;
            load<true>(
                {row,
                 min(params.scales[a_index_].extent - row, params.operands[a_index_].tile_rows),
                 a_index_ == 0 ? second : first, 0, place.matrix * schedule.steps + work.first_step,
                 work.steps});
        }
    }

  private:
    const Block &block_;
    int a_index_; // among wgmma's operands
    PipelineState pipeline_;
};

// The promotion of one atom's partial accumulators, N columns wide. `load` comes before the MMAs,
// and `promote` after them, when it still reads the stage's scales if it `reads_late`.
struct UnscaledPromotion {
    static constexpr bool reads_late = false;

    __device__ UnscaledPromotion(const Block &, int) {}
    __device__ static void load(int, int) {}

    template <int Count>
    __device__ __forceinline__ void promote(float *acc, const float (&part)[Count]) const {
#pragma unroll
        for (int i = 0; i < Count; i++) {
            acc[i] += part[i];
        }
    }
};

// A span of columns has two factors in a lane, each the product of a scale of A and one of B: for
// its two rows, or if the operands are swapped, for its even and odd columns. A warp can do little
// while it issues wgmmas, so it loads before them as many scales as `Registers` hold.
template <int N, bool Swapped, int Registers> class ScaledPromotion {
    static constexpr int span = Swapped ? 8 : WG_SCALE_SPAN(N);
    static constexpr int spans = N / span;
    // What one load brings: A's scales for one span, or B's for four.
    using Scales = std::conditional_t<Swapped, float2, float4>;
    static constexpr int load_bytes = sizeof(Scales);
    static constexpr int spans_per_load = Swapped ? 1 : 4;
    static constexpr int load_stride = Swapped ? span * scale_bytes : load_bytes;
    static constexpr int loads = ceil_div(spans, spans_per_load);
    static constexpr int most_early = 8; // more would hold up the MMAs
    static constexpr int room = std::min(Registers * scale_bytes / load_bytes, most_early);
    static constexpr int early = std::clamp(room, 1, loads);

  public:
    static constexpr bool reads_late = early < loads;

    __device__ __forceinline__ ScaledPromotion(const Block &block, int consumer)
        : a_(block.params.scales[Swapped ? 1 : 0]), b_(block.params.scales[Swapped ? 0 : 1]) {
        const int lane = read_laneid();
        const int warp = warp_index() % (warpgroup_size / warp_size);
        const int row = consumer * block.params.operands[Swapped ? 1 : 0].consumer_rows +
                        (Swapped ? 2 * (lane % 4) : warp * fragment_rows + lane / 4);
        // The shuffles keep ptxas from working these out again at each step.
        a_first_ = __shfl_sync(full_mask, block.shared + a_.offset + row * scale_bytes, lane);
        b_first_ = __shfl_sync(
            full_mask, block.shared + b_.offset + consumer * b_.bytes / WG_HOPPER_CONSUMERS, lane);
    }

    // With the addresses of the lane's first scales in stage 0.
    __device__ __forceinline__ ScaledPromotion(const wg_operand_scales &a,
                                               const wg_operand_scales &b, uint32_t a_first,
                                               uint32_t b_first, uint32_t a_stride)
        : a_(a), b_(b), a_first_(held_by_lane(a_first)), b_first_(held_by_lane(b_first)),
          a_stride_(a_stride) {}

    // Keeps it in a register, where ptxas would load it at each step, and returns it.
    __device__ __forceinline__ uint32_t hold_a_stride() {
        a_stride_ = held_by_lane(a_first_ + a_.bytes) - a_first_;
        return a_stride_;
    }

    __device__ __forceinline__ void load(int stage, int atom) {
        const uint32_t a = a_first_ + stage * a_stride_;
        const uint32_t b = b_first_ + stage * b_.bytes;
        if constexpr (Swapped) {
            common_.x = shared_at<float>(b + atom * scale_bytes);
        } else {
            common_ = {shared_at<float>(a + atom * wgmma_rows * scale_bytes),
                       shared_at<float>(a + (atom * wgmma_rows + 8) * scale_bytes)};
        }
        by_span_ = Swapped ? a : b;
        unrolled<early>([&](auto i) { early_[i] = load_spans<decltype(i)::value>(); });
    }

    __device__ __forceinline__ void promote(float *acc, const float (&part)[N / 2]) const {
        Scales own;
        unrolled<spans>([&](auto index) {
            constexpr int i = decltype(index)::value;
            if constexpr (i / spans_per_load < early) {
                own = early_[i / spans_per_load];
            } else if constexpr (i % spans_per_load == 0) {
                own = load_spans<i / spans_per_load>();
            }
            const float2 factors = factors_of(own, i % spans_per_load);
#pragma unroll
            for (int j = 0; j < span / 2; j++) {
                acc[i * span / 2 + j] += part[i * span / 2 + j] *
                                         ((Swapped ? j : j / 2) % 2 == 0 ? factors.x : factors.y);
            }
        });
    }

  private:
    template <int I> __device__ __forceinline__ Scales load_spans() const {
        if constexpr (!Swapped && I * spans_per_load == spans - 1) {
            return {shared_at<float>(by_span_ + I * load_stride), 0, 0, 0};
        } else {
            return shared_at<Scales>(by_span_ + I * load_stride);
        }
    }
    __device__ __forceinline__ float2 factors_of(float2 a, int) const {
        return {a.x * common_.x, a.y * common_.x};
    }
    __device__ __forceinline__ float2 factors_of(float4 b, int which) const {
        const float own = which < 2 ? (which == 0 ? b.x : b.y) : (which == 2 ? b.z : b.w);
        return {common_.x * own, common_.y * own};
    }

    const wg_operand_scales &a_, &b_;
    uint32_t a_first_, b_first_; // the lane's first scales in stage 0
    uint32_t a_stride_ = a_.bytes;
    uint32_t by_span_ = 0;
    float2 common_ = {}; // the scales that all spans share
    Scales early_[early];
};

} // namespace wg::hopper
