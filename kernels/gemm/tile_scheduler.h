/* The tile scheduler: which worker computes which output tile, and when. A worker is a block, or a
 * cluster.
 *
 * Tiles are numbered down groups of `group_m` rows, column by column, so that those in flight
 * together share operands in L2. The first `sk_tiles` are stream-K: their k steps are laid end to
 * end and divided evenly among `sk_workers` (which is split-K when the cuts fall on tile edges).
 * The rest are data-parallel: dealt out whole. A work tile is a tile and a range of its k steps.
 */
#ifndef WG_GEMM_TILE_SCHEDULER_H
#define WG_GEMM_TILE_SCHEDULER_H

#include <stdbool.h>

#include "kernels/common/integers.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
    int64_t rows, columns, matrices; /* in tiles */
    int64_t steps;                   /* along k, in each tile */
    int64_t workers;
    int64_t group_m;
    int64_t sk_tiles, sk_workers; /* both 0, or 1 <= stream-K workers <= workers */
} wg_tiling;

typedef struct {
    int tiles, workers, steps, columns;
    int sk_tiles;
    wg_divisor per_matrix, per_group, group_m, last_group_m, per_tile, sk_workers, sk_steps;
    int full_groups;
} wg_tile_schedule;

/* Returns false if an index would pass 2^31, or a stream-K worker would be left without a step. */
bool wg_make_schedule(const wg_tiling *tiling, wg_tile_schedule *schedule);

typedef struct {
    int matrix, row, column;
} wg_tile_coord;

WG_INLINE wg_tile_coord wg_tile_coord_of(const wg_tile_schedule *schedule, int tile) {
    const wg_division matrix = wg_divide(tile, schedule->per_matrix);
    const wg_division group = wg_divide(matrix.remainder, schedule->per_group);
    const wg_division column =
        wg_divide(group.remainder, group.quotient < schedule->full_groups ? schedule->group_m
                                                                          : schedule->last_group_m);
    /* Odd groups run backwards, and so start on the columns that are still in L2. */
    const wg_tile_coord coord = {
        matrix.quotient, group.quotient * schedule->group_m.value + column.remainder,
        group.quotient % 2 == 0 ? column.quotient : schedule->columns - 1 - column.quotient};
    return coord;
}

/* Where a worker's part of the stream-K steps begins. */
WG_INLINE int wg_sk_start(const wg_tile_schedule *schedule, int worker) {
    return wg_divide(worker * schedule->sk_steps.value, schedule->sk_workers).quotient;
}

/* The worker whose part holds a stream-K step. */
WG_INLINE int wg_sk_owner(const wg_tile_schedule *schedule, int step) {
    return wg_divide((step + 1) * schedule->sk_workers.value - 1, schedule->sk_steps).quotient;
}

/* Only a worker's first and last work tiles can be partial, so two slots a worker hold all
 * partials. This is the one for its work tile of `tile`. */
WG_INLINE int wg_partial_slot(const wg_tile_schedule *schedule, int worker, int tile) {
    return 2 * worker + (wg_sk_start(schedule, worker) < tile * schedule->steps ? 1 : 0);
}

typedef struct {
    int sk_step, sk_end, dp_tile;
} wg_tile_cursor;

WG_INLINE wg_tile_cursor wg_first_work_tile(const wg_tile_schedule *schedule, int worker) {
    wg_tile_cursor cursor = {0, 0, schedule->sk_tiles + worker};
    if (schedule->sk_tiles > 0 && worker < schedule->sk_workers.value) {
        cursor.sk_step = wg_sk_start(schedule, worker);
        cursor.sk_end = wg_sk_start(schedule, worker + 1);
    }
    return cursor;
}

typedef struct {
    int tile, first_step, steps;
} wg_work_tile;

WG_INLINE bool wg_has_more_work_tiles(const wg_tile_schedule *schedule,
                                      const wg_tile_cursor *cursor) {
    return cursor->sk_step < cursor->sk_end || cursor->dp_tile < schedule->tiles;
}

WG_INLINE bool wg_next_work_tile(const wg_tile_schedule *schedule, wg_tile_cursor *cursor,
                                 wg_work_tile *work) {
    if (cursor->sk_step < cursor->sk_end) {
        const wg_division at = wg_divide(cursor->sk_step, schedule->per_tile);
        const int in_tile = schedule->steps - at.remainder;
        const int in_range = cursor->sk_end - cursor->sk_step;
        work->tile = at.quotient;
        work->first_step = at.remainder;
        work->steps = in_tile < in_range ? in_tile : in_range;
        cursor->sk_step += work->steps;
        return true;
    }
    work->tile = cursor->dp_tile;
    work->first_step = 0;
    work->steps = schedule->steps;
    cursor->dp_tile += schedule->workers;
    return work->tile < schedule->tiles;
}

#ifdef __cplusplus
}
#endif

#endif
