#include "kernels/conv/halo/layout.h"

#include <math.h>

#include "kernels/common/matmul.h"

enum {
    MMA_K_BYTES = 32,
    LINE_BYTES = 128,
    SWIZZLE_BYTES = 1024,
    MAX_BOX = 256,
    MAX_TMA_STEP = 8,
    MIN_PATCH_STAGES = 2,
    MIN_WEIGHT_STAGES = 3
};

/* N-major weights come in boxes of 64 channels. Where the last would be part empty, a large dgrad
 * gains more from loading less than it loses to transposing them first. */
static bool gains_from_transposing(const wg_conv *conv, int outputs) {
    enum { LARGE_PIXELS = 1 << 15 };
    return outputs > WG_HALO_BOX_COLUMNS && outputs % WG_HALO_BOX_COLUMNS != 0 &&
           conv->r * conv->s > 1 && conv->batch * conv->p * conv->q >= LARGE_PIXELS;
}

bool wg_halo_describe(const wg_conv *conv, wg_halo_params *params, wg_reason *why) {
    const bool is_dgrad = conv->pass == WG_CONV_DGRAD;
    const int size = (int)wg_dtype_size(conv->type);
    const int inputs = (is_dgrad ? conv->k : conv->c) / conv->groups;
    const int outputs = (is_dgrad ? conv->c : conv->k) / conv->groups;
    if (conv->type == WG_FP32) {
        return wg_refuse(why, "halo takes fp16, bf16, tf32 and int8");
    }
    if (!wg_is_vector_spaced(conv->type, inputs, 0, 1)) {
        return wg_refuse(why, "halo takes groups whose input channels are a multiple of %d, not %d",
                         WG_VECTOR_BYTES / size, inputs);
    }
    const int64_t bytes = (int64_t)inputs * size;
    const int row_bytes = bytes > LINE_BYTES / 2 ? LINE_BYTES : LINE_BYTES / 2;
    *params = (wg_halo_params){.groups = wg_make_divisor(conv->groups),
                               .is_dgrad = is_dgrad,
                               .b_k_major = !is_dgrad || size != 2 ||
                                            gains_from_transposing(conv, outputs) ||
                                            !wg_is_vector_spaced(conv->type, outputs, 0, 1),
                               .row_bytes = row_bytes,
                               .chunk_channels = row_bytes / size,
                               .chunks = (int)wg_ceil_div(bytes, row_bytes),
                               .last_chunk_mmas = (int)((bytes - 1) % row_bytes / MMA_K_BYTES + 1),
                               .type = conv->type,
                               .scale = conv->scale,
                               .batch = conv->batch,
                               .s = conv->s,
                               .group_channels = outputs,
                               .channels = outputs * conv->groups};
    if (!is_dgrad && wg_max(conv->stride_h, conv->stride_w) > MAX_TMA_STEP) {
        return wg_refuse(why, "TMA takes strides up to %d", MAX_TMA_STEP);
    }
    if (!wg_make_polyphase_dims(conv, &params->dim_h, &params->dim_w, why)) {
        return false;
    }
    params->phases_w = wg_make_divisor(params->dim_w.phases);
    params->sub_filters = params->dim_h.phases * params->dim_w.phases;
    return true;
}

/* ---- Layout ---- */

/* The output pixels of one phase, along a dimension. */
static int extent(const wg_halo_params *params, const wg_conv_dim *dim) {
    return params->is_dgrad ? wg_phase_outputs(dim) : dim->outputs;
}

static int64_t halo(const wg_conv_dim *dim) {
    return (int64_t)(dim->max_taps - 1) * dim->dilation;
}

/* The stages that all sub-filters take. */
typedef struct {
    int64_t patches, weights;
} stage_count;

static stage_count count_stages(const wg_halo_params *params) {
    stage_count count = {0, 0};
    for (int i = 0; i < params->sub_filters; i++) {
        const wg_division at = wg_divide(i, params->phases_w);
        const int64_t taps =
            (int64_t)params->dim_h.phase[at.quotient].taps * params->dim_w.phase[at.remainder].taps;
        count.patches += taps > 0 ? params->chunks : 1;
        count.weights += taps > 0 ? params->chunks * taps : 1;
    }
    return count;
}

static bool lay_out_patch(const wg_halo_tiling *tiling, wg_halo_params *params) {
    const int64_t rows = tiling->rows + halo(&params->dim_h);
    const int64_t columns = tiling->columns + halo(&params->dim_w);
    if (rows * params->dim_h.stride > MAX_BOX || columns * params->dim_w.stride > MAX_BOX) {
        return false;
    }
    const bool skips_halo = tiling->columns == WG_HALO_CORE_ROWS;
    const int64_t line_rows = skips_halo ? WG_HALO_CORE_ROWS : columns;
    const int64_t last_line = (tiling->images - 1) * rows + tiling->rows - 1;
    const int mma_rows = WG_HALO_KERNELS[tiling->kernel].m_tiles * WG_HALO_MMA_ROWS;
    if (last_line * line_rows + tiling->columns > mma_rows) {
        return false;
    }
    params->tile_images = tiling->images;
    params->tile_rows = tiling->rows;
    params->tile_columns = tiling->columns;
    params->patch_columns = (int)columns;
    params->patch_rows = wg_make_divisor((int)rows);
    params->line_rows = wg_make_divisor((int)line_rows);
    params->core_stride = (int)(skips_halo ? columns : WG_HALO_CORE_ROWS) * params->row_bytes;
    params->tap_stride_h = params->dim_h.dilation * (int)columns * params->row_bytes;
    params->tap_stride_w = params->dim_w.dilation * params->row_bytes;
    params->patch_bytes = (int)(tiling->images * rows * columns) * params->row_bytes;
    /* Rows that are never stored read past the patch, but stay within its stage. */
    const int last_core = (mma_rows / WG_HALO_CORE_ROWS - 1) * params->core_stride;
    const int64_t last_tap = halo(&params->dim_h) * columns + halo(&params->dim_w);
    const int64_t reach = last_core + (last_tap + WG_HALO_CORE_ROWS) * params->row_bytes;
    params->patch_stride = (int)wg_round_up(wg_max(params->patch_bytes, reach), SWIZZLE_BYTES);
    return true;
}

/* Shares out the memory so that both pipelines run about as many taps ahead. */
static bool lay_out_stages(const wg_device *device, wg_halo_params *params) {
    const stage_count item = count_stages(params);
    const int width = WG_HALO_KERNELS[params->kernel].width;
    params->weight_bytes =
        (int)(params->b_k_major ? width : wg_round_up(width, WG_HALO_BOX_COLUMNS)) *
        params->row_bytes;
    double best = 0;
    for (int patches = MIN_PATCH_STAGES; patches <= WG_HALO_MAX_PATCH_STAGES; patches++) {
        const int64_t offset = WG_HALO_PATCH_OFFSET + (int64_t)patches * params->patch_stride;
        const int64_t room = wg_min((device->shared_bytes - offset) / params->weight_bytes,
                                    WG_HALO_MAX_WEIGHT_STAGES);
        const int64_t weights = params->keeps_weights ? item.weights : room;

        const double patch_lead = (patches - 1.0) * (double)item.weights / (double)item.patches;
        const double lead = params->keeps_weights ? patch_lead : fmin(patch_lead, (double)room - 1);
        if (room >= (params->keeps_weights ? weights : MIN_WEIGHT_STAGES) && lead > best) {
            best = lead;
            params->patch_stages = wg_make_divisor(patches);
            params->weight_stages = wg_make_divisor((int)wg_max(weights, 1));
            params->weight_offset = (int)offset;
            params->shared_bytes = (int)(offset + weights * params->weight_bytes);
        }
    }
    return best > 0;
}

static bool lay_out_items(const wg_device *device, wg_halo_params *params) {
    const int width = WG_HALO_KERNELS[params->kernel].width;
    params->n_tiles = wg_make_divisor((int)wg_ceil_div(params->group_channels, width));
    params->tiles_w =
        wg_make_divisor((int)wg_ceil_div(extent(params, &params->dim_w), params->tile_columns));
    params->tiles_h =
        wg_make_divisor((int)wg_ceil_div(extent(params, &params->dim_h), params->tile_rows));
    params->tiles_n = wg_make_divisor((int)wg_ceil_div(params->batch, params->tile_images));
    const int64_t weight_sets = (int64_t)params->n_tiles.value * params->groups.value;
    const double items = (double)weight_sets * params->tiles_w.value * params->tiles_h.value *
                         params->tiles_n.value * (params->splits_phases ? params->sub_filters : 1);
    const int64_t unit = params->keeps_weights ? weight_sets : 1;
    if (items > INT32_MAX - device->sm_count || unit > device->sm_count) {
        return false;
    }
    params->items = (int)items;
    params->blocks = (int)wg_min(params->items, device->sm_count / unit * unit);
    return !params->keeps_weights || params->items > params->blocks;
}

bool wg_halo_lay_out(const wg_halo_tiling *tiling, const wg_device *device,
                     wg_halo_params *params) {
    params->kernel = tiling->kernel;
    params->keeps_weights = tiling->keeps_weights;
    params->splits_phases = tiling->splits_phases;
    return lay_out_patch(tiling, params) && lay_out_items(device, params) &&
           lay_out_stages(device, params);
}

/* ---- Cost model, in SM cycles. It only ranks the autotuner's candidates. ---- */

static const double SHARED_RATE = 128, LOAD_RATE = 50; /* bytes a cycle */
static const double LOAD_LATENCY = 1200, MIN_STEP = 200, TILE_OVERHEAD = 200;
static const double M_TILE_CYCLES = 400, COLUMN_CYCLES = 5; /* of the epilogue, for 64 pixels */

static double cost(const wg_halo_params *params) {
    const wg_halo_kernel *kernel = &WG_HALO_KERNELS[params->kernel];
    const stage_count stages = count_stages(params);
    const double steps = (double)stages.weights;
    const double tiles = params->is_dgrad ? params->sub_filters : 1;
    const double tap_mmas =
        (params->chunks - 1.0) * params->row_bytes / MMA_K_BYTES + params->last_chunk_mmas;
    const double mmas = steps / params->chunks * tap_mmas * kernel->m_tiles;
    const double weights = steps * params->weight_bytes;
    const double loads =
        (double)stages.patches * params->patch_bytes + (params->keeps_weights ? 0 : weights);
    const double outputs = tiles * kernel->m_tiles * WG_HALO_MMA_ROWS * kernel->width;
    const double shared = (mmas * (WG_HALO_MMA_ROWS + kernel->width) * MMA_K_BYTES + loads +
                           2 * outputs * (double)wg_dtype_size(params->type)) /
                          SHARED_RATE;
    const double waits =
        fmax((double)stages.patches / (params->patch_stages.value - 1),
             params->keeps_weights ? 0 : steps / (params->weight_stages.value - 1));
    const double busy = fmax(fmax(mmas * kernel->width / 2, shared), steps * MIN_STEP);
    const double loop = fmax(busy, fmax(loads / LOAD_RATE, waits * LOAD_LATENCY)) +
                        0.1 * loads / LOAD_RATE + tiles * TILE_OVERHEAD;
    const double epilogue = kernel->m_tiles * (M_TILE_CYCLES + COLUMN_CYCLES * kernel->width);
    const double item = fmax(loop, (loop + tiles * epilogue) / 2);
    double rounds = (double)wg_ceil_div(params->items, params->blocks);
    if (params->splits_phases) { /* the longest phase may end last */
        const double longest =
            (double)params->dim_h.max_taps * params->dim_w.max_taps * params->chunks;
        rounds = (rounds - 1) / tiles + longest / steps;
    }
    return (params->patch_bytes + (params->keeps_weights ? weights / 2 : 0)) / LOAD_RATE +
           fmin(rounds, 1) * loop + fmax(rounds - 1, 0) * item + epilogue;
}

/* ---- Search ---- */

static int even_share(int64_t size, int64_t limit) {
    return (int)wg_ceil_div(size, wg_ceil_div(size, wg_max(limit, 1)));
}

/* The tile of that width with the most pixels in `mma_rows`. */
static void fill_tile(const wg_halo_params *params, int mma_rows, wg_halo_tiling *tiling) {
    const int height = extent(params, &params->dim_h);
    const int64_t line =
        tiling->columns + (tiling->columns == WG_HALO_CORE_ROWS ? 0 : halo(&params->dim_w));
    const int64_t lines = (mma_rows - tiling->columns) / line + 1;
    const int64_t tallest = MAX_BOX / params->dim_h.stride - halo(&params->dim_h);
    tiling->rows = even_share(height, wg_min(lines, tallest));
    tiling->images =
        tiling->rows < height
            ? 1
            : even_share(params->batch, (lines - height) / (height + halo(&params->dim_h)) + 1);
}

static void rank_mode(wg_halo_params params, const wg_device *device, wg_halo_tiling tiling,
                      wg_ranking *ranking) {
    const int width = extent(&params, &params.dim_w);
    const int mma_rows = WG_HALO_KERNELS[tiling.kernel].m_tiles * WG_HALO_MMA_ROWS;
    double least = HUGE_VAL;
    int64_t best = 0;
    for (tiling.columns = 1; tiling.columns <= mma_rows; tiling.columns++) {
        if (tiling.columns != WG_HALO_CORE_ROWS &&
            even_share(width, tiling.columns) != tiling.columns) {
            continue;
        }
        fill_tile(&params, mma_rows, &tiling);
        if (wg_halo_lay_out(&tiling, device, &params) && cost(&params) <= least) {
            least = cost(&params);
            best = wg_encode_config(&tiling, sizeof tiling);
        }
    }
    if (least < HUGE_VAL) {
        wg_rank(ranking, best, least);
    }
}

wg_ranking wg_halo_rank(const wg_halo_params *described, const wg_device *device) {
    wg_ranking ranking = {.count = 0};
    for (int kernel = 0; kernel < (int)WG_COUNT(WG_HALO_KERNELS); kernel++) {
        if (WG_HALO_KERNELS[kernel].is_int8 != (described->type == WG_INT8)) {
            continue;
        }
        rank_mode(*described, device, (wg_halo_tiling){.kernel = kernel}, &ranking);
        rank_mode(*described, device, (wg_halo_tiling){.kernel = kernel, .keeps_weights = true},
                  &ranking);
        if (described->is_dgrad && described->sub_filters > 1) {
            rank_mode(*described, device, (wg_halo_tiling){.kernel = kernel, .splits_phases = true},
                      &ranking);
        }
    }
    return ranking;
}
