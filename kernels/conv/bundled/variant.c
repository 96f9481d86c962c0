/* The `bundled` variant: narrow groups are joined into wider ones with block-diagonal weights, so
 * that `halo` loads and stores whole cache lines, and fills its tiles. */
#include "kernels/conv/bundled/params.h"

#include "kernels/common/matmul.h"
#include "kernels/conv/geometry.h"
#include "kernels/conv/nchw/nchw.h"
#include "kernels/conv/staging.h"

#if WG_CUDA

enum { TF32_CHANNELS = 32, INT8_CHANNELS = 64, MAX_WEIGHTS = 1 << 24 };

/* The most that divide the groups, and come to whole vectors; or 1. */
static int groups_in_bundle(const wg_conv *conv) {
    const int64_t c = conv->c / conv->groups;
    const int64_t k = conv->k / conv->groups;
    const int widest = conv->type == WG_INT8 ? INT8_CHANNELS : TF32_CHANNELS;
    for (int count = (int)(widest / wg_max(c, k)); count > 1; count--) {
        if (conv->groups % count == 0 &&
            wg_is_vector_spaced(conv->type, count * c | count * k, 0, 1)) {
            return count;
        }
    }
    return 1;
}

static bool copy(const wg_conv *conv, bool is_output, const wg_buffers *outer,
                 const wg_buffers *inner, wg_reason *why) {
    const int count = groups_in_bundle(conv);
    const wg_bundling bundling = {
        .weights = outer->operands[WG_CONV_W],
        .bundled = inner->operands[WG_CONV_W],
        .elements = (int)wg_conv_strides_of(conv, WG_CONV_W).item * conv->k * count,
        .channels = wg_make_divisor(conv->c / conv->groups),
        .groups = wg_make_divisor(count),
        .rows = wg_make_divisor(conv->k / conv->groups * conv->r * conv->s),
        .is_gradient = conv->pass == WG_CONV_WGRAD};
    return is_output != bundling.is_gradient ||
           wg_launch_bundling(&bundling, (int)wg_dtype_size(conv->type), outer, why);
}

static wg_conv_staging stage(const wg_conv *conv) {
    wg_conv_staging staging = {.variant = &wg_conv_halo,
                               .conv = *conv,
                               .is_copied = {[WG_CONV_W] = true},
                               .copy = copy,
                               .fallback = WG_FALLBACK_REPACK,
                               .copies = "a block-diagonal copy of the filters"};
    staging.conv.groups /= groups_in_bundle(conv);
    return staging;
}

static bool configs(const wg_task *task, wg_configs *list, wg_reason *why) {
    const wg_conv *conv = task->problem;
    if ((conv->type != WG_TF32 && conv->type != WG_INT8) || groups_in_bundle(conv) == 1) {
        return wg_refuse(why,
                         "bundled takes groups of which several come to whole vectors, of up to %d "
                         "channels in tf32 or %d in int8",
                         TF32_CHANNELS, INT8_CHANNELS);
    }
    if (wg_conv_strides_of(conv, WG_CONV_W).item * conv->k > MAX_WEIGHTS) {
        return wg_refuse(why, "the layer is too large");
    }
    const wg_conv_staging staging = stage(conv);
    return wg_staged_configs(&staging, task, list, why);
}

static bool plan_layer(const wg_task *task, wg_plan *plan, wg_reason *why) {
    const wg_conv_staging staging = stage(task->problem);
    return wg_staged_plan(&staging, task, plan, why);
}

static bool launch(const wg_task *task, const wg_plan *plan, const wg_buffers *buffers,
                   wg_reason *why) {
    const wg_conv_staging staging = stage(task->problem);
    return wg_staged_launch(&staging, task, plan, buffers, why);
}

WG_DEFINE_CONV_VARIANT(wg_conv_bundled, configs, plan_layer, launch, .name = "bundled",
                       .summary = "narrow groups in tf32 and int8, joined into wider ones for halo",
                       .min_capability = 90);

#endif
