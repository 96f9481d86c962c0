#include "kernels/conv/nchw/nchw.h"

#include "kernels/conv/geometry.h"
#include "kernels/conv/nchw/transpose.h"
#include "kernels/conv/staging.h"

#if WG_CUDA

/* With one pixel or one channel, the layouts are the same. */
static bool is_transposed(const wg_conv *conv, int operand) {
    const wg_conv_tensor sizes = wg_conv_tensor_of(conv, operand);
    const bool is_tensor =
        operand <= WG_CONV_Y || (operand == WG_CONV_RESIDUAL && conv->residual != WG_RESIDUAL_NONE);
    return conv->layout == WG_NCHW && is_tensor && sizes.pixels > 1 && sizes.channels > 1;
}

static bool transpose(const wg_conv *conv, bool is_output, const wg_buffers *outer,
                      const wg_buffers *inner, wg_reason *why) {
    for (int operand = 0; operand < WG_MAX_OPERANDS; operand++) {
        const wg_conv_tensor sizes = wg_conv_tensor_of(conv, operand);
        const wg_transpose params = {.from = (is_output ? inner : outer)->operands[operand],
                                     .to = (is_output ? outer : inner)->operands[operand],
                                     .element_bytes = (int)wg_dtype_size(conv->type),
                                     .matrices = sizes.items,
                                     .rows = is_output ? sizes.pixels : sizes.channels,
                                     .columns = is_output ? sizes.channels : sizes.pixels};
        if (is_transposed(conv, operand) && (operand == wg_conv_output(conv)) == is_output &&
            !wg_launch_transpose(&params, outer, why)) {
            return false;
        }
    }
    return true;
}

static wg_conv_staging as_nhwc(const wg_variant *nhwc, const wg_conv *conv) {
    wg_conv_staging staging = {.variant = nhwc,
                               .conv = *conv,
                               .copy = transpose,
                               .fallback = WG_FALLBACK_TRANSPOSE,
                               .copies = "transforms to and from nhwc"};
    staging.conv.layout = WG_NHWC;
    for (int operand = 0; operand < WG_MAX_OPERANDS; operand++) {
        staging.is_copied[operand] = is_transposed(conv, operand);
    }
    return staging;
}

bool wg_any_layout_configs(const wg_variant *nhwc, const wg_task *task, wg_configs *list,
                           wg_reason *why) {
    const wg_conv *conv = task->problem;
    const wg_conv_staging staging = as_nhwc(nhwc, conv);
    return conv->layout == WG_NHWC ? nhwc->configs(task, list, why)
                                   : wg_staged_configs(&staging, task, list, why);
}

bool wg_any_layout_plan(const wg_variant *nhwc, const wg_task *task, wg_plan *plan,
                        wg_reason *why) {
    const wg_conv_staging staging = as_nhwc(nhwc, task->problem);
    return wg_staged_plan(&staging, task, plan, why);
}

bool wg_any_layout_launch(const wg_variant *nhwc, const wg_task *task, const wg_plan *plan,
                          const wg_buffers *buffers, wg_reason *why) {
    const wg_conv_staging staging = as_nhwc(nhwc, task->problem);
    return wg_staged_launch(&staging, task, plan, buffers, why);
}

#endif
