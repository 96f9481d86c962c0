// Explicit im2col.
//
// Idea     A row of a window is one run of elements in NHWC, which L1 serves to all the windows
// that
//          overlap it. So single elements are loaded, and whole vectors stored.
// Tile     A thread makes one vector of 16 bytes.
// Warps    Eight.
// Memory   None.
// Refuses  Nothing itself.
#include <cstring>

#include "kernels/common/launch.cuh"
#include "kernels/conv/geometry.h"
#include "kernels/conv/im2col/params.h"

namespace wg {
namespace {

constexpr int threads = 256;

template <typename T> __device__ __forceinline__ void unfold(const wg_unfolding &copy, int index) {
    constexpr int count = sizeof(uint4) / sizeof(T);
    if (index >= copy.vectors) {
        return;
    }
    const auto [window, vector] = wg_divide(index, copy.window_vectors);
    const auto [line, column] = wg_divide(window, copy.windows_w);
    const auto [image, row] = wg_divide(line, copy.windows_h);
    const T *const from =
        static_cast<const T *>(copy.from) + int64_t{image} * copy.height * copy.width;
    const int top = row * copy.stride_h - copy.pad_h;
    const int left = column * copy.stride_w - copy.pad_w;
    auto [dy, dx] = wg_divide(vector * count, copy.window_width);
    T elements[count];
    pdl_wait();
#pragma unroll
    for (T &element : elements) {
        const bool exists = dy < copy.window_height && wg_in_range(top + dy, copy.height) &&
                            wg_in_range(left + dx, copy.width);
        element = exists ? from[(top + dy) * copy.width + left + dx] : 0;
        if (++dx == copy.window_width.value) {
            dx = 0;
            dy++;
        }
    }
    uint4 packed;
    memcpy(&packed, elements, sizeof packed);
    static_cast<uint4 *>(copy.to)[index] = packed;
}

template <typename T>
__global__ void __launch_bounds__(threads)
    conv_unfold(const __grid_constant__ wg_unfolding images,
                const __grid_constant__ wg_unfolding filters, int filter_blocks) {
    const int block = static_cast<int>(blockIdx.x);
    const int thread = static_cast<int>(threadIdx.x);
    if (block < filter_blocks) {
        unfold<T>(filters, block * threads + thread);
    } else {
        unfold<T>(images, (block - filter_blocks) * threads + thread);
    }
}

template <typename T>
__global__ void __launch_bounds__(threads) conv_unpad(const wg_unpadding rows) {
    const int index = static_cast<int>(blockIdx.x * threads + threadIdx.x);
    const auto [row, column] = wg_divide(index, rows.length);
    pdl_wait();
    if (index < rows.elements) {
        static_cast<T *>(rows.to)[index] =
            static_cast<const T *>(rows.from)[row * rows.pitch + column];
    }
}

Launch shape_of(int blocks) {
    Launch shape = {dim3(blocks), dim3(threads)};
    shape.pdl = true;
    return shape;
}

} // namespace
} // namespace wg

bool wg_launch_unfold(const wg_unfolding *images, const wg_unfolding *filters, int element_bytes,
                      const wg_buffers *buffers, wg_reason *why) {
    using namespace wg;
    const int filter_blocks = ceil_div(filters->vectors, threads);
    const auto kernel = element_bytes == 1   ? conv_unfold<uint8_t>
                        : element_bytes == 2 ? conv_unfold<uint16_t>
                                             : conv_unfold<uint32_t>;
    return launch(kernel, shape_of(filter_blocks + ceil_div(images->vectors, threads)), buffers,
                  why, *images, *filters, filter_blocks);
}

bool wg_launch_unpad(const wg_unpadding *rows, int element_bytes, const wg_buffers *buffers,
                     wg_reason *why) {
    using namespace wg;
    return launch(element_bytes == 2 ? conv_unpad<uint16_t> : conv_unpad<uint32_t>,
                  shape_of(ceil_div(rows->elements, threads)), buffers, why, *rows);
}
