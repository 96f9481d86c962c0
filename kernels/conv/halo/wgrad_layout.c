/* How the halo wgrad kernel is laid over a layer, and its cost model. */
#include <math.h>

#include "kernels/common/matmul.h"
#include "kernels/conv/halo/wgrad.h"
#include "kernels/conv/split_k.h"

enum { BOX_ROW_BYTES = 128, SWIZZLE_BYTES = 1024, MAX_BOX = 256, MAX_X_BOXES = 8, MIN_STAGES = 2 };

static int box_channels(const wg_conv *conv) {
    return BOX_ROW_BYTES / (int)wg_dtype_size(conv->type);
}

static bool lay_out_memory(const wg_device *device, wg_halo_wgrad_params *params) {
    const wg_conv *conv = &params->conv;
    const int width = WG_HALO_WGRAD_KERNELS[params->kernel].width;
    const int64_t rows =
        (params->tile_rows.value - 1LL) * conv->stride_h + (conv->r - 1LL) * conv->dil_h + 1;
    const int64_t columns =
        (params->tile_columns.value - 1LL) * conv->stride_w + (conv->s - 1LL) * conv->dil_w + 1;
    const int64_t patch =
        params->tile_images * wg_min(rows, MAX_BOX) * wg_min(columns, MAX_BOX) * BOX_ROW_BYTES;
    if (rows > MAX_BOX || columns > MAX_BOX || patch > device->shared_bytes) {
        return false;
    }
    const int dy_boxes = (int)wg_ceil_div(width, box_channels(conv));
    const int transposed =
        conv->type == WG_TF32
            ? 2 * (int)wg_ceil_div(params->pixels, box_channels(conv)) * width * BOX_ROW_BYTES
            : 0;
    params->patch_rows = (int)rows;
    params->patch_columns = (int)columns;
    params->x_box_bytes = (int)wg_round_up(patch, SWIZZLE_BYTES);
    params->dy_box_bytes = (int)wg_round_up(params->pixels, WG_HALO_STEP_PIXELS) * BOX_ROW_BYTES;
    params->patch_offset = dy_boxes * params->dy_box_bytes;
    params->stage_bytes = params->patch_offset + params->x_boxes * params->x_box_bytes;
    params->loaded_bytes = dy_boxes * params->pixels * BOX_ROW_BYTES + params->x_boxes * (int)patch;
    const int fixed = WG_HALO_BARRIER_BYTES + transposed;
    params->stages =
        (int)wg_min((device->shared_bytes - fixed) / params->stage_bytes, WG_HALO_MAX_WGRAD_STAGES);
    params->shared_bytes = fixed + params->stages * params->stage_bytes;
    return params->stages >= MIN_STAGES;
}

bool wg_halo_wgrad_lay_out(const wg_conv *conv, const wg_halo_wgrad_tiling *tiling,
                           const wg_device *device, wg_halo_wgrad_params *params) {
    const wg_halo_wgrad_kernel *kernel = &WG_HALO_WGRAD_KERNELS[tiling->kernel];
    const int channels = conv->c / conv->groups;
    const int tile_channels = (int)wg_min(channels, (int64_t)tiling->x_boxes * box_channels(conv));
    const int tap_slots = (int)wg_ceil_div(tile_channels, WG_HALO_SLOT_CHANNELS);
    const int64_t slots = (int64_t)conv->r * conv->s * tap_slots;
    *params = (wg_halo_wgrad_params){
        .n_tiles = wg_make_divisor((int)wg_ceil_div(conv->k / conv->groups, kernel->width)),
        .slot_tiles = wg_make_divisor(
            (int)wg_ceil_div(slots, (int64_t)kernel->m_tiles * WG_HALO_WGRAD_WARPS)),
        .channel_tiles = wg_make_divisor((int)wg_ceil_div(channels, tile_channels)),
        .groups = wg_make_divisor(conv->groups),
        .splits = 1,
        .tiles_w = wg_make_divisor((int)wg_ceil_div(conv->q, tiling->columns)),
        .tiles_h = wg_make_divisor((int)wg_ceil_div(conv->p, tiling->rows)),
        .tile_images = tiling->images,
        .tile_rows = wg_make_divisor(tiling->rows),
        .tile_columns = wg_make_divisor(tiling->columns),
        .pixels = tiling->images * tiling->rows * tiling->columns,
        .x_boxes = tiling->x_boxes,
        .tap_slots = wg_make_divisor(tap_slots),
        .s = wg_make_divisor(conv->s),
        .kernel = tiling->kernel,
        .group_channels = channels,
        .group_filters = conv->k / conv->groups,
        .weights = wg_conv_outputs(conv),
        .conv = *conv};
    params->tiles = (int)wg_ceil_div(conv->batch, tiling->images) * params->tiles_h.value *
                    params->tiles_w.value;
    const int64_t limit =
        wg_min(wg_max(device->sm_count / wg_halo_wgrad_blocks(params), 1), wg_max_splits(conv));
    params->splits = (int)wg_ceil_div(params->tiles, wg_ceil_div(params->tiles, limit));
    return lay_out_memory(device, params);
}

/* ---- Cost model, in SM cycles. It only ranks the autotuner's candidates. ---- */

static const double SHARED_RATE = 128, LOAD_RATE = 40, STORE_RATE = 24; /* bytes a cycle */
static const double REDUCTION_RATE = 2000;                              /* likewise, for the card */
static const double LOAD_LATENCY = 1500, TILE_OVERHEAD = 250, MIN_STEP = 170;

static double cost(const wg_halo_wgrad_params *params, const wg_device *device) {
    const wg_halo_wgrad_kernel *kernel = &WG_HALO_WGRAD_KERNELS[params->kernel];
    const double size = (double)wg_dtype_size(params->conv.type);
    const double steps = (double)wg_ceil_div(params->pixels, WG_HALO_STEP_PIXELS);
    const double mmas = steps * size / 2 * kernel->m_tiles * WG_HALO_WGRAD_WARPS / 4;
    const double transposing =
        params->conv.type == WG_TF32 ? 2.0 * params->patch_offset / SHARED_RATE : 0;
    const double shared =
        (mmas * (WG_HALO_MMA_ROWS + kernel->width) * 32 + params->loaded_bytes) / SHARED_RATE;
    const double busy = fmax(fmax(mmas * kernel->width / 2, shared), steps * MIN_STEP) +
                        transposing + TILE_OVERHEAD;
    const double loads = params->loaded_bytes / LOAD_RATE;
    const double tile = fmax(fmax(busy, loads), (LOAD_LATENCY + loads) / (params->stages - 1));
    const double results =
        4.0 * kernel->m_tiles * WG_HALO_WGRAD_WARPS * WG_HALO_SLOT_CHANNELS * kernel->width;
    const double block = LOAD_LATENCY + loads +
                         (double)wg_ceil_div(params->tiles, params->splits) * tile +
                         results / STORE_RATE;
    return (double)wg_ceil_div(wg_halo_wgrad_blocks(params), device->sm_count) * block +
           (double)wg_partials_bytes(&params->conv, params->splits) / REDUCTION_RATE;
}

/* ---- Search ---- */

typedef struct {
    const wg_conv *conv;
    const wg_device *device;
    int64_t id;
    double cost;
} best_tile;

static bool divides_evenly(int size, int tile) {
    return wg_ceil_div(size, wg_ceil_div(size, tile)) == tile;
}

/* A tile spans several images only if it holds the whole of each. */
static void try_images(best_tile *best, wg_halo_wgrad_tiling tiling) {
    const wg_conv *conv = best->conv;
    const bool is_whole = tiling.rows == conv->p && tiling.columns == conv->q;
    const int64_t limit =
        is_whole ? wg_min(WG_HALO_MAX_PIXELS / (conv->p * conv->q), conv->batch) : 1;
    wg_halo_wgrad_params params;
    for (tiling.images = 1;
         tiling.images <= limit && wg_halo_wgrad_lay_out(conv, &tiling, best->device, &params);
         tiling.images++) {
        const double estimate = cost(&params, best->device);
        if (estimate < best->cost) {
            best->cost = estimate;
            best->id = wg_encode_config(&tiling, sizeof tiling);
        }
    }
}

static void try_tiles(best_tile *best, wg_halo_wgrad_tiling tiling) {
    const wg_conv *conv = best->conv;
    for (tiling.columns = (int)wg_min(conv->q, WG_HALO_MAX_PIXELS); tiling.columns > 0;
         tiling.columns--) {
        const int64_t tallest = divides_evenly(conv->q, tiling.columns)
                                    ? wg_min(conv->p, WG_HALO_MAX_PIXELS / tiling.columns)
                                    : 0;
        for (tiling.rows = 1; tiling.rows <= tallest; tiling.rows++) {
            if (divides_evenly(conv->p, tiling.rows)) {
                try_images(best, tiling);
            }
        }
    }
}

bool wg_halo_wgrad_rank(const wg_conv *conv, const wg_device *device, wg_ranking *ranking,
                        wg_reason *why) {
    const int channels = conv->c / conv->groups;
    if (conv->type == WG_FP32 ||
        !wg_is_vector_spaced(conv->type, channels, conv->k / conv->groups, 2)) {
        return wg_refuse(why, "halo takes wgrad in fp16, bf16 and tf32, of groups whose channels "
                              "and filters are multiples of 16 bytes");
    }
    if (wg_max_splits(conv) == 0) {
        return wg_refuse(why, "its partial sums would take too much workspace");
    }
    ranking->count = 0;
    const int64_t boxes = wg_min(wg_ceil_div(channels, box_channels(conv)), MAX_X_BOXES);
    for (int i = 0; i < boxes * (int)WG_COUNT(WG_HALO_WGRAD_KERNELS); i++) {
        best_tile best = {conv, device, 0, HUGE_VAL};
        try_tiles(&best,
                  (wg_halo_wgrad_tiling){.kernel = i / (int)boxes, .x_boxes = 1 + i % (int)boxes});
        if (best.cost < HUGE_VAL) {
            wg_rank(ranking, best.id, best.cost);
        }
    }
    return ranking->count > 0 || wg_refuse(why, "two of its patches do not fit in shared memory");
}
