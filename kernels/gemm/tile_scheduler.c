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
    const int64_t sk_steps = tiling->sk_tiles * tiling->steps;
    if (sk_steps < tiling->sk_workers ||
        (double)sk_steps * (double)tiling->sk_workers >= INDEX_LIMIT) {
        return false;
    }
    const int64_t group_m = wg_min(tiling->group_m, tiling->rows);
    *schedule = (wg_tile_schedule){
        .tiles = (int)(tiling->rows * tiling->columns * tiling->matrices),
        .workers = (int)tiling->workers,
        .steps = (int)tiling->steps,
        .columns = (int)tiling->columns,
        .sk_tiles = (int)tiling->sk_tiles,
        .per_matrix = divisor_or_one(tiling->rows * tiling->columns),
        .per_group = divisor_or_one(group_m * tiling->columns),
        .group_m = divisor_or_one(group_m),
        .last_group_m = divisor_or_one(tiling->rows % group_m),
        .per_tile = divisor_or_one(tiling->steps),
        .sk_workers = divisor_or_one(tiling->sk_workers),
        .sk_steps = divisor_or_one(sk_steps),
        .full_groups = (int)(tiling->rows / group_m),
    };
    return true;
}
