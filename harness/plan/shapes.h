/* Cases from a user's file: a case a row, an axis a column, and an optional `name`. */
#ifndef WG_SHAPES_H
#define WG_SHAPES_H

#include "harness/plan/columns.h"

typedef struct {
    wg_table *table; /* the caller frees it, after a refusal too */
    wg_columns columns;
    wg_notes notes;
} wg_shapes;

typedef struct {
    const char **items; /* one a case, pointing into the table; NULL without a `name` column */
    size_t capacity;
} wg_case_names;

/* May take the text's bytes, leaving NULL. */
bool wg_read_shapes(const wg_family *family, wg_text *text, wg_shapes *shapes, wg_reason *why);

/* The axis flags fill in absent columns, and a list among them multiplies each row. Free the cases
 * and the names' items, even if it refuses. */
bool wg_expand_shapes(const wg_shapes *shapes, const wg_axis_flags *flags, wg_cases *cases,
                      wg_case_names *names, wg_reason *why);

#endif
