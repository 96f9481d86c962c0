// The compile-time shape of an instance of the sm_80 GEMM kernel.
#pragma once

#include "kernels/common/fragment_store.cuh"
#include "kernels/gemm/sm80/params.h"

namespace wg::ampere {

// The depth of one MMA.
constexpr int k_block_bytes = 32;

// Whole vectors of matrices; those and im2col; matrices as they lie, by single elements if need be;
// or 4-bit weights.
enum class Loads { vectors, im2col, direct, int4 };

struct Config {
    int rows, columns; // of a block's tile
    int warp_rows, warp_columns;
    int step_bytes, stages;
    Loads loads;
    int blocks_per_sm = 0; // or 0, for as many as make eight warps
    int copy_group = 2;    // copies that are issued together
    int k_slices = 1;      // sliced-K: so many warps share a warp tile, each with part of a step
};

// Turing has no cp.async, so its copies go through registers.
constexpr bool has_cp_async = target_capability >= 80;

// As read_laneid: what is made from these is worked out again, and the main loop need not hold it.
__device__ __forceinline__ int read_block() {
    int block = 0;
    asm volatile("mov.u32 %0, %%ctaid.x;" : "=r"(block));
    return block;
}

__device__ __forceinline__ unsigned read_thread() {
    unsigned thread = 0;
    asm volatile("mov.u32 %0, %%tid.x;" : "=r"(thread));
    return thread;
}

// `Tile` has a `config`.
template <typename Tile> struct Shape {
    static constexpr Config config = Tile::config;
    static constexpr int rows = config.rows;
    static constexpr int columns = config.columns;
    static constexpr int warp_rows = config.warp_rows;
    static constexpr int warp_columns = config.warp_columns;
    static constexpr int step_bytes = has_cp_async ? config.step_bytes : WG_TURING_STEP_BYTES;
    static constexpr int stages = has_cp_async ? config.stages : WG_TURING_STAGES;
    static constexpr bool has_im2col = config.loads == Loads::im2col;
    static constexpr bool is_direct = config.loads == Loads::direct;
    // Less than an epilogue subtile wide, and too narrow for an N-major stage's swizzle.
    static constexpr bool is_narrow = !is_direct && columns < packed_columns;
    static constexpr bool takes_m_major = (rows & (rows - 1)) == 0 && !is_narrow;
    static constexpr int blocks_per_sm = config.blocks_per_sm;
    static constexpr int warps_across = columns / warp_columns;
    static constexpr int atoms = warp_rows / fragment_rows;
    static constexpr int k_slices = config.k_slices;
    static constexpr int warp_tiles = rows / warp_rows * warps_across;
    static constexpr int threads = k_slices * warp_tiles * warp_size;
    static constexpr int k_blocks = step_bytes / k_block_bytes / k_slices; // for each warp
    static constexpr int a_bytes = rows * step_bytes;
    // 4-bit weights take a quarter of the room, and their scales a vector a thread.
    static constexpr int b_bytes = config.loads == Loads::int4
                                       ? columns * step_bytes / 4 + threads * WG_VECTOR_BYTES
                                       : columns * step_bytes;
    static constexpr int stage_bytes = a_bytes + b_bytes;
    // The schedule counts the configuration's steps, each of which is so many of these.
    static constexpr int steps_per_scheduled = config.step_bytes / step_bytes;
    // A thread's accumulators and its share of a step must leave registers for the fragments.
    static constexpr bool suits_turing =
        !is_direct && k_slices == 1 && rows * WG_TURING_STEP_BYTES >= threads * WG_VECTOR_BYTES &&
        (rows * columns + (rows + columns) * WG_TURING_STEP_BYTES / 4) / threads <= 152;

    template <typename T> using Accumulators = accumulator_t<T>[atoms][warp_columns / 2];

    // Where a warp's tile starts in the block's.
    __device__ static int warp_row(int warp) {
        return (k_slices > 1 ? warp % warp_tiles : warp) / warps_across * warp_rows;
    }
    __device__ static int warp_column(int warp) {
        return warp % warps_across * warp_columns;
    }
    __device__ static int k_slice(int warp) {
        return k_slices > 1 ? warp / warp_tiles : 0;
    }
};

} // namespace wg::ampere
