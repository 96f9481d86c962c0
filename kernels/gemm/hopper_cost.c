/* The cost model of the Hopper pipeline, in SM cycles.
 *
 * The constants come from races of GEMMs and convolutions on an H100 SXM. They rank
 * layouts; they are not measurements of the parts that they are named after. */
#include <math.h>

#include "kernels/gemm/hopper_layout.h"

static const double SM_LOAD_RATE = 84;  /* bytes a cycle */
static const double L2_RATE = 8300;     /* bytes a cycle, for the whole card */
static const double MEMORY_RATE = 1300; /* likewise */
static const double LOAD_LATENCY = 1500;
static const double STEP_FLOOR = 180;
static const double LOAD_DRAG = 0.54;   /* the share of a step's loads that its products feel */
static const double MEMORY_DRAG = 0.12; /* likewise, of memory's time and the SMs' */
static const double TILE_OVERHEAD = 41;
static const double EPILOGUE_RATE = 150; /* results a cycle, for both consumers */
static const double SLOW_STORE = 21;     /* times as long, off the vector path */
static const double DRAIN_RATE = 54;     /* results a cycle, in the last tile */
static const double PAIRING_OVERHEAD = 610;
static const double JOIN_OVERHEAD = 3000;
static const double JOIN_RATE = 12;         /* sums a cycle, for each piece */
static const double STREAM_DRAG = 0.25;     /* blocks at different k share less in L2 */
static const double NARROW_BOX = 1.15;      /* times as long a byte */
static const double TRANSPOSED_STORE = 1.3; /* times as long */
static const double SCALED_STORE = 4;       /* likewise */
static const double SLICING_OVERHEAD = 3000;
static const double SLICING_RATE = 600; /* sums a cycle, written and read by the whole card */

static double step_cycles(const wg_hopper_choice *choice, const wg_hopper_job *job) {
    const double slabs = choice->slabs * (job->alternate ? 1 : WG_HOPPER_CONSUMERS);
    /* A narrow product waits for shared memory rather than for the tensor cores. */
    const double products = slabs * fmax(2.0 * choice->width, 64.0 + choice->width);
    double landing = 0;
    double from_l2 = 0;
    for (size_t i = 0; i < WG_COUNT(job->feeds); i++) {
        const wg_feed *feed = &job->feeds[i];
        const double bytes = (wg_has_whole_tiles(feed) ? feed->bytes : feed->edge_bytes) *
                             (i == 1 && choice->narrow_boxes ? NARROW_BOX : 1);
        landing += bytes;
        from_l2 += feed->multicast ? bytes / 2 : bytes;
    }
    const double blocks = job->schedule.workers * job->cluster;
    const double loads = fmax(landing / SM_LOAD_RATE, from_l2 * blocks / L2_RATE);
    const double waits = fmax(STEP_FLOOR, LOAD_LATENCY / (job->stages.value - 1));
    return fmax(fmax(products, loads), waits) + LOAD_DRAG * loads;
}

static double store_slowness(const wg_hopper_choice *choice, const wg_hopper_job *job) {
    const bool packs = wg_dtype_size(job->out.type) == 2;
    switch (job->store) {
    case WG_STORE_VECTORS:
        return packs || choice->width % WG_RAW_COLUMNS == 0 ? 1 : SLOW_STORE;
    case WG_STORE_TRANSPOSED:
    case WG_STORE_GATED:
        return TRANSPOSED_STORE;
    case WG_STORE_SCALED:
        return SCALED_STORE;
    default:
        return SLOW_STORE;
    }
}

static double joining_cycles(const wg_hopper_layout *layout, double shared, double results) {
    if (layout->sum_count > 0) {
        return SLICING_OVERHEAD + layout->sum_count * (double)layout->job.out.stride / SLICING_RATE;
    }
    return shared > 0 ? JOIN_OVERHEAD + results / JOIN_RATE * (1 + ceil(1 / shared)) : 0;
}

double wg_hopper_cost(const wg_product *product, const wg_hopper_choice *choice,
                      const wg_hopper_layout *layout) {
    const wg_hopper_job *job = &layout->job;
    const wg_schedule *schedule = &job->schedule;
    const double results = (double)wg_tile_rows(choice) * wg_tile_columns(choice);
    const double writers = job->alternate ? 1.0 / WG_HOPPER_CONSUMERS : 1;
    const double epilogue =
        TILE_OVERHEAD + results / (EPILOGUE_RATE * writers) * store_slowness(choice, job);
    const double loop = schedule->steps * step_cycles(choice, job);
    const double tile = job->alternate ? fmax(loop, (loop + epilogue) / 2) : loop + epilogue;
    /* In tiles a worker. */
    const double whole =
        ceil((double)(schedule->tiles - schedule->shared_tiles) / schedule->workers);
    const double shared = (double)schedule->shared_tiles / schedule->sharers.value;
    const bool streams = shared > 0 && schedule->sharers.value % schedule->shared_tiles != 0;

    const double busy = (whole + shared * (streams ? 1 + STREAM_DRAG : 1)) * tile;
    const double memory = wg_input_bytes(product) / MEMORY_RATE;
    const double join = joining_cycles(layout, shared, results);
    return fmax(busy, memory) + MEMORY_DRAG * fmin(busy, memory) + join +
           (job->alternate ? epilogue : 0) + results / DRAIN_RATE +
           (job->cluster > 1 ? PAIRING_OVERHEAD : 0);
}
