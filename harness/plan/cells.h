/* One value of an axis, as spreadsheets and frameworks spell it: `4,096`, `4096.0`, `torch.half`.
 */
#ifndef WG_CELLS_H
#define WG_CELLS_H

#include "harness/plan/values.h"

/* `separator` is the file's: where it is a comma, the decimal mark is a point. */
bool wg_parse_cell(const wg_axis *axis, const char *cell, char separator, int64_t *value,
                   wg_reason *why);

#endif
