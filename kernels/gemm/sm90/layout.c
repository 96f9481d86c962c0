#include "kernels/gemm/sm90/layout.h"

#include "kernels/gemm/int4.h"
#include "kernels/gemm/sm90/scale_layout.h"
#include "kernels/gemm/split_k.h"

enum {
    MAX_BOX_ROWS = 256,
    MIN_STAGES = 3,
    MOST_USEFUL_STAGES = 14, /* with more in flight, DRAM serves small tiles 3% slower */
    LONG_LOOP_STEPS = 32,
    LONG_STAGGER = 4,
    MAX_CLUSTER = 8,
    SWIZZLE_ROWS = 8, /* the swizzle's period */
    BOX_WIDTH = 64,
    ACCUMULATOR_BYTES = 4
};

const wg_matrix *wg_source_of(const wg_matmul *matmul, const wg_hopper_params *params,
                              int operand) {
    return (operand == 0) != params->out.transposed ? &matmul->a : &matmul->b;
}

static bool is_int4(const wg_matmul *matmul) {
    return matmul->weights == WG_WEIGHTS_INT4;
}

static int box_width_of_b(const wg_hopper_choice *choice) {
    return choice->narrow_boxes ? BOX_WIDTH / 2 : BOX_WIDTH;
}

static int tap_columns_of(const wg_matmul *matmul, const wg_hopper_choice *choice) {
    return (int)wg_round_up(matmul->window.channels, box_width_of_b(choice));
}

/* Whether specialized.cuh's kind for tf32 serves it, which takes any width, swapped or not. */
static bool is_plain_tf32(const wg_matmul *matmul, const wg_hopper_choice *choice) {
    return matmul->type == WG_TF32 && matmul->form == WG_MATRICES && matmul->experts == 0 &&
           wg_dtype_size(matmul->out.type) == ACCUMULATOR_BYTES &&
           wg_choose_store(&matmul->out) == WG_STORE_VECTORS &&
           (choice->split == WG_WHOLE_TILES || choice->in_cluster);
}

/* Decides where the kernel's results go: to the output, its transpose, or split-K partials. */
static bool choose_output(const wg_matmul *matmul, const wg_hopper_choice *choice, wg_output *out) {
    const int tap_columns = tap_columns_of(matmul, choice);
    if (choice->split == WG_PARALLEL_SPLIT_K) {
        *out = wg_split_k_partials(matmul, tap_columns);
        return !choice->swapped && choice->width % WG_RAW_COLUMNS == 0 && wg_can_split_k(matmul) &&
               matmul->form != WG_IM2COL_A; /* whose last split would run past the taps */
    }
    if (!choice->swapped) {
        *out = matmul->out;
        return !wg_needs_reduction(matmul, tap_columns);
    }
    *out = wg_transpose(&matmul->out);
    return matmul->type != WG_INT8 &&
           (wg_can_transpose(&matmul->out) || is_int4(matmul) || is_plain_tf32(matmul, choice)) &&
           !wg_needs_reduction(matmul, (int)wg_round_up(matmul->window.channels, BOX_WIDTH));
}

/* TMA loads a residual and stores swiglu results, so those need whole vectors. */
static int store_flags_of(const wg_matmul *matmul, const wg_hopper_choice *choice,
                          const wg_output *out) {
    const bool has_residual = out->residual_mode != WG_RESIDUAL_NONE;
    const bool in_vectors =
        !out->scattered &&
        wg_is_vector_spaced(out->type, out->pitch | out->columns, out->stride, 2);
    if (out->type == WG_INT8) {
        const int unaligned = has_residual || out->scattered ? 0 : WG_EPI_INT8 | WG_EPI_BY_LANES;
        return in_vectors ? WG_EPI_INT8 | WG_EPI_BY_TMA : unaligned;
    }
    if (is_plain_tf32(matmul, choice) && (choice->swapped || choice->width % WG_RAW_COLUMNS != 0)) {
        return WG_EPI_FROM_REGISTERS;
    }
    if (wg_dtype_size(out->type) == ACCUMULATOR_BYTES) {
        const bool fuses =
            out->type != WG_INT32 && out->epilogue != WG_EPILOGUE_SWIGLU &&
            (!has_residual || choice->atoms * choice->width <= WG_HOPPER_RAW_RESIDUAL);
        return in_vectors && choice->width % WG_RAW_COLUMNS == 0 && (!wg_is_fused(out) || fuses)
                   ? WG_EPI_RAW
                   : 0;
    }
    switch (wg_choose_store(out)) {
    case WG_STORE_VECTORS:
        return out->scattered ? WG_EPI_BY_LANES : WG_EPI_BY_TMA;
    case WG_STORE_TRANSPOSED:
        return out->epilogue != WG_EPILOGUE_SWIGLU &&
                       wg_is_vector_spaced(out->type, out->pitch | out->rows, out->stride, 2)
                   ? WG_EPI_BY_TMA | WG_EPI_TRANSPOSED
                   : 0;
    case WG_STORE_SWIGLU:
        return wg_is_trimmed(choice) ? 0 : WG_EPI_BY_TMA | WG_EPI_SWIGLU;
    case WG_STORE_SHIFTED:
        return has_residual ? 0 : WG_EPI_BY_LANES;
    default:
        return 0;
    }
}

static int epilogue_flags_of(const wg_matmul *matmul, const wg_hopper_choice *choice,
                             const wg_output *out) {
    const int store = store_flags_of(matmul, choice, out);
    const bool activates = out->epilogue > WG_EPILOGUE_BIAS && (store & WG_EPI_SWIGLU) == 0;
    const int operations = (out->type == WG_BF16 ? WG_EPI_BF16 : 0) |
                           (out->epilogue != WG_EPILOGUE_NONE ? WG_EPI_BIAS : 0) |
                           (activates ? WG_EPI_ACTIVATION : 0) |
                           (out->residual_mode == WG_RESIDUAL_BEFORE ? WG_EPI_RESIDUAL_BEFORE : 0) |
                           (out->residual_mode == WG_RESIDUAL_AFTER ? WG_EPI_RESIDUAL_AFTER : 0);
    return (store != 0 ? store | operations : 0) | (wg_is_trimmed(choice) ? WG_EPI_TRIMMED : 0);
}

/* A fused epilogue marks a network's layer, whose weights nothing reads again, nor its input if it
 * adds a residual. L2 evicts them first, and so keeps the output for the next layer, unless they
 * are large enough for a later wave to miss them. The input goes only from a single wave. */
static int eviction_flags_of(const wg_matmul *matmul, const wg_device *device,
                             const wg_hopper_choice *choice, const wg_tiling *tiling) {
    enum { L2_SHARE = 8 };
    const wg_output *out = &matmul->out;
    if (matmul->form != WG_MATRICES || matmul->experts > 0 || is_int4(matmul) ||
        out->epilogue == WG_EPILOGUE_NONE) {
        return 0;
    }
    const double most_rows = (double)device->l2_bytes / L2_SHARE / matmul->matrices / matmul->k /
                             (double)wg_dtype_size(matmul->type);
    const bool evicts_a = out->residual_mode != WG_RESIDUAL_NONE && out->rows <= most_rows &&
                          tiling->rows * tiling->columns * tiling->matrices <= tiling->workers;
    return (evicts_a ? WG_EPI_EVICTS_OPERAND << choice->swapped : 0) |
           (out->columns <= most_rows ? WG_EPI_EVICTS_OPERAND << !choice->swapped : 0);
}

/* Says what an operand walks through, which does not depend on the tile. */
static void describe_source(const wg_matmul *matmul, const wg_matrix *source, int step_elements,
                            wg_tma_operand *operand) {
    const bool is_a = source == &matmul->a;
    int64_t tap_length = INT32_MAX;
    operand->k_major = source->k_major;
    operand->im2col = matmul->form == (is_a ? WG_IM2COL_A : WG_IM2COL_B);
    if (matmul->form == WG_IM2COL_A) {
        tap_length = wg_round_up(matmul->window.channels, step_elements);
    } else if (operand->im2col) {
        tap_length = wg_round_up(matmul->window.channels, operand->box_width);
    } else if (matmul->form == WG_INTERLEAVED && is_a) {
        operand->skew = (int)source->stride;
    }
    operand->tap_length = wg_make_divisor((int)tap_length);
    operand->taps_across = wg_make_divisor(wg_has_im2col(matmul) ? matmul->window.s : 1);
}

static bool size_tiles(wg_tma_operand *operand, int loaders) {
    if (!operand->k_major) {
        operand->bytes =
            (int)wg_round_up(operand->tile_rows, operand->box_width) * WG_BOX_ROW_BYTES;
        return operand->consumer_rows % operand->box_width == 0 &&
               (!operand->im2col || operand->tile_rows % operand->box_width == 0);
    }
    const int unit = loaders * SWIZZLE_ROWS;
    const int rows = (int)wg_round_up(operand->tile_rows, unit);
    operand->bytes = rows * WG_BOX_ROW_BYTES;
    operand->edge_bytes =
        (int)wg_round_up(operand->extent % operand->tile_rows, unit) * WG_BOX_ROW_BYTES;
    /* A short A takes only the room that it needs, which leaves more stages. */
    if (operand->offset == 0 && !wg_has_whole_tiles(operand) &&
        operand->tile_rows == WG_WGMMA_ROWS) {
        operand->bytes = operand->edge_bytes;
    }
    return rows / loaders <= MAX_BOX_ROWS;
}

/* Ranks run along m first. */
static uint8_t multicast_of(const wg_hopper_choice *choice, int index) {
    unsigned ranks = 0;
    for (int i = 0; i < wg_sharers(choice, index); i++) {
        ranks |= 1U << (index == 0 ? i * choice->blocks[0] : i);
    }
    return ranks > 1 ? (uint8_t)ranks : 0;
}

static bool lay_out_operand(const wg_matmul *matmul, const wg_hopper_choice *choice, int index,
                            wg_hopper_params *params) {
    const bool is_first = index == 0;
    const wg_pair_layout along = is_first ? WG_SPLIT_M : WG_SPLIT_N;
    const int tile_rows = is_first ? wg_tile_rows(choice) : wg_tile_columns(choice);
    wg_tma_operand *operand = &params->operands[index];
    *operand = (wg_tma_operand){.extent = is_first ? params->out.rows : params->out.columns,
                                .tile_rows = tile_rows,
                                .blocks = choice->blocks[index],
                                .offset = is_first ? 0 : params->operands[0].bytes,
                                .box_width = is_first ? BOX_WIDTH : box_width_of_b(choice),
                                .consumer_rows = choice->consumers == along ? tile_rows / 2 : 0,
                                .multicast = multicast_of(choice, index),
                                .rank_shift = (uint8_t)(is_first ? 0 : choice->blocks[0] / 2)};
    describe_source(matmul, wg_source_of(matmul, params, index), params->step_elements, operand);
    if (is_first && is_int4(matmul)) { /* in bulk copies, which do not multicast */
        operand->bytes =
            (int)wg_round_up((int64_t)tile_rows * (WG_INT4_WEIGHT_BYTES + WG_INT4_SCALE_BYTES),
                             (int64_t)SWIZZLE_ROWS * WG_BOX_ROW_BYTES);
        return operand->extent > operand->blocks / 2 * tile_rows && operand->multicast == 0 &&
               choice->swapped && tile_rows == WG_HOPPER_INT4_ROWS;
    }
    return operand->extent > operand->blocks / 2 * tile_rows &&
           size_tiles(operand, wg_sharers(choice, index));
}

/* Narrow boxes are worth a try only where wide ones would be partly empty. */
static bool suits_boxes(const wg_matmul *matmul, const wg_hopper_choice *choice) {
    const bool is_im2col = !choice->swapped && matmul->form == WG_IM2COL_B;
    return !choice->narrow_boxes ||
           (!(choice->swapped ? matmul->a : matmul->b).k_major &&
            (wg_round_up(choice->width, box_width_of_b(choice)) % BOX_WIDTH != 0 ||
             (is_im2col && tap_columns_of(matmul, choice) % BOX_WIDTH != 0)));
}

static int step_elements_of(const wg_matmul *matmul) {
    return is_int4(matmul) ? WG_SCALE_GROUP : WG_BOX_ROW_BYTES / (int)wg_dtype_size(matmul->type);
}

static int64_t steps_of(const wg_matmul *matmul, int step_elements) {
    const wg_im2col *window = &matmul->window;
    return matmul->form == WG_IM2COL_A
               ? (int64_t)window->r * window->s * wg_ceil_div(window->channels, step_elements)
               : wg_ceil_div(matmul->k, step_elements);
}

static int stages_beside(const wg_device *device, wg_hopper_params *params, int slots) {
    params->store_buffer_bytes = slots * WG_HOPPER_SLOT_BYTES;
    const int64_t room = device->shared_bytes - wg_hopper_shared_bytes(params, 0);
    return (int)wg_min(room / (params->stage_bytes + params->scale_bytes), MOST_USEFUL_STAGES);
}

/* Two slots a store buffer, or one for each subtile if that costs no stage. A long loop would
 * rather have a fourth stage than a second slot, and the widest 4-bit tile needs its third. */
static int choose_slots(const wg_device *device, int subtiles, int64_t steps,
                        wg_hopper_params *params) {
    /* Stores from registers use none, but wgmma reads into it past a short A. */
    if ((params->epilogue_flags & (WG_EPI_BY_LANES | WG_EPI_FROM_REGISTERS)) != 0) {
        return 1;
    }
    if (!wg_packs_output(params) && !wg_stores_raw(params)) {
        return 2;
    }
    const int usual = stages_beside(device, params, 2);
    if ((params->epilogue_flags & WG_EPI_RESIDUAL) != 0 || subtiles <= 2) {
        return subtiles;
    }
    const bool wants_stage = (usual == MIN_STAGES && steps >= LONG_LOOP_STEPS) ||
                             (usual < MIN_STAGES && wg_has_int4(params));
    if (wants_stage && stages_beside(device, params, 1) > usual) {
        return 1;
    }
    return stages_beside(device, params, subtiles) == usual ? subtiles : 2;
}

/* A stagger needs the stages to be there in time, which a small tile's loop cannot count on. In fp8
 * a consumer cannot keep the tensor cores busy alone. */
static int choose_stagger(const wg_hopper_choice *choice, const wg_hopper_params *params) {
    enum { LARGE = 128, MIDDLING = 96, SHORT_STAGGER = 2 };
    const int size = choice->atoms * choice->width;
    if (params->pingpong || choice->in_cluster || params->type == WG_FP8 || size < MIDDLING) {
        return 0;
    }
    if (size < LARGE) {
        return (params->epilogue_flags & (WG_EPI_ACTIVATION | WG_EPI_RESIDUAL)) != 0 ? SHORT_STAGGER
                                                                                     : 0;
    }
    return (int)wg_min(params->stages.value, LONG_STAGGER / wg_boxes_per_step(params));
}

/* If every block asked for all its stages at once, each one's first would queue behind the others'
 * last. So they are asked for only a little faster than they will be consumed. */
static int choose_fill_delay(const wg_hopper_choice *choice, const wg_hopper_params *params) {
    enum { ISSUE_CYCLES = 130, LEAST_INT4_DELAY = 170 };
    const int mma = choice->atoms * wg_atom_cycles(choice) * wg_boxes_per_step(params) *
                    (params->pingpong ? 1 : WG_HOPPER_CONSUMERS);
    return (int)wg_max(mma * 3 / 4 - ISSUE_CYCLES, wg_has_int4(params) ? LEAST_INT4_DELAY : 0);
}

/* Of a block's tile. A trimmed kernel moves its unused accumulators too. */
static int64_t accumulator_bytes(const wg_hopper_choice *choice) {
    wg_hopper_choice whole = *choice;
    whole.width += wg_is_trimmed(choice) ? WG_HOPPER_TRIM : 0;
    return (int64_t)wg_tile_rows(&whole) * wg_tile_columns(&whole) * ACCUMULATOR_BYTES;
}

/* What cluster_split_k.cuh sends to the block that owns the most warps. */
static int64_t reduction_bytes(const wg_hopper_choice *choice) {
    const int64_t warp_bytes = accumulator_bytes(choice) / WG_HOPPER_CONSUMER_WARPS;
    return choice->in_cluster ? wg_ceil_div(WG_HOPPER_CONSUMER_WARPS, choice->split) *
                                    (choice->split - 1) * warp_bytes
                              : 0;
}

/* A cooperative consumer adds the bias during the main loop, while the other keeps the tensor cores
 * busy. If the loop is long enough, the subtiles of a residual follow, each loaded a gap ahead, and
 * so take no room from the stages. */
static void space_addends(const wg_hopper_choice *choice, int subtiles, int64_t steps,
                          wg_hopper_params *params) {
    enum { LEAST_GAP_CYCLES = 1400, ADDENDS = WG_EPI_BY_TMA | WG_EPI_RESIDUAL_BEFORE };
    if (params->pingpong || wg_dtype_size(params->type) == 1 || wg_has_int4(params)) {
        return;
    }
    const int64_t room = steps / wg_max(choice->split, 1) - LONG_STAGGER;
    const int64_t gap = room / (subtiles + 1);
    if ((params->epilogue_flags & ADDENDS) == ADDENDS &&
        choice->atoms * choice->width >= WG_HOPPER_LOOP_RESIDUAL &&
        gap * WG_HOPPER_CONSUMERS * choice->atoms * wg_atom_cycles(choice) >= LEAST_GAP_CYCLES) {
        params->epilogue_flags ^= WG_EPI_RESIDUAL_BEFORE | WG_EPI_RESIDUAL_IN_LOOP;
        params->addend_gap = (int)gap;
    } else {
        params->addend_gap = (int)wg_max(room, 0);
    }
}

static bool lay_out_stages(const wg_matmul *matmul, const wg_device *device,
                           const wg_hopper_choice *choice, wg_hopper_params *params) {
    params->stage_bytes =
        params->operands[0].bytes + wg_boxes_per_step(params) * params->operands[1].bytes;
    wg_size_scales(matmul, device, choice, params);
    const int subtiles =
        choice->atoms *
        (int)wg_ceil_div(choice->width, wg_stores_raw(params) ? WG_RAW_COLUMNS : WG_PACKED_COLUMNS);
    const int64_t steps = steps_of(matmul, params->step_elements);
    space_addends(choice, subtiles, steps, params);
    const int slots = choose_slots(device, subtiles, steps, params);
    if (slots < subtiles) {
        params->epilogue_flags |= slots == 1 ? WG_EPI_ONE_SLOT : WG_EPI_TWO_SLOTS;
    }
    const int stages = stages_beside(device, params, slots);
    params->stages = wg_make_divisor((int)wg_max(stages, 1));
    wg_place_scales(params);
    params->stagger = choose_stagger(choice, params);
    /* With several boxes to a tile, both producers are slow enough as it is. */
    const bool is_mn_major =
        matmul->form == WG_MATRICES && !matmul->a.k_major && !matmul->b.k_major;
    params->fill_delay = is_mn_major ? 0 : choose_fill_delay(choice, params);
    return stages >= MIN_STAGES && reduction_bytes(choice) <= (int64_t)stages * params->stage_bytes;
}

/* A cluster lies within one GPC, so large ones leave SMs over. These many fitted in one wave of an
 * H200's 132 SMs, by their size. More would still be right, and lose in autotuning. */
int64_t wg_resident_clusters(const wg_device *device, int blocks) {
    static const int MEASURED[MAX_CLUSTER + 1] = {0, 132, 66, 39, 30, 22, 16, 15, 15};
    return blocks > 0 && blocks <= MAX_CLUSTER ? MEASURED[blocks] * device->sm_count / MEASURED[1]
                                               : 0;
}

static int cluster_of(const wg_hopper_choice *choice) {
    return choice->blocks[0] * choice->blocks[1];
}

/* Clusters of four leave SMs over, which pays only where a single wave is bound by L2. */
static bool suits_cluster(const wg_matmul *matmul, const wg_hopper_choice *choice) {
    return choice->in_cluster ? choice->consumers != WG_UNSPLIT &&
                                    (cluster_of(choice) <= 2 || matmul->form == WG_MATRICES)
                              : cluster_of(choice) <= 2 || (matmul->form == WG_MATRICES &&
                                                            choice->split == WG_WHOLE_TILES);
}

/* All but the tiling's `group_m`. */
static bool choose_tiling(const wg_matmul *matmul, const wg_device *device,
                          const wg_hopper_choice *choice, const wg_output *out, wg_tiling *tiling) {
    const int cluster = cluster_of(choice);
    *tiling = (wg_tiling){
        .rows = wg_ceil_div(out->rows - wg_tail_rows(matmul, device, choice),
                            (int64_t)wg_tile_rows(choice) * choice->blocks[0]),
        .columns = wg_ceil_div(out->columns, (int64_t)wg_tile_columns(choice) * choice->blocks[1]),
        .matrices = matmul->matrices,
        .steps = steps_of(matmul, step_elements_of(matmul)),
        .workers = device->sm_count / cluster};
    if (choice->split == WG_PARALLEL_SPLIT_K && wg_split_k_tiling(tiling) == 1 &&
        !wg_needs_reduction(matmul, tap_columns_of(matmul, choice))) {
        return false;
    }
    const int blocks = cluster * (choice->in_cluster ? choice->split : 1);
    if ((choice->in_cluster || blocks > 2) &&
        tiling->rows * tiling->columns * tiling->matrices > wg_resident_clusters(device, blocks)) {
        return false;
    }
    return wg_split_last_wave(tiling, choice->split);
}

/* Weights that outgrow L2 come from DRAM once if each wave spans all the tokens. Up to a dozen
 * tiles of those, such a wave is also near enough to a square. */
static bool streams_large_weights(const wg_matmul *matmul, const wg_device *device,
                                  const wg_tiling *tiling) {
    enum { MOST_TOKEN_TILES = 12 };
    const int64_t size = (int64_t)wg_dtype_size(matmul->type);
    return size == sizeof(uint16_t) && !is_int4(matmul) && tiling->columns <= MOST_TOKEN_TILES &&
           tiling->steps >= LONG_LOOP_STEPS &&
           (int64_t)matmul->out.columns * matmul->k > (int64_t)device->l2_bytes / size;
}

/* Neighbouring SMs that load the same lines at once share the traffic from L2, and finish up to 13%
 * sooner. They go along a row of tiles if those are few and stream the same weights, or if A is
 * most of what a single wave loads. */
static int64_t choose_group_m(const wg_matmul *matmul, const wg_device *device,
                              const wg_hopper_choice *choice, const wg_hopper_params *params,
                              const wg_tiling *tiling) {
    enum { FEW_TILES = 4 };
    const int64_t cluster_m = (int64_t)params->operands[0].tile_rows * params->operands[0].blocks;
    const int64_t cluster_n = (int64_t)params->operands[1].tile_rows * params->operands[1].blocks;
    const int64_t workers = device->sm_count / params->cluster;
    const bool streams_a = choice->swapped && tiling->rows > tiling->columns;
    const bool multicasts_b = choice->blocks[0] > choice->blocks[1] && tiling->rows > FEW_TILES;
    const bool mostly_a = tiling->rows * tiling->columns <= workers && cluster_m >= cluster_n;
    const bool shares_a = (streams_a && (tiling->columns <= FEW_TILES ||
                                         streams_large_weights(matmul, device, tiling))) ||
                          (mostly_a && (streams_a || multicasts_b));
    return matmul->form == WG_MATRICES && shares_a
               ? 1
               : wg_choose_group_m(matmul, &params->out, device, cluster_m, cluster_n, workers);
}

static bool lay_out_tiles(const wg_matmul *matmul, const wg_device *device,
                          const wg_hopper_choice *choice, wg_tiling *tiling,
                          wg_hopper_layout *layout) {
    wg_hopper_params *params = &layout->params;
    const int64_t workers = device->sm_count / params->cluster;
    tiling->group_m = choose_group_m(matmul, device, choice, params, tiling);
    if (!wg_make_schedule(tiling, &params->schedule)) {
        return false;
    }
    if (choice->split == WG_PARALLEL_SPLIT_K) {
        layout->partial_count = (int)tiling->matrices;
        layout->partial_bytes = tiling->matrices * params->out.stride * ACCUMULATOR_BYTES;
    } else if (!choice->in_cluster) {
        layout->counter_bytes =
            wg_stream_k_counter_bytes(tiling->sk_tiles, params->cluster * WG_HOPPER_CONSUMER_WARPS);
        layout->partial_bytes = wg_stream_k_partial_bytes(
            &params->schedule, params->cluster * accumulator_bytes(choice));
    }
    /* Of a split tile, only some warps may be left to store. */
    if ((params->epilogue_flags & WG_EPI_TRANSPOSED) != 0 && choice->split == WG_WHOLE_TILES &&
        !is_int4(matmul)) {
        params->epilogue_flags |= WG_EPI_BY_WARPGROUP;
    }
    layout->output_matrices = (int)tiling->matrices;
    layout->waves = (double)(tiling->rows * tiling->columns * tiling->matrices) / (double)workers;
    return true;
}

bool wg_hopper_lay_out(const wg_matmul *matmul, const wg_device *device,
                       const wg_hopper_choice *choice, wg_hopper_layout *layout) {
    wg_output out;
    wg_tiling tiling;
    if ((matmul->type == WG_INT8 && wg_is_trimmed(choice)) || !suits_cluster(matmul, choice) ||
        !suits_boxes(matmul, choice) || !wg_suits_scales(matmul, choice) ||
        !choose_output(matmul, choice, &out) ||
        !choose_tiling(matmul, device, choice, &out, &tiling)) {
        return false;
    }
    *layout = (wg_hopper_layout){
        .params = {.matrices = wg_make_divisor(matmul->matrices),
                   .cluster = cluster_of(choice),
                   .reduces_in_cluster = choice->in_cluster,
                   .cluster_splits = wg_make_divisor(choice->in_cluster ? choice->split : 1),
                   .pingpong = choice->consumers == WG_UNSPLIT,
                   .type = matmul->type,
                   .step_elements = step_elements_of(matmul),
                   .window = matmul->window,
                   .taps = matmul->form == WG_IM2COL_A ? matmul->taps : (wg_taps){0},
                   .out = out,
                   .int4_source = {matmul->b.data, matmul->b_scales.data,
                                   is_int4(matmul) ? (int)wg_int4_columns(matmul->out.columns) : 0},
                   .epilogue_flags = epilogue_flags_of(matmul, choice, &out) |
                                     eviction_flags_of(matmul, device, choice, &tiling)},
    };
    wg_hopper_params *params = &layout->params;
    return lay_out_operand(matmul, choice, 0, params) &&
           lay_out_operand(matmul, choice, 1, params) &&
           lay_out_stages(matmul, device, choice, params) &&
           lay_out_tiles(matmul, device, choice, &tiling, layout);
}
