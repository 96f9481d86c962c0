/* The `group_norm` family: its cases, and the definitions of its outputs. */
#include "kernels/layers/definition.h"

enum { OP, BATCH, ROWS, COLUMNS, GROUPS, DTYPE };

static const char *const OPS[] = {"apply", "moments", "sums", "gradient", "mean", "total", NULL};

static const wg_axis AXES[] = {
    [OP] = {"op", "what to compute", .choices = OPS},
    [BATCH] = {"batch", "items", WG_SIZE_AXIS},
    [ROWS] = {"rows", "pixels or tokens of an item", WG_SIZE_AXIS},
    [COLUMNS] = {"columns", "channels", WG_SIZE_AXIS},
    [GROUPS] = {"groups", "must divide the columns", WG_SIZE_AXIS, .follows = "columns"},
    [DTYPE] = {"dtype", "the type of all but the moments and the sums", WG_TYPE_AXIS},
};

static int64_t all_groups(const wg_group_norm *norm) {
    return (int64_t)norm->batch * norm->groups;
}

static int64_t group_width(const wg_group_norm *norm) {
    return norm->columns / norm->groups;
}

/* The first or the second figure of an element's group. */
static double read_group(const wg_group_norm *norm, const wg_reader *from, int operand, int which,
                         int64_t index) {
    const int64_t item = index / norm->columns / norm->rows;
    const int64_t group = item * norm->groups + index % norm->columns / group_width(norm);
    return wg_read(from, operand, which * all_groups(norm) + group);
}

static double normalised(const wg_group_norm *norm, const wg_reader *from, int64_t index) {
    return (wg_read(from, WG_GROUP_X, index) - read_group(norm, from, WG_GROUP_MOMENTS, 0, index)) *
           read_group(norm, from, WG_GROUP_MOMENTS, 1, index);
}

static double gain_at(const wg_group_norm *norm, const wg_reader *from, int64_t index) {
    return wg_read(from, WG_GROUP_GAIN, index % norm->columns);
}

/* Of X or, for op sums, of DY times the gain, and if `is_scaled` the normalised X too. */
static wg_sum sum_group(const wg_group_norm *norm, const wg_reader *from, int64_t group,
                        bool is_scaled) {
    const int64_t width = group_width(norm);
    const int64_t first =
        group / norm->groups * norm->rows * norm->columns + group % norm->groups * width;
    wg_sum sum = {0};
    for (int64_t i = 0; i < norm->rows * width; i++) {
        const int64_t index = first + i / width * norm->columns + i % width;
        const double term = norm->op == WG_GROUP_OP_SUMS
                                ? wg_read(from, WG_GROUP_DY, index) * gain_at(norm, from, index)
                                : wg_read(from, WG_GROUP_X, index);
        sum = wg_plus(sum, wg_term(is_scaled ? term * normalised(norm, from, index) : term));
    }
    return sum;
}

static wg_sum sum_column(const wg_group_norm *norm, const wg_reader *from, int64_t column,
                         bool is_scaled) {
    wg_sum sum = {0};
    for (int64_t row = 0; row < (int64_t)norm->batch * norm->rows; row++) {
        const int64_t index = row * norm->columns + column;
        const double dy = wg_read(from, WG_GROUP_DY, index);
        sum = wg_plus(sum, wg_term(is_scaled ? dy * normalised(norm, from, index) : dy));
    }
    return sum;
}

static wg_sum gradient(const wg_group_norm *norm, const wg_reader *from, int64_t index) {
    const wg_sum shared = wg_plus(
        wg_term(read_group(norm, from, WG_GROUP_SUMS, 0, index)),
        wg_term(read_group(norm, from, WG_GROUP_SUMS, 1, index) * normalised(norm, from, index)));
    const wg_sum own = wg_term(wg_read(from, WG_GROUP_DY, index) * gain_at(norm, from, index));
    const double count = (double)(norm->rows * group_width(norm));
    return wg_times(wg_plus(own, wg_times(shared, -1 / count)),
                    read_group(norm, from, WG_GROUP_MOMENTS, 1, index));
}

static wg_sum define(const void *problem, wg_reader *from, int operand, int64_t index) {
    const wg_group_norm *norm = problem;
    const int64_t group = index % all_groups(norm), which = index / all_groups(norm);
    switch (norm->op) {
    case WG_GROUP_OP_APPLY:
        return wg_plus(wg_term(normalised(norm, from, index) * gain_at(norm, from, index)),
                       wg_term(wg_read(from, WG_GROUP_BIAS, index % norm->columns)));
    case WG_GROUP_OP_MOMENTS:
        return wg_moment(sum_group(norm, from, group, false), norm->rows * group_width(norm), true,
                         which);
    case WG_GROUP_OP_SUMS:
        return operand == WG_GROUP_SUMS ? sum_group(norm, from, group, which == 1)
                                        : sum_column(norm, from, index, operand == WG_GROUP_DGAIN);
    case WG_GROUP_OP_GRADIENT:
        return gradient(norm, from, index);
    default:
        return wg_times(sum_group(norm, from, group, false), (double)norm->factor);
    }
}

static void list_operands(const wg_group_norm *norm, wg_operand *operands) {
    const wg_dtype type = norm->type;
    const int64_t rows = (int64_t)norm->batch * norm->rows, columns = norm->columns;
    const int64_t terms = norm->rows * group_width(norm);
    operands[WG_GROUP_X] = wg_reads("X", type, rows, columns);
    if (norm->op >= WG_GROUP_OP_MEAN) {
        operands[WG_GROUP_OUT] = wg_writes("pooled", type, norm->batch, columns, terms);
        return;
    }
    if (norm->op == WG_GROUP_OP_MOMENTS) {
        operands[WG_GROUP_MOMENTS] = wg_writes("moments", WG_FP32, 2, all_groups(norm), terms);
        return;
    }
    operands[WG_GROUP_MOMENTS] = wg_reads("moments", WG_FP32, 2, all_groups(norm));
    operands[WG_GROUP_GAIN] = wg_reads("gain", type, 1, columns);
    if (norm->op == WG_GROUP_OP_APPLY) {
        operands[WG_GROUP_BIAS] = wg_reads("bias", type, 1, columns);
        operands[WG_GROUP_OUT] = wg_writes("Y", type, rows, columns, 1);
        return;
    }
    operands[WG_GROUP_DY] = wg_reads("DY", type, rows, columns);
    if (norm->op == WG_GROUP_OP_SUMS) {
        operands[WG_GROUP_SUMS] = wg_writes("sums", WG_FP32, 2, all_groups(norm), terms);
        operands[WG_GROUP_DGAIN] = wg_writes("dgain", type, 1, columns, rows);
        operands[WG_GROUP_DBIAS] = wg_writes("dbias", type, 1, columns, rows);
    } else {
        operands[WG_GROUP_SUMS] = wg_reads("sums", WG_FP32, 2, all_groups(norm));
        operands[WG_GROUP_OUT] = wg_writes("DX", type, rows, columns, 1);
    }
}

static bool describe(const wg_case *point, void *problem, wg_work *work, wg_reason *why) {
    const int64_t *value = point->value;
    wg_group_norm *norm = problem;
    *norm = (wg_group_norm){.op = (wg_group_norm_op)value[OP],
                            .batch = (int)value[BATCH],
                            .rows = (int)value[ROWS],
                            .columns = (int)value[COLUMNS],
                            .groups = (int)value[GROUPS],
                            .type = (wg_dtype)value[DTYPE],
                            .factor = value[OP] == WG_GROUP_OP_MEAN ? 1 / (float)value[ROWS] : 1};
    if (norm->columns % norm->groups != 0 ||
        (norm->op >= WG_GROUP_OP_MEAN && norm->groups != norm->columns)) {
        return wg_refuse(why, "groups must divide the columns, and equal them in a pool");
    }
    list_operands(norm, work->operands);
    return wg_check_layer_type(norm->type, false, why) &&
           wg_fits_index("batch * rows", norm->batch, norm->rows, 1, why) &&
           wg_fits_index("2 * batch * columns", 2, norm->batch, norm->columns, why) &&
           wg_define(&norm->defined, define, work, why);
}

#if !WG_CUDA
const wg_variant wg_group_norm_auto = {WG_STAND_IN("auto", WG_OURS, WG_WITHOUT_CUDA)};
#endif

WG_LAYER_FAMILY(group_norm, wg_group_norm, "group normalisation, and global pools");
