// The activations of epilogue.h, on the device. They take a few forms, so that a kernel which picks
// one at run time carries three loops over its accumulators rather than six.
#pragma once

#include <cstdint>
#include <type_traits>

#include "kernels/common/epilogue.h"

namespace wg {

__device__ __forceinline__ bool is_ramp(wg_epilogue kind) {
    return kind == WG_EPILOGUE_RELU || kind == WG_EPILOGUE_RELU6 || kind == WG_EPILOGUE_LEAKY;
}

__device__ __forceinline__ bool is_gate(wg_epilogue kind) {
    return kind == WG_EPILOGUE_SILU || kind == WG_EPILOGUE_GELU || kind == WG_EPILOGUE_SWIGLU;
}

template <typename Acc> __device__ __forceinline__ Acc ramp(wg_epilogue kind, Acc x) {
    const Acc slope = kind == WG_EPILOGUE_LEAKY ? Acc(0.1) : Acc(0);
    const Acc cap = kind == WG_EPILOGUE_RELU6 ? Acc(6) : Acc(INFINITY);
    return min(max(x, slope * x), cap);
}

// A gate is x sigmoid(y), with y = x (linear + cubic x^2). For gelu, (1 + tanh(z)) / 2 =
// sigmoid(2z) with z = sqrt(2 / pi) (x + 0.044715 x^3).
template <typename Acc> struct GateTerms {
    static constexpr double gelu_slope = 1.5957691216057308;
    Acc linear, cubic;

    __device__ explicit GateTerms(wg_epilogue kind)
        : linear(kind == WG_EPILOGUE_GELU ? Acc(gelu_slope) : Acc(1)),
          cubic(kind == WG_EPILOGUE_GELU ? Acc(gelu_slope * 0.044715) : Acc(0)) {}
};

template <typename Acc> __device__ __forceinline__ Acc gate(wg_epilogue kind, Acc x) {
    const GateTerms<Acc> terms(kind);
    const Acc y = x * (terms.linear + terms.cubic * x * x);
    if constexpr (std::is_same_v<Acc, double>) {
        return x / (1.0 + exp(-y));
    } else {
        return __fdividef(x, 1.0F + __expf(-y));
    }
}

// x sigmoid(y), given half of each. Good to 11 bits, with one special function where `gate` has
// two.
__device__ __forceinline__ float open_roughly(float half_x, float half_y) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 750
    asm("tanh.approx.f32 %0, %0;" : "+f"(half_y));
    return half_x * half_y + half_x;
#else
    return half_x * tanhf(half_y) + half_x;
#endif
}

__device__ __forceinline__ float rough_silu(float x) {
    return open_roughly(0.5F * x, 0.5F * x);
}

__device__ __forceinline__ float rough_gate(wg_epilogue kind, float x) {
    const GateTerms<float> terms(kind);
    const float half = 0.5F * x;
    return open_roughly(half, half * (terms.linear + terms.cubic * (x * x)));
}

// For swiglu this is the gate's activation. Integers know only relu.
template <typename Acc> __device__ __forceinline__ Acc activate(wg_epilogue kind, Acc x) {
    if constexpr (std::is_integral_v<Acc>) {
        return is_ramp(kind) ? max(x, 0) : x;
    } else {
        if (is_gate(kind)) {
            return gate(kind, x);
        }
        return is_ramp(kind) ? ramp(kind, x) : x;
    }
}

// For results that will be stored as `Stored`.
template <typename Stored, int Count>
__device__ __forceinline__ void activate_all(wg_epilogue kind, float (&acc)[Count]) {
    if (kind == WG_EPILOGUE_RELU) {
#pragma unroll
        for (float &sum : acc) {
            sum = max(sum, 0.0F);
        }
    } else if (is_ramp(kind)) {
#pragma unroll
        for (float &sum : acc) {
            sum = ramp(kind, sum);
        }
    } else if (is_gate(kind)) {
#pragma unroll
        for (float &sum : acc) {
            sum = sizeof(Stored) < sizeof(float) ? rough_gate(kind, sum) : gate(kind, sum);
        }
    }
}

} // namespace wg
