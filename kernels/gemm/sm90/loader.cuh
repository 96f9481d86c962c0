// The producers of the sm_90 GEMM kernel: one thread an operand, which walks the worker's work
// tiles and keeps the pipeline's stages full.
#pragma once

#include "kernels/arch/cluster.cuh"
#include "kernels/arch/tma_evict_first.cuh"
#include "kernels/common/launch.cuh"
#include "kernels/common/pipeline_state.cuh"
#include "kernels/gemm/sm90/params.h"

namespace wg::hopper {

// Of 1, 2 or 4, or of 0 as if it were 1.
__device__ __forceinline__ int log2_of(int blocks) {
    return blocks >> 1;
}

// A block's view of the parameters and of its shared memory.
struct Block {
    const wg_hopper_params &params;
    const wg_hopper_maps &maps;
    uint32_t shared;
    int worker;
    int rank; // among the blocks that share a step of k

    __device__ Mbarrier full() const {
        return {shared};
    }
    __device__ Mbarrier empty() const {
        return full()[WG_HOPPER_MAX_STAGES];
    }
    // The order barriers, one a consumer, which serialise the consumers' main loops.
    __device__ Mbarrier order() const {
        return empty()[WG_HOPPER_MAX_STAGES];
    }
    // For each consumer warp, whether its residual is in.
    __device__ Mbarrier residual() const {
        return order()[WG_HOPPER_CONSUMERS];
    }
    // For each consumer warp, whether the other splits' accumulators are in.
    __device__ Mbarrier reduction() const {
        return residual()[WG_HOPPER_CONSUMER_WARPS];
    }
    __device__ uint32_t stage(int index) const {
        return shared + WG_HOPPER_BARRIER_BYTES + index * params.stage_bytes;
    }
    __device__ uint32_t store_buffers() const {
        return stage(params.stages.value);
    }
    __device__ int place(const wg_tma_operand &operand) const {
        return rank >> operand.rank_shift & (operand.blocks - 1);
    }
    // Where this block's tile starts along m or n, given the cluster's position.
    __device__ int origin(const wg_tma_operand &operand, int position) const {
        return (position * operand.blocks + place(operand)) * operand.tile_rows;
    }
};

// A position in an operand's taps and their channels. A plain matrix is one long tap.
struct TapIterator {
    int channel, r, s;

    __device__ static TapIterator from(const wg_tma_operand &operand, int position) {
        const wg_division tap = wg_divide(position, operand.tap_length);
        const wg_division line = wg_divide(tap.quotient, operand.taps_across);
        return {tap.remainder, line.quotient, line.remainder};
    }
    __device__ void advance(const wg_tma_operand &operand, int elements) {
        channel += elements;
        if (channel == operand.tap_length.value) {
            channel = 0;
            if (++s == operand.taps_across.value) {
                s = 0;
                r++;
            }
        }
    }
    __device__ int plane(const wg_taps &taps) const {
        return taps.first + r * taps.down + s * taps.across;
    }
};

// Where the window's first tap stands for one output pixel.
struct WindowOrigin {
    int w, h, image;

    __device__ WindowOrigin(const wg_im2col &window, int place) {
        const wg_division q = wg_divide(place, window.q);
        const wg_division p = wg_divide(q.quotient, window.p);
        w = q.remainder * window.stride_w - window.pad_w;
        h = p.remainder * window.stride_h - window.pad_h;
        image = p.quotient;
    }
    __device__ Im2colCoord under(const wg_im2col &window, const TapIterator &tap) const {
        return {tap.channel,
                w,
                h,
                image,
                static_cast<uint16_t>(tap.s * window.dil_w),
                static_cast<uint16_t>(tap.r * window.dil_h)};
    }
};

// Consecutive steps of one tile, or none past the last.
struct LoadRange {
    int matrix, origin, k, steps;
    TapIterator tap; // at k
};

// Fills the stages with one operand's tiles.
class Loader {
  public:
    __device__ Loader(const Block &block, int operand)
        : block_(block), params_(block.params), operand_(params_.operands[operand]),
          index_(operand) {}

    template <bool KMajor = false> __device__ __forceinline__ void load(const LoadRange &run) {
        if (run.origin >= operand_.extent) {
            fill(run.steps, 0, [](uint32_t, Mbarrier) {});
        } else if (KMajor || operand_.k_major) {
            const bool whole = operand_.extent - run.origin >= operand_.tile_rows;
            load_k_major(run, block_.maps.at[(whole ? WG_TILE_MAPS : WG_EDGE_MAPS) + index_],
                         whole ? operand_.bytes : operand_.edge_bytes);
        } else {
            load_mn_major(run);
        }
    }

    // A K-major tile comes in one box a step. A cluster splits it along m or n.
    __device__ void load_k_major(const LoadRange &run, const wg_tensor_map &map, int bytes) {
        const int skip = part_of(bytes);
        const int row = run.origin + skip / WG_BOX_ROW_BYTES;
        const uint16_t multicast = multicast_mask();
        TapIterator tap = run.tap;
        if (operand_.im2col) {
            const WindowOrigin place(params_.window, row);
            fill(run.steps, bytes, [&](uint32_t to, Mbarrier full) {
                tma_load_im2col(to + skip, map, place.under(params_.window, tap), full, multicast);
                tap.advance(operand_, params_.step_elements);
            });
        } else if ((params_.epilogue_flags & WG_EPI_EVICTS_OPERAND << index_) != 0) {
            TmaCoord corner = {run.k, row, run.matrix};
            fill_plain(run.steps, bytes, [&](uint32_t to, Mbarrier full, uint16_t mask) {
                tma_load_evict_first(to + skip, map, corner, full, mask);
                corner.column += params_.step_elements;
            });
        } else if (!has_taps()) {
            TmaCoord corner = {run.k, row, run.matrix};
            fill_plain(run.steps, bytes, [&](uint32_t to, Mbarrier full, uint16_t mask) {
                tma_load(to + skip, map, corner, full, mask);
                corner.column += params_.step_elements;
            });
        } else {
            fill(run.steps, bytes, [&](uint32_t to, Mbarrier full) {
                tma_load(to + skip, map, {tap.channel, row, run.matrix + tap.plane(params_.taps)},
                         full, multicast);
                tap.advance(operand_, params_.step_elements);
            });
        }
    }

    // The other blocks' consumers signal this block's barriers, so it must outlive them.
    __device__ void outlive_consumers() {
        for (int i = 0; params_.cluster > 1 && i < params_.stages.value; i++) {
            block_.empty()[pipeline_.stage].wait(pipeline_.parity ^ 1);
            pipeline_.advance(params_.stages.value);
        }
    }

  protected:
    const Block &block_;
    const wg_hopper_params &params_;
    const wg_tma_operand &operand_;
    int index_;

    __device__ uint16_t multicast_mask() const {
        return operand_.multicast << (first_sharer() + cluster_rank() - block_.rank);
    }
    __device__ int first_sharer() const {
        return block_.place(operand_) << operand_.rank_shift;
    }
    // Where this block's part of a multicast load starts, if the whole has that size.
    __device__ int part_of(int size) const {
        const int before = __popc(operand_.multicast << first_sharer() & ((1 << block_.rank) - 1));
        return before * size >> log2_of(__popc(operand_.multicast));
    }

    // One thread issues an instruction every few cycles, and a small tile's step takes only 128. So
    // the inner loop runs up to the last stage, and keeps all that it can outside.
    template <typename Load> __device__ __forceinline__ void fill(int steps, int bytes, Load load) {
        const int stages = params_.stages.value;
        uint32_t to = block_.stage(pipeline_.stage) + operand_.offset;
        pdl_wait(); // only now, with the first tile's addresses worked out
        do {
            const int count = delayed_ > 0 ? 1 : min(steps, stages - pipeline_.stage);
            Mbarrier full = block_.full()[pipeline_.stage];
            const uint32_t end = full[count].address;
#pragma unroll 1
            do {
                full[WG_HOPPER_MAX_STAGES].wait(pipeline_.parity ^ 1);
                full.arrive_expect_tx(bytes);
                load(to, full);
                to += params_.stage_bytes;
                full = full[1];
            } while (full.address != end);
            steps -= count;
            pipeline_.stage += count;
            if (pipeline_.stage == stages) {
                pipeline_ = {0, pipeline_.parity ^ 1};
                to = block_.stage(0) + operand_.offset;
            }
            if (delayed_ > 0) {
                delayed_--;
                for (const int64_t start = clock64(); clock64() - start < params_.fill_delay;) {
                }
            }
        } while (steps > 0);
    }

    // Decides outside the loop whether `load(to, full, multicast)` multicasts.
    template <typename Load>
    __device__ __forceinline__ void fill_plain(int steps, int bytes, Load load) {
        const uint16_t multicast = multicast_mask();
        if (multicast != 0) {
            fill(steps, bytes, [&](uint32_t to, Mbarrier full) { load(to, full, multicast); });
        } else {
            fill(steps, bytes, [&](uint32_t to, Mbarrier full) { load(to, full, 0); });
        }
    }

  private:
    __device__ bool has_taps() const {
        return operand_.tap_length.value != INT32_MAX;
    }

    // An MN-major tile comes in several. A cluster splits each along k.
    __device__ void load_mn_major(const LoadRange &run) {
        constexpr int depth = WG_HOPPER_BOX_DEPTH;
        const wg_tensor_map &map = block_.maps.at[WG_TILE_MAPS + index_];
        const int width = operand_.box_width;
        const int box_bytes = width * WG_BOX_ROW_BYTES;
        const int rows = min(operand_.extent - run.origin, operand_.tile_rows);
        const int bytes = ((rows + width - 1) & -width) * WG_BOX_ROW_BYTES;
        const int skip = part_of(box_bytes);
        if (operand_.im2col) {
            const TapIterator first = TapIterator::from(operand_, run.origin);
            int k = run.k + part_of(depth);
            fill(run.steps, bytes, [&](uint32_t to, Mbarrier full) {
                const WindowOrigin place(params_.window, k);
                TapIterator tap = first;
#pragma unroll 1
                for (int at = skip; at < bytes; at += box_bytes) {
                    tma_load_im2col(to + at, map, place.under(params_.window, tap), full,
                                    multicast_mask());
                    tap.advance(operand_, width);
                }
                k += depth;
            });
            return;
        }
        const int origin = run.origin + run.matrix * operand_.skew / WG_INTERLEAVE * WG_INTERLEAVE;
        const int first_k = part_of(depth);
        const int matrix = operand_.skew > 0 ? 0 : run.matrix;
        if (!has_taps()) {
            int k = run.k + first_k;
            fill_plain(run.steps, bytes, [&](uint32_t to, Mbarrier full, uint16_t mask) {
                TmaCoord corner = {origin, k, matrix};
                to += skip;
#pragma unroll 1
                do {
                    tma_load(to, map, corner, full, mask);
                    to += box_bytes;
                    corner.column += width;
                } while (corner.column < origin + rows);
                k += depth;
            });
            return;
        }
        TapIterator tap = run.tap;
        fill(run.steps, bytes, [&](uint32_t to, Mbarrier full) {
            TmaCoord corner = {origin, tap.channel + first_k, matrix + tap.plane(params_.taps)};
#pragma unroll 1
            for (int at = skip; at < bytes; at += box_bytes) {
                tma_load(to + at, map, corner, full, multicast_mask());
                corner.column += width;
            }
            tap.advance(operand_, depth);
        });
    }

    PipelineState pipeline_;
    int delayed_ = params_.fill_delay > 0 ? params_.stages.value - 1
                                          : 0; // loads still to be followed by a pause
};

// Leaves out the code for an MN-major operand.
struct KMajorLoader : Loader {
    using Loader::Loader;

    __device__ __forceinline__ void load(const LoadRange &run) {
        Loader::load<true>(run);
    }
};

// Walks the worker's work tiles.
template <typename Base> class Producer : Base {
    using Base::block_, Base::params_, Base::operand_, Base::index_;

  public:
    // Works out the first tile, which needs neither the barriers nor the previous kernel's end.
    __device__ Producer(const Block &block, int operand)
        : Base(block, operand), cursor_(wg_first_work_tile(&params_.schedule, block.worker)),
          first_(next_range()) {
        asm volatile(""
                     : "+r"(first_.origin), "+r"(first_.matrix), "+r"(first_.tap.channel),
                       "+r"(first_.tap.r), "+r"(first_.tap.s));
    }

    __device__ void run() {
        for (LoadRange run = first_; run.steps > 0; run = next_range()) {
            this->load(run);
        }
        this->outlive_consumers();
    }

  private:
    __device__ __forceinline__ LoadRange next_range() {
        wg_work_tile work;
        const bool exists = wg_next_work_tile(&params_.schedule, &cursor_, &work);
        const wg_tile_coord place = wg_tile_coord_of(&params_.schedule, work.tile);
        const wg_division split = wg_divide(place.matrix, params_.matrices);
        const int k =
            (split.quotient * params_.schedule.steps + work.first_step) * params_.step_elements;
        return {split.remainder, block_.origin(operand_, index_ == 0 ? place.row : place.column), k,
                exists ? work.steps : 0, TapIterator::from(operand_, k)};
    }

    wg_tile_cursor cursor_;
    LoadRange first_;
};

} // namespace wg::hopper
