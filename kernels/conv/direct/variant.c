/* The `direct` variant: which layers it takes, and its tiles. A configuration's id is its shape. */
#include "kernels/conv/direct/params.h"

#include "kernels/common/ranking.h"

#if WG_CUDA

enum { MAX_SHARED_BYTES = 48 << 10, MAX_CHUNKS = 16, MAX_ELEMENTS = 1 << 30 };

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

/* All that does not depend on the shape. */
static bool describe(const wg_conv *conv, wg_direct_params *params, wg_reason *why) {
    const bool is_dgrad = conv->pass == WG_CONV_DGRAD;
    const wg_image_steps filters = steps_of(conv, WG_CONV_W);
    *params =
        (wg_direct_params){.source = steps_of(conv, wg_conv_source(conv)),
                           .output = steps_of(conv, wg_conv_output(conv)),
                           .weights = {.group = conv->k / conv->groups * filters.image,
                                       .output = is_dgrad ? filters.channel : filters.image,
                                       .input = is_dgrad ? filters.image : filters.channel,
                                       .row = conv->s * filters.pixel,
                                       .column = filters.pixel},
                           .inputs = wg_make_divisor((is_dgrad ? conv->k : conv->c) / conv->groups),
                           .outputs = (is_dgrad ? conv->c : conv->k) / conv->groups,
                           .groups = wg_make_divisor(conv->groups)};
    if (!wg_make_conv_dims(conv, &params->dim_h, &params->dim_w, why)) {
        return false;
    }
    params->phases_h = wg_make_divisor(params->dim_h.phases);
    params->phases_w = wg_make_divisor(params->dim_w.phases);
    params->phase_rows = wg_make_divisor(wg_phase_outputs(&params->dim_h));
    params->phase_columns = wg_make_divisor(wg_phase_outputs(&params->dim_w));
    params->windows = conv->batch * params->phase_rows.value * params->phase_columns.value;
    return true;
}

static int64_t count_terms(const wg_direct_params *params) {
    return (int64_t)params->dim_h.max_taps * params->dim_w.max_taps * params->inputs.value;
}

static bool lay_out(const wg_conv *conv, int shape, wg_direct_params *params) {
    const wg_direct_shape tile = WG_DIRECT_SHAPES[shape];
    const int64_t bytes = count_terms(params) * tile.channels * (int64_t)sizeof(float);
    params->shape = shape;
    params->vectorized =
        shape > 0 && conv->layout == WG_NHWC && params->inputs.value % WG_DIRECT_VECTOR == 0;
    params->chunks = wg_make_divisor((int)wg_ceil_div(params->outputs, tile.channels));
    params->blocks = params->chunks.value * params->dim_h.phases * params->dim_w.phases *
                     conv->groups *
                     (int)wg_ceil_div(params->windows, (int64_t)WG_DIRECT_THREADS * tile.pixels);
    params->shared_bytes = (int)wg_min(bytes, MAX_SHARED_BYTES);
    return bytes <= MAX_SHARED_BYTES && params->chunks.value <= (shape == 0 ? 2 : MAX_CHUNKS) &&
           (shape == 0 || wg_dtype_size(conv->type) == sizeof(float));
}

/* The busiest SM's instructions for each term. It only ranks the autotuner's candidates. */
static double cost(const wg_direct_params *params, const wg_device *device) {
    static const double LOAD_COST = 4, LATENCY_BLOCKS = 3;
    const wg_direct_shape tile = WG_DIRECT_SHAPES[params->shape];
    return ((double)wg_ceil_div(params->blocks, device->sm_count) + LATENCY_BLOCKS) *
           (tile.pixels * (tile.channels + LOAD_COST) + tile.channels);
}

static bool configs(const wg_task *task, wg_configs *list, wg_reason *why) {
    const wg_conv *conv = task->problem;
    wg_direct_params params;
    if (!accepts(conv, why) || !describe(conv, &params, why)) {
        return false;
    }
    wg_ranking ranking = {.count = 0};
    for (int shape = 0; shape < (int)WG_COUNT(WG_DIRECT_SHAPES); shape++) {
        if (lay_out(conv, shape, &params)) {
            wg_rank(&ranking, shape, cost(&params, task->device));
        }
    }
    for (size_t i = 0; i < ranking.count; i++) {
        const wg_direct_shape tile = WG_DIRECT_SHAPES[ranking.ids[i]];
        wg_add_config(list, ranking.ids[i], "%dx%d", tile.pixels, tile.channels);
    }
    return ranking.count > 0 ||
           wg_refuse(why, "direct takes up to 128 output channels a group, or 2 in 16 bits, and "
                          "weights that fit shared memory");
}

static bool plan_layer(const wg_task *task, wg_plan *plan, wg_reason *why) {
    wg_direct_params params;
    if (!describe(task->problem, &params, why)) {
        return false;
    }
    lay_out(task->problem, (int)task->config->id, &params);
    plan->tiles = params.blocks;
    return wg_keep_params(plan, &params, sizeof params, why);
}

static bool launch(const wg_task *task, const wg_plan *plan, const wg_buffers *buffers,
                   wg_reason *why) {
    return wg_launch_direct(task->problem, plan->state, buffers, why);
}

const wg_variant wg_conv_direct = {
    .name = "direct",
    .summary = "few output channels, in either layout: a thread has them all, on the CUDA cores",
    .origin = WG_OURS,
    .configs = configs,
    .plan = plan_layer,
    .launch = launch};

#endif
