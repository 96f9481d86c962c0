// The `permute` family's kernel. Writes are coalesced, and reads gather through the caches. A
// thread keeps its place in a block, so it works out its source once.
#include "kernels/layers/vectorized.cuh"

namespace wg {
namespace {

// Elements are only copied, so T is any type of their size.
template <typename T, int N>
__global__ void __launch_bounds__(layer_threads)
    permute(Operands operands, wg_permute_shape shape, GridStride loop) {
    pdl_wait();
    const int column = loop.vector() * N;
    int rest = column, source = 0;
#pragma unroll
    for (int i = WG_PERMUTE_RANK - 1; i >= 0; i--) {
        source += rest % shape.sizes[i] * shape.strides[i];
        rest /= shape.sizes[i];
    }
    loop.for_rows([&](int row) {
        const int64_t block = int64_t{row} * shape.columns;
        Packed<T, N> packed;
        packed.load(operands.as<const T>(WG_PERMUTE_X) + block + source);
        packed.store(operands.as<T>(WG_PERMUTE_OUT) + block + column);
    });
}

bool launch_permute(const wg_task *task, const wg_plan *, const wg_buffers *buffers,
                    wg_reason *why) {
    const auto &layer = *static_cast<const wg_permute *>(task->problem);
    const wg_permute_shape &shape = layer.shape;
    constexpr int last = WG_PERMUTE_RANK - 1;
    const int contiguous = shape.strides[last] == 1 ? shape.sizes[last] : 1;
    const auto use = [&](auto vector_type) {
        constexpr int width = decltype(vector_type)::width;
        const GridStride loop(task->device, layer.rows, shape.columns / width);
        return launch(permute<typename decltype(vector_type)::T, width>, loop.shape(), buffers, why,
                      Operands(buffers), shape, loop);
    };
    if (layer.type == WG_INT8) {
        return with_width<int8_t>(contiguous, use);
    }
    return wg_dtype_size(layer.type) == sizeof(int16_t) ? with_width<int16_t>(contiguous, use)
                                                        : with_width<int32_t>(contiguous, use);
}

} // namespace
} // namespace wg

constexpr wg_variant wg_permute_auto = wg::layer_variant(wg::launch_permute);
