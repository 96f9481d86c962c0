// A histogram of 4-byte keys in 256 bins. Persistent blocks read the keys in 16-byte vectors.
//
// global      adds each key to `out` with an atomic.
// shared      counts in a block's own bins in shared memory, and adds them to `out` at the end.
// aggregated  does the same, but the lanes of a warp that have one key make one atomic together.
//
// Hopper aggregates increments of one address itself, so there `shared` is best at any skew.
#include "kernels/common/clear.h"
#include "kernels/memory/dispatch.cuh"

namespace wg::memory {
namespace {

constexpr int vector_keys = WG_MEMORY_MAX_WORD / WG_MEMORY_ELEMENT;
using Keys = Vector<uint32_t, vector_keys>;

template <wg_memory_form form>
__device__ __forceinline__ void count_key(uint32_t *bins, uint32_t key) {
#if __CUDA_ARCH__ >= 700
    if constexpr (form == WG_FORM_AGGREGATED) {
        const unsigned peers = __match_any_sync(__activemask(), key);
        if (peers >> lane_index() == 1) {
            atomicAdd(bins + key, static_cast<uint32_t>(__builtin_popcount(peers)));
        }
        return;
    }
#endif
    atomicAdd(bins + key, 1);
}

template <wg_memory_form form>
__device__ __forceinline__ void count_keys(uint32_t *bins, const uint32_t *keys, unsigned count) {
    const unsigned tile = blockDim.x * WG_HISTOGRAM_LOADS * vector_keys;
    unsigned first = blockIdx.x * tile;
#pragma unroll 1
    for (; first + tile <= count; first += gridDim.x * tile) {
        Keys held[WG_HISTOGRAM_LOADS];
#pragma unroll
        for (unsigned i = 0; i < WG_HISTOGRAM_LOADS; i++) {
            held[i] = load<WG_HINT_SKIP_L1>(reinterpret_cast<const Keys *>(keys + first) +
                                            (threadIdx.x + i * blockDim.x));
        }
#pragma unroll
        for (int i = 0; i < WG_HISTOGRAM_LOADS * vector_keys; i++) {
            count_key<form>(bins, held[i / vector_keys].at[i % vector_keys]);
        }
    }
    // At most one block is left with part of a tile.
#pragma unroll 1
    for (unsigned i = first + threadIdx.x; i < count; i += blockDim.x) {
        count_key<form>(bins, load(keys + i));
    }
}

template <wg_memory_form form>
__global__ void __launch_bounds__(max_block_size)
    histogram(const uint32_t *keys, uint32_t *out, unsigned count) {
    if constexpr (form == WG_FORM_GLOBAL) {
        count_keys<form>(out, keys, count);
    } else {
        __shared__ uint32_t bins[WG_MEMORY_BINS];
        for (unsigned i = threadIdx.x; i < WG_MEMORY_BINS; i += blockDim.x) {
            bins[i] = 0;
        }
        __syncthreads();
        count_keys<form>(bins, keys, count);
        __syncthreads();
        for (unsigned bin = threadIdx.x; bin < WG_MEMORY_BINS; bin += blockDim.x) {
            atomicAdd(out + bin, bins[bin]);
        }
    }
}

} // namespace
} // namespace wg::memory

bool wg_memory_run_histogram(const wg_memory_call *call) {
    using namespace wg::memory;
    const Operands operands = operands_of(call);
    const int64_t keys = call->problem->inputs;
    const int64_t tile = int64_t{call->tuning.block} * WG_HISTOGRAM_LOADS * vector_keys;
    if (!call->plan && !wg_launch_clear(operands.out, WG_MEMORY_BINS * sizeof(uint32_t),
                                        call->buffers, call->why)) {
        return false;
    }
    return with_constant<WG_FORM_GLOBAL, WG_FORM_SHARED, WG_FORM_AGGREGATED>(
        call, call->tuning.form, [&](auto form) {
            return run(call, histogram<decltype(form)::value>,
                       Grid{blocks_for(call, wg::ceil_div(keys, tile))},
                       static_cast<const uint32_t *>(operands.in),
                       static_cast<uint32_t *>(operands.out), static_cast<unsigned>(keys));
        });
}
