/* The `permute` family: its cases, and the definition of its output. */
#include "kernels/layers/definition.h"

enum { ROWS, DTYPE, SIZE, STRIDE = SIZE + WG_PERMUTE_RANK };

#define DIMENSION(i)                                                                               \
    [SIZE + (i)] = {"size" #i, "of a dimension of OUT", WG_SIZE_AXIS},                             \
            [STRIDE + (i)] = {"stride" #i, "of that dimension in X", WG_SIZE_AXIS}

static const wg_axis AXES[] = {
    [ROWS] = {"rows", "blocks, each of which is permuted", WG_SIZE_AXIS},
    [DTYPE] = {"dtype", "the type of both arrays", WG_TYPE_AXIS},
    DIMENSION(0),
    DIMENSION(1),
    DIMENSION(2),
    DIMENSION(3),
    DIMENSION(4),
    DIMENSION(5),
};

static wg_sum define(const void *problem, wg_reader *from, int operand, int64_t index) {
    (void)operand;
    const wg_permute_shape *shape = &((const wg_permute *)problem)->shape;
    int64_t source = index - index % shape->columns;
    for (int i = WG_PERMUTE_RANK - 1; i >= 0; i--) {
        source += index % shape->sizes[i] * shape->strides[i];
        index /= shape->sizes[i];
    }
    return wg_term(wg_read(from, WG_PERMUTE_X, source));
}

static bool describe(const wg_case *point, void *problem, wg_work *work, wg_reason *why) {
    const int64_t *value = point->value;
    wg_permute *permute = problem;
    wg_permute_shape *shape = &permute->shape;
    *permute =
        (wg_permute){.shape.columns = 1, .rows = (int)value[ROWS], .type = (wg_dtype)value[DTYPE]};
    double last = 0;
    for (int i = 0; i < WG_PERMUTE_RANK; i++) {
        if (!wg_fits_index("twice a block", 2, shape->columns, value[SIZE + i], why)) {
            return false;
        }
        shape->sizes[i] = (int)value[SIZE + i];
        shape->strides[i] = (int)value[STRIDE + i];
        shape->columns *= shape->sizes[i];
        last += (double)(shape->sizes[i] - 1) * shape->strides[i];
    }
    if (last != shape->columns - 1) {
        return wg_refuse(why, "the strides are not those of a packed block");
    }
    work->operands[WG_PERMUTE_X] = wg_reads("X", permute->type, permute->rows, shape->columns);
    work->operands[WG_PERMUTE_OUT] =
        wg_writes("out", permute->type, permute->rows, shape->columns, 0);
    return wg_check_layer_type(permute->type, true, why) &&
           wg_define(&permute->defined, define, work, why);
}

#if !WG_CUDA
const wg_variant wg_permute_auto = {WG_STAND_IN("auto", WG_OURS, WG_WITHOUT_CUDA)};
#endif

WG_LAYER_FAMILY(permute, wg_permute, "a copy with the dimensions in another order");
