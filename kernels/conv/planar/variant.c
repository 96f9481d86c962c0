/* The `planar` variant: which layers it takes, its tiles, and its split-K. A configuration's id is
 * its shape, plus SHAPE_COUNT times the blocks an SM that wgrad's splits make. */
#include "kernels/conv/planar/params.h"

#include "kernels/common/ranking.h"
#include "kernels/conv/dimension.h"
#include "kernels/conv/implicit/lowering.h"
#include "kernels/conv/split_k.h"

#if WG_CUDA

enum { SHAPE_COUNT = WG_COUNT(WG_PLANAR_SHAPES), MIN_SPLIT_STEPS = 4, MAX_WINDOWS = 1 << 30 };

static wg_planar_copies copies_of(const wg_conv *conv) {
    const int pixels = conv->h * conv->w;
    if (!wg_is_pointwise(conv) ||
        (conv->pass != WG_CONV_WGRAD && !wg_is_vector_spaced(conv->type, conv->c, 0, 1))) {
        return WG_PLANAR_GATHER;
    }
    if (wg_is_vector_spaced(conv->type, pixels, 0, 1)) {
        return WG_PLANAR_VECTORS;
    }
    return pixels % 4 == 0 ? WG_PLANAR_HALF_VECTORS : WG_PLANAR_GATHER;
}

static bool accepts(const wg_conv *conv, wg_reason *why) {
    if (conv->layout != WG_NCHW || conv->groups > 1 || conv->type == WG_FP32 ||
        conv->type == WG_INT8) {
        return wg_refuse(why, "planar takes nchw with one group, in fp16, bf16 and tf32");
    }
    if (conv->pass == WG_CONV_DGRAD && !wg_is_pointwise(conv)) {
        return wg_refuse(why, "planar takes dgrad of a 1x1 filter, without a stride or padding");
    }
    if (conv->type != WG_TF32 && copies_of(conv) == WG_PLANAR_GATHER) {
        return wg_refuse(why, "in 16 bits, planar takes a 1x1 filter without a stride or padding, "
                              "with c in 8s and h * w in 4s");
    }
    if (conv->batch * conv->p * conv->q > MAX_WINDOWS ||
        (conv->pass == WG_CONV_WGRAD && wg_max_splits(conv) == 0)) {
        return wg_refuse(why, "the layer is too large");
    }
    return wg_has_small_images(conv, why);
}

static wg_planes planes_of(const wg_conv *conv, int operand) {
    const wg_conv_tensor sizes = wg_conv_tensor_of(conv, operand);
    const int taps = operand == WG_CONV_X ? conv->r * conv->s : 1;
    return (wg_planes){.window = wg_window_over_x(conv),
                       .pixels = wg_make_divisor(conv->p * conv->q),
                       .taps = wg_make_divisor(taps),
                       .s = wg_make_divisor(conv->s),
                       .lines = sizes.channels * taps,
                       .windows = conv->batch * conv->p * conv->q,
                       .plane = sizes.pixels,
                       .image = sizes.pixels * sizes.channels};
}

static int blocks_per_sm(const wg_conv *conv, int shape) {
    return conv->pass == WG_CONV_WGRAD && copies_of(conv) == WG_PLANAR_GATHER
               ? WG_PLANAR_GATHERING_WGRAD_BLOCKS
               : WG_PLANAR_SHAPES[shape].blocks_per_sm;
}

static int64_t count_tiles(const wg_planar_params *params) {
    return (int64_t)params->tiles_m.value * params->tiles_n.value * params->splits;
}

static wg_planar_params lay_out(const wg_task *task, int64_t id) {
    const wg_conv *conv = task->problem;
    const bool is_wgrad = conv->pass == WG_CONV_WGRAD;
    const wg_planes source = planes_of(conv, wg_conv_source(conv));
    wg_planar_params params = {.source = source,
                               .gradient = planes_of(conv, WG_CONV_Y),
                               .rows = conv->pass == WG_CONV_DGRAD ? conv->c : conv->k,
                               .columns = is_wgrad ? source.lines : source.windows,
                               .depth = is_wgrad ? source.windows : source.lines,
                               .splits = 1,
                               .shape = (int)(id % SHAPE_COUNT),
                               .copies = copies_of(conv)};
    params.tiles_m =
        wg_make_divisor((int)wg_ceil_div(params.rows, WG_PLANAR_SHAPES[params.shape].rows));
    params.tiles_n = wg_make_divisor((int)wg_ceil_div(params.columns, WG_PLANAR_COLUMNS));
    const int64_t steps =
        wg_ceil_div(params.depth * (int64_t)wg_dtype_size(conv->type), WG_PLANAR_STEP_BYTES);
    const int64_t room = id / SHAPE_COUNT * task->device->sm_count / count_tiles(&params);
    const int64_t splits = wg_min(room, wg_min(wg_max_splits(conv), steps / MIN_SPLIT_STEPS));
    params.steps = (int)wg_ceil_div(steps, wg_max(splits, 1));
    params.splits = (int)wg_ceil_div(steps, params.steps);
    return params;
}

/* The work of the busiest SM, in rows of a tile for a step. It only ranks the candidates. */
static double cost(const wg_planar_params *params, const wg_device *device) {
    static const double LOAD_ROWS = 32, OVERHEAD_STEPS = 8, LATENCY_BLOCKS = 0.5;
    return ((double)wg_ceil_div(count_tiles(params), device->sm_count) + LATENCY_BLOCKS) *
           (WG_PLANAR_SHAPES[params->shape].rows + LOAD_ROWS) * (params->steps + OVERHEAD_STEPS);
}

static void rank_shape(const wg_task *task, int shape, wg_ranking *ranking) {
    const bool is_wgrad = ((const wg_conv *)task->problem)->pass == WG_CONV_WGRAD;
    const int most_blocks = is_wgrad ? blocks_per_sm(task->problem, shape) : 0;
    int last_splits = 0;
    for (int blocks = is_wgrad; blocks <= most_blocks; blocks++) {
        const int id = shape + SHAPE_COUNT * blocks;
        const wg_planar_params params = lay_out(task, id);
        const bool suits = shape == 0 || (params.copies != WG_PLANAR_GATHER &&
                                          params.rows > WG_PLANAR_SHAPES[shape - 1].rows);
        if (suits && params.splits != last_splits && count_tiles(&params) <= INT32_MAX) {
            wg_rank(ranking, id, cost(&params, task->device));
        }
        last_splits = params.splits;
    }
}

static bool configs(const wg_task *task, wg_configs *list, wg_reason *why) {
    const wg_conv *conv = task->problem;
    if (!accepts(conv, why)) {
        return false;
    }
    wg_ranking ranking = {.count = 0};
    for (int shape = 0; shape < SHAPE_COUNT; shape++) {
        rank_shape(task, shape, &ranking);
    }
    for (size_t i = 0; i < ranking.count; i++) {
        const wg_planar_params params = lay_out(task, ranking.ids[i]);
        wg_add_config(list, ranking.ids[i], conv->pass == WG_CONV_WGRAD ? "%dx%d-parts%d" : "%dx%d",
                      WG_PLANAR_SHAPES[params.shape].rows, WG_PLANAR_COLUMNS, params.splits);
    }
    return ranking.count > 0 || wg_refuse(why, "the layer is too large");
}

static bool plan_layer(const wg_task *task, wg_plan *plan, wg_reason *why) {
    const wg_conv *conv = task->problem;
    const wg_planar_params params = lay_out(task, task->config->id);
    plan->tiles = count_tiles(&params);
    plan->waves =
        (double)plan->tiles / (task->device->sm_count * blocks_per_sm(conv, params.shape));
    plan->workspace_bytes =
        conv->pass == WG_CONV_WGRAD ? wg_partials_bytes(conv, params.splits) : 0;
    return wg_keep_params(plan, &params, sizeof params, why);
}

static bool launch(const wg_task *task, const wg_plan *plan, const wg_buffers *buffers,
                   wg_reason *why) {
    const wg_conv *conv = task->problem;
    const wg_planar_params *params = plan->state;
    return wg_launch_planar(conv, params, buffers, why) &&
           (conv->pass != WG_CONV_WGRAD || wg_reduce_splits(conv, params->splits, buffers, why));
}

const wg_variant wg_conv_planar = {.name = "planar",
                                   .summary = "implicit GEMM through mma.sync, on nchw as it lies",
                                   .origin = WG_OURS,
                                   .min_capability = 80,
                                   .configs = configs,
                                   .plan = plan_layer,
                                   .launch = launch};

#endif
