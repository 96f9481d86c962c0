/* The median and its interval. */
#ifndef WG_STATS_H
#define WG_STATS_H

#include "harness/measure/measure.h"

/* Sorts `values`. The interval lies between two order statistics, so it assumes no distribution;
 * fewer than six values have none, and its ends are NaN. Values that are NaN are left out. */
wg_estimate wg_median(double *values, size_t count);

/* Of two positive estimates. Each end is the worst case of both. */
wg_estimate wg_quotient(wg_estimate top, wg_estimate bottom);

/* Whether the interval's ends are both within this fraction of the median. */
bool wg_is_within(wg_estimate estimate, double fraction);

#endif
