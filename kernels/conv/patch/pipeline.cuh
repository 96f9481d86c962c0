// What the patch kernels share: copying a patch, and a persistent block's cp.async pipeline.
#pragma once

#include "kernels/arch/ptx.cuh"
#include "kernels/common/launch.cuh"
#include "kernels/conv/patch/params.h"

namespace wg::patch {

constexpr int element_bytes = 2;
constexpr int vector = WG_PATCH_VECTOR;

// Volatile, like ldmatrix, and free of the generic pointers that hide an address's uniform part.
__device__ __forceinline__ uint32_t read_pair(uint32_t address) {
    uint32_t value = 0;
    asm volatile("ld.shared.b32 %0, [%1];" : "=r"(value) : "r"(address) : "memory");
    return value;
}

__device__ __forceinline__ uint32_t read_element(uint32_t address) {
    uint32_t value = 0;
    asm volatile("ld.shared.u16 %0, [%1];" : "=r"(value) : "r"(address) : "memory");
    return value;
}

__device__ __forceinline__ uint32_t low_halves(uint32_t first, uint32_t second) {
    return __byte_perm(first, second, 0x5410);
}

__device__ __forceinline__ uint32_t high_halves(uint32_t first, uint32_t second) {
    return __byte_perm(first, second, 0x7632);
}

// The first `count` elements of a vector that starts anywhere, and zeros.
__device__ __forceinline__ uint4 load_elements(const uint16_t *from, int count) {
    const auto pair = [&](int i) {
        return low_halves(i < count ? from[i] : 0, i + 1 < count ? from[i + 1] : 0);
    };
    return {pair(0), pair(2), pair(4), pair(6)};
}

// An M tile's first window, from its tile's.
struct MTilePlace {
    int row, column;

    __device__ MTilePlace(const wg_patch_params &params, int m_tile)
        : row(m_tile >> params.tiling.log2_width),
          column((m_tile - (row << params.tiling.log2_width)) * WG_PATCH_M_TILE) {}

    __device__ uint32_t bytes_into_patch(const wg_patch_params &params) const {
        return (row * params.problem.dim_h.stride * params.patch.pitch +
                column * params.patch.window_pitch) *
               element_bytes;
    }
};

// The threads that copy. `rank` is negative in the others.
struct Loaders {
    int rank, size;

    __device__ explicit Loaders(const wg_patch_tiling &tiling)
        : rank(static_cast<int>(threadIdx.x) -
               (tiling.load_warps > 0 ? tiling.mma_warps * warp_size : 0)),
          size((tiling.load_warps > 0 ? tiling.load_warps : tiling.mma_warps) * warp_size) {}
};

// A thread's share of a copy: the same vector of rows that are evenly spaced.
struct ColumnCopy {
    uint32_t to, to_step;
    const uint16_t *from;
    int64_t from_step;
    int bytes; // the rest of each vector is zeros
    // The end of the array, if `bytes` can be a part of a vector. compute-sanitizer holds the whole
    // of a cp.async against it, so the last such vector is read by elements.
    const uint16_t *limit = nullptr;

    // Takes rows `row`, `row + step`, ... before `end`. Those outside [0, height) are zeros.
    __device__ __forceinline__ void copy(int row, int step, int end, int height) {
        // Bursts are of whole vectors or none, since any other size costs ten more instructions.
        const int filled = bytes > 0 ? height : 0;
        const int last_burst =
            bytes % WG_VECTOR_BYTES == 0 ? end - (WG_PATCH_BURST - 1) * step : row;
#pragma unroll 1
        while (row < last_burst) {
#pragma unroll
            for (int i = 0; i < WG_PATCH_BURST; i++, row += step, advance()) {
                cp_async(to, from, wg_in_range(row, filled) ? WG_VECTOR_BYTES : 0);
            }
        }
#pragma unroll 1
        for (; row < end; row += step, advance()) {
            const int taken = wg_in_range(row, height) ? bytes : 0;
            if (limit != nullptr && taken > 0 && from + vector > limit) {
                shared_at<uint4>(to) = load_elements(from, taken / element_bytes);
            } else {
                cp_async(to, from, taken);
            }
        }
    }

    __device__ __forceinline__ void advance() {
        to += to_step;
        from += from_step;
        asm volatile("" : "+l"(from)); // or each address of a burst is multiplied out anew
    }
};

// Copies aligned vectors, with zeros for whatever lies outside the image. Only a vector that holds
// the start of an image's row can bring in elements of the previous row; see clear_margin.
template <wg_patch_gather Gather>
__device__ __forceinline__ void copy_patch(const wg_patch_params &params, Loaders loaders,
                                           wg_patch_tile tile, uint32_t stage) {
    const wg_patch_layout &patch = params.patch;
    const wg_patch_corner corner = wg_patch_corner_of(&params.problem, tile);
    const int source_pitch = params.problem.dim_w.source * params.problem.channels.value;
    const uint16_t *const first = static_cast<const uint16_t *>(params.source) + corner.index;
#pragma unroll 1
    for (int i = loaders.rank; i < patch.row_step * patch.row_vectors.value; i += loaders.size) {
        const wg_division at = wg_divide(i, patch.row_vectors);
        int element = at.remainder * vector;
        int to = at.quotient * patch.pitch;
        int count = 0;
        if constexpr (Gather == WG_BY_VECTORS) {
            to += wg_patch_skew(&patch, element);
            count = wg_in_range(corner.left + element, source_pitch) ? vector : 0;
        } else {
            to += corner.shift;
            element -= to & (vector - 1);
            to += element;
            const int column = corner.left + element;
            count = column > -vector ? max(0, min(vector, source_pitch - column)) : 0;
        }
        ColumnCopy column_copy = {
            stage + to * element_bytes,
            static_cast<uint32_t>(patch.row_step * patch.pitch * element_bytes),
            first + (int64_t{at.quotient} * source_pitch + element),
            int64_t{patch.row_step} * source_pitch, count * element_bytes};
        if constexpr (Gather != WG_BY_VECTORS) {
            column_copy.limit =
                static_cast<const uint16_t *>(params.source) +
                int64_t{params.problem.images} * params.problem.dim_h.source * source_pitch;
        }
        column_copy.copy(corner.top + at.quotient, patch.row_step, corner.top + patch.rows,
                         params.problem.dim_h.source);
    }
}

// Where the image's rows are not whole vectors, the end of each has landed in the padding of the
// next. The whole block calls this.
__device__ __forceinline__ void clear_margin(const wg_patch_params &params, wg_patch_corner corner,
                                             uint32_t origin) {
    if (params.patch.pitch % vector == 0 || corner.left >= 0) {
        return;
    }
#pragma unroll 1
    for (unsigned i = threadIdx.x; i < static_cast<unsigned>(params.patch.rows * vector);
         i += blockDim.x) {
        const int element = -corner.left - 1 - static_cast<int>(i % vector);
        if (wg_in_range(element, params.patch.row_length)) {
            shared_at<uint16_t>(origin +
                                (i / vector * params.patch.pitch + element) * element_bytes) = 0;
        }
    }
    __syncthreads();
}

__device__ __forceinline__ void await_oldest_stage(int stages) {
    static_assert(WG_PATCH_STAGES == 4);
    if (stages == 2) {
        cp_async_wait<0>();
    } else if (stages == 3) {
        cp_async_wait<1>();
    } else {
        cp_async_wait<2>();
    }
}

// Takes a block through its tiles. `work` provides
//     start()                     copies by all threads, which land with the first stage
//     copy(loaders, tile, stage)  whatever a stage holds besides the patch
//     prepare()                   run by all threads while the first stages are on their way
//     use(tile, stage, origin)    run by the warps that multiply; `origin` is the patch's corner
template <wg_patch_gather Gather, typename Work>
__device__ __forceinline__ void for_each_tile(const wg_patch_params &params, int warp, Work &work) {
    const Loaders loaders(params.tiling);
    const bool copies = params.tiling.load_warps == 0 || warp >= params.tiling.mma_warps;
    const uint32_t ring = dynamic_shared_memory() + params.stage_offset;
    const auto fill = [&](int index, int index_in_ring) {
        if (copies && index < params.tiles) {
            const wg_patch_tile tile = wg_patch_tile_at(&params, index);
            copy_patch<Gather>(params, loaders, tile, ring + index_in_ring * params.stage_bytes);
            work.copy(loaders, tile, ring + index_in_ring * params.stage_bytes);
        }
        cp_async_commit();
    };
    const int first = static_cast<int>(blockIdx.x);
    const int ahead = params.tiling.stages - 1;
    pdl_wait();
    work.start();
#pragma unroll 1
    for (int index_in_ring = 0; index_in_ring < ahead; index_in_ring++) {
        fill(first + index_in_ring * params.workers, index_in_ring);
    }
    work.prepare();
#pragma unroll 1
    for (int index = first, index_in_ring = 0; index < params.tiles; index += params.workers) {
        const wg_patch_tile tile = wg_patch_tile_at(&params, index);
        const uint32_t stage = ring + index_in_ring * params.stage_bytes;
        uint32_t origin = stage;
        await_oldest_stage(params.tiling.stages);
        __syncthreads();
        if constexpr (Gather != WG_BY_VECTORS) {
            const wg_patch_corner corner = wg_patch_corner_of(&params.problem, tile);
            origin += corner.shift * element_bytes;
            clear_margin(params, corner, origin);
        }
        fill(index + ahead * params.workers, index_in_ring == 0 ? ahead : index_in_ring - 1);
        if (warp < params.tiling.mma_warps) {
            work.use(tile, stage, origin);
        }
        index_in_ring = index_in_ring == ahead ? 0 : index_in_ring + 1;
    }
}

using Kernel = void(wg_patch_params);

inline bool launch_tiles(Kernel *kernel, const wg_patch_params &params, const wg_buffers *buffers,
                         wg_reason *why) {
    Launch shape;
    shape.grid = dim3(params.workers, params.filter_groups);
    shape.block = (params.tiling.mma_warps + params.tiling.load_warps) * warp_size;
    shape.shared_bytes = params.shared_bytes;
    shape.pdl = true;
    return launch(kernel, shape, buffers, why, params);
}

} // namespace wg::patch
