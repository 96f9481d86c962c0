// Utility kernels: fill, gather, scan, guard check, memory test patterns, L2 flush and timestamps.
// They see elements only as bits, and use grid-stride loops with 64-bit indices.
#include "harness/device/utility_kernels.h"

#include <algorithm>
#include <cuda_runtime.h>

namespace {

constexpr int threads = 256;
constexpr int blocks_per_sm = 8;
constexpr int warp_size = 32;
constexpr long long max_spin_cycles = 1 << 22; // ends a spin even if %globaltimer does not advance

template <typename Word> struct alignas(16) Vector {
    static constexpr int size = 16 / sizeof(Word);
    Word word[size];
};

__device__ int64_t thread_index() {
    return int64_t{blockIdx.x} * threads + threadIdx.x;
}

__device__ int64_t thread_count() {
    return int64_t{gridDim.x} * threads;
}

template <typename Word>
__global__ void fill(Word *out, int64_t count, const Word *table, uint64_t key) {
    constexpr int size = Vector<Word>::size;
    __shared__ Word values[WG_TABLE_SIZE];
    for (unsigned i = threadIdx.x; i < WG_TABLE_SIZE; i += threads) {
        values[i] = table[i];
    }
    __syncthreads();
    const int64_t vectors = count / size;
    for (int64_t i = thread_index(); i < vectors; i += thread_count()) {
        Vector<Word> vector;
#pragma unroll
        for (int j = 0; j < size; j++) {
            vector.word[j] = values[wg_table_slot(key, i * size + j)];
        }
        reinterpret_cast<Vector<Word> *>(out)[i] = vector;
    }
    const int64_t tail = vectors * size + thread_index();
    if (tail < count) {
        out[tail] = values[wg_table_slot(key, tail)];
    }
}

template <typename Word>
__global__ void gather(const Word *in, const int64_t *indices, int64_t count, Word *out) {
    for (int64_t i = thread_index(); i < count; i += thread_count()) {
        out[i] = in[indices[i]];
    }
}

__device__ void merge(wg_scan *total, wg_scan part) {
    using Atomic = unsigned long long;
    if (part.bad_values) {
        atomicAdd(reinterpret_cast<Atomic *>(&total->bad_values), Atomic{part.bad_values});
        atomicMin(reinterpret_cast<Atomic *>(&total->first), Atomic{part.first});
    }
    Atomic checksum = part.checksum;
    for (int distance = warp_size / 2; distance > 0; distance /= 2) {
        checksum += __shfl_xor_sync(~0U, checksum, distance);
    }
    if (threadIdx.x % warp_size == 0) {
        atomicAdd(reinterpret_cast<Atomic *>(&total->checksum), checksum);
    }
}

template <typename Word>
__global__ void scan(const Word *in, int64_t count, wg_bad_values bad_values, wg_scan *total) {
    constexpr int size = Vector<Word>::size;
    wg_scan part = {0, UINT64_MAX, 0};
    const int64_t vectors = count / size;
    for (int64_t i = thread_index(); i < vectors; i += thread_count()) {
        const Vector<Word> vector = reinterpret_cast<const Vector<Word> *>(in)[i];
#pragma unroll
        for (int j = 0; j < size; j++) {
            wg_scan_element(&part, bad_values, vector.word[j], i * size + j);
        }
    }
    const int64_t tail = vectors * size + thread_index();
    if (tail < count) {
        wg_scan_element(&part, bad_values, in[tail], tail);
    }
    merge(total, part);
}

__global__ void compare(wg_region region, int byte, int *differs) {
    const size_t count = region.bytes * region.copies;
    for (size_t i = thread_index(); i < count; i += thread_count()) {
        const char found = region.data[i / region.bytes * region.stride + i % region.bytes];
        if (static_cast<unsigned char>(found) != byte) {
            *differs = 1;
        }
    }
}

__global__ void write_pattern(wg_pattern pattern) {
    for (int64_t i = thread_index(); i < pattern.count; i += thread_count()) {
        pattern.words[i] = wg_pattern_word(&pattern, i);
    }
}

__global__ void check_pattern(wg_pattern pattern, wg_pattern_errors *total) {
    using Atomic = unsigned long long;
    Atomic words = 0, first = UINT64_MAX, bits = 0;
#pragma unroll 4
    for (int64_t i = thread_index(); i < pattern.count; i += thread_count()) {
        const uint64_t difference = pattern.words[i] ^ wg_pattern_word(&pattern, i);
        first = difference && !words ? i : first;
        words += difference != 0;
        bits |= difference;
    }
    if (words) {
        atomicAdd(reinterpret_cast<Atomic *>(&total->words), words);
        atomicMin(reinterpret_cast<Atomic *>(&total->first), first);
        atomicOr(reinterpret_cast<Atomic *>(&total->bits), bits);
    }
}

__global__ void flush_l2(uint4 *zeros, int64_t count) {
    unsigned seen = 0;
#pragma unroll 4
    for (int64_t i = thread_index(); i < count; i += thread_count()) {
        const uint4 vector = __ldcg(&zeros[i]);
        seen |= vector.x | vector.y | vector.z | vector.w;
    }
    if (seen) { // never, but the compiler cannot know, and so keeps the loads
        zeros->x = 0;
    }
}

__device__ uint64_t global_timer_ns() {
    uint64_t nanoseconds = 0;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(nanoseconds));
    return nanoseconds;
}

__global__ void spin(uint64_t nanoseconds) {
    const long long start = clock64();
    const uint64_t end = global_timer_ns() + nanoseconds;
    while (global_timer_ns() < end && clock64() - start < max_spin_cycles) {
    }
}

// The timer can step by a whole microsecond, so both counters are read just as it steps: the second
// time, when the loop is sure to be in the instruction cache.
__global__ void timestamp(wg_sm_timestamp *by_sm) {
    const long long start = clock64();
    long long cycles = start;
    uint64_t now = global_timer_ns();
    int steps = 0;
#pragma unroll 1
    while (steps < 2 && cycles - start < max_spin_cycles) {
        const uint64_t previous = now;
        now = global_timer_ns();
        cycles = clock64();
        steps += now != previous;
    }
    unsigned sm = 0;
    asm volatile("mov.u32 %0, %%smid;" : "=r"(sm));
    if (sm < WG_MAX_SMS) { // in one store, since two blocks may share an SM
        *reinterpret_cast<ulonglong2 *>(&by_sm[sm]) = {static_cast<uint64_t>(cycles), now};
    }
}

template <typename... Parameters, typename... Arguments>
cudaError_t launch(void (*kernel)(Parameters...), wg_queue queue, int64_t blocks,
                   unsigned block_size, Arguments... arguments) {
    cudaLaunchConfig_t config = {};
    config.gridDim = static_cast<unsigned>(blocks);
    config.blockDim = block_size;
    config.stream = queue.stream;
    return cudaLaunchKernelEx(&config, kernel, arguments...);
}

// For a kernel with a grid-stride loop over `items`.
template <typename Kernel, typename... Arguments>
cudaError_t enqueue(Kernel kernel, wg_queue queue, int64_t items, Arguments... arguments) {
    const int64_t max_blocks = int64_t{queue.sm_count} * blocks_per_sm;
    return launch(kernel, queue, std::min(items / threads + 1, max_blocks), threads, arguments...);
}

// Calls `action` with the array as a pointer to unsigned words of its elements' size.
template <typename Action> cudaError_t with_words(wg_array array, Action action) {
    switch (array.element_size) {
    case sizeof(uint8_t):
        return action(static_cast<uint8_t *>(array.data));
    case sizeof(uint16_t):
        return action(static_cast<uint16_t *>(array.data));
    case sizeof(uint32_t):
        return action(static_cast<uint32_t *>(array.data));
    default:
        return action(static_cast<uint64_t *>(array.data));
    }
}

} // namespace

cudaError_t wg_enqueue_fill(wg_queue queue, wg_array array, const void *table, uint64_t key) {
    return with_words(array, [&](auto *words) {
        using Word = std::remove_pointer_t<decltype(words)>;
        return enqueue(fill<Word>, queue, array.count / Vector<Word>::size, words, array.count,
                       static_cast<const Word *>(table), key);
    });
}

cudaError_t wg_enqueue_gather(wg_queue queue, wg_array array, const int64_t *indices, int64_t count,
                              void *out) {
    return with_words(array, [&](auto *words) {
        using Word = std::remove_pointer_t<decltype(words)>;
        return enqueue(gather<Word>, queue, count, words, indices, count, static_cast<Word *>(out));
    });
}

cudaError_t wg_enqueue_scan(wg_queue queue, wg_array array, wg_bad_values bad_values,
                            wg_scan *total) {
    return with_words(array, [&](auto *words) {
        using Word = std::remove_pointer_t<decltype(words)>;
        return enqueue(scan<Word>, queue, array.count / Vector<Word>::size, words, array.count,
                       bad_values, total);
    });
}

cudaError_t wg_enqueue_compare(wg_queue queue, wg_region region, int byte, int *differs) {
    const auto count = static_cast<int64_t>(region.bytes) * region.copies;
    return enqueue(compare, queue, count, region, byte, differs);
}

cudaError_t wg_enqueue_write_pattern(wg_queue queue, wg_pattern pattern) {
    return enqueue(write_pattern, queue, pattern.count, pattern);
}

cudaError_t wg_enqueue_check_pattern(wg_queue queue, wg_pattern pattern, wg_pattern_errors *total) {
    return enqueue(check_pattern, queue, pattern.count, pattern, total);
}

cudaError_t wg_enqueue_l2_flush(wg_queue queue, void *zeros, size_t bytes) {
    const auto count = static_cast<int64_t>(bytes / sizeof(uint4));
    return enqueue(flush_l2, queue, count, static_cast<uint4 *>(zeros), count);
}

cudaError_t wg_enqueue_spin(wg_queue queue, uint64_t nanoseconds) {
    return launch(spin, queue, 1, 1, nanoseconds);
}

cudaError_t wg_enqueue_timestamps(wg_queue queue, wg_sm_timestamp by_sm[WG_MAX_SMS]) {
    return launch(timestamp, queue, queue.sm_count, 1, by_sm);
}
