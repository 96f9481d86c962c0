/* A table beside a family's results, such as the layers of each pass. Workers add rows to a
 * temporary file that they inherit, and the supervisor keeps the run folder's copy up to date.
 *
 * Rows come in entries, one for each thing measured. An entry replaces any earlier one of its key,
 * so what is measured again, after a lost worker or on resuming, is still in the table once. */
#ifndef WG_RESULTS_SIDE_TABLE_H
#define WG_RESULTS_SIDE_TABLE_H

#include "harness/results/folder.h"
#include "harness/table/csv.h"
#include "harness/table/writer.h"

typedef struct {
    const char *name;      /* of its file */
    const char *after_key; /* the columns before this one are an entry's key */
    bool is_read_back;     /* so it is kept without a run folder too */
    struct wg_side_table_state *state;
} wg_side_table;

/* `folder` may be NULL. With `resumes`, the table starts with the folder's file; without, it is
 * refused if there is one. Close the side table even if this refuses. */
bool wg_open_side_table(wg_side_table *side_table, const wg_folder_entry *folder, bool resumes,
                        wg_reason *why);
void wg_close_side_table(wg_side_table *side_table);

/* In the worker. Unless the side table is open, the row is thrown away. */
void wg_add_to_side_table(const wg_side_table *side_table, const wg_cells *row, bool begins_entry);

/* In the supervisor: takes in the workers' rows, and writes them to `folder`, if not NULL. */
bool wg_update_side_table(const wg_side_table *side_table, const wg_folder_entry *folder,
                          wg_reason *why);
wg_table *wg_read_side_table(const wg_side_table *side_table, wg_reason *why);

#endif
