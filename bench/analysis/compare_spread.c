#include "bench/analysis/compare_spread.h"

#include <math.h>
#include <string.h>

static const double PERCENT = 100;

/* The gap between launches moves by about this much, whatever the kernel's length. */
static const double LAUNCH_SPREAD_US = 0.03;
/* A race may go either way between close configurations. Our allowance is small, since a kernel
 * that was slowed is also likely to lose its race. A vendor's field is far larger. */
static const double OUR_RACE_SPREAD_PCT = 0.5;
static const double VENDOR_RACE_SPREAD_PCT = 1.5;
/* A process keeps the cores and the pages that it was given, so its interval cannot show what other
 * ones would have done to work that the host paces. */
static const double HOST_PACED_SPREAD_PCT = 15;

/* Student's t for a sample of at least this size, at chances of 1 in 40 and 1 in 10,000. */
static const struct {
    size_t repeats;
    double usual, rare;
} QUANTILES[] = {{WG_FEWEST_REPEATS, 4.30, 70.7},
                 {4, 3.18, 22.2},
                 {5, 2.78, 13.03},
                 {6, 2.57, 9.68},
                 {7, 2.45, 8.02},
                 {9, 2.31, 6.44},
                 {12, 2.20, 5.45},
                 {20, 2.09, 4.59}};

static bool is_paced_by_host(const wg_record *row) {
    if (strcmp(row->family, "transfer") == 0) {
        return strncmp(row->variant, "graph", strlen("graph")) != 0;
    }
    return strcmp(row->family, "model") == 0 && strstr(row->axes, " eager=1 ");
}

static double spread_of_kind(const wg_record *row, const wg_record *other) {
    if (is_paced_by_host(row)) {
        return HOST_PACED_SPREAD_PCT;
    }
    if (!*row->config || !*other->config || strcmp(row->config, other->config) == 0) {
        return WG_LEAST_SPREAD_PCT;
    }
    return wg_record_is(row, "origin", "vendor") ? VENDOR_RACE_SPREAD_PCT : OUR_RACE_SPREAD_PCT;
}

double wg_assumed_spread_pct(const wg_record *row, const wg_record *other) {
    return isnan(row->spread_pct)
               ? fmax(spread_of_kind(row, other), PERCENT * LAUNCH_SPREAD_US / row->time_us)
               : row->spread_pct;
}

double wg_measured_spread_pct(const double *log_times, size_t count, double threshold_pct) {
    size_t repeats = 0;
    double mean = 0;
    double squares = 0;
    for (size_t i = 0; i < count; i++) {
        if (!isnan(log_times[i])) {
            const double gap = log_times[i] - mean;
            mean += gap / (double)++repeats;
            squares += gap * (log_times[i] - mean);
        }
    }
    if (repeats < WG_FEWEST_REPEATS) {
        return (double)NAN;
    }
    size_t line = WG_COUNT(QUANTILES) - 1;
    while (QUANTILES[line].repeats > repeats) {
        line--;
    }
    /* For a steady row the threshold guards against chance. An unsteady one needs the rest of its
     * guard from the interval, or a run of many such rows would seldom pass. */
    const double deviation = sqrt(squares / (double)(repeats - 1));
    const double reach =
        fmax(QUANTILES[line].usual * deviation,
             QUANTILES[line].rare * deviation - log1p(threshold_pct / PERCENT) / M_SQRT2);
    return fmax(PERCENT * reach / WG_DEVIATIONS_FOR_95, WG_LEAST_SPREAD_PCT);
}
