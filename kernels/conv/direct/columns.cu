// Depthwise fwd and dgrad on NCHW as it lies.
//
// Idea     A thread makes a column of outputs, so it uses each pixel for several of them. A warp's
//          columns are neighbours, and run on into the next strip and plane, however small.
// Tile     WG_COLUMN_ROWS rows a thread, under one of WG_COLUMN_FILTERS.
// Warps    Four.
// Memory   None. L1 serves the columns' overlap.
// Refuses  Nothing itself.
#include "kernels/common/launch.cuh"
#include "kernels/conv/direct/params.h"
#include "kernels/conv/vectors.cuh"

namespace wg::direct {
namespace {

using Params = wg_direct_params;

constexpr int threads = WG_DIRECT_THREADS;
constexpr int rows = WG_COLUMN_ROWS;

// `corner` is the first output's first pixel, which is at (top, left) of its plane.
template <int Side, int Stride, typename T>
__device__ __forceinline__ void accumulate(float (&acc)[rows], const Params &params,
                                           const float (&weights)[Side * Side], const T *corner,
                                           int top, int left) {
    constexpr int height = (rows - 1) * Stride + Side;
#pragma unroll
    for (int s = 0; s < Side; s++) {
        const int sources = wg_in_range(left + s, params.dim_w.sources) ? params.dim_h.sources : 0;
        Vector<T, 1> pixels[height];
#pragma unroll
        for (int y = 0; y < height; y++) {
            pixels[y] = Vector<T, 1>::load(corner + y * params.dim_w.sources + s,
                                           wg_in_range(top + y, sources));
        }
#pragma unroll
        for (int i = 0; i < rows * Side; i++) {
            float pixel = 0;
            pixels[i / Side * Stride + i % Side].widen(&pixel);
            acc[i / Side] += pixel * weights[i % Side * Side + s];
        }
    }
}

template <typename T, int Side, int Stride>
__global__ void __launch_bounds__(threads)
    conv_columns(const __grid_constant__ Params params, const T *source, const T *filters,
                 const ElementWriter<Element<T>> writer) {
    const int index = static_cast<int>(blockIdx.x * threads + threadIdx.x);
    const auto [line, column] = wg_divide(index, params.phase_columns);
    const auto [plane, strip] = wg_divide(line, params.strips);
    const auto [image, channel] = wg_divide(plane, params.channels);
    const int group = wg_divide(channel, params.outputs).quotient;
    const int row = strip * rows;
    const int top = row * Stride + params.dim_h.phase[0].offset;
    const int left = column * Stride + params.dim_w.phase[0].offset;
    pdl_wait();
    if (index >= params.threads) {
        return;
    }

    // dgrad reads a filter backwards.
    const T *const first_tap =
        filters + (channel * Side * Side + params.dim_w.phase[0].first_tap * (Side + 1));
    float weights[Side * Side];
#pragma unroll
    for (int i = 0; i < Side * Side; i++) {
        weights[i] = static_cast<float>(first_tap[ptrdiff_t{i} * params.dim_w.tap_step]);
    }
    float acc[rows] = {};
    accumulate<Side, Stride>(acc, params, weights,
                             source + (image * params.source.image + group * params.source.channel +
                                       top * params.dim_w.sources + left),
                             top, left);
    T *const out =
        writer.out + (plane * params.output.channel + row * params.dim_w.outputs + column);
    write_vectors<1>(writer, acc, channel, (1U << min(params.dim_h.outputs - row, rows)) - 1,
                     [&](int i) { return out + i * params.dim_w.outputs; });
}

} // namespace
} // namespace wg::direct

bool wg_launch_columns(const wg_conv *conv, const wg_direct_params *params,
                       const wg_buffers *buffers, wg_reason *why) {
    using namespace wg;
    Launch shape = {dim3(params->blocks), dim3(direct::threads)};
    shape.pdl = true;
    return with_float_element(conv->type, why, [&](auto element) {
        using T = typename decltype(element)::In;
        return with_instance<WG_COUNT(WG_COLUMN_FILTERS)>(params->kernel, [&](auto index) {
            constexpr wg_column_filter filter = WG_COLUMN_FILTERS[index];
            return launch(direct::conv_columns<T, filter.side, filter.stride>, shape, buffers, why,
                          *params, static_cast<const T *>(buffers->operands[wg_conv_source(conv)]),
                          static_cast<const T *>(buffers->operands[WG_CONV_W]),
                          writer_of<Element<T>>(*conv, buffers->operands));
        });
    });
}
