// Neighbouring elements that a thread moves together, and computes with in fp32.
#pragma once

#include <cstring>

#include "kernels/arch/ptx.cuh"
#include "kernels/common/int8.cuh"

namespace wg {

template <int N> struct Floats { float at[N]; };

// N elements as the widest words that they fill. Element by element, the compiler would split them.
template <typename T, int N> struct Packed {
    static constexpr int bytes = sizeof(T) * N;
    using Word = std::conditional_t<bytes >= 16, uint4, std::conditional_t<bytes == 8, uint2, T>>;
    static constexpr int count = bytes / sizeof(Word);
    static constexpr bool in_pairs = sizeof(T) == 2 && N % 2 == 0;

    Word words[count];

    __device__ void load(const T *from) {
#pragma unroll
        for (int i = 0; i < count; i++) {
            words[i] = reinterpret_cast<const Word *>(from)[i];
        }
    }

    __device__ void store(T *to) const {
#pragma unroll
        for (int i = 0; i < count; i++) {
            if constexpr (bytes >= 8) {
                __stwb(reinterpret_cast<Word *>(to) + i, words[i]); // an assignment may be split
            } else {
                to[i] = words[i];
            }
        }
    }

    __device__ Floats<N> widened() const {
        Floats<N> values;
        if constexpr (in_pairs && std::is_same_v<T, bf16>) { // one instruction an element
            uint32_t pairs[N / 2];
            memcpy(pairs, words, bytes);
#pragma unroll
            for (int i = 0; i < N; i++) {
                values.at[i] =
                    __uint_as_float(i % 2 == 0 ? pairs[i / 2] << 16 : pairs[i / 2] & 0xffff0000U);
            }
        } else if constexpr (std::is_same_v<T, int8_t> && N % 4 == 0) {
            uint32_t fours[N / 4];
            memcpy(fours, words, bytes);
#pragma unroll
            for (int i = 0; i < N; i++) {
                values.at[i] = widen_int8(fours[i / 4], i % 4);
            }
        } else {
            T elements[N];
            memcpy(static_cast<void *>(elements), words, bytes);
#pragma unroll
            for (int i = 0; i < N; i++) {
                values.at[i] = static_cast<float>(elements[i]);
            }
        }
        return values;
    }

    __device__ void narrow(const Floats<N> &values) {
        constexpr bool is_int8 = std::is_same_v<T, int8_t>;
        constexpr int step = in_pairs || (is_int8 && N % 2 == 0) ? 2 : 1;
        std::conditional_t<step == 1, T, std::conditional_t<is_int8, uint16_t, uint32_t>>
            parts[N / step];
#pragma unroll
        for (int i = 0; i < N; i += step) {
            if constexpr (is_int8) {
                parts[i / step] = pack_int8(values.at[i], values.at[i + step - 1]);
            } else if constexpr (in_pairs) {
                parts[i / 2] = pack_pair<T>(values.at[i], values.at[i + 1]);
            } else {
                parts[i] = static_cast<T>(values.at[i]);
            }
        }
        memcpy(static_cast<void *>(words), parts, bytes);
    }
};

template <int N, typename T>
__device__ __forceinline__ Floats<N> load_floats(const T *array, int64_t index) {
    Packed<T, N> packed;
    packed.load(array + index);
    return packed.widened();
}

template <int N> __device__ __forceinline__ Floats<N> splat(float value) {
    Floats<N> values;
#pragma unroll
    for (int i = 0; i < N; i++) {
        values.at[i] = value;
    }
    return values;
}

// For an operand that a case may lack. Only the load is conditional, so that the loads of several
// operands can be in flight together.
template <int N, typename T>
__device__ __forceinline__ Floats<N> load_or(const T *array, int64_t index, float otherwise) {
    Packed<T, N> packed;
    packed.narrow(splat<N>(otherwise));
    if (array != nullptr) {
        packed.load(array + index);
    }
    return packed.widened();
}

template <int N, typename T>
__device__ __forceinline__ void store_floats(T *array, int64_t index, const Floats<N> &values) {
    Packed<T, N> packed;
    packed.narrow(values);
    packed.store(array + index);
}

} // namespace wg
