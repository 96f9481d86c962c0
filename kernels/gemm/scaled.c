#include "kernels/gemm/scaled.h"

#include <inttypes.h>
#include <math.h>

#include "kernels/common/host_family.h"
#include "kernels/common/matmul.h"
#include "kernels/gemm/reference.h"

enum { M, N, K, DTYPE, OUT, SHIFT, EPILOGUE, RESIDUAL };

static const wg_axis AXES[] = {
    [M] = {"m", "rows of A and C", .min = 1, .max = INT32_MAX, .initial = 1024},
    [N] = {"n", "rows of B, and columns of C", .min = 1, .max = INT32_MAX, .initial = 1024},
    [K] = {"k", "columns of A and B", .min = 1, .max = INT32_MAX, .initial = 1024},
    [DTYPE] = {"dtype", "the type of A and B", .choices = wg_dtype_choices, .initial = WG_INT8},
    [OUT] = {"out", "the type of C, the bias and the residual", .choices = wg_dtype_choices,
             .initial = WG_FP16},
    [SHIFT] = {"shift", "the scale is 2^-shift", .min = 0, .max = 63, .initial = 16},
    [EPILOGUE] = {"epilogue", "a bias, then an activation", .choices = wg_epilogue_choices},
    [RESIDUAL] = {"residual", "an array added before or after the activation",
                  .choices = wg_residual_choices},
};

static bool describe(const wg_case *point, void *problem, wg_work *work, wg_reason *why) {
    const int64_t *value = point->value;
    const wg_dtype out = (wg_dtype)value[OUT];
    const wg_epilogue epilogue = (wg_epilogue)value[EPILOGUE];
    if (value[DTYPE] != WG_INT8 || (out != WG_FP16 && out != WG_INT8)) {
        return wg_refuse(why, "a scaled GEMM takes int8, and gives fp16 or int8");
    }
    if (epilogue == WG_EPILOGUE_SWIGLU) {
        return wg_refuse(why, "a scaled GEMM has no swiglu");
    }
    if (!wg_is_vector_spaced(out, value[N], 0, 1)) {
        return wg_refuse(why, "n = %" PRId64 " leaves the rows of C unaligned", value[N]);
    }
    wg_scaled_gemm *scaled = problem;
    *scaled = (wg_scaled_gemm){.gemm = {.m = value[M],
                                        .n = value[N],
                                        .k = value[K],
                                        .matrices = 1,
                                        .type = WG_INT8,
                                        .out_type = out,
                                        .b_transposed = true,
                                        .epilogue = epilogue,
                                        .residual = (wg_residual)value[RESIDUAL]},
                               .scale = ldexpf(1, -(int)value[SHIFT])};
    const bool is_described = wg_describe_gemm(&scaled->gemm, work, why);
    /* The sum is exact. An int8 must be the nearest to it, give or take what fp32 loses. */
    work->operands[WG_GEMM_C].tolerance =
        out == WG_INT8 ? 0.5 / INT8_MAX + wg_matmul_tolerance(WG_FP32, WG_FP32, 1, epilogue)
                       : wg_matmul_tolerance(out, out, 1, epilogue);
    return is_described;
}

static bool reference(const void *problem, const wg_inputs *inputs, int operand, wg_sample *samples,
                      size_t count) {
    (void)operand;
    const wg_scaled_gemm *scaled = problem;
    return wg_sample_gemm(&scaled->gemm, (double)scaled->scale, inputs, samples, count);
}

#if !WG_CUDA
const wg_variant wg_scaled_gemm_auto = {WG_STAND_IN("auto", WG_OURS, WG_WITHOUT_CUDA)};
#endif

static const wg_variant *const VARIANTS[] = {&wg_scaled_gemm_auto};

const wg_family wg_scaled_gemm_family = {
    .name = "scaled-gemm",
    .summary = "C[m, n] = scale A B^T, from int8",
    .axes = AXES,
    .axis_count = WG_COUNT(AXES),
    .problem_size = sizeof(wg_scaled_gemm),
    .describe = describe,
    .reference = reference,
    .variants = VARIANTS,
    .variant_count = WG_COUNT(VARIANTS),
};
