/* Columns that set no axis. Any of them might change the work, so one is ignored only where there
 * is evidence that it does not: it holds measurements or labels, or is empty. */
#ifndef WG_UNKNOWN_COLUMNS_H
#define WG_UNKNOWN_COLUMNS_H

#include "harness/plan/columns.h"

/* Whether it is one of our results' own columns, whatever its name may mean elsewhere. */
bool wg_is_result_column(const wg_table *table, size_t column);

/* Refuses a column that is not known, or names it in `notes`. */
bool wg_check_unknown_columns(const wg_columns *columns, const bool *is_known, wg_notes *notes,
                              wg_reason *why);

/* The column with one of these names in any spelling, or WG_NO_COLUMN. */
size_t wg_find_heading(const wg_table *table, const char *name);
bool wg_is_empty_column(const wg_table *table, size_t column);

#endif
