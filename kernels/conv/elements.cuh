// Convolution's types, for kernels on the CUDA cores.
#pragma once

#include "kernels/common/element.cuh"
#include "kernels/conv/geometry.h"

namespace wg {

// Rounds to nearest even, with saturation.
__device__ __forceinline__ int8_t round_to_int8(float exact) {
    return static_cast<int8_t>(min(max(__float2int_rn(exact), INT8_MIN), INT8_MAX));
}

// An int8 that ElementWriter can cast a float to.
struct RoundedInt8 {
    int8_t value;

    RoundedInt8() = default;
    __device__ explicit RoundedInt8(float exact) : value(round_to_int8(exact)) {}
    __device__ explicit operator float() const {
        return value;
    }
};

// Its epilogue is in fp32, but it accumulates in int32.
using ScaledInt8 = Element<int8_t, float, RoundedInt8>;

template <typename Use> bool with_conv_element(wg_dtype type, wg_reason *why, const Use &use) {
    return type == WG_INT8 ? use(ScaledInt8{}) : with_float_element(type, why, use);
}

// An accumulator, as the epilogue takes it.
__device__ __forceinline__ float scaled(float sum, float) {
    return sum;
}
__device__ __forceinline__ float scaled(int32_t sum, float scale) {
    return static_cast<float>(sum) * scale;
}

// The output of a layer's pass, with its epilogue.
template <typename E> ElementWriter<E> writer_of(const wg_conv &conv, void *const *operands) {
    return {operands[wg_conv_output(&conv)], operands[WG_CONV_BIAS], operands[WG_CONV_RESIDUAL],
            conv.epilogue, conv.residual};
}

} // namespace wg
