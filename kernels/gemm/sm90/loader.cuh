// The producers of the Hopper tile pipeline: one thread an operand, which walks the worker's pieces
// and keeps the ring of stages full.
#pragma once

#include "kernels/arch/tma.cuh"
#include "kernels/common/launch.cuh"
#include "kernels/common/pipeline_state.cuh"
#include "kernels/gemm/sm90/params.h"

namespace wg::hopper {

// One block's share of the job.
struct Block {
    const wg_hopper_job &job;
    const wg_hopper_maps &maps;
    uint32_t shared;
    int worker;
    int rank; // in the cluster

    __device__ Mbarrier full() const {
        return {shared};
    }
    __device__ Mbarrier empty() const {
        return full()[WG_HOPPER_MAX_STAGES];
    }
    // Whose turn it is at the tensor cores.
    __device__ Mbarrier turn() const {
        return empty()[WG_HOPPER_MAX_STAGES];
    }
    // For each consumer warp, whether its residual is in.
    __device__ Mbarrier residual() const {
        return turn()[WG_HOPPER_CONSUMERS];
    }
    __device__ uint32_t stage(int index) const {
        return shared + WG_HOPPER_BARRIER_BYTES + index * job.stage_bytes;
    }
    __device__ uint32_t store_buffers() const {
        return stage(job.stages.value);
    }
    // Where this block's tile starts along m or n, given the cluster's position.
    __device__ int origin(const wg_feed &feed, int position) const {
        return (position * feed.blocks + (feed.blocks > 1 ? rank : 0)) * feed.tile_rows;
    }
};

// A position in a feed's taps and their channels. A plain matrix is one long tap.
struct TapWalk {
    int channel, r, s;

    __device__ static TapWalk from(const wg_feed &feed, int position) {
        const wg_division tap = wg_divide(position, feed.tap_length);
        const wg_division line = wg_divide(tap.quotient, feed.taps_across);
        return {tap.remainder, line.quotient, line.remainder};
    }
    __device__ void advance(const wg_feed &feed, int elements) {
        channel += elements;
        if (channel == feed.tap_length.value) {
            channel = 0;
            if (++s == feed.taps_across.value) {
                s = 0;
                r++;
            }
        }
    }
    __device__ int plane(const wg_taps &taps) const {
        return taps.first + r * taps.down + s * taps.across;
    }
};

// Where the window's first tap stands at one of its places.
struct WindowPlace {
    int w, h, image;

    __device__ WindowPlace(const wg_im2col &window, int place) {
        const wg_division q = wg_divide(place, window.q);
        const wg_division p = wg_divide(q.quotient, window.p);
        w = q.remainder * window.stride_w - window.pad_w;
        h = p.remainder * window.stride_h - window.pad_h;
        image = p.quotient;
    }
    __device__ Im2colCoord under(const wg_im2col &window, const TapWalk &tap) const {
        return {tap.channel,
                w,
                h,
                image,
                static_cast<uint16_t>(tap.s * window.dil_w),
                static_cast<uint16_t>(tap.r * window.dil_h)};
    }
};

class Producer {
  public:
    // Works out the first tile, which needs neither the barriers nor the previous kernel's end.
    __device__ Producer(const Block &block, int operand)
        : block_(block), job_(block.job), feed_(job_.feeds[operand]), operand_(operand),
          half_(feed_.multicast ? block.rank : 0),
          cursor_(wg_first_work_tile(&job_.schedule, block.worker)), first_(next_run()) {
        asm volatile(""
                     : "+r"(first_.origin), "+r"(first_.matrix), "+r"(first_.tap.channel),
                       "+r"(first_.tap.r), "+r"(first_.tap.s));
    }

    __device__ void run() {
        for (Run run = first_; run.steps > 0; run = next_run()) {
            if (run.origin >= feed_.extent) {
                fill(run.steps, 0, [](uint32_t, Mbarrier) {});
            } else if (feed_.k_major) {
                load_along(run);
            } else {
                load_across(run);
            }
        }
        // The other block's consumers signal this block's barriers, so it must outlive them.
        for (int i = 0; job_.cluster > 1 && i < job_.stages.value; i++) {
            block_.empty()[ring_.stage].wait(ring_.parity ^ 1);
            ring_.advance(job_.stages.value);
        }
    }

  private:
    // Consecutive steps of one tile, or none past the last.
    struct Run {
        int matrix, origin, k, steps;
        TapWalk tap; // at k
    };

    __device__ __forceinline__ Run next_run() {
        wg_work_tile piece;
        const bool exists = wg_next_work_tile(&job_.schedule, &cursor_, &piece);
        const wg_place place = wg_locate(&job_.schedule, piece.tile);
        const wg_division slice = wg_divide(place.matrix, job_.matrices);
        const int k =
            (slice.quotient * job_.schedule.steps + piece.first_step) * job_.step_elements;
        return {slice.remainder, block_.origin(feed_, operand_ == 0 ? place.row : place.column), k,
                exists ? piece.steps : 0, TapWalk::from(feed_, k)};
    }

    template <typename Load> __device__ __forceinline__ void fill(int steps, int bytes, Load load) {
        const int stages = job_.stages.value;
        const int offset = feed_.offset;
        pdl_wait(); // only now, with the first tile's addresses worked out
#pragma unroll 1
        for (int step = 0; step < steps; step++) {
            const Mbarrier landed = block_.full()[ring_.stage];
            block_.empty()[ring_.stage].wait(ring_.parity ^ 1);
            landed.arrive_expect_tx(bytes);
            load(block_.stage(ring_.stage) + offset, landed);
            ring_.advance(stages);
            if (paced_ > 0) {
                paced_--;
                for (const int64_t start = clock64(); clock64() - start < job_.pace;) {
                }
            }
        }
    }

    // Rows that run along k come in one box a step. A pair splits it along m or n.
    __device__ void load_along(const Run &run) {
        const bool whole = feed_.extent - run.origin >= feed_.tile_rows;
        const wg_tensor_map &map = block_.maps.at[(whole ? WG_TILE_MAPS : WG_EDGE_MAPS) + operand_];
        const int bytes = whole ? feed_.bytes : feed_.edge_bytes;
        const int skip = half_ * bytes / 2;
        const int row = run.origin + skip / WG_BOX_ROW_BYTES;
        const bool multicast = feed_.multicast;
        TapWalk tap = run.tap;
        if (feed_.patches) {
            const WindowPlace place(job_.window, row);
            fill(run.steps, bytes, [&](uint32_t to, Mbarrier landed) {
                tma_load_im2col(to + skip, map, place.under(job_.window, tap), landed, multicast);
                tap.advance(feed_, job_.step_elements);
            });
        } else {
            fill(run.steps, bytes, [&](uint32_t to, Mbarrier landed) {
                tma_load(to + skip, map, {tap.channel, row, run.matrix + tap.plane(job_.taps)},
                         landed, multicast);
                tap.advance(feed_, job_.step_elements);
            });
        }
    }

    // Rows that run along m or n come in several. A pair splits each along k.
    __device__ void load_across(const Run &run) {
        constexpr int depth = WG_HOPPER_BOX_DEPTH;
        const wg_tensor_map &map = block_.maps.at[WG_TILE_MAPS + operand_];
        const int width = feed_.box_width;
        const int box_bytes = width * WG_BOX_ROW_BYTES;
        const int rows = min(feed_.extent - run.origin, feed_.tile_rows);
        const int bytes = ((rows + width - 1) & -width) * WG_BOX_ROW_BYTES;
        const int skip = half_ * box_bytes / 2;
        if (feed_.patches) {
            const TapWalk first = TapWalk::from(feed_, run.origin);
            int k = run.k + half_ * depth / 2;
            fill(run.steps, bytes, [&](uint32_t to, Mbarrier landed) {
                const WindowPlace place(job_.window, k);
                TapWalk tap = first;
#pragma unroll 1
                for (int at = skip; at < bytes; at += box_bytes) {
                    tma_load_im2col(to + at, map, place.under(job_.window, tap), landed,
                                    feed_.multicast);
                    tap.advance(feed_, width);
                }
                k += depth;
            });
            return;
        }
        const int origin = run.origin + run.matrix * feed_.skew / WG_INTERLEAVE * WG_INTERLEAVE;
        const int matrix = feed_.skew > 0 ? 0 : run.matrix;
        TapWalk tap = run.tap;
        fill(run.steps, bytes, [&](uint32_t to, Mbarrier landed) {
            TmaCoord corner = {origin, tap.channel + half_ * depth / 2,
                               matrix + tap.plane(job_.taps)};
#pragma unroll 1
            for (int at = skip; at < bytes; at += box_bytes) {
                tma_load(to + at, map, corner, landed, feed_.multicast);
                corner.column += width;
            }
            tap.advance(feed_, depth);
        });
    }

    const Block &block_;
    const wg_hopper_job &job_;
    const wg_feed &feed_;
    int operand_;
    int half_; // which half of a multicast tile is this block's to load
    wg_cursor cursor_;
    Run first_;
    PipelineState ring_;
    int paced_ = job_.pace > 0 ? job_.stages.value - 1 : 0; // loads still to be followed by a pause
};

} // namespace wg::hopper
