/* The `depthwise` variant: which kernel takes a layer, and how the layer is dealt out. */
#include "kernels/conv/depthwise/depthwise.h"

#include <string.h>

#include "kernels/conv/fold.h"
#include "kernels/conv/nchw.h"

#if WG_CUDA

#define WALK_ROW(...) {__VA_ARGS__},
static const wg_walk WALKS[] = {WG_WALKS(WALK_ROW)};

enum {
    SECTOR_BYTES = 32,
    MOST_SLAB_THREADS = 64,
    EXACT_INT8_TAPS = 1024, /* their sum stays within fp32's 24 bits */
    MOST_TAPS = WG_DEPTHWISE_SHARED_BYTES / sizeof(float) / 4,
    ROWS_AHEAD = 2,
    MOST_ITEMS = 1 << 30
};

/* A configuration. Its id holds a byte for each member. */
typedef struct {
    int walk;  /* an index into WALKS, unless there is a chunk */
    int chunk; /* 0 for a walk */
    int wide;  /* whether a slab's width counts for more than idle threads */
    int waves; /* of blocks, which sets the length of a walk or the number of parts */
    int rows_ahead;
} choice;

static int64_t id_of(choice pick) {
    return pick.walk | pick.chunk << 8 | pick.wide << 16 | pick.waves << 24 |
           (int64_t)pick.rows_ahead << 32;
}

static choice choice_of(int64_t id) {
    return (choice){(uint8_t)id, (uint8_t)(id >> 8), (uint8_t)(id >> 16), (uint8_t)(id >> 24),
                    (uint8_t)(id >> 32)};
}

/* ---- Dealing out ---- */

/* A walk takes both phases at once, as cells. */
static int count_places(const wg_depthwise_job *job, const wg_slide *slide) {
    const int overhang = job->chunk == 0 ? wg_cell_overhang(slide) : 0;
    return (int)wg_ceil_div(slide->outputs + overhang, slide->phases);
}

static wg_runs make_runs(const wg_depthwise_job *job, const wg_slide *slide, int length,
                         int spacing) {
    const int phases = job->chunk == 0 ? 1 : slide->phases;
    const int a_phase =
        (int)wg_ceil_div(count_places(job, slide), (int64_t)length * spacing) * spacing;
    return (wg_runs){wg_make_divisor(a_phase * phases), wg_make_divisor(a_phase),
                     wg_make_divisor(spacing), length};
}

/* Whole sectors, with few idle threads, and long runs of bytes for the memory's sake. */
static int choose_slab(const wg_depthwise_job *job, int pack_bytes, bool wide) {
    const int packs = job->channels / job->pack;
    const int filters_fit =
        WG_DEPTHWISE_SHARED_BYTES / ((int)sizeof(float) * job->r * job->s * job->pack);
    const int most = (int)wg_min(wg_min(packs, filters_fit), MOST_SLAB_THREADS);
    const double wasted_bytes = wide ? 64 : 8;
    int best = most;
    double best_score = 0;
    for (int threads = 1; threads <= most; threads++) {
        const int bytes = threads * pack_bytes;
        const int in_block = WG_DEPTHWISE_THREADS / threads * threads;
        const double busy = (double)packs / (double)wg_round_up(packs, threads) * in_block;
        const double score = busy * bytes / (bytes + wasted_bytes);
        if ((bytes % SECTOR_BYTES == 0 || threads == packs) && score > best_score) {
            best = threads;
            best_score = score;
        }
    }
    return best;
}

static int lanes(const wg_depthwise_job *job) {
    return WG_DEPTHWISE_THREADS / job->slab_threads;
}

static int64_t count_items(const wg_conv *conv, const wg_depthwise_job *job) {
    return (int64_t)conv->batch * job->rows.count.value * job->columns.count.value;
}

/* The shortest walks that the blocks can share out one apiece, or else whole columns. */
static void choose_length(const wg_conv *conv, wg_depthwise_job *job, int64_t parts) {
    const int spacing = job->down.dilation;
    const int64_t column = wg_ceil_div(count_places(job, &job->down), spacing);
    const int64_t columns = (int64_t)conv->batch * job->columns.count.value * spacing;
    const int64_t cuts = wg_min(wg_max(parts * lanes(job) / columns, 1), column);
    job->rows = make_runs(job, &job->down, (int)wg_ceil_div(column, cuts), spacing);
}

static int blocks_per_sm(const wg_depthwise_job *job) {
    return job->chunk == 0 ? job->walk.blocks_per_sm : WG_LOOPING_BLOCKS;
}

static int rows_of_blocks(const wg_conv *conv, const wg_depthwise_job *job) {
    return conv->pass == WG_CONV_WGRAD && job->chunk > 0 ? wg_depthwise_chunks(job) : 1;
}

static int looping_pack(const wg_conv *conv) {
    const int pack = WG_LOOPING_PACK(wg_dtype_size(conv->type));
    return conv->c % pack == 0 ? pack : 1;
}

static bool make_job(const wg_task *task, choice pick, wg_depthwise_job *job, wg_reason *why) {
    const wg_conv *conv = task->problem;
    const bool walks = pick.chunk == 0;
    *job = (wg_depthwise_job){.channels = conv->c,
                              .r = conv->r,
                              .s = conv->s,
                              .rows_ahead = pick.rows_ahead,
                              .pack = walks ? WALKS[pick.walk].channels : looping_pack(conv),
                              .chunk = pick.chunk,
                              .walk = WALKS[pick.walk]};
    if (!wg_make_slides(conv, &job->down, &job->across, why)) {
        return false;
    }
    job->slab_threads = choose_slab(job, job->pack * (int)wg_dtype_size(conv->type), pick.wide);
    job->slabs = wg_make_divisor((int)wg_ceil_div(conv->c / job->pack, job->slab_threads));
    job->columns = make_runs(job, &job->across, walks ? job->walk.columns : WG_LOOPING_COLUMNS,
                             pick.chunk == 1 ? 1 : job->across.dilation);
    const int64_t blocks = (int64_t)pick.waves * task->device->sm_count * blocks_per_sm(job);
    int64_t parts = wg_max(blocks / job->slabs.value / rows_of_blocks(conv, job), 1);
    if (walks) {
        choose_length(conv, job, parts);
    } else {
        job->rows = make_runs(job, &job->down, 1, 1);
    }
    const int64_t items = count_items(conv, job);
    /* Every block takes as many turns as the busiest must. */
    const int64_t turns = wg_ceil_div(items, lanes(job));
    parts = wg_ceil_div(turns, wg_ceil_div(turns, parts));
    if (conv->pass == WG_CONV_WGRAD) {
        parts = wg_min(parts, wg_most_parts(conv));
    }
    job->items = (int)wg_min(items, MOST_ITEMS);
    job->parts = (int)parts;
    return (items <= MOST_ITEMS && parts > 0) || wg_refuse(why, "the layer is too large");
}

/* ---- Configurations ---- */

/* Names say what was dealt out, so that two choices that come to the same are listed once. */
static void offer(const wg_task *task, choice pick, wg_configs *list, wg_reason *why) {
    wg_depthwise_job job;
    if (!make_job(task, pick, &job, why)) {
        return;
    }
    const int slab = job.slab_threads * job.pack;
    const bool added =
        pick.chunk == 0
            ? wg_add_config(list, id_of(pick), "walk%dx%dx%d-parts%d-ahead%d", job.rows.length,
                            job.walk.columns, slab, job.parts, pick.rows_ahead)
            : wg_add_config(list, id_of(pick), "loop%dx%d-parts%d", pick.chunk, slab, job.parts);
    for (size_t i = 0; added && i + 1 < list->count; i++) {
        if (strcmp(list->items[i].name, list->items[list->count - 1].name) == 0) {
            list->count--;
            return;
        }
    }
}

static bool can_walk(const wg_conv *conv, wg_walk walk) {
    const bool spreads = conv->pass == WG_CONV_DGRAD && walk.stride > 1;
    return wg_dtype_size(conv->type) == 2 && conv->r == walk.taps && conv->s == walk.taps &&
           conv->stride_h == walk.stride && conv->stride_w == walk.stride &&
           conv->c % walk.channels == 0 && (!spreads || (conv->dil_h == 1 && conv->dil_w == 1));
}

static void offer_walks(const wg_task *task, wg_configs *list, wg_reason *why) {
    static const choice TRIES[] = {{.waves = 1, .rows_ahead = ROWS_AHEAD},
                                   {.waves = 1},
                                   {.waves = 1, .rows_ahead = ROWS_AHEAD, .wide = true},
                                   {.waves = 2, .rows_ahead = ROWS_AHEAD},
                                   {.waves = 1, .wide = true},
                                   {.waves = 1, .rows_ahead = 2 * ROWS_AHEAD},
                                   {.waves = 3, .wide = true}};
    for (size_t i = 0; i < WG_COUNT(TRIES); i++) {
        for (size_t walk = 0; walk < WG_COUNT(WALKS); walk++) {
            choice pick = TRIES[i];
            pick.walk = (int)walk;
            if (can_walk(task->problem, WALKS[walk])) {
                offer(task, pick, list, why);
            }
        }
    }
}

static void offer_loops(const wg_task *task, wg_configs *list, wg_reason *why) {
    const wg_conv *conv = task->problem;
    const bool backward = conv->pass == WG_CONV_DGRAD;
    const int taps = backward ? (int)wg_ceil_div(conv->s, conv->stride_w) : conv->s;
    const bool shares = looping_pack(conv) > 1 && (backward || conv->stride_w == 1) && taps > 1;
    const int chunk = !shares ? 1 : 4 + 4 * (taps > 4);
    const int usual = conv->pass == WG_CONV_WGRAD ? 1 : 4;
    offer(task, (choice){.chunk = chunk, .waves = usual}, list, why);
    offer(task, (choice){.chunk = chunk, .waves = usual, .wide = true}, list, why);
    offer(task, (choice){.chunk = chunk, .waves = usual == 1 ? 2 : 1}, list, why);
    if (shares) {
        offer(task, (choice){.chunk = chunk == 4 ? 1 : 4, .waves = usual}, list, why);
    }
}

static bool configs(const wg_task *task, wg_configs *list, wg_reason *why) {
    const wg_conv *conv = task->problem;
    if (conv->groups != conv->c || conv->groups != conv->k) {
        return wg_refuse(why, "takes only layers whose c, k and groups are equal");
    }
    const int most_taps = conv->type == WG_INT8 ? EXACT_INT8_TAPS : MOST_TAPS;
    if (conv->r * conv->s > most_taps) {
        return wg_refuse(why, "takes filters of up to %d taps", most_taps);
    }
    offer_walks(task, list, why);
    offer_loops(task, list, why);
    return list->count > 0;
}

static bool plan_layer(const wg_task *task, wg_plan *plan, wg_reason *why) {
    const wg_conv *conv = task->problem;
    wg_depthwise_job job;
    if (!make_job(task, choice_of(task->config->id), &job, why)) {
        return false;
    }
    const int slabs = job.slabs.value * rows_of_blocks(conv, &job);
    plan->tiles = slabs * wg_ceil_div(job.items, lanes(&job));
    plan->waves = (double)plan->tiles / (task->device->sm_count * blocks_per_sm(&job));
    plan->workspace_bytes = conv->pass == WG_CONV_WGRAD ? wg_parts_bytes(conv, job.parts) : 0;
    return true;
}

static bool launch(const wg_task *task, const wg_plan *plan, const wg_buffers *buffers,
                   wg_reason *why) {
    (void)plan;
    const wg_conv *conv = task->problem;
    wg_depthwise_job job;
    return make_job(task, choice_of(task->config->id), &job, why) &&
           (job.chunk == 0 ? wg_launch_walking : wg_launch_looping)(conv, &job, buffers, why) &&
           (conv->pass != WG_CONV_WGRAD || wg_fold_parts(conv, job.parts, buffers, why));
}

WG_DEFINE_CONV_VARIANT(wg_conv_depthwise, configs, plan_layer, launch, .name = "depthwise",
                       .summary = "one channel a group, on the CUDA cores");

#endif
