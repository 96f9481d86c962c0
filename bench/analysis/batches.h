/* Choosing a network's batch, as pure functions of the rows of model.csv. docs/model.md states the
 * rules. */
#ifndef WG_BATCHES_H
#define WG_BATCHES_H

#include "harness/measure/measure.h"
#include "harness/table/csv.h"

typedef struct {
    int64_t batch;
    wg_estimate time_us;
    double items_per_s, memory_bytes, optimiser_us; /* NaN where the row does not say */
    size_t row;
} wg_batch_point;

/* The timed rows that differ in nothing but the batch and the sweep, in ascending order of batch.
 */
typedef struct {
    size_t row; /* the first of them */
    wg_batch_point *points;
    size_t count;
    double device_bytes; /* NaN where unknown */
} wg_series;

typedef struct {
    wg_series *items;
    size_t count;
} wg_series_list;

/* Returns false, having nothing to free, if memory ran out. */
bool wg_find_series(const wg_table *rows, wg_series_list *list);
void wg_series_free(wg_series_list *list);

/* Whether two rows, of model.csv or layers.csv, agree in their variant, settings and axes but for
 * the batch and the columns in `except`, which spaces separate. */
bool wg_is_same_series(const wg_table *one, size_t row, const wg_table *other, size_t other_row,
                       const char *except);
/* A row's network, type, pass, and the axes that are off their defaults. */
const char *wg_name_series(const wg_table *table, size_t row, char text[WG_TEXT_SIZE]);
/* NULL if that batch was not timed. */
const wg_batch_point *wg_find_batch(const wg_series *series, int64_t batch);

/* Whether advice should come from this series: it is the given variant's or, given NULL, the
 * vendor's or one that the vendor has no equal of. */
bool wg_is_advised(const wg_table *rows, const wg_series_list *list, const wg_series *series,
                   const char *variant);

/* Zeros mean no limit, but for the device's memory. */
typedef struct {
    double max_latency_us, max_memory_bytes;
    int64_t max_batch, global_batch;
    /* What the user's framework holds at one batch. */
    int64_t calibration_batch;
    double calibration_bytes;
} wg_limits;

/* A point's memory as the framework would have it, if the limits calibrate it. */
double wg_calibrated_bytes(const wg_series *series, const wg_limits *limits,
                           const wg_batch_point *point);

/* The least batch with 90% of the best rate. */
const wg_batch_point *wg_find_knee(const wg_series *series);

/* These give NULL where there is no such batch among the points. */

/* The highest rate within the limits; of those within half a percent of it, the least batch. */
const wg_batch_point *wg_best_batch(const wg_series *series, const wg_limits *limits);
/* The highest rate of the others. */
const wg_batch_point *wg_runner_up(const wg_series *series, const wg_limits *limits);
/* The largest batch within the limits and 90% of the memory, rounded down to a multiple of 8. */
const wg_batch_point *wg_round_down(const wg_series *series, const wg_limits *limits);
/* The divisor of the global batch that fits the memory and gets through it soonest. */
const wg_batch_point *wg_best_split(const wg_series *series, const wg_limits *limits);
/* The time of the global batch in steps of this point's, with one update of the weights. */
double wg_split_us(const wg_batch_point *point, int64_t global_batch);

#endif
