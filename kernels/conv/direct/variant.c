/* The `direct` variant: which layers it takes, and its tiles. A configuration's id is its kernel.
 */
#include "kernels/conv/direct/params.h"

#include "kernels/common/ranking.h"

#if WG_CUDA

enum { MAX_SHARED_BYTES = 48 << 10, MAX_CHUNKS = 16, MAX_ELEMENTS = 1 << 30 };
enum { MIN_VECTORIZED_INPUTS = 16, BLOCKS_PER_SM = 16 };

static bool accepts(const wg_conv *conv, wg_reason *why) {
    if (conv->pass == WG_CONV_WGRAD || conv->type == WG_INT8) {
        return wg_refuse(why, "direct takes fwd and dgrad, and no int8");
    }
    /* Windows reach past the source by up to its padding, or in dgrad the filter's span. */
    const double pixels = (conv->h + 2.0 * conv->pad_h + conv->stride_h) *
                          (conv->w + 2.0 * conv->pad_w + conv->stride_w);
    return (pixels * conv->batch * (double)wg_max(conv->c, conv->k) <= MAX_ELEMENTS &&
            wg_conv_strides_of(conv, WG_CONV_W).item * conv->k <= MAX_ELEMENTS) ||
           wg_refuse(why, "direct takes padded operands of up to 2^30 elements");
}

static wg_image_steps steps_of(const wg_conv *conv, int operand) {
    const wg_conv_strides strides = wg_conv_strides_of(conv, operand);
    return (wg_image_steps){(int)strides.item, (int)strides.pixel, (int)strides.channel};
}

/* All that does not depend on the kernel. */
static bool describe(const wg_conv *conv, wg_direct_params *params, wg_reason *why) {
    const bool is_dgrad = conv->pass == WG_CONV_DGRAD;
    const wg_image_steps filters = steps_of(conv, WG_CONV_W);
    *params = (wg_direct_params){
        .source = steps_of(conv, wg_conv_source(conv)),
        .output = steps_of(conv, wg_conv_output(conv)),
        .weights = {.group = conv->k / conv->groups * filters.image,
                    .output = is_dgrad ? filters.channel : filters.image,
                    .input = is_dgrad ? filters.image : filters.channel,
                    .row = conv->s * filters.pixel,
                    .column = filters.pixel},
        .inputs = wg_make_divisor((is_dgrad ? conv->k : conv->c) / conv->groups),
        .outputs = wg_make_divisor((is_dgrad ? conv->c : conv->k) / conv->groups),
        .groups = wg_make_divisor(conv->groups)};
    if (!wg_make_conv_dims(conv, &params->dim_h, &params->dim_w, why)) {
        return false;
    }
    params->phases_h = wg_make_divisor(params->dim_h.phases);
    params->phases_w = wg_make_divisor(params->dim_w.phases);
    params->phase_rows = wg_make_divisor(wg_phase_outputs(&params->dim_h));
    params->phase_columns = wg_make_divisor(wg_phase_outputs(&params->dim_w));
    params->windows = conv->batch * params->phase_rows.value * params->phase_columns.value;
    params->is_column = conv->layout == WG_NCHW && params->inputs.value == 1 &&
                        (params->outputs.value == 1 || wg_dtype_size(conv->type) < sizeof(float));
    return true;
}

static bool suits_filter(const wg_conv_dim *dim, wg_column_filter filter) {
    return dim->phases == 1 && dim->dilation == 1 && dim->max_taps == filter.side &&
           dim->stride == filter.stride;
}

static bool lay_out_columns(const wg_conv *conv, wg_direct_params *params) {
    params->strips = wg_make_divisor((int)wg_ceil_div(params->dim_h.outputs, WG_COLUMN_ROWS));
    params->channels = wg_make_divisor(params->outputs.value * conv->groups);
    params->threads =
        conv->batch * params->channels.value * params->strips.value * params->dim_w.outputs;
    params->blocks = (int)wg_ceil_div(params->threads, WG_DIRECT_THREADS);
    return suits_filter(&params->dim_h, WG_COLUMN_FILTERS[params->kernel]) &&
           suits_filter(&params->dim_w, WG_COLUMN_FILTERS[params->kernel]);
}

static int slices_of(const wg_direct_params *params) {
    return params->vectorized ? WG_DIRECT_SLICES : 1;
}

/* A block takes several tiles where there are plenty, and so loads its weights less often. */
static bool lay_out_chunks(const wg_task *task, wg_direct_params *params) {
    const wg_conv *conv = task->problem;
    const wg_direct_shape tile = WG_DIRECT_SHAPES[params->kernel];
    const int inputs = params->inputs.value;
    params->vectorized = params->kernel < WG_DIRECT_VECTORIZED_SHAPES && conv->layout == WG_NHWC &&
                         inputs % WG_DIRECT_VECTOR == 0 && inputs >= MIN_VECTORIZED_INPUTS;
    params->room =
        (int)wg_round_up(inputs, params->vectorized ? WG_DIRECT_SLICES * WG_DIRECT_VECTOR : 1);
    params->chunks = wg_make_divisor((int)wg_ceil_div(params->outputs.value, tile.channels));
    const int64_t bytes = (int64_t)params->dim_h.max_taps * params->dim_w.max_taps * params->room *
                          tile.channels * (int64_t)sizeof(float);
    const int64_t weight_sets =
        (int64_t)params->chunks.value * params->dim_h.phases * params->dim_w.phases * conv->groups;
    const int64_t tiles =
        wg_ceil_div(params->windows, (int64_t)WG_DIRECT_THREADS / slices_of(params) * tile.pixels);
    params->tiles =
        (int)wg_min(wg_max(tiles * weight_sets / BLOCKS_PER_SM / task->device->sm_count, 1),
                    wg_min(tiles, WG_DIRECT_SLICES));
    params->blocks = (int)(weight_sets * wg_ceil_div(tiles, params->tiles));
    params->shared_bytes = (int)wg_min(bytes, MAX_SHARED_BYTES);
    return bytes <= MAX_SHARED_BYTES && params->chunks.value <= MAX_CHUNKS &&
           wg_dtype_size(conv->type) == sizeof(float);
}

static bool lay_out(const wg_task *task, int kernel, wg_direct_params *params) {
    params->kernel = kernel;
    return params->is_column ? lay_out_columns(task->problem, params)
                             : lay_out_chunks(task, params);
}

/* The busiest SM's instructions for each term. It only ranks the autotuner's candidates. */
static double cost(const wg_direct_params *params, const wg_device *device) {
    static const double LOAD_COST = 4, LATENCY_BLOCKS = 3;
    const wg_direct_shape tile = WG_DIRECT_SHAPES[params->kernel];
    return ((double)wg_ceil_div(params->blocks, device->sm_count) + LATENCY_BLOCKS) *
           params->tiles * (tile.pixels * (tile.channels + LOAD_COST) + tile.channels) /
           slices_of(params);
}

static bool column_configs(const wg_task *task, wg_direct_params params, wg_configs *list,
                           wg_reason *why) {
    for (int kernel = 0; kernel < (int)WG_COUNT(WG_COLUMN_FILTERS); kernel++) {
        if (lay_out(task, kernel, &params)) {
            return wg_add_config(list, kernel, "%dx1", WG_COLUMN_ROWS);
        }
    }
    return wg_refuse(why, "on depthwise nchw, direct takes an undilated 3x3, 5x5 or 7x7 filter at "
                          "stride 1, and fwd of the first two at stride 2");
}

static bool configs(const wg_task *task, wg_configs *list, wg_reason *why) {
    const wg_conv *conv = task->problem;
    wg_direct_params params;
    if (!accepts(conv, why) || !describe(conv, &params, why)) {
        return false;
    }
    if (params.is_column) {
        return column_configs(task, params, list, why);
    }
    wg_ranking ranking = {.count = 0};
    for (int kernel = 0; kernel < (int)WG_COUNT(WG_DIRECT_SHAPES); kernel++) {
        if (lay_out(task, kernel, &params)) {
            wg_rank(&ranking, kernel, cost(&params, task->device));
        }
    }
    for (size_t i = 0; i < ranking.count; i++) {
        const wg_direct_shape tile = WG_DIRECT_SHAPES[ranking.ids[i]];
        wg_add_config(list, ranking.ids[i], "%dx%d", tile.pixels, tile.channels);
    }
    return ranking.count > 0 ||
           wg_refuse(why, "unless on depthwise nchw, direct takes fp32 and tf32, with up to 128 "
                          "output channels a group, whose weights fit shared memory");
}

static bool plan_layer(const wg_task *task, wg_plan *plan, wg_reason *why) {
    wg_direct_params params;
    if (!describe(task->problem, &params, why)) {
        return false;
    }
    lay_out(task, (int)task->config->id, &params);
    plan->tiles = params.blocks;
    return wg_keep_params(plan, &params, sizeof params, why);
}

static bool launch(const wg_task *task, const wg_plan *plan, const wg_buffers *buffers,
                   wg_reason *why) {
    const wg_direct_params *params = plan->state;
    return (params->is_column ? wg_launch_columns : wg_launch_direct)(task->problem, params,
                                                                      buffers, why);
}

const wg_variant wg_conv_direct = {
    .name = "direct",
    .summary = "few output channels, in either layout: a thread has them all, on the CUDA cores",
    .origin = WG_OURS,
    .configs = configs,
    .plan = plan_layer,
    .launch = launch};

#endif
