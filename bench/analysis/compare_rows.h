/* Result rows as a comparison sees them: a key, a status and a time. */
#ifndef WG_COMPARE_ROWS_H
#define WG_COMPARE_ROWS_H

#include "harness/table/csv.h"

/* What a missing column of conditions means. */
#define WG_USUAL_CACHE "cold"
#define WG_USUAL_MODE "burst"
#define WG_USUAL_DATA "random"

typedef struct {
    /* The key. `axes` is spelt one way whatever the file's columns were: "m=5 n=8 ...". */
    const char *family, *variant, *cache, *data, *mode;
    char *axes;

    const char *name, *status, *note, *config;
    bool is_ok, is_vendors;
    double time_us, low_us, high_us, spread_pct; /* NaN where unknown */
} wg_keyed_row;

/* Start from zeros. */
typedef struct {
    wg_keyed_row *items;
    size_t count, capacity;
} wg_keyed_rows;

/* Whether a table is meant to hold timed cases, unlike a run folder's other tables. */
bool wg_holds_timings(const wg_table *table);
/* Appends a table's rows, which borrow its texts, or refuses with the line at fault. */
bool wg_add_timings(wg_keyed_rows *rows, const wg_table *table, wg_reason *why);
/* Sorts by key, and makes one row of those that share a key: not ok if any is not, and otherwise
 * their median time, with an interval that covers all of theirs. */
void wg_settle_timings(wg_keyed_rows *rows);
void wg_timings_free(wg_keyed_rows *rows);

/* As strcmp, but a longer number comes later, so that a sweep keeps its order. */
int wg_order_naturally(const char *a, const char *b);
/* Orders by every part of the key but the mode, keeping a variant's rows together. */
int wg_order_but_mode(const wg_keyed_row *a, const wg_keyed_row *b);
int wg_order_keys(const wg_keyed_row *a, const wg_keyed_row *b);

#endif
