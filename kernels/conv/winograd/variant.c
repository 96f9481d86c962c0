/* The `winograd` variant. A configuration's id is its number of split-K slices. */
#include "kernels/common/ranking.h"
#include "kernels/conv/dimension.h"
#include "kernels/conv/instances.h"
#include "kernels/conv/nchw/nchw.h"
#include "kernels/conv/split_k.h"
#include "kernels/conv/winograd/params.h"

#if WG_CUDA

enum { VECTOR = 4, MAX_SPLITS = 32, MAX_CONFIGS = 4, MAX_BLOCKS = INT32_MAX / MAX_SPLITS / 2 };

/* In a block's steps of WG_WINOGRAD_K channels. They only rank the autotuner's candidates. */
static const double BLOCK_OVERHEAD = 2, REDUCTION_OVERHEAD = 2, PARTIALS_A_STEP = 1e6;

static wg_winograd_params make_params(const wg_conv *conv, int64_t splits) {
    const bool is_dgrad = conv->pass == WG_CONV_DGRAD;
    wg_winograd_params params = {.is_dgrad = is_dgrad,
                                 .source_h = is_dgrad ? conv->p : conv->h,
                                 .source_w = is_dgrad ? conv->q : conv->w,
                                 .source_channels = is_dgrad ? conv->k : conv->c,
                                 .output_h = is_dgrad ? conv->h : conv->p,
                                 .output_w = is_dgrad ? conv->w : conv->q,
                                 .output_channels = is_dgrad ? conv->c : conv->k,
                                 .pad_h = is_dgrad ? 2 - conv->pad_h : conv->pad_h,
                                 .pad_w = is_dgrad ? 2 - conv->pad_w : conv->pad_w,
                                 .outputs = wg_conv_outputs(conv)};
    params.tiles_h = wg_make_divisor((int)wg_ceil_div(params.output_h, 2));
    params.tiles_w = wg_make_divisor((int)wg_ceil_div(params.output_w, 2));
    params.tiles = conv->batch * params.tiles_h.value * params.tiles_w.value;
    params.blocks_m = wg_make_divisor((int)wg_ceil_div(params.tiles, WG_WINOGRAD_M));
    params.blocks_n = wg_make_divisor((int)wg_ceil_div(params.output_channels, WG_WINOGRAD_N));
    params.split_channels =
        (int)wg_round_up(wg_ceil_div(params.source_channels, splits), WG_WINOGRAD_K);
    params.splits = (int)wg_ceil_div(params.source_channels, params.split_channels);
    return params;
}

static int64_t count_blocks(const wg_winograd_params *params) {
    return (int64_t)params->blocks_m.value * params->blocks_n.value * params->splits;
}

static double cost(const wg_winograd_params *params, const wg_device *device) {
    const double waves = (double)wg_ceil_div(count_blocks(params), device->sm_count);
    const double reduction =
        REDUCTION_OVERHEAD + params->splits * (double)params->outputs / PARTIALS_A_STEP;
    return waves * ((double)params->split_channels / WG_WINOGRAD_K + BLOCK_OVERHEAD) +
           (params->splits > 1 ? reduction : 0);
}

static bool accepts(const wg_conv *conv, const wg_device *device, wg_reason *why) {
    if (conv->type != WG_FP32 || conv->pass == WG_CONV_WGRAD || conv->groups > 1 || conv->r != 3 ||
        conv->s != 3 || conv->stride_h > 1 || conv->stride_w > 1 || conv->dil_h > 1 ||
        conv->dil_w > 1) {
        return wg_refuse(why,
                         "winograd takes fp32 fwd and dgrad of a dense 3x3 filter at stride 1");
    }
    const wg_winograd_params params = make_params(conv, 1);
    if (params.source_channels % WG_WINOGRAD_K != 0 || params.output_channels % VECTOR != 0) {
        return wg_refuse(
            why, "winograd takes input channels in multiples of %d, and output channels of %d",
            WG_WINOGRAD_K, VECTOR);
    }
    if (device->shared_bytes < WG_WINOGRAD_SHARED_BYTES) {
        return wg_refuse(why, "winograd needs %d KiB of shared memory a block",
                         WG_WINOGRAD_SHARED_BYTES >> 10);
    }
    return wg_has_small_images(conv, why) &&
           (count_blocks(&params) <= MAX_BLOCKS || wg_refuse(why, "the layer is too large"));
}

static bool configs(const wg_task *task, wg_configs *list, wg_reason *why) {
    const wg_conv *conv = task->problem;
    if (!accepts(conv, task->device, why)) {
        return false;
    }
    wg_ranking ranking = {.count = 0};
    for (int splits = 1; splits <= wg_min(wg_max(wg_max_splits(conv), 1), MAX_SPLITS); splits++) {
        const wg_winograd_params params = make_params(conv, splits);
        if (params.splits == splits) {
            wg_rank(&ranking, splits, cost(&params, task->device));
        }
    }
    for (size_t i = 0; i < ranking.count && i < MAX_CONFIGS; i++) {
        wg_add_config(list, ranking.ids[i], "f2x2-parts%d", (int)ranking.ids[i]);
    }
    return true;
}

static bool plan_layer(const wg_task *task, wg_plan *plan, wg_reason *why) {
    const wg_winograd_params params = make_params(task->problem, task->config->id);
    plan->tiles = count_blocks(&params);
    plan->waves = (double)plan->tiles / task->device->sm_count;
    plan->workspace_bytes = params.splits > 1 ? wg_partials_bytes(task->problem, params.splits) : 0;
    return wg_keep_params(plan, &params, sizeof params, why);
}

static bool launch(const wg_task *task, const wg_plan *plan, const wg_buffers *buffers,
                   wg_reason *why) {
    const wg_winograd_params *params = plan->state;
    return wg_launch_winograd(task->problem, params, buffers, why) &&
           (params->splits == 1 || wg_reduce_splits(task->problem, params->splits, buffers, why));
}

WG_DEFINE_CONV_VARIANT(wg_conv_winograd, configs, plan_layer, launch, .name = "winograd",
                       .summary = "fp32 3x3 filters by Winograd's F(2x2, 3x3), on the CUDA cores");

#endif
