// The `gate` family's kernel: forward, or backward where there is a DY.
#include "kernels/layers/vectorized.cuh"

namespace wg {
namespace {

struct Params {
    Operands operands;
    int columns;
    int rows_per_gate; // how many rows share a row of G
    bool is_scalar;    // G has one column
    bool has_sigmoid;
};

template <typename T, int N>
__global__ void __launch_bounds__(layer_threads) gate(Params params, GridStride loop) {
    pdl_wait();
    const int column = loop.vector() * N;
    const T *gates = params.operands.as<const T>(WG_GATE_G);
    const T *dys = params.operands.as<const T>(WG_GATE_DY);
    loop.for_rows([&](int row) {
        const int64_t index = int64_t{row} * params.columns + column;
        const int64_t gate_row = row / params.rows_per_gate;
        const Floats<N> x = load_floats<N>(params.operands.as<const T>(WG_GATE_X), index);
        const Floats<N> dy = load_or<N>(dys, index, 0);
        const Floats<N> z = params.is_scalar
                                ? splat<N>(load_floats<1>(gates, gate_row).at[0])
                                : load_floats<N>(gates, gate_row * params.columns + column);
        Floats<N> out, dg;
#pragma unroll
        for (int i = 0; i < N; i++) {
            const float factor = params.has_sigmoid ? __fdividef(1, 1 + __expf(-z.at[i])) : z.at[i];
            out.at[i] = (dys != nullptr ? dy.at[i] : x.at[i]) * factor;
            dg.at[i] = dy.at[i] * x.at[i] * (params.has_sigmoid ? factor * (1 - factor) : 1);
        }
        store_floats(params.operands.as<T>(WG_GATE_OUT), index, out);
        if (dys != nullptr) {
            store_floats(params.operands.as<T>(WG_GATE_DG), index, dg);
        }
    });
}

bool launch_gate(const wg_task *task, const wg_plan *, const wg_buffers *buffers, wg_reason *why) {
    const auto &layer = *static_cast<const wg_gate *>(task->problem);
    const Params params = {Operands(buffers), layer.columns, layer.rows / layer.gate_rows,
                           layer.gate_columns == 1, layer.has_sigmoid};
    return with_float_vector(layer.type, layer.columns, [&](auto vector_type) {
        constexpr int width = decltype(vector_type)::width;
        const GridStride loop(task->device, layer.batch * layer.rows, layer.columns / width);
        return launch(gate<typename decltype(vector_type)::T, width>, loop.shape(), buffers, why,
                      params, loop);
    });
}

} // namespace
} // namespace wg

constexpr wg_variant wg_gate_auto = wg::layer_variant(wg::launch_gate);
