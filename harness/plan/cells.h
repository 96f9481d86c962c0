/* Values of axes, as spreadsheets and frameworks spell them: `4,096`, `4096.0`, `torch.half`. */
#ifndef WG_CELLS_H
#define WG_CELLS_H

#include "harness/plan/cases.h"

/* `separator` is the file's: where it is a comma, the decimal mark is a point. */
bool wg_parse_cell(const wg_axis *axis, const char *cell, char separator, int64_t *value,
                   wg_reason *why);

/* Sets values[axis] for some of `axes`, from one value for all, or one each: `(3, 5)`, `3x5`. */
bool wg_parse_tuple(const wg_axis *axes, wg_axis_set set, const char *cell, char separator,
                    int64_t *values, wg_reason *why);

/* Whether a cell is one of `values`, which are separated by commas. `0.0` is `0`. */
bool wg_cell_is_listed(const char *values, const char *cell);

#endif
