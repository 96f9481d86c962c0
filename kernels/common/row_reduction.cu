// Row reductions that hold each row on chip between its reduction and its results.
//
// `vectorized`: a row lies in the registers of some lanes, a block, or several consecutive blocks,
// 4 or 8 vectors of 16 bytes to a thread. Blocks that share a row publish their statistics in the
// workspace and wait for each other's. That needs them resident together, so a row of more blocks
// than SMs is launched twice, the first time only to publish.
//
// `staged`: rows of up to 512 bytes would waste most of their vectors on heads and tails. A block
// copies 16 KiB of them into shared memory, and a few lanes take each row from there as scalars.
#include "kernels/common/row_reduction.h"

#include <cuda_pipeline_primitives.h>

#include "kernels/arch/cluster.cuh"
#include "kernels/common/clear.h"
#include "kernels/common/integers.h"
#include "kernels/common/launch.cuh"
#include "kernels/common/row_operations.cuh"

namespace wg::rows {
namespace {

struct Params : wg_row_reduction {
    int alignment, block_rows;
    wg_divisor splits;
    // Each block's statistics, inverted: no statistic is the NaN of all ones, so 0 means not yet.
    volatile uint64_t *partials;
    bool cluster;
};

// Leaves L1 to the gains.
__device__ __forceinline__ uint4 load_once(const uint4 *address) {
#if __CUDA_ARCH__ >= 700
    uint4 word;
    asm volatile("ld.global.L1::no_allocate.v4.u32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(word.x), "=r"(word.y), "=r"(word.z), "=r"(word.w)
                 : "l"(address));
    return word;
#else
    return __ldcg(address);
#endif
}

__device__ __forceinline__ void publish(volatile uint64_t *partial, float2 stats) {
    *partial = ~(uint64_t{__float_as_uint(stats.x)} << 32 | __float_as_uint(stats.y));
}

__device__ __forceinline__ float2 wait_for(const volatile uint64_t *partial) {
    uint64_t bits = 0;
    while (bits == 0) {
        bits = *partial;
    }
    return {__uint_as_float(static_cast<uint32_t>(~bits >> 32)),
            __uint_as_float(static_cast<uint32_t>(~bits))};
}

template <typename Operation, int Count>
__global__ void __launch_bounds__(WG_ROW_MAX_BLOCK, 2) vectorized(Params params) {
    using T = typename Operation::Type;
    __shared__ float2 of_warp[2][max_warps];
    const int splits = params.splits.value, group = static_cast<int>(blockDim.x);
    const int rank = static_cast<int>(threadIdx.x);
    const auto [tile, split] = wg_divide(static_cast<int>(blockIdx.x), params.splits);
    const int64_t index = int64_t{tile} * blockDim.y + threadIdx.y;
    const bool exists = index < params.shape.rows, is_last = split == splits - 1;
    const bool reports = exists && is_last && rank == 0;
    const Row<T> row(params.shape, index, params.alignment);
#if __CUDA_ARCH__ >= 900
    if (params.cluster) {
        asm volatile("barrier.cluster.arrive.relaxed.aligned;" ::: "memory");
    }
#endif
    pdl_wait();

    const int label = Operation::has_labels && exists ? label_of(params, index) : -1;
    const Vectors<T, Count> vectors(params, row, split * Count * group + rank,
                                    [](const uint4 *address) { return load_once(address); });
    const Ends<T> ends(params, row, split * group + rank);
    float2 stats = Operation::reduce([&](const auto &visit) {
        vectors.for_each(visit);
        ends.for_each(visit);
    });
    // Any earlier, and the loads of the row would wait for that of the label.
    Operation operation(static_cast<const T *>(params.x) + row.first, label, reports);
    stats = merge_group<Operation>(stats, of_warp[0]);

#if __CUDA_ARCH__ >= 900
    if (params.cluster) {
        asm volatile("barrier.cluster.wait.aligned;" ::: "memory");
        if (rank < splits) {
            const uint32_t to =
                mapa(static_cast<uint32_t>(__cvta_generic_to_shared(&of_warp[1][split])), rank);
            asm volatile("st.shared::cluster.v2.f32 [%0], {%1, %2};" ::"r"(to), "f"(stats.x),
                         "f"(stats.y)
                         : "memory");
        }
        asm volatile("barrier.cluster.arrive.aligned;\nbarrier.cluster.wait.aligned;" ::: "memory");
        stats = Operation::merge_lanes(
            rank % 8 < splits ? of_warp[1][rank % 8] : Operation::identity(), 8);
    } else
#endif
        if (splits > 1) {
        if (rank == 0) {
            publish(params.partials + blockIdx.x, stats);
        }
        if (params.out == nullptr && !is_last) {
            return;
        }
        stats = Operation::identity();
#pragma unroll 1
        for (int other = rank; other < splits; other += group) {
            stats = Operation::merge(stats, wait_for(params.partials + tile * splits + other));
        }
        stats = merge_group<Operation>(stats, of_warp[1]);
    }

    operation.finish(params, index, stats, reports);
    if (params.out != nullptr) {
        vectors.write(params, row, operation);
        ends.write(params, row, operation);
    }
}

// Calls copy(to, from) on the vectors of `count` elements that start at 16-byte boundaries, and
// copies the few elements after them itself.
template <typename T, typename Copy>
__device__ __forceinline__ void copy_tile(T *to, const T *from, int count, const Copy &copy) {
    const unsigned vectors = static_cast<unsigned>(count) / vector_elements<T>;
#pragma unroll 4
    for (unsigned i = threadIdx.x; i < vectors; i += WG_STAGED_BLOCK) {
        copy(reinterpret_cast<uint4 *>(to) + i, reinterpret_cast<const uint4 *>(from) + i);
    }
    const unsigned rest = vectors * vector_elements<T> + threadIdx.x;
    if (rest < static_cast<unsigned>(count)) {
        to[rest] = from[rest];
    }
}

// Calls visit(i) for each i below `count`, and up to three more: one branch for four elements lets
// their loads overlap.
template <typename Visit>
__device__ __forceinline__ void for_scalars(int count, const Visit &visit) {
    constexpr int together = 4;
#pragma unroll
    for (int first = 0; first < WG_STAGED_ELEMENTS; first += together) {
        if (first >= count) {
            break;
        }
#pragma unroll
        for (int i = first; i < first + together; i++) {
            visit(i);
        }
    }
}

// Replaces a row in shared memory with its results. Whole warps call this.
template <typename Operation, int Group, typename T>
__device__ __forceinline__ void reduce_staged_row(const Params &params, T *row, int64_t index,
                                                  int label, bool exists) {
    const int rank = read_laneid() % Group, columns = params.shape.columns;
    const int most = ceil_div(columns, Group), end = exists ? columns - rank : 0;
    const bool reports = exists && rank == 0;
    T *own = row + rank;
    Operation operation(row, label, reports);
    const auto padding = static_cast<T>(Operation::padding);
    float held[WG_STAGED_ELEMENTS];
    for_scalars(most, [&](int i) {
        held[i] = static_cast<float>(i * Group < end ? own[i * Group] : padding);
    });
    const float2 stats = Operation::reduce(
        [&](const auto &visit) { for_scalars(most, [&](int i) { visit(held[i]); }); });
    operation.finish(params, index, Operation::merge_lanes(stats, Group), reports);
    if (params.out != nullptr) {
        __syncwarp(); // the labelled element has been read
        for_scalars(most, [&](int i) {
            if (i * Group < end) {
                store_floats(own, i * Group,
                             operation.apply(params, Floats<1>{held[i]}, rank + i * Group));
            }
        });
    }
}

// Shared memory has the tile's labels, if they are read from an array, and then its rows.
template <typename Operation, int Group>
__global__ void __launch_bounds__(WG_STAGED_BLOCK, 4) staged(Params params) {
    using T = typename Operation::Type;
    extern __shared__ __align__(WG_ROW_VECTOR_BYTES) int32_t labels[];
    const bool stages_labels = Operation::has_labels && params.softmax.labels != nullptr;
    T *tile = reinterpret_cast<T *>(labels + (stages_labels ? params.block_rows : 0));
    const int columns = params.shape.columns;
    const int64_t first = int64_t{blockIdx.x} * params.block_rows;
    const int rows = static_cast<int>(wg_min(params.block_rows, params.shape.rows - first));
    const auto fetch = [](uint4 *to, const uint4 *from) {
        __pipeline_memcpy_async(to, from, sizeof *to);
    };
    pdl_wait();

    copy_tile(tile, static_cast<const T *>(params.x) + first * columns, rows * columns, fetch);
    if (stages_labels) {
        copy_tile(labels, params.softmax.labels + first, rows, fetch);
    }
    __pipeline_commit();
    __pipeline_wait_prior(0);
    __syncthreads();

    for (int row = static_cast<int>(threadIdx.x / Group); __any_sync(full_mask, row < rows);
         row += WG_STAGED_BLOCK / Group) {
        int label = -1;
        if (Operation::has_labels && row < rows) {
            label = stages_labels ? labels[row] : label_of(params, first + row);
        }
        reduce_staged_row<Operation, Group>(params, tile + row * columns, first + row, label,
                                            row < rows);
    }
    if (params.out != nullptr) {
        __syncthreads();
        copy_tile(static_cast<T *>(params.out) + first * columns, tile, rows * columns,
                  [](uint4 *to, const uint4 *from) { *to = *from; });
    }
}

template <typename Operation> auto kernel_for(const wg_row_tiling &tiling, Operation *) {
    if (tiling.vectors == 0) {
        void (*const kernels[])(Params) = {staged<Operation, 1>, staged<Operation, 2>,
                                           staged<Operation, 4>, staged<Operation, 8>};
        return kernels[__builtin_ctz(tiling.group)];
    }
    return tiling.vectors == WG_ROW_FEW_VECTORS ? vectorized<Operation, WG_ROW_FEW_VECTORS>
                                                : vectorized<Operation, WG_ROW_MANY_VECTORS>;
}

} // namespace
} // namespace wg::rows

bool wg_launch_row_reduction(const wg_row_reduction *rows, const wg_row_tiling *tiling,
                             const wg_device *device, const wg_buffers *buffers, wg_reason *why) {
    using namespace wg;
    using namespace wg::rows;
    const Params params = {*rows,
                           wg_row_alignment(&rows->shape, tiling->group),
                           tiling->block_rows,

                           wg_make_divisor(tiling->splits),
                           static_cast<uint64_t *>(buffers->workspace),
                           tiling->cluster};
    Launch shape;
    shape.grid =
        static_cast<unsigned>(wg_ceil_div(rows->shape.rows, tiling->block_rows) * tiling->splits);
    if (tiling->vectors == 0) {
        const size_t label_bytes = rows->softmax.labels != nullptr ? sizeof(int32_t) : 0;
        shape.block = WG_STAGED_BLOCK;
        shape.shared_bytes = tiling->block_rows *
                             (rows->shape.columns * wg_dtype_size(rows->shape.type) + label_bytes);
    } else {
        shape.block = dim3(tiling->group, tiling->block_rows);
    }
    shape.pdl = true;
    shape.cluster = tiling->cluster ? tiling->splits : 1;
    const auto workspace_bytes = static_cast<int64_t>(wg_row_workspace_bytes(&rows->shape, tiling));
    if (workspace_bytes > 0 && !tiling->cluster &&
        !wg_launch_clear(buffers->workspace, workspace_bytes, buffers, why)) {
        return false;
    }
    return with_operation(*rows, why, [&](auto *operation) {
        void (*const kernel)(Params) = kernel_for(*tiling, operation);
        Params publishing = params;
        publishing.out = nullptr;
        const bool is_twice = rows->out != nullptr && tiling->splits > device->sm_count;
        return (!is_twice || launch(kernel, shape, buffers, why, publishing)) &&
               launch(kernel, shape, buffers, why, params);
    });
}
