/* The layout and cost of the sm_90 kernel for experts. */
#include <math.h>

#include "kernels/gemm/sm90/layout.h"
#include "kernels/gemm/split_k.h"

enum { MOST_SPLIT_WAVES = 2 }; /* under the worst routing */

/* Only A is multicast. Widths that are no whole packed subtiles pay only along m. */
static bool suits_experts(const wg_matmul *matmul, const wg_hopper_choice *choice) {
    const bool packs = wg_dtype_size(matmul->out.type) == sizeof(uint16_t);
    return (choice->split == WG_WHOLE_TILES || choice->in_cluster) && !wg_is_trimmed(choice) &&
           choice->consumers != WG_SPLIT_N && choice->blocks[choice->swapped] == 1 &&
           choice->blocks[!choice->swapped] <= 2 && !choice->narrow_boxes &&
           (choice->swapped || !packs || choice->width % WG_PACKED_COLUMNS == 0);
}

/* Claims balance the workers, but put those that share weights out of step, which then read them
 * again. That costs nothing where the tensor cores are the limit, or most experts are one tile. */
static int claimed_waves_of(const wg_matmul *matmul) {
    enum { MOST_SMALL_ROWS = 128, LAST_WAVES = 3 };
    const int mean = matmul->out.rows / matmul->experts;
    if (mean > WG_MOST_MIXED_ROWS) {
        return INT32_MAX;
    }
    return mean <= MOST_SMALL_ROWS ? LAST_WAVES : 0;
}

bool wg_hopper_lay_out_grouped(const wg_matmul *matmul, const wg_device *device,
                               const wg_hopper_choice *choice, wg_hopper_layout *layout) {
    const int sides[] = {wg_tile_rows(choice), wg_tile_columns(choice)};
    const int rows = sides[choice->swapped];
    wg_matmul plain = *matmul; /* one row of tiles */
    plain.out = wg_overlapping_output(&matmul->out, rows);
    if (!suits_experts(matmul, choice) || !wg_hopper_lay_out(&plain, device, choice, layout)) {
        return false;
    }
    wg_hopper_params *params = &layout->params;
    wg_grouped_tiling tiling = {.rows = rows,
                                .columns = sides[!choice->swapped] * params->cluster,
                                .row_unit = choice->swapped ? WG_HOPPER_ROW_UNIT : rows};
    const int64_t most_tiles =
        wg_most_row_tiles(matmul, rows) * wg_ceil_div(matmul->out.columns, tiling.columns);
    const int splits = params->cluster_splits.value;
    if (choice->in_cluster) { /* whose clusters have one tile each, or none */
        if (most_tiles * splits * params->cluster > (int64_t)MOST_SPLIT_WAVES * device->sm_count) {
            return false;
        }
        tiling.workers = (int)most_tiles;
    } else {
        tiling.workers =
            (int)wg_min(device->sm_count / params->cluster, WG_MOST_TILE_PARTS * most_tiles);
    }
    params->schedule.workers = tiling.workers * splits;
    params->fill_delay = 0;
    params->scales[choice->swapped].extent = matmul->out.rows;
    layout->output_matrices = matmul->out.rows + 1;
    layout->waves = 0;
    tiling.claimed_waves = choice->in_cluster ? 0 : claimed_waves_of(matmul);
    layout->counter_bytes = tiling.claimed_waves > 0 ? WG_OPERAND_ALIGNMENT : 0;
    return wg_make_grouped_schedule(matmul, device, &tiling, &layout->grouped);
}

/* Of the time. Wide wgmmas read the least shared memory, which raises a power-limited clock. */
static const double WIDE_SHARE = 0.94;

/* Keeps them out of autotuning. Ping-pong tiles that multicast nothing load so much from L2 that
 * large experts meet the power limit, though not within its short samples. */
static const double UNPAIRED_PENALTY = 1.25;

static bool is_unpaired(const wg_matmul *matmul, const wg_hopper_layout *layout) {
    enum { LEAST_MEAN_ROWS = 384 };
    return layout->params.pingpong && layout->params.cluster == 1 && layout->grouped.columns > 1 &&
           matmul->out.rows / matmul->experts >= LEAST_MEAN_ROWS;
}

/* The clusters that split K run in waves, where a plain GEMM's all fit at once. */
static double split_cost(const wg_matmul *matmul, const wg_device *device,
                         const wg_hopper_choice *choice, wg_hopper_layout *typical) {
    wg_tile_schedule *schedule = &typical->params.schedule;
    const int64_t resident = wg_resident_clusters(device, typical->params.cluster * choice->split);
    const int64_t waves = wg_ceil_div(schedule->tiles, resident);
    schedule->tiles = schedule->sk_tiles = (int)wg_ceil_div(schedule->tiles, waves);
    schedule->workers = schedule->tiles * choice->split;
    schedule->sk_workers = wg_make_divisor(schedule->workers);
    typical->waves = (double)schedule->tiles * typical->params.cluster / device->sm_count;
    return (double)waves * wg_hopper_cost(matmul, device, choice, typical);
}

/* That of a plain GEMM with so many row tiles, each of the mean height. */
static double cost_with(const wg_matmul *matmul, const wg_device *device,
                        const wg_hopper_choice *choice, const wg_hopper_layout *layout,
                        double row_tiles) {
    const wg_grouped_schedule *schedule = &layout->grouped;
    const int rows =
        (int)wg_round_up(llround(ceil(matmul->out.rows / row_tiles)), WG_HOPPER_ROW_UNIT);
    wg_hopper_choice narrowed = *choice;
    narrowed.width = choice->swapped ? rows : choice->width;
    wg_hopper_layout typical = *layout;
    typical.params.operands[choice->swapped].bytes = rows * WG_BOX_ROW_BYTES;
    typical.params.schedule.tiles = (int)ceil(row_tiles * schedule->columns);
    typical.waves = (double)typical.params.schedule.tiles / schedule->workers;
    if (choice->in_cluster) {
        return split_cost(matmul, device, &narrowed, &typical);
    }
    const bool is_wide = choice->swapped && choice->width == WG_HOPPER_MOST_ROWS &&
                         choice->consumers == WG_SPLIT_M &&
                         rows >= choice->width / 2 - WG_HOPPER_ROW_UNIT;
    return (is_wide ? WIDE_SHARE : 1) * wg_hopper_cost(matmul, device, &narrowed, &typical);
}

/* The mean over routings from even to uneven. */
double wg_hopper_grouped_cost(const wg_matmul *matmul, const wg_device *device,
                              const wg_hopper_choice *choice, const wg_hopper_layout *layout) {
    enum { ROUTINGS = 4 };
    double sum = 0;
    for (int i = 0; i < ROUTINGS; i++) {
        sum += cost_with(
            matmul, device, choice, layout,
            wg_expected_row_tiles(matmul, layout->grouped.tile_rows.value, i / (ROUTINGS - 1.0)));
    }
    return sum / ROUTINGS * (is_unpaired(matmul, layout) ? UNPAIRED_PENALTY : 1);
}
