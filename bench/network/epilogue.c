/* What follows a layer's operation: a bias or a batch norm, a residual and an activation. Whatever
 * the operation's kernel has not taken over is one `map` step, or in an eager pass one each. The
 * stages are recorded, and the backward pass undoes them last to first. */
#include "bench/network/lowering.h"
#include "kernels/common/host_family.h"

#include <inttypes.h>
#include <math.h>

enum { BIAS_KEY = 1, GAIN_KEY, MOMENTS_KEY };
enum { INT8_WEIGHT_SHIFT = 6 }; /* about the deviation of int8 weights */

static const double SMALL = 0.1; /* the deviation of biases and scales */

/* What the operation gives, before swiglu halves it. */
static wg_extent raw_extent(const wg_layer *layer) {
    wg_extent extent = layer->out;
    extent.c *= layer->act == WG_EPILOGUE_SWIGLU ? 2 : 1;
    return extent;
}

/* Inference folds a batch norm into the GEMM or convolution before it, unless it is eager. */
static wg_affine affine_of(const wg_lowering *work) {
    const wg_layer *layer = work->layer;
    const wg_pass_spec *spec = &work->pass->spec;
    if (layer->norm != WG_BATCHNORM) {
        return layer->has_bias ? WG_AFFINE_BIAS : WG_AFFINE_NONE;
    }
    const bool stays = spec->trains || spec->is_eager || layer->op > WG_LAYER_LINEAR;
    return stays ? WG_AFFINE_BATCH : WG_AFFINE_BIAS;
}

wg_epilogue_stage wg_stage_between(const wg_lowering *work, wg_fusion from, wg_fusion to) {
    const wg_layer *layer = work->layer;
    const wg_fusion adds = layer->residual == WG_RESIDUAL_AFTER ? WG_WITH_AFTER : WG_WITH_BEFORE;
    return (wg_epilogue_stage){
        .affine = from < WG_WITH_AFFINE && to >= WG_WITH_AFFINE ? affine_of(work) : WG_AFFINE_NONE,
        .act = from < WG_WITH_ACT && to >= WG_WITH_ACT ? layer->act : WG_EPILOGUE_NONE,
        .residual = from < adds && to >= adds ? layer->residual : WG_RESIDUAL_NONE};
}

/* It is zeros where a kernel's epilogue needs a bias that the layer lacks. */
int wg_layer_bias(wg_lowering *work, wg_dtype type) {
    const bool exists = work->layer->has_bias || work->layer->norm != WG_NO_NORM;
    const double deviation = ldexp(exists ? SMALL : 0, type == WG_INT8 ? WG_INT8_SHIFT : 0);
    return wg_weight(
        work, &work->entry->bias,
        (wg_tensor){type, raw_extent(work->layer).c, .deviation = deviation, .key = BIAS_KEY});
}

int wg_layer_gain(wg_lowering *work, wg_dtype type) {
    return wg_weight(work, &work->entry->gain,
                     (wg_tensor){type, raw_extent(work->layer).c, .mean = 1, .deviation = SMALL,
                                 .key = GAIN_KEY});
}

static const char *name_of(const wg_epilogue_stage *stage) {
    if (stage->affine == WG_AFFINE_BATCH) {
        return "batch-norm";
    }
    if (stage->act != WG_EPILOGUE_NONE) {
        return "activation";
    }
    if (stage->affine == WG_AFFINE_BIAS) {
        return "bias";
    }
    return stage->residual != WG_RESIDUAL_NONE ? "add" : "convert";
}

/* With the operands that the activation's argument is made of. */
static wg_step map_step(const wg_lowering *work, const char *op, const wg_epilogue_stage *stage,
                        wg_extent extent, wg_dtype type) {
    wg_step step = wg_new_step(
        &wg_map_family, name_of(stage), type,
        "--op %s --rows %" PRId64 " --columns %" PRId64 " --affine %s --act %s --residual %s", op,
        wg_all_rows(work, extent), extent.c, wg_affine_choices[stage->affine],
        wg_epilogue_choices[stage->act], wg_residual_choices[stage->residual]);
    step.tensors[WG_MAP_X] = stage->x;
    step.tensors[WG_MAP_MOMENTS] = stage->moments;
    step.tensors[WG_MAP_RESIDUAL] =
        stage->residual != WG_RESIDUAL_NONE ? stage->added : WG_NO_TENSOR;
    if (stage->affine != WG_AFFINE_NONE) {
        step.tensors[WG_MAP_BIAS] = work->entry->bias;
    }
    if (stage->affine == WG_AFFINE_BATCH) {
        step.tensors[WG_MAP_GAIN] = work->entry->gain;
    }
    return step;
}

/* ---- Types ---- */

/* An element's real value is its integer over 2^shift. Only the current layer has int32
 * accumulators. */
static int shift_of(const wg_lowering *work, wg_dtype type) {
    if (type == WG_INT32) {
        const double terms = (double)work->layer->in.c;
        return WG_INT8_SHIFT + INT8_WEIGHT_SHIFT + (int)ceil(log2(terms) / 2);
    }
    return type == WG_INT8 ? WG_INT8_SHIFT : 0;
}

int wg_shift_between(const wg_lowering *work, wg_dtype from, wg_dtype to) {
    return shift_of(work, from) - shift_of(work, to);
}

static int apply(wg_lowering *work, const wg_epilogue_stage *stage, wg_extent extent,
                 wg_dtype type) {
    const wg_dtype from = wg_type_of(work, stage->x);
    wg_step step = map_step(work, "apply", stage, extent, type);
    if (from != type) {
        wg_append(step.flags, sizeof step.flags, " --from %s --shift %d", wg_dtype_name(from),
                  wg_shift_between(work, from, type));
    }
    extent.c /= stage->act == WG_EPILOGUE_SWIGLU ? 2 : 1;
    step.tensors[WG_MAP_OUT] = wg_new_scratch(work, type, extent);
    wg_emit(work, &step);
    return step.tensors[WG_MAP_OUT];
}

int wg_convert(wg_lowering *work, int tensor, wg_extent extent, wg_dtype type) {
    return wg_type_of(work, tensor) == type
               ? tensor
               : apply(work, &(wg_epilogue_stage){.x = tensor}, extent, type);
}

int wg_value_as(wg_lowering *work, int layer, wg_dtype type) {
    wg_tape_entry *entry = &work->tape[layer];
    if (wg_type_of(work, entry->value) == type) {
        return entry->value;
    }
    if (entry->converted == WG_NO_TENSOR) {
        entry->converted =
            wg_convert(work, entry->value, work->pass->network->layers[layer].out, type);
    }
    return entry->converted;
}

/* ---- Forward ---- */

/* The batch's own in training; otherwise running ones, which are state. */
static int find_moments(wg_lowering *work, int x, wg_extent extent) {
    if (!work->pass->spec.trains) {
        return wg_add_tensor(work, (wg_tensor){WG_FP32, 2 * extent.c, WG_WEIGHTS, .deviation = 1,
                                               .key = wg_hash((uint64_t)work->index, MOMENTS_KEY)});
    }
    wg_step step = map_step(work, "moments", &(wg_epilogue_stage){.x = x}, extent, work->floats);
    step.op = "batch-moments";
    step.tensors[WG_MAP_MOMENTS] = wg_add_tensor(work, (wg_tensor){WG_FP32, .count = 2 * extent.c});
    wg_emit(work, &step);
    return step.tensors[WG_MAP_MOMENTS];
}

static bool is_empty(const wg_epilogue_stage *stage) {
    return stage->affine == WG_AFFINE_NONE && stage->act == WG_EPILOGUE_NONE &&
           stage->residual == WG_RESIDUAL_NONE;
}

static int run_stage(wg_lowering *work, wg_epilogue_stage stage, wg_extent extent, wg_dtype type) {
    if (stage.affine == WG_AFFINE_BATCH || stage.act == WG_EPILOGUE_SWIGLU) {
        stage.x = wg_convert(work, stage.x, extent, type);
    }
    if (stage.affine == WG_AFFINE_BATCH) {
        wg_layer_gain(work, type);
        stage.moments = find_moments(work, stage.x, extent);
    }
    if (stage.affine != WG_AFFINE_NONE) {
        wg_layer_bias(work, type);
    }
    if (stage.residual != WG_RESIDUAL_NONE) {
        stage.added = wg_read_residual(work, type);
    }
    work->entry->stages[work->entry->stage_count++] = stage;
    return apply(work, &stage, extent, type);
}

void wg_epilogue_forward(wg_lowering *work, wg_fusion done, wg_dtype type) {
    const wg_layer *layer = work->layer;
    wg_tape_entry *entry = work->entry;
    const bool is_gated = layer->act == WG_EPILOGUE_SWIGLU;
    if (type == WG_INT8 && (is_gated || affine_of(work) == WG_AFFINE_BATCH)) {
        type = work->floats;
    }
    int value = entry->raw;
    entry->stages[0] = wg_stage_between(work, WG_UNFUSED, done);
    entry->stage_count = 1;
    while (done < WG_WITH_AFTER) {
        const wg_fusion next = work->pass->spec.is_eager || is_gated ? done + 1 : WG_WITH_AFTER;
        wg_epilogue_stage stage = wg_stage_between(work, done, next);
        stage.x = value;
        if (!is_empty(&stage)) {
            value =
                run_stage(work, stage, done < WG_WITH_ACT ? raw_extent(layer) : layer->out, type);
        }
        done = next;
    }
    entry->value = wg_convert(work, value, layer->out, type);
    entry->converted = WG_NO_TENSOR;
}

/* ---- Backward ---- */

wg_step wg_add_step(const wg_lowering *work, int64_t rows, int64_t columns, int a, int b, int sum) {
    wg_step step = wg_new_step(&wg_map_family, "add", work->floats,
                               "--rows %" PRId64 " --columns %" PRId64 " --residual %s", rows,
                               columns, b != WG_NO_TENSOR ? "before" : "none");
    step.tensors[WG_MAP_X] = a;
    step.tensors[WG_MAP_RESIDUAL] = b;
    step.tensors[WG_MAP_OUT] = sum;
    return step;
}

void wg_accumulate_gradient(wg_lowering *work, int layer, int gradient) {
    const wg_layer *source = &work->pass->network->layers[layer];
    int *sum = &work->tape[layer].gradient;
    if (*sum != WG_NO_TENSOR && source->op != WG_LAYER_INPUT) {
        wg_step step = wg_add_step(work, wg_all_rows(work, source->out), source->out.c, *sum,
                                   gradient, wg_new_scratch(work, work->floats, source->out));
        wg_emit(work, &step);
        gradient = step.tensors[WG_MAP_OUT];
    }
    *sum = gradient;
}

static void sum_columns(wg_lowering *work, const wg_epilogue_stage *stage, int gradient) {
    wg_step step = map_step(work, "sums", stage, raw_extent(work->layer), work->floats);
    step.op = stage->affine == WG_AFFINE_BATCH ? "batch-sums" : "bias-sums";
    step.tensors[WG_MAP_DY] = gradient;
    step.tensors[WG_MAP_DBIAS] = wg_gradient_of(work, work->entry->bias);
    step.tensors[WG_MAP_DGAIN] = wg_gradient_of(work, step.tensors[WG_MAP_GAIN]);
    wg_emit(work, &step);
}

static int stage_backward(wg_lowering *work, wg_epilogue_stage stage, int gradient) {
    const wg_extent extent = raw_extent(work->layer);
    const bool normalises = stage.affine == WG_AFFINE_BATCH;
    if (stage.residual == WG_RESIDUAL_AFTER ||
        (stage.residual == WG_RESIDUAL_BEFORE && stage.act == WG_EPILOGUE_NONE)) {
        wg_residual_backward(work, gradient);
        stage.residual = WG_RESIDUAL_NONE;
    }
    if (normalises || stage.act != WG_EPILOGUE_NONE) {
        wg_step step = map_step(work, "gradient", &stage, extent, work->floats);
        step.tensors[WG_MAP_DY] = gradient;
        int inner = step.tensors[WG_MAP_OUT] = wg_new_scratch(work, work->floats, extent);
        if (normalises) {
            sum_columns(work, &stage, gradient);
            step.tensors[WG_MAP_DBIAS] = wg_gradient_of(work, work->entry->bias);
            step.tensors[WG_MAP_DGAIN] = wg_gradient_of(work, work->entry->gain);
        }
        if (normalises && stage.residual == WG_RESIDUAL_BEFORE) {
            inner = step.tensors[WG_MAP_DRESIDUAL] = wg_new_scratch(work, work->floats, extent);
        }
        wg_emit(work, &step);
        if (stage.residual == WG_RESIDUAL_BEFORE) {
            wg_residual_backward(work, inner);
        }
        gradient = step.tensors[WG_MAP_OUT];
    }
    if (stage.affine == WG_AFFINE_BIAS) {
        sum_columns(work, &(wg_epilogue_stage){.affine = WG_AFFINE_BIAS}, gradient);
    }
    return gradient;
}

int wg_epilogue_backward(wg_lowering *work) {
    int gradient = work->entry->gradient;
    for (int i = work->entry->stage_count - 1; i >= 0; i--) {
        gradient = stage_backward(work, work->entry->stages[i], gradient);
    }
    return gradient;
}
