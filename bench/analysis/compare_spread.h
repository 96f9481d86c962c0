/* A row's spread: the standard deviation of its time between processes, in percent. */
#ifndef WG_COMPARE_SPREAD_H
#define WG_COMPARE_SPREAD_H

#include "bench/analysis/compare_rows.h"

/* An assumption, not a measurement: no two processes are taken to agree better than this. */
#define WG_LEAST_SPREAD_PCT 0.25

/* How many spreads an interval reaches. A measured spread is scaled to suit it. */
#define WG_DEVIATIONS_FOR_95 1.96

enum { WG_FEWEST_REPEATS = 3 };

/* For an ok row that is held against `other`: its own figure, or else what its kind suggests. */
double wg_assumed_spread_pct(const wg_record *row, const wg_record *other);

/* From the logarithms of a row's times in separate processes, of which NaNs are passed over. It is
 * widened for their being few, and until chance alone would seldom pass for a slowdown beyond the
 * threshold. NaN if they are too few. */
double wg_measured_spread_pct(const double *log_times, size_t count, double threshold_pct);

#endif
