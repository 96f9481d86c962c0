#include "kernels/common/row_tiling.h"

#include <stdio.h>

#include "kernels/common/integers.h"

enum {
    WARP = 32,
    CACHE_LINE = 128,
    SMALL_BLOCK = 128, /* threads, where a block has several rows */
};

typedef struct {
    const wg_row_shape *shape;
    const wg_device *device;
    wg_row_tiling *items;
    size_t count;
} tiling_list;

static int element_bytes(const wg_row_shape *shape) {
    return (int)wg_dtype_size(shape->type);
}

static int vector_elements(const wg_row_shape *shape) {
    return WG_ROW_VECTOR_BYTES / element_bytes(shape);
}

static int power_of_two_from(int64_t least) {
    int power = 1;
    while (power < least) {
        power *= 2;
    }
    return power;
}

static void add(tiling_list *list, wg_row_tiling tiling) {
    for (const wg_row_tiling *other = list->items; other < list->items + list->count; other++) {
        if (other->vectors == tiling.vectors && other->group == tiling.group &&
            other->splits == tiling.splits && other->cluster == tiling.cluster &&
            other->block_rows == tiling.block_rows) {
            return;
        }
    }
    if (list->count < WG_MAX_ROW_TILINGS) {
        list->items[list->count++] = tiling;
    }
}

/* A tile has a multiple of 32 rows, so it starts at a whole vector. */
static void add_staged(tiling_list *list, int spread, int tile_bytes) {
    const wg_row_shape *shape = list->shape;
    const int group = spread * power_of_two_from(wg_ceil_div(shape->columns, WG_STAGED_ELEMENTS));
    if (group > WG_STAGED_MAX_GROUP || group > shape->columns) {
        return;
    }
    const int at_once = WG_STAGED_BLOCK / group;
    const int pass_bytes = at_once * (shape->columns * element_bytes(shape) + (int)sizeof(int32_t));
    const int passes = (int)wg_max(tile_bytes / pass_bytes, 1);
    add(list, (wg_row_tiling){.group = group, .splits = 1, .block_rows = passes * at_once});
}

static void add_vectorized(tiling_list *list, int vectors, int max_block, bool cluster) {
    const wg_row_shape *shape = list->shape;
    const int per_vector = vector_elements(shape);
    const int64_t threads = wg_ceil_div(shape->columns / per_vector, vectors);
    wg_row_tiling tiling = {.vectors = vectors, .splits = 1, .block_rows = 1};
    if (threads <= WARP) {
        /* Each element of an unaligned head or tail needs a thread. */
        const int least = shape->columns % per_vector == 0 ? 1 : per_vector;
        tiling.group = power_of_two_from(wg_max(threads, least));
        tiling.block_rows = (max_block == 256 ? SMALL_BLOCK : max_block / 2) / tiling.group;
    } else {
        tiling.splits = (int)wg_ceil_div(threads, max_block);
        tiling.group = (int)wg_round_up(wg_ceil_div(threads, tiling.splits), WARP);
        tiling.cluster =
            cluster && tiling.splits > 1 && tiling.splits <= 8 && list->device->capability >= 90;
    }
    add(list, tiling);
}

size_t wg_row_tilings(const wg_row_shape *shape, const wg_device *device,
                      wg_row_tiling tilings[WG_MAX_ROW_TILINGS]) {
    tiling_list list = {shape, device, tilings, 0};
    for (int block = 256; block <= WG_ROW_MAX_BLOCK; block *= 2) {
        for (int cluster = 0; cluster < 2; cluster++) {
            add_vectorized(&list, WG_ROW_FEW_VECTORS, block, cluster);
            add_vectorized(&list, WG_ROW_MANY_VECTORS, block, cluster);
        }
    }
    add_vectorized(&list, WG_ROW_FEW_VECTORS, 128, false);
    add_vectorized(&list, WG_ROW_MANY_VECTORS, 128, false);
    for (int spread = 1; spread <= 2; spread *= 2) {
        add_staged(&list, spread, 20000);
        add_staged(&list, spread, 36000);
    }
    return list.count;
}

void wg_name_row_tiling(const wg_row_tiling *tiling, char name[WG_NAME_SIZE]) {
    if (tiling->vectors == 0) {
        snprintf(name, WG_NAME_SIZE, "staged-g%d-rows%d", tiling->group, tiling->block_rows);
    } else if (tiling->splits == 1) {
        snprintf(name, WG_NAME_SIZE, "%dx%d-g%d-b%d", WG_ROW_VECTOR_BYTES, tiling->vectors,
                 tiling->group, tiling->group * tiling->block_rows);
    } else {
        snprintf(name, WG_NAME_SIZE, "%dx%d-g%d-%s%d", WG_ROW_VECTOR_BYTES, tiling->vectors,
                 tiling->group, tiling->cluster ? "cluster" : "split", tiling->splits);
    }
}

int wg_row_alignment(const wg_row_shape *shape, int group) {
    int alignment = CACHE_LINE / element_bytes(shape);
    while (alignment > group && alignment > vector_elements(shape)) {
        alignment /= 2;
    }
    return alignment;
}

size_t wg_row_workspace_bytes(const wg_row_shape *shape, const wg_row_tiling *tiling) {
    const size_t partials = (size_t)shape->rows * (size_t)tiling->splits;
    return tiling->splits > 1 ? partials * 2 * sizeof(float) : 0;
}
