/* The `norm` family: its cases, and the definitions of its outputs. */
#include <math.h>

#include "kernels/layers/definition.h"

enum { OP, ROWS, COLUMNS, DTYPE, RMS, RESIDUAL };

static const char *const OPS[] = {"apply", "keep", "gradient", "loss", NULL};

static const wg_axis AXES[] = {
    [OP] = {"op", "what to compute", .choices = OPS},
    [ROWS] = {"rows", "tokens, of all items", WG_SIZE_AXIS},
    [COLUMNS] = {"columns", "channels", WG_SIZE_AXIS},
    [DTYPE] = {"dtype", "the type of all but the moments", WG_TYPE_AXIS},
    [RMS] = {"rms", "1 leaves out the mean and the bias", .max = 1},
    [RESIDUAL] = {"residual", "1 adds an array to the gradient", .max = 1},
};

/* Over the root of the rows, this keeps the gradients of weights, which are sums of that many
 * random terms, within fp16's range at any batch. */
static const double LOSS_SCALE = 4;

static wg_sum normalised(const wg_norm *norm, const wg_reader *from, int64_t row, int64_t index) {
    return wg_term((wg_read(from, WG_NORM_X, index) - wg_read(from, WG_NORM_MOMENTS, row)) *
                   wg_read(from, WG_NORM_MOMENTS, norm->rows + row));
}

static wg_sum weighted(const wg_norm *norm, const wg_reader *from, int64_t index) {
    return wg_term(wg_read(from, WG_NORM_DY, index) *
                   wg_read(from, WG_NORM_GAIN, index % norm->columns));
}

/* Leaves in the memo the sums along a row that the operation needs. */
static void study_row(const wg_norm *norm, wg_reader *from, int64_t row) {
    if (from->memo_row == row) {
        return;
    }
    wg_sum first = {0}, second = {0};
    double largest = -HUGE_VAL;
    for (int64_t index = row * norm->columns; index < (row + 1) * norm->columns; index++) {
        const double x = wg_read(from, WG_NORM_X, index);
        if (norm->op == WG_ROWS_GRADIENT) {
            const wg_sum term = weighted(norm, from, index);
            first = wg_plus(first, term);
            second = wg_plus(second, wg_times(term, normalised(norm, from, row, index).value));
        } else if (norm->op == WG_ROWS_LOSS) {
            const double next = fmax(largest, x);
            second.value = second.value * exp(largest - next) + exp(x - next);
            largest = next;
        } else {
            first = wg_plus(first, wg_term(x));
        }
    }
    from->memo_row = row;
    from->memo[0] = norm->op == WG_ROWS_LOSS ? wg_term(largest + log(second.value)) : first;
    from->memo[1] = second;
}

static wg_sum apply(const wg_norm *norm, const wg_reader *from, int64_t index) {
    const int64_t column = index % norm->columns;
    const wg_sum mean = wg_moment(from->memo[0], norm->columns, norm->centred, 0);
    const wg_sum rstd = wg_moment(from->memo[0], norm->columns, norm->centred, 1);
    const wg_sum centred = wg_plus(wg_term(wg_read(from, WG_NORM_X, index)), wg_times(mean, -1));
    const wg_sum y = wg_times((wg_sum){centred.value * rstd.value, centred.squares * rstd.squares},
                              wg_read(from, WG_NORM_GAIN, column));
    return norm->centred ? wg_plus(y, wg_term(wg_read(from, WG_NORM_BIAS, column))) : y;
}

static wg_sum gradient(const wg_norm *norm, const wg_reader *from, int64_t row, int64_t index) {
    const wg_sum shared =
        wg_plus(wg_times(from->memo[0], norm->centred),
                wg_times(from->memo[1], normalised(norm, from, row, index).value));
    const wg_sum dx =
        wg_times(wg_plus(weighted(norm, from, index), wg_times(shared, -1.0 / norm->columns)),
                 wg_read(from, WG_NORM_MOMENTS, norm->rows + row));
    return norm->adds ? wg_plus(dx, wg_term(wg_read(from, WG_NORM_RESIDUAL, index))) : dx;
}

static wg_sum loss(const wg_norm *norm, const wg_reader *from, int operand, int64_t row,
                   int64_t index) {
    const int64_t label = row * norm->columns + row * WG_LABEL_STEP % norm->columns;
    if (operand == WG_NORM_MOMENTS) {
        const wg_sum entropy = wg_plus(from->memo[0], wg_term(-wg_read(from, WG_NORM_X, label)));
        return (wg_sum){entropy.value, entropy.squares + 1}; /* a logarithm's error is absolute */
    }
    const wg_sum probability = wg_term(exp(wg_read(from, WG_NORM_X, index) - from->memo[0].value));
    return wg_times(wg_plus(probability, wg_term(index == label ? -1 : 0)),
                    (double)norm->loss_scale);
}

static wg_sum define(const void *problem, wg_reader *from, int operand, int64_t index) {
    const wg_norm *norm = problem;
    const int64_t row = operand == WG_NORM_MOMENTS ? index % norm->rows : index / norm->columns;
    study_row(norm, from, row);
    if (norm->op == WG_ROWS_LOSS) {
        return loss(norm, from, operand, row, index);
    }
    if (operand == WG_NORM_MOMENTS) {
        return wg_moment(from->memo[0], norm->columns, norm->centred, index / norm->rows);
    }
    return norm->op == WG_ROWS_GRADIENT ? gradient(norm, from, row, index)
                                        : apply(norm, from, index);
}

static void list_operands(const wg_norm *norm, wg_operand *operands) {
    const int rows = norm->rows, columns = norm->columns;
    operands[WG_NORM_X] = wg_reads("X", norm->type, rows, columns);
    operands[WG_NORM_OUT] = wg_writes("out", norm->type, rows, columns, columns);
    if (norm->op == WG_ROWS_LOSS) {
        operands[WG_NORM_MOMENTS] = wg_writes("loss", WG_FP32, 1, rows, columns);
        return;
    }
    operands[WG_NORM_GAIN] = wg_reads("gain", norm->type, 1, columns);
    if (norm->op == WG_ROWS_GRADIENT) {
        operands[WG_NORM_MOMENTS] = wg_reads("moments", WG_FP32, 2, rows);
        operands[WG_NORM_DY] = wg_reads("DY", norm->type, rows, columns);
    } else if (norm->centred) {
        operands[WG_NORM_BIAS] = wg_reads("bias", norm->type, 1, columns);
    }
    if (norm->op == WG_ROWS_TRAIN) {
        operands[WG_NORM_MOMENTS] = wg_writes("moments", WG_FP32, 2, rows, columns);
    }
    if (norm->adds) {
        operands[WG_NORM_RESIDUAL] = wg_reads("residual", norm->type, rows, columns);
    }
}

static bool describe(const wg_case *point, void *problem, wg_work *work, wg_reason *why) {
    const int64_t *value = point->value;
    wg_norm *norm = problem;
    *norm = (wg_norm){.op = (wg_norm_op)value[OP],
                      .rows = (int)value[ROWS],
                      .columns = (int)value[COLUMNS],
                      .type = (wg_dtype)value[DTYPE],
                      .centred = value[RMS] == 0,
                      .adds = value[RESIDUAL] != 0,
                      .loss_scale = (float)(LOSS_SCALE / sqrt((double)value[ROWS]))};
    if (norm->adds && norm->op != WG_ROWS_GRADIENT) {
        return wg_refuse(why, "only op gradient takes a residual");
    }
    list_operands(norm, work->operands);
    return wg_check_layer_type(norm->type, false, why) &&
           wg_define(&norm->defined, define, work, why);
}

#if !WG_CUDA
const wg_variant wg_norm_auto = {WG_STAND_IN("auto", WG_OURS, WG_WITHOUT_CUDA)};
#endif

WG_LAYER_FAMILY(norm, wg_norm, "layer and RMS normalisation, and the loss");
