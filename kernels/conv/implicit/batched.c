/* The `batched` variant: a 1x1 filter on NCHW is a GEMM for each image, which GEMM's pipelines take
 * as it lies. fwd and dgrad share the weights. wgrad makes partial sums, one for each image. */
#include "kernels/common/mma_types.h"
#include "kernels/conv/dimension.h"
#include "kernels/conv/split_k.h"
#include "kernels/conv/staging.h"
#include "kernels/gemm/engine.h"

#if WG_CUDA

/* wgmma transposes only 16-bit operands, and only wgrad needs no transpose. */
static const wg_engine *engine_for(const wg_task *task) {
    const wg_conv *conv = task->problem;
    const int capability = task->device->capability;
    if (conv->type == WG_FP32 || capability < wg_conv_mma.min_capability ||
        !wg_has_mma_type(task->device, conv->type, &(wg_reason){""})) {
        return &wg_tiled_engine;
    }
    return capability == wg_conv_hopper.min_capability &&
                   (conv->type != WG_TF32 || conv->pass == WG_CONV_WGRAD)
               ? &wg_hopper_engine
               : &wg_mma_engine;
}

static bool has_partials(const wg_conv *conv) {
    return conv->pass == WG_CONV_WGRAD && conv->batch > 1;
}

/* They begin the workspace, and the engine has the rest. */
static size_t partial_bytes(const wg_conv *conv) {
    return has_partials(conv) ? (size_t)wg_round_up((int64_t)wg_partials_bytes(conv, conv->batch),
                                                    WG_OPERAND_ALIGNMENT)
                              : 0;
}

static wg_matrix images_of(const wg_conv *conv, int operand, const wg_buffers *buffers) {
    const wg_conv_strides strides = wg_conv_strides_of(conv, operand);
    return (wg_matrix){buffers->operands[operand], strides.channel, strides.item,
                       .k_major = conv->pass == WG_CONV_WGRAD};
}

static wg_matmuls lower(const wg_conv *conv, const wg_buffers *buffers) {
    const bool is_forward = conv->pass == WG_CONV_FWD;
    const int pixels = conv->h * conv->w;
    wg_matmul matmul = {.k = is_forward ? conv->c : conv->k,
                        .matrices = conv->batch,
                        .type = conv->type,
                        .a = {buffers->operands[WG_CONV_W], conv->c, 0, .k_major = is_forward},
                        .b = images_of(conv, wg_conv_source(conv), buffers),
                        .out = {.data = buffers->operands[wg_conv_output(conv)],
                                .residual = buffers->operands[WG_CONV_RESIDUAL],
                                .rows = conv->pass == WG_CONV_DGRAD ? conv->c : conv->k,
                                .columns = pixels,
                                .type = conv->type,
                                .residual_mode = conv->residual}};
    wg_matmul_names names = {"c", "h * w", "c", "the filters",
                             is_forward ? "the images" : "the gradients"};
    if (conv->pass == WG_CONV_WGRAD) {
        matmul.k = pixels;
        matmul.a = images_of(conv, WG_CONV_Y, buffers);
        matmul.out.columns = conv->c;
        names = (wg_matmul_names){"k", "c", "h * w", "the gradients", "the images"};
    }
    if (has_partials(conv)) {
        matmul.out.data = buffers->workspace;
        matmul.out.type = WG_FP32;
    }
    matmul.out.pitch = matmul.out.columns;
    matmul.out.stride = matmul.out.rows * matmul.out.pitch;
    return (wg_matmuls){.parts = {matmul}, .count = 1, .groups = 1, .names = names};
}

static bool engine_configs(const wg_task *task, wg_configs *list, wg_reason *why) {
    const wg_matmuls matmuls = lower(task->problem, &(wg_buffers){0});
    return wg_engine_configs(engine_for(task), &matmuls, task->device, list, why);
}

static bool plan_layer(const wg_task *task, wg_plan *plan, wg_reason *why) {
    (void)why;
    const wg_matmuls matmuls = lower(task->problem, &(wg_buffers){0});
    wg_engine_plan(engine_for(task), &matmuls, task, plan);
    plan->workspace_bytes += partial_bytes(task->problem);
    return true;
}

/* GEMM's bias runs along a row, which here is a channel. */
static bool configs(const wg_task *task, wg_configs *list, wg_reason *why) {
    static const wg_variant ENGINE = {.configs = engine_configs, .plan = plan_layer};
    const wg_conv *conv = task->problem;
    if (conv->layout != WG_NCHW || !wg_is_pointwise(conv) || conv->groups > 1 ||
        conv->h * conv->w == 1 || conv->type == WG_INT8 || conv->epilogue != WG_EPILOGUE_NONE) {
        return wg_refuse(why, "batched takes a dense 1x1 filter on nchw images of several pixels, "
                              "without a stride, padding, epilogue or int8");
    }
    if (has_partials(conv) && conv->batch > wg_max_splits(conv)) {
        return wg_refuse(why, "a partial sum for each image would take too much workspace");
    }
    const wg_conv_staging within_limit = {.variant = &ENGINE, .conv = *conv, .copies = "repacking"};
    return wg_staged_configs(&within_limit, task, list, why);
}

static bool launch(const wg_task *task, const wg_plan *plan, const wg_buffers *buffers,
                   wg_reason *why) {
    const wg_conv *conv = task->problem;
    const wg_matmuls matmuls = lower(conv, buffers);
    const size_t partials = partial_bytes(conv);
    wg_buffers rest = *buffers;
    rest.workspace =
        plan->workspace_bytes > partials ? (char *)buffers->workspace + partials : NULL;
    return wg_engine_launch(engine_for(task), &matmuls, task, &rest, why) &&
           (partials == 0 || wg_reduce_splits(conv, conv->batch, buffers, why));
}

const wg_variant wg_conv_batched = {.name = "batched",
                                    .summary = "1x1 layers on nchw as it lies: a GEMM an image",
                                    .origin = WG_OURS,
                                    .configs = configs,
                                    .plan = plan_layer,
                                    .launch = launch};

#endif
