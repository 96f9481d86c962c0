/* What a caller who cannot change how unaligned operands are stored can still do: pad them into a
 * workspace, multiply there, and crop the result, at every call. Other operands stay in place. */
#include <stdio.h>
#include <stdlib.h>

#include "kernels/common/integers.h"
#include "kernels/gemm/padding.h"
#include "kernels/gemm/resize.h"
#include "kernels/vendor/cublaslt_api.h"

enum { OPERANDS = WG_GEMM_RESIDUAL + 1 };

typedef struct {
    wg_gemm padded;
    wg_plan matmul; /* cuBLASLt's, whose workspace comes last */
    size_t copies_bytes;
} repacking;

static wg_matrix_size stored_size(const wg_gemm *gemm, int operand) {
    const int64_t m = gemm->m, n = gemm->n, k = gemm->k;
    switch (operand) {
    case WG_GEMM_A:
        return gemm->a_transposed ? (wg_matrix_size){k, m} : (wg_matrix_size){m, k};
    case WG_GEMM_B:
        return gemm->b_transposed ? (wg_matrix_size){n, k} : (wg_matrix_size){k, n};
    case WG_GEMM_BIAS:
        return (wg_matrix_size){gemm->epilogue != WG_EPILOGUE_NONE, n};
    case WG_GEMM_RESIDUAL:
        return (wg_matrix_size){gemm->residual != WG_RESIDUAL_NONE ? m : 0, n};
    default:
        return (wg_matrix_size){m, n};
    }
}

/* From the operand to its padded copy, without pointers. */
static wg_resize padding_of(const wg_gemm *gemm, const wg_gemm *padded, int operand) {
    const bool is_factor = operand == WG_GEMM_A || operand == WG_GEMM_B;
    return (wg_resize){.element_bytes = wg_dtype_size(is_factor ? gemm->type : gemm->out_type),
                       .matrices = operand == WG_GEMM_BIAS ? 1 : gemm->matrices,
                       .before = stored_size(gemm, operand),
                       .after = stored_size(padded, operand)};
}

/* 0 for an operand that is absent, or that padding leaves as it is. */
static size_t room_for(const wg_resize *copy) {
    if (copy->before.rows == copy->after.rows && copy->before.columns == copy->after.columns) {
        return 0;
    }
    const int64_t elements = copy->matrices * copy->after.rows * copy->after.columns;
    return (size_t)wg_round_up(elements * (int64_t)copy->element_bytes, WG_OPERAND_ALIGNMENT);
}

static wg_task padded_task(const wg_task *task, const wg_gemm *padded) {
    return (wg_task){.problem = padded, .device = task->device, .config = task->config};
}

static bool list_configs(const wg_task *task, wg_configs *list, wg_reason *why) {
    wg_gemm padded;
    const wg_task inner = padded_task(task, &padded);
    return wg_pad_gemm(task->problem, &padded, why) && wg_gemm_cublaslt.configs(&inner, list, why);
}

static bool plan_repacking(const wg_task *task, wg_plan *plan, wg_reason *why) {
    repacking *self = calloc(1, sizeof *self);
    if (self == NULL) {
        return wg_refuse(why, "out of host memory");
    }
    const wg_task inner = padded_task(task, &self->padded);
    const bool is_padded = wg_pad_gemm(task->problem, &self->padded, why);
    const wg_reason sizes = *why;
    if (!is_padded || !wg_gemm_cublaslt.plan(&inner, &self->matmul, why)) {
        free(self);
        return false;
    }
    for (int operand = 0; operand < OPERANDS; operand++) {
        const wg_resize copy = padding_of(task->problem, &self->padded, operand);
        self->copies_bytes += room_for(&copy);
    }
    *plan = self->matmul;
    plan->state = self;
    plan->workspace_bytes += self->copies_bytes;
    if (sizes.text[0]) {
        plan->fallbacks |= WG_FALLBACK_REPACK;
        plan->causes |= WG_CAUSE_UNALIGNED;
    }
    (void)snprintf(plan->note, sizeof plan->note, "%s%.128s",
                   sizes.text[0] ? "includes padding to " : "nothing to pad", sizes.text);
    return true;
}

static bool launch_repacking(const wg_task *task, const wg_plan *plan, const wg_buffers *buffers,
                             wg_reason *why) {
    const repacking *self = plan->state;
    wg_buffers padded = *buffers;
    wg_resize crop = {0};
    for (int operand = 0; operand < OPERANDS; operand++) {
        wg_resize copy = padding_of(task->problem, &self->padded, operand);
        if (room_for(&copy) == 0) {
            continue;
        }
        copy.from = buffers->operands[operand];
        copy.to = padded.operands[operand] = padded.workspace;
        padded.workspace = (char *)padded.workspace + room_for(&copy);
        if (operand == WG_GEMM_C) {
            crop = (wg_resize){copy.to,
                               buffers->operands[operand],
                               copy.element_bytes,
                               copy.matrices,
                               copy.after,
                               copy.before};
        } else if (!wg_launch_resize(&copy, buffers, why)) {
            return false;
        }
    }
    const wg_task inner = padded_task(task, &self->padded);
    return wg_gemm_cublaslt.launch(&inner, &self->matmul, &padded, why) &&
           (crop.to == NULL || wg_launch_resize(&crop, buffers, why));
}

static void release_repacking(wg_plan *plan) {
    repacking *self = plan->state;
    wg_gemm_cublaslt.release(&self->matmul);
    free(self);
}

const wg_variant wg_gemm_cublaslt_repacked = {
    .name = "cublaslt-repacked",
    .summary = "cuBLASLt on an unaligned case, padded and cropped at each call",
    .origin = WG_VENDOR,
    .is_default = true,
    .configs = list_configs,
    .plan = plan_repacking,
    .launch = launch_repacking,
    .release = release_repacking,
    .library = wg_cublaslt_library,
    .remedies = wg_gemm_is_unaligned,
};
