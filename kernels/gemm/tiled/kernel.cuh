// The `tiled` GEMM kernel, on the CUDA cores.
//
// Idea     A block stages k tiles of A and B in shared memory, and each thread keeps a tile of C in
//          registers, so that one value loaded feeds up to 16 FMAs. Three things overlap: the k
//          tile after next comes from global memory, the next step's fragments come from shared
//          memory, and this step's are multiplied.
// Tile     From 32 x 32 to 128 x 256, with 16 to 128 accumulators a thread. The tile scheduler can
//          split K, by stream-K or in parallel.
// Warps    All of them load, multiply and store.
// Memory   Two stages, 38 KB at most.
// Refuses  Nothing itself. For `Loads::vectors`, both operands must be aligned to four elements.
#pragma once

#include "kernels/common/launch.cuh"
#include "kernels/gemm/generic_epilogue.cuh"
#include "kernels/gemm/grouped_scheduler.h"
#include "kernels/gemm/stream_k.cuh"
#include "kernels/gemm/tiled/element_loader.cuh"
#include "kernels/gemm/tiled/main_loop.cuh"
#include "kernels/gemm/tiled/params.h"
#include "kernels/gemm/vector_epilogue.cuh"

namespace wg::tiled {

// Whole vectors; single elements; or for each operand, whichever its alignment allows.
enum class Loads { vectors, elements, either };

template <typename E, int Lines, typename Tile, Loads How>
using LoaderFor = std::conditional_t<
    How == Loads::elements, ElementLoader<E, Lines, Tile::geometry.depth, Tile::geometry.threads()>,
    Loader<E, Lines, Tile::geometry.depth, Tile::geometry.threads(), How == Loads::either>>;

template <typename In> struct Arguments {
    Operand<In> a, b;
    wg_simt_params params;
    bool in_vectors; // the output has the accumulators' type, in whole vectors
};

// With more accumulators, apply_to_vectors' registers cost the main loop bank conflicts, and the
// thinnest tile has none to spare.
template <typename E, typename Tile, Loads How>
constexpr bool
    applies_to_vectors = (How != Loads::either && std::is_same_v<typename E::In, float> &&
                          Tile::geometry.rows > fragment_rows &&
                          Tile::geometry.thread_rows * Tile::geometry.thread_columns <= 64);

// The largest direct tile pays that price for the bias and the activation, but has no registers for
// a residual.
template <typename E, typename Tile, Loads How>
constexpr bool activates_vectors = (applies_to_vectors<E, Tile, How> ||
                                    (How == Loads::elements &&
                                     std::is_same_v<typename E::In, float>));

// The larger tiles have no registers for an expert's place.
template <typename Tile, Loads How>
constexpr bool takes_experts = (How == Loads::either && Tile::geometry.thread_rows == vec_size);

// The whole epilogue but swiglu, one operation at a time, so that a thread's loads are in flight
// together. Threads past the edge read the nearest vector.
template <bool AddsResidual, typename E, typename Tile>
__device__ __forceinline__ void apply_to_vectors(Accumulators<E, Tile> &acc, const wg_output &out,
                                                 OutputCoord at) {
    constexpr int rows = Tile::geometry.thread_rows;
    constexpr int columns = Tile::geometry.thread_columns;
    const auto add = [&](const void *array, int64_t offset, int64_t pitch) {
#pragma unroll
        for (int i = 0; i < rows; i++) {
            const int row = min(at.row + acc.row_offset(i), out.rows - 1);
#pragma unroll
            for (int j = 0; j < columns; j += vec_size) {
                const int column = min(at.column + j * lanes_across, out.columns - vec_size);
                const Vec4<float> more = *reinterpret_cast<const Vec4<float> *>(
                    static_cast<const float *>(array) + offset + row * pitch + column);
#pragma unroll
                for (int e = 0; e < vec_size; e++) {
                    acc.at[i][j + e] += more.at[e];
                }
            }
        }
    };
    if (out.epilogue != WG_EPILOGUE_NONE) {
        add(out.bias, 0, 0);
    }
    if (AddsResidual && out.residual_mode == WG_RESIDUAL_BEFORE) {
        add(out.residual, at.matrix * out.stride, out.pitch);
    }
    activate_all<float>(out.epilogue, reinterpret_cast<float(&)[rows * columns]>(acc.at));
    if (AddsResidual && out.residual_mode == WG_RESIDUAL_AFTER) {
        add(out.residual, at.matrix * out.stride, out.pitch);
    }
}

template <typename E, typename Tile>
__device__ __forceinline__ void store_vectors(const Accumulators<E, Tile> &acc,
                                              const wg_output &out, OutputCoord at) {
    using Vector = Vec4<typename E::Acc>;
#pragma unroll
    for (int i = 0; i < Tile::geometry.thread_rows; i++) {
#pragma unroll
        for (int j = 0; j < Tile::geometry.thread_columns / vec_size; j++) {
            const OutputCoord own = at.moved(acc.row_offset(i), j * column_vector_gap);
            const auto *four = &acc.at[i][j * vec_size];
            if (own.is_inside(out)) {
                *reinterpret_cast<Vector *>(static_cast<typename E::Acc *>(out.data) +
                                            own.offset(out)) = {four[0], four[1], four[2], four[3]};
            }
        }
    }
}

template <typename E, typename Tile>
__device__ __forceinline__ void store_with_epilogue(Accumulators<E, Tile> &acc,
                                                    const wg_output &out, OutputCoord at) {
    using Acc = typename E::Acc;
    constexpr int columns = Tile::geometry.thread_columns;
    acc.drain(at.row, out.rows, [&](int row, const Acc(&values)[columns]) {
        const auto epilogue_at = [&](int column) {
            return VectorEpilogue<Acc>(out, {at.matrix, row, column}, out.columns - column);
        };
        const VectorEpilogue<Acc> left = epilogue_at(at.column);
        if constexpr (columns > vec_size) {
            static_assert(columns == 2 * vec_size);
            epilogue_at(at.column + column_vector_gap).store(&values[vec_size]);
        }
        left.store(values);
    });
}

template <typename E, typename Tile, Loads How>
__global__ void __launch_bounds__(Tile::geometry.threads(), Tile::geometry.blocks_per_sm)
    gemm_tiled(const __grid_constant__ Arguments<typename E::In> args) {
    constexpr Geometry tile = Tile::geometry;
    const wg_simt_params &params = args.params;
    const wg_tile_schedule &schedule = params.schedule;
    const int worker = static_cast<int>(blockIdx.x);
    const ThreadCoord thread = thread_coord<Tile>();
    wg_tile_cursor cursor = wg_first_work_tile(&schedule, worker);
    pdl_wait();
    for (wg_work_tile work; wg_next_work_tile(&schedule, &cursor, &work); __syncthreads()) {
        const wg_tile_coord coord = wg_tile_coord_of(&schedule, work.tile);
        const auto [split, matrix] = wg_divide(coord.matrix, params.matrices);
        const int first_k = (split * schedule.steps + work.first_step) * tile.depth;
        OutputCoord corner = {coord.matrix, coord.row * tile.rows, coord.column * tile.columns};
        int first_row = corner.row;
        int b_matrix = matrix;
        if (takes_experts<Tile, How> && params.expert_tiles != nullptr) {
            const wg_expert_tile own = params.expert_tiles[work.tile];
            if (own.rows == 0) { // the grid has room for the routing with the most tiles
                continue;
            }
            corner = {own.row + own.rows, tile.rows - own.rows, own.column * tile.columns};
            first_row = own.row;
            b_matrix = own.expert;
        }
        LoaderFor<E, tile.rows, Tile, How> a(args.a, matrix, first_row, first_k);
        LoaderFor<E, tile.columns, Tile, How> b(args.b, b_matrix, corner.column, first_k);
        if (sizeof(typename E::Acc) < sizeof(double) &&
            params.out.residual_mode != WG_RESIDUAL_NONE) {
            constexpr int warps = tile.threads() / warp_size;
            const int warp = static_cast<int>(threadIdx.x) / warp_size;
            prefetch_residual(params.out, corner.moved(warp * fragment_rows, 0),
                              ceil_div(tile.rows / fragment_rows - warp, warps),
                              warps * fragment_rows, tile.columns);
        }
        Accumulators<E, Tile> running;
        main_loop(running, a, b, min(work.steps * tile.depth, params.matmul.k - first_k), thread);

        Accumulators<E, Tile> acc = running.copy();
        const FixupWorkspace fixup = {params.counters, params.partials, tile.threads() / warp_size,
                                      static_cast<int>(threadIdx.x) / warp_size};
        if (work.steps < schedule.steps &&
            !stream_k_fixup(acc.at, schedule, worker, work.tile, fixup)) {
            continue;
        }
        if (args.in_vectors) {
            if constexpr (activates_vectors<E, Tile, How>) {
                apply_to_vectors<applies_to_vectors<E, Tile, How>>(
                    acc, params.out, corner.moved(thread.row, thread.column));
            }
            store_vectors(acc, params.out, corner.moved(thread.row, thread.column));
        } else {
            store_with_epilogue(acc, params.out, corner.moved(thread.row, thread.column));
        }
    }
}

template <typename In>
Operand<In> operand_of(const wg_matrix &matrix, int lines, int k, int depth) {
    return {.data = static_cast<const In *>(matrix.data),
            .pitch = matrix.pitch,
            .stride = matrix.stride,
            .k_tile_stride = matrix.k_major ? depth : depth * matrix.pitch,
            .lines = lines,
            .k_major = matrix.k_major,
            .aligned = wg_is_vec4_aligned(&matrix, lines, k)};
}

template <typename E, typename Tile, Loads How>
bool launch_tiled(const wg_simt_params *params, const wg_buffers *buffers, wg_reason *why) {
    using In = typename E::In;
    const wg_matmul &matmul = params->matmul;
    const wg_output &out = params->out;
    wg_output plain = out;
    if (activates_vectors<E, Tile, How> && out.epilogue != WG_EPILOGUE_SWIGLU) {
        plain.epilogue = WG_EPILOGUE_NONE;
        plain.residual_mode =
            applies_to_vectors<E, Tile, How> ? WG_RESIDUAL_NONE : out.residual_mode;
    }
    const Arguments<In> args = {
        .a = operand_of<In>(matmul.a, matmul.out.rows, matmul.k, Tile::geometry.depth),
        .b = operand_of<In>(matmul.b, matmul.out.columns, matmul.k, Tile::geometry.depth),
        .params = *params,
        .in_vectors = wg_dtype_size(out.type) == sizeof(typename E::Acc) &&
                      wg_choose_store(&plain) == WG_STORE_VECTORS && out.columns % vec_size == 0};
    Launch shape;
    shape.grid = params->schedule.workers;
    shape.block = Tile::geometry.threads();
    shape.pdl = true;
    return launch(gemm_tiled<E, Tile, How>, shape, buffers, why, args);
}

// An entry in a list of params.h. `Tile` has a `geometry` and an `efficiency`.
template <typename E, typename Tile, Loads How>
constexpr wg_tiled_kernel instance(wg_dtype type) noexcept {
    return {.type = type,
            .rows = Tile::geometry.rows,
            .columns = Tile::geometry.columns,
            .depth = Tile::geometry.depth,
            .warps = Tile::geometry.threads() / warp_size,
            .blocks_per_sm = Tile::geometry.blocks_per_sm,
            .needs_alignment = How == Loads::vectors,
            .loads_elements = How == Loads::elements,
            .applies_to_vectors = applies_to_vectors<E, Tile, How>,
            .takes_experts = takes_experts<Tile, How>,
            .efficiency = Tile::efficiency,
            .launch = launch_tiled<E, Tile, How>};
}

} // namespace wg::tiled
