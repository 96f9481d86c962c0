/* Makes a GEMM fit for an engine. Operands that it cannot load as they lie are repacked into
 * the workspace, at every launch. */
#ifndef WG_STAGING_H
#define WG_STAGING_H

#include "kernels/common/repack.h"
#include "kernels/gemm/engine.h"

typedef struct {
    wg_matmul matmul; /* as the engine sees it */
    wg_repack repacks[WG_MAX_REPACKS];
    int count;
    bool copies_a, copies_b;
    int64_t bytes; /* of workspace */
} wg_staging;

/* `workspace` is NULL while planning. */
wg_staging wg_stage_matmul(const wg_engine *engine, const wg_matmul *matmul, void *workspace);

/* Repacks an operand of a plain GEMM, needed or not. `extent` is m or n. */
void wg_stage_copy(wg_staging *staged, wg_matrix *matrix, int extent, void *workspace);

/* Adds to the plan's note which sizes are misaligned, and what is repacked. */
void wg_explain_staging(const wg_matmul *matmul, const wg_staging *staged,
                        const wg_matmul_names *names, wg_plan *plan);

#endif
