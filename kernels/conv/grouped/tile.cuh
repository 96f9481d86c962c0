// A tile of a layer with narrow groups, and its copy into shared memory.
#pragma once

#include "kernels/arch/ptx.cuh"
#include "kernels/common/launch.cuh"
#include "kernels/conv/grouped/params.h"

namespace wg::grouped {

using Params = wg_grouped_params;

constexpr int vector_bytes = 16;
constexpr int absent = -1;

// Two 8 x 8 matrices of 16-bit values. Lanes 8i to 8i + 7 give the rows of matrix i.
template <bool Transposed>
__device__ __forceinline__ void load_two_matrices(uint32_t (&to)[2], uint32_t row) {
    if constexpr (Transposed) {
        asm volatile("ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {%0, %1}, [%2];"
                     : "=r"(to[0]), "=r"(to[1])
                     : "r"(row)
                     : "memory");
    } else {
        asm volatile("ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%0, %1}, [%2];"
                     : "=r"(to[0]), "=r"(to[1])
                     : "r"(row)
                     : "memory");
    }
}

// Calls visit(i) for this thread's share of 0 to count - 1.
template <typename Visit>
__device__ __forceinline__ void block_stride_loop(int count, const Visit &visit) {
#pragma unroll 2
    for (int i = static_cast<int>(threadIdx.x); i < count; i += WG_GROUPED_THREADS) {
        visit(i);
    }
}

class Tile {
  public:
    wg_stride_phase dim_h, dim_w;
    int image;

    __device__ Tile(const Params &params, int block, int index) : params_(params), block_(block) {
        const wg_division phase_across = wg_divide(index, params.phases_w);
        const wg_division phase_down = wg_divide(phase_across.quotient, params.phases_h);
        const wg_division column = wg_divide(phase_down.quotient, params.tiles_w);
        const wg_division row = wg_divide(column.quotient, params.tiles_h);
        row_phase_ = phase_down.remainder;
        column_phase_ = phase_across.remainder;
        dim_h = params.dim_h.phase[row_phase_];
        dim_w = params.dim_w.phase[column_phase_];
        image = row.quotient * params.tile_images;
        top_ = row.remainder * params.tile_rows.value;
        left_ = column.remainder * params.tile_columns.value;
    }

    __device__ int first_channel(const wg_grouped_tensor &tensor) const {
        return block_ * tensor.block_vectors.value * WG_VECTOR_CHANNELS;
    }

    // Where the tile's first image begins.
    template <typename T> __device__ T *in_output(T *array) const {
        return array + int64_t{image} * params_.dim_h.outputs * params_.dim_w.outputs *
                           params_.output.channels;
    }

    // Starts copying the source under the tile, with zeros for all that lies outside it.
    template <typename T> __device__ void fetch_patch(uint32_t to, const T *source) const {
        const Params &params = params_;
        const int top = top_ * params.dim_h.stride + dim_h.offset;
        const int left = left_ * params.dim_w.stride + dim_w.offset;
        const int pixels =
            params.tile_images * params.patch_rows.value * params.patch_columns.value;
        const int first = first_channel(params.source);
        block_stride_loop(pixels * params.source.block_vectors.value, [&](int index) {
            const auto [pixel, vector] = wg_divide(index, params.source.block_vectors);
            const auto [line, column] = wg_divide(pixel, params.patch_columns);
            const auto [dn, row] = wg_divide(line, params.patch_rows);
            const int channel = first + vector * WG_VECTOR_CHANNELS;
            const bool inside = image + dn < params.batch && channel < params.source.channels &&
                                wg_in_range(top + row, params.dim_h.sources) &&
                                wg_in_range(left + column, params.dim_w.sources);
            const int at =
                inside ? ((image + dn) * params.dim_h.sources + top + row) * params.dim_w.sources +
                             left + column
                       : 0;
            cp_async(to + pixel * params.source.pitch + vector * vector_bytes,
                     source + int64_t{at} * params.source.channels + (inside ? channel : 0),
                     inside ? vector_bytes : 0);
        });
    }

    // A pixel's window in the patch, in bytes, and its first channel from in_output(), or `absent`.
    __device__ int2 locate(int pixel) const {
        const Params &params = params_;
        const auto [line, column] = wg_divide(pixel, params.tile_columns);
        const auto [dn, row] = wg_divide(line, params.tile_rows);
        const int y = (top_ + row) * params.dim_h.phases + row_phase_;
        const int x = (left_ + column) * params.dim_w.phases + column_phase_;
        if (dn >= params.tile_images || image + dn >= params.batch || y >= params.dim_h.outputs ||
            x >= params.dim_w.outputs) {
            return {0, absent};
        }
        const int window = (dn * params.patch_rows.value + row * params.dim_h.stride) *
                               params.patch_columns.value +
                           column * params.dim_w.stride;
        return {window * params.source.pitch,
                ((dn * params.dim_h.outputs + y) * params.dim_w.outputs + x) *
                    params.output.channels};
    }

    __device__ void list_pixels(uint32_t table) const {
        block_stride_loop(params_.tile_pixels,
                          [&](int pixel) { shared_at<int2>(table + pixel * 8) = locate(pixel); });
    }

  private:
    const Params &params_;
    int block_, row_phase_, column_phase_;
    int top_, left_; // among the phase's outputs
};

// One vector of a bundle's input channels under one of a phase's taps.
struct KVector {
    int r, s, vector;

    __device__ KVector(const Params &params, int taps_across, int index) {
        const wg_division tap = wg_divide(index, params.source.bundle_vectors);
        r = tap.quotient / taps_across;
        s = tap.quotient % taps_across;
        vector = tap.remainder;
    }

    // From its window's corner, in bytes.
    __device__ int in_patch(const Params &params) const {
        const int pixel =
            r * params.dim_h.dilation * params.patch_columns.value + s * params.dim_w.dilation;
        return pixel * params.source.pitch + vector * vector_bytes;
    }
};

// Calls `use` with a value of the layer's type, and the number of vectors in a bundle of the
// output.
template <typename Use>
bool with_type_and_vectors(const wg_conv &conv, const Params &params, const Use &use) {
    const auto with_type = [&](auto vectors) {
        return conv.type == WG_FP16 ? use(fp16{}, vectors) : use(bf16{}, vectors);
    };
    switch (params.output.bundle_vectors.value) {
    case 1:
        return with_type(std::integral_constant<int, 1>{});
    case 2:
        return with_type(std::integral_constant<int, 2>{});
    case 3:
        return with_type(std::integral_constant<int, 3>{});
    default:
        return with_type(std::integral_constant<int, WG_MAX_BUNDLE_VECTORS>{});
    }
}

inline Launch shape_for(const Params &params, dim3 grid) {
    Launch shape = {grid, dim3(WG_GROUPED_THREADS), static_cast<size_t>(params.memory.total)};
    shape.pdl = true;
    return shape;
}

} // namespace wg::grouped
