// The mma.sync tile pipeline: tensor cores for GEMM and convolution on every card from sm_80 on.
//
// Idea     cp.async refills a stage as soon as the warps have read it, and each warp reads its next
//          fragments while it multiplies the current ones.
// Tile     A block computes one, as a grid of warps. A stage is 64 or 128 bytes of k.
// Warps    All of them copy, multiply and store.
// Memory   Two to four stages, which the epilogue reuses.
// Refuses  Nothing itself. Operand rows must end in zeros up to a whole vector, and GEMM's run
// along k unless 16-bit.
#pragma once

#include "kernels/common/launch.cuh"
#include "kernels/gemm/raw_chunk.cuh"
#include "kernels/gemm/slab_epilogue.cuh"
#include "kernels/gemm/sm80/loader.cuh"

namespace wg::ampere {

template <int WarpsDown, int WarpsAcross, int WarpRows, int WarpColumns, int StepBytes = 64,
          int Stages = 4>
struct Shape {
    static constexpr int step_bytes = StepBytes;
    static constexpr int stages = Stages;
    // Long steps leave no registers for the places of a thread's patches.
    static constexpr bool takes_windows = StepBytes == 64;
    static constexpr int warps_across = WarpsAcross;
    static constexpr int warp_rows = WarpRows;
    static constexpr int warp_columns = WarpColumns;
    static constexpr int slabs = WarpRows / fragment_rows;
    static constexpr int rows = WarpsDown * WarpRows;
    static constexpr int columns = WarpsAcross * WarpColumns;
    static constexpr int threads = WarpsDown * WarpsAcross * warp_size;
    static constexpr int a_bytes = rows * StepBytes;
    static constexpr int stage_bytes = (rows + columns) * StepBytes;
};

// One warp's operands for one part of a step.
template <typename T, typename S> struct Fragments {
    using Fragment = std::conditional_t<std::is_same_v<T, double>, double[2], uint32_t[4]>;
    Fragment a[S::slabs];
    Fragment b[S::warp_columns / 16];

    template <typename A, typename B>
    __device__ __forceinline__ void read(uint32_t stage, int warp, int part) {
#pragma unroll
        for (int i = 0; i < S::slabs; i++) {
            A::read(a[i], stage, warp / S::warps_across * S::warp_rows + 16 * i, part);
        }
#pragma unroll
        for (int j = 0; j < S::warp_columns / 16; j++) {
            B::read(b[j], stage + S::a_bytes, warp % S::warps_across * S::warp_columns + 16 * j,
                    part);
        }
    }

    __device__ __forceinline__ void
    multiply(accumulator_t<T> (&acc)[S::slabs][S::warp_columns / 2]) {
        if constexpr (std::is_same_v<T, tf32>) {
            round(a);
            round(b);
        }
#pragma unroll
        for (int j = 0; j < S::warp_columns / 8; j++) {
#pragma unroll
            for (int n = 0; n < S::slabs; n++) {
                const int i = j % 2 == 0 ? n : S::slabs - 1 - n; // a turn reuses the last operand
                if constexpr (std::is_same_v<T, double>) {
                    mma(&acc[i][4 * j], a[i][0], a[i][1], b[j / 2][j % 2]);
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

template <typename T, typename S, template <typename> class TileA, template <typename> class TileB>
__device__ __forceinline__ void main_loop(accumulator_t<T> (&acc)[S::slabs][S::warp_columns / 2],
                                          const wg_mma_job &job, OutputCoord tile) {
    using A = TileA<Cut<T, true, S::rows, S::step_bytes, S::threads>>;
    using B = TileB<Cut<T, false, S::columns, S::step_bytes, S::threads>>;
    constexpr int parts = S::step_bytes / part_bytes;
    const int matrix = job.sliced ? 0 : tile.matrix;
    const int first_step = job.sliced ? tile.matrix * job.schedule.steps : 0;
    A a(job, job.matmul.a, {matrix, tile.row, job.matmul.out.rows, first_step});
    B b(job, job.matmul.b, {matrix, tile.column, job.columns, first_step});
    const int warp = warp_index();
    const uint32_t begin = dynamic_shared_memory();
    const uint32_t end = begin + S::stages * S::stage_bytes;
    // Steps past the last one are copied too, as zeros, which keeps the loop free of branches.
    const auto copy = [&](uint32_t stage) {
        a.copy_next(stage);
        b.copy_next(stage + S::a_bytes);
        cp_async_commit();
    };
#pragma unroll 1
    for (uint32_t stage = begin; stage < end; stage += S::stage_bytes) {
        copy(stage);
    }
    Fragments<T, S> fragments[2];
    uint32_t stage = begin;
    cp_async_wait<S::stages - 1>();
    __syncthreads();
    fragments[0].template read<A, B>(stage, warp, 0);
#pragma unroll 1
    for (int step = 0; step < job.schedule.steps; step++) {
#pragma unroll
        for (int part = 1; part < parts; part++) {
            fragments[part % 2].template read<A, B>(stage, warp, part);
            fragments[1 - part % 2].multiply(acc);
        }
        const uint32_t spent = stage;
        stage = stage + S::stage_bytes < end ? stage + S::stage_bytes : begin;
        cp_async_wait<S::stages - 2>();
        __syncthreads();
        fragments[0].template read<A, B>(stage, warp, 0);
        copy(spent);
        fragments[1].multiply(acc);
    }
    cp_async_wait<0>();
    __syncthreads();
}

template <typename T, typename S>
__device__ __forceinline__ void main_loop_as(accumulator_t<T> (&acc)[S::slabs][S::warp_columns / 2],
                                             const wg_mma_job &job, OutputCoord tile) {
    const wg_matmul &matmul = job.matmul;
    if constexpr (S::takes_windows && !std::is_same_v<T, double>) {
        if (matmul.form == WG_IM2COL_A) {
            return main_loop<T, S, PatchTile, FilterTile>(acc, job, tile);
        }
    }
    if constexpr (S::takes_windows && std::is_same_v<accumulator_t<T>, float>) {
        if (matmul.form == WG_IM2COL_B) {
            return main_loop<T, S, AcrossTile, AcrossPatchTile>(acc, job, tile);
        }
    }
    if constexpr (sizeof(T) == 2) {
        if (!matmul.a.k_major) {
            return matmul.b.k_major ? main_loop<T, S, AcrossTile, AlongTile>(acc, job, tile)
                                    : main_loop<T, S, AcrossTile, AcrossTile>(acc, job, tile);
        }
        if (!matmul.b.k_major) {
            return main_loop<T, S, AlongTile, AcrossTile>(acc, job, tile);
        }
    }
    main_loop<T, S, AlongTile, AlongTile>(acc, job, tile);
}

template <typename T, int Slabs, int Count>
__device__ __forceinline__ void store_packed(float (&acc)[Slabs][Count], const wg_mma_job &job,
                                             uint32_t slot, OutputCoord slabs) {
    const wg_output &out = job.matmul.out;
    const uint32_t biases =
        out.epilogue != WG_EPILOGUE_NONE ? fetch_biases(out.bias, slabs.column, out.columns) : 0;
#pragma unroll
    for (int slab = 0; slab < Slabs; slab++) {
        const OutputCoord at = slabs.moved(slab * fragment_rows, 0);
        if (at.is_inside(out)) {
            apply_epilogue<T>(acc[slab], out, at, biases);
            PackedSubtile chunk;
            chunk.pack<T>(acc[slab]);
            __syncwarp();
            chunk.stage(slot);
            __syncwarp();
            job.store == WG_STORE_VECTORS ? store_vectors(slot, out, at)
                                          : store_shifted(slot, out, at);
        }
    }
}

template <typename Acc, int Slabs, int Count>
__device__ __forceinline__ void store(Acc (&acc)[Slabs][Count], const wg_mma_job &job,
                                      OutputCoord at) {
    const wg_output &out = job.matmul.out;
    const uint32_t slot =
        dynamic_shared_memory() + warp_index() * fragment_rows * raw_row_bytes<Acc>;
    if constexpr (std::is_same_v<Acc, float>) {
        static_assert(2 * Count == packed_columns);
        if (job.store == WG_STORE_VECTORS || job.store == WG_STORE_SHIFTED) {
            if (out.type == WG_BF16) {
                return store_packed<bf16>(acc, job, slot, at);
            }
            if (out.type == WG_FP16) {
                return store_packed<fp16>(acc, job, slot, at);
            }
        }
    }
    if (job.store == WG_STORE_VECTORS) {
#pragma unroll
        for (int slab = 0; slab < Slabs; slab++) {
            store_pairs(acc[slab], out, at.moved(slab * fragment_rows, 0), [](Acc low, Acc high) {
                return Pair<Acc>{low, high};
            });
        }
    } else {
        store_slabs_by_element(acc, slot, out, at, fragment_rows);
    }
}

// `Kind` is int8_t, double or AnyFloat.
template <typename Kind, typename S>
__global__ void __launch_bounds__(S::threads) mma_product(const __grid_constant__ wg_mma_job job) {
    const wg_place place = wg_locate(&job.schedule, static_cast<int>(blockIdx.x));
    const OutputCoord tile = {place.matrix, place.row * S::rows, place.column * S::columns};
    accumulator_t<Kind> acc[S::slabs][S::warp_columns / 2] = {};
    pdl_wait();
    if constexpr (!std::is_same_v<Kind, AnyFloat>) {
        main_loop_as<Kind, S>(acc, job, tile);
    } else if (job.matmul.type == WG_BF16) {
        main_loop_as<bf16, S>(acc, job, tile);
    } else if (job.matmul.type == WG_FP16) {
        main_loop_as<fp16, S>(acc, job, tile);
    } else {
        main_loop_as<tf32, S>(acc, job, tile);
    }
    const int warp = warp_index();
    store(acc, job,
          tile.moved(warp / S::warps_across * S::warp_rows,
                     warp % S::warps_across * S::warp_columns));
}

template <typename Kind, typename S>
bool launch_pipeline(const wg_mma_job *job, const wg_buffers *buffers, wg_reason *why) {
    Launch shape;
    shape.grid = job->schedule.tiles;
    shape.block = S::threads;
    shape.shared_bytes = size_t{S::stages} * S::stage_bytes;
    shape.pdl = true;
    return launch(mma_product<Kind, S>, shape, buffers, why, *job);
}

} // namespace wg::ampere
