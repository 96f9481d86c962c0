#include "kernels/gemm/split_k.h"

enum { MIN_SPLIT_STEPS = 2, SECTOR_FLOATS = 8 };

bool wg_can_split_k(const wg_matmul *matmul) {
    const wg_output *out = &matmul->out;
    const bool is_float =
        matmul->type == WG_FP16 || matmul->type == WG_BF16 || matmul->type == WG_TF32;
    return is_float && matmul->form != WG_IM2COL_A &&
           (matmul->matrices == 1 || matmul->form == WG_INTERLEAVED) &&
           out->epilogue == WG_EPILOGUE_NONE && out->residual_mode == WG_RESIDUAL_NONE &&
           !out->scattered;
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
                       .type = WG_FP32};
}

int64_t wg_split_k_tiling(wg_tiling *tiling) {
    const int64_t room = tiling->workers / (tiling->rows * tiling->columns * tiling->matrices);
    const int64_t steps = tiling->steps;
    tiling->steps = wg_ceil_div(steps, wg_max(wg_min(room, steps / MIN_SPLIT_STEPS), 1));
    const int64_t splits = wg_ceil_div(steps, tiling->steps);
    tiling->matrices *= splits;
    return splits;
}
