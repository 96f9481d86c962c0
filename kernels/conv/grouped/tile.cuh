// A tile of a layer with narrow groups, and its way into shared memory; grouped.h gives the idea.
#pragma once

#include "kernels/arch/ptx.cuh"
#include "kernels/common/launch.cuh"
#include "kernels/conv/grouped/grouped.h"

namespace wg::grouped {

using Job = wg_grouped_job;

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
template <typename Visit> __device__ __forceinline__ void share_out(int count, const Visit &visit) {
#pragma unroll 2
    for (int i = static_cast<int>(threadIdx.x); i < count; i += WG_GROUPED_THREADS) {
        visit(i);
    }
}

class Tile {
  public:
    wg_stride_phase down, across;
    int image;

    __device__ Tile(const Job &job, int slab, int index) : job_(job), slab_(slab) {
        const wg_division phase_across = wg_divide(index, job.phases_across);
        const wg_division phase_down = wg_divide(phase_across.quotient, job.phases_down);
        const wg_division column = wg_divide(phase_down.quotient, job.tiles_across);
        const wg_division row = wg_divide(column.quotient, job.tiles_down);
        row_phase_ = phase_down.remainder;
        column_phase_ = phase_across.remainder;
        down = job.down.phase[row_phase_];
        across = job.across.phase[column_phase_];
        image = row.quotient * job.tile_images;
        top_ = row.remainder * job.tile_rows.value;
        left_ = column.remainder * job.tile_columns.value;
    }

    __device__ int first_channel(const wg_grouped_side &side) const {
        return slab_ * side.slab_octets.value * WG_OCTET;
    }

    // Where the tile's first image begins.
    template <typename T> __device__ T *in_output(T *array) const {
        return array +
               int64_t{image} * job_.down.outputs * job_.across.outputs * job_.output.channels;
    }

    // Starts copying the source under the tile, with zeros for all that lies outside it.
    template <typename T> __device__ void fetch_patch(uint32_t to, const T *source) const {
        const Job &job = job_;
        const int top = top_ * job.down.stride + down.offset;
        const int left = left_ * job.across.stride + across.offset;
        const int pixels = job.tile_images * job.patch_rows.value * job.patch_columns.value;
        const int first = first_channel(job.source);
        share_out(pixels * job.source.slab_octets.value, [&](int index) {
            const auto [pixel, octet] = wg_divide(index, job.source.slab_octets);
            const auto [line, column] = wg_divide(pixel, job.patch_columns);
            const auto [plane, row] = wg_divide(line, job.patch_rows);
            const int channel = first + octet * WG_OCTET;
            const bool inside = image + plane < job.batch && channel < job.source.channels &&
                                contains(job.down.sources, top + row) &&
                                contains(job.across.sources, left + column);
            const int at =
                inside ? ((image + plane) * job.down.sources + top + row) * job.across.sources +
                             left + column
                       : 0;
            cp_async(to + pixel * job.source.pitch + octet * vector_bytes,
                     source + int64_t{at} * job.source.channels + (inside ? channel : 0),
                     inside ? vector_bytes : 0);
        });
    }

    // A pixel's window in the patch, in bytes, and its first channel from in_output(), or `absent`.
    __device__ int2 locate(int pixel) const {
        const Job &job = job_;
        const auto [line, column] = wg_divide(pixel, job.tile_columns);
        const auto [plane, row] = wg_divide(line, job.tile_rows);
        const int y = (top_ + row) * job.down.phases + row_phase_;
        const int x = (left_ + column) * job.across.phases + column_phase_;
        if (plane >= job.tile_images || image + plane >= job.batch || y >= job.down.outputs ||
            x >= job.across.outputs) {
            return {0, absent};
        }
        const int window =
            (plane * job.patch_rows.value + row * job.down.stride) * job.patch_columns.value +
            column * job.across.stride;
        return {window * job.source.pitch,
                ((plane * job.down.outputs + y) * job.across.outputs + x) * job.output.channels};
    }

    __device__ void list_pixels(uint32_t table) const {
        share_out(job_.tile_pixels,
                  [&](int pixel) { shared_at<int2>(table + pixel * 8) = locate(pixel); });
    }

  private:
    static __device__ bool contains(int size, int place) {
        return static_cast<unsigned>(place) < static_cast<unsigned>(size);
    }

    const Job &job_;
    int slab_, row_phase_, column_phase_;
    int top_, left_; // among the phase's outputs
};

// A term of a unit's sum: one octet of the source under one of a phase's taps.
struct Entry {
    int r, s, octet;

    __device__ Entry(const Job &job, int taps_across, int index) {
        const wg_division tap = wg_divide(index, job.source.unit_octets);
        r = tap.quotient / taps_across;
        s = tap.quotient % taps_across;
        octet = tap.remainder;
    }

    // From its window's corner, in bytes.
    __device__ int in_patch(const Job &job) const {
        const int pixel = r * job.down.dilation * job.patch_columns.value + s * job.across.dilation;
        return pixel * job.source.pitch + octet * vector_bytes;
    }
};

// Calls `use` with a value of the layer's type, and the number of octets in a unit of the output.
template <typename Use>
bool with_type_and_octets(const wg_conv &conv, const Job &job, const Use &use) {
    const auto with_type = [&](auto octets) {
        return conv.type == WG_FP16 ? use(fp16{}, octets) : use(bf16{}, octets);
    };
    switch (job.output.unit_octets.value) {
    case 1:
        return with_type(std::integral_constant<int, 1>{});
    case 2:
        return with_type(std::integral_constant<int, 2>{});
    case 3:
        return with_type(std::integral_constant<int, 3>{});
    default:
        return with_type(std::integral_constant<int, WG_MOST_UNIT_OCTETS>{});
    }
}

inline Launch shape_for(const Job &job, dim3 grid) {
    Launch shape = {grid, dim3(WG_GROUPED_THREADS), static_cast<size_t>(job.memory.total)};
    shape.pdl = true;
    return shape;
}

} // namespace wg::grouped
