/* The `join` family: its cases, and the definition of its output. */
#include "kernels/layers/definition.h"

enum { BATCH, ROWS, OUT_ROWS, FIRST_ROW, OFFSET, COLUMNS, RESIDUAL, DTYPE, WIDTH };
enum { WIDEST = 1 << 28 };

static const wg_axis AXES[] = {
    [BATCH] = {"batch", "items", WG_SIZE_AXIS},
    [ROWS] = {"rows", "of an item in each piece", WG_SIZE_AXIS},
    [OUT_ROWS] = {"out_rows", "of an item in the result", WG_SIZE_AXIS, .follows = "rows"},
    [WIDTH] = {"c0", "the first piece's columns", .min = 1, .max = WIDEST, .initial = 1},
    [WIDTH + 1] = {"c1", "the second's, if there is one", .max = WIDEST},
    [WIDTH + 2] = {"c2", "the third's", .max = WIDEST},
    [WIDTH + 3] = {"c3", "the fourth's", .max = WIDEST},
    [FIRST_ROW] = {"first_row", "the first row taken", .min = -WIDEST, .max = WIDEST},
    [OFFSET] = {"offset", "the first column taken", .min = -WIDEST, .max = WIDEST},
    [COLUMNS] = {"columns", "of the result", .min = 1, .max = WIDEST, .initial = 1},
    [RESIDUAL] = {"residual", "1 adds an array", .max = 1},
    [DTYPE] = {"dtype", "the type of every array", WG_TYPE_AXIS},
};

static wg_sum define(const void *problem, wg_reader *from, int operand, int64_t index) {
    (void)operand;
    const wg_join *join = problem;
    const int64_t item = index / join->columns / join->out_rows;
    const int64_t row = index / join->columns % join->out_rows + join->first_row;
    int64_t column = index % join->columns + join->offset;
    wg_sum sum = wg_term(join->adds ? wg_read(from, WG_JOIN_RESIDUAL, index) : 0);
    for (int piece = 0; piece < WG_JOIN_PIECES && row >= 0 && row < join->rows; piece++) {
        const int width = join->widths[piece];
        if (column >= 0 && column < width) {
            const int64_t at = (item * join->rows + row) * width + column;
            sum = wg_plus(sum, wg_term(wg_read(from, piece, at)));
        }
        column -= width;
    }
    return sum;
}

static bool describe(const wg_case *point, void *problem, wg_work *work, wg_reason *why) {
    const int64_t *value = point->value;
    wg_join *join = problem;
    *join = (wg_join){.batch = (int)value[BATCH],
                      .rows = (int)value[ROWS],
                      .out_rows = (int)value[OUT_ROWS],
                      .first_row = (int)value[FIRST_ROW],
                      .offset = (int)value[OFFSET],
                      .columns = (int)value[COLUMNS],
                      .adds = value[RESIDUAL] != 0,
                      .type = (wg_dtype)value[DTYPE]};
    const int64_t out_rows = value[BATCH] * value[OUT_ROWS];
    for (int piece = 0; piece < WG_JOIN_PIECES; piece++) {
        join->widths[piece] = (int)value[WIDTH + piece];
        if (join->widths[piece] > 0) {
            work->operands[piece] =
                wg_reads("a piece", join->type, value[BATCH] * value[ROWS], join->widths[piece]);
        }
    }
    work->operands[WG_JOIN_OUT] = wg_writes("out", join->type, out_rows, join->columns, join->adds);
    if (join->adds) {
        work->operands[WG_JOIN_RESIDUAL] =
            wg_reads("residual", join->type, out_rows, join->columns);
    }
    if (!wg_check_layer_type(join->type, true, why) ||
        !wg_fits_index("batch * out_rows", join->batch, join->out_rows, 1, why) ||
        !wg_define(&join->defined, define, work, why)) {
        return false;
    }
    /* A slice reads no more than it writes. */
    const double written = (double)out_rows * join->columns * (double)wg_dtype_size(join->type);
    const double most = (2 + join->adds) * written;
    work->bytes = most < work->bytes ? most : work->bytes;
    return true;
}

#if !WG_CUDA
const wg_variant wg_join_auto = {WG_STAND_IN("auto", WG_OURS, WG_WITHOUT_CUDA)};
#endif

WG_LAYER_FAMILY(join, wg_join, "concatenation, slices and padding");
