/* Ranks the configurations of the sm_80 kernels, and launches them. */
#include <math.h>

#include "kernels/common/mma_types.h"
#include "kernels/gemm/cost.h"
#include "kernels/gemm/engine.h"
#include "kernels/gemm/expert_tile_list.h"
#include "kernels/gemm/sm80/instances.h"
#include "kernels/gemm/sm80/realign.h"
#include "kernels/gemm/split_k.h"

/* Most kernels here take most of 256 registers a thread, or have the shared memory to match. */
enum { RESIDENT_WARPS = 8, SCHEDULERS = 4 };
/* The cost model, in SM cycles. Over 64 bytes of k: for each result, and for loading each row. */
enum { COSTED_BYTES = 64 };
static const double RESULT_CYCLES = 0.02;
static const double ROW_CYCLES = 0.48;
static const double STRADDLING_ROW_CYCLES = 1.2;
static const double DIRECT_ROW_CYCLES = 2.3;
static const double SLOW_MMA = 2.4;      /* fp64 and fp8 take this many times as long */
static const double LONE_BLOCK = 1.05;   /* likewise, if nothing runs during a block's barriers */
static const double LONE_WARP = 1.3;     /* or during a warp's stalls */
static const double STEP_LATENCY = 350;  /* of a block, however few share its SM */
static const double STORE_CYCLES = 0.08; /* for each result */
static const double WAVE_OVERHEAD = 2000;
static const double FIXUP_CYCLES = 0.3; /* for each accumulator of a split */

/* Returns NULL past the last. */
static const wg_mma_kernel *kernel_at(wg_dtype type, int64_t index) {
    const bool is_16_bit = type == WG_FP16 || type == WG_BF16;
    const bool is_float = is_16_bit || type == WG_TF32;
    const wg_mma_kernel *const lists[] = {
        is_float ? wg_mma_deep : NULL,        is_float ? wg_mma_float : NULL,
        type == WG_TF32 ? wg_mma_tf32 : NULL, type == WG_FP8 ? wg_mma_fp8 : NULL,
        type == WG_INT8 ? wg_mma_int8 : NULL, type == WG_FP64 ? wg_mma_fp64 : NULL,
        is_16_bit ? wg_mma_int4 : NULL,       is_16_bit ? wg_mma_persistent : NULL,
        is_float ? wg_mma_batched : NULL};
    for (size_t i = 0; i < WG_COUNT(lists); i++) {
        for (const wg_mma_kernel *kernel = lists[i]; kernel && kernel->rows > 0; kernel++) {
            if (index-- == 0) {
                return kernel;
            }
        }
    }
    return NULL;
}

/* A kernel has an id for each combination of these. */
enum { SPLIT_K = 1, STREAM_K = 2, ON_TURING = 4, REALIGNED = 8, IDS_PER_KERNEL = 16 };

static const wg_mma_kernel *kernel_of(wg_dtype type, int64_t id) {
    return kernel_at(type, id / IDS_PER_KERNEL);
}

static bool is_split_k(int64_t id) {
    return (id & SPLIT_K) != 0;
}

static bool is_turing(const wg_device *device) {
    return device->capability < 80;
}

static int64_t count(wg_dtype type) {
    int64_t kernels = 0;
    while (kernel_at(type, kernels) != NULL) {
        kernels++;
    }
    return IDS_PER_KERNEL * kernels;
}

static void add_config(wg_configs *list, wg_dtype type, int64_t id) {
    const wg_mma_kernel *kernel = kernel_of(type, id);
    const bool on_turing = (id & ON_TURING) != 0;
    wg_add_config(list, id, "%dx%d-%dof%d%s%s%s%s%s%s", kernel->rows, kernel->columns,
                  on_turing ? WG_TURING_STAGES : kernel->stages,
                  on_turing ? WG_TURING_STEP_BYTES : kernel->step_bytes,
                  kernel->is_direct ? "-direct" : "", kernel->k_slices > 1 ? "-warpsplit" : "",
                  kernel->is_persistent ? "-persistent" : "",
                  (id & STREAM_K) != 0 ? "-streamk" : "", is_split_k(id) ? "-sliced" : "",
                  (id & REALIGNED) != 0 ? "-realigned" : "");
}

static bool is_direct(const wg_matmul *matmul, int64_t id) {
    return kernel_of(matmul->type, id)->is_direct;
}

static wg_tap_axis tap_axis(int taps, int dilation, int shift) {
    int bits = 0;
    while (taps >> bits != 0) {
        bits++;
    }
    return (wg_tap_axis){.dilation = wg_make_divisor(dilation), .shift = shift, .bits = bits};
}

static int bits_up_to_end(const wg_tap_axis *axis) {
    return axis->shift + 2 * (axis->bits + 1);
}

/* Of what moves by `down` a row of taps and `across` a column, and back by `less` for each tap. */
static wg_tap_steps tap_steps(const wg_im2col *window, int64_t down, int64_t across, int64_t less) {
    return (wg_tap_steps){.per_tap = (uint32_t)across - (uint32_t)less,
                          .per_row = (uint32_t)down - (uint32_t)across * (uint32_t)window->s};
}

static int64_t vectors_of(const wg_matmul *matmul, int64_t elements) {
    return wg_ceil_div(elements * (int64_t)wg_dtype_size(matmul->type), WG_VECTOR_BYTES);
}

/* Returns false if the loaders' 32-bit words cannot hold the images' offsets or the taps' bounds.
 */
static bool describe_im2col(const wg_matmul *matmul, wg_mma_params *params, wg_reason *why) {
    const wg_im2col *window = &matmul->window;
    const bool is_a = matmul->form == WG_IM2COL_A;
    const int64_t per_tap = vectors_of(matmul, window->channels);
    const int64_t pixel = vectors_of(matmul, is_a ? matmul->a.pitch : matmul->b.pitch);
    if (pixel * window->images * window->h * window->w > UINT32_MAX) {
        return wg_refuse(why, "its images end at 64 GiB");
    }
    params->vectors_per_tap = wg_make_divisor((int)per_tap);
    params->taps_across = wg_make_divisor(window->s);
    params->pixel_vectors = (uint32_t)pixel;
    params->row_vectors = (int)per_tap * window->r * window->s;
    params->in_images =
        tap_steps(window, window->dil_h * (window->w * pixel), window->dil_w * pixel, per_tap);
    if (!is_a) {
        return true;
    }
    const int64_t plane = vectors_of(matmul, matmul->b.stride);
    params->in_filter =
        tap_steps(window, matmul->taps.down * plane, matmul->taps.across * plane, per_tap);
    params->down = tap_axis(window->r, window->dil_h, 0);
    params->across = tap_axis(window->s, window->dil_w, bits_up_to_end(&params->down));
    if (bits_up_to_end(&params->across) > 32) {
        return wg_refuse(why, "a filter of %d x %d taps is too large", window->r, window->s);
    }
    const wg_tap_axis axes[] = {params->down, params->across};
    int64_t moves[WG_COUNT(axes)];
    for (size_t i = 0; i < WG_COUNT(axes); i++) {
        const int64_t first = (int64_t)1 << axes[i].shift;
        const int64_t second = first << (axes[i].bits + 1);
        moves[i] = first - second;
        params->guard_bits |= (uint32_t)((first | second) << axes[i].bits);
    }
    params->bounds = tap_steps(window, moves[0], moves[1], 0);
    return true;
}

static bool accepts(const wg_matmul *matmul, const wg_device *device, wg_reason *why) {
    const wg_dtype type = matmul->type;
    if (count(type) == 0) {
        return wg_refuse(why, "tensor cores have no %s", wg_dtype_name(type));
    }
    if (!wg_has_mma_type(device, type, why)) {
        return false;
    }
    return !wg_has_im2col(matmul) || describe_im2col(matmul, &(wg_mma_params){0}, why);
}

static bool is_in_vectors(const wg_matmul *matmul, const wg_matrix *matrix, int extent) {
    return wg_is_vector_spaced(matmul->type, matrix->pitch | (matrix->k_major ? matmul->k : extent),
                               matrix->stride, matmul->matrices);
}

/* As main_loop_on_matrices chooses. */
static bool loads_elements(const wg_mma_kernel *kernel, const wg_mma_params *params) {
    const wg_matmul *matmul = &params->matmul;
    const bool has_loader = matmul->b.k_major ? matmul->a.k_major : matmul->type == WG_TF32;
    return kernel->is_direct && !(params->in_vectors && has_loader);
}

static int64_t resident_blocks(const wg_mma_kernel *kernel, const wg_device *device) {
    const int shared = is_turing(device) ? kernel->turing_shared_bytes : kernel->shared_bytes;
    const int by_registers =
        kernel->blocks_per_sm > 0 ? kernel->blocks_per_sm : RESIDENT_WARPS / kernel->warps;
    return shared > 0 ? device->sm_count * wg_min(by_registers, device->shared_bytes / shared) : 0;
}

/* The columns of one filter tap, padded to whole vectors. */
static int tap_columns(const wg_matmul *matmul) {
    return (int)wg_round_up(matmul->window.channels,
                            WG_VECTOR_BYTES / (int64_t)wg_dtype_size(matmul->type));
}

/* Fills in all but the schedule, and returns the bytes of k; or 0 if `split_k` does not suit. */
static int64_t describe(const wg_matmul *matmul, bool split_k, wg_mma_params *params) {
    const wg_im2col *window = &matmul->window;
    const int64_t size = (int64_t)wg_dtype_size(matmul->type);
    const int64_t tap_bytes = tap_columns(matmul) * size;
    if (split_k ? !wg_can_split_k(matmul) : wg_needs_reduction(matmul, tap_columns(matmul))) {
        return 0;
    }
    *params = (wg_mma_params){.matmul = *matmul,
                              .columns = matmul->out.columns,
                              .matrices = wg_make_divisor(matmul->matrices),
                              .in_vectors = is_in_vectors(matmul, &matmul->a, matmul->out.rows) &&
                                            is_in_vectors(matmul, &matmul->b, matmul->out.columns)};
    if (split_k) {
        params->matmul.out = wg_split_k_partials(matmul, tap_columns(matmul));
    }
    params->store = wg_choose_store(&params->matmul.out);
    if (wg_has_im2col(matmul)) {
        describe_im2col(matmul, params, &(wg_reason){""});
    }
    return matmul->form == WG_IM2COL_A ? tap_bytes * window->r * window->s : matmul->k * size;
}

static bool suits_persistent(const wg_matmul *matmul) {
    enum { LONGEST_PITCH = 1 << 26 }; /* a tile's rows lie within 2^32 vectors */
    const wg_output *out = &matmul->out;
    return matmul->experts == 0 && matmul->b.k_major && out->type == matmul->type &&
           !out->scattered && wg_choose_store(out) == WG_STORE_VECTORS &&
           wg_max(wg_max(matmul->a.pitch, matmul->b.pitch), out->pitch) <= LONGEST_PITCH;
}

static bool takes_operands(const wg_mma_kernel *kernel, const wg_matmul *matmul) {
    return (!kernel->is_persistent || suits_persistent(matmul)) &&
           kernel->weights == matmul->weights && (kernel->has_im2col || !wg_has_im2col(matmul)) &&
           (kernel->takes_m_major || matmul->a.k_major) &&
           (!kernel->is_narrow || (matmul->b.k_major && matmul->out.columns <= kernel->columns));
}

/* A persistent kernel's steps are rounds, of one step for each stage. */
static int scheduled_bytes(const wg_mma_kernel *kernel) {
    return kernel->step_bytes * (kernel->is_persistent ? kernel->stages : 1);
}

/* Among a persistent kernel's blocks. Stream-K takes the last, partial wave. */
static bool share_tiles(wg_tiling *tiling, bool stream_k) {
    enum { MOST_SPLITS = 4 }; /* one block adds up all of a tile's partials */
    const int64_t tiles = tiling->rows * tiling->columns * tiling->matrices;
    if (stream_k) {
        tiling->sk_tiles = tiles % tiling->workers;
        tiling->sk_workers =
            wg_min(tiling->workers, tiling->sk_tiles * wg_min(tiling->steps, MOST_SPLITS));
    }
    tiling->workers = wg_min(tiling->workers, wg_max(tiles, tiling->sk_workers));
    return !stream_k || tiling->sk_workers > tiling->sk_tiles;
}

static bool make_params(const wg_matmul *matmul, const wg_device *device, int64_t id,
                        wg_mma_params *params) {
    const wg_mma_kernel *kernel = kernel_of(matmul->type, id);
    const int64_t at_once = resident_blocks(kernel, device);
    const int64_t depth = describe(matmul, is_split_k(id), params);
    if (((id & ON_TURING) != 0) != is_turing(device) || at_once == 0 || depth == 0 ||
        !takes_operands(kernel, matmul) || (is_split_k(id) && kernel->is_persistent) ||
        ((id & STREAM_K) != 0 && !kernel->has_stream_k)) {
        return false;
    }
    const wg_output *out = &params->matmul.out;
    wg_tiling tiling = {
        .rows = wg_ceil_div(out->rows, kernel->rows),
        .columns = wg_ceil_div(out->columns, kernel->columns),
        .matrices = matmul->matrices,
        .steps = wg_ceil_div(depth, scheduled_bytes(kernel)),
        .workers = at_once,
        .group_m = wg_choose_group_m(matmul, out, device, kernel->rows, kernel->columns, at_once),
    };
    if (matmul->experts > 0) {
        params->matmul.out = wg_overlapping_output(&matmul->out, kernel->rows);
        tiling.rows = wg_most_row_tiles(matmul, kernel->rows);
    }
    if (is_split_k(id) && wg_split_k_tiling(&tiling) == 1 &&
        !wg_needs_reduction(matmul, tap_columns(matmul))) {
        return false;
    }
    if (kernel->is_persistent && !share_tiles(&tiling, (id & STREAM_K) != 0)) {
        return false;
    }
    return wg_make_schedule(&tiling, &params->schedule);
}

static int matrices_of(const wg_mma_params *params) {
    return params->schedule.tiles / params->schedule.per_matrix.value;
}

static double row_cycles(const wg_mma_kernel *kernel, const wg_mma_params *params,
                         const wg_matrix *matrix) {
    if (loads_elements(kernel, params)) {
        return DIRECT_ROW_CYCLES;
    }
    return wg_straddles_sectors(&params->matmul, matrix) ? STRADDLING_ROW_CYCLES : ROW_CYCLES;
}

/* Of one block, over COSTED_BYTES of k. */
static double step_cycles(const wg_mma_kernel *kernel, const wg_mma_params *params) {
    const wg_dtype type = params->matmul.type;
    const double results = (double)kernel->rows * kernel->columns;
    return results * RESULT_CYCLES * (type == WG_FP64 || type == WG_FP8 ? SLOW_MMA : 1) +
           kernel->rows * row_cycles(kernel, params, &params->matmul.a) +
           kernel->columns * row_cycles(kernel, params, &params->matmul.b);
}

static double exposure(const wg_mma_kernel *kernel, bool is_alone) {
    return !is_alone ? 1 : kernel->warps > SCHEDULERS ? LONE_BLOCK : LONE_WARP;
}

static double busy_cycles(const wg_mma_kernel *kernel, const wg_mma_params *params,
                          const wg_device *device) {
    const wg_tile_schedule *schedule = &params->schedule;
    const double results = (double)kernel->rows * kernel->columns;
    const double step = step_cycles(kernel, params);
    const double steps = (double)schedule->steps * kernel->step_bytes / COSTED_BYTES;
    const double per_sm = ceil((double)schedule->tiles / device->sm_count);
    const double waves = ceil((double)schedule->tiles / schedule->workers);
    const bool is_alone = schedule->workers == device->sm_count || per_sm == 1;
    const double exposed = exposure(kernel, is_alone);
    return steps * fmax(per_sm * step * exposed, waves * STEP_LATENCY) +
           per_sm * STORE_CYCLES * results + waves * WAVE_OVERHEAD;
}

static double persistent_cycles(const wg_mma_kernel *kernel, const wg_mma_params *params,
                                const wg_device *device) {
    const wg_tile_schedule *schedule = &params->schedule;
    const double results = (double)kernel->rows * kernel->columns;
    const double blocks = ceil((double)schedule->workers / device->sm_count); /* on an SM */
    const double round = blocks * step_cycles(kernel, params) * exposure(kernel, blocks == 1) *
                         scheduled_bytes(kernel) / COSTED_BYTES;
    const double waves = ceil((double)(schedule->tiles - schedule->sk_tiles) / schedule->workers);
    const double whole =
        waves * (schedule->steps * round + blocks * STORE_CYCLES * results) + WAVE_OVERHEAD;
    if (schedule->sk_tiles == 0) {
        return whole;
    }
    const double workers = schedule->sk_workers.value;
    return whole + ceil(schedule->sk_steps.value / workers) * round +
           FIXUP_CYCLES * results * ceil(workers / schedule->sk_tiles);
}

static int64_t stream_k_bytes(const wg_mma_kernel *kernel, const wg_tile_schedule *schedule) {
    return wg_stream_k_counter_bytes(schedule->sk_tiles, kernel->warps) +
           wg_stream_k_partial_bytes(schedule,
                                     (int64_t)sizeof(float) * kernel->rows * kernel->columns);
}

static wg_staging realign_if_asked(const wg_matmul *matmul, int64_t id, void *workspace) {
    return (id & REALIGNED) != 0 ? wg_realign(matmul, workspace) : (wg_staging){.matmul = *matmul};
}

static bool estimate(const wg_matmul *matmul, const wg_device *device, int64_t id,
                     wg_config_estimate *estimated) {
    const wg_mma_kernel *kernel = kernel_of(matmul->type, id);
    const wg_staging staged = realign_if_asked(matmul, id, NULL);
    wg_mma_params params;
    if (((id & REALIGNED) != 0 && (staged.count == 0 || is_split_k(id) || kernel->is_direct)) ||
        !make_params(&staged.matmul, device, id, &params)) {
        return false;
    }
    const wg_tile_schedule *schedule = &params.schedule;
    const int64_t partial_bytes = is_split_k(id)
                                      ? matrices_of(&params) * params.matmul.out.stride *
                                            (int64_t)wg_dtype_size(params.matmul.out.type)
                                      : 0;
    const double busy = kernel->is_persistent ? persistent_cycles(kernel, &params, device)
                                              : busy_cycles(kernel, &params, device);
    *estimated = (wg_config_estimate){
        .cost = wg_cycles_with_memory(matmul, device, schedule->tiles, busy) +
                (is_split_k(id) ? wg_reduce_cycles(device, partial_bytes) : 0) +
                wg_repack_cycles(device, staged.bytes),
        .workspace_bytes = partial_bytes + staged.bytes + stream_k_bytes(kernel, schedule),
        .tiles = schedule->tiles,
        .waves = (double)schedule->tiles / (double)resident_blocks(kernel, device),
        .kind = id};
    if (matmul->experts > 0) {
        wg_estimate_expert_tile_list(estimated);
    }
    return true;
}

static bool list_expert_tiles(const wg_matmul *matmul, const wg_task *task, wg_mma_params *params,
                              const wg_buffers *buffers, wg_reason *why) {
    const wg_mma_kernel *kernel = kernel_of(matmul->type, task->config->id);
    const wg_grouped_tiling tiling = {.rows = kernel->rows,
                                      .columns = kernel->columns,
                                      .row_unit = kernel->rows,
                                      .workers = params->schedule.workers};
    params->expert_tiles = buffers->workspace;
    return wg_list_expert_tiles(matmul, task->device, &tiling, params->schedule.tiles, buffers,
                                why);
}

static bool launch(const wg_matmul *matmul, const wg_task *task, const wg_buffers *buffers,
                   wg_reason *why) {
    const wg_mma_kernel *kernel = kernel_of(matmul->type, task->config->id);
    const wg_staging staged = realign_if_asked(matmul, task->config->id, buffers->workspace);
    wg_mma_params params;
    if (!make_params(&staged.matmul, task->device, task->config->id, &params)) {
        return wg_refuse(why, "%s does not suit it", task->config->name);
    }
    wg_output *out = &params.matmul.out;
    out->data = is_split_k(task->config->id) ? buffers->workspace : out->data;
    if (params.schedule.sk_tiles > 0) {
        char *const counters = (char *)buffers->workspace + staged.bytes;
        params.counters = (int *)counters;
        params.partials =
            counters + wg_stream_k_counter_bytes(params.schedule.sk_tiles, kernel->warps);
    }
    return wg_launch_repacks(staged.repacks, staged.count, buffers, why) &&
           (matmul->experts == 0 || list_expert_tiles(matmul, task, &params, buffers, why)) &&
           kernel->launch(&params, buffers, why) &&
           (!is_split_k(task->config->id) ||
            wg_launch_split_k_reduce(matmul, out, matrices_of(&params), buffers, why));
}

const wg_engine wg_mma_engine = {.accepts = accepts,
                                 .count = count,
                                 .add_config = add_config,
                                 .estimate = estimate,
                                 .launch = launch,
                                 .is_direct = is_direct,
                                 .configs_per_kernel = IDS_PER_KERNEL};
