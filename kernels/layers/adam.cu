// The `adam` family's kernel: one launch for all of a network's weights.
#include "kernels/layers/vectorized.cuh"

namespace wg {
namespace {

constexpr int width = 4; // 16 bytes of the fp32 arrays, which are most of the traffic

template <typename T>
__global__ void __launch_bounds__(layer_threads)
    step(Operands operands, float rate, GridStride loop) {
    pdl_wait();
    T *weights = operands.as<T>(WG_ADAM_WEIGHTS);
    loop.for_rows([&](int row) {
        const int64_t index = int64_t{row} * WG_ADAM_COLUMNS + int64_t{loop.vector()} * width;
        const auto raw = load_floats<width>(operands.as<const T>(WG_ADAM_GRADIENT), index);
        auto master = load_floats<width>(operands.as<const float>(WG_ADAM_MASTER), index);
        auto mean = load_floats<width>(operands.as<const float>(WG_ADAM_M), index);
        auto root = load_floats<width>(operands.as<const float>(WG_ADAM_SQRT_V), index);
#pragma unroll
        for (int i = 0; i < width; i++) {
            const float gradient = fabsf(raw.at[i]) < INFINITY ? raw.at[i] : 0;
            mean.at[i] = WG_ADAM_BETA1 * mean.at[i] + (1 - WG_ADAM_BETA1) * gradient;
            root.at[i] = sqrtf(WG_ADAM_BETA2 * root.at[i] * root.at[i] +
                               (1 - WG_ADAM_BETA2) * gradient * gradient);
            master.at[i] -= __fdividef(rate * mean.at[i], root.at[i] + WG_ADAM_EPSILON);
        }
        store_floats(operands.as<float>(WG_ADAM_NEW_MASTER), index, master);
        store_floats(operands.as<float>(WG_ADAM_NEW_M), index, mean);
        store_floats(operands.as<float>(WG_ADAM_NEW_SQRT_V), index, root);
        if (weights != nullptr) {
            store_floats(weights, index, master);
        }
    });
}

bool launch_adam(const wg_task *task, const wg_plan *, const wg_buffers *buffers, wg_reason *why) {
    const auto &adam = *static_cast<const wg_adam *>(task->problem);
    const GridStride loop(task->device, adam.rows, WG_ADAM_COLUMNS / width);
    return with_float_vector(adam.type, WG_ADAM_COLUMNS, [&](auto vector_type) {
        return launch(step<typename decltype(vector_type)::T>, loop.shape(), buffers, why,
                      Operands(buffers), adam.rate, loop);
    });
}

} // namespace
} // namespace wg

constexpr wg_variant wg_adam_auto = wg::layer_variant(wg::launch_adam);
