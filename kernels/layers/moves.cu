// The kernels that only move elements: the `join` and `append` families'. A thread keeps its
// column, so it finds its arrays once.
#include "kernels/layers/lanes.cuh"

namespace wg {
namespace {

struct Join {
    Operands operands;
    int rows, out_rows, offset, columns;
    int widths[WG_JOIN_PIECES];
};

template <typename T, int N>
__global__ void __launch_bounds__(layer_threads) join(Join job, Walk walk) {
    pdl_wait();
    const int column = walk.vector() * N;
    const T *source = nullptr;
    int pitch = 0;
    int place = column + job.offset;
#pragma unroll
    for (int piece = 0; piece < WG_JOIN_PIECES; piece++) {
        if (place >= 0 && place < job.widths[piece]) {
            source = job.operands.as<const T>(piece) + place;
            pitch = job.widths[piece];
        }
        place -= job.widths[piece];
    }
    walk.for_rows([&](int row) {
        const int item = row / job.out_rows, line = row % job.out_rows;
        const int64_t index = int64_t{row} * job.columns + column;
        Floats<N> value = load_or<N>(line < job.rows ? source : nullptr,
                                     (int64_t{item} * job.rows + line) * pitch, 0);
        const Floats<N> added = load_or<N>(job.operands.as<const T>(WG_JOIN_RESIDUAL), index, 0);
#pragma unroll
        for (int i = 0; i < N; i++) {
            value.at[i] += added.at[i];
        }
        store_floats(job.operands.as<T>(WG_JOIN_OUT), index, value);
    });
}

bool launch_join(const wg_task *task, const wg_plan *, const wg_buffers *buffers, wg_reason *why) {
    const auto &layer = *static_cast<const wg_join *>(task->problem);
    Join job = {Operands(buffers), layer.rows, layer.out_rows, layer.offset, layer.columns, {}};
    int sizes = std::abs(layer.offset) | layer.columns;
    for (int piece = 0; piece < WG_JOIN_PIECES; piece++) {
        job.widths[piece] = layer.widths[piece];
        sizes |= layer.widths[piece];
    }
    return with_any_form(layer.type, sizes, [&](auto form) {
        constexpr int width = decltype(form)::width;
        const Walk walk(task->device, layer.batch * layer.out_rows, layer.columns / width);
        return launch(join<typename decltype(form)::T, width>, walk.shape(), buffers, why, job,
                      walk);
    });
}

struct Append {
    Operands operands;
    int heads, kv_heads, head_dim, tokens;
    bool fused;
};

// The walk is down the sequences, and across queries, keys and values side by side.
template <typename T, int N>
__global__ void __launch_bounds__(layer_threads) append(Append job, Walk walk) {
    pdl_wait();
    const int column = walk.vector() * N;
    const int q_width = job.heads * job.head_dim, kv_width = job.kv_heads * job.head_dim;
    int place = column, heads = job.heads, tokens = 1;
    const T *from = job.operands.as<const T>(WG_APPEND_ROWS);
    T *to = job.operands.as<T>(WG_APPEND_HEADS);
#pragma unroll
    for (int part = 1; part < WG_APPEND_PARTS; part++) {
        const int start = q_width + (part - 1) * kv_width;
        if (column >= start) {
            place = column - start;
            heads = job.kv_heads;
            tokens = job.tokens;
            from = job.fused ? from : job.operands.as<const T>(WG_APPEND_ROWS + part);
            to = job.operands.as<T>(WG_APPEND_HEADS + part);
        }
    }
    const int pitch = job.fused ? q_width + 2 * kv_width : heads * job.head_dim;
    walk.for_rows([&](int row) {
        const int last = (row * heads + place / job.head_dim + 1) * tokens - 1;
        store_floats(to, int64_t{last} * job.head_dim + place % job.head_dim,
                     load_floats<N>(from, int64_t{row} * pitch + (job.fused ? column : place)));
    });
}

bool launch_append(const wg_task *task, const wg_plan *, const wg_buffers *buffers,
                   wg_reason *why) {
    const auto &layer = *static_cast<const wg_appending *>(task->problem);
    const Append job = {Operands(buffers), layer.heads,  layer.kv_heads,
                        layer.head_dim,    layer.tokens, layer.fused};
    const int columns = (layer.heads + 2 * layer.kv_heads) * layer.head_dim;
    return with_float_form(layer.type, layer.head_dim, [&](auto form) {
        constexpr int width = decltype(form)::width;
        const Walk walk(task->device, layer.batch, columns / width);
        return launch(append<typename decltype(form)::T, width>, walk.shape(), buffers, why, job,
                      walk);
    });
}

} // namespace
} // namespace wg

constexpr wg_variant wg_join_auto = wg::layer_variant(wg::launch_join);
constexpr wg_variant wg_append_auto = wg::layer_variant(wg::launch_append);
