// From a warp's accumulator fragments to global memory.
//
// mma.sync and wgmma both leave a warp with fragments of 16 rows, in which acc[4j + 2i + e] is row
// lane / 4 + 8i and column 8j + 2 (lane % 4) + e. Stored from there, each row would get only 16
// contiguous bytes. So a fragment leaves in epilogue subtiles through shared memory, swizzled as
// TMA expects, and is read back a row at a time.
#pragma once

#include "kernels/arch/ptx.cuh"
#include "kernels/common/epilogue.cuh"
#include "kernels/common/matmul.h"

namespace wg {

constexpr int fragment_rows = 16;
constexpr int packed_columns = WG_PACKED_COLUMNS;

// The first element of a fragment or subtile in the output.
struct OutputCoord {
    int matrix, row, column;

    __device__ OutputCoord moved(int rows, int columns) const {
        return {matrix, row + rows, column + columns};
    }
    __device__ int64_t offset(const wg_output &out) const {
        return matrix * out.stride + row * out.pitch + column;
    }
    // The same for an output that may be scattered.
    __device__ int64_t any_offset(const wg_output &out) const {
        if (!out.scattered) {
            return offset(out);
        }
        const wg_division q = wg_divide(row, out.scatter.q);
        const wg_division p = wg_divide(q.quotient, out.scatter.p);
        return p.quotient * out.scatter.image_stride + p.remainder * out.scatter.line_stride +
               q.remainder * out.pitch + column;
    }
    __device__ bool is_inside(const wg_output &out) const {
        return row < out.rows && column < out.columns;
    }
};

template <int RowBytes = 128> __device__ __forceinline__ uint32_t swizzled(int row, int byte) {
    return row * RowBytes + (byte ^ (row % 8 * WG_VECTOR_BYTES));
}

// Where a byte lies in a TMA box, whose rows are swizzled if their size is a power of two.
__device__ __forceinline__ uint32_t in_box(int row_bytes, int row, int byte) {
    const uint32_t plain = row * row_bytes + byte;
    const bool swizzles = (row_bytes & (row_bytes - 1)) == 0;
    return plain ^ (plain >> 3 & (swizzles ? row_bytes - WG_VECTOR_BYTES : 0));
}

// ---- Elements whose type is known only at run time ----

__device__ __forceinline__ float widen(uint16_t bits, wg_dtype type) {
    return type == WG_BF16 ? __uint_as_float(uint32_t{bits} << 16)
                           : __half2float(__ushort_as_half(bits));
}

__device__ __forceinline__ uint32_t pack_pair(wg_dtype type, float low, float high) {
    return type == WG_BF16 ? pack_pair<bf16>(low, high) : pack_pair<fp16>(low, high);
}

template <typename Acc>
__device__ __forceinline__ Acc load_as(const void *array, int64_t index, wg_dtype type) {
    if constexpr (std::is_same_v<Acc, float>) {
        if (type == WG_FP16 || type == WG_BF16) {
            return widen(static_cast<const uint16_t *>(array)[index], type);
        }
    }
    return static_cast<const Acc *>(array)[index];
}

template <typename Acc>
__device__ __forceinline__ void store_as(void *array, int64_t index, wg_dtype type, Acc value) {
    if constexpr (std::is_same_v<Acc, float>) {
        if (type == WG_FP16 || type == WG_BF16) {
            static_cast<uint16_t *>(array)[index] =
                static_cast<uint16_t>(pack_pair(type, value, 0));
            return;
        }
    }
    static_cast<Acc *>(array)[index] = value;
}

// ---- Subtiles of 16-bit results ----

// `columns` is a multiple of 8, and must be known once the call is inlined.
struct PackedSubtile {
    uint32_t pairs[packed_columns / 4];

    template <typename T>
    __device__ __forceinline__ void pack(const float *acc, int columns = packed_columns) {
#pragma unroll
        for (ptrdiff_t i = 0; i < packed_columns / 4; i++) {
            if (4 * i < columns) {
                pairs[i] = pack_pair<T>(acc[2 * i], acc[2 * i + 1]);
            }
        }
    }
    __device__ __forceinline__ void pack(const float *acc, wg_dtype type) {
        if (type == WG_BF16) {
            pack<bf16>(acc);
        } else {
            pack<fp16>(acc);
        }
    }
    __device__ __forceinline__ void stage(uint32_t slot) const {
        const int lane = read_laneid();
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
        to_box<false>(slot, packed_columns, lane);
#else
#pragma unroll
        for (int i = 0; i < packed_columns / 4; i++) {
            const int row = lane / 4 + 8 * (i % 2);
            shared_at<uint32_t>(slot + swizzled(row, 16 * (i / 2) + 4 * (lane % 4))) = pairs[i];
        }
#endif
    }
    // Stages it as a TMA box of just its size. Transposed, each column is a row. Needs sm_90.
    template <bool Transposed>
    __device__ __forceinline__ void to_box(uint32_t slot, int columns, int lane) const {
#pragma unroll
        for (int i = 0; i < packed_columns; i += fragment_rows) {
            const uint32_t row = slot + matrix_row_offset<Transposed>(columns, i, lane);
            if (i + fragment_rows <= columns) {
                stmatrix_x4<Transposed>(row, &pairs[i / 4]);
            } else if (i < columns) {
                stmatrix_x2<Transposed>(row, &pairs[i / 4]);
            }
        }
    }
    template <bool Transposed>
    __device__ __forceinline__ void from_box(uint32_t slot, int columns, int lane) {
#pragma unroll
        for (int i = 0; i < packed_columns; i += fragment_rows) {
            if (i < columns) { // a tail of 8 columns is read twice
                ldmatrix_x4<Transposed>(reinterpret_cast<uint32_t(&)[4]>(pairs[i / 4]),
                                        slot + matrix_row_offset<Transposed>(columns, i, lane));
            }
        }
    }

  private:
    // The lane's row of the 16 x 16 block from column `first` on, for ldmatrix and stmatrix.
    template <bool Transposed>
    __device__ __forceinline__ static uint32_t matrix_row_offset(int columns, int first, int lane) {
        constexpr int size = sizeof(uint16_t);
        const int right = first + fragment_rows <= columns ? lane / 16 * 8 : 0;
        if constexpr (Transposed) {
            constexpr int row_bytes = fragment_rows * size;
            return first * row_bytes +
                   in_box(row_bytes, right + lane % 8, lane / 8 % 2 * WG_VECTOR_BYTES);
        } else {
            return in_box(columns * size, lane % 16, (first + right) * size);
        }
    }
};

// Stores a staged subtile whose rows are whole vectors.
__device__ __forceinline__ void store_vectors(uint32_t slot, const wg_output &out, OutputCoord at,
                                              int width = packed_columns) {
    const int lane = read_laneid();
#pragma unroll
    for (int i = 0; i < fragment_rows / 4; i++) {
        const int row = 4 * i + lane / 8;
        const int column = 8 * (lane % 8);
        const OutputCoord own = at.moved(row, column);
        if (column < width && own.is_inside(out)) {
            *reinterpret_cast<uint4 *>(static_cast<uint16_t *>(out.data) + own.any_offset(out)) =
                shared_at<uint4>(slot + swizzled(row, 2 * column));
        }
    }
}

// Stores a staged subtile whose rows start anywhere: the aligned pairs a row at a time, then the
// single elements left at the ends of all rows at once.
__device__ __forceinline__ void store_shifted(uint32_t slot, const wg_output &out, OutputCoord at,
                                              int width = packed_columns) {
    const int lane = read_laneid();
    const int rows = min(fragment_rows, out.rows - at.row);
    const int columns = min(width, out.columns - at.column);
    const int64_t offset = at.offset(out);
    uint16_t *const first = static_cast<uint16_t *>(out.data) + offset;
    const auto is_odd = [&](int row) {
        return (static_cast<int>(offset) ^ (row & static_cast<int>(out.pitch))) & 1;
    };
    uint16_t *own = first + ptrdiff_t{2} * lane;
#pragma unroll
    for (int row = 0; row < fragment_rows; row++, own += out.pitch) {
        const int odd = is_odd(row);
        const uint32_t low = shared_at<uint32_t>(slot + swizzled(row, 4 * lane));
        const uint32_t high = __shfl_down_sync(full_mask, low, 1);
        if (row < rows && 2 * lane + odd + 1 < columns) {
            *reinterpret_cast<uint32_t *>(own + odd) = __funnelshift_r(low, high, 16 * odd);
        }
    }
    const int row = lane / 2;
    const bool is_head = lane % 2 == 0;
    const int column = is_head ? 0 : columns - 1;
    const int unpaired = is_head ? is_odd(row) : (columns - is_odd(row)) & 1;
    if (row < rows && unpaired != 0) {
        first[row * out.pitch + column] = shared_at<uint16_t>(slot + swizzled(row, 2 * column));
    }
}

// Stores a fragment straight from the registers, which suits wide elements. Rows must
// be whole vectors. `pack` turns two accumulators into what is stored.
template <typename Acc, int Count, typename Pack>
__device__ __forceinline__ void store_pairs(const Acc (&acc)[Count], const wg_output &out,
                                            OutputCoord at, Pack pack) {
    using Packed = decltype(pack(Acc{}, Acc{}));
    const int lane = read_laneid();
#pragma unroll
    for (int half = 0; half < 2; half++) {
        const OutputCoord first = at.moved(lane / 4 + 8 * half, 2 * (lane % 4));
        Packed *const pairs = static_cast<Packed *>(out.data) + first.any_offset(out) / 2;
        const Acc *const row = &acc[ptrdiff_t{2} * half];
        const int columns = first.row < out.rows ? out.columns - first.column : 0;
#pragma unroll
        for (ptrdiff_t j = 0; j < Count / 4; j++) {
            if (8 * j < columns) {
                pairs[4 * j] = pack(row[4 * j], row[4 * j + 1]);
            }
        }
    }
}

} // namespace wg
