// The sm_90 GEMM kernel: persistent and warp-specialised, for GEMM and implicit-GEMM convolution.
//
// Idea     Producers fill a multi-stage pipeline by TMA while two consumer warpgroups issue wgmma.
// Tile     A consumer holds Atoms x 64 rows by Width columns, or 8 fewer, and a stage is 128 bytes
//          of k. The consumers either ping-pong whole tiles, or are cooperative: each takes half of
//          a tile along M or N, and their last steps are staggered. Either way one's epilogue
//          overlaps the other's MMAs. The blocks of a cluster multicast the operands that they
//          share, and up to eight of them split K (cluster_split_k.cuh).
// Warps    0 loads A, 1 loads B and 2 their block scales, with 40 registers; 4 to 11 are the
//          consumers, with 232.
// Memory   All 227 KB, as sm90/params.h lays it out: stages fill what the store buffers leave.
// Refuses  Nothing itself. Operand rows must be whole vectors, and K-major unless 16-bit.
#pragma once

#include "kernels/common/launch.cuh"
#include "kernels/gemm/sm90/cluster_split_k.cuh"
#include "kernels/gemm/sm90/epilogue.cuh"
#include "kernels/gemm/sm90/int4.cuh"
#include "kernels/gemm/stream_k.cuh"

namespace wg::hopper {

constexpr int threads = (1 + WG_HOPPER_CONSUMERS) * warpgroup_size;
constexpr int producer_registers = 40;
constexpr int consumer_registers = 232;

static_assert(WG_HOPPER_CONSUMERS * warps_per_group == WG_HOPPER_CONSUMER_WARPS);

__device__ __forceinline__ int warps_per_tile(const wg_hopper_params &params) {
    return params.pingpong ? warps_per_group : WG_HOPPER_CONSUMERS * warps_per_group;
}

template <typename Kind> __device__ __forceinline__ bool has_block_scales(const Block &block) {
    return std::is_same_v<Kind, fp8> && (block.params.epilogue_flags & WG_EPI_BLOCK_SCALES) != 0;
}

// `warp` counts from the first consumer warp. A warp initialises one barrier at a time, however
// many lanes ask, so all of them help.
template <typename Kind>
__device__ __forceinline__ void init_barriers(const Block &block, int warp) {
    const wg_hopper_params &params = block.params;
    if (elect_one()) {
#pragma unroll 1
        for (int stage = warp; stage < params.stages.value; stage += WG_HOPPER_CONSUMER_WARPS) {
            block.full()[stage].init(WG_COUNT(params.operands) +
                                     (has_block_scales<Kind>(block) ? params.scale_arrivals : 0));
            block.empty()[stage].init(params.cluster * warps_per_tile(params));
        }
        block.residual()[warp].init(1);
        if (params.reduces_in_cluster) {
            block.reduction()[warp].init(1);
        }
        if (warp % warps_per_group == warps_per_group - 1) {
            block.order()[warp / warps_per_group].init(warps_per_group);
        }
    }
    __syncwarp();
    mbarrier_init_sync(params.cluster > 1);
}

// Two warps share the work, as `which` 0 and 1.
__device__ __forceinline__ void prefetch_maps(const Block &block, int which) {
#pragma unroll
    for (int pair = 0; pair < WG_HOPPER_MAPS; pair += 2) {
        const int map = pair + which;
        if ((block.params.used_maps >> map & 1) != 0 && elect_one()) {
            prefetch_tensor_map(block.maps.at[map]);
        }
    }
}

// The producers' warpgroup. Its two spare warps prefetch the tensor maps.
template <typename Kind> __device__ __forceinline__ void produce(const Block &block, int warp) {
    constexpr int operands = WG_COUNT(block.params.operands);
    const bool clustered = block.params.cluster > 1;
    mbarrier_init_arrive(clustered);
    if (warp < operands) {
        Producer<LoaderFor<Kind>> producer(block, warp);
        mbarrier_init_wait(clustered);
        if (elect_one()) {
            producer.run();
        }
        return;
    }
    prefetch_maps(block, warp - operands);
    mbarrier_init_wait(clustered);
    if (warp == operands && has_block_scales<Kind>(block)) {
        ScaleLoader(block).run();
    }
}

__device__ __forceinline__ int fresh_consumer_warp() {
    return fresh_warp() - warps_per_group;
}

// `index` counts the worker's work tiles.
__device__ __forceinline__ int parity_of(const wg_hopper_params &params, int index) {
    return (params.pingpong ? index >> 1 : index) & 1;
}

// A consumer warp's part in one work tile.
struct ConsumerWork {
    static constexpr bool is_grouped = false;

    const Block &block;
    wg_work_tile work;
    int warp;
    int parity; // of the work tiles that the warp has had
    bool is_last;

    __device__ int consumer() const {
        return warp / warps_per_group;
    }
    template <typename Kind, int Atoms, int Width>
    __device__ MainLoop<Kind, Atoms, Width> main_loop(PipelineState &pipeline) const {
        return {block, consumer(), pipeline};
    }
    __device__ OutputCoord corner() const {
        const wg_tma_operand *operands = block.params.operands;
        const wg_tile_coord place = wg_tile_coord_of(&block.params.schedule, work.tile);
        return {place.matrix,
                block.origin(operands[0], place.row) + consumer() * operands[0].consumer_rows +
                    warp % warps_per_group * fragment_rows,
                block.origin(operands[1], place.column) + consumer() * operands[1].consumer_rows};
    }
    __device__ OutputCoord corner_of_scales() const {
        return corner();
    }
    __device__ FixupWorkspace fixup_workspace() const {
        const wg_hopper_params &params = block.params;
        return {params.counters, params.partials, params.cluster * warps_per_tile(params),
                block.rank * warps_per_tile(params) + (warp & (warps_per_tile(params) - 1))};
    }
};

// A consumer pauses once in each work tile, to begin its epilogue and to wait at the order
// barrier. The first delays its residual, which would hold up the loads that are needed sooner.
// It also pauses for each addend, half a gap apart from the other, whose MMAs go on meanwhile.
template <typename Work, typename Loop, typename Epilogue>
__device__ __forceinline__ void run_main_loop(const Work &mine, Loop &loop, Epilogue &epilogue,
                                              typename Loop::Accumulators &acc) {
    const wg_hopper_params &params = mine.block.params;
    const int steps = mine.work.steps;
    const bool is_ordered = params.pingpong || params.stagger > 0;
    const int together = max(steps - params.stagger, 0);
    const int pause = params.stagger == 0    ? 0
                      : mine.consumer() == 1 ? together
                                             : (epilogue.loads_residual() ? together / 2 : 0);
    const int addends = mine.work.first_step == 0 ? epilogue.addends() : 0;
    int added = 0;
    if (addends > 0) {
        epilogue.load_bias(mine.corner());
        if constexpr (!Epilogue::defers_addends) {
            epilogue.add_addend(acc, added++, false);
        }
    }
    const auto next_addend = [&] {
        const int due =
            (added + 1) * params.addend_gap - mine.consumer() * (params.addend_gap >> 1);
        return Epilogue::defers_addends && added < addends ? max(min(due, together - 1), 0) : steps;
    };
    int done = 0;
    do {
        if constexpr (Epilogue::defers_addends) {
#pragma unroll 1
            for (; next_addend() == done; added++) {
                epilogue.add_addend(acc, added, done > 0);
            }
        }
        if (done == pause) {
            epilogue.begin(mine.corner());
            epilogue.load_row_scales(mine.corner_of_scales());
            if (is_ordered) {
                loop.wait_order(mine.parity);
            }
        }
        const int end = min(next_addend(), done < pause ? pause : steps);
        loop.run(acc, {end - done, added > 0 || done > 0, is_ordered && end == steps});
        done = end;
    } while (done < steps);
}

template <typename Kind, int Atoms, int Width, typename Work>
__device__ __forceinline__ void compute(const Work &mine, PipelineState &pipeline,
                                        accumulator_t<Kind> (&acc)[Atoms][Width / 2]) {
    const Block &block = mine.block;
    const wg_hopper_params &params = block.params;
    auto loop = mine.template main_loop<Kind, Atoms, Width>(pipeline);
    Epilogue<Kind, Atoms, Width, Work::is_grouped> epilogue(
        params, block.maps, block.store_buffers() + mine.warp * params.store_buffer_bytes,
        block.residual()[mine.warp]);
    if constexpr (std::is_same_v<Kind, fp8> && Atoms > 2) {
        // Otherwise the last tile's accumulators would seem to outlive its epilogue, which spills.
#pragma unroll
        for (int i = 0; i < Atoms * Width / 2; i++) {
            acc[i / (Width / 2)][i % (Width / 2)] = 0;
        }
    }
    run_main_loop(mine, loop, epilogue, acc);
    epilogue.apply_row_scales(acc, mine.work.first_step == 0);
    epilogue.wait_residual(mine.parity);
    // Nothing hides the very last epilogue, but the stages are free by then.
    if (mine.is_last && params.stagger > 0 && mine.consumer() == 1 && epilogue.shares_slots()) {
        loop.wait_release();
        epilogue.move_to(block.stage(0), mine.warp % warps_per_group);
    }
    if (params.reduces_in_cluster
            ? cluster_reduce(acc, block, mine.warp, epilogue.is_inside())
            : epilogue.is_inside() && (Work::is_grouped || Known<Kind>::is_specialized ||
                                       mine.work.steps == params.schedule.steps ||
                                       stream_k_fixup(acc, params.schedule, block.worker,
                                                      mine.work.tile, mine.fixup_workspace()))) {
        epilogue.write(acc);
        __syncwarp(); // or ptxas takes the warp for divergent, and all its counters for per-lane
    }
}

template <typename Kind, int Atoms, int Width, typename Work>
__device__ __forceinline__ void compute_or_skip(const Work &mine, int index,
                                                PipelineState &pipeline,
                                                accumulator_t<Kind> (&acc)[Atoms][Width / 2]) {
    const wg_hopper_params &params = mine.block.params;
    if (params.pingpong && (index & 1) != mine.consumer()) {
        pipeline.skip(mine.work.steps, params.stages);
    } else {
        compute<Kind, Atoms, Width>(mine, pipeline, acc);
    }
    if constexpr (std::is_same_v<Kind, Int4Weights>) {
        __syncwarp(); // the one in compute() does not convince ptxas here
    }
}

template <typename Kind>
__device__ __forceinline__ void start_consumers(const wg_hopper_params &params) {
    if (std::is_same_v<Kind, fp8> && !params.pingpong && fresh_consumer_warp() >= warps_per_group) {
        ping_pong_arrive(0); // the first consumer issues first
    }
}

// A consumer's place in the tile schedule, spread over the lanes of one register. The main loop
// needs nearly all of the uniform ones, and what ptxas evicts from those would end up in local
// memory.
class SchedulerState {
  public:
    __device__ SchedulerState(wg_tile_cursor cursor, int index) {
        const int lane = read_laneid();
        const int shared = lane == 0 ? cursor.sk_step : cursor.sk_end;
        own_ = lane < 2 ? shared : (lane == 2 ? cursor.dp_tile : index);
    }
    __device__ wg_tile_cursor cursor() const {
        return {of_lane(0), of_lane(1), of_lane(2)};
    }
    __device__ int index() const {
        return of_lane(3);
    }

  private:
    __device__ int of_lane(int lane) const {
        return __shfl_sync(full_mask, own_, lane);
    }

    int own_;
};

template <typename Kind, int Atoms, int Width>
__device__ __forceinline__ void consume(const Block &block) {
    const wg_hopper_params &params = block.params;
    accumulator_t<Kind> acc[Atoms][Width / 2] = {};
    PipelineState pipeline;
    start_consumers<Kind>(params);
    for (SchedulerState progress(wg_first_work_tile(&params.schedule, block.worker), 0);;) {
        wg_tile_cursor cursor = progress.cursor();
        const int index = progress.index();
        wg_work_tile work;
        if (!wg_next_work_tile(&params.schedule, &cursor, &work)) {
            break;
        }
        progress = SchedulerState(cursor, index + 1);
        const ConsumerWork mine = {block, work, fresh_consumer_warp(), parity_of(params, index),
                                   !wg_has_more_work_tiles(&params.schedule, &cursor)};
        compute_or_skip<Kind, Atoms, Width>(mine, index, pipeline, acc);
    }
    StoreBuffer::wait_all();
}

__device__ __forceinline__ Block this_block(const wg_hopper_params &params,
                                            const wg_hopper_maps &maps) {
    const int index = static_cast<int>(blockIdx.x);
    return {params, maps, dynamic_shared_memory(), index >> log2_of(params.cluster),
            index & (params.cluster - 1)};
}

template <typename Kind, int Atoms, int Width>
__global__ void __launch_bounds__(threads, 1)
    sm90_gemm(const __grid_constant__ wg_hopper_params params,
              const __grid_constant__ wg_hopper_maps maps) {
    const Block block = this_block(params, maps);
    const int warp = warp_index();
    if (warp < warps_per_group) {
        setmaxnreg_dec<producer_registers>();
        produce<Kind>(block, warp);
    } else {
        init_barriers<Kind>(block, warp - warps_per_group);
        setmaxnreg_inc<consumer_registers>();
        consume<Kind, Atoms, Width>(block);
    }
}

inline Launch shape_of(const wg_hopper_params &params) {
    Launch shape;
    shape.grid = params.schedule.workers * params.cluster;
    shape.block = threads;
    shape.shared_bytes = wg_hopper_shared_bytes(&params, params.stages.value);
    shape.cluster = params.cluster * params.cluster_splits.value;
    shape.pdl = true;
    return shape;
}

template <typename Kind, int Atoms, int Width>
bool launch_pipeline(const wg_hopper_params *params, const wg_hopper_maps *maps,
                     const wg_buffers *buffers, wg_reason *why) {
    return launch(sm90_gemm<Kind, Atoms, Width>, shape_of(*params), buffers, why, *params, *maps);
}

} // namespace wg::hopper
