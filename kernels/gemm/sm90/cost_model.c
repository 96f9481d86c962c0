/* The cost model of the sm_90 GEMM kernel, in SM cycles.
 *
 * The constants are fitted to autotuning runs of GEMMs and convolutions on an H200. They rank
 * configurations; they are not measurements of the parts that they are named after. */
#include <math.h>

#include "kernels/common/activation.h"
#include "kernels/gemm/cost.h"
#include "kernels/gemm/sm90/layout.h"
#include "kernels/gemm/sm90/scale_layout.h"

/* ---- The main loop ---- */

static const double SM_LOAD_RATE = 73.1; /* bytes a cycle */
static const double TMA_RATE = 75;       /* the same, of those that no other block multicasts */
static const double LOAD_LATENCY = 1530;
static const double STEP_FLOOR = 219;
static const double LOAD_PENALTY = 0.07;     /* the share of a step's loads that delays its MMAs */
static const double SMEM_PENALTY = 0.0488;   /* the same, of wgmma's reads of shared memory */
static const double CONTENTION = 0.125;      /* of two equal limits */
static const double FP8_PROMOTION = 188;     /* of a consumer alone */
static const double SPAN_SCALES = 4;         /* an atom's, for each span of B's block scales */
static const double COLUMN_SCALES = 0.9;     /* or if it is swapped, for each column of A's */
static const double DEQUANTIZATION = 550;    /* of a consumer alone, with 4-bit weights */
static const double NARROW_BOX = 1.5;        /* times as long a byte */
static const double NEIGHBOUR_LOADS = 0.732; /* likewise, of a tile that the next block loads too */
static const double IM2COL_LOADS = 1.4;      /* likewise */
static const double LINE_PENALTY = 0.586;    /* of a row that straddles two cache lines */
static const double SECTOR_PENALTY = 0.895;  /* of rows that start within a sector */

/* A pair of blocks that multicasts the filters, and so loads its im2col tiles singly. */
static const double UNSHARED_IM2COL = 1.06; /* times as long a step */

/* Two limits that are close both cost something. */
static double soft_max(double a, double b) {
    const double ratio = fmin(a, b) / fmax(a, b);
    return fmax(a, b) * (1 + CONTENTION * ratio * ratio * ratio * ratio);
}

/* The lowest set bit of `offsets` is the alignment of a box's rows. */
static double misalignment(int64_t offsets, double line_penalty, double sector_penalty) {
    enum { SECTOR_BYTES = 32, LINE_BYTES = 128 };
    const int64_t alignment = (offsets | LINE_BYTES) & -(offsets | LINE_BYTES);
    return 1 + line_penalty * (1 - (double)alignment / LINE_BYTES) +
           (alignment < SECTOR_BYTES ? sector_penalty : 0);
}

static double load_slowness(const wg_matmul *matmul, const wg_hopper_params *params, int index) {
    const wg_tma_operand *operand = &params->operands[index];
    const bool is_narrow = operand->box_width < WG_HOPPER_BOX_DEPTH;
    const int64_t origins = operand->k_major ? 0 : operand->tile_rows;
    const int64_t offsets = (wg_source_of(matmul, params, index)->pitch | origins) *
                            (int64_t)wg_dtype_size(matmul->type);
    const bool is_shared = params->cluster_splits.value == 1 && operand->multicast == 0 &&
                           index == (params->schedule.group_m.value == 1 ? 0 : 1) &&
                           !wg_has_im2col(matmul);
    return (is_narrow ? NARROW_BOX : 1) * (is_shared ? NEIGHBOUR_LOADS : 1) *
           (operand->im2col ? IM2COL_LOADS : 1) *
           misalignment(offsets, is_narrow ? LINE_PENALTY / 2 : LINE_PENALTY, SECTOR_PENALTY);
}

/* Reading block scales takes shared memory's bandwidth from wgmma. */
static double block_scale_cycles(const wg_hopper_choice *choice, const wg_hopper_params *params) {
    if ((params->epilogue_flags & WG_EPI_BLOCK_SCALES) == 0) {
        return 0;
    }
    return choice->width * (choice->swapped ? COLUMN_SCALES : SPAN_SCALES / params->scales[1].span);
}

static double mma_cycles(const wg_hopper_choice *choice, const wg_hopper_params *params) {
    /* A narrow wgmma waits for shared memory rather than for the tensor cores. */
    const double reads = 64.0 + choice->width;
    const double own = choice->atoms * (fmax(wg_atom_cycles(choice), reads) + SMEM_PENALTY * reads);
    if (wg_has_int4(params)) {
        const double alone = WG_HOPPER_INT4_BOXES * wg_atom_cycles(choice);
        return fmax(WG_HOPPER_CONSUMERS * alone, alone + DEQUANTIZATION);
    }
    if (params->type != WG_FP8) {
        return own * (params->pingpong ? 1 : WG_HOPPER_CONSUMERS);
    }
    const double alone = own + choice->atoms * FP8_PROMOTION;
    const double scales = choice->atoms * block_scale_cycles(choice, params);
    return params->pingpong ? alone + scales
                            : fmax(alone, WG_HOPPER_CONSUMERS * own) +
                                  WG_HOPPER_CONSUMERS * scales + wg_tail_cycles(params);
}

static double step_cycles(const wg_matmul *matmul, const wg_hopper_choice *choice,
                          const wg_hopper_params *params) {
    double to_shared = 0;
    double from_l2 = 0;
    for (int i = 0; i < (int)WG_COUNT(params->operands); i++) {
        const wg_tma_operand *operand = &params->operands[i];
        const double bytes = (wg_has_whole_tiles(operand) ? operand->bytes : operand->edge_bytes) *
                             (i == 1 ? wg_boxes_per_step(params) : 1);
        to_shared += bytes;
        from_l2 += bytes * load_slowness(matmul, params, i) / wg_sharers(choice, i);
    }
    const double loads = fmax(to_shared / SM_LOAD_RATE, from_l2 / TMA_RATE);
    const double waits = fmax(STEP_FLOOR, LOAD_LATENCY / (params->stages.value - 1));
    const wg_tma_operand *a = &params->operands[choice->swapped],
                         *b = &params->operands[!choice->swapped];
    return (soft_max(soft_max(mma_cycles(choice, params), loads), waits) +
            LOAD_PENALTY * from_l2 / TMA_RATE) *
           (a->im2col && b->multicast != 0 ? UNSHARED_IM2COL : 1);
}

/* ---- The epilogue ---- */

/* Results a cycle, for both consumers. */
static const double PACK_RATE = 769;
static const double BIAS_RATE = 33.2;
static const double ADDEND_RATE = 61.4; /* during the main loop */
static const double RELU_RATE = 35;
static const double TANH_RATE = 25;
static const double RESIDUAL_RATE = 22.5;
static const double SCALED_RATE = 8.1;
static const double LANE_RATE = 18;
static const double REGISTER_RATE = 24; /* an estimate, not fitted */
static const double ELEMENT_RATE = 2.74;

static const double SUBTILE_PENALTY = 0.206;
static const double STORE_RATE = 28;        /* bytes a cycle */
static const double TRANSPOSED_STORE = 1.3; /* times as long */
static const double WARPGROUP_STORE = 1;    /* likewise, of a transposed store by warpgroup */
static const double LINE_STORE_PENALTY = 0.112;
static const double SECTOR_STORE_PENALTY = 0.55;

/* A narrow subtile costs the lanes as much as a whole one, and the more subtiles a warp has, the
 * longer the sectors at their ends stay half written. */
static double lane_cycles(const wg_hopper_choice *choice, double results) {
    const double across = (double)wg_ceil_div(choice->width, WG_PACKED_COLUMNS);
    return results * across * WG_PACKED_COLUMNS / choice->width / LANE_RATE *
           (1 + SUBTILE_PENALTY * across * choice->atoms);
}

static double epilogue_cycles(const wg_hopper_choice *choice, const wg_hopper_params *params,
                              double results) {
    if ((params->epilogue_flags & WG_EPI_FROM_REGISTERS) != 0) {
        return results / REGISTER_RATE;
    }
    if (!wg_packs_output(params) && !wg_stores_raw(params)) {
        return results / (params->out.type == WG_INT8 ? SCALED_RATE : ELEMENT_RATE);
    }
    const wg_epilogue kind = params->out.epilogue;
    const double residual_rate =
        (params->epilogue_flags & WG_EPI_RESIDUAL_IN_LOOP) != 0 ? ADDEND_RATE : RESIDUAL_RATE;
    return ((params->epilogue_flags & WG_EPI_BY_LANES) != 0 ? lane_cycles(choice, results)
                                                            : results / PACK_RATE) +
           (kind != WG_EPILOGUE_NONE ? results / (params->addend_gap > 0 ? ADDEND_RATE : BIAS_RATE)
                                     : 0) +
           (kind > WG_EPILOGUE_BIAS ? results / (wg_uses_tanh(kind) ? TANH_RATE : RELU_RATE) : 0) +
           (params->out.residual_mode != WG_RESIDUAL_NONE ? results / residual_rate : 0);
}

static double storing_cycles(const wg_hopper_choice *choice, const wg_hopper_params *params,
                             double results) {
    const int64_t size = (int64_t)wg_dtype_size(params->out.type);
    return results * (double)size / STORE_RATE *
           (params->out.transposed
                ? ((params->epilogue_flags & WG_EPI_BY_WARPGROUP) != 0 ? WARPGROUP_STORE
                                                                       : TRANSPOSED_STORE)
                : misalignment((params->out.pitch | choice->width) * size, LINE_STORE_PENALTY,
                               SECTOR_STORE_PENALTY));
}

/* ---- A tile ---- */

static const double TILE_OVERHEAD = 950;
static const double PINGPONG_OVERHEAD = 2110;
static const double STORE_PENALTY =
    1.24; /* the delay of the next tile, over the time of the stores */
static const double RESIDUAL_PENALTY = 0.157;  /* likewise, for the residual that follows them */
static const double PINGPONG_EPILOGUE = 1.55;  /* times as long as for both consumers together */
static const double PINGPONG_LANES = 2.2;      /* the same, where the lanes store */
static const double STAGGER_GAIN = 0.626;      /* the share of a stagger that is saved */
static const double LAST_STAGGER_GAIN = 0.121; /* the same, in the last tile */

typedef struct {
    double tile; /* from one tile to the next */
    double tail; /* after the last one's main loop */
} timing;

static timing timing_of(const wg_hopper_choice *choice, const wg_hopper_params *params, double loop,
                        double results) {
    const double epilogue = epilogue_cycles(choice, params, results);
    /* TMA drops the columns of a tile that is wider than the output. */
    const double stored = results * fmin(1, (double)params->out.columns / wg_tile_columns(choice));
    const double storing = storing_cycles(choice, params, stored);
    const double penalty =
        STORE_PENALTY + ((params->epilogue_flags & WG_EPI_RESIDUAL) != 0 ? RESIDUAL_PENALTY : 0);
    if (params->pingpong) {
        const bool by_lanes = (params->epilogue_flags & WG_EPI_BY_LANES) != 0;
        const double alone = epilogue * (by_lanes ? PINGPONG_LANES : PINGPONG_EPILOGUE);
        const double round = loop + PINGPONG_OVERHEAD + alone + penalty * storing;
        return (timing){fmax(fmax(loop, storing), round / WG_HOPPER_CONSUMERS), alone + storing};
    }
    /* With a stagger, so much of each consumer's epilogue hides behind the other's MMAs. */
    const double shadow = params->stagger * loop / params->schedule.steps / WG_HOPPER_CONSUMERS;
    const double between = TILE_OVERHEAD + epilogue + penalty * storing;
    return (timing){fmax(loop + between - STAGGER_GAIN * fmin(shadow, between), storing),
                    epilogue + storing - LAST_STAGGER_GAIN * fmin(shadow, epilogue + storing)};
}

/* ---- The whole GEMM ---- */

static const double FIRST_STAGE_RATE = 48.5; /* bytes a cycle, of the first stage */
/* Idle SMs leave their power to the others, whose clock rises. */
static const double POWER_SHARE = 0.42;
static const double MOST_USEFUL_IDLE = 0.5; /* beyond that share, the clock is at its highest */
static const double CLUSTER_OVERHEAD = 383;
static const double FIXUP_OVERHEAD = 2780;
static const double FIXUP_RATE = 11.9;       /* accumulators a cycle, for each split */
static const double STREAM_PENALTY = 0.2;    /* blocks at different k share less in L2 */
static const double REREAD_PENALTY = 0.0392; /* of DRAM's time */
static const double DSMEM_OVERHEAD = 424;
static const double DSMEM_SPLIT_OVERHEAD = 127;
static const double DSMEM_RATE = 4.6; /* accumulators a cycle, sent by each block */

/* In a batch, results past a matrix's edges cost time too, tile after tile. */
static double overhang_cycles(const wg_matmul *matmul, const wg_hopper_choice *choice,
                              const wg_output *out) {
    static const double OVERHANG_RATE = 8; /* results a cycle */
    const double rows = wg_tile_rows(choice), columns = wg_tile_columns(choice);
    const double outside = rows * columns - fmin(rows, out->rows) * fmin(columns, out->columns);
    return matmul->form == WG_MATRICES && matmul->matrices > 1 ? outside / OVERHANG_RATE : 0;
}

/* `shared` is the stream-K tiles a worker. */
static double reduction_cycles(const wg_device *device, const wg_hopper_layout *layout,
                               double shared, double results) {
    if (layout->partial_count > 0) {
        return wg_reduce_cycles(device, layout->partial_bytes);
    }
    if (layout->params.reduces_in_cluster) {
        return DSMEM_OVERHEAD + DSMEM_SPLIT_OVERHEAD / shared + results * (1 - shared) / DSMEM_RATE;
    }
    return shared > 0 ? FIXUP_OVERHEAD + results / FIXUP_RATE * (1 + ceil(1 / shared)) : 0;
}

/* Clusters that need the same tile from DRAM at once wait longer than one that multicasts it. */
static double reread_cycles(const wg_matmul *matmul, const wg_device *device,
                            const wg_hopper_layout *layout) {
    const wg_tma_operand *operands = layout->params.operands;
    const wg_tma_operand *thin = &operands[operands[1].extent < operands[0].extent];
    const bool rereads = matmul->form == WG_MATRICES && layout->waves <= 1 &&
                         thin->extent > thin->tile_rows * thin->blocks;
    return rereads ? REREAD_PENALTY * wg_input_bytes(matmul) /
                         (wg_memory_rate(device) * device->sm_count)
                   : 0;
}

/* Times as long as the above says, for a GEMM of 16-bit matrices on an H100. */
static const double LARGE_CLUSTER = 0.985;
static const double LARGE_CLUSTER_DSMEM = 0.96;
static const double LARGE_CLUSTER_MN_MAJOR = 0.94;
static const double DSMEM_SPLIT = 1.017;
static const double WORKSPACE_SPLIT = 1.03;

static double correction(const wg_matmul *matmul, const wg_hopper_layout *layout) {
    const wg_hopper_params *params = &layout->params;
    if (matmul->form != WG_MATRICES || wg_dtype_size(matmul->type) != sizeof(uint16_t) ||
        wg_has_int4(params)) {
        return 1;
    }
    const bool in_cluster = params->reduces_in_cluster;
    const double split = in_cluster ? DSMEM_SPLIT : layout->partial_bytes > 0 ? WORKSPACE_SPLIT : 1;
    if (params->cluster <= 2) {
        return split;
    }
    return split * LARGE_CLUSTER * (in_cluster ? LARGE_CLUSTER_DSMEM : 1) *
           (matmul->a.k_major || matmul->b.k_major ? 1 : LARGE_CLUSTER_MN_MAJOR);
}

/* Small tiles load more for each result, which slows a large GEMM in tf32 more than the main loop's
 * model says. The factor is 1 for 128 x 256. */
static double tf32_correction(const wg_matmul *matmul, const wg_hopper_choice *choice) {
    static const double LOADS_PENALTY = 12.8;
    enum { LARGE = 512 };
    if (matmul->form != WG_MATRICES || matmul->type != WG_TF32 ||
        wg_min(matmul->out.rows, matmul->out.columns) < LARGE) {
        return 1;
    }
    const double loads = 1.0 / wg_tile_rows(choice) + 1.0 / wg_tile_columns(choice);
    return 1 + LOADS_PENALTY * (loads - (1.0 / 128 + 1.0 / 256));
}

double wg_hopper_cost(const wg_matmul *matmul, const wg_device *device,
                      const wg_hopper_choice *choice, const wg_hopper_layout *layout) {
    const wg_hopper_params *params = &layout->params;
    const wg_tile_schedule *schedule = &params->schedule;
    const double results = (double)wg_tile_rows(choice) * wg_tile_columns(choice);
    /* Warps whose rows are past the edge reduce nothing. */
    const double inside = fmin(1, (double)wg_round_up(params->out.rows, 16) / wg_tile_rows(choice));
    const double loop = schedule->steps * step_cycles(matmul, choice, params);
    const timing takes = timing_of(choice, params, loop, results);
    /* In tiles a worker. */
    const double whole = ceil((double)(schedule->tiles - schedule->sk_tiles) / schedule->workers);
    const double shared = (double)schedule->sk_tiles / schedule->sk_workers.value;
    const bool streams = shared > 0 && schedule->sk_workers.value % schedule->sk_tiles != 0;
    const double tiles = whole + shared * (streams ? 1 + STREAM_PENALTY : 1);

    const double idle = fmin(whole + shared - layout->waves, MOST_USEFUL_IDLE * (whole + shared));
    const double busy =
        fmin(tiles, 1) * loop +
        fmax(tiles - 1, 0) * (takes.tile + overhang_cycles(matmul, choice, &params->out)) -
        POWER_SHARE * idle * loop;
    const double cycles =
        params->stage_bytes / FIRST_STAGE_RATE +
        wg_cycles_with_memory(matmul, device, schedule->workers * params->cluster, busy) +
        reduction_cycles(device, layout, shared, results * inside) + takes.tail +
        reread_cycles(matmul, device, layout) + (params->cluster > 1 ? CLUSTER_OVERHEAD : 0);
    return cycles * correction(matmul, layout) * tf32_correction(matmul, choice);
}
