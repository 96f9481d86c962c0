// Loads and stores of an exact width, and checksums of what was loaded.
#pragma once

#include <cuda_runtime.h>

#include <cstdint>
#include <cstring>
#include <type_traits>

#include "kernels/arch/ptx.cuh"
#include "kernels/memory/tuning.h"

namespace wg::memory {

constexpr int max_block_size = 1024;

// For __launch_bounds__. Left to itself the compiler keeps to 32 registers, which fills an SM with
// threads, and holds back loads that would need more. Asking for just one block lifts that.
constexpr int min_blocks(size_t bytes_in_flight) {
    return bytes_in_flight > 64 ? 1 : 0;
}

// `count` scalars that move as one word.
template <typename Scalar, int count> struct alignas(sizeof(Scalar) * count) Vector {
    Scalar at[count];
};

// The built-in type that one instruction moves.
template <size_t bytes> struct Raw;
template <> struct Raw<1> { using Type = uint8_t; };
template <> struct Raw<2> { using Type = uint16_t; };
template <> struct Raw<4> { using Type = uint32_t; };
template <> struct Raw<8> { using Type = uint2; };
template <> struct Raw<16> { using Type = uint4; };
template <size_t bytes> using Word = typename Raw<bytes>::Type;

template <typename To, typename From> __device__ __forceinline__ To bit_cast(const From &from) {
    static_assert(sizeof(To) == sizeof(From));
    To to;
    memcpy(&to, &from, sizeof to);
    return to;
}

// The prefetch size needs sm_80; older cards load without it.
template <bool prefetch> __device__ __forceinline__ uint4 load_no_allocate(const uint4 *address) {
    uint4 word;
#if __CUDA_ARCH__ >= 800
    if constexpr (prefetch) {
        asm volatile("ld.global.nc.L1::no_allocate.L2::256B.v4.u32 {%0, %1, %2, %3}, [%4];"
                     : "=r"(word.x), "=r"(word.y), "=r"(word.z), "=r"(word.w)
                     : "l"(address));
        return word;
    }
#endif
#if __CUDA_ARCH__ >= 700
    asm volatile("ld.global.nc.L1::no_allocate.v4.u32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(word.x), "=r"(word.y), "=r"(word.z), "=r"(word.w)
                 : "l"(address));
#else
    word = __ldcg(address);
#endif
    return word;
}

template <wg_memory_hint hint = WG_HINT_NONE, typename T>
__device__ __forceinline__ T load(const T *address) {
    const auto *word = reinterpret_cast<const Word<sizeof(T)> *>(address);
    if constexpr (hint == WG_HINT_NONE) {
        return bit_cast<T>(__ldg(word));
    } else if constexpr (hint == WG_HINT_STREAM) {
        return bit_cast<T>(__ldcs(word));
    } else {
        return bit_cast<T>(load_no_allocate<hint == WG_HINT_PREFETCH>(word));
    }
}

template <wg_memory_hint hint = WG_HINT_NONE, typename T>
__device__ __forceinline__ void store(T *address, const T &value) {
    using Bits = Word<sizeof(T)>;
    if constexpr (hint == WG_HINT_STREAM) {
        __stcs(reinterpret_cast<Bits *>(address), bit_cast<Bits>(value));
    } else {
        *reinterpret_cast<Bits *>(address) = bit_cast<Bits>(value);
    }
}

// `count` scalars, as one word if `whole`, or else one by one.
template <typename Scalar, int count, bool whole, wg_memory_hint hint = WG_HINT_NONE>
struct Scalars {
    using Value = Vector<Scalar, count>;

    static __device__ __forceinline__ Value get(const void *array, int64_t index) {
        if constexpr (whole) {
            return load<hint>(static_cast<const Value *>(array) + index);
        } else {
            Value value;
#pragma unroll
            for (int i = 0; i < count; i++) {
                value.at[i] = load<hint>(static_cast<const Scalar *>(array) + index * count + i);
            }
            return value;
        }
    }

    static __device__ __forceinline__ void put(void *array, int64_t index, const Value &value) {
        if constexpr (whole) {
            store<hint>(static_cast<Value *>(array) + index, value);
        } else {
#pragma unroll
            for (int i = 0; i < count; i++) {
                store<hint>(static_cast<Scalar *>(array) + index * count + i, value.at[i]);
            }
        }
    }
};

// Every lane must call this, and gets the sum.
__device__ __forceinline__ uint32_t warp_sum(uint32_t value) {
#if __CUDA_ARCH__ >= 800
    asm volatile("redux.sync.add.u32 %0, %0, %1;" : "+r"(value) : "n"(full_mask));
#else
    for (int distance = warp_size / 2; distance > 0; distance /= 2) {
        value += __shfl_xor_sync(full_mask, value, distance);
    }
#endif
    return value;
}

template <typename T> __device__ __forceinline__ uint32_t sum_of_words(const T &word) {
    if constexpr (sizeof(T) == sizeof(uint4)) {
        return word.x + word.y + word.z + word.w;
    } else if constexpr (sizeof(T) == sizeof(uint2)) {
        return word.x + word.y;
    } else {
        return word;
    }
}

// One thread's share of the checksum of `bytes` at `words`, which a group of whole warps reads.
template <typename T, int loads, wg_memory_hint hint>
__device__ __forceinline__ uint32_t partial_checksum(const T *words, unsigned bytes, unsigned rank,
                                                     unsigned group_size) {
    constexpr unsigned element = WG_MEMORY_ELEMENT;
    const unsigned count = bytes / sizeof(T);
    uint32_t sum = 0;
    unsigned done = 0;
#pragma unroll 1
    for (; done + loads * group_size <= count; done += loads * group_size) {
        T loaded[loads];
#pragma unroll
        for (unsigned i = 0; i < loads; i++) {
            loaded[i] = load<hint>(words + done + rank + size_t{i} * group_size);
        }
#pragma unroll
        for (unsigned i = 0; i < loads; i++) {
            sum += sum_of_words(loaded[i]);
        }
    }
#pragma unroll 1
    for (unsigned i = done + rank; i < count; i += group_size) {
        sum += sum_of_words(load<hint>(words + i));
    }
    if constexpr (sizeof(T) > element) {
        if (rank < bytes % sizeof(T) / element) {
            sum += load(reinterpret_cast<const uint32_t *>(words + count) + rank);
        }
        return sum;
    } else {
        // All of a thread's narrow words lie at the same offset within their elements.
        return sum << (rank * sizeof(T) % element * 8);
    }
}

} // namespace wg::memory
