/* Result rows as a comparison sees them: a key, a status and a time. */
#ifndef WG_COMPARE_ROWS_H
#define WG_COMPARE_ROWS_H

#include "bench/analysis/schemas.h"

/* Start from zeros. */
typedef struct {
    wg_record *items;
    size_t count, capacity;
} wg_keyed_rows;

/* Sorts by key, and makes one row of those that share a key: not ok if any is not, and otherwise
 * their median time, with an interval that covers all of theirs. */
void wg_settle_timings(wg_keyed_rows *rows);
/* Orders by every part of the key but the mode, keeping a variant's rows together. */
int wg_order_but_mode(const wg_record *a, const wg_record *b);
int wg_order_keys(const wg_record *a, const wg_record *b);

#endif
