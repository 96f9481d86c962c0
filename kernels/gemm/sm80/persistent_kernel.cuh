// The persistent sm_80 GEMM kernel: fp16 and bf16 with both operands K-major, from Ampere on.
//
// Idea     A block works through many tiles, and its copies run on from one into the next, so the
//          pipeline fills only once. Stream-K evens out the last wave.
// Tile     A grid of warp tiles. The schedule's steps are rounds (persistent_loop.cuh).
// Warps    All of them copy, issue MMAs and store.
// Memory   Three or four stages in at most 96 KB. The epilogue takes none.
// Refuses  Nothing itself. The output must have the operands' type and rows of whole vectors, and
//          no swiglu.
#pragma once

#include "kernels/gemm/sm80/persistent_epilogue.cuh"
#include "kernels/gemm/sm80/persistent_loop.cuh"
#include "kernels/gemm/stream_k.cuh"

namespace wg::ampere {

// As wg_next_work_tile, but backwards through the stream-K steps: a tile's first part is then done
// long before its second. A work tile past the last has no steps.
template <bool HasStreamK>
__device__ __forceinline__ wg_work_tile next_work_tile(const wg_tile_schedule &schedule,
                                                       wg_tile_cursor &cursor) {
    if (HasStreamK && cursor.sk_step < cursor.sk_end) {
        const wg_division last = wg_divide(cursor.sk_end - 1, schedule.per_tile);
        const int steps = min(last.remainder + 1, cursor.sk_end - cursor.sk_step);
        cursor.sk_end -= steps;
        return {last.quotient, last.remainder + 1 - steps, steps};
    }
    const int tile = cursor.dp_tile;
    cursor.dp_tile += schedule.workers;
    return tile < schedule.tiles ? wg_work_tile{tile, 0, schedule.steps} : wg_work_tile{};
}

template <typename S>
__device__ __forceinline__ WorkTile locate(const wg_mma_params &params, const wg_work_tile &work) {
    const wg_tile_coord place = wg_tile_coord_of(&params.schedule, work.tile);
    const OutputCoord out = {place.matrix, place.row * S::rows, place.column * S::columns};
    return {.a = {out.matrix, out.row, params.matmul.out.rows, work.first_step * S::stages},
            .b = {out.matrix, out.column, params.columns, work.first_step * S::stages},
            .steps = work.steps * S::stages,
            .out = out};
}

// `Tile` has a `config`, `deferred_parts` and `has_stream_k`.
template <typename T, typename Tile>
__global__ void __launch_bounds__(Shape<Tile>::threads, Shape<Tile>::blocks_per_sm)
    sm80_persistent_gemm(const __grid_constant__ wg_mma_params params) {
    using S = Shape<Tile>;
    constexpr int parts = Tile::deferred_parts;
    if constexpr (has_cp_async) {
        const wg_tile_schedule &schedule = params.schedule;
        const wg_output &out = params.matmul.out;
        typename S::template Accumulators<T> acc;
        PersistentLoop<T, S> loop(acc, warp_index());
        DirectEpilogue<T, S, parts> epilogue;
        wg_tile_cursor cursor = wg_first_work_tile(&schedule, read_block());
        wg_work_tile next = next_work_tile<Tile::has_stream_k>(schedule, cursor);
        loop.move_to(params.matmul, locate<S>(params, next));
        pdl_wait();
        loop.fill();
#pragma unroll 1
        do {
            const wg_work_tile work = next;
            loop.begin_tile();
            clear(acc);
            // The phases: a round before each deferred part, the rounds between, and the last
            // round, which loads the next tile.
            int left = work.steps - 1;
#pragma unroll 1
            for (int phase = 0; phase < parts + 2; phase++) {
                int rounds = phase < parts ? min(left, 1) : left;
                left -= rounds;
                if (phase > parts) {
                    next = next_work_tile<Tile::has_stream_k>(schedule, cursor);
                    loop.move_to(params.matmul, locate<S>(params, next));
                    rounds = 1;
                }
                loop.run(rounds);
                epilogue.store_part(out, phase);
            }
            const int warp = static_cast<int>(read_thread() / warp_size);
            bool has_totals = true;
            if (Tile::has_stream_k && work.steps < schedule.steps) {
                has_totals = stream_k_fixup(
                    acc, schedule, read_block(), work.tile,
                    {params.counters, params.partials, S::threads / warp_size, warp});
                // No change, but it frees the loaders' registers for the fixup.
                loop.move_to(params.matmul, locate<S>(params, next));
                loop.advance();
            }
            // A warp without the totals stores below the output, which is to say nothing.
            const OutputCoord corner = locate<S>(params, work).out;
            epilogue.store(acc, out,
                           corner.moved(has_totals ? S::warp_row(warp) : out.rows - corner.row,
                                        S::warp_column(warp)));
        } while (next.steps > 0);
#pragma unroll
        for (int part = 0; part < parts; part++) {
            epilogue.store_part(out, part);
        }
        cp_async_wait<0>();
    } else {
        __trap();
    }
}

template <typename Tile>
bool launch_persistent(const wg_mma_params *params, const wg_buffers *buffers, wg_reason *why) {
    using S = Shape<Tile>;
    Launch shape;
    shape.grid = params->schedule.workers;
    shape.block = S::threads;
    shape.shared_bytes = S::stages * S::stage_bytes;
    shape.pdl = true;
    return launch(params->matmul.type == WG_FP16 ? sm80_persistent_gemm<fp16, Tile>
                                                 : sm80_persistent_gemm<bf16, Tile>,
                  shape, buffers, why, *params);
}

} // namespace wg::ampere
