// The epilogue of a thread that holds four neighbouring accumulators of a row: any alignment and
// epilogue, and any output type but int8.
#pragma once

#include "kernels/common/fragment_store.cuh"
#include "kernels/gemm/vec4.cuh"

namespace wg {

__device__ __forceinline__ bool is_16_bit(wg_dtype type) {
    return type == WG_FP16 || type == WG_BF16;
}

// Loads `count` elements, and zeros for the rest.
template <typename Acc>
__device__ __forceinline__ Vec4<Acc> load_vec4(const void *array, int64_t index, int count,
                                               wg_dtype type) {
    if (count >= vec_size && index % vec_size == 0 && !is_16_bit(type)) {
        return static_cast<const Vec4<Acc> *>(array)[index / vec_size];
    }
    Vec4<Acc> values;
#pragma unroll
    for (int i = 0; i < vec_size; i++) {
        values.at[i] = i < count ? load_as<Acc>(array, index + i, type) : Acc(0);
    }
    return values;
}

template <typename Acc>
__device__ __forceinline__ void store_vec4(const wg_output &out, int64_t index, int count,
                                           const Vec4<Acc> &values) {
    if (count < vec_size || index % vec_size != 0) {
#pragma unroll
        for (int i = 0; i < vec_size; i++) {
            if (i < count) {
                store_as(out.data, index + i, out.type, values.at[i]);
            }
        }
    } else if (!is_16_bit(out.type)) {
        static_cast<Vec4<Acc> *>(out.data)[index / vec_size] = values;
    } else if constexpr (std::is_same_v<Acc, float>) {
        static_cast<uint2 *>(out.data)[index / vec_size] = {
            pack_pair(out.type, values.at[0], values.at[1]),
            pack_pair(out.type, values.at[2], values.at[3])};
    }
}

// Its constructor loads the bias and the residual, so that those of several can be in flight.
template <typename Acc> class VectorEpilogue {
  public:
    // `at` is in an even column, and `count` of the four accumulators are inside the output.
    __device__ __forceinline__ VectorEpilogue(const wg_output &out, OutputCoord at, int count)
        : out_(out) {
        const int swiglu = out.epilogue == WG_EPILOGUE_SWIGLU ? 1 : 0;
        index_ = OutputCoord{at.matrix, at.row, at.column >> swiglu}.offset(out);
        count_ = min(count, vec_size) >> swiglu;
        if (out.epilogue != WG_EPILOGUE_NONE) {
            bias_ = load_vec4<Acc>(out.bias, at.column, count, out.type);
        }
        if (out.residual_mode != WG_RESIDUAL_NONE) {
            residual_ = load_vec4<Acc>(out.residual, index_, count_, out.type);
        }
    }

    __device__ __forceinline__ void store(const Acc *acc) const {
        Vec4<Acc> values;
#pragma unroll
        for (int i = 0; i < vec_size; i++) {
            values.at[i] = acc[i] + bias_.at[i] + residual_if(WG_RESIDUAL_BEFORE, i);
        }
        if (out_.epilogue > WG_EPILOGUE_BIAS) {
            const Vec4<Acc> linear = values;
#pragma unroll
            for (Acc &value : values.at) {
                value = activate(out_.epilogue, value);
            }
            if (out_.epilogue == WG_EPILOGUE_SWIGLU) {
                values = {values.at[0] * linear.at[1], values.at[2] * linear.at[3]};
            }
        }
#pragma unroll
        for (int i = 0; i < vec_size; i++) {
            values.at[i] += residual_if(WG_RESIDUAL_AFTER, i);
        }
        store_vec4(out_, index_, count_, values);
    }

  private:
    __device__ Acc residual_if(wg_residual mode, int i) const {
        return out_.residual_mode == mode ? residual_.at[i] : Acc(0);
    }

    const wg_output &out_;
    int64_t index_;
    int count_;
    Vec4<Acc> bias_ = {}, residual_ = {};
};

} // namespace wg
