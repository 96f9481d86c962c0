/* Inputs, norms, pools, copies and pointwise layers as steps. */
#include "bench/network/lowering.h"

#include <inttypes.h>
#include <math.h>

/* From here on, a global pool is too long for the one thread that the pool kernel gives a window.
 */
enum { MIN_SPLIT_POOL = 128 };

static bool is_split_pool(const wg_layer *layer) {
    return layer->op == WG_LAYER_AVGPOOL && layer->is_global &&
           wg_rows_of(layer->in) >= MIN_SPLIT_POOL;
}

static bool needs_floats(const wg_layer *layer) {
    return layer->op == WG_LAYER_NORM || layer->op == WG_LAYER_ATTENTION ||
           layer->op == WG_LAYER_MUL || layer->cells.transposed || is_split_pool(layer);
}

bool wg_is_read_as_floats(const wg_network *network, int layer) {
    const int last = network->layers[layer].last_reader;
    bool wants_floats = last == WG_NO_LAYER;
    for (int i = layer + 1; i <= last; i++) {
        const wg_layer *reader = &network->layers[i];
        wants_floats |= reader->added == layer && reader->op != WG_LAYER_CONV;
        for (int edge = 0; edge < reader->edge_count; edge++) {
            wants_floats |= reader->edges[edge].layer == layer && needs_floats(reader);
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
    wg_note_floats(work, "norm");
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

/* ---- Group norms ---- */

static wg_step group_norm_step(const wg_lowering *work, const char *name, const char *op) {
    const wg_layer *layer = work->layer;
    wg_step step = wg_new_step(
        &wg_group_norm_family, name, work->floats,
        "--op %s --batch %" PRId64 " --rows %" PRId64 " --columns %" PRId64 " --groups %" PRId64,
        op, work->pass->spec.batch, wg_rows_of(layer->in), layer->in.c, layer->cells.groups);
    step.tensors[WG_GROUP_X] = work->entry->inputs[0];
    step.tensors[WG_GROUP_MOMENTS] = work->entry->saved;
    return step;
}

static int new_group_figures(wg_lowering *work) {
    return wg_new_scratch(work, WG_FP32, (wg_extent){1, 2, work->layer->cells.groups});
}

static void group_norm_forward(wg_lowering *work) {
    work->entry->saved = new_group_figures(work);
    wg_step moments = group_norm_step(work, "group-moments", "moments");
    wg_emit(work, &moments);
    wg_step step = group_norm_step(work, "group-norm", "apply");
    step.tensors[WG_GROUP_GAIN] = wg_layer_gain(work, work->floats);
    step.tensors[WG_GROUP_BIAS] = wg_layer_bias(work, work->floats);
    step.tensors[WG_GROUP_OUT] = work->entry->raw =
        wg_new_scratch(work, work->floats, work->layer->in);
    wg_emit(work, &step);
    wg_note_floats(work, "norm");
}

static int group_norm_backward(wg_lowering *work, int gradient) {
    wg_step sums = group_norm_step(work, "group-sums", "sums");
    wg_step step = group_norm_step(work, "group-norm", "gradient");
    step.tensors[WG_GROUP_DY] = sums.tensors[WG_GROUP_DY] = gradient;
    step.tensors[WG_GROUP_GAIN] = sums.tensors[WG_GROUP_GAIN] = work->entry->gain;
    step.tensors[WG_GROUP_SUMS] = sums.tensors[WG_GROUP_SUMS] = new_group_figures(work);
    sums.tensors[WG_GROUP_DGAIN] = wg_gradient_of(work, work->entry->gain);
    sums.tensors[WG_GROUP_DBIAS] = wg_gradient_of(work, work->entry->bias);
    step.tensors[WG_GROUP_OUT] = wg_new_scratch(work, work->floats, work->layer->in);
    wg_emit(work, &sums);
    wg_emit(work, &step);
    return step.tensors[WG_GROUP_OUT];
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
    if (cells->pad_bottom != cells->pad_h || cells->pad_right != cells->pad_w) {
        wg_append(step.flags, sizeof step.flags, " --pad-bottom %" PRId64 " --pad-right %" PRId64,
                  cells->pad_bottom, cells->pad_right);
    }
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

/* ---- Copies ---- */

/* The gradient goes through the inverse permutation. */
static int permute(wg_lowering *work, int from, bool backward) {
    const wg_permute_spec *permutation = &work->layer->permutation;
    const wg_extent extent = work->layer->in;
    int64_t sizes[WG_PERMUTE_RANK] = {0}, stride = 1;
    int places[WG_PERMUTE_RANK] = {0}; /* in the result, of each of the source's dimensions */
    for (int i = 0; i < permutation->rank; i++) {
        const int other = (int)permutation->order[i];
        places[backward ? i : other] = backward ? other : i;
        sizes[i] = permutation->dims[backward ? i : other];
    }
    wg_step step =
        wg_new_step(&wg_permute_family, "permute", wg_type_of(work, from), "--rows %" PRId64,
                    wg_all_rows(work, extent) * extent.c / wg_block_size(permutation));
    for (int i = permutation->rank - 1; i >= 0; i--) {
        const int place = WG_PERMUTE_RANK - permutation->rank + places[i];
        wg_append(step.flags, sizeof step.flags, " --size%d %" PRId64 " --stride%d %" PRId64, place,
                  sizes[places[i]], place, stride);
        stride *= sizes[places[i]];
    }
    step.tensors[WG_PERMUTE_X] = from;
    step.tensors[WG_PERMUTE_OUT] = wg_new_scratch(work, step.type, extent);
    wg_emit(work, &step);
    return step.tensors[WG_PERMUTE_OUT];
}

/* Padding and cropping are each other's gradients. */
static int move_border(wg_lowering *work, int from, bool backward) {
    const wg_layer *layer = work->layer;
    const wg_extent out = {layer->out.h, layer->out.w, layer->in.c};
    const int64_t sign = (layer->op == WG_LAYER_PAD) != backward ? 1 : -1;
    return wg_pad_image(work, from, backward ? out : layer->in, sign * layer->cells.pad_h,
                        sign * layer->cells.pad_w, backward ? layer->in : out);
}

/* ---- All of them ---- */

/* The layers that have no weights. */
static int pool_or_copy(wg_lowering *work, int from, bool backward) {
    switch (work->layer->op) {
    case WG_LAYER_POINTWISE:
    case WG_LAYER_RESHAPE:
        return from;
    case WG_LAYER_PAD:
    case WG_LAYER_CROP:
        return move_border(work, from, backward);
    case WG_LAYER_PERMUTE:
        return permute(work, from, backward);
    default:
        return !backward && is_split_pool(work->layer)
                   ? wg_reduce_rows(work, "mean", from, work->layer->in)
                   : pool(work, from, backward);
    }
}

void wg_memory_bound_forward(wg_lowering *work) {
    const wg_layer *layer = work->layer;
    wg_tape_entry *entry = work->entry;
    if (layer->op == WG_LAYER_INPUT) {
        add_input_tensor(work);
        return;
    }
    const wg_dtype type = needs_floats(layer)
                              ? work->floats
                              : wg_type_of(work, work->tape[layer->edges[0].layer].value);
    entry->inputs[0] = wg_gather_input(work, type);
    if (layer->norm == WG_GROUPNORM) {
        group_norm_forward(work);
    } else if (layer->op == WG_LAYER_NORM) {
        norm_forward(work);
    } else {
        entry->raw = pool_or_copy(work, entry->inputs[0], false);
    }
    wg_epilogue_forward(work, WG_UNFUSED, type);
}

void wg_memory_bound_backward(wg_lowering *work, int gradient) {
    if (work->layer->norm == WG_GROUPNORM) {
        gradient = group_norm_backward(work, gradient);
    } else if (work->layer->op == WG_LAYER_NORM) {
        gradient = norm_backward(work, gradient);
    } else {
        gradient = pool_or_copy(work, gradient, true);
    }
    wg_scatter_gradient(work, gradient);
}
