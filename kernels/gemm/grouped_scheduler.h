/* The tile scheduler of a grouped GEMM, whose experts' row counts only the device knows.
 *
 * An expert's rows are cut into row tiles of about equal height, and an empty expert has none.
 * Tiles are numbered expert by expert, and within one as tile_scheduler.h numbers a matrix's. The
 * deal to persistent workers is static, so that neighbours, which share operands in L2, keep in
 * step. But they may claim the tiles of the last waves as they come free, so that all end together.
 */
#ifndef WG_GEMM_GROUPED_SCHEDULER_H
#define WG_GEMM_GROUPED_SCHEDULER_H

#include <stdbool.h>

#include "kernels/common/matmul.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
    const int *counts;
    int experts;
    wg_divisor tile_rows; /* at most */
    int row_unit; /* a shorter tile takes less time, in such steps; it divides `tile_rows` */
    int columns;  /* in tiles */
    int group_m;
    int workers;
    int claimed_waves; /* the last ones, whose tiles go to whichever worker asks first */
    unsigned *claims;  /* counts those, and is zero between launches */
} wg_grouped_schedule;

/* The most row tiles that any routing makes. */
int64_t wg_most_row_tiles(const wg_matmul *matmul, int tile_rows);

/* For the cost models, which cannot see the counts: how many there are on average, from equal
 * counts at an `unevenness` of 0 to exponentially distributed ones at 1. */
double wg_expected_row_tiles(const wg_matmul *matmul, int tile_rows, double unevenness);

typedef struct {
    int rows, columns, row_unit; /* of a worker's tile, along m and n */
    int workers, claimed_waves;
} wg_grouped_tiling;

/* Returns false if a tile's number could pass 2^31. */
bool wg_make_grouped_schedule(const wg_matmul *matmul, const wg_device *device,
                              const wg_grouped_tiling *tiling, wg_grouped_schedule *schedule);

/* The output as overlapping matrices of `tile_rows` rows, of which matrix i ends before its row i.
 * A tile is stored at the end of one, so that an epilogue's usual bounds keep it within its expert.
 */
wg_output wg_overlapping_output(const wg_output *out, int tile_rows);

/* The sums over all experts before one. */
typedef struct {
    int expert, rows, row_tiles;
} wg_expert_prefix;

WG_INLINE wg_expert_prefix wg_next_expert(const wg_grouped_schedule *schedule,
                                          wg_expert_prefix prefix) {
    const int count = schedule->counts[prefix.expert];
    const int row_tiles =
        wg_divide(count + schedule->tile_rows.value - 1, schedule->tile_rows).quotient;
    const wg_expert_prefix next = {prefix.expert + 1, prefix.rows + count,
                                   prefix.row_tiles + row_tiles};
    return next;
}

/* Rows of A and C, and a column of tiles. */
typedef struct wg_expert_tile {
    int expert, row, rows, column;
} wg_expert_tile;

/* One of so many parts of a tile's rows. The last ones may have none. */
WG_INLINE wg_expert_tile wg_part_of_rows(const wg_grouped_schedule *schedule, wg_expert_tile tile,
                                         int part, int parts) {
    const int unit = schedule->row_unit;
    const int height = ((tile.rows - 1) / (parts * unit) + 1) * unit;
    const int rest = tile.rows - part * height;
    tile.row += part * height;
    tile.rows = rest < height ? rest : height;
    return tile;
}

/* The tile of this number, which must exist. The search starts `from` its expert or an earlier one.
 */
WG_INLINE wg_expert_tile wg_find_expert_tile(const wg_grouped_schedule *schedule,
                                             wg_expert_prefix from, int index) {
    wg_expert_prefix next = wg_next_expert(schedule, from);
    while (next.row_tiles * schedule->columns <= index) {
        from = next;
        next = wg_next_expert(schedule, from);
    }
    const int row_tiles = next.row_tiles - from.row_tiles;
    const int in_expert = index - from.row_tiles * schedule->columns;
    const int group = in_expert / (schedule->group_m * schedule->columns);
    const int first = group * schedule->group_m;
    const int height =
        row_tiles - first < schedule->group_m ? row_tiles - first : schedule->group_m;
    const int in_group = in_expert - first * schedule->columns;
    const int column = in_group / height;
    const wg_expert_tile all = {from.expert, from.rows, next.rows - from.rows,
                                group % 2 == 0 ? column : schedule->columns - 1 - column};
    return wg_part_of_rows(schedule, all, first + in_group % height, row_tiles);
}

/* Enqueues a kernel that writes the first `count` tiles. Those that do not exist have no rows. */
bool wg_launch_expert_tile_list(const wg_grouped_schedule *schedule, wg_expert_tile *tiles,
                                int count, const wg_buffers *buffers, wg_reason *why);

/* How the tiles are dealt out, once the counts have been summed. */
typedef struct {
    int tiles, workers;
    int waves; /* whole ones */
    int front; /* of a whole wave, so many tiles are the first that remain, and the rest the last */
    int parts; /* of each tile in the partial wave */
} wg_grouped_deal;

enum {
    /* A tile is split into at most so many parts, each of at least so many rows on average. */
    WG_MOST_TILE_PARTS = 4,
    WG_LEAST_PART_ROWS = 64,
    /* With a larger mean count than this, few experts are bound by DRAM. */
    WG_MOST_MIXED_ROWS = 640,
    /* Of a mixed wave. The rest is enough to keep DRAM busy. */
    WG_FRONT_EIGHTHS = 5
};

/* `largest` is the largest count. */
WG_INLINE wg_grouped_deal wg_deal_tiles(const wg_grouped_schedule *schedule, wg_expert_prefix all,
                                        int largest) {
    const int tiles = all.row_tiles * schedule->columns;
    wg_grouped_deal deal = {tiles, schedule->workers, tiles / schedule->workers, 0, 1};
    const int remainder = tiles % deal.workers;
    const int useful = all.rows / all.row_tiles / WG_LEAST_PART_ROWS;
    /* The partial wave's tiles are split to fill it, or else all waves are made equal. */
    if (remainder > 0 && 2 * remainder <= deal.workers && useful >= 2 &&
        schedule->row_unit < schedule->tile_rows.value) {
        deal.parts = (int)wg_min(wg_min(deal.workers / remainder, useful), WG_MOST_TILE_PARTS);
    } else if (remainder > 0 && schedule->claimed_waves == 0) {
        deal.workers = (tiles - 1) / (deal.waves + 1) + 1;
        deal.waves = tiles / deal.workers;
    }
    /* Large experts are bound by the tensor cores and small ones by DRAM, so they run together. */
    const int mean = all.rows / all.expert;
    const bool mixes = largest / 2 > mean && mean <= WG_MOST_MIXED_ROWS;
    deal.front = mixes ? deal.workers * WG_FRONT_EIGHTHS / 8 : deal.workers;
    return deal;
}

typedef struct {
    int index, part, parts;
} wg_dealt_tile;

/* Returns false if the worker has no tile in this wave, nor in a later one. */
WG_INLINE bool wg_dealt_tile_of(const wg_grouped_deal *deal, int worker, int wave,
                                wg_dealt_tile *dealt) {
    const int back = deal->workers - deal->front;
    if (wave < deal->waves) {
        /* Each worker takes from the two ends by turns. */
        const int place = (worker + wave * back) % deal->workers;
        dealt->index = place < deal->front ? wave * deal->front + place
                                           : deal->tiles - 1 - (wave * back + place - deal->front);
        dealt->part = 0;
        dealt->parts = 1;
        return worker < deal->workers;
    }
    dealt->index = wave * deal->front + worker / deal->parts;
    dealt->part = worker % deal->parts;
    dealt->parts = deal->parts;
    return wave == deal->waves && dealt->index < deal->tiles - wave * back;
}

/* Of the whole waves. A worker claims a tile after each of its tiles in these. */
WG_INLINE int wg_claiming_waves(const wg_grouped_schedule *schedule, const wg_grouped_deal *deal) {
    return schedule->claimed_waves < deal->waves ? schedule->claimed_waves : deal->waves;
}

/* A worker's place in the deal, which is another's once it claims tiles. */
typedef struct {
    int worker, wave;
} wg_deal_place;

/* The place for a claim that follows `before` others. Each worker's last is in the partial wave. */
WG_INLINE wg_deal_place wg_claimed_place(const wg_grouped_schedule *schedule,
                                         const wg_grouped_deal *deal, int before) {
    const wg_deal_place place = {before % deal->workers, deal->waves + 1 -
                                                             wg_claiming_waves(schedule, deal) +
                                                             before / deal->workers};
    return place;
}

#ifdef __cplusplus
}
#endif

#endif
