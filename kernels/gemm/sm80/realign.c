#include "kernels/gemm/sm80/realign.h"

enum { SECTOR_BYTES = 32, LONG_ROW_BYTES = 1024 };

bool wg_straddles_sectors(const wg_matmul *matmul, const wg_matrix *matrix) {
    const int64_t pitch = matrix->pitch * (int64_t)wg_dtype_size(matmul->type);
    return matmul->form == WG_MATRICES && matrix->k_major && pitch >= LONG_ROW_BYTES &&
           pitch % SECTOR_BYTES != 0;
}

wg_staging wg_realign(const wg_matmul *matmul, void *workspace) {
    wg_staging staged = {.matmul = *matmul};
    const bool is_plain = matmul->experts == 0 && matmul->weights == WG_WEIGHTS_SAME;
    if (is_plain && wg_straddles_sectors(matmul, &matmul->a)) {
        wg_stage_copy(&staged, &staged.matmul.a, matmul->out.rows, workspace);
    }
    if (is_plain && wg_straddles_sectors(matmul, &matmul->b)) {
        wg_stage_copy(&staged, &staged.matmul.b, matmul->out.columns, workspace);
    }
    /* The repacking kernel counts vectors in an int. */
    return staged.bytes / WG_VECTOR_BYTES <= INT32_MAX ? staged : (wg_staging){.matmul = *matmul};
}
