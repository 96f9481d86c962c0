/* The `adam` family: its cases, and the definitions of its outputs. */
#include <math.h>

#include "kernels/layers/definition.h"

enum { ROWS, DTYPE, SLOWNESS };

static const wg_axis AXES[] = {
    [ROWS] = {"rows", "weights, in rows of 256", WG_SIZE_AXIS},
    [DTYPE] = {"dtype", "the type of the gradients and of the weights' copy", WG_TYPE_AXIS},
    [SLOWNESS] = {"slowness", "the learning rate is 2 to minus this power", .max = 64},
};

static wg_sum define(const void *problem, wg_reader *from, int operand, int64_t index) {
    const wg_adam *adam = problem;
    const double raw = wg_read(from, WG_ADAM_GRADIENT, index);
    const double gradient = isfinite(raw) ? raw : 0;
    const double old_root = wg_read(from, WG_ADAM_SQRT_V, index);
    const double root = sqrt((double)WG_ADAM_BETA2 * old_root * old_root +
                             (1 - (double)WG_ADAM_BETA2) * gradient * gradient);
    if (operand == WG_ADAM_NEW_SQRT_V) {
        return wg_term(root);
    }
    const wg_sum mean = wg_plus(wg_term((double)WG_ADAM_BETA1 * wg_read(from, WG_ADAM_M, index)),
                                wg_term((1 - (double)WG_ADAM_BETA1) * gradient));
    if (operand == WG_ADAM_NEW_M) {
        return mean;
    }
    return wg_plus(wg_term(wg_read(from, WG_ADAM_MASTER, index)),
                   wg_times(mean, -(double)adam->rate / (root + (double)WG_ADAM_EPSILON)));
}

static bool describe(const wg_case *point, void *problem, wg_work *work, wg_reason *why) {
    static const char *const names[] = {"master", "mean", "root"};
    wg_adam *adam = problem;
    *adam = (wg_adam){.rows = (int)point->value[ROWS],
                      .type = (wg_dtype)point->value[DTYPE],
                      .rate = ldexpf(1, -(int)point->value[SLOWNESS])};
    wg_operand *operands = work->operands;
    operands[WG_ADAM_GRADIENT] = wg_reads("gradient", adam->type, adam->rows, WG_ADAM_COLUMNS);
    for (size_t i = 0; i < WG_COUNT(names); i++) {
        operands[WG_ADAM_MASTER + i] = wg_reads(names[i], WG_FP32, adam->rows, WG_ADAM_COLUMNS);
        operands[WG_ADAM_NEW_MASTER + i] =
            wg_writes(names[i], WG_FP32, adam->rows, WG_ADAM_COLUMNS, 1);
    }
    if (wg_dtype_size(adam->type) < sizeof(float)) {
        operands[WG_ADAM_WEIGHTS] =
            wg_writes("weights", adam->type, adam->rows, WG_ADAM_COLUMNS, 1);
    }
    return wg_check_layer_type(adam->type, false, why) &&
           wg_define(&adam->defined, define, work, why);
}

#if !WG_CUDA
const wg_variant wg_adam_auto = {WG_STAND_IN("auto", WG_OURS, WG_WITHOUT_CUDA)};
#endif

WG_LAYER_FAMILY(adam, wg_adam, "the optimiser's step");
