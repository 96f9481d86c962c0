/* The `grouped` variant: its units, its tiles, and a cost model that ranks them. */
#include "kernels/conv/grouped/grouped.h"

#include "kernels/common/ranking.h"
#include "kernels/conv/fold.h"
#include "kernels/conv/nchw.h"

#if WG_CUDA

enum {
    VECTOR_BYTES = 16,
    TABLE_ROW_BYTES = 8,
    BLOCK_RESERVE_BYTES = 1024, /* of shared memory, which the driver keeps */
    MOST_TILE_PIXELS = 512,
    WIDEST_UNIT = WG_MOST_UNIT_OCTETS * WG_OCTET,
    MOST_TAPS = 1024,
    MOST_CONFIGS = 12
};

/* A configuration. Its id holds 10 bits for each member. */
typedef struct {
    int images, rows, columns; /* of a tile */
    int bands;                 /* a slab's width, 1 or 2, in what a warp takes forward */
    int blocks_per_sm;         /* of wgrad, which sets the number of parts */
} choice;

enum { FIELD_BITS = 10 };

static int64_t id_of(choice pick) {
    const int fields[] = {pick.images, pick.rows, pick.columns, pick.bands, pick.blocks_per_sm};
    int64_t id = 0;
    for (size_t i = 0; i < WG_COUNT(fields); i++) {
        id |= (int64_t)fields[i] << i * FIELD_BITS;
    }
    return id;
}

static int field(int64_t id, int which) {
    return (int)(id >> which * FIELD_BITS & ((1 << FIELD_BITS) - 1));
}

static choice choice_of(int64_t id) {
    return (choice){field(id, 0), field(id, 1), field(id, 2), field(id, 3), field(id, 4)};
}

/* ---- Geometry ---- */

static int unit_groups(const wg_conv *conv) {
    int groups = 1;
    while (((conv->c / conv->groups) | (conv->k / conv->groups)) * groups % WG_OCTET != 0) {
        groups *= 2;
    }
    return groups;
}

static wg_grouped_side make_side(const wg_conv *conv, int operand) {
    const int channels = wg_conv_tensor_of(conv, operand).channels;
    const int group_channels = channels / conv->groups;
    return (wg_grouped_side){.channels = channels,
                             .group_channels = group_channels,
                             .unit_octets =
                                 wg_make_divisor(group_channels * unit_groups(conv) / WG_OCTET)};
}

static bool accepts(const wg_conv *conv, wg_reason *why) {
    const int64_t widest = wg_max(conv->c, conv->k) / conv->groups;
    if (conv->type != WG_FP16 && conv->type != WG_BF16) {
        return wg_refuse(why, "takes fp16 and bf16");
    }
    if (conv->groups == 1 || conv->c % WG_OCTET != 0 || conv->k % WG_OCTET != 0 ||
        widest > WIDEST_UNIT || widest * unit_groups(conv) > WIDEST_UNIT) {
        return wg_refuse(why, "takes groups that come, alone or a few together, to 8, 16, 24 or 32 "
                              "channels and filters");
    }
    return conv->r * conv->s <= MOST_TAPS ||
           wg_refuse(why, "takes filters of up to %d taps", MOST_TAPS);
}

/* What does not depend on the configuration. */
static bool start_job(const wg_conv *conv, wg_grouped_job *job, wg_reason *why) {
    if (!accepts(conv, why)) {
        return false;
    }
    const bool backward = conv->pass == WG_CONV_DGRAD;
    *job = (wg_grouped_job){.source = make_side(conv, wg_conv_source(conv)),
                            .output = make_side(conv, backward ? WG_CONV_X : WG_CONV_Y),
                            .batch = conv->batch,
                            .s = conv->s,
                            .taps = conv->r * conv->s,
                            .group_filters = wg_make_divisor(conv->k / conv->groups)};
    if (!wg_make_slides(conv, &job->down, &job->across, why)) {
        return false;
    }
    job->phases_down = wg_make_divisor(job->down.phases);
    job->phases_across = wg_make_divisor(job->across.phases);
    job->filter_vectors =
        wg_make_divisor(job->taps * (backward ? job->output : job->source).unit_octets.value);
    job->filter_pitch = (job->filter_vectors.value | 1) * VECTOR_BYTES;
    job->chunks = (int)wg_ceil_div(job->filter_vectors.value, (int64_t)2 * WG_GROUPED_PAIRS);
    return true;
}

static void set_slab(wg_grouped_side *side, int units) {
    side->slab_octets = wg_make_divisor(units * side->unit_octets.value);
    side->pitch = (side->slab_octets.value | 1) * VECTOR_BYTES;
}

static int patch_side(const wg_slide *slide, int outputs) {
    return (outputs - 1) * slide->stride + (slide->most_taps - 1) * slide->dilation + 1;
}

static double patch_pixels(const wg_grouped_job *job) {
    return (double)job->tile_images * job->patch_rows.value * job->patch_columns.value;
}

static int phase_entries(const wg_grouped_job *job) {
    return job->down.most_taps * job->across.most_taps * job->source.unit_octets.value;
}

static bool lay_out(const wg_task *task, wg_grouped_job *job) {
    const wg_conv_pass pass = ((const wg_conv *)task->problem)->pass;
    const double patch = patch_pixels(job) * job->source.pitch;
    if (patch > (double)task->device->shared_bytes) {
        return false;
    }
    const int filters =
        (pass == WG_CONV_DGRAD ? job->source : job->output).slab_octets.value * WG_OCTET;
    wg_grouped_memory *memory = &job->memory;
    memory->second = (int)patch;
    memory->pixels = memory->second + (pass == WG_CONV_WGRAD ? job->tile_pixels * job->output.pitch
                                                             : filters * job->filter_pitch);
    memory->entries = memory->pixels + job->tile_pixels * TABLE_ROW_BYTES;
    memory->staging = memory->entries + (int)wg_round_up(phase_entries(job), 2) * TABLE_ROW_BYTES;
    memory->total = pass == WG_CONV_WGRAD
                        ? memory->entries
                        : memory->staging + WG_GROUPED_WARPS * WG_GROUPED_STAGING_BYTES;
    return memory->total <= task->device->shared_bytes;
}

/* Returns false if the tile does not fit. */
static bool finish_job(const wg_task *task, choice pick, wg_grouped_job *job) {
    const wg_conv *conv = task->problem;
    job->slab_units = pick.bands * (WG_MOST_UNIT_OCTETS / job->output.unit_octets.value);
    set_slab(&job->source, job->slab_units);
    set_slab(&job->output, job->slab_units);
    job->slabs = wg_make_divisor(
        (int)wg_ceil_div(job->output.channels / WG_OCTET, job->output.slab_octets.value));
    job->tile_images = pick.images;
    job->tile_rows = wg_make_divisor(pick.rows);
    job->tile_columns = wg_make_divisor(pick.columns);
    job->tile_pixels =
        (int)wg_round_up((int64_t)pick.images * pick.rows * pick.columns, WG_GROUPED_PIXELS);
    job->patch_rows = wg_make_divisor(patch_side(&job->down, pick.rows));
    job->patch_columns = wg_make_divisor(patch_side(&job->across, pick.columns));
    job->tiles_down = wg_make_divisor((int)wg_ceil_div(wg_phase_outputs(&job->down), pick.rows));
    job->tiles_across =
        wg_make_divisor((int)wg_ceil_div(wg_phase_outputs(&job->across), pick.columns));
    const int64_t tiles = wg_ceil_div(conv->batch, pick.images) * job->tiles_down.value *
                          job->tiles_across.value * job->down.phases * job->across.phases;
    const int64_t outputs =
        (int64_t)pick.images * job->down.outputs * job->across.outputs * job->output.channels;
    if (tiles > INT32_MAX / 2 / job->slabs.value || outputs > INT32_MAX) {
        return false;
    }
    job->tiles = (int)tiles;
    job->parts = job->tiles;
    if (conv->pass == WG_CONV_WGRAD) {
        const int blocks = pick.blocks_per_sm * task->device->sm_count;
        const int64_t most = wg_min(wg_max(blocks / job->slabs.value / wg_grouped_turns(job), 1),
                                    wg_most_parts(conv));
        job->parts = most > 0 ? (int)wg_ceil_div(tiles, wg_ceil_div(tiles, most)) : 0;
    }
    return job->parts > 0 && lay_out(task, job);
}

/* ---- Costs, in an SM's cycles. They are estimates, and only rank what the race then times. ----
 */

static const double LATENCY = 3000;     /* from a tile's start to its first product */
static const double BYTES_A_CYCLE = 24; /* between L2 and an SM */
static const double MATRIX_LOAD = 4;
static const double TURN = 200; /* of a warp's sums through the epilogue */

static int resident_blocks(const wg_task *task, const wg_grouped_job *job) {
    const bool wgrad = ((const wg_conv *)task->problem)->pass == WG_CONV_WGRAD;
    return (int)wg_min((task->device->shared_bytes + BLOCK_RESERVE_BYTES) /
                           (job->memory.total + BLOCK_RESERVE_BYTES),
                       wgrad ? WG_GROUPED_WGRAD_BLOCKS(job->output.unit_octets.value)
                             : WG_GROUPED_BLOCKS);
}

static int64_t count_blocks(const wg_conv *conv, const wg_grouped_job *job) {
    return (int64_t)job->parts * job->slabs.value *
           (conv->pass == WG_CONV_WGRAD ? wg_grouped_turns(job) : 1);
}

static double tile_cost(const wg_conv *conv, const wg_grouped_job *job, int bands) {
    const double bytes = patch_pixels(job) * job->source.slab_octets.value * VECTOR_BYTES +
                         (job->memory.pixels - job->memory.second);
    const double warp_turns = (double)job->tile_pixels / WG_GROUPED_PIXELS;
    const double products = warp_turns * job->slab_units * phase_entries(job) * MATRIX_LOAD;
    return bytes / BYTES_A_CYCLE + products +
           (conv->pass == WG_CONV_WGRAD ? 0 : warp_turns * bands * TURN);
}

static double cost(const wg_task *task, const wg_grouped_job *job, int bands) {
    const wg_conv *conv = task->problem;
    const int sms = task->device->sm_count;
    const int64_t an_sm = wg_ceil_div(count_blocks(conv, job), sms);
    const double in_a_row = (double)wg_ceil_div(job->tiles, job->parts);
    const double waves = (double)wg_ceil_div(an_sm, resident_blocks(task, job));
    const double parts = conv->pass == WG_CONV_WGRAD ? (double)wg_parts_bytes(conv, job->parts) : 0;
    return in_a_row * ((double)an_sm * tile_cost(conv, job, bands) + waves * LATENCY) +
           2 * parts / (sms * BYTES_A_CYCLE);
}

/* ---- Configurations ---- */

/* The next size below `size` that cuts `extent` into equal pieces, a good deal smaller; or 0. */
static int next_size(int extent, int size) {
    return size == 1 ? 0 : (int)wg_ceil_div(extent, wg_ceil_div(extent, size * 3 / 4));
}

static int first_size(int extent, int most) {
    return (int)wg_ceil_div(extent, wg_ceil_div(extent, most));
}

static void rank_tile(const wg_task *task, wg_grouped_job *job, choice pick, wg_ranking *ranking) {
    const bool wgrad = ((const wg_conv *)task->problem)->pass == WG_CONV_WGRAD;
    for (pick.bands = 1; pick.bands <= 2; pick.bands++) {
        int last_parts = 0;
        for (pick.blocks_per_sm = 1; pick.blocks_per_sm <= (wgrad ? 3 : 1); pick.blocks_per_sm++) {
            if (finish_job(task, pick, job) && job->parts != last_parts) {
                wg_rank(ranking, id_of(pick), cost(task, job, pick.bands));
                last_parts = job->parts;
            }
        }
    }
}

/* A tile spans several images only if it holds the whole of each, and is taller than it is wide
 * only if it holds whole rows: a tile and its transpose would take two places in the race. */
static void rank_tiles(const wg_task *task, wg_grouped_job *job, wg_ranking *ranking) {
    const int height = wg_phase_outputs(&job->down);
    const int width = wg_phase_outputs(&job->across);
    for (int columns = first_size(width, MOST_TILE_PIXELS); columns > 0;
         columns = next_size(width, columns)) {
        const int tallest =
            (int)wg_min(MOST_TILE_PIXELS / columns, columns < width ? columns : height);
        for (int rows = first_size(height, tallest); rows > 0; rows = next_size(height, rows)) {
            const int most =
                rows == height && columns == width ? MOST_TILE_PIXELS / (rows * columns) : 1;
            for (int images = first_size(job->batch, most); images > 0;
                 images = next_size(job->batch, images)) {
                rank_tile(task, job, (choice){.images = images, .rows = rows, .columns = columns},
                          ranking);
            }
        }
    }
}

static bool configs(const wg_task *task, wg_configs *list, wg_reason *why) {
    const bool wgrad = ((const wg_conv *)task->problem)->pass == WG_CONV_WGRAD;
    wg_grouped_job job;
    if (!start_job(task->problem, &job, why)) {
        return false;
    }
    wg_ranking ranking = {.count = 0};
    rank_tiles(task, &job, &ranking);
    for (size_t i = 0; i < ranking.count && i < MOST_CONFIGS; i++) {
        const choice pick = choice_of(ranking.ids[i]);
        finish_job(task, pick, &job);
        wg_add_config(list, ranking.ids[i], wgrad ? "%dx%dx%dx%d-parts%d" : "%dx%dx%dx%d",
                      pick.images, pick.rows, pick.columns, job.output.slab_octets.value * WG_OCTET,
                      job.parts);
    }
    return list->count > 0 ||
           wg_refuse(why, "no tile of it fits in shared memory and the workspace");
}

static bool make_job(const wg_task *task, wg_grouped_job *job, wg_reason *why) {
    if (!start_job(task->problem, job, why)) {
        return false;
    }
    if (!finish_job(task, choice_of(task->config->id), job)) {
        wg_refuse(why, "the tile does not fit");
        return false;
    }
    return true;
}

static bool plan_layer(const wg_task *task, wg_plan *plan, wg_reason *why) {
    const wg_conv *conv = task->problem;
    wg_grouped_job job;
    if (!make_job(task, &job, why)) {
        return false;
    }
    plan->tiles = count_blocks(conv, &job) / job.parts * job.tiles;
    plan->waves = (double)plan->tiles / (task->device->sm_count * resident_blocks(task, &job));
    plan->workspace_bytes = conv->pass == WG_CONV_WGRAD ? wg_parts_bytes(conv, job.parts) : 0;
    return true;
}

static bool launch(const wg_task *task, const wg_plan *plan, const wg_buffers *buffers,
                   wg_reason *why) {
    (void)plan;
    const wg_conv *conv = task->problem;
    wg_grouped_job job;
    if (!make_job(task, &job, why)) {
        return false;
    }
    return conv->pass == WG_CONV_WGRAD ? wg_launch_grouped_wgrad(conv, &job, buffers, why) &&
                                             wg_fold_parts(conv, job.parts, buffers, why)
                                       : wg_launch_grouped(conv, &job, buffers, why);
}

WG_DEFINE_CONV_VARIANT(
    wg_conv_grouped, configs, plan_layer, launch, .name = "grouped",
    .summary = "groups of up to 32 channels through mma.sync, from a patch in shared memory",
    .min_capability = 80);

#endif
