/* The `tiled` variant: its tile shapes, and wgrad's split-K. */
#include "kernels/conv/tiled/params.h"

#include "kernels/common/ranking.h"
#include "kernels/conv/fold.h"
#include "kernels/conv/nchw/staging.h"

#if WG_CUDA

/* Only for ranking: a smaller tile spends more instructions on loads for each FMA. */
static const double COST_PER_FMA[] = {1.0, 1.1, 1.4};

enum {
    QUAD = 4,
    SHAPE_COUNT = WG_COUNT(WG_TILED_SHAPES),
    OVERHEAD_STEPS = 48, /* what starting and finishing a tile cost */
    MIN_SPLIT = 64,
    MAX_WAVES = 2,
    MAX_SIDE = INT32_MAX / 2
};

/* A configuration's id is its shape, plus SHAPE_COUNT times the waves that wgrad's splits fill. */

static bool is_fp32(const wg_conv *conv) {
    return conv->type == WG_FP32 || conv->type == WG_TF32;
}

static bool vectorized(const wg_conv *conv) {
    return is_fp32(conv) && conv->c / conv->groups % QUAD == 0 &&
           conv->k / conv->groups % QUAD == 0;
}

static int64_t count_tiles(const wg_tiled_params *params) {
    return (int64_t)params->tiles_m.value * params->tiles_n.value * params->groups.value *
           params->slices;
}

/* One split in fp32 is the gradient itself. */
static bool needs_reduction(const wg_conv *conv, const wg_tiled_params *params) {
    return conv->pass == WG_CONV_WGRAD && (params->slices > 1 || !is_fp32(conv));
}

static void split_windows(const wg_conv *conv, int64_t blocks, wg_tiled_params *params) {
    const int64_t limit = wg_min(wg_most_parts(conv), params->windows / MIN_SPLIT);
    const int64_t splits = wg_max(wg_min(blocks / count_tiles(params), limit), 1);
    params->split_size = (int)wg_round_up(wg_ceil_div(params->windows, splits), WG_TILED_DEPTH);
    params->slices = (int)wg_ceil_div(params->windows, params->split_size);
}

static bool make_params(const wg_task *task, int64_t id, wg_tiled_params *params, wg_reason *why) {
    const wg_conv *conv = task->problem;
    const bool backward = conv->pass == WG_CONV_DGRAD;
    const bool wgrad = conv->pass == WG_CONV_WGRAD;
    const wg_tiled_shape shape = WG_TILED_SHAPES[id % SHAPE_COUNT];
    *params = (wg_tiled_params){.source_channels = backward ? conv->k : conv->c,
                                .output_channels = backward ? conv->c : conv->k,
                                .s = conv->s,
                                .taps = conv->r * conv->s,
                                .groups = wg_make_divisor(conv->groups),
                                .shape = (int)(id % SHAPE_COUNT),
                                .vectorized = vectorized(conv)};
    if (!wg_make_conv_dims(conv, &params->dim_h, &params->dim_w, why)) {
        return false;
    }
    params->depth = wg_make_divisor(params->source_channels / conv->groups);
    params->phase_rows = wg_make_divisor(wg_phase_outputs(&params->dim_h));
    params->phase_columns = wg_make_divisor(wg_phase_outputs(&params->dim_w));
    params->windows = conv->batch * params->phase_rows.value * params->phase_columns.value;
    const int filters = params->output_channels / conv->groups;
    params->rows = wgrad ? filters : params->windows;
    params->columns = wgrad ? params->taps * params->depth.value : filters;
    params->tiles_m =
        wg_make_divisor((int)wg_ceil_div(params->rows, wgrad ? shape.filters : shape.pixels));
    params->tiles_n =
        wg_make_divisor((int)wg_ceil_div(params->columns, wgrad ? shape.pixels : shape.filters));
    params->slices = params->dim_h.phases * params->dim_w.phases;
    if (wgrad) {
        split_windows(conv, id / SHAPE_COUNT * task->device->sm_count * shape.blocks_per_sm,
                      params);
    }
    const bool fits = params->windows <= MAX_SIDE && count_tiles(params) <= INT32_MAX &&
                      (!needs_reduction(conv, params) || params->slices <= wg_most_parts(conv));
    return fits || wg_refuse(why, "the layer is too large");
}

/* The work of the busiest SM. */
static double cost(const wg_task *task, const wg_tiled_params *params) {
    const wg_tiled_shape shape = WG_TILED_SHAPES[params->shape];
    const int steps = params->split_size > 0 ? params->split_size
                                             : params->taps * params->depth.value / params->slices;
    return (double)wg_ceil_div(count_tiles(params), task->device->sm_count) * shape.pixels *
           shape.filters * (steps + OVERHEAD_STEPS) * COST_PER_FMA[params->shape];
}

static void rank_shape(const wg_task *task, int shape, wg_ranking *ranking, wg_reason *why) {
    int last_slices = 0;
    for (int waves = 1; waves <= MAX_WAVES; waves++) {
        const int id = shape + SHAPE_COUNT * waves;
        wg_tiled_params params;
        if (make_params(task, id, &params, why) && params.slices != last_slices) {
            wg_rank(ranking, id, cost(task, &params));
            last_slices = params.slices;
        }
    }
}

static bool configs(const wg_task *task, wg_configs *list, wg_reason *why) {
    const wg_conv *conv = task->problem;
    if (conv->type == WG_INT8) {
        return wg_refuse(why, "has no kernel for int8");
    }
    wg_ranking ranking = {.count = 0};
    for (int shape = vectorized(conv) ? 0 : SHAPE_COUNT - 1; shape < SHAPE_COUNT; shape++) {
        rank_shape(task, shape, &ranking, why);
    }
    for (size_t i = 0; i < ranking.count; i++) {
        wg_tiled_params params;
        make_params(task, ranking.ids[i], &params, why);
        wg_add_config(list, ranking.ids[i], conv->pass == WG_CONV_WGRAD ? "%dx%d-parts%d" : "%dx%d",
                      WG_TILED_SHAPES[params.shape].pixels, WG_TILED_SHAPES[params.shape].filters,
                      params.slices);
    }
    return list->count > 0;
}

static bool plan_layer(const wg_task *task, wg_plan *plan, wg_reason *why) {
    wg_tiled_params params;
    if (!make_params(task, task->config->id, &params, why)) {
        return false;
    }
    plan->tiles = count_tiles(&params);
    plan->waves = (double)plan->tiles /
                  (task->device->sm_count * WG_TILED_SHAPES[params.shape].blocks_per_sm);
    plan->workspace_bytes =
        needs_reduction(task->problem, &params) ? wg_parts_bytes(task->problem, params.slices) : 0;
    return wg_keep_params(plan, &params, sizeof params, why);
}

static bool launch(const wg_task *task, const wg_plan *plan, const wg_buffers *buffers,
                   wg_reason *why) {
    const wg_conv *conv = task->problem;
    const wg_tiled_params *params = plan->state;
    if (!needs_reduction(conv, params)) {
        return wg_launch_tiled(conv, params, buffers->operands[wg_conv_output(conv)], buffers, why);
    }
    return wg_launch_tiled(conv, params, buffers->workspace, buffers, why) &&
           wg_fold_parts(conv, params->slices, buffers, why);
}

WG_DEFINE_CONV_VARIANT(
    wg_conv_tiled, configs, plan_layer, launch, .name = "tiled",
    .summary = "implicit GEMM in shared memory and registers, on the CUDA cores");

#endif
