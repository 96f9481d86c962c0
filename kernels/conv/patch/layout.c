/* Where a patch kernel keeps things in shared memory, and how many blocks it runs. */
#include "kernels/conv/patch/patch.h"

enum {
    ELEMENT_BYTES = 2,
    LINE_BYTES = 128,
    START_ROUNDS = 2, /* what it costs a thread to find its first vector, in rounds of copies */
    LANES = 32,
    BANKS = 32,
    RESERVED_BYTES = 1024, /* that the driver adds to each block's shared memory */
    NO_GAPS = INT32_MAX
};

static int64_t room_for(const wg_device *device, int blocks) {
    const int64_t share = (device->shared_bytes + RESERVED_BYTES) / blocks;
    return share / LINE_BYTES * LINE_BYTES - RESERVED_BYTES;
}

/* Tiles are a multiple of 16 windows apart, so with rows of whole vectors all patches are shifted
 * alike. */
static int most_shift(const wg_patch_layer *layer) {
    const int channels = layer->channels.value;
    return layer->across.source * channels % WG_PATCH_VECTOR != 0
               ? WG_PATCH_VECTOR - 1
               : -layer->across.pad * channels & (WG_PATCH_VECTOR - 1);
}

/* Threads take the vectors of `step` rows at a time, and each then walks down from its own. This
 * finds the multiple of `unit` that leaves the busiest thread the least to do. */
static int choose_row_step(const wg_patch_cut *cut, int64_t rows, int64_t vectors, int unit) {
    const int64_t threads = (int64_t)(cut->loaders > 0 ? cut->loaders : cut->warps) * LANES;
    int64_t least = INT64_MAX;
    int best = unit;
    for (int step = unit; step < rows + unit; step += unit) {
        const int64_t copies = wg_ceil_div(rows, step);
        const int64_t rounds = copies / WG_PATCH_BURST + copies % WG_PATCH_BURST;
        const int64_t work = wg_ceil_div(step * vectors, threads) * (START_ROUNDS + rounds);
        if (work < least) {
            least = work;
            best = step;
        }
    }
    return best;
}

/* Rows this many apart start at the same place in a vector. */
static int shift_period(int64_t pitch) {
    int period = 1;
    while (period * pitch % WG_PATCH_VECTOR != 0) {
        period *= 2;
    }
    return period;
}

/* ldmatrix reads eight windows at once, which must be an odd number of vectors apart. */
static bool lay_out_patch(wg_patch_job *job, int slack, int64_t room) {
    const wg_patch_layer *layer = &job->layer;
    const int channels = layer->channels.value;
    const int step = layer->across.stride * channels;
    const bool has_gaps = layer->gather == WG_BY_VECTORS && step / WG_PATCH_VECTOR % 2 == 0;
    const int64_t columns = WG_PATCH_SLAB << job->cut.across_shift;
    const int64_t rows = (job->cut.rows - 1) * layer->down.stride + layer->down.span;
    const int64_t length = (columns - 1) * step + (int64_t)layer->across.span * channels;
    const int64_t vectors = wg_ceil_div(most_shift(layer) + length, WG_PATCH_VECTOR);
    const int64_t gaps = has_gaps ? (length - 1) / step : 0;
    const int64_t pitch = (vectors + gaps + slack) * WG_PATCH_VECTOR +
                          layer->across.source * channels % WG_PATCH_VECTOR;
    const int64_t bytes = wg_round_up((rows * pitch + WG_PATCH_VECTOR) * ELEMENT_BYTES, LINE_BYTES);
    if (bytes > room) {
        return false;
    }
    job->patch = (wg_patch_layout){
        .rows = (int)rows,
        .row_length = (int)length,
        .pitch = (int)pitch,
        .row_vectors = wg_make_divisor((int)vectors),
        .gap_period = wg_make_divisor(has_gaps ? step : NO_GAPS),
        .window_pitch = step + (has_gaps ? WG_PATCH_VECTOR : 0),
        .row_step = choose_row_step(&job->cut, rows, vectors, shift_period(pitch)),
        .bytes = (int)bytes};
    return true;
}

/* The biases, the table and the filters come before the ring. */
static bool lay_out_forward(wg_patch_job *job, int64_t room) {
    const int64_t width = (int64_t)job->cut.planes * WG_PATCH_PLANE;
    const int64_t steps = job->layer.steps;
    const int64_t weight_pitch = steps * WG_PATCH_STEP + WG_PATCH_VECTOR;
    const int64_t resident =
        wg_round_up(width * (int64_t)sizeof(float) + steps * WG_PATCH_TABLE_BYTES +
                        width * weight_pitch * ELEMENT_BYTES,
                    LINE_BYTES);
    if (resident > room) {
        return false;
    }
    job->weight_pitch = (int)weight_pitch;
    job->stage_offset = (int)resident;
    job->stage_bytes = job->patch.bytes;
    job->shared_bytes = job->stage_offset + job->cut.stages * job->stage_bytes;
    return true;
}

/* The second plane starts half a line on, so that a pixel's two halves land in different banks. */
static void lay_out_wgrad(wg_patch_job *job) {
    const wg_patch_cut *cut = &job->cut;
    const int pixels = cut->rows * WG_PATCH_SLAB << cut->across_shift;
    job->team = (int)wg_ceil_div(job->layer.steps, cut->depth) * cut->planes;
    job->teams = cut->warps / job->team;
    job->plane_bytes = pixels * WG_PATCH_PLANE * ELEMENT_BYTES + LINE_BYTES / 2;
    const int row_vectors = pixels / cut->rows * cut->planes * WG_PATCH_PLANE / WG_PATCH_VECTOR;
    job->plane_row_step = choose_row_step(cut, cut->rows, row_vectors, 1);
    job->stage_bytes =
        job->patch.bytes + (int)wg_round_up((int64_t)cut->planes * job->plane_bytes, LINE_BYTES);
    const int handover = (cut->warps - job->team) * cut->depth * WG_PATCH_SUMS_BYTES;
    job->shared_bytes = (int)wg_max((int64_t)cut->stages * job->stage_bytes, handover);
}

static bool lay_out_memory(wg_patch_job *job, const wg_device *device, int slack) {
    const int64_t room = room_for(device, job->cut.blocks);
    if (!lay_out_patch(job, slack, room)) {
        return false;
    }
    if (job->layer.pass == WG_CONV_WGRAD) {
        lay_out_wgrad(job);
    } else if (!lay_out_forward(job, room)) {
        return false;
    }
    /* A launch overlaps its predecessor's end. If one more block fitted, the first SMs to fall
     * free would take more than their share. */
    const int64_t exclusive = room_for(device, job->cut.blocks + 1) + LINE_BYTES;
    job->shared_bytes = (int)wg_max(job->shared_bytes, exclusive);
    return job->shared_bytes <= room;
}

bool wg_patch_lay_out(const wg_patch_layer *layer, const wg_patch_cut *cut, const wg_device *device,
                      wg_patch_job *job) {
    const int64_t across = wg_ceil_div(layer->across.windows, WG_PATCH_SLAB << cut->across_shift);
    const int64_t down = wg_ceil_div(layer->down.windows, cut->rows);
    const int64_t tiles = layer->images * down * across;
    const int64_t groups = wg_ceil_div(layer->filters, (int64_t)cut->planes * WG_PATCH_PLANE);
    const int64_t at_once = (int64_t)device->sm_count * cut->blocks;
    if (tiles > INT32_MAX - WG_PATCH_STAGES * at_once) {
        return false;
    }
    *job = (wg_patch_job){.layer = *layer,
                          .cut = *cut,
                          .tiles_across = wg_make_divisor((int)across),
                          .tiles_down = wg_make_divisor((int)down),
                          .tiles = (int)tiles,
                          .workers = (int)wg_min(tiles, wg_max(1, at_once / groups)),
                          .filter_groups = (int)groups};
    return lay_out_memory(job, device, 0);
}

size_t wg_patch_workspace_bytes(const wg_patch_job *job) {
    const int64_t planes = wg_ceil_div(job->layer.filters, WG_PATCH_PLANE);
    return job->layer.pass == WG_CONV_WGRAD
               ? (size_t)(planes * job->workers * job->layer.steps * WG_PATCH_SUMS_BYTES)
               : 0;
}

/* The cycles of a warp's read of every second slot from `first` on, under `pixels` windows. */
static int count_turns(const wg_patch_job *job, const wg_patch_phase *phase, int first,
                       int pixels) {
    int words[LANES], turns[BANKS] = {0}, most = 0;
    for (int lane = 0; lane < LANES; lane++) {
        const int offset = wg_patch_find(job, phase, first + lane / pixels * 2).offset;
        words[lane] =
            (most_shift(&job->layer) + offset + lane % pixels * job->patch.window_pitch) / 2;
        int same = 0;
        while (words[same] != words[lane]) {
            same++;
        }
        if (same == lane) {
            most = (int)wg_max(most, ++turns[words[lane] % BANKS]);
        }
    }
    return most;
}

static int count_all_turns(const wg_patch_job *job) {
    const int pixels = job->layer.pass == WG_CONV_WGRAD ? 4 : 8;
    int turns = 0;
    for (int i = 0; i < job->layer.phase_count; i++) {
        const wg_patch_phase *phase = &job->layer.phases[i];
        for (int first = 0; first < phase->slots; first += 2 * LANES / pixels) {
            turns += count_turns(job, phase, first, pixels);
        }
    }
    return turns;
}

void wg_patch_avoid_conflicts(const wg_device *device, wg_patch_job *job) {
    if (job->layer.gather == WG_BY_VECTORS) {
        return;
    }
    wg_patch_job trial = *job;
    int fewest = count_all_turns(job);
    for (int slack = 1; slack < LINE_BYTES / WG_VECTOR_BYTES; slack++) {
        if (!lay_out_memory(&trial, device, slack)) {
            return;
        }
        const int turns = count_all_turns(&trial);
        if (turns < fewest) {
            fewest = turns;
            *job = trial;
        }
    }
}
