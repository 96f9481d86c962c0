#include "kernels/gemm/padding.h"

#include <inttypes.h>
#include <string.h>

#include "kernels/common/integers.h"

enum { VECTOR_BYTES = 16 };

typedef struct {
    const char *name;
    int64_t value;
    int64_t unit; /* 1 for a size that runs along no stored row */
} size;

enum { M, N, K, SIZES };

static void list_sizes(const wg_gemm *gemm, size sizes[SIZES]) {
    const int64_t in = VECTOR_BYTES / (int64_t)wg_dtype_size(gemm->type);
    const int64_t out = VECTOR_BYTES / (int64_t)wg_dtype_size(gemm->out_type);
    sizes[M] = (size){"m", gemm->m, gemm->a_transposed ? in : 1};
    sizes[N] = (size){"n", gemm->n, gemm->b_transposed ? out : wg_max(in, out)};
    sizes[K] = (size){"k", gemm->k, !gemm->a_transposed || gemm->b_transposed ? in : 1};
}

bool wg_gemm_is_unaligned(const void *problem, wg_reason *fault) {
    size sizes[SIZES];
    list_sizes(problem, sizes);
    fault->text[0] = '\0';
    for (const size *one = sizes; one < sizes + SIZES; one++) {
        if (one->value % one->unit != 0) {
            wg_refuse(fault, "%s%s%s = %" PRId64 " is no multiple of %" PRId64, fault->text,
                      fault->text[0] ? ", " : "", one->name, one->value, one->unit);
        }
    }
    return fault->text[0] != '\0';
}

void wg_note_unaligned_gemm(const wg_gemm *gemm, wg_plan *plan) {
    wg_reason fault;
    if (wg_gemm_is_unaligned(gemm, &fault)) {
        plan->causes |= WG_CAUSE_UNALIGNED;
        memcpy(plan->note, fault.text, sizeof plan->note);
    }
}

static wg_spacing packed(int64_t rows, int64_t columns, bool transposed) {
    return (wg_spacing){.pitch = transposed ? rows : columns, .stride = rows * columns};
}

bool wg_pad_gemm(const wg_gemm *gemm, wg_gemm *padded, wg_reason *note) {
    size sizes[SIZES];
    list_sizes(gemm, sizes);
    note->text[0] = '\0';
    for (size *one = sizes; one < sizes + SIZES; one++) {
        const int64_t whole = wg_round_up(one->value, one->unit);
        if (whole > INT32_MAX) {
            return wg_refuse(note, "padding would take %s past %d", one->name, INT32_MAX);
        }
        if (whole != one->value) {
            wg_refuse(note, "%s%s%s = %" PRId64, note->text, note->text[0] ? ", " : "", one->name,
                      whole);
        }
        one->value = whole;
    }
    *padded = *gemm;
    padded->m = sizes[M].value;
    padded->n = sizes[N].value;
    padded->k = sizes[K].value;
    padded->a = packed(padded->m, padded->k, gemm->a_transposed);
    padded->b = packed(padded->k, padded->n, gemm->b_transposed);
    padded->c =
        packed(padded->m, padded->n / (gemm->epilogue == WG_EPILOGUE_SWIGLU ? 2 : 1), false);
    return true;
}
