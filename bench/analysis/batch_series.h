/* The rows of model.csv, grouped into series that differ only in the batch. */
#ifndef WG_BATCH_SERIES_H
#define WG_BATCH_SERIES_H

#include "bench/analysis/row_index.h"
#include "harness/base/words.h"
#include "harness/measure/measure.h"
#include "harness/table/csv.h"

typedef struct {
    int64_t batch;
    int64_t items; /* of a step: the batch times `accumulate` */
    wg_estimate time_us;
    double items_per_s, optimiser_us;
    /* Set by wg_estimate_memory: what a framework's process holds, and what it would hold besides
     * if it accumulated gradients. */
    double bytes, accumulation_bytes;
    size_t row;
} wg_batch_point;

typedef struct {
    size_t row; /* its first */
    wg_batch_point
        *points; /* the timed rows, by ascending batch; of two for one batch, the first */
    size_t count;
    double device_bytes; /* NaN where unknown */
} wg_batch_series;

typedef struct {
    const wg_table *rows;
    wg_batch_series *items; /* in the order of their first rows */
    size_t count;
    wg_row_index index; /* of the items */
    wg_batch_point *points;
} wg_series_list;

/* Returns false if memory ran out. Free the list either way. */
bool wg_find_series(const wg_table *rows, wg_series_list *list);
void wg_series_free(wg_series_list *list);

/* A hash of a row's variant, settings and axes but the batch, for model.csv or layers.csv.
 * `changes` replaces cells, as in "mode=sustained pad=1". */
uint64_t wg_series_key(const wg_table *table, size_t row, const char *changes);
/* The series that differs from this one by those changes, or NULL. */
const wg_batch_series *wg_find_related(const wg_series_list *list, const wg_batch_series *series,
                                       const char *changes);
/* NULL if that batch was not timed. */
const wg_batch_point *wg_find_batch(const wg_batch_series *series, int64_t batch);

/* A row's network, type and pass, and the axes that are off their defaults. */
const char *wg_name_series(const wg_table *table, size_t row, char text[WG_TEXT_SIZE]);
/* Whether a word is the row's network, type or pass, or one of its axes, as in "seq=512". */
bool wg_row_matches(const wg_table *table, size_t row, wg_span word);
/* An axis but the batch that changes a framework's memory and differs between two rows, or NULL. */
const char *wg_differing_axis(const wg_table *table, size_t row, size_t other);

/* Whether a row was measured only to back up the advice on others: sweeps `confirm` and `pad`. */
bool wg_is_follow_up_row(const wg_table *table, size_t row);
/* Whether advice comes from this series: it is no follow-up, and it is the given variant's or,
 * given NULL, the vendor's unless only ours sweeps the batch. */
bool wg_is_advised(const wg_series_list *list, const wg_batch_series *series, const char *variant);

#endif
