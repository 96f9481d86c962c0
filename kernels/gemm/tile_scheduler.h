/* Which worker computes which tile of a product, and when.
 *
 * Tiles are numbered down bands of a few rows, column by column, so that those in flight together
 * share operands in L2. The first `shared_tiles` are laid end to end and cut evenly among `sharers`
 * workers along k (stream-K; split-K when the cuts fall on tile edges). The rest are dealt out
 * whole. A worker is a block, or a cluster.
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
    int64_t band;
    int64_t shared_tiles, sharers; /* both 0, or 1 <= sharers <= workers */
} wg_tiling;

typedef struct {
    int tiles, workers, steps, columns;
    int shared_tiles;
    wg_divisor per_matrix, per_band, band, last_band, per_tile, sharers, shared_steps;
    int full_bands;
} wg_tile_schedule;

/* Returns false if an index would pass 2^31, or a sharer would be left without a step. */
bool wg_make_schedule(const wg_tiling *tiling, wg_tile_schedule *schedule);

typedef struct {
    int matrix, row, column;
} wg_place;

WG_INLINE wg_place wg_locate(const wg_tile_schedule *schedule, int tile) {
    const wg_division matrix = wg_divide(tile, schedule->per_matrix);
    const wg_division band = wg_divide(matrix.remainder, schedule->per_band);
    const wg_division column =
        wg_divide(band.remainder,
                  band.quotient < schedule->full_bands ? schedule->band : schedule->last_band);
    /* Odd bands run backwards, and so start on the columns that are still in L2. */
    const wg_place place = {
        matrix.quotient, band.quotient * schedule->band.value + column.remainder,
        band.quotient % 2 == 0 ? column.quotient : schedule->columns - 1 - column.quotient};
    return place;
}

/* Where a worker's part of the shared steps begins. */
WG_INLINE int wg_share_start(const wg_tile_schedule *schedule, int worker) {
    return wg_divide(worker * schedule->shared_steps.value, schedule->sharers).quotient;
}

/* The worker whose part holds a shared step. */
WG_INLINE int wg_share_owner(const wg_tile_schedule *schedule, int step) {
    return wg_divide((step + 1) * schedule->sharers.value - 1, schedule->shared_steps).quotient;
}

/* Only a worker's first and last pieces can be partial, so two slots a worker hold all partial
 * sums. This is the one for its piece of `tile`. */
WG_INLINE int wg_partial_slot(const wg_tile_schedule *schedule, int worker, int tile) {
    return 2 * worker + (wg_share_start(schedule, worker) < tile * schedule->steps ? 1 : 0);
}

typedef struct {
    int shared_at, shared_end, whole_tile;
} wg_cursor;

WG_INLINE wg_cursor wg_first_work_tile(const wg_tile_schedule *schedule, int worker) {
    wg_cursor cursor = {0, 0, schedule->shared_tiles + worker};
    if (schedule->shared_tiles > 0 && worker < schedule->sharers.value) {
        cursor.shared_at = wg_share_start(schedule, worker);
        cursor.shared_end = wg_share_start(schedule, worker + 1);
    }
    return cursor;
}

typedef struct {
    int tile, first_step, steps;
} wg_work_tile;

WG_INLINE bool wg_has_more_work_tiles(const wg_tile_schedule *schedule, const wg_cursor *cursor) {
    return cursor->shared_at < cursor->shared_end || cursor->whole_tile < schedule->tiles;
}

WG_INLINE bool wg_next_work_tile(const wg_tile_schedule *schedule, wg_cursor *cursor,
                                 wg_work_tile *piece) {
    if (cursor->shared_at < cursor->shared_end) {
        const wg_division at = wg_divide(cursor->shared_at, schedule->per_tile);
        const int in_tile = schedule->steps - at.remainder;
        const int in_share = cursor->shared_end - cursor->shared_at;
        piece->tile = at.quotient;
        piece->first_step = at.remainder;
        piece->steps = in_tile < in_share ? in_tile : in_share;
        cursor->shared_at += piece->steps;
        return true;
    }
    piece->tile = cursor->whole_tile;
    piece->first_step = 0;
    piece->steps = schedule->steps;
    cursor->whole_tile += schedule->workers;
    return piece->tile < schedule->tiles;
}

#ifdef __cplusplus
}
#endif

#endif
