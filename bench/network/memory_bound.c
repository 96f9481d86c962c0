/* Inputs, norms, pools and pointwise layers as steps. */
#include "bench/network/lowering.h"

#include <inttypes.h>
#include <math.h>

bool wg_is_read_as_floats(const wg_network *network, int layer) {
    const int last = network->layers[layer].last_reader;
    bool wants_floats = last == WG_NO_LAYER;
    for (int i = layer + 1; i <= last; i++) {
        const wg_layer *reader = &network->layers[i];
        wants_floats |= reader->added == layer && reader->op != WG_LAYER_CONV;
        for (int edge = 0; edge < reader->edge_count; edge++) {
            wants_floats |= reader->edges[edge].layer == layer &&
                            (reader->op == WG_LAYER_NORM || reader->op == WG_LAYER_ATTENTION);
        }
    }
    return wants_floats;
}

static void add_input_tensor(wg_lowering *work) {
    const wg_dtype type = wg_is_read_as_floats(work->pass->network, work->index)
                              ? work->floats
                              : work->pass->spec.type;
    const wg_extent extent = work->layer->out;
    if (work->entry->value == WG_NO_TENSOR) {
        work->entry->value = wg_add_tensor(
            work, (wg_tensor){type, wg_all_rows(work, extent) * extent.c, WG_NETWORK_INPUT,
                              .deviation = ldexp(1, type == WG_INT8 ? WG_INT8_SHIFT : 0),
                              .key = wg_hash((uint64_t)work->index, 0)});
    }
}

/* ---- Norms ---- */

static wg_step norm_step(const wg_lowering *work, const char *op) {
    const wg_layer *layer = work->layer;
    wg_step step =
        wg_new_step(&wg_norm_family, "norm", work->floats,
                    "--op %s --rows %" PRId64 " --columns %" PRId64 " --rms %d", op,
                    wg_all_rows(work, layer->in), layer->in.c, layer->norm == WG_RMSNORM);
    step.tensors[WG_NORM_X] = work->entry->inputs[0];
    step.tensors[WG_NORM_GAIN] = work->entry->gain;
    step.tensors[WG_NORM_MOMENTS] = work->entry->saved;
    return step;
}

static void norm_forward(wg_lowering *work) {
    const wg_layer *layer = work->layer;
    wg_tape_entry *entry = work->entry;
    const bool trains = work->pass->spec.trains;
    wg_layer_gain(work, work->floats);
    if (trains) {
        entry->saved = wg_new_scratch(work, WG_FP32, (wg_extent){layer->in.h, layer->in.w, 2});
    }
    wg_step step = norm_step(work, trains ? "keep" : "apply");
    if (layer->norm == WG_LAYERNORM) {
        step.tensors[WG_NORM_BIAS] = wg_layer_bias(work, work->floats);
    }
    step.tensors[WG_NORM_OUT] = entry->raw = wg_new_scratch(work, work->floats, layer->in);
    wg_emit(work, &step);
    if (work->floats != work->pass->spec.type) {
        wg_note_layer(work, WG_FALLBACK_DTYPE, "norm fell back to %s", wg_dtype_name(work->floats));
    }
}

static int norm_backward(wg_lowering *work, int gradient) {
    const wg_layer *layer = work->layer;
    const wg_tape_entry *entry = work->entry;
    wg_step sums = wg_new_step(&wg_map_family, "norm-sums", work->floats,
                               "--op sums --rows %" PRId64 " --columns %" PRId64 " --affine %s",
                               wg_all_rows(work, layer->in), layer->in.c,
                               layer->norm == WG_RMSNORM ? "rms" : "layer");
    sums.tensors[WG_MAP_X] = entry->inputs[0];
    sums.tensors[WG_MAP_MOMENTS] = entry->saved;
    sums.tensors[WG_MAP_DY] = gradient;
    sums.tensors[WG_MAP_DGAIN] = wg_gradient_of(work, entry->gain);
    sums.tensors[WG_MAP_DBIAS] = wg_gradient_of(work, entry->bias);
    wg_emit(work, &sums);

    wg_step step = norm_step(work, "gradient");
    step.tensors[WG_NORM_DY] = gradient;
    step.tensors[WG_NORM_RESIDUAL] = wg_take_input_gradient(work);
    step.tensors[WG_NORM_OUT] = wg_new_scratch(work, work->floats, layer->in);
    wg_append(step.flags, sizeof step.flags, " --residual %d",
              step.tensors[WG_NORM_RESIDUAL] != WG_NO_TENSOR);
    wg_emit(work, &step);
    return step.tensors[WG_NORM_OUT];
}

/* ---- Pools ---- */

static const char *pool_kind(const wg_lowering *work) {
    if (work->layer->op == WG_LAYER_MAXPOOL) {
        return work->pass->spec.trains ? "indexed" : "max";
    }
    return work->layer->op == WG_LAYER_AVGPOOL ? "mean" : "sum";
}

/* Gives the layer's result or, backward, its input's gradient. Upsampling is a sum's backward pass.
 */
static int pool(wg_lowering *work, int from, bool backward) {
    const wg_layer *layer = work->layer;
    const wg_layer_cells *cells = &layer->cells;
    const wg_dtype type = wg_type_of(work, from);
    const bool grows = layer->op == WG_LAYER_UPSAMPLE;
    const wg_extent out = {layer->out.h, layer->out.w, layer->in.c};
    const wg_extent image = grows ? out : layer->in;
    const bool spreads = grows != backward;
    wg_step step = wg_new_step(
        &wg_pool_family, grows ? "upsample" : "pool", type,
        "--kind %s --backward %d --batch %" PRId64 " --c %" PRId64 " --h %" PRId64 " --w %" PRId64
        " --r %" PRId64 " --s %" PRId64 " --stride-h %" PRId64 " --stride-w %" PRId64
        " --pad-h %" PRId64 " --pad-w %" PRId64,
        pool_kind(work), spreads, work->pass->spec.batch, image.c, image.h, image.w,
        grows ? cells->stride_h : cells->r, grows ? cells->stride_w : cells->s, cells->stride_h,
        cells->stride_w, grows ? 0 : cells->pad_h, grows ? 0 : cells->pad_w);
    if (!backward && layer->op == WG_LAYER_MAXPOOL && work->pass->spec.trains) {
        work->entry->saved = wg_new_scratch(work, WG_INT8, out);
    }
    const int to = wg_new_scratch(work, type, backward ? layer->in : out);
    step.tensors[WG_POOL_IMAGE] = spreads ? to : from;
    step.tensors[WG_POOL_POOLED] = spreads ? from : to;
    step.tensors[WG_POOL_ARGMAX] = work->entry->saved;
    wg_emit(work, &step);
    return to;
}

/* ---- All of them ---- */

void wg_memory_bound_forward(wg_lowering *work) {
    const wg_layer *layer = work->layer;
    wg_tape_entry *entry = work->entry;
    if (layer->op == WG_LAYER_INPUT) {
        add_input_tensor(work);
        return;
    }
    const wg_dtype type = layer->op == WG_LAYER_NORM
                              ? work->floats
                              : wg_type_of(work, work->tape[layer->edges[0].layer].value);
    entry->raw = entry->inputs[0] = wg_gather_input(work, type);
    if (layer->op == WG_LAYER_NORM) {
        norm_forward(work);
    } else if (layer->op != WG_LAYER_POINTWISE) {
        entry->raw = pool(work, entry->inputs[0], false);
    }
    wg_epilogue_forward(work, WG_UNFUSED, type);
}

void wg_memory_bound_backward(wg_lowering *work, int gradient) {
    if (work->layer->op == WG_LAYER_NORM) {
        gradient = norm_backward(work, gradient);
    } else if (work->layer->op != WG_LAYER_POINTWISE) {
        gradient = pool(work, gradient, true);
    }
    wg_scatter_gradient(work, gradient);
}
