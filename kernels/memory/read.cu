// Pure reading. A block sums one 16 KiB chunk and writes 4 bytes, so a skipped load changes the
// result while the writes stay at 0.02% of the traffic.
#include "kernels/memory/dispatch.cuh"

namespace wg::memory {
namespace {

// Every thread must call this; the first warp gets the sum.
__device__ __forceinline__ uint32_t block_sum(uint32_t value) {
    __shared__ uint32_t of_warp[max_block_size / warp_size];
    const uint32_t sum = warp_sum(value);
    if (threadIdx.x % warp_size == 0) {
        of_warp[threadIdx.x / warp_size] = sum;
    }
    __syncthreads();
    if (threadIdx.x >= warp_size) {
        return 0;
    }
    return warp_sum(threadIdx.x < blockDim.x / warp_size ? of_warp[threadIdx.x] : 0);
}

template <typename T, int loads, wg_memory_hint hint>
__global__ void __launch_bounds__(max_block_size, min_blocks(sizeof(T) * loads))
    read_chunks(Operands args, unsigned chunks, unsigned last_bytes) {
    constexpr size_t chunk_words = WG_MEMORY_READ_CHUNK / sizeof(T);
    for (unsigned chunk = blockIdx.x;;) {
        const T *words = static_cast<const T *>(args.in) + chunk * chunk_words;
        const unsigned bytes = chunk + 1 == chunks ? last_bytes : unsigned{WG_MEMORY_READ_CHUNK};
        const uint32_t sum =
            block_sum(partial_checksum<T, loads, hint>(words, bytes, threadIdx.x, blockDim.x));
        if (threadIdx.x == 0) {
            static_cast<uint32_t *>(args.out)[chunk] = sum & WG_MEMORY_CHECKSUM_MASK;
        }
        chunk += gridDim.x;
        if (chunk >= chunks) {
            return;
        }
        __syncthreads(); // block_sum's shared memory is about to be used again
    }
}

template <int word, wg_memory_hint hint> bool run_read(const wg_memory_call *call) {
    const wg_memory &problem = *call->problem;
    const auto chunks = static_cast<unsigned>(problem.chunks);
    const auto last_bytes =
        static_cast<unsigned>(problem.bytes - (problem.chunks - 1) * problem.chunk);
    return with_loads(call, [&](auto loads) {
        return run(call, read_chunks<Word<word>, decltype(loads)::value, hint>,
                   Grid{blocks_for(call, problem.chunks)}, operands_of(call), chunks, last_bytes);
    });
}

template <int word> bool run_word(const wg_memory_call *call) {
    return with_load_hint<word>(
        call, [&](auto hint) { return run_read<word, decltype(hint)::value>(call); });
}

} // namespace
} // namespace wg::memory

bool wg_memory_run_read(const wg_memory_call *call) {
    using namespace wg::memory;
    return with_word(call, [&](auto word) { return run_word<decltype(word)::value>(call); });
}
