/* Parameters of the halo-tile fwd and dgrad kernel, and the layout of its shared memory:
 *
 *     mbarriers | epilogue buffers | patch stages | weight stages
 *
 * A patch is the input under a tile of output pixels, halo included, for 64 or 128 bytes of
 * channels. Strides are taken apart into sub-filters of stride 1 (wg_make_polyphase_dims). In fwd
 * each reads its own subsampled patch and all add to one tile; in dgrad each makes a tile.
 */
#ifndef WG_CONV_HALO_PARAMS_H
#define WG_CONV_HALO_PARAMS_H

#include "kernels/arch/tma_descriptor.h"
#include "kernels/conv/dimension.h"
#include "kernels/conv/instances.h"

#ifdef __cplusplus
extern "C" {
#endif

enum {
    WG_HALO_MMA_ROWS = 64,
    WG_HALO_CORE_ROWS = 8,    /* that wgmma reads from consecutive pixels of a patch */
    WG_HALO_BOX_COLUMNS = 64, /* of weights that are N-major */
    WG_HALO_MAX_PATCH_STAGES = 8,
    WG_HALO_MAX_WEIGHT_STAGES = 54,
    WG_HALO_BARRIER_BYTES = 1024,
    WG_HALO_EPILOGUE_BYTES = 2048, /* a consumer warp's */
    WG_HALO_PATCH_OFFSET = WG_HALO_BARRIER_BYTES + 8 * WG_HALO_EPILOGUE_BYTES
};

/* A consumer's tile: m_tiles x 64 pixels by `width` output channels. */
typedef struct {
    int m_tiles, width;
    bool is_int8; /* otherwise it takes fp16, bf16 and tf32 */
} wg_halo_kernel;

WG_INSTANCES wg_halo_kernel WG_HALO_KERNELS[] = {
    {.m_tiles = 4, .width = 16, .is_int8 = false},

    {.m_tiles = 4, .width = 32, .is_int8 = false}, {.m_tiles = 4, .width = 48, .is_int8 = false},
    {.m_tiles = 1, .width = 64, .is_int8 = false}, {.m_tiles = 2, .width = 64, .is_int8 = false},
    {.m_tiles = 4, .width = 64, .is_int8 = false}, {.m_tiles = 4, .width = 80, .is_int8 = false},
    {.m_tiles = 3, .width = 96, .is_int8 = false}, {.m_tiles = 2, .width = 128, .is_int8 = false},
    {.m_tiles = 4, .width = 32, .is_int8 = true},  {.m_tiles = 2, .width = 64, .is_int8 = true},
    {.m_tiles = 4, .width = 64, .is_int8 = true},  {.m_tiles = 2, .width = 128, .is_int8 = true},
};

typedef struct {
    /* A work item is a tile of pixels, of one group and one tile of output channels. */
    int items, blocks;
    wg_divisor n_tiles, groups, tiles_w, tiles_h, tiles_n, phases_w;
    int sub_filters;
    bool is_dgrad;
    bool splits_phases; /* dgrad's phases are items of their own */
    bool keeps_weights; /* a block's items all have the same weights, which are loaded once */
    bool b_k_major;

    int tile_images, tile_rows, tile_columns;
    int patch_columns;
    /* GEMM M runs through a tile's lines. Either a line is as long as the patch's, and its rows
     * over the halo are not stored; or it is 8 pixels, and wgmma steps over the halo. */
    wg_divisor line_rows, patch_rows;
    int core_stride; /* bytes between groups of WG_HALO_CORE_ROWS rows */

    int tap_stride_h, tap_stride_w; /* bytes, in a patch */

    int row_bytes, chunk_channels; /* of a pixel, in a stage */
    int chunks, last_chunk_mmas;
    wg_divisor patch_stages, weight_stages;
    int patch_bytes, patch_stride, weight_bytes, weight_offset, shared_bytes;

    int kernel; /* an index into WG_HALO_KERNELS */
    wg_dtype type;
    float scale;
    int batch, s;
    int group_channels, channels; /* of the output */
    wg_conv_dim dim_h, dim_w;
} wg_halo_params;

/* B is the weights, or for wgrad dY. Coordinates are (channel, x, y, image, group) in images, and
 * (inner, outer, tap, group, 0) in weights. */
typedef struct {
    wg_tensor_map patches, operand_b;
} wg_halo_maps;

bool wg_launch_halo(const wg_conv *conv, const wg_halo_params *params, const wg_halo_maps *maps,
                    const wg_buffers *buffers, wg_reason *why);

#ifdef __cplusplus
}
#endif

#endif
