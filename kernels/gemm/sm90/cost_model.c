/* The cost model of the Hopper pipeline, in SM cycles.
 *
 * The constants are fitted to races of GEMMs and convolutions on an H100 SXM. They rank layouts;
 * they are not measurements of the parts that they are named after. */
#include <math.h>

#include "kernels/gemm/sm90/layout.h"

/* ---- The main loop ---- */

static const double SM_LOAD_RATE = 77; /* bytes a cycle */
static const double L2_RATE = 9200;    /* bytes a cycle, for the whole card */
static const double LOAD_LATENCY = 2000;
static const double STEP_FLOOR = 180;
static const double LOAD_DRAG = 0.24;   /* the share of a step's loads that its products feel */
static const double L2_DRAG = 0.21;     /* the same, of the whole card's */
static const double LONE_DRAG = 0.047;  /* of a consumer that has the tensor cores to itself */
static const double NARROW_BOX = 1.5;   /* times as long a byte */
static const double STRADDLING = 1.6;   /* likewise, for rows that start within a sector */
static const double CROSS_LOADS = 1.1;  /* likewise, for rows that run along m or n */
static const double WINDOW_LOADS = 1.1; /* likewise */

static double load_slowness(const wg_matmul *matmul, const wg_hopper_job *job, int index) {
    enum { SECTOR_BYTES = 32 };
    const wg_feed *feed = &job->feeds[index];
    const int64_t pitch = wg_source_of(matmul, job, index)->pitch;
    return (feed->box_width < WG_HOPPER_BOX_DEPTH ? NARROW_BOX : 1) *
           (pitch * (int64_t)wg_dtype_size(matmul->type) % SECTOR_BYTES != 0 ? STRADDLING : 1) *
           (feed->patches ? WINDOW_LOADS : 1) * (feed->k_major ? 1 : CROSS_LOADS);
}

static double step_cycles(const wg_matmul *matmul, const wg_hopper_choice *choice,
                          const wg_hopper_job *job) {
    const double slabs = choice->slabs * (job->alternate ? 1 + LONE_DRAG : WG_HOPPER_CONSUMERS);
    /* A narrow product waits for shared memory rather than for the tensor cores. */
    const double matmuls = slabs * fmax(2.0 * choice->width, 64.0 + choice->width);
    double landing = 0;
    double from_l2 = 0;
    for (int i = 0; i < (int)WG_COUNT(job->feeds); i++) {
        const wg_feed *feed = &job->feeds[i];
        const double bytes = (wg_has_whole_tiles(feed) ? feed->bytes : feed->edge_bytes) *
                             load_slowness(matmul, job, i);
        landing += bytes;
        from_l2 += feed->multicast ? bytes / 2 : bytes;
    }
    const double blocks = job->schedule.workers * job->cluster;
    const double crowding = from_l2 * blocks / L2_RATE;
    const double loads = fmax(landing / SM_LOAD_RATE, crowding);
    const double waits = fmax(STEP_FLOOR, LOAD_LATENCY / (job->stages.value - 1));
    return fmax(fmax(matmuls, loads), waits) + LOAD_DRAG * loads + L2_DRAG * crowding;
}

/* ---- The epilogue ---- */

/* Results a cycle, for both consumers. */
static const double PACK_RATE = 140;
static const double BIAS_RATE = 95;
static const double RAMP_RATE = 35;
static const double GATE_RATE = 25;
static const double RESIDUAL_RATE = 17;
static const double SCALED_RATE = 8.1;
static const double LANE_RATE = 12;
static const double ELEMENT_RATE = 2;

static const double CHUNK_DRAG = 0.21;
static const double STORE_RATE = 28;        /* bytes a cycle */
static const double TRANSPOSED_STORE = 1.3; /* times as long */

/* A narrow chunk costs the lanes as much as a whole one, and the more chunks a warp has, the longer
 * the sectors at their ends stay half written. */
static double lane_cycles(const wg_hopper_choice *choice, double results) {
    const double across = (double)wg_ceil_div(choice->width, WG_PACKED_COLUMNS);
    return results * across * WG_PACKED_COLUMNS / choice->width / LANE_RATE *
           (1 + CHUNK_DRAG * across * choice->slabs);
}

static double finishing_cycles(const wg_hopper_choice *choice, const wg_hopper_job *job,
                               double results) {
    if (!wg_packs_results(job)) {
        const bool is_raw = job->store == WG_STORE_VECTORS;
        return results / (is_raw                          ? PACK_RATE
                          : job->store == WG_STORE_SCALED ? SCALED_RATE
                                                          : ELEMENT_RATE);
    }
    const wg_epilogue kind = job->out.epilogue;
    const bool gates =
        kind == WG_EPILOGUE_SILU || kind == WG_EPILOGUE_GELU || kind == WG_EPILOGUE_SWIGLU;
    return ((job->writing & WG_WRITE_BY_LANES) != 0 ? lane_cycles(choice, results)
                                                    : results / PACK_RATE) +
           (kind != WG_EPILOGUE_NONE ? results / BIAS_RATE : 0) +
           (kind > WG_EPILOGUE_BIAS ? results / (gates ? GATE_RATE : RAMP_RATE) : 0) +
           (job->out.residual_mode != WG_RESIDUAL_NONE ? results / RESIDUAL_RATE : 0);
}

static double storing_cycles(const wg_hopper_job *job, double results) {
    return results * (double)wg_dtype_size(job->out.type) / STORE_RATE *
           (job->out.transposed ? TRANSPOSED_STORE : 1);
}

/* ---- A tile ---- */

static const double TILE_OVERHEAD = 580;
static const double TURN_OVERHEAD = 1500;
static const double STORE_DRAG = 1.3; /* what its stores hold the next tile up, over their time */
static const double RESIDUAL_DRAG = 0.53;  /* likewise, for the residual that follows them */
static const double LONE_FINISH = 1.8;     /* times as long as for both consumers together */
static const double LONE_LANES = 2.2;      /* the same, where the lanes store */
static const double LEAD_GAIN = 0.39;      /* the share of a lead that is saved */
static const double LAST_LEAD_GAIN = 0.17; /* the same, in the last tile */

typedef struct {
    double tile; /* from one tile to the next */
    double tail; /* after the last one's products */
} timing;

static timing timing_of(const wg_hopper_choice *choice, const wg_hopper_job *job, double loop,
                        double results) {
    const double finishing = finishing_cycles(choice, job, results);
    const double storing = storing_cycles(job, results);
    const double drag =
        STORE_DRAG + (job->out.residual_mode != WG_RESIDUAL_NONE ? RESIDUAL_DRAG : 0);
    if (job->alternate) {
        const bool by_lanes = (job->writing & WG_WRITE_BY_LANES) != 0;
        const double alone = finishing * (by_lanes ? LONE_LANES : LONE_FINISH);
        const double round = loop + TURN_OVERHEAD + alone + drag * storing;
        return (timing){fmax(fmax(loop, storing), round / WG_HOPPER_CONSUMERS), alone + storing};
    }
    /* With a lead, so much of each consumer's epilogue hides behind the other's products. */
    const double shadow = job->lead * loop / job->schedule.steps / WG_HOPPER_CONSUMERS;
    const double between = TILE_OVERHEAD + finishing + drag * storing;
    return (timing){fmax(loop + between - LEAD_GAIN * fmin(shadow, between), storing),
                    finishing + storing - LAST_LEAD_GAIN * fmin(shadow, finishing + storing)};
}

/* ---- The whole product ---- */

static const double MEMORY_RATE = 1900;  /* bytes a cycle */
static const double MEMORY_DRAG = 0.058; /* the share of the lesser of memory's time and the SMs' */
static const double OUTPUT_SHARE = 0.23; /* of the output, that holds memory up */
static const double LANDING_RATE = 150;  /* bytes a cycle, of the first stage */
/* Idle SMs leave their power to the others, whose clock rises. */
static const double POWER_SHARE = 0.24;
static const double PAIRING_OVERHEAD = 400;
static const double JOIN_OVERHEAD = 2000;
static const double JOIN_RATE = 7.8;    /* sums a cycle, for each piece */
static const double STREAM_DRAG = 0.45; /* blocks at different k share less in L2 */
static const double SLICING_OVERHEAD = 4900;
static const double SLICING_RATE = 380; /* sums a cycle, written and read by the whole card */

static double joining_cycles(const wg_hopper_layout *layout, double shared, double results) {
    if (layout->sum_count > 0) {
        return SLICING_OVERHEAD + layout->sum_count * (double)layout->job.out.stride / SLICING_RATE;
    }
    return shared > 0 ? JOIN_OVERHEAD + results / JOIN_RATE * (1 + ceil(1 / shared)) : 0;
}

static double memory_cycles(const wg_matmul *matmul) {
    const wg_output *out = &matmul->out;
    const double output =
        (double)matmul->matrices * out->rows * out->columns * (double)wg_dtype_size(out->type);
    const double residual = out->residual_mode != WG_RESIDUAL_NONE ? output : 0;
    return (wg_input_bytes(matmul) + residual + OUTPUT_SHARE * output) / MEMORY_RATE;
}

double wg_hopper_cost(const wg_matmul *matmul, const wg_hopper_choice *choice,
                      const wg_hopper_layout *layout) {
    const wg_hopper_job *job = &layout->job;
    const wg_tile_schedule *schedule = &job->schedule;
    const double results = (double)wg_tile_rows(choice) * wg_tile_columns(choice);
    const double loop = schedule->steps * step_cycles(matmul, choice, job);
    const timing takes = timing_of(choice, job, loop, results);
    /* In tiles a worker. */
    const double whole =
        ceil((double)(schedule->tiles - schedule->shared_tiles) / schedule->workers);
    const double shared = (double)schedule->shared_tiles / schedule->sharers.value;
    const bool streams = shared > 0 && schedule->sharers.value % schedule->shared_tiles != 0;
    const double tiles = whole + shared * (streams ? 1 + STREAM_DRAG : 1);

    const double idle = whole + shared - layout->waves;
    const double busy =
        fmin(tiles, 1) * loop + fmax(tiles - 1, 0) * takes.tile - POWER_SHARE * idle * loop;
    const double memory = memory_cycles(matmul);
    return job->stage_bytes / LANDING_RATE + fmax(busy, memory) + MEMORY_DRAG * fmin(busy, memory) +
           joining_cycles(layout, shared, results) + takes.tail +
           (job->cluster > 1 ? PAIRING_OVERHEAD : 0);
}
