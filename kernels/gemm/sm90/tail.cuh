// The sm_90 GEMM kernel for fp8 with block scales and a tail: a few last rows, which would
// otherwise take a row of tiles.
//
// Idea     The tiles above the tail compute it too, from the B that their stages hold anyway.
// Tile     Each 64 columns of a column of tiles are an atom with swapped operands, so its wgmmas
//          are only as wide as the tail is high. The atoms are dealt to the first consumers down
//          the column, and then to the second.
// Warps    As in kernel.cuh, but 3 loads the tail's rows of A and their scales.
// Refuses  Nothing itself. Tiles must be whole along K, cooperative, unswapped and untrimmed.
#pragma once

#include "kernels/gemm/sm90/fp8.cuh"
#include "kernels/gemm/sm90/kernel.cuh"
#include "kernels/gemm/transposed_epilogue.cuh"

namespace wg::hopper {

constexpr int tail_warp = 3;

// Where a consumer's atom lies, if it has one.
class TailPlace {
  public:
    __device__ TailPlace(const Block &block, int tile, int consumer) : params_(block.params) {
        const wg_tile_coord place = wg_tile_coord_of(&params_.schedule, tile);
        const wg_tma_operand &a = params_.operands[0];
        const int row_tile = place.row * a.blocks + block.place(a);
        first_ = (consumer * params_.tail.row_tiles + row_tile) * wgmma_rows;
        origin_ = block.origin(params_.operands[1], place.column);
    }

    __device__ bool exists() const {
        return first_ < params_.operands[1].tile_rows;
    }
    // In the tile. The last atom may overlap the one before.
    __device__ int column() const {
        return min(first_, params_.operands[1].tile_rows - wgmma_rows);
    }
    __device__ int warp_column() const {
        return column() + fresh_warp() % warps_per_group * fragment_rows;
    }

    template <int Count> __device__ __forceinline__ void store(const float (&acc)[Count]) const {
        wg_output swapped = params_.out;
        swapped.rows = params_.out.columns;
        swapped.columns = params_.out.rows;
        const int own = warp_column();
        if (own >= first_) { // which also leaves out a consumer without an atom
            store_transposed<fragment_rows>(acc, swapped, {0, origin_ + own, params_.tail.first},
                                            params_.tail.rows);
        }
        __syncwarp();
    }

  private:
    const wg_hopper_params &params_;
    int first_;  // of the columns that it stores, in the tile
    int origin_; // the tile's
};

// One thread, which loads the tail's rows of A and their scales for the tiles that have an atom.
__device__ __forceinline__ void load_tails(const Block &block) {
    const wg_hopper_params &params = block.params;
    const wg_tma_operand &a = params.operands[0];
    const wg_operand_scales &scales = params.scales[0];
    const int box_bytes = a.edge_bytes >> log2_of(__popc(a.multicast));
    const int row_scale_bytes = vector_bytes_of_scales(a.extent - params.tail.first);
    PipelineState pipeline;
    for (int tile = block.worker; tile < params.schedule.tiles; tile += params.schedule.workers) {
        const bool loads = TailPlace(block, tile, 0).exists();
        pdl_wait();
#pragma unroll 1
        for (int step = 0; step < params.schedule.steps; step++) {
            const Mbarrier full = block.full()[pipeline.stage];
            block.empty()[pipeline.stage].wait(pipeline.parity ^ 1);
            full.arrive_expect_tx(loads ? a.edge_bytes + row_scale_bytes : 0);
            if (loads) {
#pragma unroll 1
                for (int at = 0; at < a.edge_bytes; at += box_bytes) {
                    tma_load(block.stage(pipeline.stage) + params.tail.offset + at,
                             block.maps.at[WG_EDGE_MAPS],
                             {step * WG_SCALE_GROUP, params.tail.first + at / WG_BOX_ROW_BYTES, 0},
                             full, 0);
                }
                bulk_load(block.shared + scales.offset + pipeline.stage * scales.bytes +
                              a.tile_rows * scale_bytes,
                          scales.data + (step * scales.pitch + params.tail.first), row_scale_bytes,
                          full);
            }
            pipeline.advance(params.stages.value);
        }
    }
}

// A consumer's atom in the main loop. If `Spare` registers hold its partial accumulators too, it
// `overlaps` the consumer's other MMAs.
template <int Rows, int Spare> class TailAtom {
    static constexpr int scale_registers = 6;

  public:
    static constexpr bool exists = true;
    static constexpr bool overlaps = Rows + scale_registers <= Spare;
    static constexpr int registers = overlaps ? Rows : Rows / 2;

    template <typename Promotion>
    __device__ __forceinline__ TailAtom(const Block &block, int consumer, const TailPlace &place,
                                        float *acc, Promotion &beside)
        : acc_(acc),
          promotion_(block.params.scales[0], block.params.scales[1], first_scale_of_a(block),
                     scale_of_b(block, place.warp_column()), beside.hold_a_stride()) {
        const wg_tma_operand &b = block.params.operands[1];
        const int own = consumer * b.consumer_rows * swizzled_row_bytes;
        to_b_ = held(place.column() * swizzled_row_bytes - own);
        to_a_ = held(block.params.tail.offset - b.offset - own);
    }

    // `b` is the consumer's own part of the stage.
    __device__ __forceinline__ void issue(MatrixDescriptor b, int stage) {
        promotion_.load(stage, 0);
        define(part_);
        issue_step(part_, b + to_b_, b + to_a_, [] {});
    }
    __device__ __forceinline__ void promote() {
        fence_operands(part_);
        promotion_.promote(acc_, part_);
#pragma unroll
        for (int i = 0; i < Rows / 2; i++) {
            asm volatile("" : "+f"(acc_[i]));
        }
    }

  private:
    __device__ static uint32_t first_scale_of_a(const Block &block) {
        const int row = block.params.operands[0].tile_rows + 2 * (read_laneid() % 4);
        return block.shared + block.params.scales[0].offset + row * scale_bytes;
    }
    // A warp's columns lie in one span.
    __device__ static uint32_t scale_of_b(const Block &block, int column) {
        const wg_operand_scales &b = block.params.scales[1];
        const int half = block.params.operands[1].consumer_rows;
        const int part = half > 0 && column >= half ? 1 : 0;
        return block.shared + b.offset + part * b.bytes / WG_HOPPER_CONSUMERS +
               ((column - part * half) >> (__ffs(b.span) - 1)) * scale_bytes;
    }

    float *acc_;
    float part_[Rows / 2];
    ScaledPromotion<Rows, true, overlaps ? Spare - Rows - 2 : Rows / 4> promotion_;
    int to_b_, to_a_; // bytes in the stage
};

// Issues the narrowest wgmmas that cover the tail, if the consumer has an atom of it.
template <int Atoms, int Width> class TailMainLoop : public MainLoop<fp8, Atoms, Width> {
    using Base = MainLoop<fp8, Atoms, Width>;

  public:
    using typename Base::Accumulators;

    __device__ TailMainLoop(const Base &loop, const TailPlace &place, float *tail)
        : Base(loop), place_(place), tail_(tail) {}

    __device__ __forceinline__ void run(Accumulators &acc, StepRange range) {
        range.signals = false; // cooperative consumers of fp8 have no stagger
        fence_operands(acc);
        const Block block = with_held_address(block_);
        PipelineState pipeline = {held(pipeline_.stage), held(pipeline_.parity)};
        TailMainLoop loop({block, consumer_, pipeline}, place_, tail_);
        if (place_.exists()) {
            loop.template run_from<WG_LEAST_TAIL_ROWS>(acc, range);
        } else {
            loop.template run_as<Width, how, ScaledPromotion<Width, false, spare>>(acc, range);
        }
        pipeline_ = pipeline;
        fence_operands(acc);
    }

  private:
    using Base::block_, Base::params_, Base::consumer_, Base::pipeline_;

    static constexpr Issue how = Atoms > 1 || Width < 128
                                     ? Issue::at_once
                                     : (Width > 128 ? Issue::in_turn : Issue::before_scales);
    static constexpr int most_rows = WG_MOST_TAIL_ROWS(Atoms, Width);
    static constexpr int spare = WG_SPARE_REGISTERS(Atoms, Width);

    template <int Rows>
    __device__ __forceinline__ void run_from(Accumulators &acc, StepRange range) {
        if constexpr (Rows < most_rows) {
            if (params_.tail.rows > Rows) {
                return run_from<(2 * Rows < most_rows ? 2 * Rows : most_rows)>(acc, range);
            }
        }
        using Atom = TailAtom<Rows, spare>;
        using Promotion = ScaledPromotion<Width, false, spare - Atom::registers>;
        this->template run_as<Width, how, Promotion, Atom>(acc, range, block_, consumer_, place_,
                                                           tail_);
    }

    TailPlace place_;
    float *tail_;
};

// As kernel.cuh's compute(), without the splits of K and the row scales, whose registers the tail
// needs. It is stored while TMA stores the tile.
template <int Atoms, int Width>
__device__ __forceinline__ void compute_with_tail(const ConsumerWork &mine,
                                                  PipelineState &pipeline) {
    const Block &block = mine.block;
    float acc[Atoms][Width / 2] = {};
    float tail[WG_MOST_TAIL_ROWS(Atoms, Width) / 2] = {};
    const TailPlace place(block, mine.work.tile, mine.consumer());
    TailMainLoop<Atoms, Width> loop({block, mine.consumer(), pipeline}, place, tail);
    Epilogue<fp8, Atoms, Width, false> epilogue(block.params, block.maps,
                                                block.store_buffers() +
                                                    mine.warp * block.params.store_buffer_bytes,
                                                block.residual()[mine.warp]);
    run_main_loop(mine, loop, epilogue, acc);
    epilogue.wait_residual(mine.parity);
    if (epilogue.is_inside()) {
        epilogue.write(acc);
    }
    __syncwarp();
    place.store(tail);
}

template <int Atoms, int Width>
__device__ __forceinline__ void consume_with_tails(const Block &block) {
    const wg_tile_schedule &schedule = block.params.schedule;
    PipelineState pipeline;
    start_consumers<fp8>(block.params);
    for (int tile = block.worker, parity = 0; tile < schedule.tiles;
         tile += schedule.workers, parity ^= 1) {
        compute_with_tail<Atoms, Width>(
            {block, {tile, 0, schedule.steps}, fresh_consumer_warp(), parity, false}, pipeline);
    }
    StoreBuffer::wait_all();
}

template <int Atoms, int Width>
__global__ void __launch_bounds__(threads, 1)
    sm90_tail_gemm(const __grid_constant__ wg_hopper_params params,
                   const __grid_constant__ wg_hopper_maps maps) {
    const Block block = this_block(params, maps);
    const int warp = warp_index();
    if (warp < warps_per_group) {
        setmaxnreg_dec<producer_registers>();
        produce<fp8>(block, warp);
        if (warp == tail_warp && elect_one()) {
            load_tails(block);
        }
    } else {
        init_barriers<fp8>(block, warp - warps_per_group);
        setmaxnreg_inc<consumer_registers>();
        consume_with_tails<Atoms, Width>(block);
    }
}

// Launches this kernel if there is a tail, and otherwise the plain one.
template <int Atoms, int Width>
bool launch_fp8(const wg_hopper_params *params, const wg_hopper_maps *maps,
                const wg_buffers *buffers, wg_reason *why) {
    if constexpr (WG_MOST_TAIL_ROWS(Atoms, Width) > 0) {
        if (params->tail.rows > 0) {
            return launch(sm90_tail_gemm<Atoms, Width>, shape_of(*params), buffers, why, *params,
                          *maps);
        }
    }
    return launch_pipeline<fp8, Atoms, Width>(params, maps, buffers, why);
}

} // namespace wg::hopper
