/* Products of two activations, and residuals, whose second operand may be broadcast. The gradient
 * of a broadcast is a sum, which is a step of its own, as it is in PyTorch. */
#include "bench/network/lowering.h"

#include <inttypes.h>

int wg_reduce_rows(wg_lowering *work, const char *op, int tensor, wg_extent extent) {
    wg_step step = wg_new_step(&wg_group_norm_family, "pool", work->floats,
                               "--op %s --batch %" PRId64 " --rows %" PRId64 " --columns %" PRId64,
                               op, work->pass->spec.batch, wg_rows_of(extent), extent.c);
    step.tensors[WG_GROUP_X] = tensor;
    step.tensors[WG_GROUP_OUT] = wg_new_scratch(work, work->floats, (wg_extent){1, 1, extent.c});
    wg_emit(work, &step);
    return step.tensors[WG_GROUP_OUT];
}

/* The pool sees the channels as pixels. */
static int sum_channels(wg_lowering *work, int tensor, wg_extent extent) {
    wg_step step = wg_new_step(&wg_pool_family, "pool", work->floats,
                               "--kind sum --batch %" PRId64 " --w %" PRId64 " --s %" PRId64,
                               wg_all_rows(work, extent), extent.c, extent.c);
    step.tensors[WG_POOL_IMAGE] = tensor;
    step.tensors[WG_POOL_POOLED] =
        wg_new_scratch(work, work->floats, (wg_extent){extent.h, extent.w, 1});
    wg_emit(work, &step);
    return step.tensors[WG_POOL_POOLED];
}

static int undo_broadcast(wg_lowering *work, int gradient, wg_extent from, wg_extent to) {
    if (wg_rows_of(to) < wg_rows_of(from)) {
        gradient = wg_reduce_rows(work, "total", gradient, from);
    }
    return to.c < from.c ? sum_channels(work, gradient, (wg_extent){to.h, to.w, from.c}) : gradient;
}

/* ---- Residuals ---- */

int wg_read_residual(wg_lowering *work, wg_dtype type) {
    const wg_layer *layer = work->layer;
    const int added = wg_value_as(work, layer->added, type);
    const int64_t rows = wg_rows_of(layer->out);
    if (wg_rows_of(work->pass->network->layers[layer->added].out) == rows) {
        return added;
    }
    wg_step step = wg_new_step(&wg_pool_family, "broadcast", type,
                               "--kind sum --backward 1 --batch %" PRId64 " --c %" PRId64
                               " --w %" PRId64 " --s %" PRId64,
                               work->pass->spec.batch, layer->out.c, rows, rows);
    step.tensors[WG_POOL_POOLED] = added;
    step.tensors[WG_POOL_IMAGE] = wg_new_scratch(work, type, layer->out);
    wg_emit(work, &step);
    return step.tensors[WG_POOL_IMAGE];
}

void wg_residual_backward(wg_lowering *work, int gradient) {
    const wg_layer *layer = work->layer;
    const wg_extent added = work->pass->network->layers[layer->added].out;
    wg_accumulate_gradient(work, layer->added, undo_broadcast(work, gradient, layer->out, added));
}

/* ---- Products ---- */

static wg_extent gate_extent(const wg_lowering *work) {
    return wg_edge_extent(work->pass->network, work->layer->edges[1]);
}

static wg_step gate_step(wg_lowering *work, bool backward) {
    const wg_layer *layer = work->layer;
    wg_step step =
        wg_new_step(&wg_gate_family, "mul", work->floats,
                    "--backward %d --batch %" PRId64 " --rows %" PRId64 " --columns %" PRId64
                    " --gate-rows %" PRId64 " --gate-columns %" PRId64 " --sigmoid %" PRId64,
                    backward, work->pass->spec.batch, wg_rows_of(layer->in), layer->in.c,
                    wg_rows_of(gate_extent(work)), gate_extent(work).c, layer->cells.gate);
    step.tensors[WG_GATE_X] = work->entry->inputs[0];
    step.tensors[WG_GATE_G] = work->entry->inputs[1];
    step.tensors[WG_GATE_OUT] = wg_new_scratch(work, work->floats, layer->in);
    return step;
}

void wg_mul_forward(wg_lowering *work) {
    for (int i = 0; i < work->layer->edge_count; i++) {
        work->entry->inputs[i] = wg_read_edge(work, work->layer->edges[i], work->floats);
    }
    wg_step step = gate_step(work, false);
    work->entry->raw = step.tensors[WG_GATE_OUT];
    wg_emit(work, &step);
    wg_note_floats(work, "mul");
    wg_epilogue_forward(work, WG_UNFUSED, work->floats);
}

void wg_mul_backward(wg_lowering *work, int gradient) {
    const wg_layer *layer = work->layer;
    wg_step step = gate_step(work, true);
    step.tensors[WG_GATE_DY] = gradient;
    step.tensors[WG_GATE_DG] = wg_new_scratch(work, work->floats, layer->in);
    wg_emit(work, &step);
    wg_edge_backward(work, layer->edges[0], step.tensors[WG_GATE_OUT]);
    wg_edge_backward(work, layer->edges[1],
                     undo_broadcast(work, step.tensors[WG_GATE_DG], layer->in, gate_extent(work)));
}
