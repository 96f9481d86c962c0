#include "kernels/common/host_family.h"

#include <inttypes.h>

#include "kernels/common/activation.h"

const char *const wg_epilogue_choices[] = {"none", "bias", "relu",   "relu6", "leaky",
                                           "silu", "gelu", "swiglu", NULL};
const char *const wg_residual_choices[] = {"none", "before", "after", NULL};

/* Sizes are multiplied as doubles, which cannot overflow and are exact up to here. */
static const double ELEMENT_LIMIT = 0x1p53;

/* Tensor cores may truncate both inputs of a tf32 MMA to 10 bits of fraction. */
static const double TF32_TRUNCATION = 0x1p-9;
/* Their fp8 accumulators keep about 14 bits until promoted, and each of 128 terms loses that much.
 */
static const double FP8_ACCUMULATION = 0x1p-7;
/* The hardware's tanh, on which libraries build silu and gelu, is good to 11 bits. */
static const double FAST_TANH = 0x1p-10;
static const double EXACT_TANH = 0x1p-48;

bool wg_fits_index(const char *expression, int64_t a, int64_t b, int64_t c, wg_reason *why) {
    const double size = (double)a * (double)b * (double)c;
    return size <= INT32_MAX ||
           wg_refuse(why, "%s is %.0f, and must be below 2^31", expression, size);
}

bool wg_count_bytes(wg_work *work, wg_reason *why) {
    work->bytes = 0;
    for (int i = 0; i < WG_MAX_OPERANDS; i++) {
        const wg_operand *operand = &work->operands[i];
        const double elements =
            (double)operand->planes * (double)operand->rows * (double)operand->columns;
        if (elements >= ELEMENT_LIMIT) {
            return wg_refuse(why,
                             "%s has %" PRId64 " x %" PRId64 " x %" PRId64
                             " elements, and must have fewer than 2^53",
                             operand->name, operand->planes, operand->rows, operand->columns);
        }
        work->bytes += elements * (double)wg_dtype_size(operand->type);
    }
    return true;
}

void wg_add_epilogue_operands(wg_epilogue epilogue, wg_residual residual, int64_t columns,
                              const wg_operand *output, wg_operand *bias, wg_operand *added) {
    if (epilogue != WG_EPILOGUE_NONE) {
        *bias = (wg_operand){.name = "bias",
                             .role = WG_INPUT,
                             .type = output->type,
                             .planes = 1,
                             .rows = 1,
                             .columns = columns};
    }
    if (residual != WG_RESIDUAL_NONE) {
        *added = *output;
        added->name = "residual";
        added->role = WG_INPUT;
        added->tolerance = 0;
    }
}

double wg_matmul_tolerance(wg_dtype type, wg_dtype stored, int64_t terms, wg_epilogue epilogue) {
    if (stored == WG_INT32) {
        return 0;
    }
    const int64_t with_bias_and_residual = terms + 2;
    double tolerance =
        wg_tolerance(stored, type == WG_FP64 ? WG_FP64 : WG_FP32, with_bias_and_residual);
    if (type == WG_TF32) {
        tolerance += TF32_TRUNCATION;
    } else if (type == WG_FP8) {
        tolerance += FP8_ACCUMULATION;
    }
    if (wg_uses_tanh(epilogue)) {
        tolerance += type == WG_FP64 ? EXACT_TANH : FAST_TANH;
    }
    return tolerance;
}
