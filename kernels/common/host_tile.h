/* What the `cpu` variants share: GEMMs on square tiles that stay in cache, and the epilogue.
 * Tiles hold doubles, so that one routine is exact enough for every type. */
#ifndef WG_HOST_TILE_H
#define WG_HOST_TILE_H

#include "kernels/common/epilogue.h"
#include "warpgauge.h"

enum { WG_TILE_SIDE = 64 };

typedef struct {
    double at[WG_TILE_SIDE][WG_TILE_SIDE];
} wg_tile;

/* Element (i, j) is array[first + i * row_step + j * column_step]. */
typedef struct {
    wg_dtype type;
    const void *array;
    int64_t first, row_step, column_step;
} wg_view;

int64_t wg_tile_count(int64_t size);
/* How much of a tile that begins at `start` lies before `size`; 0 if none of it does. */
int wg_tile_extent(int64_t size, int64_t start);

/* Copies the first `count` elements of a row of the view. */
void wg_load_row(const wg_view *view, int64_t row, int count, double *out);
/* Copies the view's corner, and zeroes the rest of the tile. */
void wg_load_tile(wg_tile *tile, const wg_view *view, int rows, int columns);

/* acc += a b, over at least the first `rows` rows of `a` and its first `depth` columns. */
void wg_multiply_tiles(wg_tile *acc, const wg_tile *a, const wg_tile *b, int rows, int depth);

typedef struct {
    wg_dtype type;
    wg_epilogue epilogue;
    wg_residual residual;
    void *out;
    const void *bias, *added;
} wg_host_output;

/* Finishes out[index], in column `column`, from acc[0], or for swiglu from acc[0] and acc[1]. */
void wg_write_output(const wg_host_output *output, int64_t index, int64_t column,
                     const double *acc);

#endif
