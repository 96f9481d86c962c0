#include "kernels/gemm/tile_scheduler.h"

/* Leaves room for a cursor to step past the last tile. */
static const double INDEX_LIMIT = 1 << 30;

static wg_divisor divisor_or_one(int64_t value) {
    return wg_make_divisor((int)wg_max(value, 1));
}

bool wg_make_schedule(const wg_tiling *tiling, wg_tile_schedule *schedule) {
    if ((double)tiling->rows * (double)tiling->columns * (double)tiling->matrices >= INDEX_LIMIT) {
        return false;
    }
    const int64_t shared_steps = tiling->shared_tiles * tiling->steps;
    if (shared_steps < tiling->sharers ||
        (double)shared_steps * (double)tiling->sharers >= INDEX_LIMIT) {
        return false;
    }
    const int64_t band = wg_min(tiling->band, tiling->rows);
    *schedule = (wg_tile_schedule){
        .tiles = (int)(tiling->rows * tiling->columns * tiling->matrices),
        .workers = (int)tiling->workers,
        .steps = (int)tiling->steps,
        .columns = (int)tiling->columns,
        .shared_tiles = (int)tiling->shared_tiles,
        .per_matrix = divisor_or_one(tiling->rows * tiling->columns),
        .per_band = divisor_or_one(band * tiling->columns),
        .band = divisor_or_one(band),
        .last_band = divisor_or_one(tiling->rows % band),
        .per_tile = divisor_or_one(tiling->steps),
        .sharers = divisor_or_one(tiling->sharers),
        .shared_steps = divisor_or_one(shared_steps),
        .full_bands = (int)(tiling->rows / band),
    };
    return true;
}
