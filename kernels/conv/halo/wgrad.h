/* Parameters of the halo-tile wgrad kernel, and the layout of its shared memory:
 *
 *     mbarriers | pixel table | stage 0: dY, patch of X | stage 1 | ... | for tf32, two dY
 * transposed
 *
 * GEMM M runs through taps and input channels, N through filters, and K through a tile's pixels.
 * Both tensors come in TMA boxes of 128 bytes of channels. A slot is the 16 rows of an MMA that one
 * warp holds: 16 channels under one tap.
 */
#ifndef WG_CONV_HALO_WGRAD_H
#define WG_CONV_HALO_WGRAD_H

#include "kernels/common/ranking.h"
#include "kernels/conv/halo/params.h"

#ifdef __cplusplus
extern "C" {
#endif

enum {
    WG_HALO_WGRAD_WARPS = 12,
    WG_HALO_SLOT_CHANNELS = 16,
    WG_HALO_STEP_PIXELS = 16,
    WG_HALO_MAX_PIXELS = 224,
    WG_HALO_MAX_WGRAD_STAGES = 8,
    WG_HALO_TABLE_OFFSET = 8 * WG_HALO_MAX_WGRAD_STAGES
};

/* Each takes fp16, bf16 and tf32. */
typedef struct {
    int m_tiles; /* a warp's slots */
    int width;
} wg_halo_wgrad_kernel;

WG_INSTANCES wg_halo_wgrad_kernel WG_HALO_WGRAD_KERNELS[] = {
    {.m_tiles = 3, .width = 32},
    {.m_tiles = 3, .width = 64},
    {.m_tiles = 1, .width = 128},
    {.m_tiles = 2, .width = 128},
};

typedef struct {
    /* A block is one split-K slice of a tile of one group's gradient. */
    wg_divisor n_tiles, slot_tiles, channel_tiles, groups;
    int splits;
    int tiles; /* of pixels */
    wg_divisor tiles_w, tiles_h;
    int tile_images;
    wg_divisor tile_rows, tile_columns;
    int pixels; /* of a tile */
    int patch_rows, patch_columns;
    int x_boxes, x_box_bytes, dy_box_bytes; /* the last two are multiples of 1024 */
    int patch_offset, stage_bytes, loaded_bytes, stages, shared_bytes;
    wg_divisor tap_slots, s;
    int kernel; /* an index into WG_HALO_WGRAD_KERNELS */
    int group_channels, group_filters;
    int64_t weights;
    wg_conv conv;
} wg_halo_wgrad_params;

/* A configuration. */
typedef struct {
    int kernel, x_boxes;
    int images, rows, columns; /* of a tile */
} wg_halo_wgrad_tiling;

WG_INLINE int wg_halo_wgrad_blocks(const wg_halo_wgrad_params *params) {
    return params->n_tiles.value * params->slot_tiles.value * params->channel_tiles.value *
           params->groups.value * params->splits;
}

/* The best tile for each kernel and number of boxes, cheapest first, or why there is none. */
bool wg_halo_wgrad_rank(const wg_conv *conv, const wg_device *device, wg_ranking *ranking,
                        wg_reason *why);
/* False if the tiling does not fit the card. */
bool wg_halo_wgrad_lay_out(const wg_conv *conv, const wg_halo_wgrad_tiling *tiling,
                           const wg_device *device, wg_halo_wgrad_params *params);

/*  Partial sums go to the workspace. */
bool wg_launch_halo_wgrad(const wg_halo_wgrad_params *params, const wg_halo_maps *maps,
                          const wg_buffers *buffers, wg_reason *why);

#ifdef __cplusplus
}
#endif

#endif
