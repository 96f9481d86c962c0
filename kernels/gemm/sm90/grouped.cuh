// The sm_90 GEMM kernel for experts: kernel.cuh's pipeline under grouped_scheduler.h.
//
// Idea     A scheduler warp reads the counts, and queues the block's tiles for the other warps.
// Tile     Only as many rows of A are loaded as a tile has. With swapped operands they are wgmma's
//          columns, and each tile takes the narrowest wgmma that covers them. So a few rows cost
//          little more than reading their expert's weights. A pair of blocks multicasts A.
//          Where tiles are few, each has a cluster that splits K.
// Stores   By the usual epilogue, into wg_overlapping_output().
// Warps    As in kernel.cuh, but 3 is the scheduler.
// Refuses  Nothing itself. A must be K-major.
#pragma once

#include "kernels/gemm/grouped_scheduler.cuh"
#include "kernels/gemm/sm90/fp8.cuh"
#include "kernels/gemm/sm90/grouped.h"
#include "kernels/gemm/sm90/kernel.cuh"

namespace wg::hopper {

constexpr int scheduler_warp = 3;

// A ring of tiles in shared memory, which every reader sees whole. A tile of no rows ends it.
class TileQueue {
  public:
    __device__ explicit TileQueue(const Block &block) : base_(block.shared + offset) {}

    __device__ void init(int readers) const {
#pragma unroll
        for (int slot = 0; slot < slots; slot++) {
            full()[slot].init(1);
            empty()[slot].init(readers);
        }
    }
    // For one thread.
    __device__ void push(int index, wg_expert_tile tile) const {
        empty()[index % slots].wait(parity(index) ^ 1);
        entry(index) = {tile.expert, tile.row, tile.rows, tile.column};
        full()[index % slots].arrive();
    }
    // Likewise.
    __device__ wg_expert_tile pop(int index) const {
        const int4 tile = read(index);
        empty()[index % slots].arrive();
        return {tile.x, tile.y, tile.z, tile.w};
    }
    // For a warp, which counts as one reader. The shuffles tell ptxas that the tile is uniform.
    __device__ wg_expert_tile pop_as_warp(int index) const {
        const auto uniform = [](int value) { return __shfl_sync(full_mask, value, 0); };
        const int4 own = read(index);
        const wg_expert_tile tile = {uniform(own.x), uniform(own.y), uniform(own.z),
                                     uniform(own.w)};
        if (lane_index() == 0) {
            empty()[index % slots].arrive();
        }
        return tile;
    }

  private:
    static constexpr int slots = 3;
    static constexpr int offset = 672; // past the barriers of Block

    __device__ static int parity(int index) {
        return index / slots % 2;
    }
    __device__ int4 &entry(int index) const {
        return shared_at<int4>(base_ + index % slots * sizeof(int4));
    }
    __device__ int4 read(int index) const {
        full()[index % slots].wait(parity(index));
        return entry(index);
    }
    __device__ Mbarrier full() const {
        return {base_ + slots * static_cast<uint32_t>(sizeof(int4))};
    }
    __device__ Mbarrier empty() const {
        return full()[slots];
    }

    uint32_t base_;
};

// A worker claims its next tile only as its loads near the end of the last, so that a slow worker
// hoards none. The first block of a pair claims for both. It takes the room of the reduction's
// barriers.
class TileClaims {
  public:
    static constexpr int lead = 8; // steps, from a request to the end of the loads

    __device__ explicit TileClaims(const Block &block) : block_(block) {}

    __device__ void init() const {
        requested().init(block_.params.cluster);
        sent().init(1);
    }
    // For one thread of each block.
    __device__ void request() const {
        requested().arrive_remote(0);
    }
    // For a warp. Waits for the worker's `index`-th request. Given a counter, it returns how many
    // of the launch's `count` claims came before this one.
    __device__ int answer(int index, unsigned *counter, int count) const {
        int before = 0;
        if (lane_index() == 0 && block_.rank == 0) {
            requested().wait(index & 1);
            before = counter != nullptr ? static_cast<int>(atomicInc(counter, count - 1)) : 0;
            if (block_.params.cluster > 1) {
                const int message[] = {before, 0, 0, 0};
                st_async_x4(mapa(mailbox(), 1), message, mapa(sent().address, 1));
            }
        } else if (lane_index() == 0) {
            sent().arrive_expect_tx(WG_VECTOR_BYTES);
            sent().wait(index & 1);
            before = shared_at<int>(mailbox());
        }
        return __shfl_sync(full_mask, before, 0);
    }

  private:
    __device__ uint32_t mailbox() const {
        return block_.reduction().address;
    }
    __device__ Mbarrier requested() const {
        return {mailbox() + WG_VECTOR_BYTES};
    }
    __device__ Mbarrier sent() const {
        return requested()[1];
    }

    const Block &block_;
};

// Which of wgmma's operands has the rows of A.
__device__ __forceinline__ int operand_of_a(const wg_hopper_params &params) {
    return params.out.transposed ? 1 : 0;
}

// The block's steps of each tile: all of them, unless its cluster splits K.
__device__ __forceinline__ wg_work_tile own_steps(const Block &block) {
    const wg_hopper_params &params = block.params;
    const int split = wg_divide(block.worker, params.cluster_splits).remainder;
    const auto start = [&](int index) {
        return wg_divide(index * params.schedule.steps, params.cluster_splits).quotient;
    };
    return {0, start(split), start(split + 1) - start(split)};
}

__device__ __forceinline__ void schedule_tiles(const Block &block,
                                               const wg_grouped_schedule &schedule) {
    pdl_wait();
    const ExpertIndex experts(schedule);
    const wg_grouped_deal deal = experts.deal();
    const int claiming = wg_claiming_waves(&schedule, &deal);
    wg_deal_place place = {wg_divide(block.worker, block.params.cluster_splits).quotient, 0};
    bool exists = true;
#pragma unroll 1
    for (int index = 0; exists; index++) {
        if (index > 0 && ++place.wave <= deal.waves && claiming > 0) {
            const bool claims = place.wave > deal.waves - claiming;
            const int before = TileClaims(block).answer(
                index - 1, claims ? schedule.claims : nullptr, claiming * deal.workers);
            place = claims ? wg_claimed_place(&schedule, &deal, before) : place;
        }
        wg_dealt_tile dealt;
        wg_expert_tile tile = {};
        if (wg_dealt_tile_of(&deal, place.worker, place.wave, &dealt)) {
            tile = wg_part_of_rows(&schedule, experts.find(dealt.index), dealt.part, dealt.parts);
        }
        exists = tile.rows > 0;
        if (lane_index() == 0) {
            TileQueue(block).push(index, tile);
        }
        __syncwarp();
    }
}

template <typename Kind>
__device__ __forceinline__ void load_tiles(const Block &block, const wg_hopper_grouped &grouped,
                                           int operand) {
    const wg_hopper_params &params = block.params;
    LoaderFor<Kind> loader(block, operand);
    const wg_work_tile own = own_steps(block);
    const int k = own.first_step * params.step_elements;
    const int early =
        grouped.schedule.claimed_waves > 0 ? max(own.steps - TileClaims::lead, 0) : -1;
    for (int index = 0;; index++) {
        const wg_expert_tile tile = TileQueue(block).pop(index);
        if (tile.rows <= 0) {
            break;
        }
        if (operand == operand_of_a(params)) {
            const int units = ceil_div<int>(tile.rows, WG_HOPPER_ROW_UNIT);
#pragma unroll 1
            for (int done = 0; done < own.steps;) {
                if (done == early) {
                    TileClaims(block).request();
                }
                const int end = done < early ? early : own.steps;
                loader.load_k_major({0, tile.row, k + done * params.step_elements, end - done, {}},
                                    grouped.row_maps[units - 1],
                                    units * WG_HOPPER_ROW_UNIT * WG_BOX_ROW_BYTES);
                done = end;
            }
        } else {
            loader.load({tile.expert,
                         block.origin(params.operands[operand], tile.column),
                         k,
                         own.steps,
                         {}});
        }
    }
    loader.outlive_consumers();
}

__device__ __forceinline__ void load_block_scales(const Block &block) {
    const wg_hopper_params &params = block.params;
    ScaleLoader loader(block);
    for (int index = 0;; index++) {
        const wg_expert_tile tile = TileQueue(block).pop_as_warp(index);
        if (tile.rows <= 0) {
            break;
        }
        const wg_work_tile own = own_steps(block);
        loader.load<false>({tile.row, tile.rows,
                            block.origin(params.operands[1 - operand_of_a(params)], tile.column),
                            tile.expert, own.first_step, own.steps});
    }
}

template <typename Kind>
__device__ __forceinline__ void produce_grouped(const Block &block,
                                                const wg_hopper_grouped &grouped, int warp) {
    constexpr int operands = WG_COUNT(block.params.operands);
    if (warp == scheduler_warp && elect_one()) {
        TileQueue(block).init(operands + (has_block_scales<Kind>(block) ? 1 : 0) +
                              WG_HOPPER_CONSUMER_WARPS);
        if (grouped.schedule.claimed_waves > 0) {
            TileClaims(block).init();
        }
    }
    __syncwarp();
    mbarrier_init_sync(block.params.cluster > 1);
    if (warp == scheduler_warp) {
        schedule_tiles(block, grouped.schedule);
    } else if (warp < operands) {
        prefetch_maps(block, warp);
        if (elect_one()) {
            load_tiles<Kind>(block, grouped, warp);
        }
    } else {
        if (lane_index() < grouped.row_map_count) {
            prefetch_tensor_map(grouped.row_maps[lane_index()]);
        }
        __syncwarp();
        if (has_block_scales<Kind>(block)) {
            load_block_scales(block);
        }
    }
}

// Issues the narrowest wgmma that is at least `width` wide. Only swapped tiles are narrowed, so
// those loops serve no tf32, and their operand 1 is K-major.
template <typename Kind, int Atoms, int Width>
class NarrowingMainLoop : public MainLoop<Kind, Atoms, Width> {
    using Base = MainLoop<Kind, Atoms, Width>;

  public:
    using typename Base::Accumulators;

    __device__ NarrowingMainLoop(const Base &loop, int width) : Base(loop), width_(width) {}

    __device__ __forceinline__ void run(Accumulators &acc, StepRange range) {
        fence_operands(acc);
        run_from<Width>(acc, range);
        fence_operands(acc);
    }

  private:
    static constexpr int narrowest = 32;
    // fp8's loops are far longer.
    static constexpr int unit = (std::is_same_v<Kind, fp8> ? 2 : 1) * WG_HOPPER_ROW_UNIT;

    template <int N> __device__ __forceinline__ void run_from(Accumulators &acc, StepRange range) {
        if constexpr (N > narrowest) {
            if (width_ <= N - unit) {
                return run_from<N - unit>(acc, range);
            }
        }
        if constexpr (N == Width || !std::is_same_v<Kind, AnyFloat>) {
            this->template run_in_type<N>(acc, range);
        } else if (this->params_.type == WG_BF16) {
            run_swapped<N, bf16>(acc, range);
        } else {
            run_swapped<N, fp16>(acc, range);
        }
    }

    template <int N, typename T>
    __device__ __forceinline__ void run_swapped(Accumulators &acc, StepRange range) {
        this->params_.operands[0].k_major ? this->template run_as<N, T, true, true>(acc, range)
                                          : this->template run_as<N, T, false, true>(acc, range);
    }

    int width_;
};

struct GroupedWork : ConsumerWork {
    static constexpr bool is_grouped = true;

    wg_expert_tile tile;

    __device__ OutputCoord corner() const {
        const wg_tma_operand *operands = block.params.operands;
        const bool swapped = block.params.out.transposed;
        const int row =
            swapped ? block.origin(operands[0], tile.column) : operands[0].tile_rows - tile.rows;
        const int column =
            swapped ? operands[1].tile_rows - tile.rows : block.origin(operands[1], tile.column);
        return {tile.row + tile.rows,
                row + consumer() * operands[0].consumer_rows +
                    warp % warps_per_group * fragment_rows,
                column};
    }
    __device__ OutputCoord corner_of_scales() const {
        const OutputCoord at = corner();
        const int start = at.matrix - block.params.operands[operand_of_a(block.params)].tile_rows;
        return block.params.out.transposed ? OutputCoord{tile.expert, at.row, start + at.column}
                                           : OutputCoord{tile.expert, start + at.row, at.column};
    }
    template <typename Kind, int Atoms, int Width>
    __device__ NarrowingMainLoop<Kind, Atoms, Width> main_loop(PipelineState &pipeline) const {
        return {ConsumerWork::main_loop<Kind, Atoms, Width>(pipeline),
                block.params.out.transposed ? tile.rows : Width};
    }
};

template <typename Kind, int Atoms, int Width>
__device__ __forceinline__ void consume_grouped(const Block &block) {
    const wg_hopper_params &params = block.params;
    accumulator_t<Kind> acc[Atoms][Width / 2] = {};
    PipelineState pipeline;
    start_consumers<Kind>(params);
    for (int index = 0;; index++) {
        const wg_expert_tile tile = TileQueue(block).pop_as_warp(index);
        if (tile.rows <= 0) {
            break;
        }
        const GroupedWork mine = {
            {block, own_steps(block), fresh_consumer_warp(), parity_of(params, index), false},
            tile};
        compute_or_skip<Kind, Atoms, Width>(mine, index, pipeline, acc);
    }
    StoreBuffer::wait_all();
}

template <typename Kind, int Atoms, int Width>
__global__ void __launch_bounds__(threads, 1)
    sm90_grouped_gemm(const __grid_constant__ wg_hopper_params params,
                      const __grid_constant__ wg_hopper_maps maps,
                      const __grid_constant__ wg_hopper_grouped grouped) {
    const Block block = this_block(params, maps);
    const int warp = warp_index();
    if (warp < warps_per_group) {
        setmaxnreg_dec<producer_registers>();
        produce_grouped<Kind>(block, grouped, warp);
    } else {
        init_barriers<Kind>(block, warp - warps_per_group);
        setmaxnreg_inc<consumer_registers>();
        consume_grouped<Kind, Atoms, Width>(block);
    }
}

template <typename Kind, int Atoms, int Width>
bool launch_grouped(const wg_hopper_params *params, const wg_hopper_maps *maps,
                    const wg_hopper_grouped *grouped, const wg_buffers *buffers, wg_reason *why) {
    return launch(sm90_grouped_gemm<Kind, Atoms, Width>, shape_of(*params), buffers, why, *params,
                  *maps, *grouped);
}

} // namespace wg::hopper
