#include "kernels/gemm/sm90/layout.h"

#include "kernels/gemm/split_k.h"

enum {
    MAX_BOX_ROWS = 256,
    MIN_STAGES = 3,
    LONG_LOOP_STEPS = 32,
    MIN_PIECE_STEPS = 2,
    SWIZZLE_ROWS = 8, /* the swizzle's period */
    BOX_WIDTH = 64,
    SUM_BYTES = 4
};

const wg_matrix *wg_source_of(const wg_matmul *matmul, const wg_hopper_job *job, int feed) {
    return (feed == 0) != job->out.transposed ? &matmul->a : &matmul->b;
}

static int box_width_of_b(const wg_hopper_choice *choice) {
    return choice->narrow_boxes ? BOX_WIDTH / 2 : BOX_WIDTH;
}

/* Decides where the kernel's results go: to the output, its transpose, or sums of slices. */
static bool choose_output(const wg_matmul *matmul, const wg_hopper_choice *choice, wg_output *out) {
    const int tap_columns = (int)wg_round_up(matmul->window.channels, box_width_of_b(choice));
    if (choice->split == WG_PARALLEL_SPLIT_K) {
        *out = wg_sums_of_slices(matmul, tap_columns);
        return !choice->swapped && choice->width % WG_RAW_COLUMNS == 0 && wg_can_slice(matmul);
    }
    if (!choice->swapped) {
        *out = matmul->out;
        return !wg_must_slice(matmul, tap_columns);
    }
    *out = wg_transpose(&matmul->out);
    return wg_can_transpose(&matmul->out) &&
           !wg_must_slice(matmul, (int)wg_round_up(matmul->window.channels, BOX_WIDTH));
}

/* A residual comes by TMA, and so does a gated chunk leave, which takes whole vectors. */
static wg_store_path store_of(const wg_hopper_choice *choice, const wg_output *out) {
    const wg_store_path store = wg_choose_store(out);
    const bool is_unaligned = store == WG_STORE_SWIGLU ? choice->width % WG_SWIGLU_COLUMNS != 0
                                                       : store == WG_STORE_SHIFTED &&
                                                             out->residual_mode != WG_RESIDUAL_NONE;
    return is_unaligned ? WG_STORE_ELEMENTS : store;
}

static int writing_of(const wg_output *out, wg_store_path store) {
    if (wg_dtype_size(out->type) != 2 || store == WG_STORE_ELEMENTS) {
        return 0;
    }
    const bool gated = store == WG_STORE_SWIGLU;
    return (store == WG_STORE_SHIFTED || out->scattered ? WG_WRITE_BY_LANES : WG_WRITE_BY_TMA) |
           (out->type == WG_BF16 ? WG_WRITE_BF16 : 0) |
           (out->transposed ? WG_WRITE_TRANSPOSED : 0) | (gated ? WG_WRITE_GATED : 0) |
           (out->epilogue != WG_EPILOGUE_NONE ? WG_WRITE_BIASED : 0) |
           (out->epilogue > WG_EPILOGUE_BIAS && !gated ? WG_WRITE_ACTIVATED : 0) |
           (out->residual_mode == WG_RESIDUAL_BEFORE ? WG_WRITE_ADDED_BEFORE : 0) |
           (out->residual_mode == WG_RESIDUAL_AFTER ? WG_WRITE_ADDED_AFTER : 0);
}

/* Says what a feed walks through, which does not depend on the tile. */
static void describe_source(const wg_matmul *matmul, const wg_matrix *source, int step_elements,
                            wg_feed *feed) {
    const bool is_a = source == &matmul->a;
    int64_t tap_length = INT32_MAX;
    feed->k_major = source->k_major;
    feed->patches = matmul->form == (is_a ? WG_IM2COL_A : WG_IM2COL_B);
    if (matmul->form == WG_IM2COL_A) {
        tap_length = wg_round_up(matmul->window.channels, step_elements);
    } else if (feed->patches) {
        tap_length = wg_round_up(matmul->window.channels, feed->box_width);
    } else if (matmul->form == WG_INTERLEAVED && is_a) {
        feed->skew = (int)source->stride;
    }
    feed->tap_length = wg_make_divisor((int)tap_length);
    feed->taps_across = wg_make_divisor(wg_has_im2col(matmul) ? matmul->window.s : 1);
}

static bool size_tiles(wg_feed *feed) {
    if (!feed->k_major) {
        feed->bytes = (int)wg_round_up(feed->tile_rows, feed->box_width) * WG_BOX_ROW_BYTES;
        return feed->consumer_rows % feed->box_width == 0 &&
               (!feed->patches || feed->tile_rows % feed->box_width == 0);
    }
    const int loaders = feed->multicast ? 2 : 1;
    const int unit = loaders * SWIZZLE_ROWS;
    const int rows = (int)wg_round_up(feed->tile_rows, unit);
    feed->bytes = rows * WG_BOX_ROW_BYTES;
    feed->edge_bytes = (int)wg_round_up(feed->extent % feed->tile_rows, unit) * WG_BOX_ROW_BYTES;
    /* A short A takes only the room that it needs, which leaves more stages. */
    if (feed->offset == 0 && !wg_has_whole_tiles(feed) && feed->tile_rows == WG_HOPPER_SLAB_ROWS) {
        feed->bytes = feed->edge_bytes;
    }
    return rows / loaders <= MAX_BOX_ROWS;
}

static bool lay_out_feed(const wg_matmul *matmul, const wg_hopper_choice *choice, int index,
                         wg_hopper_job *job) {
    const bool is_first = index == 0;
    const wg_pairing along = is_first ? WG_SPLIT_M : WG_SPLIT_N;
    const int tile_rows = is_first ? wg_tile_rows(choice) : wg_tile_columns(choice);
    wg_feed *feed = &job->feeds[index];
    *feed = (wg_feed){.extent = is_first ? job->out.rows : job->out.columns,
                      .tile_rows = tile_rows,
                      .blocks = choice->blocks == along ? 2 : 1,
                      .offset = is_first ? 0 : job->feeds[0].bytes,
                      .box_width = is_first ? BOX_WIDTH : box_width_of_b(choice),
                      .consumer_rows = choice->consumers == along ? tile_rows / 2 : 0,
                      .multicast = choice->blocks != along && choice->blocks != WG_UNSPLIT};
    describe_source(matmul, wg_source_of(matmul, job, index), job->step_elements, feed);
    return (feed->blocks == 1 || feed->extent > tile_rows) && size_tiles(feed);
}

/* Narrow boxes are worth a try only where wide ones would be partly empty. */
static bool suits_boxes(const wg_matmul *matmul, const wg_hopper_choice *choice,
                        const wg_feed *feed) {
    const int64_t patch = wg_round_up(matmul->window.channels, feed->box_width);
    return !choice->narrow_boxes ||
           (!feed->k_major && (wg_round_up(choice->width, feed->box_width) % BOX_WIDTH != 0 ||
                               (feed->patches && patch % BOX_WIDTH != 0)));
}

static int64_t steps_of(const wg_matmul *matmul, int step_elements) {
    const wg_im2col *window = &matmul->window;
    return matmul->form == WG_IM2COL_A
               ? (int64_t)window->r * window->s * wg_ceil_div(window->channels, step_elements)
               : wg_ceil_div(matmul->k, step_elements);
}

static int stages_beside(const wg_device *device, wg_hopper_job *job, int slots) {
    job->store_buffer_bytes = slots * WG_HOPPER_SLOT_BYTES;
    const int64_t room = device->shared_bytes - wg_hopper_shared_bytes(job, 0);
    return (int)wg_min(room / job->stage_bytes, WG_HOPPER_MAX_STAGES);
}

/* Two slots a store buffer, or one for each chunk if that costs no stage. A long loop would rather
 * have a fourth stage than a second slot. */
static int choose_slots(const wg_device *device, int chunks, int64_t steps, wg_hopper_job *job) {
    if (!wg_packs_results(job)) {
        return 2;
    }
    if ((job->writing & WG_WRITE_BY_LANES) != 0) {
        return 1;
    }
    const int usual = stages_beside(device, job, 2);
    if ((job->writing & WG_WRITE_ADDED) != 0 || chunks <= 2) {
        return chunks;
    }
    if (usual == MIN_STAGES && steps >= LONG_LOOP_STEPS && stages_beside(device, job, 1) > usual) {
        return 1;
    }
    return stages_beside(device, job, chunks) == usual ? chunks : 2;
}

/* A lead needs the stages to be there in time, which a small tile's loop cannot count on. */
static int choose_lead(const wg_hopper_choice *choice, const wg_hopper_job *job) {
    enum { LARGE = 128, MIDDLING = 96, LONG_LEAD = 4, SHORT_LEAD = 2 };
    const int size = choice->slabs * choice->width;
    if (job->alternate || size < MIDDLING) {
        return 0;
    }
    if (size < LARGE) {
        return (job->writing & (WG_WRITE_ACTIVATED | WG_WRITE_ADDED)) != 0 ? SHORT_LEAD : 0;
    }
    return (int)wg_min(job->stages.value, LONG_LEAD);
}

/* If every block asked for all its stages at once, each one's first would queue behind the others'
 * last. So they are asked for only a little faster than they will be multiplied. */
static int choose_pace(const wg_hopper_choice *choice, const wg_hopper_job *job) {
    enum { ISSUE_CYCLES = 130 };
    const int matmuls =
        2 * choice->slabs * choice->width * (job->alternate ? 1 : WG_HOPPER_CONSUMERS);
    return (int)wg_max(matmuls * 3 / 4 - ISSUE_CYCLES, 0);
}

static bool lay_out_stages(const wg_matmul *matmul, const wg_device *device,
                           const wg_hopper_choice *choice, wg_hopper_job *job) {
    job->stage_bytes = job->feeds[0].bytes + job->feeds[1].bytes;
    const int chunks = choice->slabs * (int)wg_ceil_div(choice->width, WG_PACKED_COLUMNS);
    const int slots = choose_slots(device, chunks, steps_of(matmul, job->step_elements), job);
    if (!wg_packs_results(job) || slots < chunks) {
        job->writing |= slots == 1 ? WG_WRITE_ONE_SLOT : WG_WRITE_TWO_SLOTS;
    }
    const int stages = stages_beside(device, job, slots);
    job->stages = wg_make_divisor((int)wg_max(stages, 1));
    job->lead = choose_lead(choice, job);
    job->pace = choose_pace(choice, job);
    return stages >= MIN_STAGES;
}

/* Decides what is shared along k, given all the workers that the card has room for. */
static bool share_out(int split, int64_t tiles, wg_tiling *tiling) {
    const int64_t left_over = tiles % tiling->workers;
    if (split == WG_WHOLE_TILES || split == WG_PARALLEL_SPLIT_K) {
        /* No more workers than the same number of waves needs. */
        tiling->workers = wg_ceil_div(tiles, wg_ceil_div(tiles, tiling->workers));
        return true;
    }
    if (split == WG_STREAM_K) { /* with a full wave mixed in, no tile has more than two pieces */
        tiling->shared_tiles = tiles > tiling->workers ? left_over + tiling->workers : tiles;
        tiling->sharers = tiling->workers;
    } else {
        tiling->shared_tiles = left_over;
        tiling->sharers = left_over * split;
    }
    if (left_over == 0 || tiling->sharers > tiling->workers) {
        return false;
    }
    if (tiles == left_over) {
        tiling->workers = tiling->sharers;
    }
    return tiling->shared_tiles * tiling->steps >= MIN_PIECE_STEPS * tiling->sharers;
}

static bool lay_out_tiles(const wg_matmul *matmul, const wg_device *device, int split,
                          wg_hopper_layout *layout) {
    wg_hopper_job *job = &layout->job;
    const int64_t cluster_m = (int64_t)job->feeds[0].tile_rows * job->feeds[0].blocks;
    const int64_t cluster_n = (int64_t)job->feeds[1].tile_rows * job->feeds[1].blocks;
    const int64_t workers = device->sm_count / job->cluster;
    wg_tiling tiling = {.rows = wg_ceil_div(job->out.rows, cluster_m),
                        .columns = wg_ceil_div(job->out.columns, cluster_n),
                        .matrices = matmul->matrices,
                        .steps = steps_of(matmul, job->step_elements),
                        .workers = workers};
    if (split == WG_PARALLEL_SPLIT_K) {
        if (wg_slice_tiling(&tiling) == 1 &&
            !wg_must_slice(matmul, job->feeds[1].tap_length.value)) {
            return false;
        }
        layout->sum_count = (int)tiling.matrices;
    }
    const int64_t tiles = tiling.rows * tiling.columns * tiling.matrices;
    if (!share_out(split, tiles, &tiling)) {
        return false;
    }
    tiling.band = wg_choose_group_m(matmul, &job->out, device, cluster_m, cluster_n, workers);
    const int64_t counters = tiling.shared_tiles * job->cluster * WG_HOPPER_CONSUMER_WARPS;
    layout->counter_bytes = wg_round_up(counters * (int64_t)sizeof(int), WG_OPERAND_ALIGNMENT);
    layout->sum_bytes =
        (2 * tiling.sharers * cluster_m * cluster_n + layout->sum_count * job->out.stride) *
        SUM_BYTES;
    layout->waves = (double)tiles / (double)workers;
    return wg_make_schedule(&tiling, &job->schedule);
}

bool wg_hopper_lay_out(const wg_matmul *matmul, const wg_device *device,
                       const wg_hopper_choice *choice, wg_hopper_layout *layout) {
    wg_output out;
    if (!choose_output(matmul, choice, &out)) {
        return false;
    }
    *layout = (wg_hopper_layout){
        .job = {.matrices = wg_make_divisor(matmul->matrices),
                .cluster = choice->blocks == WG_UNSPLIT ? 1 : 2,
                .alternate = choice->consumers == WG_UNSPLIT,
                .type = matmul->type,
                .step_elements = WG_BOX_ROW_BYTES / (int)wg_dtype_size(matmul->type),
                .window = matmul->window,
                .taps = matmul->form == WG_IM2COL_A ? matmul->taps : (wg_taps){0},
                .out = out,
                .store = store_of(choice, &out)},
    };
    wg_hopper_job *job = &layout->job;
    job->writing = writing_of(&out, job->store);
    return lay_out_feed(matmul, choice, 0, job) && lay_out_feed(matmul, choice, 1, job) &&
           suits_boxes(matmul, choice, &job->feeds[1]) &&
           lay_out_stages(matmul, device, choice, job) &&
           lay_out_tiles(matmul, device, choice->split, layout);
}
