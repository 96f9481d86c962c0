#include "kernels/gemm/split_k.h"

#include <stdio.h>
#include <string.h>

enum { MIN_SPLIT_STEPS = 2, SECTOR_FLOATS = 8 };

void wg_name_split(char name[WG_NAME_SIZE], int split) {
    const size_t used = strlen(name);
    if (split > WG_WHOLE_TILES) {
        (void)snprintf(name + used, WG_NAME_SIZE - used, "-split%d", split);
    } else if (split != WG_WHOLE_TILES) {
        (void)snprintf(name + used, WG_NAME_SIZE - used,
                       split == WG_STREAM_K ? "-streamk" : "-sliced");
    }
}

bool wg_split_last_wave(wg_tiling *tiling, int split) {
    const int64_t tiles = tiling->rows * tiling->columns * tiling->matrices;
    const int64_t remainder = tiles % tiling->workers;
    if (split == WG_WHOLE_TILES || split == WG_PARALLEL_SPLIT_K) {
        /* No more workers than the same number of waves needs. */
        tiling->workers = wg_ceil_div(tiles, wg_ceil_div(tiles, tiling->workers));
        return true;
    }
    if (split == WG_STREAM_K) { /* with a full wave mixed in, no tile has more than two workers */
        tiling->sk_tiles = tiles > tiling->workers ? remainder + tiling->workers : tiles;
        tiling->sk_workers = tiling->workers;
    } else {
        tiling->sk_tiles = remainder;
        tiling->sk_workers = remainder * split;
    }
    if (remainder == 0 || tiling->sk_workers > tiling->workers) {
        return false;
    }
    if (tiles == remainder) {
        tiling->workers = tiling->sk_workers;
    }
    return tiling->sk_tiles * tiling->steps >= MIN_SPLIT_STEPS * tiling->sk_workers;
}

int64_t wg_stream_k_counter_bytes(int64_t tiles, int warps) {
    return wg_round_up(tiles * warps * (int64_t)sizeof(int), WG_OPERAND_ALIGNMENT);
}

int64_t wg_stream_k_partial_bytes(const wg_tile_schedule *schedule, int64_t tile_bytes) {
    return schedule->sk_tiles == 0 ? 0 : 2 * tile_bytes * schedule->sk_workers.value;
}

wg_dtype wg_accumulator_type(wg_dtype type) {
    return type == WG_FP64 ? WG_FP64 : type == WG_INT8 ? WG_INT32 : WG_FP32;
}

bool wg_can_split_k(const wg_matmul *matmul) {
    const bool is_scaled = matmul->type == WG_INT8 && matmul->out.type != WG_INT32;
    return !matmul->out.scattered && !is_scaled && matmul->experts == 0;
}

bool wg_needs_reduction(const wg_matmul *matmul, int tap_columns) {
    return matmul->form == WG_INTERLEAVED ||
           (matmul->form == WG_IM2COL_B && tap_columns != matmul->window.channels);
}

wg_output wg_split_k_partials(const wg_matmul *matmul, int tap_columns) {
    const int rows = matmul->out.rows + (matmul->form == WG_INTERLEAVED ? WG_INTERLEAVE - 1 : 0);
    const int columns = matmul->form == WG_IM2COL_B
                            ? matmul->window.r * matmul->window.s * tap_columns
                            : (int)wg_round_up(matmul->out.columns, SECTOR_FLOATS);
    return (wg_output){.pitch = columns,
                       .stride = (int64_t)rows * columns,
                       .rows = rows,
                       .columns = columns,
                       .type = wg_accumulator_type(matmul->type)};
}

int64_t wg_split_k_tiling(wg_tiling *tiling) {
    const int64_t room = tiling->workers / (tiling->rows * tiling->columns * tiling->matrices);
    const int64_t steps = tiling->steps;
    tiling->steps = wg_ceil_div(steps, wg_max(wg_min(room, steps / MIN_SPLIT_STEPS), 1));
    const int64_t splits = wg_ceil_div(steps, tiling->steps);
    tiling->matrices *= splits;
    return splits;
}
