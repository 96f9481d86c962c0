// The hardware's base-2 exponential, which flushes subnormal results to zero.
#pragma once

namespace wg {

__device__ __forceinline__ float exp2_fast(float x) {
    float power = 0;
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(x));
    return power;
}

} // namespace wg
