/* The one reader of users' tables: shapes, layer tables, arrivals and prices. It decides which
 * column sets which axis, and refuses a column that it cannot read and that may change the work. */
#ifndef WG_COLUMNS_H
#define WG_COLUMNS_H

#include "harness/plan/cases.h"
#include "harness/table/sheet.h"

enum { WG_MAX_TABLE_AXES = 64, WG_MAX_OWN_COLUMNS = 8, WG_MAX_SYNONYMS = 96 };

typedef struct {
    size_t column;
    wg_axis_set axes;
    const wg_synonym *synonym; /* NULL under an axis's own name or shorthand */
} wg_axis_column;

/* Set the first three members, and leave the others zero. */
typedef struct {
    const wg_family *family; /* only its axes and synonyms are used */
    /* Headings that the caller reads itself, ending with NULL. Each may be several names. */
    const char *const *own_names;
    /* A record of events has any number of other columns. These are then refused only where they
     * hold numbers and an axis has no column. */
    bool is_record;

    const wg_table *table;
    size_t own[WG_MAX_OWN_COLUMNS]; /* for each of `own_names`, or WG_NO_COLUMN */
    wg_axis_set axes;               /* those that have a column */
    wg_axis_column read[WG_MAX_TABLE_AXES + WG_MAX_SYNONYMS];
    size_t read_count;
} wg_columns;

/* Returns a table that the caller frees, or NULL. Columns that it ignores are named in `notes`. It
 * may take the text's bytes. `max_rows` may be 0, for no limit. */
wg_table *wg_read_columns(wg_text *text, size_t max_rows, wg_columns *columns, wg_notes *notes,
                          wg_reason *why);

/* Its first and last steps, for a caller that may make the table in another way. */
wg_header wg_find_columns(const wg_text *text, const wg_columns *columns);
bool wg_map_columns(const wg_table *table, wg_columns *columns, wg_notes *notes, wg_reason *why);

/* Sets values[axis] for each axis that has a column. An empty cell is refused, or sets nothing. */
bool wg_read_axes(const wg_columns *columns, size_t row, bool allows_empty, int64_t *values,
                  wg_reason *why);

/* Refuses with "SOURCE:LINE: column N (HEADING): cause". */
bool wg_refuse_cell(const wg_table *table, size_t row, size_t column, const char *cause,
                    wg_reason *why);

/* The axes whose names are listed, separated by commas. */
wg_axis_set wg_listed_axes(const wg_family *family, const char *names);

#endif
