// The generic epilogue for a GEMM with swapped operands and a 16-bit output: any alignment and
// epilogue, straight from the registers. A lane has two of the output's columns, 8 apart.
#pragma once

#include "kernels/common/fragment_store.cuh"

namespace wg {

// Stores a warp's fragment in passes over a few of the output's rows.
template <int Rows> class TransposedPass {
  public:
    static constexpr int rows = Rows;
    static constexpr int values = rows / 2; // a lane's

    // `swapped` and `corner` are in the fragment's terms, and `width` of its columns are results.
    __device__ __forceinline__ TransposedPass(const wg_output &swapped, OutputCoord corner,
                                              int width)
        : out_(swapped), swiglu_(swapped.epilogue == WG_EPILOGUE_SWIGLU ? 1 : 0) {
        const int lane = read_laneid();
        const int column = corner.row + lane / 4;
        const int top = 2 * (lane % 4);
        first_ = OutputCoord{corner.matrix, corner.column + top, column >> swiglu_}.offset(out_);
#pragma unroll
        for (int half = 0; half < 2; half++) {
            const int own = min(column + 8 * half, out_.rows - 1);
            const bool stores = own == column + 8 * half && (own & swiglu_) == 0;
            rows_left_[half] = stores ? min(width, out_.columns - corner.column) - top : 0;
            biases_[half] = out_.epilogue != WG_EPILOGUE_NONE
                                ? widen(static_cast<const uint16_t *>(out_.bias)[own], out_.type)
                                : 0;
        }
    }

    // Stores the next rows.
    __device__ __forceinline__ void store(float (&acc)[values]) {
        uint16_t residual[values] = {};
        if (out_.residual_mode != WG_RESIDUAL_NONE) {
#pragma unroll
            for (int i = 0; i < values; i++) {
                residual[i] =
                    is_inside(i) ? static_cast<const uint16_t *>(out_.residual)[index(i)] : 0;
            }
        }
#pragma unroll
        for (int i = 0; i < values; i++) {
            acc[i] += biases_[half(i)];
        }
        add_if(WG_RESIDUAL_BEFORE, residual, acc);
        if (swiglu_ != 0) {
#pragma unroll
            for (float &value : acc) {
                value = fast_silu(value) * __shfl_down_sync(full_mask, value, 4);
            }
        } else {
            activate_all<fp16>(out_.epilogue, acc);
        }
        add_if(WG_RESIDUAL_AFTER, residual, acc);
#pragma unroll
        for (int i = 0; i < values; i += 2) {
            const uint32_t pair = pack_pair(out_.type, acc[i], acc[i + 1]);
            store_one(i, pair);
            store_one(i + 1, pair >> 16);
        }
        first_ += rows * out_.pitch;
        rows_left_[0] -= rows;
        rows_left_[1] -= rows;
    }

  private:
    __device__ static int row(int i) {
        return i / 4 * 8 + i % 2;
    }
    __device__ static int half(int i) {
        return i / 2 % 2;
    }
    __device__ bool is_inside(int i) const {
        return row(i) < rows_left_[half(i)];
    }
    __device__ int64_t index(int i) const {
        return first_ + row(i) * out_.pitch + (8 * half(i) >> swiglu_);
    }
    __device__ __forceinline__ void store_one(int i, uint32_t bits) const {
        if (is_inside(i)) {
            static_cast<uint16_t *>(out_.data)[index(i)] = static_cast<uint16_t>(bits);
        }
    }
    __device__ __forceinline__ void add_if(wg_residual mode, const uint16_t (&residual)[values],
                                           float (&acc)[values]) const {
        if (out_.residual_mode == mode) {
#pragma unroll
            for (int i = 0; i < values; i++) {
                acc[i] += widen(residual[i], out_.type);
            }
        }
    }

    const wg_output &out_;
    int swiglu_;
    int64_t first_;    // the lane's first element in the next pass
    int rows_left_[2]; // from there, in each of its columns
    float biases_[2];
};

// The loop stays rolled, to keep the code small.
template <int PassRows = 32, int Count>
__device__ __forceinline__ void store_transposed(const float (&acc)[Count],
                                                 const wg_output &swapped, OutputCoord corner,
                                                 int width) {
    constexpr int size = TransposedPass<PassRows>::values;
    TransposedPass<PassRows> pass(swapped, corner, width);
#pragma unroll 1
    for (int first = 0; 2 * first < width; first += size) {
        float values[size] = {};
#pragma unroll
        for (int i = 0; i < Count; i++) { // registers cannot be indexed at run time
            values[i % size] = i / size * size == first ? acc[i] : values[i % size];
        }
        pass.store(values);
    }
}

} // namespace wg
