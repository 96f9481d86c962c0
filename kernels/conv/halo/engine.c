/* The `halo` variant: its configurations, tensor maps and launches. */
#include <stdio.h>

#include "kernels/common/repack.h"
#include "kernels/common/tiled_map.h"
#include "kernels/conv/halo/layout.h"
#include "kernels/conv/halo/wgrad.h"
#include "kernels/conv/nchw/nchw.h"
#include "kernels/conv/split_k.h"

enum { HOPPER = 90 };

/* One of X and dY, in boxes of so many channels, columns, rows and images of one group. */
static wg_tiled_tensor images_of(const wg_conv *conv, int operand, const int box[4],
                                 const wg_buffers *buffers) {
    const wg_conv_strides strides = wg_conv_strides_of(conv, operand);
    const int64_t channels = strides.pixel / conv->groups;
    const int width = operand == WG_CONV_X ? conv->w : conv->q;
    return (wg_tiled_tensor){
        .data = buffers->operands[operand],
        .type = conv->type,
        .rank = WG_MAX_TMA_RANK,
        .dims = {{channels, 1, box[0], 1},
                 {width, strides.pixel, box[1], 1},
                 {operand == WG_CONV_X ? conv->h : conv->p, strides.pixel * width, box[2], 1},
                 {conv->batch, strides.item, box[3], 1},
                 {conv->groups, channels, 1, 1}},
        .promote_128b = true};
}

/* ---- fwd and dgrad ---- */

static bool forward_configs(const wg_task *task, wg_configs *list, wg_reason *why) {
    wg_halo_params params;
    if (!wg_halo_describe(task->problem, &params, why)) {
        return false;
    }
    const wg_ranking ranking = wg_halo_rank(&params, task->device);
    for (size_t i = 0; i < ranking.count; i++) {
        wg_halo_tiling tiling;
        wg_decode_config(ranking.ids[i], &tiling, sizeof tiling);
        const wg_halo_kernel *kernel = &WG_HALO_KERNELS[tiling.kernel];
        wg_add_config(list, ranking.ids[i], "%dx%d-%dx%dx%d%s%s",
                      kernel->m_tiles * WG_HALO_MMA_ROWS, kernel->width, tiling.images, tiling.rows,
                      tiling.columns, tiling.keeps_weights ? "-resident" : "",
                      tiling.splits_phases ? "-phases" : "");
    }
    return ranking.count > 0 || wg_refuse(why, "two of its patches do not fit in shared memory");
}

/* wgmma transposes only 16-bit weights, and TMA loads only rows of whole vectors. For any other
 * dgrad, and where it is faster, each group's weights are copied to [tap][channel][filter]. */
static wg_repack transposed_weights(const wg_conv *conv, const wg_buffers *buffers) {
    const int64_t length = wg_conv_strides_of(conv, WG_CONV_W).item;
    const int filters = conv->k / conv->groups;
    return (wg_repack){.from = buffers->operands[WG_CONV_W],
                       .to = buffers->workspace,
                       .element_bytes = (int)wg_dtype_size(conv->type),
                       .matrices = conv->groups,
                       .rows = filters,
                       .columns = length,
                       .from_pitch = length,
                       .from_stride = length * filters,
                       .to_pitch = filters,
                       .transpose = true};
}

static bool forward_plan(const wg_task *task, wg_plan *plan, wg_reason *why) {
    const wg_conv *conv = task->problem;
    wg_halo_tiling tiling;
    wg_halo_params params;
    wg_decode_config(task->config->id, &tiling, sizeof tiling);
    if (!wg_halo_describe(conv, &params, why)) {
        return false;
    }
    if (!wg_halo_lay_out(&tiling, task->device, &params)) {
        return wg_refuse(why, "the tile does not fit");
    }
    plan->tiles = params.items;
    plan->waves = (double)params.items / task->device->sm_count;
    if (params.is_dgrad && params.b_k_major) {
        plan->workspace_bytes = (size_t)(wg_conv_strides_of(conv, WG_CONV_W).item * conv->k) *
                                wg_dtype_size(conv->type);
        plan->fallbacks |= WG_FALLBACK_REPACK;
        (void)snprintf(plan->note, sizeof plan->note, "includes repacking the filters");
    }
    return wg_keep_params(plan, &params, sizeof params, why);
}

static wg_tiled_tensor weights_of(const wg_conv *conv, const wg_halo_params *params,
                                  const wg_buffers *buffers) {
    const int64_t c = conv->c / conv->groups;
    const int64_t k = conv->k / conv->groups;
    const int64_t taps = (int64_t)conv->r * conv->s;
    const int depth = params->chunk_channels;
    const int width = WG_HALO_KERNELS[params->kernel].width;
    wg_tiled_tensor tensor = {.data = buffers->operands[WG_CONV_W],
                              .type = conv->type,
                              .rank = WG_MAX_TMA_RANK,
                              .dims = {{c, 1, params->b_k_major ? depth : WG_HALO_BOX_COLUMNS, 1},
                                       {k, taps * c, params->b_k_major ? width : depth, 1},
                                       {taps, c, 1, 1},
                                       {conv->groups, k * taps * c, 1, 1},
                                       {1, k * taps * c, 1, 1}},
                              .promote_128b = true};
    if (params->is_dgrad && params->b_k_major) {
        tensor.data = buffers->workspace;
        tensor.dims[0] = (wg_tma_dim){k, 1, depth, 1};
        tensor.dims[1] = (wg_tma_dim){c, k, width, 1};
        tensor.dims[2].stride = c * k;
    }
    return tensor;
}

static bool forward_launch(const wg_task *task, const wg_plan *plan, const wg_buffers *buffers,
                           wg_reason *why) {
    const wg_conv *conv = task->problem;
    const wg_halo_params *params = plan->state;
    const wg_repack copy = transposed_weights(conv, buffers);
    const int box[] = {params->chunk_channels, params->patch_columns, params->patch_rows.value,
                       params->tile_images};
    wg_tiled_tensor patches = images_of(conv, wg_conv_source(conv), box, buffers);
    patches.dims[1].step = params->dim_w.stride;
    patches.dims[2].step = params->dim_h.stride;
    const wg_tiled_tensor weights = weights_of(conv, params, buffers);
    wg_halo_maps maps;
    return wg_launch_repacks(&copy, plan->workspace_bytes > 0, buffers, why) &&
           wg_encode_tiled_map(&maps.patches, &patches, why) &&
           wg_encode_tiled_map(&maps.operand_b, &weights, why) &&
           wg_launch_halo(conv, params, &maps, buffers, why);
}

/* ---- wgrad ---- */

static bool wgrad_configs(const wg_task *task, wg_configs *list, wg_reason *why) {
    wg_ranking ranking;
    if (!wg_halo_wgrad_rank(task->problem, task->device, &ranking, why)) {
        return false;
    }
    for (size_t i = 0; i < ranking.count; i++) {
        wg_halo_wgrad_tiling tiling;
        wg_decode_config(ranking.ids[i], &tiling, sizeof tiling);
        const wg_halo_wgrad_kernel *kernel = &WG_HALO_WGRAD_KERNELS[tiling.kernel];
        wg_add_config(list, ranking.ids[i], "%dx%d-%dx%dx%d-boxes%d",
                      kernel->m_tiles * WG_HALO_WGRAD_WARPS * WG_HALO_SLOT_CHANNELS, kernel->width,
                      tiling.images, tiling.rows, tiling.columns, tiling.x_boxes);
    }
    return true;
}

static bool wgrad_plan(const wg_task *task, wg_plan *plan, wg_reason *why) {
    wg_halo_wgrad_tiling tiling;
    wg_halo_wgrad_params params;
    wg_decode_config(task->config->id, &tiling, sizeof tiling);
    if (!wg_halo_wgrad_lay_out(task->problem, &tiling, task->device, &params)) {
        return wg_refuse(why, "the tile does not fit");
    }
    plan->tiles = wg_halo_wgrad_blocks(&params);
    plan->waves = (double)plan->tiles / task->device->sm_count;
    plan->workspace_bytes = wg_partials_bytes(task->problem, params.splits);
    return wg_keep_params(plan, &params, sizeof params, why);
}

static bool wgrad_launch(const wg_task *task, const wg_plan *plan, const wg_buffers *buffers,
                         wg_reason *why) {
    const wg_conv *conv = task->problem;
    const wg_halo_wgrad_params *params = plan->state;
    const int channels = WG_BOX_ROW_BYTES / (int)wg_dtype_size(conv->type);
    const int patch[] = {channels, params->patch_columns, params->patch_rows, params->tile_images};
    const int tile[] = {channels, params->tile_columns.value, params->tile_rows.value,
                        params->tile_images};
    const wg_tiled_tensor x = images_of(conv, WG_CONV_X, patch, buffers);
    const wg_tiled_tensor dy = images_of(conv, WG_CONV_Y, tile, buffers);
    wg_halo_maps maps;
    return wg_encode_tiled_map(&maps.patches, &x, why) &&
           wg_encode_tiled_map(&maps.operand_b, &dy, why) &&
           wg_launch_halo_wgrad(params, &maps, buffers, why) &&
           wg_reduce_splits(conv, params->splits, buffers, why);
}

/* ---- The variant ---- */

static bool is_wgrad(const wg_task *task) {
    return ((const wg_conv *)task->problem)->pass == WG_CONV_WGRAD;
}

static bool configs(const wg_task *task, wg_configs *list, wg_reason *why) {
    if (task->device->capability != HOPPER) {
        return wg_refuse(why, "wgmma needs compute capability 9.0");
    }
    return (is_wgrad(task) ? wgrad_configs : forward_configs)(task, list, why);
}

static bool plan_layer(const wg_task *task, wg_plan *plan, wg_reason *why) {
    return (is_wgrad(task) ? wgrad_plan : forward_plan)(task, plan, why);
}

static bool launch(const wg_task *task, const wg_plan *plan, const wg_buffers *buffers,
                   wg_reason *why) {
    return (is_wgrad(task) ? wgrad_launch : forward_launch)(task, plan, buffers, why);
}

WG_DEFINE_CONV_VARIANT(wg_conv_halo, configs, plan_layer, launch, .name = "halo",
                       .summary = "wgmma on a patch of the image that TMA loads once for all taps",
                       .min_capability = HOPPER);
