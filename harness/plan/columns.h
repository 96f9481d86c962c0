/* Which column of a shapes file sets which axis. */
#ifndef WG_COLUMNS_H
#define WG_COLUMNS_H

#include "harness/plan/cases.h"
#include "harness/table/csv.h"

enum { WG_MAX_HEADINGS = 2 * WG_MAX_AXES + 2 };

typedef struct {
    size_t name; /* or WG_NO_COLUMN */
    size_t of_axis[WG_MAX_AXES];
    wg_axis_set axes; /* those that have a column */
} wg_columns;

/* "name", the axes and their shorthands, ending with NULL. */
void wg_list_headings(const wg_family *family, const char *headings[WG_MAX_HEADINGS]);

/* Other columns are passed over with a note, unless they seem meant for an axis. */
bool wg_map_columns(const wg_family *family, const wg_table *table, wg_columns *columns,
                    wg_notes *notes, wg_reason *why);

#endif
