/* The `map` family: its cases, and the definitions of its outputs. */
#include <math.h>

#include "kernels/layers/definition.h"

enum { OP, ROWS, COLUMNS, DTYPE, FROM, AFFINE, ACT, RESIDUAL, SHIFT };
enum { FROM_SAME, MOST_SHIFT = 32 };

const char *const wg_affine_choices[] = {"none", "bias", "batch", "layer", "rms", NULL};
static const char *const OPS[] = {"apply", "moments", "sums", "gradient", NULL};
static const char *const SOURCES[] = {"same", "fp16", "int8", "int32", NULL};
static const wg_dtype SOURCE_TYPES[] = {WG_FP16, WG_FP16, WG_INT8, WG_INT32};

static const wg_axis AXES[] = {
    [OP] = {"op", "what to compute", .choices = OPS},
    [ROWS] = {"rows", "pixels or tokens, of all items", WG_SIZE_AXIS},
    [COLUMNS] = {"columns", "channels", WG_SIZE_AXIS},
    [DTYPE] = {"dtype", "the type of all but the moments", WG_TYPE_AXIS},
    [FROM] = {"from", "another type for X", .choices = SOURCES},
    [AFFINE] = {"affine", "a bias, or a normalisation", .choices = wg_affine_choices},
    [ACT] = {"act", "the activation", .choices = wg_epilogue_choices},
    [RESIDUAL] = {"residual", "an array to add", .choices = wg_residual_choices},
    [SHIFT] = {"shift", "X is divided by two to this power", .min = -MOST_SHIFT, .max = MOST_SHIFT},
};

/* Nearer than this to a ReLU's corner, fp32 may come down on the other side. */
static const double CORNER_DOUBT = 1e-6;
static const double RELU6_CEILING = 6;
static const double SLOPE_STEP = 1e-5;

/* ---- Definitions ---- */

static wg_sum normalised(const wg_map *map, const wg_reader *from, int64_t index) {
    const bool by_row = map->affine != WG_AFFINE_BATCH;
    const int64_t place = by_row ? index / map->columns : index % map->columns;
    const double centred = wg_read(from, WG_MAP_X, index) - wg_read(from, WG_MAP_MOMENTS, place);
    return wg_term(centred *
                   wg_read(from, WG_MAP_MOMENTS, place + (by_row ? map->rows : map->columns)));
}

static wg_sum argument(const wg_map *map, const wg_reader *from, int64_t index) {
    const int64_t column = index % map->columns;
    wg_sum z = map->affine == WG_AFFINE_BATCH
                   ? wg_times(normalised(map, from, index), wg_read(from, WG_MAP_GAIN, column))
                   : wg_term(wg_read(from, WG_MAP_X, index) * (double)map->factor);
    if (map->affine != WG_AFFINE_NONE) {
        z = wg_plus(z, wg_term(wg_read(from, WG_MAP_BIAS, column)));
    }
    if (map->residual == WG_RESIDUAL_BEFORE) {
        z = wg_plus(z, wg_term(wg_read(from, WG_MAP_RESIDUAL, index)));
    }
    return z;
}

static bool is_relu_like(wg_epilogue act) {
    return act == WG_EPILOGUE_RELU || act == WG_EPILOGUE_RELU6 || act == WG_EPILOGUE_LEAKY;
}

/* At a corner it is the derivative of the flatter side. */
static double slope(wg_epilogue act, double z) {
    if (act == WG_EPILOGUE_RELU6 && z >= RELU6_CEILING) {
        return 0;
    }
    if (is_relu_like(act)) {
        return z > 0 ? 1 : -wg_exact_activation(act, -1);
    }
    return (wg_exact_activation(act, z + SLOPE_STEP) - wg_exact_activation(act, z - SLOPE_STEP)) /
           (2 * SLOPE_STEP);
}

/* dz. Where its derivative is in doubt, its size grows until `operand` may have either. */
static wg_sum inner_gradient(const wg_map *map, const wg_reader *from, int operand, int64_t index) {
    const wg_sum dy = wg_term(wg_read(from, WG_MAP_DY, index));
    if (map->act == WG_EPILOGUE_NONE) {
        return dy;
    }
    const wg_sum z = argument(map, from, index);
    const double corner = fmin(fabs(z.value), fabs(z.value - RELU6_CEILING));
    const bool is_in_doubt = is_relu_like(map->act) && map->affine == WG_AFFINE_BATCH &&
                             corner < CORNER_DOUBT * sqrt(z.squares);
    const double growth = is_in_doubt ? 2 / map->defined.operands[operand].tolerance : 1;
    return (wg_sum){dy.value * slope(map->act, z.value), dy.squares * growth * growth};
}

static wg_sum apply(const wg_map *map, const wg_reader *from, int64_t index) {
    wg_sum y = argument(map, from, index);
    y.value = wg_exact_activation(map->act, y.value);
    return map->residual == WG_RESIDUAL_AFTER
               ? wg_plus(y, wg_term(wg_read(from, WG_MAP_RESIDUAL, index)))
               : y;
}

static wg_sum gradient(const wg_map *map, const wg_reader *from, int operand, int64_t index) {
    const wg_sum dz = inner_gradient(map, from, operand, index);
    if (map->affine != WG_AFFINE_BATCH || operand == WG_MAP_DRESIDUAL) {
        return dz;
    }
    const int64_t column = index % map->columns;
    const wg_sum shared =
        wg_plus(wg_term(wg_read(from, WG_MAP_DBIAS, column)),
                wg_times(normalised(map, from, index), wg_read(from, WG_MAP_DGAIN, column)));
    return wg_times(wg_plus(dz, wg_times(shared, -1.0 / map->rows)),
                    wg_read(from, WG_MAP_GAIN, column) *
                        wg_read(from, WG_MAP_MOMENTS, map->columns + column));
}

static wg_sum sum_column(const wg_map *map, const wg_reader *from, int operand, int64_t column) {
    wg_sum sum = {0};
    for (int64_t index = column; index < (int64_t)map->rows * map->columns; index += map->columns) {
        const wg_sum term = operand == WG_MAP_MOMENTS ? wg_term(wg_read(from, WG_MAP_X, index))
                                                      : inner_gradient(map, from, operand, index);
        sum = wg_plus(
            sum, wg_times(term, operand == WG_MAP_DGAIN ? normalised(map, from, index).value : 1));
    }
    return sum;
}

static wg_sum swiglu(const wg_map *map, const wg_reader *from, int64_t index) {
    const int64_t pair = map->op == WG_OP_APPLY ? index : index / 2;
    const double gate = wg_read(from, WG_MAP_X, 2 * pair);
    const double up = wg_read(from, WG_MAP_X, 2 * pair + 1);
    const wg_sum opened = {wg_exact_activation(map->act, gate), gate * gate};
    if (map->op == WG_OP_APPLY) {
        return wg_times(opened, up);
    }
    const wg_sum rate = index % 2 ? opened : (wg_sum){slope(map->act, gate) * up, up * up};
    return wg_times(rate, wg_read(from, WG_MAP_DY, pair));
}

static wg_sum define(const void *problem, wg_reader *from, int operand, int64_t index) {
    const wg_map *map = problem;
    if (map->act == WG_EPILOGUE_SWIGLU) {
        return swiglu(map, from, index);
    }
    switch (map->op) {
    case WG_OP_APPLY:
        return apply(map, from, index);
    case WG_OP_MOMENTS:
        return wg_moment(sum_column(map, from, operand, index % map->columns), map->rows, true,
                         index / map->columns);
    case WG_OP_SUMS:
        return sum_column(map, from, operand, index);
    default:
        return gradient(map, from, operand, index);
    }
}

/* ---- Cases ---- */

static bool check(const wg_map *map, wg_reason *why) {
    const bool applies = map->op == WG_OP_APPLY;
    const bool is_bare = map->affine == WG_AFFINE_NONE && map->residual == WG_RESIDUAL_NONE;
    const bool converts = map->x_type != map->type || map->factor != 1;
    if (converts && (!applies || map->affine > WG_AFFINE_BIAS)) {
        return wg_refuse(why, "only op apply, without a normalisation, converts or shifts");
    }
    if (map->x_type != map->type && map->type != WG_FP16 && map->type != WG_INT8) {
        return wg_refuse(why, "conversions lead to fp16 or int8");
    }
    if (map->affine > WG_AFFINE_BATCH && (map->op != WG_OP_SUMS || map->act != WG_EPILOGUE_NONE)) {
        return wg_refuse(why, "affine layer and rms go with op sums and no activation");
    }
    if (map->act == WG_EPILOGUE_SWIGLU && (!is_bare || converts || map->columns % 2 != 0 ||
                                           (!applies && map->op != WG_OP_GRADIENT))) {
        return wg_refuse(why, "swiglu takes an even number of columns, and nothing else");
    }
    return wg_check_layer_type(map->type, applies && map->act != WG_EPILOGUE_SWIGLU, why);
}

/* What the argument of the activation is made of. */
static void list_arguments(const wg_map *map, wg_operand *operands) {
    const bool needs_z = map->op == WG_OP_APPLY || map->act != WG_EPILOGUE_NONE;
    const bool normalises = map->affine >= WG_AFFINE_BATCH;
    if (needs_z || normalises) {
        operands[WG_MAP_X] = wg_reads("X", map->x_type, map->rows, map->columns);
    }
    if (normalises) {
        operands[WG_MAP_MOMENTS] = wg_reads(
            "moments", WG_FP32, 2, map->affine == WG_AFFINE_BATCH ? map->columns : map->rows);
    }
    if (map->affine == WG_AFFINE_BATCH) {
        operands[WG_MAP_GAIN] = wg_reads("gain", map->type, 1, map->columns);
    }
    if (map->affine == WG_AFFINE_BIAS || map->affine == WG_AFFINE_BATCH) {
        operands[WG_MAP_BIAS] = wg_reads("bias", map->type, 1, map->columns);
    }
    if (map->residual != WG_RESIDUAL_NONE) {
        operands[WG_MAP_RESIDUAL] = wg_reads("residual", map->type, map->rows, map->columns);
    }
}

static void list_backward(const wg_map *map, int64_t outputs, wg_operand *operands) {
    const wg_dtype type = map->type;
    operands[WG_MAP_DY] = wg_reads("DY", type, map->rows, outputs);
    if (map->op == WG_OP_SUMS) {
        if (map->affine != WG_AFFINE_RMS) {
            operands[WG_MAP_DBIAS] = wg_writes("dbias", type, 1, map->columns, map->rows);
        }
        if (map->affine >= WG_AFFINE_BATCH) {
            operands[WG_MAP_DGAIN] = wg_writes("dgain", type, 1, map->columns, map->rows);
        }
        return;
    }
    operands[WG_MAP_OUT] = wg_writes("DX", type, map->rows, map->columns, 1);
    if (map->affine == WG_AFFINE_BATCH) {
        operands[WG_MAP_DBIAS] = wg_reads("dbias", type, 1, map->columns);
        operands[WG_MAP_DGAIN] = wg_reads("dgain", type, 1, map->columns);
        if (map->residual == WG_RESIDUAL_BEFORE) {
            operands[WG_MAP_DRESIDUAL] = wg_writes("dresidual", type, map->rows, map->columns, 1);
        }
    }
}

static void list_operands(const wg_map *map, wg_operand *operands) {
    const int64_t outputs = map->act == WG_EPILOGUE_SWIGLU ? map->columns / 2 : map->columns;
    if (map->op == WG_OP_MOMENTS) {
        operands[WG_MAP_X] = wg_reads("X", map->type, map->rows, map->columns);
        operands[WG_MAP_MOMENTS] = wg_writes("moments", WG_FP32, 2, map->columns, map->rows);
        return;
    }
    list_arguments(map, operands);
    if (map->op == WG_OP_APPLY) {
        operands[WG_MAP_OUT] = wg_writes("Y", map->type, map->rows, outputs, 1);
    } else {
        list_backward(map, outputs, operands);
    }
}

static bool describe(const wg_case *point, void *problem, wg_work *work, wg_reason *why) {
    const int64_t *value = point->value;
    const wg_dtype type = (wg_dtype)value[DTYPE];
    wg_map *map = problem;
    *map = (wg_map){.op = (wg_map_op)value[OP],
                    .rows = (int)value[ROWS],
                    .columns = (int)value[COLUMNS],
                    .type = type,
                    .x_type = value[FROM] == FROM_SAME ? type : SOURCE_TYPES[value[FROM]],
                    .affine = (wg_affine)value[AFFINE],
                    .act = (wg_epilogue)value[ACT],
                    .residual = (wg_residual)value[RESIDUAL],
                    .factor = ldexpf(1, -(int)value[SHIFT])};
    list_operands(map, work->operands);
    return check(map, why) && wg_define(&map->defined, define, work, why);
}

#if !WG_CUDA
const wg_variant wg_map_auto = {WG_STAND_IN("auto", WG_OURS, WG_WITHOUT_CUDA)};
#endif

WG_LAYER_FAMILY(map, wg_map, "bias, batch normalisation, activation and residual");
