#include "kernels/gemm/hopper_layout.h"

#include "kernels/gemm/slices.h"

enum {
    MAX_BOX_ROWS = 256,
    MIN_STAGES = 3,
    MIN_PIECE_STEPS = 2,
    SWIZZLE_ROWS = 8, /* the swizzle's period */
    BOX_WIDTH = 64,
    SUM_BYTES = 4
};

const wg_matrix *wg_source_of(const wg_product *product, const wg_hopper_job *job, int feed) {
    return (feed == 0) != job->out.transposed ? &product->a : &product->b;
}

static int box_width_of_b(const wg_hopper_choice *choice) {
    return choice->narrow_boxes ? BOX_WIDTH / 2 : BOX_WIDTH;
}

/* Decides where the kernel's results go: to the output, its transpose, or sums of slices. */
static bool choose_output(const wg_product *product, const wg_hopper_choice *choice,
                          wg_output *out) {
    const int tap_columns = (int)wg_round_up(product->window.channels, box_width_of_b(choice));
    if (choice->split == WG_SLICED) {
        *out = wg_sums_of_slices(product, tap_columns);
        return !choice->swapped && choice->width % WG_RAW_COLUMNS == 0 && wg_can_slice(product);
    }
    if (!choice->swapped) {
        *out = product->out;
        return !wg_must_slice(product, tap_columns);
    }
    *out = wg_transpose(&product->out);
    return choice->width >= WG_PACKED_COLUMNS && wg_can_transpose(&product->out) &&
           !wg_must_slice(product, (int)wg_round_up(product->window.channels, BOX_WIDTH));
}

/* A tile narrower than a chunk is stored straight from the registers. TMA starts a gated chunk on a
 * whole vector of the halved row. */
static wg_store_path store_of(const wg_hopper_choice *choice, const wg_output *out) {
    const wg_store_path store = wg_choose_store(out);
    const bool is_narrow = choice->width < WG_PACKED_COLUMNS;
    const bool suits = store == WG_STORE_GATED ? !is_narrow && choice->width % WG_VECTOR_BYTES == 0
                                               : !is_narrow || store != WG_STORE_SHIFTED;
    return suits ? store : WG_STORE_ELEMENTS;
}

static void lay_out_writing(const wg_hopper_choice *choice, wg_hopper_job *job) {
    const wg_output *out = &job->out;
    int64_t slots = WG_HOPPER_LEAST_SLOTS;
    job->store = store_of(choice, out);
    if (wg_dtype_size(out->type) != 2 || job->store == WG_STORE_ELEMENTS) {
        job->writing = WG_WRITE_SUMS;
    } else if (!wg_uses_out_map(job) || choice->width < WG_PACKED_COLUMNS) {
        job->writing = WG_WRITE_FUSED;
    } else if (out->adds != WG_RESIDUAL_NONE) {
        job->writing = WG_WRITE_OVER_RESIDUAL;
        slots = choice->slabs * wg_ceil_div(choice->width, WG_PACKED_COLUMNS);
    } else {
        job->writing = out->epilogue == WG_EPILOGUE_NONE ? WG_WRITE_PLAIN : WG_WRITE_FUSED;
    }
    job->outbox_bytes = (int)slots * WG_HOPPER_CHUNK_BYTES;
}

/* Says what a feed walks through, which does not depend on the tile. */
static void describe_source(const wg_product *product, const wg_matrix *source, int step_elements,
                            wg_feed *feed) {
    const bool is_a = source == &product->a;
    int64_t tap_length = INT32_MAX;
    feed->k_major = source->k_major;
    feed->patches = product->form == (is_a ? WG_PATCHES_IN_A : WG_PATCHES_IN_B);
    if (product->form == WG_PATCHES_IN_A) {
        tap_length = wg_round_up(product->window.channels, step_elements);
        feed->taps = product->taps;
    } else if (feed->patches) {
        tap_length = wg_round_up(product->window.channels, feed->box_width);
    } else if (product->form == WG_INTERLEAVED && is_a) {
        feed->skew = (int)source->stride;
    }
    feed->tap_length = wg_make_divisor((int)tap_length);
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
    if (feed->offset == 0 && !wg_uses_map(feed) && feed->tile_rows == WG_HOPPER_SLAB_ROWS) {
        feed->bytes = feed->edge_bytes;
    }
    return rows / loaders <= MAX_BOX_ROWS;
}

static bool lay_out_feed(const wg_product *product, const wg_hopper_choice *choice, int index,
                         wg_hopper_job *job) {
    const bool is_first = index == 0;
    const wg_pairing along = is_first ? WG_STACKED : WG_ABREAST;
    const int tile_rows = is_first ? wg_tile_rows(choice) : wg_tile_columns(choice);
    wg_feed *feed = &job->feeds[index];
    *feed = (wg_feed){.extent = is_first ? job->out.rows : job->out.columns,
                      .tile_rows = tile_rows,
                      .blocks = choice->blocks == along ? 2 : 1,
                      .offset = is_first ? 0 : job->feeds[0].bytes,
                      .box_width = is_first ? BOX_WIDTH : box_width_of_b(choice),
                      .consumer_rows = choice->consumers == along ? tile_rows / 2 : 0,
                      .multicast = choice->blocks != along && choice->blocks != WG_APART};
    describe_source(product, wg_source_of(product, job, index), job->step_elements, feed);
    return (feed->blocks == 1 || feed->extent > tile_rows) && size_tiles(feed);
}

/* Narrow boxes are worth a try only where wide ones would be partly empty. */
static bool suits_boxes(const wg_product *product, const wg_hopper_choice *choice,
                        const wg_feed *feed) {
    const int64_t patch = wg_round_up(product->window.channels, feed->box_width);
    return !choice->narrow_boxes ||
           (!feed->k_major && (wg_round_up(choice->width, feed->box_width) % BOX_WIDTH != 0 ||
                               (feed->patches && patch % BOX_WIDTH != 0)));
}

static bool lay_out_stages(const wg_device *device, wg_hopper_job *job) {
    job->stage_bytes = job->feeds[0].bytes + job->feeds[1].bytes;
    const int64_t room = device->shared_bytes - wg_hopper_shared_bytes(job, 0);
    const int64_t stages = wg_min(room / job->stage_bytes, WG_HOPPER_MAX_STAGES);
    job->stages = wg_make_divisor((int)wg_max(stages, 1));
    return stages >= MIN_STAGES;
}

/* Decides what is shared along k, given all the workers that the card has room for. */
static bool share_out(int split, int64_t tiles, wg_tiling *tiling) {
    const int64_t left_over = tiles % tiling->workers;
    if (split == WG_WHOLE_TILES || split == WG_SLICED) {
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

static int64_t steps_of(const wg_product *product, int step_elements) {
    const wg_window *window = &product->window;
    return product->form == WG_PATCHES_IN_A
               ? (int64_t)window->r * window->s * wg_ceil_div(window->channels, step_elements)
               : wg_ceil_div(product->k, step_elements);
}

static bool lay_out_tiles(const wg_product *product, const wg_device *device, int split,
                          wg_hopper_layout *layout) {
    wg_hopper_job *job = &layout->job;
    const int64_t cluster_m = (int64_t)job->feeds[0].tile_rows * job->feeds[0].blocks;
    const int64_t cluster_n = (int64_t)job->feeds[1].tile_rows * job->feeds[1].blocks;
    const int64_t workers = device->sm_count / job->cluster;
    wg_tiling tiling = {.rows = wg_ceil_div(job->out.rows, cluster_m),
                        .columns = wg_ceil_div(job->out.columns, cluster_n),
                        .matrices = product->matrices,
                        .steps = steps_of(product, job->step_elements),
                        .workers = workers};
    if (split == WG_SLICED) {
        if (wg_slice_tiling(&tiling) == 1 &&
            !wg_must_slice(product, job->feeds[1].tap_length.value)) {
            return false;
        }
        layout->sum_count = (int)tiling.matrices;
    }
    const int64_t tiles = tiling.rows * tiling.columns * tiling.matrices;
    if (!share_out(split, tiles, &tiling)) {
        return false;
    }
    tiling.band = wg_choose_band(product, &job->out, device, cluster_m, cluster_n, workers);
    const int64_t counters = tiling.shared_tiles * job->cluster * WG_HOPPER_CONSUMER_WARPS;
    layout->counter_bytes = wg_round_up(counters * (int64_t)sizeof(int), WG_OPERAND_ALIGNMENT);
    layout->sum_bytes =
        (2 * tiling.sharers * cluster_m * cluster_n + layout->sum_count * job->out.stride) *
        SUM_BYTES;
    layout->waves = (double)tiles / (double)workers;
    return wg_make_schedule(&tiling, &job->schedule);
}

bool wg_hopper_lay_out(const wg_product *product, const wg_device *device,
                       const wg_hopper_choice *choice, wg_hopper_layout *layout) {
    wg_output out;
    if (!choose_output(product, choice, &out)) {
        return false;
    }
    *layout = (wg_hopper_layout){
        .job = {.matrices = wg_make_divisor(product->matrices),
                .cluster = choice->blocks == WG_APART ? 1 : 2,
                .alternate = choice->consumers == WG_APART,
                .type = product->type,
                .step_elements = WG_BOX_ROW_BYTES / (int)wg_dtype_size(product->type),
                .window = product->window,
                .taps_across = wg_make_divisor(wg_has_window(product) ? product->window.s : 1),
                .out = out},
    };
    wg_hopper_job *job = &layout->job;
    lay_out_writing(choice, job);
    return lay_out_feed(product, choice, 0, job) && lay_out_feed(product, choice, 1, job) &&
           suits_boxes(product, choice, &job->feeds[1]) && lay_out_stages(device, job) &&
           lay_out_tiles(product, device, choice->split, layout);
}
