/* Ranks the configurations of the kernels for the CUDA cores, and launches them. */
#include <math.h>
#include <stdio.h>

#include "kernels/gemm/cost.h"
#include "kernels/gemm/engine.h"
#include "kernels/gemm/expert_tile_list.h"
#include "kernels/gemm/split_k.h"
#include "kernels/gemm/tiled/params.h"

static const int SPLITS[] = {WG_WHOLE_TILES, WG_PARALLEL_SPLIT_K, WG_STREAM_K, 2, 3, 4, 6, 8};

enum {
    GEMV_TILES = 9,
    GEMV_LEAST_LINES = 4,
    GEMV_MOST_ROWS = 3 * WG_GEMV_ROWS,
    GEMV_MOST_FP32_ROWS = 64,
    WARP_SIZE = 32
};

/* ---- Configurations ---- */

typedef struct {
    wg_tiled_kernel kernel; /* a GEMV has no `launch` */
    int split;
} tiled_config;

static bool is_gemv(const tiled_config *config) {
    return config->kernel.launch == NULL;
}

/* The type's kernels, and then its GEMV's tiles. Returns false past the last. */
static bool decode(wg_dtype type, int64_t id, tiled_config *config) {
    const wg_tiled_kernel *const lists[] = {wg_tiled_aligned, wg_tiled_any, wg_tiled_direct};
    int64_t index = id / (int64_t)WG_COUNT(SPLITS);
    config->split = SPLITS[id % (int64_t)WG_COUNT(SPLITS)];
    for (size_t i = 0; i < WG_COUNT(lists); i++) {
        for (const wg_tiled_kernel *kernel = lists[i]; kernel->rows > 0; kernel++) {
            if (kernel->type == (type == WG_TF32 ? WG_FP32 : type) && index-- == 0) {
                config->kernel = *kernel;
                return true;
            }
        }
    }
    const int lines = GEMV_LEAST_LINES << index % GEMV_TILES;
    config->kernel = (wg_tiled_kernel){.rows = WG_GEMV_ROWS,
                                       .columns = lines,
                                       .depth = wg_gemv_depth(wg_dtype_size(type), lines),
                                       .warps = WG_GEMV_THREADS / WARP_SIZE,
                                       .blocks_per_sm = WG_GEMV_BLOCKS_PER_SM};
    return index < GEMV_TILES && wg_dtype_size(type) > 1;
}

static int64_t count(wg_dtype type) {
    tiled_config config;
    int64_t id = 0;
    while (decode(type, id, &config)) {
        id += (int64_t)WG_COUNT(SPLITS);
    }
    return id;
}

static void add_config(wg_configs *list, wg_dtype type, int64_t id) {
    tiled_config config;
    decode(type, id, &config);
    const wg_tiled_kernel *kernel = &config.kernel;
    char name[WG_NAME_SIZE];
    if (is_gemv(&config)) {
        (void)snprintf(name, sizeof name, "gemv%d", kernel->columns);
    } else {
        (void)snprintf(name, sizeof name, "%dx%dx%d%s", kernel->rows, kernel->columns,
                       kernel->depth, kernel->loads_elements ? "-direct" : "");
    }
    wg_name_split(name, config.split);
    wg_add_config(list, id, "%s", name);
}

static bool accepts(const wg_matmul *matmul, const wg_device *device, wg_reason *why) {
    if (matmul->scales != WG_SCALES_TENSOR || matmul->weights != WG_WEIGHTS_SAME) {
        return wg_refuse(why, "takes no scales or 4-bit weights");
    }
    (void)device;
    return (matmul->form == WG_MATRICES && (matmul->experts > 0 || wg_can_split_k(matmul))) ||
           wg_refuse(why, "takes only plain matrices");
}

static bool is_aligned(const wg_matmul *matmul) {
    return wg_is_vec4_aligned(&matmul->a, matmul->out.rows, matmul->k) &&
           wg_is_vec4_aligned(&matmul->b, matmul->out.columns, matmul->k);
}

/* The fastest kernels need aligned operands, which repacking can give them. */
static bool is_direct(const wg_matmul *matmul, int64_t id) {
    tiled_config config;
    return decode(matmul->type, id, &config) &&
           (!config.kernel.needs_alignment || is_aligned(matmul));
}

static bool suits(const wg_matmul *matmul, const tiled_config *config) {
    if (matmul->experts > 0) {
        return config->kernel.takes_experts && config->split == WG_WHOLE_TILES;
    }
    /* Without tensor cores to turn to, it also spreads a very small GEMM over the card. */
    const int most_rows = matmul->type == WG_FP32 ? GEMV_MOST_FP32_ROWS : GEMV_MOST_ROWS;
    return !is_gemv(config) ||
           (wg_min(matmul->out.rows, matmul->out.columns) <= most_rows &&
            (config->split == WG_WHOLE_TILES || config->split == WG_PARALLEL_SPLIT_K));
}

/* Fills in all but the workspace. */
static bool make_params(const wg_matmul *matmul, const wg_device *device,
                        const tiled_config *config, wg_simt_params *params) {
    if (!suits(matmul, config)) {
        return false;
    }
    const wg_tiled_kernel *kernel = &config->kernel;
    const wg_output *out = &matmul->out;
    const bool is_swapped = is_gemv(config) && wg_gemv_is_swapped(matmul);
    const bool is_parallel = config->split == WG_PARALLEL_SPLIT_K;
    wg_tiling tiling = {.rows = wg_ceil_div(is_swapped ? out->columns : out->rows, kernel->rows),
                        .columns =
                            wg_ceil_div(is_swapped ? out->rows : out->columns, kernel->columns),
                        .matrices = matmul->matrices,
                        .steps = wg_ceil_div(matmul->k, kernel->depth),
                        .workers = (int64_t)device->sm_count * kernel->blocks_per_sm};
    if (matmul->experts > 0) {
        tiling.rows = wg_most_row_tiles(matmul, kernel->rows);
    }
    tiling.group_m = is_gemv(config) ? tiling.rows
                                     : wg_choose_group_m(matmul, out, device, kernel->rows,
                                                         kernel->columns, tiling.workers);
    if ((is_parallel && wg_split_k_tiling(&tiling) == 1) ||
        !wg_split_last_wave(&tiling, config->split)) {
        return false;
    }
    if (tiling.sk_tiles == 0) { /* only stream-K gains from persistent blocks */
        tiling.workers = tiling.rows * tiling.columns * tiling.matrices;
    }
    *params = (wg_simt_params){.matmul = *matmul,
                               .out = is_parallel ? wg_split_k_partials(matmul, 0) : *out,
                               .matrices = wg_make_divisor(matmul->matrices)};
    if (matmul->experts > 0) {
        params->out = wg_overlapping_output(out, kernel->rows);
    }
    if (kernel->needs_alignment &&
        !is_aligned(matmul)) { /* repacked K-major, and padded with zeros */
        params->matmul.k = (int)wg_round_up(matmul->k, 4);
    }
    return wg_make_schedule(&tiling, &params->schedule);
}

static int matrices_of(const wg_simt_params *params) {
    return params->schedule.tiles / params->schedule.per_matrix.value;
}

static int64_t counter_bytes(const tiled_config *config, const wg_simt_params *params) {
    return wg_stream_k_counter_bytes(params->schedule.sk_tiles, config->kernel.warps);
}

static int64_t partial_bytes(const tiled_config *config, const wg_simt_params *params) {
    const int64_t size = (int64_t)wg_dtype_size(wg_accumulator_type(params->matmul.type));
    const wg_tile_schedule *schedule = &params->schedule;
    if (config->split == WG_PARALLEL_SPLIT_K) {
        return matrices_of(params) * params->out.stride * size;
    }
    return wg_stream_k_partial_bytes(schedule, size * config->kernel.rows * config->kernel.columns);
}

/* ---- The cost model, in SM cycles ---- */

static const double FMA_RATE = 128;        /* in fp32; half of it in fp64 */
static const double FEW_WARPS_PENALTY = 1; /* the main loop slows by this over the SM's warps */
static const double STEP_LATENCY = 1450;
static const double TILE_OVERHEAD = 3500;
static const double STORE_RATE = 30; /* results a cycle */
static const double SLOW_RESIDUAL_RATE = 1.3;
static const double FIXUP_OVERHEAD = 2400;
static const double FIXUP_RATE = 10.4;   /* accumulators a cycle, for each split */
static const double FIXUP_LATENCY = 390; /* of a split, however small the tile */

static const double GEMV_STEP_CYCLES = 800;
static const double GEMV_SCALAR_LOADS = 1.5;  /* times as long */
static const double GEMV_STRIDED_LOADS = 2.6; /* likewise, along k in the wide operand */
static const double GEMV_LINE_CYCLES = 1;     /* for each cache line that a block asks for */
static const double GEMV_REDUCE_CYCLES = 90;  /* for each halving of the threads along k */

/* One step of a GEMV's block. The fewer threads lie along a stored row, the more cache lines a
 * load touches. */
static double gemv_step_cycles(const wg_matmul *matmul, const wg_tiled_kernel *kernel) {
    enum { LINE_BYTES = 128 };
    const wg_matrix *wide = wg_gemv_is_swapped(matmul) ? &matmul->a : &matmul->b;
    const double size = (double)wg_dtype_size(matmul->type);
    const int along = wide->k_major ? 4 * WG_GEMV_MOST_LINES / kernel->columns : kernel->columns;
    const double requests =
        (double)kernel->columns * kernel->depth * size / fmin(along * size, LINE_BYTES);
    const bool is_strided = wide->k_major && !wg_is_vec4_aligned(wide, 0, matmul->k);
    const double slowness = is_strided           ? GEMV_STRIDED_LOADS
                            : is_aligned(matmul) ? 1
                                                 : GEMV_SCALAR_LOADS;
    return GEMV_STEP_CYCLES * slowness + GEMV_LINE_CYCLES * requests;
}

/* An SM's time for a work tile of `steps` in each of `blocks` blocks that run together. */
static double round_cycles(const wg_matmul *matmul, const tiled_config *config, double blocks,
                           double steps) {
    const wg_tiled_kernel *kernel = &config->kernel;
    const double results = (double)kernel->rows * kernel->columns;
    if (blocks == 0) {
        return 0;
    }
    double step = gemv_step_cycles(matmul, kernel);
    double ending = GEMV_REDUCE_CYCLES * log2((double)WG_GEMV_MOST_LINES / kernel->columns);
    if (!is_gemv(config)) {
        const double rate = kernel->efficiency * FMA_RATE / (matmul->type == WG_FP64 ? 2 : 1);
        step = results * kernel->depth / rate * (1 + FEW_WARPS_PENALTY / (blocks * kernel->warps));
        const bool waits =
            matmul->out.residual_mode != WG_RESIDUAL_NONE && !kernel->applies_to_vectors;
        ending = waits ? results / SLOW_RESIDUAL_RATE : 0;
    }
    return steps * fmax(blocks * step, STEP_LATENCY) + TILE_OVERHEAD +
           blocks * (ending + results / STORE_RATE);
}

static double cost_of(const wg_device *device, const tiled_config *config,
                      const wg_simt_params *params) {
    const wg_matmul *matmul = &params->matmul;
    const wg_tile_schedule *schedule = &params->schedule;
    const double resident = config->kernel.blocks_per_sm;
    const double per_sm = ceil((double)(schedule->tiles - schedule->sk_tiles) / device->sm_count);
    double busy =
        floor(per_sm / resident) * round_cycles(matmul, config, resident, schedule->steps) +
        round_cycles(matmul, config, fmod(per_sm, resident), schedule->steps);
    double reduction = 0;
    if (config->split == WG_PARALLEL_SPLIT_K) {
        reduction = wg_reduce_cycles(device, partial_bytes(config, params));
    } else if (schedule->sk_tiles > 0) {
        const double workers = schedule->sk_workers.value;
        const double results = (double)config->kernel.rows * config->kernel.columns;
        busy += round_cycles(matmul, config, ceil(workers / device->sm_count),
                             ceil(schedule->sk_steps.value / workers));
        reduction = FIXUP_OVERHEAD + fmax(results / FIXUP_RATE, FIXUP_LATENCY) *
                                         (1 + ceil(workers / schedule->sk_tiles));
    }
    return wg_cycles_with_memory(matmul, device, schedule->workers, busy) + reduction;
}

/* ---- The engine ---- */

static bool estimate(const wg_matmul *matmul, const wg_device *device, int64_t id,
                     wg_config_estimate *estimated) {
    tiled_config config;
    wg_simt_params params;
    if (!decode(matmul->type, id, &config) || !make_params(matmul, device, &config, &params)) {
        return false;
    }
    *estimated = (wg_config_estimate){
        .cost = cost_of(device, &config, &params),
        .workspace_bytes = counter_bytes(&config, &params) + partial_bytes(&config, &params),
        .tiles = params.schedule.tiles,
        .waves = (double)params.schedule.tiles / (device->sm_count * config.kernel.blocks_per_sm),
        .kind = id / (int64_t)WG_COUNT(SPLITS)};
    if (matmul->experts > 0) {
        wg_estimate_expert_tile_list(estimated);
    }
    return true;
}

static bool launch(const wg_matmul *matmul, const wg_task *task, const wg_buffers *buffers,
                   wg_reason *why) {
    tiled_config config;
    wg_simt_params params;
    if (!decode(matmul->type, task->config->id, &config) ||
        !make_params(matmul, task->device, &config, &params)) {
        return wg_refuse(why, "%s does not suit it", task->config->name);
    }
    const bool is_parallel = config.split == WG_PARALLEL_SPLIT_K;
    if (is_parallel) {
        params.out.data = buffers->workspace;
    } else if (params.schedule.sk_tiles > 0) {
        params.counters = buffers->workspace;
        params.partials = (char *)buffers->workspace + counter_bytes(&config, &params);
    }
    const wg_grouped_tiling tiling = {.rows = config.kernel.rows,
                                      .columns = config.kernel.columns,
                                      .row_unit = config.kernel.rows,
                                      .workers =
                                          task->device->sm_count * config.kernel.blocks_per_sm};
    if (matmul->experts > 0) {
        params.expert_tiles = buffers->workspace;
        if (!wg_list_expert_tiles(matmul, task->device, &tiling, params.schedule.tiles, buffers,
                                  why)) {
            return false;
        }
    }
    return (is_gemv(&config) ? wg_launch_gemv(&params, config.kernel.columns, buffers, why)
                             : config.kernel.launch(&params, buffers, why)) &&
           (!is_parallel ||
            wg_launch_split_k_reduce(matmul, &params.out, matrices_of(&params), buffers, why));
}

const wg_engine wg_tiled_engine = {.accepts = accepts,
                                   .count = count,
                                   .add_config = add_config,
                                   .estimate = estimate,
                                   .launch = launch,
                                   .is_direct = is_direct,
                                   .configs_per_kernel = WG_COUNT(SPLITS)};
