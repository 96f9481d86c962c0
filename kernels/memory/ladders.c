#include "kernels/memory/ladders.h"

#include <stdio.h>

#include "kernels/common/integers.h"

enum { WIDE = WG_MEMORY_MAX_WORD, NARROW = WG_MEMORY_ELEMENT, WARP = WG_MEMORY_WARP };

typedef struct {
    int loads, block, resident;
} thread_layout;

static size_t list_layouts(wg_memory_form form, int word, const thread_layout *layouts,
                           size_t count, wg_memory_tuning *tunings) {
    for (size_t i = 0; i < count; i++) {
        tunings[i] = (wg_memory_tuning){.word = word,
                                        .loads = layouts[i].loads,
                                        .block = layouts[i].block,
                                        .resident = layouts[i].resident,
                                        .form = form};
    }
    return count;
}

static wg_memory_form form_or(const wg_memory *problem, wg_memory_form best) {
    return problem->form != WG_FORM_ANY ? problem->form : best;
}

static size_t copy_tunings(const wg_memory *problem, wg_memory_tuning *tunings) {
    static const thread_layout layouts[] = {{1, 256, 0}, {1, 512, 0}, {1, 1024, 0},
                                            {1, 128, 0}, {2, 128, 0}, {2, 256, 0}};
    static const int bulk_bytes[] = {2048, 1024, 1536, 3072, 4096, 8192, 16384, 32768};
    if (problem->form == WG_FORM_CP_ASYNC) {
        return list_layouts(problem->form, WIDE, layouts, WG_COUNT(layouts), tunings);
    }
    for (size_t i = 0; i < WG_COUNT(bulk_bytes); i++) {
        tunings[i] = (wg_memory_tuning){
            .word = bulk_bytes[i], .loads = 1, .block = WARP, .form = WG_FORM_TMA};
    }
    return WG_COUNT(bulk_bytes);
}

/* ---- Transposes ---- */

/* The side of the fewest tiles of at most `side` that cover `extent`, in whole sectors. */
static int even_side(int64_t extent, int side) {
    const int64_t tiles = wg_ceil_div(extent, side);
    return (int)wg_round_up(wg_ceil_div(extent, tiles), WG_MEMORY_SECTOR_ELEMENTS);
}

static int whole_sectors(int elements) {
    return elements - elements % WG_MEMORY_SECTOR_ELEMENTS;
}

/* A tile of a thin matrix spans it, and is as much longer the other way. */
static wg_transpose_tile fit_tile(const wg_memory *problem, wg_transpose_tile tile) {
    const int area = tile.rows * tile.columns;
    if (problem->rows % WG_MEMORY_SECTOR_ELEMENTS == 0) {
        tile.halo = 0;
    }
    if (problem->rows < 2 * tile.rows) {
        tile.rows = (int)problem->rows;
        tile.columns = whole_sectors(area / tile.rows);
        tile.halo = 0;
        return tile;
    }
    tile.columns = problem->row_length < 2 * tile.columns
                       ? (int)problem->row_length
                       : even_side(problem->row_length, tile.columns);
    tile.rows = whole_sectors(area / tile.columns);
    return tile;
}

static size_t transpose_tunings(const wg_memory *problem, wg_memory_tuning *tunings) {
    enum { HALO = WG_MEMORY_SECTOR_ELEMENTS - 1, ALL = 4096 };
    static const wg_transpose_tile tiles[] = {
        {64, 64, ALL, HALO, 0},  {64, 64, 16, HALO, 0},   {64, 64, 1, HALO, 0},
        {64, 64, 64, HALO, 0},   {128, 64, ALL, HALO, 0}, {128, 64, 16, HALO, 0},
        {64, 128, ALL, HALO, 0}, {64, 128, 32, HALO, 0},  {64, 32, ALL, HALO, 0},
        {64, 32, 32, HALO, 0},   {128, 32, ALL, HALO, 0}, {32, 128, ALL, HALO, 0},
        {32, 64, ALL, HALO, 0},  {32, 32, ALL, HALO, 0},  {64, 64, ALL, 0, 0},
        {64, 64, 16, 0, 0},      {64, 64, ALL, HALO, 1},  {64, 64, 16, HALO, 1},
        {64, 64, 1, HALO, 1},    {128, 64, ALL, HALO, 1}, {64, 128, ALL, HALO, 1},
        {64, 32, ALL, HALO, 1},  {128, 32, ALL, HALO, 1}, {64, 64, ALL, 0, 1},
    };
    const wg_memory_form form = form_or(problem, WG_FORM_PADDED);
    const size_t wanted = form == WG_FORM_PADDED ? WG_COUNT(tiles) : 3;
    size_t count = 0;
    for (size_t i = 0; i < wanted; i++) {
        wg_transpose_tile tile = tiles[i];
        tile.halo = form == WG_FORM_DIRECT ? 0 : tile.halo;
        const wg_memory_tuning tuning = {.word = NARROW,
                                         .loads = WG_TRANSPOSE_LOADS,
                                         .block = tile.rows * tile.columns / WG_TRANSPOSE_LOADS,
                                         .form = form,
                                         .tile = fit_tile(problem, tile)};
        if (!wg_is_tuning_listed(&tuning, tunings, count)) {
            tunings[count++] = tuning;
        }
    }
    return count;
}

/* ---- Fields and histograms ---- */

/* `any` keeps the array of structures, as every configuration must give the same output. */
static size_t fields_tunings(const wg_memory *problem, wg_memory_tuning *tunings) {
    static const thread_layout staged[] = {{2, 256, 0}, {2, 128, 0}, {4, 128, 0}, {1, 256, 0},
                                           {4, 256, 0}, {2, 512, 0}, {1, 128, 0}};
    const int structures =
        (int)wg_max(WG_FIELDS_IN_FLIGHT / wg_round_up(problem->used_fields, 2), 1);
    const thread_layout direct[] = {
        {structures, 256, 0}, {structures, 128, 0}, {structures, 512, 0}};
    size_t count = 0;
    if (problem->form == WG_FORM_ANY || problem->form == WG_FORM_STAGED) {
        count = list_layouts(WG_FORM_STAGED, WIDE, staged, WG_COUNT(staged), tunings);
    }
    if (problem->form != WG_FORM_STAGED) {
        count += list_layouts(form_or(problem, WG_FORM_AOS), NARROW, direct, WG_COUNT(direct),
                              tunings + count);
    }
    return count;
}

static size_t histogram_tunings(const wg_memory *problem, const wg_device *device,
                                wg_memory_tuning *tunings) {
    const int full = device->threads_per_sm;
    const thread_layout layouts[] = {{WG_HISTOGRAM_LOADS, 512, full},
                                     {WG_HISTOGRAM_LOADS, 512, 1024},
                                     {WG_HISTOGRAM_LOADS, 1024, 1024}};
    const size_t wanted = full > 1024 && problem->form != WG_FORM_GLOBAL ? WG_COUNT(layouts) : 1;
    size_t count =
        list_layouts(form_or(problem, WG_FORM_REPLICATED), WIDE, layouts, wanted, tunings);
    if (problem->form == WG_FORM_ANY) {
        count += list_layouts(WG_FORM_SHARED, WIDE, layouts, wanted, tunings + count);
    }
    return count;
}

/* ---- Row reductions ---- */

/* The forms that read a row more than once give it a warp or a block. */
static size_t streaming_tunings(const wg_memory *problem, wg_memory_form form,
                                wg_memory_tuning *tunings) {
    enum { LOADS = WG_ROW_FEW_VECTORS, BLOCK = 256, LONGEST_FOR_A_WARP = 8192 };
    const bool is_short = problem->row_length <= LONGEST_FOR_A_WARP;
    const int groups[] = {is_short ? WARP : BLOCK, is_short ? BLOCK / 2 : WG_ROW_MAX_BLOCK};
    for (size_t i = 0; i < WG_COUNT(groups); i++) {
        const wg_row_tiling tiling = {.vectors = LOADS,
                                      .group = groups[i],
                                      .splits = 1,
                                      .block_rows = groups[i] == WARP ? BLOCK / WARP : 1};
        tunings[i] = (wg_memory_tuning){.word = WIDE,
                                        .loads = LOADS,
                                        .block = tiling.group * tiling.block_rows,
                                        .form = form,
                                        .rows = tiling};
    }
    return WG_COUNT(groups);
}

static size_t row_tunings(const wg_memory *problem, const wg_device *device,
                          wg_memory_tuning *tunings) {
    if (problem->form == WG_FORM_MULTIPASS || problem->form == WG_FORM_ONLINE) {
        return streaming_tunings(problem, problem->form, tunings);
    }
    const wg_row_shape shape = wg_memory_row_shape(problem);
    wg_row_tiling tilings[WG_MAX_ROW_TILINGS];
    size_t count = wg_row_tilings(&shape, device, tilings);
    for (size_t i = 0; i < count; i++) {
        const wg_row_tiling tiling = tilings[i];
        const bool is_staged = tiling.vectors == 0;
        tunings[i] = (wg_memory_tuning){.word = WIDE,
                                        .loads = tiling.vectors,
                                        .block = is_staged ? WG_STAGED_BLOCK
                                                           : tiling.group * tiling.block_rows,
                                        .form = WG_FORM_ON_CHIP,
                                        .rows = tiling};
    }
    if (problem->form == WG_FORM_ANY && problem->row_length > 512) {
        count += streaming_tunings(problem, WG_FORM_ONLINE, tunings + count);
    }
    return count;
}

size_t wg_ladder_tunings(const wg_memory *problem, const wg_device *device,
                         wg_memory_tuning tunings[WG_MEMORY_MAX_TUNINGS]) {
    switch (problem->pattern) {
    case WG_MEMORY_COPY:
        return problem->form == WG_FORM_ANY ? 0 : copy_tunings(problem, tunings);
    case WG_MEMORY_TRANSPOSE:
        return transpose_tunings(problem, tunings);
    case WG_MEMORY_FIELDS:
        return fields_tunings(problem, tunings);
    case WG_MEMORY_HISTOGRAM:
        return histogram_tunings(problem, device, tunings);
    default:
        return wg_memory_reduces_rows(problem) ? row_tunings(problem, device, tunings) : 0;
    }
}

bool wg_name_ladder_tuning(const wg_memory_tuning *tuning, char name[WG_NAME_SIZE]) {
    const wg_transpose_tile *tile = &tuning->tile;
    if (tile->rows > 0) {
        snprintf(name, WG_NAME_SIZE, "%dx%d-b%d-swizzle%d%s%s", tile->rows, tile->columns,
                 tuning->block, tile->swizzle, tile->halo ? "-halo" : "",
                 tile->registers ? "-regs" : "");
    } else if (tuning->rows.group > 0) {
        wg_name_row_tiling(&tuning->rows, name);
    }
    return tile->rows > 0 || tuning->rows.group > 0;
}
