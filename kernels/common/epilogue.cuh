// The activations of epilogue.h, on the device. They take a few forms, so that a kernel which picks
// one at run time carries three loops over its accumulators rather than six.
#pragma once

#include <cstdint>
#include <type_traits>

#include "kernels/common/activation.h"

namespace wg {

__device__ __forceinline__ bool is_relu_like(wg_epilogue kind) {
    return kind == WG_EPILOGUE_RELU || kind == WG_EPILOGUE_RELU6 || kind == WG_EPILOGUE_LEAKY;
}

template <typename Acc> __device__ __forceinline__ Acc relu_like(wg_epilogue kind, Acc x) {
    const Acc slope = kind == WG_EPILOGUE_LEAKY ? Acc(0.1) : Acc(0);
    const Acc cap = kind == WG_EPILOGUE_RELU6 ? Acc(6) : Acc(INFINITY);
    return min(max(x, slope * x), cap);
}

// silu and gelu are x sigmoid(y), with y = x (linear + cubic x^2). For gelu, (1 + tanh(z)) / 2 =
// sigmoid(2z) with z = sqrt(2 / pi) (x + 0.044715 x^3).
template <typename Acc> struct SigmoidTerms {
    static constexpr double gelu_slope = 1.5957691216057308;
    Acc linear, cubic;

    __device__ explicit SigmoidTerms(wg_epilogue kind)
        : linear(kind == WG_EPILOGUE_GELU ? Acc(gelu_slope) : Acc(1)),
          cubic(kind == WG_EPILOGUE_GELU ? Acc(gelu_slope * 0.044715) : Acc(0)) {}
};

template <typename Acc> __device__ __forceinline__ Acc silu_or_gelu(wg_epilogue kind, Acc x) {
    const SigmoidTerms<Acc> terms(kind);
    const Acc y = x * (terms.linear + terms.cubic * x * x);
    if constexpr (std::is_same_v<Acc, double>) {
        return x / (1.0 + exp(-y));
    } else {
        return __fdividef(x, 1.0F + __expf(-y));
    }
}

// x sigmoid(y), given half of each. Good to 11 bits, with one MUFU instruction where `silu_or_gelu`
// has two.
__device__ __forceinline__ float times_sigmoid(float half_x, float half_y) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 750
    asm("tanh.approx.f32 %0, %0;" : "+f"(half_y));
    return half_x * half_y + half_x;
#else
    return half_x * tanhf(half_y) + half_x;
#endif
}

__device__ __forceinline__ float fast_silu(float x) {
    return times_sigmoid(0.5F * x, 0.5F * x);
}

__device__ __forceinline__ float fast_silu_or_gelu(wg_epilogue kind, float x) {
    const SigmoidTerms<float> terms(kind);
    const float half = 0.5F * x;
    return times_sigmoid(half, half * (terms.linear + terms.cubic * (x * x)));
}

// For swiglu this is the gate's activation. Integers know only relu.
template <typename Acc> __device__ __forceinline__ Acc activate(wg_epilogue kind, Acc x) {
    if constexpr (std::is_integral_v<Acc>) {
        return is_relu_like(kind) ? max(x, 0) : x;
    } else {
        if (wg_uses_tanh(kind)) {
            return silu_or_gelu(kind, x);
        }
        return is_relu_like(kind) ? relu_like(kind, x) : x;
    }
}

// For results that will be stored as `Stored`.
template <typename Stored, int Count>
__device__ __forceinline__ void activate_all(wg_epilogue kind, float (&acc)[Count]) {
    if (kind == WG_EPILOGUE_RELU) {
#pragma unroll
        for (float &value : acc) {
            value = max(value, 0.0F);
        }
    } else if (is_relu_like(kind)) {
#pragma unroll
        for (float &value : acc) {
            value = relu_like(kind, value);
        }
    } else if (wg_uses_tanh(kind)) {
#pragma unroll
        for (float &value : acc) {
            value = sizeof(Stored) < sizeof(float) ? fast_silu_or_gelu(kind, value)
                                                   : silu_or_gelu(kind, value);
        }
    }
}

} // namespace wg
