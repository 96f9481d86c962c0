/* The `tiled` variant: its tiles, and for a weight gradient how many parts its sum is split into.
 */
#include "kernels/conv/implicit/tiled.h"

#include "kernels/common/ranking.h"
#include "kernels/conv/fold.h"
#include "kernels/conv/nchw.h"

#if WG_CUDA

typedef struct {
    int pixels, filters, thread_rows, blocks_per_sm;
} tile_shape;

#define SHAPE_ROW(name, ...) {__VA_ARGS__},
static const tile_shape SHAPES[] = {WG_TILED_SHAPES(SHAPE_ROW)};
/* Only for ranking: a smaller tile spends more instructions on loads for each product. */
static const double COST_A_PRODUCT[] = {1.0, 1.1, 1.4};

enum {
    QUAD = 4,
    SHAPE_COUNT = WG_COUNT(SHAPES),
    SET_UP_STEPS = 48, /* what starting and finishing a tile cost */
    SHORTEST_PART = 64,
    MOST_WAVES = 2,
    LONGEST_SIDE = INT32_MAX / 2
};

/* A configuration's id is its shape, plus SHAPE_COUNT times the waves that wgrad's parts fill. */

static bool is_fp32(const wg_conv *conv) {
    return conv->type == WG_FP32 || conv->type == WG_TF32;
}

static bool in_quads(const wg_conv *conv) {
    return is_fp32(conv) && conv->c / conv->groups % QUAD == 0 &&
           conv->k / conv->groups % QUAD == 0;
}

static int64_t count_tiles(const wg_tiled_job *job) {
    return (int64_t)job->tiles_down.value * job->tiles_across.value * job->groups.value *
           job->levels;
}

/* One part in fp32 is the gradient itself. */
static bool folds(const wg_conv *conv, const wg_tiled_job *job) {
    return conv->pass == WG_CONV_WGRAD && (job->levels > 1 || !is_fp32(conv));
}

static void split_windows(const wg_conv *conv, int64_t blocks, wg_tiled_job *job) {
    const int64_t most = wg_min(wg_most_parts(conv), job->windows / SHORTEST_PART);
    const int64_t parts = wg_max(wg_min(blocks / count_tiles(job), most), 1);
    job->part_size = (int)wg_round_up(wg_ceil_div(job->windows, parts), WG_TILED_DEPTH);
    job->levels = (int)wg_ceil_div(job->windows, job->part_size);
}

static bool make_job(const wg_task *task, int64_t id, wg_tiled_job *job, wg_reason *why) {
    const wg_conv *conv = task->problem;
    const bool backward = conv->pass == WG_CONV_DGRAD;
    const bool wgrad = conv->pass == WG_CONV_WGRAD;
    const tile_shape shape = SHAPES[id % SHAPE_COUNT];
    *job = (wg_tiled_job){.source_channels = backward ? conv->k : conv->c,
                          .output_channels = backward ? conv->c : conv->k,
                          .s = conv->s,
                          .taps = conv->r * conv->s,
                          .groups = wg_make_divisor(conv->groups),
                          .shape = (int)(id % SHAPE_COUNT),
                          .in_quads = in_quads(conv)};
    if (!wg_make_slides(conv, &job->down, &job->across, why)) {
        return false;
    }
    job->depth = wg_make_divisor(job->source_channels / conv->groups);
    job->phase_rows = wg_make_divisor(wg_phase_outputs(&job->down));
    job->phase_columns = wg_make_divisor(wg_phase_outputs(&job->across));
    job->windows = conv->batch * job->phase_rows.value * job->phase_columns.value;
    const int filters = job->output_channels / conv->groups;
    job->rows = wgrad ? filters : job->windows;
    job->columns = wgrad ? job->taps * job->depth.value : filters;
    job->tiles_down =
        wg_make_divisor((int)wg_ceil_div(job->rows, wgrad ? shape.filters : shape.pixels));
    job->tiles_across =
        wg_make_divisor((int)wg_ceil_div(job->columns, wgrad ? shape.pixels : shape.filters));
    job->levels = job->down.phases * job->across.phases;
    if (wgrad) {
        split_windows(conv, id / SHAPE_COUNT * task->device->sm_count * shape.blocks_per_sm, job);
    }
    const bool fits = job->windows <= LONGEST_SIDE && count_tiles(job) <= INT32_MAX &&
                      (!folds(conv, job) || job->levels <= wg_most_parts(conv));
    return fits || wg_refuse(why, "the layer is too large");
}

/* The work of the busiest SM. */
static double cost(const wg_task *task, const wg_tiled_job *job) {
    const tile_shape shape = SHAPES[job->shape];
    const int steps =
        job->part_size > 0 ? job->part_size : job->taps * job->depth.value / job->levels;
    return (double)wg_ceil_div(count_tiles(job), task->device->sm_count) * shape.pixels *
           shape.filters * (steps + SET_UP_STEPS) * COST_A_PRODUCT[job->shape];
}

static void rank_shape(const wg_task *task, int shape, wg_ranking *ranking, wg_reason *why) {
    int last_levels = 0;
    for (int waves = 1; waves <= MOST_WAVES; waves++) {
        const int id = shape + SHAPE_COUNT * waves;
        wg_tiled_job job;
        if (make_job(task, id, &job, why) && job.levels != last_levels) {
            wg_rank(ranking, id, cost(task, &job));
            last_levels = job.levels;
        }
    }
}

static bool configs(const wg_task *task, wg_configs *list, wg_reason *why) {
    const wg_conv *conv = task->problem;
    if (conv->type == WG_INT8) {
        return wg_refuse(why, "has no kernel for int8");
    }
    wg_ranking ranking = {.count = 0};
    for (int shape = in_quads(conv) ? 0 : SHAPE_COUNT - 1; shape < SHAPE_COUNT; shape++) {
        rank_shape(task, shape, &ranking, why);
    }
    for (size_t i = 0; i < ranking.count; i++) {
        wg_tiled_job job;
        make_job(task, ranking.ids[i], &job, why);
        wg_add_config(list, ranking.ids[i], conv->pass == WG_CONV_WGRAD ? "%dx%d-parts%d" : "%dx%d",
                      SHAPES[job.shape].pixels, SHAPES[job.shape].filters, job.levels);
    }
    return list->count > 0;
}

static bool plan_layer(const wg_task *task, wg_plan *plan, wg_reason *why) {
    wg_tiled_job job;
    if (!make_job(task, task->config->id, &job, why)) {
        return false;
    }
    plan->tiles = count_tiles(&job);
    plan->waves = (double)plan->tiles / (task->device->sm_count * SHAPES[job.shape].blocks_per_sm);
    plan->workspace_bytes =
        folds(task->problem, &job) ? wg_parts_bytes(task->problem, job.levels) : 0;
    return true;
}

static bool launch(const wg_task *task, const wg_plan *plan, const wg_buffers *buffers,
                   wg_reason *why) {
    (void)plan;
    const wg_conv *conv = task->problem;
    wg_tiled_job job;
    if (!make_job(task, task->config->id, &job, why)) {
        return false;
    }
    if (!folds(conv, &job)) {
        return wg_launch_tiled(conv, &job, buffers->operands[wg_conv_output(conv)], buffers, why);
    }
    return wg_launch_tiled(conv, &job, buffers->workspace, buffers, why) &&
           wg_fold_parts(conv, job.levels, buffers, why);
}

WG_DEFINE_CONV_VARIANT(
    wg_conv_tiled, configs, plan_layer, launch, .name = "tiled",
    .summary = "implicit GEMM in shared memory and registers, on the CUDA cores");

#endif
