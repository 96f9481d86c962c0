/* The `gate` family: its cases, and the definitions of its outputs. */
#include <math.h>

#include "kernels/layers/definition.h"

enum { BACKWARD, BATCH, ROWS, COLUMNS, GATE_ROWS, GATE_COLUMNS, SIGMOID, DTYPE };

static const wg_axis AXES[] = {
    [BACKWARD] = {"backward", "1 gives the gradients", .max = 1},
    [BATCH] = {"batch", "items", WG_SIZE_AXIS},
    [ROWS] = {"rows", "pixels or tokens of an item", WG_SIZE_AXIS},
    [COLUMNS] = {"columns", "channels", WG_SIZE_AXIS},
    [GATE_ROWS] = {"gate_rows", "the rows, or 1", WG_SIZE_AXIS, .follows = "rows"},
    [GATE_COLUMNS] = {"gate_columns", "the columns, or 1", WG_SIZE_AXIS, .follows = "columns"},
    [SIGMOID] = {"sigmoid", "1 takes the gate's sigmoid", .max = 1},
    [DTYPE] = {"dtype", "the type of every array", WG_TYPE_AXIS},
};

static wg_sum define(const void *problem, wg_reader *from, int operand, int64_t index) {
    const wg_gate *gate = problem;
    const int64_t row = index / gate->columns;
    const int64_t at = (gate->gate_rows > 1 ? row : row / gate->rows) * gate->gate_columns +
                       index % gate->gate_columns;
    const double z = wg_read(from, WG_GATE_G, at);
    const double factor = gate->has_sigmoid ? 1 / (1 + exp(-z)) : z;
    if (operand == WG_GATE_OUT) {
        return wg_term(wg_read(from, gate->backward ? WG_GATE_DY : WG_GATE_X, index) * factor);
    }
    const double product = wg_read(from, WG_GATE_DY, index) * wg_read(from, WG_GATE_X, index);
    return (wg_sum){product * (gate->has_sigmoid ? factor * (1 - factor) : 1), product * product};
}

static bool describe(const wg_case *point, void *problem, wg_work *work, wg_reason *why) {
    const int64_t *value = point->value;
    wg_gate *gate = problem;
    *gate = (wg_gate){.batch = (int)value[BATCH],
                      .rows = (int)value[ROWS],
                      .columns = (int)value[COLUMNS],
                      .gate_rows = (int)value[GATE_ROWS],
                      .gate_columns = (int)value[GATE_COLUMNS],
                      .has_sigmoid = value[SIGMOID] != 0,
                      .backward = value[BACKWARD] != 0,
                      .type = (wg_dtype)value[DTYPE]};
    if ((gate->gate_rows != 1 && gate->gate_rows != gate->rows) ||
        (gate->gate_columns != 1 && gate->gate_columns != gate->columns)) {
        return wg_refuse(why, "a gate has all the rows or one, and all the columns or one");
    }
    const int64_t rows = value[BATCH] * value[ROWS];
    wg_operand *operands = work->operands;
    operands[WG_GATE_X] = wg_reads("X", gate->type, rows, gate->columns);
    operands[WG_GATE_G] =
        wg_reads("G", gate->type, value[BATCH] * gate->gate_rows, gate->gate_columns);
    operands[WG_GATE_OUT] = wg_writes("out", gate->type, rows, gate->columns, 1);
    if (gate->backward) {
        operands[WG_GATE_DY] = wg_reads("DY", gate->type, rows, gate->columns);
        operands[WG_GATE_DG] = wg_writes("DG", gate->type, rows, gate->columns, 1);
    }
    return wg_check_layer_type(gate->type, false, why) &&
           wg_fits_index("batch * rows", gate->batch, gate->rows, 1, why) &&
           wg_define(&gate->defined, define, work, why);
}

#if !WG_CUDA
const wg_variant wg_gate_auto = {WG_STAND_IN("auto", WG_OURS, WG_WITHOUT_CUDA)};
#endif

WG_LAYER_FAMILY(gate, wg_gate, "the product of two activations");
