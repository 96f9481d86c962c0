// The sm_80 GEMM kernel: mma.sync for GEMM and implicit-GEMM convolution, on every later card too.
//
// Idea     A multi-stage cp.async pipeline. During the MMAs on its current fragments, each warp
//          loads the next ones, and refills a little of the stage that was read last.
// Tile     One a block, as a grid of warp tiles. A stage is 64 or 128 bytes of k.
// Warps    All of them copy, issue MMAs and store.
// Memory   Two to four stages, 32 to 96 KB, which the epilogue reuses.
// Refuses  Nothing itself. Unless its loads are direct, operand rows must end in zeros up to a
//          whole vector, and a GEMM's must be K-major unless 16-bit. A must be K-major in a tile
//          whose rows are no power of two.
#pragma once

#include <cuda_fp8.h>

#include "kernels/common/launch.cuh"
#include "kernels/gemm/generic_epilogue.cuh"
#include "kernels/gemm/packed_epilogue.cuh"
#include "kernels/gemm/sm80/loader.cuh"
#include "kernels/gemm/unrolled.cuh"

namespace wg::ampere {

// Whole vectors of matrices; those and im2col; or matrices as they lie, by single elements if need
// be.
enum class Loads { vectors, im2col, direct };

struct Config {
    int rows, columns; // of a block's tile
    int warp_rows, warp_columns;
    int step_bytes, stages;
    Loads loads;
    int blocks_per_sm; // or 0, for as many as make eight warps
};

template <typename Tile> struct Shape {
    static constexpr int rows = Tile::config.rows;
    static constexpr int columns = Tile::config.columns;
    static constexpr int warp_rows = Tile::config.warp_rows;
    static constexpr int warp_columns = Tile::config.warp_columns;
    static constexpr int step_bytes = Tile::config.step_bytes;
    static constexpr int stages = Tile::config.stages;
    static constexpr bool has_im2col = Tile::config.loads == Loads::im2col;
    static constexpr bool is_direct = Tile::config.loads == Loads::direct;
    static constexpr bool takes_m_major = (rows & (rows - 1)) == 0;
    static constexpr int blocks_per_sm = Tile::config.blocks_per_sm;
    static constexpr int warps_across = columns / warp_columns;
    static constexpr int atoms = warp_rows / fragment_rows;
    static constexpr int threads = rows / warp_rows * warps_across * warp_size;
    static constexpr int a_bytes = rows * step_bytes;
    static constexpr int stage_bytes = (rows + columns) * step_bytes;
};

// The two e4m3 values in bits `shift` to `shift` + 15, as fp16.
__device__ __forceinline__ uint32_t widen_fp8_pair(uint32_t four, int shift) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 890
    // There is no instruction, and the toolkit's routine takes too many registers. Moved into
    // fp16's fields, a finite value is 2^8 too small, subnormal or not.
    const uint32_t spread = __byte_perm(four, 0, shift == 0 ? 0x1404 : 0x3424);
    const uint32_t bits = (spread & 0x80008000) | (spread & 0x7F007F00) >> 1;
    const __half2 pair = __hmul2(*reinterpret_cast<const __half2 *>(&bits), __float2half2_rn(256));
#else
    const __half2 pair =
        __nv_cvt_fp8x2_to_halfraw2(static_cast<uint16_t>(four >> shift), __NV_E4M3);
#endif
    return *reinterpret_cast<const uint32_t *>(&pair);
}

// An fp8 MMA as two of fp16, on the low and the high halves of each register. Only sm_89 has the
// instruction itself, and it keeps fewer bits of the accumulators.
__device__ __forceinline__ void mma_widened(float *acc, const uint32_t (&a)[4], uint32_t b0,
                                            uint32_t b1) {
#pragma unroll
    for (int shift = 0; shift < 32; shift += 16) {
        const auto widen = [&](uint32_t four) { return widen_fp8_pair(four, shift); };
        mma<fp16>(acc, {widen(a[0]), widen(a[1]), widen(a[2]), widen(a[3])}, widen(b0), widen(b1));
    }
}

// One warp's operands for one k block of a step.
template <typename T, typename S> struct Fragments {
    using Fragment = std::conditional_t<std::is_same_v<T, double>, double[2], uint32_t[4]>;
    Fragment a[S::atoms];
    Fragment b[S::warp_columns / 16];

    static constexpr int reads = S::atoms + S::warp_columns / 16;

    template <typename A, typename B, int I>
    __device__ __forceinline__ void read(uint32_t stage, int warp, int k_block) {
        if constexpr (I < S::atoms) {
            A::read(a[I], stage, warp / S::warps_across * S::warp_rows + 16 * I, k_block);
        } else {
            constexpr int j = I - S::atoms;
            B::read(b[j], stage + S::a_bytes, warp % S::warps_across * S::warp_columns + 16 * j,
                    k_block);
        }
    }

    __device__ __forceinline__ void
    multiply(accumulator_t<T> (&acc)[S::atoms][S::warp_columns / 2]) {
        if constexpr (std::is_same_v<T, tf32>) {
            round(a);
            round(b);
        }
#pragma unroll
        for (int j = 0; j < S::warp_columns / 8; j++) {
#pragma unroll
            for (int n = 0; n < S::atoms; n++) {
                const int i = j % 2 == 0 ? n : S::atoms - 1 - n; // serpentine, to reuse an operand
                if constexpr (std::is_same_v<T, double>) {
                    mma(&acc[i][4 * j], a[i][0], a[i][1], b[j / 2][j % 2]);
                } else if constexpr (std::is_same_v<T, fp8>) {
                    mma_widened(&acc[i][4 * j], a[i], b[j / 2][j % 2 * 2], b[j / 2][j % 2 * 2 + 1]);
                } else {
                    mma<T>(&acc[i][4 * j], a[i], b[j / 2][j % 2 * 2], b[j / 2][j % 2 * 2 + 1]);
                }
            }
        }
    }

    // The tensor cores drop the low 13 bits of a tf32, so half of that step is added first.
    template <int Count> __device__ __forceinline__ static void round(Fragment (&all)[Count]) {
#pragma unroll
        for (int i = 0; i < 4 * Count; i++) {
            all[i / 4][i % 4] += 1U << 12;
        }
    }
};

// Reads fragments from one stage while it fills another. Steps past the last one are copied too, as
// zeros, which keeps the main loop free of branches.
template <typename T, typename S, typename A, typename B> struct Pipeline {
    static constexpr int k_blocks = S::step_bytes / k_block_bytes;
    static constexpr int copies = A::copies + B::copies;
    // With two stages, the last copies need the second half of a step to arrive.
    static constexpr int groups = S::stages > 2 ? 2 * k_blocks : k_blocks;

    A a;
    B b;

    template <int First, int End> __device__ __forceinline__ void copy(uint32_t stage) {
        unrolled<End - First>([&](auto index) {
            constexpr int i = First + decltype(index)::value;
            if constexpr (i < A::copies) {
                a.copy(stage, i);
            } else {
                b.copy(stage + S::a_bytes, i - A::copies);
            }
            if constexpr (i == copies - 1) {
                a.advance();
                b.advance();
                cp_async_commit();
            }
        });
    }

    __host__ __device__ static constexpr int copies_before(int group) {
        return group < groups ? ceil_div(group * copies, groups) : copies;
    }

    // Issued together, a step's copies would hold up every warp at once. ptxas keeps them in order
    // with the reads, so two groups of them go among the reads of each k block.
    template <int KBlock>
    __device__ __forceinline__ void read(Fragments<T, S> &fragments, int warp, uint32_t full,
                                         uint32_t empty) {
        unrolled<Fragments<T, S>::reads>([&](auto index) {
            constexpr int i = decltype(index)::value;
            if constexpr (i == 0 || i == Fragments<T, S>::reads / 2) {
                constexpr int group = 2 * KBlock + (i > 0 ? 1 : 0);
                copy<copies_before(group), copies_before(group + 1)>(empty);
            }
            fragments.template read<A, B, i>(full, warp, KBlock);
        });
    }
};

template <typename T, typename S, template <typename> class LoaderA,
          template <typename> class LoaderB>
__device__ __forceinline__ void main_loop(accumulator_t<T> (&acc)[S::atoms][S::warp_columns / 2],
                                          const wg_mma_params &params, OutputCoord tile) {
    using A = LoaderA<OperandShape<T, true, S::rows, S::step_bytes, S::threads>>;
    using B = LoaderB<OperandShape<T, false, S::columns, S::step_bytes, S::threads>>;
    using P = Pipeline<T, S, A, B>;
    const auto [split, matrix] = wg_divide(tile.matrix, params.matrices);
    const int first_step = split * params.schedule.steps;
    P pipeline = {{params, params.matmul.a, {matrix, tile.row, params.matmul.out.rows, first_step}},
                  {params, params.matmul.b, {matrix, tile.column, params.columns, first_step}}};
    const int warp = warp_index();
    const uint32_t first = dynamic_shared_memory();
    const uint32_t last = first + (S::stages - 1) * S::stage_bytes;
#pragma unroll 1
    for (uint32_t stage = first; stage < last; stage += S::stage_bytes) {
        pipeline.template copy<0, P::copies>(stage);
    }
    Fragments<T, S> fragments[2];
    uint32_t full = first;
    uint32_t empty = last;
    const auto begin_step = [&] {
        cp_async_wait<S::stages - 2>();
        __syncthreads();
        pipeline.template read<0>(fragments[0], warp, full, empty);
    };
    begin_step();
#pragma unroll 1
    for (int step = 0; step < params.schedule.steps; step++) {
        unrolled<P::k_blocks - 1>([&](auto k_block) {
            constexpr int next = decltype(k_block)::value + 1;
            pipeline.template read<next>(fragments[next % 2], warp, full, empty);
            fragments[k_block % 2].multiply(acc);
        });
        empty = full;
        full = full < last ? full + S::stage_bytes : first;
        begin_step();
        fragments[1].multiply(acc);
    }
    cp_async_commit();
    cp_async_wait<0>();
    __syncthreads();
}

template <typename T, typename S>
constexpr bool has_wgrad_loop =
    S::has_im2col &&S::takes_m_major &&std::is_same_v<accumulator_t<T>, float>;

template <typename T, typename S>
__device__ __forceinline__ void main_loop_as(accumulator_t<T> (&acc)[S::atoms][S::warp_columns / 2],
                                             const wg_mma_params &params, OutputCoord tile) {
    const wg_matmul &matmul = params.matmul;
    if constexpr (S::has_im2col) {
        if (matmul.form == WG_IM2COL_A) {
            return main_loop<T, S, Im2colLoader, FilterLoader>(acc, params, tile);
        }
    }
    if constexpr (has_wgrad_loop<T, S>) {
        if (matmul.form == WG_IM2COL_B) {
            return main_loop<T, S, MnMajorLoader, MnMajorIm2colLoader>(acc, params, tile);
        }
    }
    if constexpr (sizeof(T) == 2 && S::takes_m_major) {
        if (!matmul.a.k_major) {
            return matmul.b.k_major
                       ? main_loop<T, S, MnMajorLoader, KMajorLoader>(acc, params, tile)
                       : main_loop<T, S, MnMajorLoader, MnMajorLoader>(acc, params, tile);
        }
    }
    if constexpr (sizeof(T) == 2) {
        if (!matmul.b.k_major) {
            return main_loop<T, S, KMajorLoader, MnMajorLoader>(acc, params, tile);
        }
    }
    if constexpr (S::is_direct) {
        if constexpr (sizeof(T) == 4) {
            if (params.in_vectors && !matmul.b.k_major) {
                return matmul.a.k_major
                           ? main_loop<T, S, KMajorLoader, MnMajorLoader>(acc, params, tile)
                           : main_loop<T, S, MnMajorLoader, MnMajorLoader>(acc, params, tile);
            }
        }
        if (!params.in_vectors || !matmul.a.k_major || !matmul.b.k_major) {
            return main_loop<T, S, ElementLoader, ElementLoader>(acc, params, tile);
        }
    }
    main_loop<T, S, KMajorLoader, KMajorLoader>(acc, params, tile);
}

template <typename T, int Atoms, int Count>
__device__ __forceinline__ void store_packed(float (&acc)[Atoms][Count],
                                             const wg_mma_params &params, uint32_t slot,
                                             OutputCoord corner) {
    const wg_output &out = params.matmul.out;
    const uint32_t biases =
        out.epilogue != WG_EPILOGUE_NONE ? load_biases(out.bias, corner.column, out.columns) : 0;
#pragma unroll
    for (int atom = 0; atom < Atoms; atom++) {
        const OutputCoord at = corner.moved(atom * fragment_rows, 0);
        if (at.is_inside(out)) {
            apply_epilogue<T>(acc[atom], out, at, biases);
            PackedSubtile subtile;
            subtile.pack<T>(acc[atom]);
            __syncwarp();
            subtile.stage(slot);
            __syncwarp();
            params.store == WG_STORE_VECTORS ? store_vectors(slot, out, at)
                                             : store_shifted(slot, out, at);
        }
    }
}

template <typename Acc, int Atoms, int Count>
__device__ __forceinline__ void store(Acc (&acc)[Atoms][Count], const wg_mma_params &params,
                                      OutputCoord at) {
    const wg_output &out = params.matmul.out;
    const uint32_t slot =
        dynamic_shared_memory() + warp_index() * fragment_rows * raw_row_bytes<Acc>;
    if constexpr (std::is_same_v<Acc, float>) {
        static_assert(2 * Count == packed_columns);
        if (params.store == WG_STORE_VECTORS || params.store == WG_STORE_SHIFTED) {
            if (out.type == WG_BF16) {
                return store_packed<bf16>(acc, params, slot, at);
            }
            if (out.type == WG_FP16) {
                return store_packed<fp16>(acc, params, slot, at);
            }
        }
    }
    if (params.store == WG_STORE_VECTORS) {
#pragma unroll
        for (int atom = 0; atom < Atoms; atom++) {
            store_pairs(acc[atom], out, at.moved(atom * fragment_rows, 0), [](Acc low, Acc high) {
                return Pair<Acc>{low, high};
            });
        }
    } else {
        store_generic(acc, slot, out, at, fragment_rows);
    }
}

template <typename S>
__device__ __forceinline__ OutputCoord tile_of(const wg_mma_params &params, unsigned block) {
    const wg_tile_coord place = wg_tile_coord_of(&params.schedule, static_cast<int>(block));
    return {place.matrix, place.row * S::rows, place.column * S::columns};
}

// `Kind` is the operands' type, or AnyFloat.
template <typename Kind, typename S>
__global__ void __launch_bounds__(S::threads, S::blocks_per_sm)
    sm80_gemm(const __grid_constant__ wg_mma_params params) {
    OutputCoord tile = tile_of<S>(params, blockIdx.x);
    accumulator_t<Kind> acc[S::atoms][S::warp_columns / 2] = {};
    pdl_wait();
    if constexpr (!std::is_same_v<Kind, AnyFloat>) {
        main_loop_as<Kind, S>(acc, params, tile);
    } else if (params.matmul.type == WG_BF16) {
        main_loop_as<bf16, S>(acc, params, tile);
    } else if (params.matmul.type == WG_FP16) {
        main_loop_as<fp16, S>(acc, params, tile);
    } else {
        main_loop_as<tf32, S>(acc, params, tile);
    }
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 900
    // Computed again from an opaque index, since holding it through the main loop spills here.
    unsigned block = 0;
    asm volatile("mov.u32 %0, %%ctaid.x;" : "=r"(block));
    tile = tile_of<S>(params, block);
#endif
    const int warp = warp_index();
    store(acc, params,
          tile.moved(warp / S::warps_across * S::warp_rows,
                     warp % S::warps_across * S::warp_columns));
}

template <typename Kind, typename S>
bool launch_pipeline(const wg_mma_params *params, const wg_buffers *buffers, wg_reason *why) {
    Launch shape;
    shape.grid = params->schedule.tiles;
    shape.block = S::threads;
    shape.shared_bytes = size_t{S::stages} * S::stage_bytes;
    shape.pdl = true;
    return launch(sm80_gemm<Kind, S>, shape, buffers, why, *params);
}

} // namespace wg::ampere
