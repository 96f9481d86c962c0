// Copies grouped weights into block-diagonal form, or their gradient out of it.
//
// Idea     Weights are few, so single elements will do.
// Tile     A thread has one element of the block-diagonal form.
// Warps    Eight.
// Memory   None.
// Refuses  Nothing itself.
#include "kernels/common/launch.cuh"
#include "kernels/conv/bundled/params.h"

namespace wg {
namespace {

constexpr int threads = 256;

template <typename T>
__global__ void __launch_bounds__(threads) conv_bundle(const wg_bundling copy) {
    const int index = static_cast<int>(blockIdx.x * threads + threadIdx.x);
    const auto [block, channel] = wg_divide(index, copy.channels);
    const auto [row, group] = wg_divide(block, copy.groups);
    const bool is_diagonal =
        group == wg_divide(wg_divide(row, copy.rows).quotient, copy.groups).remainder;
    T *const weight = static_cast<T *>(copy.weights) + (row * copy.channels.value + channel);
    T *const bundled = static_cast<T *>(copy.bundled) + index;
    pdl_wait();
    if (index >= copy.elements) {
        return;
    }
    if (!copy.is_gradient) {
        *bundled = is_diagonal ? *weight : 0;
    } else if (is_diagonal) {
        *weight = *bundled;
    }
}

} // namespace
} // namespace wg

bool wg_launch_bundling(const wg_bundling *copy, int element_bytes, const wg_buffers *buffers,
                        wg_reason *why) {
    using namespace wg;
    Launch shape = {dim3(ceil_div(copy->elements, threads)), dim3(threads)};
    shape.pdl = true;
    return launch(element_bytes == 1 ? conv_bundle<uint8_t> : conv_bundle<uint32_t>, shape, buffers,
                  why, *copy);
}
