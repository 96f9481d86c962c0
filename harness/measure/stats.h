/* Medians, geometric means, their intervals, and percentiles. */
#ifndef WG_STATS_H
#define WG_STATS_H

#include "harness/measure/result.h"

/* Sorts `values`. The interval lies between two order statistics, so it assumes no distribution;
 * fewer than six values have none, and its ends are NaN. Values that are NaN are left out. */
wg_estimate wg_median(double *values, size_t count);

/* Of two positive estimates. Each end is the worst case of both. */
wg_estimate wg_quotient(wg_estimate top, wg_estimate bottom);

/* Of ratios, and of their intervals' ends, as if their errors were all one. Start from zeros. */
typedef struct {
    wg_estimate logarithms;
    double squared_widths;
    size_t count;
} wg_geometric_mean;

void wg_add_to_mean(wg_geometric_mean *mean, wg_estimate ratio);
wg_estimate wg_mean_ratio(const wg_geometric_mean *mean);

/* Student's t for a 95% interval, with one degree of freedom or more. */
double wg_student_t(size_t degrees);

/* Whether the interval's ends are both within this fraction of the median. */
bool wg_is_within(wg_estimate estimate, double fraction);

/* Whether this many samples hold a percentile, given as 0.99. One above the median needs ten
 * samples beyond it: 200 in all for P95, and 1,000 for P99. */
bool wg_has_percentile(int64_t samples, double fraction);
/* The percentile's nearest rank, counted from 1. */
int64_t wg_percentile_rank(int64_t samples, double fraction);

#endif
