#include "kernels/common/clear.h"

#include "kernels/common/launch.cuh"

namespace wg {
namespace {

constexpr int threads = 512;
constexpr int64_t vector_bytes = sizeof(uint4);

__global__ void __launch_bounds__(threads) clear(char *data, int64_t bytes) {
    const int64_t first = (int64_t{blockIdx.x} * threads + threadIdx.x) * vector_bytes;
    pdl_wait();
    if (first + vector_bytes <= bytes) {
        *reinterpret_cast<uint4 *>(data + first) = {};
        return;
    }
    for (int64_t at = first; at < bytes; at++) {
        data[at] = 0;
    }
}

} // namespace
} // namespace wg

bool wg_launch_clear(void *data, int64_t bytes, const wg_buffers *buffers, wg_reason *why) {
    wg::Launch shape;
    shape.grid = wg::ceil_div(bytes, wg::threads * wg::vector_bytes);
    shape.block = wg::threads;
    shape.pdl = true;
    return wg::launch(wg::clear, shape, buffers, why, static_cast<char *>(data), bytes);
}
