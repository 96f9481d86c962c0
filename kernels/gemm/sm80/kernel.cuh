// The sm_80 GEMM kernel: mma.sync for GEMM and implicit-GEMM convolution, from Turing on.
//
// Idea     A multi-stage cp.async pipeline. Between its MMAs, each warp reads the next fragments
//          and refills a little of the stage that was read last. Turing has no cp.async, and
//          prefetches a step into registers instead.
// Tile     One a block, as a grid of warp tiles. A stage is 64 or 128 bytes of k.
// Warps    All of them copy and issue MMAs. Under sliced-K, pairs share a warp tile and one stores.
// Memory   Two to four stages in at most 96 KB, or 64 KB on Turing. The epilogue reuses them.
// Refuses  Nothing itself. Unless its loads are direct, operand rows must end in zeros up to a
//          whole vector, and a GEMM's must be K-major unless 16-bit. A must be K-major in a tile
//          whose rows are no power of two. A narrow tile must span n, with both operands K-major.
#pragma once

#include <algorithm>

#include "kernels/common/launch.cuh"
#include "kernels/gemm/grouped_scheduler.h"
#include "kernels/gemm/sm80/epilogue.cuh"
#include "kernels/gemm/sm80/im2col_loader.cuh"
#include "kernels/gemm/sm80/int4_loader.cuh"
#include "kernels/gemm/sm80/main_loop.cuh"
#include "kernels/gemm/sm80/scales.cuh"

namespace wg::ampere {

// The tile order. The schedule has the matrices once for each split of K.
template <typename S> __device__ __forceinline__ WorkTile work_tile(const wg_mma_params &params) {
    const int block = read_block(); // so that the epilogue locates its tile again
    const int steps = params.schedule.steps * S::steps_per_scheduled;
    if (params.expert_tiles != nullptr) {
        pdl_wait();
        const wg_expert_tile tile = params.expert_tiles[block];
        const int end = tile.row + tile.rows;
        return {.a = {0, tile.row, end, 0},
                .b = {tile.expert, tile.column * S::columns, params.columns, 0},
                .steps = steps,
                .out = {end, S::rows - tile.rows, tile.column * S::columns}};
    }
    const wg_tile_coord place = wg_tile_coord_of(&params.schedule, block);
    const OutputCoord out = {place.matrix, place.row * S::rows, place.column * S::columns};
    const auto [split, matrix] = wg_divide(place.matrix, params.matrices);
    return {.a = {matrix, out.row, params.matmul.out.rows, split * steps},
            .b = {matrix, out.column, params.columns, split * steps},
            .steps = steps,
            .out = out};
}

template <typename T, typename S>
__device__ __forceinline__ void main_loop_on_matrices(typename S::template Accumulators<T> &acc,
                                                      const wg_mma_params &params,
                                                      const WorkTile &work) {
    const wg_matmul &matmul = params.matmul;
    if constexpr (sizeof(T) == 2 && S::takes_m_major) {
        if (!matmul.a.k_major) {
            return main_loop<T, S, MnMajorLoader, MnMajorLoader>(acc, params, work);
        }
    }
    if constexpr (sizeof(T) == 2 && !S::is_narrow) {
        if (!matmul.b.k_major) {
            return main_loop<T, S, KMajorLoader, MnMajorLoader>(acc, params, work);
        }
    }
    if constexpr (std::is_same_v<T, fp8>) {
        if (matmul.scales == WG_SCALES_BLOCK) {
            return main_loop<T, S, KMajorLoader, KMajorLoader>(
                acc, params, work, ScaledPromotion<S>(matmul, work.a, work.b));
        }
    }
    if constexpr (S::is_direct) {
        if constexpr (sizeof(T) == 4) {
            if (params.in_vectors && !matmul.b.k_major) {
                return matmul.a.k_major
                           ? main_loop<T, S, KMajorLoader, MnMajorLoader>(acc, params, work)
                           : main_loop<T, S, MnMajorLoader, MnMajorLoader>(acc, params, work);
            }
        }
        if (!params.in_vectors || !matmul.a.k_major || !matmul.b.k_major) {
            return main_loop<T, S, ElementLoader, ElementLoader>(acc, params, work);
        }
    }
    main_loop<T, S, KMajorLoader, KMajorLoader>(acc, params, work);
}

// Runs the main loop with the loaders that the operands need. ptxas gives its best schedule to only
// the first five loops of a kernel. So each type has its own kernel, and the rarest loop is laid
// out last.
template <typename T, typename S>
__device__ __forceinline__ void main_loop_as(typename S::template Accumulators<T> &acc,
                                             const wg_mma_params &params, const WorkTile &work) {
    const wg_matmul &matmul = params.matmul;
    if constexpr (sizeof(T) == 2 && S::takes_m_major) {
        if (__builtin_expect(static_cast<long>(!matmul.a.k_major && matmul.b.k_major), 0) != 0) {
            return main_loop<T, S, MnMajorLoader, KMajorLoader>(acc, params, work);
        }
    }
    if constexpr (S::has_im2col) {
        if (matmul.form == WG_IM2COL_A) {
            return main_loop<T, S, Im2colLoader, FilterLoader>(acc, params, work);
        }
    }
    if constexpr (S::has_im2col && S::takes_m_major && std::is_same_v<accumulator_t<T>, float>) {
        if (matmul.form == WG_IM2COL_B) {
            return main_loop<T, S, MnMajorLoader, MnMajorIm2colLoader>(acc, params, work);
        }
    }
    main_loop_on_matrices<T, S>(acc, params, work);
}

template <typename Kind, typename S>
constexpr bool runs_on_turing = S::suits_turing &&
                                (std::is_same_v<Kind, AnyFloat> || std::is_same_v<Kind, fp16> ||
                                 std::is_same_v<Kind, int8_t> || std::is_same_v<Kind, Int4Weights>);

// `Kind` is the operands' type, or Int4Weights.
template <typename Kind, typename S>
__global__ void __launch_bounds__(S::threads, S::blocks_per_sm)
    sm80_gemm(const __grid_constant__ wg_mma_params params) {
    if constexpr (has_cp_async || runs_on_turing<Kind, S>) {
        const WorkTile work = work_tile<S>(params);
        if (work.a.rows == 0) { // the grid has room for the routing with the most tiles
            return;
        }
        typename S::template Accumulators<Kind> acc;
        clear(acc);
        if constexpr (std::is_same_v<Kind, Int4Weights>) {
            if (params.matmul.type == WG_FP16) {
                main_loop<fp16, S, KMajorLoader, Int4Loader>(acc, params, work);
            } else if constexpr (has_mma<bf16>) {
                main_loop<bf16, S, KMajorLoader, Int4Loader>(acc, params, work);
            }
        } else {
            main_loop_as<Kind, S>(acc, params, work);
        }
        if constexpr (std::is_same_v<Kind, fp8>) {
            if (params.matmul.scales == WG_SCALES_ROW) {
                const WorkTile again = work_tile<S>(params);
                apply_row_scales<S>(acc, params.matmul, again.a, again.b);
            }
        }
        if constexpr (S::k_slices > 1) {
            if (!reduce_slices<S>(acc)) {
                return;
            }
        }
        const int warp = warp_index();
        store<Kind>(acc, params.matmul.out, params.store,
                    work_tile<S>(params).out.moved(S::warp_row(warp), S::warp_column(warp)));
    } else {
        __trap();
    }
}

template <typename Kind, typename S> constexpr int shared_bytes(bool on_turing) {
    const int depth = on_turing ? WG_TURING_STAGES * WG_TURING_STEP_BYTES
                                : S::config.stages * S::config.step_bytes;
    return std::max(std::is_same_v<Kind, Int4Weights> && !on_turing
                        ? S::stages * S::stage_bytes
                        : (S::rows + S::columns) * depth,
                    S::warp_tiles * staging_bytes<accumulator_t<Kind>, S::atoms>);
}

template <typename Kind, typename S>
bool launch_pipeline(const wg_mma_params *params, const wg_buffers *buffers, wg_reason *why) {
    static_assert(shared_bytes<Kind, S>(false) <= 99 << 10);
    static_assert(!runs_on_turing<Kind, S> || shared_bytes<Kind, S>(true) <= 64 << 10);
    // The pipeline is that of the code's target, which may be older than the card.
    cudaFuncAttributes attributes = {};
    if (!succeeded(cudaFuncGetAttributes(&attributes, sm80_gemm<Kind, S>), why)) {
        return false;
    }
    Launch shape;
    shape.grid = params->schedule.tiles;
    shape.block = S::threads;
    shape.shared_bytes = shared_bytes<Kind, S>(attributes.ptxVersion < 80);
    shape.pdl = true;
    return launch(sm80_gemm<Kind, S>, shape, buffers, why, *params);
}

// `Kind` may also be AnyFloat.
template <typename Kind, typename S>
bool launch_for_type(const wg_mma_params *params, const wg_buffers *buffers, wg_reason *why) {
    if constexpr (std::is_same_v<Kind, AnyFloat>) {
        const wg_dtype type = params->matmul.type;
        return type == WG_FP16   ? launch_pipeline<fp16, S>(params, buffers, why)
               : type == WG_BF16 ? launch_pipeline<bf16, S>(params, buffers, why)
                                 : launch_pipeline<tf32, S>(params, buffers, why);
    } else {
        return launch_pipeline<Kind, S>(params, buffers, why);
    }
}

} // namespace wg::ampere
