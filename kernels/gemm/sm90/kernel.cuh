// The Hopper tile pipeline: a persistent, warp-specialised product for GEMM and convolution.
//
// Idea     TMA fills a ring of stages while wgmma drains it, and neither waits for the other.
// Tile     Each consumer holds Slabs x 64 rows by Width columns, and a stage is 128 bytes of k.
//          The two consumers take whole tiles in turn, or halve each along m or n and take only
//          its last steps in turn. Either way one's epilogue hides behind the other's products.
//          A cluster of two blocks shares an operand.
// Warps    0 loads A and 1 loads B, with 40 registers; 4 to 11 are the consumers, with 232.
// Memory   As sm90/params.h lays it out: stages fill whatever the store buffers leave.
// Refuses  Nothing itself. Operand rows must be whole vectors, and run along k unless 16-bit.
#pragma once

#include "kernels/common/launch.cuh"
#include "kernels/gemm/sm90/epilogue.cuh"
#include "kernels/gemm/sm90/main_loop.cuh"
#include "kernels/gemm/stream_k.cuh"

namespace wg::hopper {

constexpr int threads = (1 + WG_HOPPER_CONSUMERS) * warpgroup_size;
constexpr int warps_per_group = warpgroup_size / warp_size;
constexpr int producer_registers = 40;
constexpr int consumer_registers = 232;

static_assert(WG_HOPPER_CONSUMERS * warps_per_group == WG_HOPPER_CONSUMER_WARPS);

__device__ __forceinline__ int warps_per_tile(const wg_hopper_job &job) {
    return job.alternate ? warps_per_group : WG_HOPPER_CONSUMERS * warps_per_group;
}

// `warp` counts from the first consumer warp. A warp initialises one barrier at a time, however
// many lanes ask, so all of them help.
__device__ __forceinline__ void set_up_barriers(const Block &block, int warp) {
    const wg_hopper_job &job = block.job;
    if (elect_one()) {
#pragma unroll 1
        for (int stage = warp; stage < job.stages.value; stage += WG_HOPPER_CONSUMER_WARPS) {
            block.full()[stage].init(WG_COUNT(job.feeds));
            block.empty()[stage].init(job.cluster * warps_per_tile(job));
        }
        block.residual()[warp].init(1);
        if (warp % warps_per_group == warps_per_group - 1) {
            block.turn()[warp / warps_per_group].init(warps_per_group);
        }
    }
    __syncwarp();
    mbarrier_init_sync(job.cluster > 1);
}

// The producers' warpgroup. Its two spare warps fetch the tensor maps.
__device__ __forceinline__ void produce(const Block &block, int warp) {
    constexpr int feeds = WG_COUNT(block.job.feeds);
    const bool paired = block.job.cluster > 1;
    mbarrier_init_arrive(paired);
    if (warp < feeds) {
        Producer producer(block, warp);
        mbarrier_init_wait(paired);
        if (elect_one()) {
            producer.run();
        }
        return;
    }
#pragma unroll
    for (int pair = 0; pair < WG_HOPPER_MAPS; pair += feeds) {
        const int map = pair + warp - feeds;
        if ((block.job.used_maps >> map & 1) != 0 && elect_one()) {
            prefetch_tensor_map(block.maps.at[map]);
        }
    }
    mbarrier_init_wait(paired);
}

// The warp's index among the consumers', read anew like read_laneid().
__device__ __forceinline__ int fresh_consumer_warp() {
    unsigned thread = 0;
    asm volatile("mov.u32 %0, %%tid.x;" : "=r"(thread));
    return __shfl_sync(full_mask, static_cast<int>(thread / warp_size), 0) - warps_per_group;
}

// A consumer warp's part in one piece of a tile.
struct Part {
    const Block &block;
    wg_work_tile piece;
    int warp;
    int parity; // of the pieces that the warp has had
    bool is_last;

    __device__ int consumer() const {
        return warp / warps_per_group;
    }
    __device__ OutputCoord corner() const {
        const wg_feed *feeds = block.job.feeds;
        const wg_place place = wg_locate(&block.job.schedule, piece.tile);
        return {place.matrix,
                block.origin(feeds[0], place.row) + consumer() * feeds[0].consumer_rows +
                    warp % warps_per_group * fragment_rows,
                block.origin(feeds[1], place.column) + consumer() * feeds[1].consumer_rows};
    }
    __device__ PartialSums partial_sums() const {
        const wg_hopper_job &job = block.job;
        return {job.counters, job.partials, job.cluster * warps_per_tile(job),
                block.rank * warps_per_tile(job) + (warp & (warps_per_tile(job) - 1))};
    }
};

// A consumer pauses once in each piece, to get ready to write and to await its turn. The first puts
// off a residual, which would hold up the loads that are needed sooner.
template <typename Loop, typename Writer>
__device__ __forceinline__ void multiply(const Part &part, Loop &loop, Writer &writer,
                                         typename Loop::Accumulators &acc) {
    const wg_hopper_job &job = part.block.job;
    const int steps = part.piece.steps;
    const bool seeded = writer.takes_seed() && part.piece.first_step == 0;
    if (seeded) {
        writer.seed(acc, part.corner());
    }
    const bool takes_turns = job.alternate || job.lead > 0;
    const int together = job.lead > 0 ? max(steps - job.lead, 0) : 0;
    const int pause =
        part.consumer() == 1 ? together : (writer.loads_residual() ? together / 2 : 0);
    int done = 0;
    do {
        if (done == pause) {
            writer.begin(part.corner());
            if (takes_turns) {
                loop.await_turn(part.parity);
            }
        }
        const int end = done < pause ? pause : steps;
        loop.run(acc, {end - done, seeded || done > 0, takes_turns && end == steps});
        done = end;
    } while (done < steps);
}

template <typename Kind, int Slabs, int Width>
__device__ __forceinline__ void compute(const Part &part, PipelineState &ring,
                                        accumulator_t<Kind> (&acc)[Slabs][Width / 2]) {
    const Block &block = part.block;
    const wg_hopper_job &job = block.job;
    MainLoop<Kind, Slabs, Width> loop(block, part.consumer(), ring);
    Writer<accumulator_t<Kind>, Slabs, Width> writer(
        job, block.maps, block.store_buffers() + part.warp * job.store_buffer_bytes,
        block.residual()[part.warp]);
    multiply(part, loop, writer, acc);
    writer.await_residual(part.parity);
    // Nothing hides the very last epilogue, but the stages are free by then.
    if (part.is_last && job.lead > 0 && part.consumer() == 1 && writer.is_cramped()) {
        loop.await_release();
        writer.move_to(block.stage(0), part.warp % warps_per_group);
    }
    if (writer.is_inside() &&
        (part.piece.steps == job.schedule.steps ||
         join_pieces(acc, job.schedule, block.worker, part.piece.tile, part.partial_sums()))) {
        writer.write(acc);
        __syncwarp(); // or ptxas takes the warp for divided, and all its counters for per-lane
    }
}

// How far a consumer has come, spread over the lanes of one register. The main loop needs nearly
// all of the uniform ones, and what ptxas evicts from those would end up in local memory.
class Progress {
  public:
    __device__ Progress(wg_cursor cursor, int index) {
        const int lane = read_laneid();
        const int shared = lane == 0 ? cursor.shared_at : cursor.shared_end;
        own_ = lane < 2 ? shared : (lane == 2 ? cursor.whole_tile : index);
    }
    __device__ wg_cursor cursor() const {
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

template <typename Kind, int Slabs, int Width>
__device__ __forceinline__ void consume(const Block &block) {
    const wg_hopper_job &job = block.job;
    accumulator_t<Kind> acc[Slabs][Width / 2] = {};
    PipelineState ring;
    for (Progress progress(wg_first_work_tile(&job.schedule, block.worker), 0);;) {
        wg_cursor cursor = progress.cursor();
        const int index = progress.index();
        wg_work_tile piece;
        if (!wg_next_work_tile(&job.schedule, &cursor, &piece)) {
            break;
        }
        progress = Progress(cursor, index + 1);
        const Part part = {block, piece, fresh_consumer_warp(),
                           (job.alternate ? index >> 1 : index) & 1,
                           !wg_has_more_work_tiles(&job.schedule, &cursor)};
        if (job.alternate && (index & 1) != part.consumer()) {
            ring.skip(piece.steps, job.stages);
        } else {
            compute<Kind, Slabs, Width>(part, ring, acc);
        }
    }
    StoreBuffer::wait_all();
}

template <typename Kind, int Slabs, int Width>
__global__ void __launch_bounds__(threads, 1)
    hopper_product(const __grid_constant__ wg_hopper_job job,
                   const __grid_constant__ wg_hopper_maps maps) {
    const int index = static_cast<int>(blockIdx.x);
    const int pairs = job.cluster - 1;
    const Block block = {job, maps, dynamic_shared_memory(), index >> pairs, index & pairs};
    const int warp = warp_index();
    if (warp < warps_per_group) {
        setmaxnreg_dec<producer_registers>();
        produce(block, warp);
    } else {
        set_up_barriers(block, warp - warps_per_group);
        setmaxnreg_inc<consumer_registers>();
        consume<Kind, Slabs, Width>(block);
    }
}

template <typename Kind, int Slabs, int Width>
bool launch_pipeline(const wg_hopper_job *job, const wg_hopper_maps *maps,
                     const wg_buffers *buffers, wg_reason *why) {
    Launch shape;
    shape.grid = job->schedule.workers * job->cluster;
    shape.block = threads;
    shape.shared_bytes = wg_hopper_shared_bytes(job, job->stages.value);
    shape.cluster = job->cluster;
    shape.pdl = true;
    return launch(hopper_product<Kind, Slabs, Width>, shape, buffers, why, *job, *maps);
}

} // namespace wg::hopper
