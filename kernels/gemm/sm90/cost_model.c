/* The cost model of the sm_90 GEMM kernel, in SM cycles.
 *
 * The constants are fitted to autotuning runs of GEMMs and convolutions on an H100 SXM. They rank
 * configurations; they are not measurements of the parts that they are named after. */
#include <math.h>

#include "kernels/common/activation.h"
#include "kernels/gemm/cost.h"
#include "kernels/gemm/sm90/layout.h"

/* ---- The main loop ---- */

static const double SM_LOAD_RATE = 77; /* bytes a cycle */
static const double L2_RATE = 9200;    /* bytes a cycle, for the whole card */
static const double LOAD_LATENCY = 2000;
static const double STEP_FLOOR = 180;
static const double LOAD_PENALTY = 0.24; /* the share of a step's loads that delays its MMAs */
static const double L2_PENALTY = 0.21;   /* the same, of the whole card's */
static const double PINGPONG_PENALTY =
    0.047;                                 /* of a consumer that has the tensor cores to itself */
static const double NARROW_BOX = 1.5;      /* times as long a byte */
static const double UNALIGNED_LOADS = 1.6; /* likewise, for rows that start within a sector */
static const double MN_MAJOR_LOADS = 1.1;  /* likewise, for MN-major operands */
static const double IM2COL_LOADS = 1.1;    /* likewise */

/* A pair of blocks that multicasts the filters, and so loads its im2col tiles singly. */
static const double UNSHARED_IM2COL = 1.06; /* times as long a step */

static double load_slowness(const wg_matmul *matmul, const wg_hopper_params *params, int index) {
    enum { SECTOR_BYTES = 32 };
    const wg_tma_operand *operand = &params->operands[index];
    const int64_t pitch = wg_source_of(matmul, params, index)->pitch;
    return (operand->box_width < WG_HOPPER_BOX_DEPTH ? NARROW_BOX : 1) *
           (pitch * (int64_t)wg_dtype_size(matmul->type) % SECTOR_BYTES != 0 ? UNALIGNED_LOADS
                                                                             : 1) *
           (operand->im2col ? IM2COL_LOADS : 1) * (operand->k_major ? 1 : MN_MAJOR_LOADS);
}

static double step_cycles(const wg_matmul *matmul, const wg_hopper_choice *choice,
                          const wg_hopper_params *params) {
    const double atoms =
        choice->atoms * (params->pingpong ? 1 + PINGPONG_PENALTY : WG_HOPPER_CONSUMERS);
    /* A narrow wgmma waits for shared memory rather than for the tensor cores. */
    const double mma = atoms * fmax(wg_atom_cycles(choice), 64.0 + choice->width);
    double to_shared = 0;
    double from_l2 = 0;
    for (int i = 0; i < (int)WG_COUNT(params->operands); i++) {
        const wg_tma_operand *operand = &params->operands[i];
        const double bytes = (wg_has_whole_tiles(operand) ? operand->bytes : operand->edge_bytes) *
                             load_slowness(matmul, params, i);
        to_shared += bytes;
        from_l2 += operand->multicast ? bytes / 2 : bytes;
    }
    const double blocks = params->schedule.workers * params->cluster;
    const double l2_cycles = from_l2 * blocks / L2_RATE;
    const double loads = fmax(to_shared / SM_LOAD_RATE, l2_cycles);
    const double waits = fmax(STEP_FLOOR, LOAD_LATENCY / (params->stages.value - 1));
    const wg_tma_operand *a = &params->operands[choice->swapped],
                         *b = &params->operands[!choice->swapped];
    return (fmax(fmax(mma, loads), waits) + LOAD_PENALTY * loads + L2_PENALTY * l2_cycles) *
           (a->im2col && b->multicast ? UNSHARED_IM2COL : 1);
}

/* ---- The epilogue ---- */

/* Results a cycle, for both consumers. */
static const double PACK_RATE = 140;
static const double BIAS_RATE = 95;
static const double RELU_RATE = 35;
static const double TANH_RATE = 25;
static const double RESIDUAL_RATE = 17;
static const double SCALED_RATE = 8.1;
static const double LANE_RATE = 12;
static const double ELEMENT_RATE = 3.5;

static const double SUBTILE_PENALTY = 0.21;
static const double STORE_RATE = 28;        /* bytes a cycle */
static const double TRANSPOSED_STORE = 1.3; /* times as long */

/* A narrow subtile costs the lanes as much as a whole one, and the more subtiles a warp has, the
 * longer the sectors at their ends stay half written. */
static double lane_cycles(const wg_hopper_choice *choice, double results) {
    const double across = (double)wg_ceil_div(choice->width, WG_PACKED_COLUMNS);
    return results * across * WG_PACKED_COLUMNS / choice->width / LANE_RATE *
           (1 + SUBTILE_PENALTY * across * choice->atoms);
}

static double epilogue_cycles(const wg_hopper_choice *choice, const wg_hopper_params *params,
                              double results) {
    if (!wg_packs_output(params)) {
        return results / (wg_stores_raw(params)              ? PACK_RATE
                          : params->store == WG_STORE_SCALED ? SCALED_RATE
                                                             : ELEMENT_RATE);
    }
    const wg_epilogue kind = params->out.epilogue;
    return ((params->epilogue_flags & WG_EPI_BY_LANES) != 0 ? lane_cycles(choice, results)
                                                            : results / PACK_RATE) +
           (kind != WG_EPILOGUE_NONE ? results / BIAS_RATE : 0) +
           (kind > WG_EPILOGUE_BIAS ? results / (wg_uses_tanh(kind) ? TANH_RATE : RELU_RATE) : 0) +
           (params->out.residual_mode != WG_RESIDUAL_NONE ? results / RESIDUAL_RATE : 0);
}

static double storing_cycles(const wg_hopper_params *params, double results) {
    return results * (double)wg_dtype_size(params->out.type) / STORE_RATE *
           (params->out.transposed ? TRANSPOSED_STORE : 1);
}

/* ---- A tile ---- */

static const double TILE_OVERHEAD = 580;
static const double PINGPONG_OVERHEAD = 1500;
static const double STORE_PENALTY =
    1.3; /* the delay of the next tile, over the time of the stores */
static const double RESIDUAL_PENALTY = 0.53;  /* likewise, for the residual that follows them */
static const double PINGPONG_EPILOGUE = 1.8;  /* times as long as for both consumers together */
static const double PINGPONG_LANES = 2.2;     /* the same, where the lanes store */
static const double STAGGER_GAIN = 0.39;      /* the share of a stagger that is saved */
static const double LAST_STAGGER_GAIN = 0.17; /* the same, in the last tile */

typedef struct {
    double tile; /* from one tile to the next */
    double tail; /* after the last one's main loop */
} timing;

static timing timing_of(const wg_hopper_choice *choice, const wg_hopper_params *params, double loop,
                        double results) {
    const double epilogue = epilogue_cycles(choice, params, results);
    const double storing = storing_cycles(params, results);
    const double penalty =
        STORE_PENALTY + (params->out.residual_mode != WG_RESIDUAL_NONE ? RESIDUAL_PENALTY : 0);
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

static const double FIRST_STAGE_RATE = 150; /* bytes a cycle, of the first stage */
/* Idle SMs leave their power to the others, whose clock rises. */
static const double POWER_SHARE = 0.24;
static const double CLUSTER_OVERHEAD = 400;
static const double FIXUP_OVERHEAD = 2000;
static const double FIXUP_RATE = 7.8;      /* accumulators a cycle, for each split */
static const double STREAM_PENALTY = 0.45; /* blocks at different k share less in L2 */
static const double DSMEM_OVERHEAD = 800;
static const double DSMEM_RATE = 6.6; /* accumulators a cycle, sent by each block */

/* `shared` is the stream-K tiles a worker. */
static double reduction_cycles(const wg_device *device, const wg_hopper_layout *layout,
                               double shared, double results) {
    if (layout->partial_count > 0) {
        return wg_reduce_cycles(device, layout->partial_bytes);
    }
    if (layout->params.reduces_in_cluster) {
        return DSMEM_OVERHEAD + results * (1 - shared) / DSMEM_RATE;
    }
    return shared > 0 ? FIXUP_OVERHEAD + results / FIXUP_RATE * (1 + ceil(1 / shared)) : 0;
}

double wg_hopper_cost(const wg_matmul *matmul, const wg_device *device,
                      const wg_hopper_choice *choice, const wg_hopper_layout *layout) {
    const wg_hopper_params *params = &layout->params;
    const wg_tile_schedule *schedule = &params->schedule;
    const double results = (double)wg_tile_rows(choice) * wg_tile_columns(choice);
    const double loop = schedule->steps * step_cycles(matmul, choice, params);
    const timing takes = timing_of(choice, params, loop, results);
    /* In tiles a worker. */
    const double whole = ceil((double)(schedule->tiles - schedule->sk_tiles) / schedule->workers);
    const double shared = (double)schedule->sk_tiles / schedule->sk_workers.value;
    const bool streams = shared > 0 && schedule->sk_workers.value % schedule->sk_tiles != 0;
    const double tiles = whole + shared * (streams ? 1 + STREAM_PENALTY : 1);

    const double idle = whole + shared - layout->waves;
    const double busy =
        fmin(tiles, 1) * loop + fmax(tiles - 1, 0) * takes.tile - POWER_SHARE * idle * loop;
    return params->stage_bytes / FIRST_STAGE_RATE +
           wg_cycles_with_memory(matmul, device, schedule->workers * params->cluster, busy) +
           reduction_cycles(device, layout, shared, results) + takes.tail +
           (params->cluster > 1 ? CLUSTER_OVERHEAD : 0);
}
