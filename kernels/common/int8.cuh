// int8 to and from fp32. A plain conversion runs at an eighth of an addition's rate.
#pragma once

#include <cstdint>

namespace wg {

// Rounds to nearest even, and saturates. ptxas makes one instruction of the three.
__device__ __forceinline__ uint16_t pack_int8(float low, float high) {
    uint32_t pair = 0;
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 720
    const auto byte = [](float x) { return min(max(__float2int_rn(x), INT8_MIN), INT8_MAX); };
    pair = __byte_perm(byte(low), byte(high), 0x40);
#else
    asm("cvt.pack.sat.s8.s32.b32 %0, %1, %2, 0;"
        : "=r"(pair)
        : "r"(__float2int_rn(high)), "r"(__float2int_rn(low)));
#endif
    return static_cast<uint16_t>(pair);
}

// One of a word's four bytes, by way of the low bits of a float whose last place is 1.
__device__ __forceinline__ float widen_int8(uint32_t word, int byte) {
    const uint32_t biased =
        __byte_perm(word ^ 0x80808080U, __float_as_uint(0x1p23F), 0x7650 + byte);
    return __uint_as_float(biased) - (0x1p23F + 128);
}

} // namespace wg
