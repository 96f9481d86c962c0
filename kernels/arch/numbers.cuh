// Storage types on the device, their accumulator types, and packed conversions.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cstdint>
#include <type_traits>

namespace wg {

using fp16 = __half;
using bf16 = __nv_bfloat16;

// Types that only tensor cores interpret.
struct tf32 {
    uint32_t bits;
};
struct fp8 {
    uint8_t bits;
};

// Stands for fp16, bf16 and tf32, which differ in nothing but the main loop.
struct AnyFloat {};

template <typename T>
using accumulator_t =
    std::conditional_t<std::is_same_v<T, double>, double,
                       std::conditional_t<std::is_same_v<T, int8_t>, int32_t, float>>;

// Two floats rounded into one register, `low` at the lower address.
template <typename T> __device__ __forceinline__ uint32_t pack_pair(float low, float high) {
    if constexpr (std::is_same_v<T, fp16>) {
        const __half2 pair = __floats2half2_rn(low, high);
        return *reinterpret_cast<const uint32_t *>(&pair);
    } else {
        static_assert(std::is_same_v<T, bf16>);
        const __nv_bfloat162 pair = __floats2bfloat162_rn(low, high);
        return *reinterpret_cast<const uint32_t *>(&pair);
    }
}

} // namespace wg
