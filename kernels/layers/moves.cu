// The kernels that only move elements: the `join` and `append` families'. A thread keeps its
// column, so it finds its arrays once.
#include "kernels/layers/vectorized.cuh"

namespace wg {
namespace {

struct Join {
    Operands operands;
    int rows, out_rows, first_row, offset, columns;
    int widths[WG_JOIN_PIECES];
};

// With a T of uint4 it copies bytes, and sizes count such vectors.
template <typename T, int N>
__global__ void __launch_bounds__(layer_threads) join(Join params, GridStride loop) {
    pdl_wait();
    const int column = loop.vector() * N;
    const T *source = nullptr;
    int pitch = 0;
    int place = column + params.offset;
#pragma unroll
    for (int piece = 0; piece < WG_JOIN_PIECES; piece++) {
        if (place >= 0 && place < params.widths[piece]) {
            source = params.operands.as<const T>(piece) + place;
            pitch = params.widths[piece];
        }
        place -= params.widths[piece];
    }
    loop.for_rows([&](int row) {
        const int item = row / params.out_rows, line = row % params.out_rows + params.first_row;
        const int64_t index = int64_t{row} * params.columns + column;
        const T *const present = line >= 0 && line < params.rows ? source : nullptr;
        const int64_t from = (int64_t{item} * params.rows + line) * pitch;
        if constexpr (std::is_same_v<T, uint4>) {
            params.operands.as<T>(WG_JOIN_OUT)[index] = present != nullptr ? present[from] : T{};
        } else {
            Floats<N> value = load_or<N>(present, from, 0);
            const Floats<N> added =
                load_or<N>(params.operands.as<const T>(WG_JOIN_RESIDUAL), index, 0);
#pragma unroll
            for (int i = 0; i < N; i++) {
                value.at[i] += added.at[i];
            }
            store_floats(params.operands.as<T>(WG_JOIN_OUT), index, value);
        }
    });
}

bool launch_join(const wg_task *task, const wg_plan *, const wg_buffers *buffers, wg_reason *why) {
    const auto &layer = *static_cast<const wg_join *>(task->problem);
    int sizes = std::abs(layer.offset) | layer.columns;
    for (const int width : layer.widths) {
        sizes |= width;
    }
    const auto enqueue = [&](auto vector_type, int unit) {
        constexpr int width = decltype(vector_type)::width;
        Join params = {
            Operands(buffers),    layer.rows, layer.out_rows, layer.first_row, layer.offset / unit,
            layer.columns / unit, {}};
        for (int piece = 0; piece < WG_JOIN_PIECES; piece++) {
            params.widths[piece] = layer.widths[piece] / unit;
        }
        const GridStride loop(task->device, layer.batch * layer.out_rows, params.columns / width);
        return launch(join<typename decltype(vector_type)::T, width>, loop.shape(), buffers, why,
                      params, loop);
    };
    // Converting int8 to fp32 and back would take longer than moving it.
    if (layer.type == WG_INT8 && !layer.adds && sizes % int{sizeof(uint4)} == 0) {
        return enqueue(VectorType<uint4, 1>{}, sizeof(uint4));
    }
    return with_any_vector(layer.type, sizes,
                           [&](auto vector_type) { return enqueue(vector_type, 1); });
}

struct Append {
    Operands operands;
    int heads, kv_heads, head_dim, tokens;
    bool fused;
};

// The loop is down the sequences, and across queries, keys and values side by side.
template <typename T, int N>
__global__ void __launch_bounds__(layer_threads) append(Append params, GridStride loop) {
    pdl_wait();
    const int column = loop.vector() * N;
    const int q_width = params.heads * params.head_dim,
              kv_width = params.kv_heads * params.head_dim;
    int place = column, heads = params.heads, tokens = 1;
    const T *from = params.operands.as<const T>(WG_APPEND_ROWS);
    T *to = params.operands.as<T>(WG_APPEND_HEADS);
#pragma unroll
    for (int part = 1; part < WG_APPEND_PARTS; part++) {
        const int start = q_width + (part - 1) * kv_width;
        if (column >= start) {
            place = column - start;
            heads = params.kv_heads;
            tokens = params.tokens;
            from = params.fused ? from : params.operands.as<const T>(WG_APPEND_ROWS + part);
            to = params.operands.as<T>(WG_APPEND_HEADS + part);
        }
    }
    const int pitch = params.fused ? q_width + 2 * kv_width : heads * params.head_dim;
    loop.for_rows([&](int row) {
        const int last = (row * heads + place / params.head_dim + 1) * tokens - 1;
        store_floats(to, int64_t{last} * params.head_dim + place % params.head_dim,
                     load_floats<N>(from, int64_t{row} * pitch + (params.fused ? column : place)));
    });
}

bool launch_append(const wg_task *task, const wg_plan *, const wg_buffers *buffers,
                   wg_reason *why) {
    const auto &layer = *static_cast<const wg_kv_append *>(task->problem);
    const Append params = {Operands(buffers), layer.heads,  layer.kv_heads,
                           layer.head_dim,    layer.tokens, layer.fused};
    const int columns = (layer.heads + 2 * layer.kv_heads) * layer.head_dim;
    return with_float_vector(layer.type, layer.head_dim, [&](auto vector_type) {
        constexpr int width = decltype(vector_type)::width;
        const GridStride loop(task->device, layer.batch, columns / width);
        return launch(append<typename decltype(vector_type)::T, width>, loop.shape(), buffers, why,
                      params, loop);
    });
}

} // namespace
} // namespace wg

constexpr wg_variant wg_join_auto = wg::layer_variant(wg::launch_join);
constexpr wg_variant wg_append_auto = wg::layer_variant(wg::launch_append);
