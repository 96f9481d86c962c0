/* How a metric changed between two rows, and how much of that may be noise. Changes are logarithms
 * of ratios, so that worse and better weigh alike, and independent errors add in squares. */
#ifndef WG_CHANGE_H
#define WG_CHANGE_H

#include "bench/analysis/row_matrix.h"
#include "harness/measure/measure.h"

/* How many standard deviations a 95% interval reaches. A measured spread is scaled to suit it. */
#define WG_DEVIATIONS_FOR_95 1.96

enum { WG_FEWEST_REPEATS = 3 };

typedef struct {
    const wg_metric *metric;
    const wg_noise_model *noise;
    const wg_record *before, *after;
    double loss;     /* positive where `after` is worse */
    double down, up; /* to the ends of its 95% interval */
    double shared;   /* the part of those that like rows have in common */
} wg_metric_change;

/* What a user says of the spread between processes, in percent; NaN where nothing. */
typedef struct {
    double measured_pct; /* from repeats, for any metric */
    double given_pct;    /* for a time whose row has no spread_pct */
} wg_stated_spread;

bool wg_is_time(const wg_metric *metric);
/* A cost is the logarithm of an `ok` row's value, negated if high is better. NaN if it has none. */
double wg_cost_of(const wg_metric *metric, const wg_record *row);
/* The value that such a logarithm stands for. */
double wg_value_of_cost(const wg_metric *metric, double log_cost);
/* The highest cost in each run's rows of a key, or NaN. */
void wg_costs_of(const wg_metric *metric, const wg_row_matrix *matrix, size_t key, double *costs);

/* The worst or the best `ok` row of a key in each of two runs; NULL where none has the metric. */
wg_row_pair wg_pair_rows(const wg_metric *metric, const wg_row_matrix *matrix, size_t key,
                         size_t from, size_t to, bool is_worst);
/* False if a row is NULL, or the two do not compare in this metric. */
bool wg_measure_change(const wg_metric *metric, const wg_row_pair *pair, wg_stated_spread stated,
                       wg_metric_change *change);

/* The later time over the earlier, with the 95% interval that the two rows alone give it. */
wg_estimate wg_ratio_of_times(const wg_record *before, const wg_record *after);
/* The standard deviation of a time's logarithm that the row alone implies. */
double wg_noise_of_time(const wg_record *row, double given_pct);

/* From a row's costs in separate processes, of which NaNs are ignored. It is widened for their
 * being few, and until chance alone would seldom pass for a loss beyond the threshold. NaN if they
 * are too few. */
double wg_measured_spread_pct(const double *costs, size_t count, double threshold_pct);

#endif
