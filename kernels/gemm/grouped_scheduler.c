#include "kernels/gemm/grouped_scheduler.h"

#include <math.h>

/* Leaves room to step past the last. */
enum { MOST_TILES = 1 << 30 };

int64_t wg_most_row_tiles(const wg_matmul *matmul, int tile_rows) {
    const int64_t used = wg_min(matmul->experts, matmul->out.rows);
    return used + (matmul->out.rows - used) / tile_rows;
}

double wg_expected_row_tiles(const wg_matmul *matmul, int tile_rows, double unevenness) {
    const double used = (double)wg_min(matmul->experts, matmul->out.rows);
    const double tiles = matmul->out.rows / used / tile_rows;
    return used * ((1 - unevenness) * ceil(tiles) - unevenness / expm1(-1 / tiles));
}

bool wg_make_grouped_schedule(const wg_matmul *matmul, const wg_device *device,
                              const wg_grouped_tiling *tiling, wg_grouped_schedule *schedule) {
    const int64_t columns = wg_ceil_div(matmul->out.columns, tiling->columns);
    *schedule = (wg_grouped_schedule){
        .counts = matmul->counts,
        .experts = matmul->experts,
        .tile_rows = wg_make_divisor(tiling->rows),
        .row_unit = tiling->row_unit,
        .columns = (int)columns,
        .group_m = (int)wg_choose_group_m(matmul, &matmul->out, device, tiling->rows,
                                          tiling->columns, tiling->workers),
        .workers = tiling->workers,
        .claimed_waves = tiling->claimed_waves};
    return wg_most_row_tiles(matmul, tiling->rows) * columns < MOST_TILES;
}

wg_output wg_overlapping_output(const wg_output *out, int tile_rows) {
    const int64_t before = tile_rows * out->pitch * (int64_t)wg_dtype_size(out->type);
    wg_output overlapping = *out;
    overlapping.rows = tile_rows;
    overlapping.stride = out->pitch;
    overlapping.data = out->data == NULL ? NULL : (char *)out->data - before;
    overlapping.residual = out->residual == NULL ? NULL : (const char *)out->residual - before;
    return overlapping;
}
