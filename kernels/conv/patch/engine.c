/* The `patch` variant. */
#include <stdlib.h>

#include "kernels/conv/nchw.h"
#include "kernels/conv/patch/patch.h"

static bool list_configs(const wg_task *task, wg_configs *list, wg_reason *why) {
    wg_patch_layer layer;
    wg_ranking ranking;
    if (!wg_patch_describe(task->problem, &layer, why) ||
        !wg_patch_rank_cuts(&layer, task->device, &ranking, why)) {
        return false;
    }
    for (size_t i = 0; i < ranking.count; i++) {
        const wg_patch_cut cut = wg_patch_cut_of(ranking.ids[i]);
        wg_add_config(list, ranking.ids[i], "%dx%dx%d-%dw%dd-%dl-%ds-%db", cut.rows,
                      WG_PATCH_SLAB << cut.across_shift, cut.planes * WG_PATCH_PLANE, cut.warps,
                      cut.depth, cut.loaders, cut.stages, cut.blocks);
    }
    return true;
}

static bool make_plan(const wg_task *task, wg_plan *plan, wg_reason *why) {
    const wg_patch_cut cut = wg_patch_cut_of(task->config->id);
    wg_patch_layer layer;
    wg_patch_job job;
    if (!wg_patch_describe(task->problem, &layer, why)) {
        return false;
    }
    if (!wg_patch_lay_out(&layer, &cut, task->device, &job)) {
        return wg_refuse(why, "its patches do not fit in shared memory");
    }
    wg_patch_avoid_conflicts(task->device, &job);
    wg_patch_job *kept = malloc(sizeof *kept);
    if (kept == NULL) {
        return wg_refuse(why, "out of memory");
    }
    *kept = job;
    plan->state = kept;
    plan->workspace_bytes = wg_patch_workspace_bytes(&job);
    plan->tiles = (int64_t)job.tiles * job.filter_groups;
    plan->waves = (double)plan->tiles / (task->device->sm_count * cut.blocks);
    return true;
}

static bool launch(const wg_task *task, const wg_plan *plan, const wg_buffers *buffers,
                   wg_reason *why) {
    static const struct {
        int source, factor, result;
    } ROLES[] = {[WG_CONV_FWD] = {WG_CONV_X, WG_CONV_W, WG_CONV_Y},
                 [WG_CONV_DGRAD] = {WG_CONV_Y, WG_CONV_W, WG_CONV_X},
                 [WG_CONV_WGRAD] = {WG_CONV_X, WG_CONV_Y, WG_CONV_W}};
    const wg_conv *conv = task->problem;
    wg_patch_job job = *(const wg_patch_job *)plan->state;
    job.source = buffers->operands[ROLES[conv->pass].source];
    job.factor = buffers->operands[ROLES[conv->pass].factor];
    job.partial_sums = buffers->workspace;
    job.out = (wg_output){.data = buffers->operands[ROLES[conv->pass].result],
                          .bias = buffers->operands[WG_CONV_BIAS],
                          .residual = buffers->operands[WG_CONV_RESIDUAL],
                          .type = conv->type,
                          .epilogue = conv->epilogue,
                          .residual_mode = conv->residual};
    return conv->pass == WG_CONV_WGRAD ? wg_launch_patch_wgrad(&job, buffers, why)
                                       : wg_launch_patch_forward(&job, buffers, why);
}

WG_DEFINE_CONV_VARIANT(
    wg_conv_patch, list_configs, make_plan, launch, .name = "patch",
    .summary = "few input channels: mma.sync on patches of the image in shared memory",
    .min_capability = 80);
