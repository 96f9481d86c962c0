/* Convolutions and linear layers as steps of the `conv` and `gemm` families. A layer takes the
 * first kernel available: with as much fused as may be, then less; in its type, then in fp16; of
 * its side, then ours. */
#include "bench/network/lowering.h"
#include "harness/plan/cases.h"
#include "kernels/common/host_family.h"
#include "kernels/conv/conv.h"
#include "kernels/gemm/scaled.h"

#include <inttypes.h>
#include <math.h>

static const double INT8_WEIGHT_DEVIATION = 64;

/* The forward passes of both families number their operands alike. */
enum { X, W, Y, BIAS, RESIDUAL };
_Static_assert((int)WG_CONV_RESIDUAL == RESIDUAL && (int)WG_GEMM_RESIDUAL == RESIDUAL &&
                   (int)WG_CONV_Y == Y && (int)WG_GEMM_C == Y,
               "operands");

/* What the kernel pads both sides with. A copy of the input has the rest. */
static int64_t shared_pad(int64_t near, int64_t far) {
    return near < far ? near : far;
}

/* Makes that copy or, backward, crops its gradient. */
static int pad_unequally(wg_lowering *work, int tensor, bool backward) {
    const wg_layer *layer = work->layer;
    const wg_layer_cells *cells = &layer->cells;
    const int64_t top = cells->pad_h - shared_pad(cells->pad_h, cells->pad_bottom);
    const int64_t left = cells->pad_w - shared_pad(cells->pad_w, cells->pad_right);
    return backward ? wg_pad_image(work, tensor, wg_padded_input(layer), -top, -left, layer->in)
                    : wg_pad_image(work, tensor, layer->in, top, left, wg_padded_input(layer));
}

/* A transposed convolution is the dgrad of one from its output to its input, so that the two change
 * places in every pass. */
static wg_step conv_step(const wg_lowering *work, const char *op, wg_conv_pass pass,
                         wg_dtype type) {
    static const char *const passes[][WG_CONV_WGRAD + 1] = {{"fwd", "dgrad", "wgrad"},
                                                            {"dgrad", "fwd", "wgrad"}};
    const wg_layer *layer = work->layer;
    const wg_layer_cells *cells = &layer->cells;
    const wg_extent image = cells->transposed
                                ? (wg_extent){layer->out.h, layer->out.w, layer->outputs}
                                : wg_padded_input(layer);
    wg_step step = wg_new_step(&wg_conv_family, op, type,
                               "--batch %" PRId64 " --c %" PRId64 " --h %" PRId64 " --w %" PRId64
                               " --k %" PRId64 " --r %" PRId64 " --s %" PRId64 " --pass %s",
                               work->pass->spec.batch, image.c, image.h, image.w,
                               cells->transposed ? layer->in.c : layer->outputs, cells->r, cells->s,
                               passes[cells->transposed][pass]);
    const struct {
        const char *flag;
        int64_t value, usual;
    } others[] = {{"stride-h", cells->stride_h, 1},
                  {"stride-w", cells->stride_w, 1},
                  {"pad-h", shared_pad(cells->pad_h, cells->pad_bottom), 0},
                  {"pad-w", shared_pad(cells->pad_w, cells->pad_right), 0},
                  {"dil-h", cells->dil_h, 1},
                  {"dil-w", cells->dil_w, 1},
                  {"groups", cells->groups, 1}};
    for (size_t i = 0; i < WG_COUNT(others); i++) {
        if (others[i].value != others[i].usual) {
            wg_append(step.flags, sizeof step.flags, " --%s %" PRId64, others[i].flag,
                      others[i].value);
        }
    }
    return step;
}

static wg_step gemm_step(const char *op, wg_dtype type, const char *layout, int64_t m, int64_t n,
                         int64_t k) {
    return wg_new_step(&wg_gemm_family, op, type,
                       "--m %" PRId64 " --n %" PRId64 " --k %" PRId64 " --layout %s", m, n, k,
                       layout);
}

/* Takes the operands, or their gradients, by their parts in the layer's forward pass. */
static void emit_with(wg_lowering *work, wg_step step, int first, int second, int third) {
    const bool swaps = work->layer->cells.transposed != 0;
    step.tensors[X] = swaps ? third : first;
    step.tensors[W] = second;
    step.tensors[Y] = swaps ? first : third;
    wg_emit(work, &step);
}

/* ---- Forward ---- */

static wg_step with_epilogue(const wg_lowering *work, wg_step step, wg_fusion fusion) {
    const wg_epilogue_stage fused = wg_stage_between(work, WG_UNFUSED, fusion);
    if (fused.act != WG_EPILOGUE_NONE || fused.affine != WG_AFFINE_NONE) {
        wg_append(
            step.flags, sizeof step.flags, " --epilogue %s",
            wg_epilogue_choices[fused.act != WG_EPILOGUE_NONE ? fused.act : WG_EPILOGUE_BIAS]);
    }
    if (fused.residual != WG_RESIDUAL_NONE) {
        wg_append(step.flags, sizeof step.flags, " --residual %s",
                  wg_residual_choices[fused.residual]);
    }
    return step;
}

static wg_step forward_step(const wg_lowering *work, wg_dtype type, wg_fusion fusion) {
    const wg_layer *layer = work->layer;
    const wg_step step = layer->op == WG_LAYER_CONV
                             ? conv_step(work, layer->cells.transposed ? "conv-transpose" : "conv",
                                         WG_CONV_FWD, type)
                             : gemm_step("gemm", type, "nt", wg_all_rows(work, layer->in),
                                         layer->outputs, layer->in.c);
    return with_epilogue(work, step, fusion);
}

/* Training keeps the activation's argument. A plain framework fuses only a linear layer's bias.
 * dgrad has no epilogue. */
static wg_fusion max_fusion(const wg_lowering *work, wg_dtype type) {
    const wg_pass_spec *spec = &work->pass->spec;
    const bool is_linear = work->layer->op == WG_LAYER_LINEAR;
    const bool is_gated = work->layer->act == WG_EPILOGUE_SWIGLU;
    if (wg_stage_between(work, WG_UNFUSED, WG_WITH_AFFINE).affine == WG_AFFINE_BATCH ||
        (type == WG_INT8 && (is_linear || is_gated)) || work->layer->cells.transposed) {
        return WG_UNFUSED;
    }
    if (spec->is_eager) {
        return is_linear ? WG_WITH_AFFINE : WG_UNFUSED;
    }
    return spec->trains || (is_gated && !is_linear) ? WG_WITH_BEFORE : WG_WITH_AFTER;
}

typedef struct {
    wg_step step;
    wg_fusion fusion;
} fused_step;

static bool find_fusion(wg_lowering *work, wg_origin side, wg_dtype type, fused_step *found) {
    for (int fusion = (int)max_fusion(work, type); fusion >= WG_UNFUSED; fusion--) {
        *found = (fused_step){forward_step(work, type, (wg_fusion)fusion), (wg_fusion)fusion};
        if (wg_choose_step_kernel(work, &found->step, side)) {
            if (fusion < (int)max_fusion(work, type)) {
                wg_note_layer(work, 0, "%s left part of its epilogue to another kernel",
                              found->step.op);
            }
            return true;
        }
    }
    return false;
}

/* What the layer gives once its epilogue is done. */
static wg_dtype result_type(const wg_lowering *work, wg_dtype type) {
    const bool widens = type == WG_INT8 && work->layer->op == WG_LAYER_LINEAR &&
                        wg_is_read_as_floats(work->pass->network, work->index);
    return widens ? work->floats : type;
}

/* cuBLASLt's int8 GEMM has no epilogue, but ours can scale its accumulators and go on. */
static bool find_scaled_gemm(wg_lowering *work, fused_step *found) {
    const wg_layer *layer = work->layer;
    const wg_pass_spec *spec = &work->pass->spec;
    if (spec->side != WG_OURS || spec->type != WG_INT8 || layer->op != WG_LAYER_LINEAR ||
        max_fusion(work, work->floats) != WG_WITH_AFTER) {
        return false;
    }
    const wg_dtype out = result_type(work, WG_INT8);
    const wg_step step =
        wg_new_step(&wg_scaled_gemm_family, "gemm", WG_INT8,
                    "--m %" PRId64 " --n %" PRId64 " --k %" PRId64 " --out %s --shift %d",
                    wg_all_rows(work, layer->in), layer->outputs, layer->in.c, wg_dtype_name(out),
                    wg_shift_between(work, WG_INT32, out));
    *found = (fused_step){with_epilogue(work, step, WG_WITH_AFTER), WG_WITH_AFTER};
    wg_case point;
    return wg_parse_case(step.family, found->step.flags, &point, &(wg_reason){""}) &&
           wg_choose_step_kernel(work, &found->step, WG_OURS);
}

static bool find_type(wg_lowering *work, wg_origin side, fused_step *found) {
    const wg_dtype type = work->pass->spec.type;
    const bool has_kernels = type == work->floats || !work->layer->cells.transposed;
    if (has_kernels && find_fusion(work, side, type, found)) {
        return true;
    }
    if (type == work->floats || !find_fusion(work, side, work->floats, found)) {
        return false;
    }
    wg_note_floats(work, found->step.op);
    return true;
}

/* Where there is none, the step is left for wg_emit to refuse. */
static fused_step choose_forward_step(wg_lowering *work) {
    fused_step found;
    if (!find_scaled_gemm(work, &found) && !find_type(work, work->pass->spec.side, &found) &&
        work->pass->spec.side == WG_VENDOR) {
        const wg_reason refusal = work->why;
        if (find_type(work, WG_OURS, &found)) {
            wg_note_fallback_to_ours(work, &found.step, &refusal);
        }
    }
    return found;
}

/* Their deviation keeps activations near 1, so that no type overflows or fades to zeros. */
static int weights_of(wg_lowering *work, wg_dtype type) {
    const wg_layer *layer = work->layer;
    const wg_layer_cells *cells = &layer->cells;
    const int64_t terms = layer->op == WG_LAYER_CONV
                              ? layer->in.c / cells->groups * cells->r * cells->s
                              : layer->in.c;
    const bool halves = layer->act != WG_EPILOGUE_NONE && layer->act != WG_EPILOGUE_SWIGLU &&
                        layer->residual == WG_RESIDUAL_NONE;
    const double spread = cells->transposed ? (double)(cells->stride_h * cells->stride_w) : 1;
    const double deviation =
        type == WG_INT8 ? INT8_WEIGHT_DEVIATION : sqrt((halves ? 2 : 1) * spread / (double)terms);
    return wg_weight(work, &work->entry->weights,
                     (wg_tensor){type, layer->outputs * terms, .deviation = deviation});
}

void wg_matmul_forward(wg_lowering *work) {
    const wg_layer *layer = work->layer;
    fused_step found = choose_forward_step(work);
    const wg_dtype type = found.step.type;
    const wg_epilogue_stage fused = wg_stage_between(work, WG_UNFUSED, found.fusion);
    const bool gives_int32 = type == WG_INT8 && found.step.family == &wg_gemm_family;
    const wg_dtype out = result_type(work, type);
    int *tensors = found.step.tensors;
    work->entry->inputs[0] = pad_unequally(work, wg_gather_input(work, type), false);
    const int weights = weights_of(work, type);
    if (fused.act != WG_EPILOGUE_NONE || fused.affine != WG_AFFINE_NONE) {
        tensors[BIAS] = wg_layer_bias(work, out);
    }
    if (fused.residual != WG_RESIDUAL_NONE) {
        tensors[RESIDUAL] = wg_read_residual(work, out);
    }
    wg_extent extent = layer->out;
    extent.c = fused.act == WG_EPILOGUE_SWIGLU ? layer->out.c : layer->outputs;
    work->entry->raw = wg_new_scratch(work, gives_int32 ? WG_INT32 : out, extent);
    emit_with(work, found.step, work->entry->inputs[0], weights, work->entry->raw);
    wg_epilogue_forward(work, found.fusion, out);
}

/* ---- Backward ---- */

void wg_matmul_backward(wg_lowering *work, int gradient) {
    const wg_layer *layer = work->layer;
    const wg_dtype type = work->floats;
    const int64_t rows = wg_all_rows(work, layer->in);
    const int x = work->entry->inputs[0], weights = work->entry->weights;
    const bool is_conv = layer->op == WG_LAYER_CONV;
    if (is_conv) {
        emit_with(work, conv_step(work, "wgrad", WG_CONV_WGRAD, type), x,
                  wg_gradient_of(work, weights), gradient);
    } else {
        emit_with(work, gemm_step("gemm-wgrad", type, "tn", layer->outputs, layer->in.c, rows),
                  gradient, x, wg_gradient_of(work, weights));
    }
    if (!wg_wants_input_gradient(work)) {
        return;
    }
    const int dx = wg_new_scratch(work, type, wg_padded_input(layer));
    if (is_conv) {
        emit_with(work, conv_step(work, "dgrad", WG_CONV_DGRAD, type), dx, weights, gradient);
    } else {
        wg_step step = gemm_step("gemm-dgrad", type, "nn", rows, layer->in.c, layer->outputs);
        step.tensors[RESIDUAL] = wg_take_input_gradient(work);
        if (step.tensors[RESIDUAL] != WG_NO_TENSOR) {
            wg_append(step.flags, sizeof step.flags, " --residual before");
        }
        emit_with(work, step, gradient, weights, dx);
    }
    wg_scatter_gradient(work, pad_unequally(work, dx, true));
}
