// For kernels on the CUDA cores, which handle one element at a time: the types behind a wg_dtype,
// and the epilogue of a single accumulator.
#pragma once

#include <cuda_fp8.h>

#include "kernels/arch/numbers.cuh"
#include "kernels/common/epilogue.cuh"
#include "warpgauge.h"

namespace wg {

// How a type is stored, what it is accumulated in, and what the result is stored as.
template <typename Stored, typename Accumulator = float, typename Result = Stored> struct Element {
    using In = Stored;
    using Acc = Accumulator;
    using Out = Result;
};

// Calls `use` with the Element of fp16, bf16, or fp32, which serves for tf32 as well.
template <typename Use> bool with_float_element(wg_dtype type, wg_reason *why, const Use &use) {
    switch (type) {
    case WG_FP32:
    case WG_TF32:
        return use(Element<float>{});
    case WG_FP16:
        return use(Element<fp16>{});
    case WG_BF16:
        return use(Element<bf16>{});
    default:
        return wg_refuse(why, "has no kernel for %s", wg_dtype_name(type));
    }
}

template <typename Use> bool with_any_element(wg_dtype type, wg_reason *why, const Use &use) {
    switch (type) {
    case WG_FP64:
        return use(Element<double, double>{});
    case WG_FP8:
        return use(Element<__nv_fp8_e4m3, float, bf16>{});
    case WG_INT8:
        return use(Element<int8_t, int32_t, int32_t>{});
    default:
        return with_float_element(type, why, use);
    }
}

// An output array, with all that epilogue.h may do to an accumulator on its way there.
template <typename E> struct ElementWriter {
    using Acc = typename E::Acc;
    using Out = typename E::Out;

    Out *out;
    const Out *bias;
    const Out *residual;
    wg_epilogue epilogue;
    wg_residual residual_mode;

    ElementWriter(void *out, const void *bias, const void *residual, wg_epilogue epilogue,
                  wg_residual residual_mode)
        : out(static_cast<Out *>(out)), bias(static_cast<const Out *>(bias)),
          residual(static_cast<const Out *>(residual)), epilogue(epilogue),
          residual_mode(residual_mode) {}

    // Any epilogue but swiglu.
    __device__ void write(int64_t index, int64_t column, Acc acc) const {
        if (epilogue != WG_EPILOGUE_NONE) {
            acc += static_cast<Acc>(bias[column]);
        }
        if (residual_mode == WG_RESIDUAL_BEFORE) {
            acc += static_cast<Acc>(residual[index]);
        }
        finish(index, activate(epilogue, acc));
    }

    // Swiglu. `column` is the output's.
    __device__ void write_swiglu(int64_t index, int64_t column, Acc gate, Acc up) const {
        gate += static_cast<Acc>(bias[2 * column]);
        up += static_cast<Acc>(bias[2 * column + 1]);
        finish(index, activate(epilogue, gate) * up);
    }

  private:
    __device__ void finish(int64_t index, Acc value) const {
        if (residual_mode == WG_RESIDUAL_AFTER) {
            value += static_cast<Acc>(residual[index]);
        }
        out[index] = static_cast<Out>(value);
    }
};

} // namespace wg
