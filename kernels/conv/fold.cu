// A block's columns are weights. Its rows share out the parts, so that a small filter with many
// parts still has many loads in flight.
#include "kernels/common/element.cuh"
#include "kernels/common/launch.cuh"
#include "kernels/conv/fold.h"

namespace wg {
namespace {

constexpr unsigned threads = 256;
constexpr unsigned max_rows = 32;
constexpr int parts_a_row = 4;

template <typename Out>
__global__ void __launch_bounds__(threads)
    conv_fold(const float *parts, int count, int64_t weights, Out *out) {
    __shared__ float shares[threads];
    const int64_t weight = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
    pdl_wait();
    float sum = 0;
    if (weight < weights) {
#pragma unroll 4
        for (int part = static_cast<int>(threadIdx.y); part < count;
             part += static_cast<int>(blockDim.y)) {
            sum += parts[part * weights + weight];
        }
    }
    shares[threadIdx.y * blockDim.x + threadIdx.x] = sum;
    __syncthreads();
    if (threadIdx.y == 0 && weight < weights) {
        for (unsigned row = 1; row < blockDim.y; row++) {
            sum += shares[row * blockDim.x + threadIdx.x];
        }
        out[weight] = static_cast<Out>(sum);
    }
}

} // namespace
} // namespace wg

bool wg_fold_parts(const wg_conv *conv, int parts, const wg_buffers *buffers, wg_reason *why) {
    const int64_t weights = wg_conv_weights(conv);
    unsigned rows = 1;
    while (rows < wg::max_rows && static_cast<int>(rows) * wg::parts_a_row < parts) {
        rows *= 2;
    }
    wg::Launch shape;
    shape.block = dim3(wg::threads / rows, rows);
    shape.grid = static_cast<unsigned>(wg_ceil_div(weights, shape.block.x));
    shape.pdl = true;
    return wg::with_float_element(conv->type, why, [&](auto element) {
        using Out = typename decltype(element)::Out;
        return wg::launch(wg::conv_fold<Out>, shape, buffers, why,
                          static_cast<const float *>(buffers->workspace), parts, weights,
                          static_cast<Out *>(buffers->operands[WG_CONV_W]));
    });
}
