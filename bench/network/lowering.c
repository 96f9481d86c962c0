/* The order of a pass: forward through the layers and, in training, the losses, backward through
 * them, and the update. */
#include "bench/network/lowering.h"

#include "bench/network/placement.h"

#include <inttypes.h>
#include <stdlib.h>

/* A learning rate of 2^-24, so that thousands of passes leave the weights much as they began. */
enum { RATE_SHIFT = 24 };

static void forward(wg_lowering *work, int first, int end) {
    for (int i = first; i < end; i++) {
        wg_select_layer(work, i);
        if (work->layer->op <= WG_LAYER_LINEAR) {
            wg_matmul_forward(work);
        } else if (work->layer->op == WG_LAYER_ATTENTION) {
            wg_attention_forward(work);
        } else if (work->layer->op == WG_LAYER_MUL) {
            wg_mul_forward(work);
        } else {
            wg_memory_bound_forward(work);
        }
    }
}

static void backward(wg_lowering *work, int first, int end) {
    for (int i = end - 1; i >= first; i--) {
        wg_select_layer(work, i);
        if (work->layer->op == WG_LAYER_INPUT || work->entry->gradient == WG_NO_TENSOR) {
            continue;
        }
        const int gradient = wg_epilogue_backward(work);
        if (work->layer->op <= WG_LAYER_LINEAR) {
            wg_matmul_backward(work, gradient);
        } else if (work->layer->op == WG_LAYER_ATTENTION) {
            wg_attention_backward(work, gradient);
        } else if (work->layer->op == WG_LAYER_MUL) {
            wg_mul_backward(work, gradient);
        } else {
            wg_memory_bound_backward(work, gradient);
        }
    }
}

/* Whatever a network's true loss is, a cross entropy over each row of an output stands for it. */
static int add_loss(wg_lowering *work) {
    const wg_extent out = work->layer->out;
    wg_step step = wg_new_step(&wg_norm_family, "loss", work->floats,
                               "--op loss --rows %" PRId64 " --columns %" PRId64,
                               wg_all_rows(work, out), out.c);
    step.tensors[WG_NORM_X] = work->entry->value;
    step.tensors[WG_NORM_OUT] = work->entry->gradient = wg_new_scratch(work, work->floats, out);
    step.tensors[WG_NORM_MOMENTS] = wg_new_scratch(work, WG_FP32, (wg_extent){out.h, out.w, 1});
    wg_emit(work, &step);
    return step.tensors[WG_NORM_MOMENTS];
}

static void keep_results(wg_lowering *work) {
    wg_pass *pass = work->pass;
    for (int i = 0; i < pass->network->count; i++) {
        wg_select_layer(work, i);
        if (work->layer->last_reader == WG_NO_LAYER && work->layer->op != WG_LAYER_INPUT) {
            const int result = pass->spec.trains ? add_loss(work) : work->entry->value;
            wg_tensor *tensor = &pass->tensors.items[result];
            tensor->lifetime = tensor->lifetime == WG_SCRATCH ? WG_RESULT : tensor->lifetime;
        }
    }
}

/* ---- Recomputation ---- */

/* Each segment but the last runs forward again before its backward pass. The new tensors take the
 * old ones' places in the tape, so those die as soon as the first forward pass is done with them.
 */
static void backward_in_segments(wg_lowering *work) {
    const wg_network *network = work->pass->network;
    for (int end = network->count; end > 0;) {
        const int first = work->pass->spec.recomputes ? wg_segment_start(network, end) : 0;
        work->phase = WG_RECOMPUTE;
        forward(work, first, end < network->count ? end : first);
        work->phase = WG_BACKWARD;
        backward(work, first, end);
        end = first;
    }
}

/* ---- The update ---- */

static int add_state(wg_lowering *work, wg_dtype type, int64_t count) {
    return wg_add_tensor(work, (wg_tensor){type, count, .lifetime = WG_WEIGHTS});
}

/* Gives the tensor that holds the sum of the micro-batches' gradients. */
static int accumulate(wg_lowering *work, int64_t rows) {
    const int sum = add_state(work, work->floats, rows * WG_ADAM_COLUMNS);
    wg_step copy = wg_add_step(work, rows, WG_ADAM_COLUMNS, work->all_gradients, WG_NO_TENSOR, sum);
    wg_step add = wg_add_step(work, rows, WG_ADAM_COLUMNS, work->all_gradients, sum, sum);
    copy.op = add.op = "accumulate";
    copy.end_micro_batch = add.first_micro_batch = 1;
    wg_emit(work, &copy);
    wg_emit(work, &add);
    return sum;
}

static void update(wg_lowering *work) {
    const int64_t count = work->pass->tensors.items[work->all_weights].count;
    const int64_t rows = count / WG_ADAM_COLUMNS;
    const int64_t micro_batches = work->pass->spec.micro_batches;
    if (rows == 0) {
        return;
    }
    wg_select_layer(work, WG_NO_LAYER);
    work->phase = WG_UPDATE;
    wg_step step = wg_new_step(&wg_adam_family, "adam", work->floats,
                               "--rows %" PRId64 " --slowness %d", rows, RATE_SHIFT);
    int *tensors = step.tensors;
    tensors[WG_ADAM_GRADIENT] = micro_batches > 1 ? accumulate(work, rows) : work->all_gradients;
    tensors[WG_ADAM_MASTER] = tensors[WG_ADAM_NEW_MASTER] = work->all_masters;
    tensors[WG_ADAM_M] = tensors[WG_ADAM_NEW_M] = add_state(work, WG_FP32, count);
    tensors[WG_ADAM_SQRT_V] = tensors[WG_ADAM_NEW_SQRT_V] = add_state(work, WG_FP32, count);
    if (work->all_masters != work->all_weights) {
        tensors[WG_ADAM_WEIGHTS] = work->all_weights;
    }
    step.first_micro_batch = micro_batches - 1;
    wg_emit(work, &step);
}

static void lower(wg_lowering *work) {
    const bool trains = work->pass->spec.trains;
    if (trains) {
        const bool is_narrow = wg_dtype_size(work->floats) < sizeof(float);
        work->all_weights = add_state(work, work->floats, 0);
        work->all_gradients = add_state(work, work->floats, 0);
        work->all_masters = is_narrow ? add_state(work, WG_FP32, 0) : work->all_weights;
    }
    forward(work, 0, work->pass->network->count);
    keep_results(work);
    if (trains) {
        backward_in_segments(work);
        update(work);
    }
    work->pass->input = work->tape[0].value;
}

/* A pass that is mostly ours would be no baseline. */
static void check_side(wg_lowering *work) {
    const wg_pass *pass = work->pass;
    double lead = 0;
    for (size_t i = 0; i < pass->steps.count; i++) {
        const wg_step *step = &pass->steps.items[i];
        const bool is_own =
            !step->tuned || step->tuned->operation.variant->origin == pass->spec.side;
        lead += is_own ? step->flops : -step->flops;
    }
    if (work->status == WG_OK && lead < 0) {
        work->status = WG_SKIPPED;
        wg_refuse(&work->why, "the libraries take under half of its arithmetic: %s",
                  work->refusal.text);
    }
}

wg_status wg_build_pass(const wg_network *network, const wg_pass_spec *spec, wg_planner *planner,
                        wg_pass *pass, wg_reason *why) {
    *pass = (wg_pass){.network = network, .spec = *spec};
    pass->spec.micro_batches = spec->micro_batches > 0 ? spec->micro_batches : 1;
    pass->spec.tune = spec->tune > 0 && !spec->is_eager ? spec->tune : 1;
    wg_lowering work = {.pass = pass,
                        .planner = planner,
                        .tape = calloc((size_t)network->count, sizeof(wg_tape_entry)),
                        .floats = spec->type == WG_INT8 ? WG_FP16 : spec->type};
    wg_add_tensor(&work, (wg_tensor){.type = work.floats}); /* WG_NO_TENSOR */
    const bool can_start = work.tape && work.status == WG_OK;
    if (can_start) {
        lower(&work);
        check_side(&work);
    }
    free(work.tape);
    if (work.status == WG_OK && !(can_start && wg_place_tensors(pass))) {
        work.status = WG_FAILED;
        wg_refuse(&work.why, "the host is out of memory");
    }
    if (work.status == WG_OK && pass->steps.count == 0) {
        work.status = WG_SKIPPED;
        wg_refuse(&work.why, "its layers compute nothing");
    }
    *why = work.why;
    return work.status;
}
