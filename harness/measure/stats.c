#include "harness/measure/stats.h"

#include <math.h>
#include <stdlib.h>

enum { MIN_BEYOND = 10 };

static const double TAIL = 0.025;
static const double ROUNDING = 1e-6; /* 99.9% of 10,000 must be 9,990 */

static int ascending(const void *left, const void *right) {
    const double a = *(const double *)left;
    const double b = *(const double *)right;
    if (isnan(a) || isnan(b)) {
        return (isnan(a) != 0) - (isnan(b) != 0);
    }
    return (a > b) - (a < b);
}

/* The highest rank, from 1, whose value exceeds the true median with a chance of at most TAIL. How
 * many values fall below that median is binomial. */
static size_t lower_rank(size_t count) {
    double log_term = -(double)count * M_LN2;
    double chance = exp(log_term);
    size_t rank = 0;
    while (chance <= TAIL) {
        log_term += log((double)(count - rank) / (double)(rank + 1));
        chance += exp(log_term);
        rank++;
    }
    return rank;
}

wg_estimate wg_median(double *values, size_t count) {
    wg_estimate estimate = {(double)NAN, (double)NAN, (double)NAN};
    if (count > 0) {
        qsort(values, count, sizeof *values, ascending);
    }
    while (count > 0 && isnan(values[count - 1])) {
        count--;
    }
    if (count == 0) {
        return estimate;
    }
    estimate.median = (values[(count - 1) / 2] + values[count / 2]) / 2;
    const size_t rank = lower_rank(count);
    if (rank > 0) {
        estimate.low = values[rank - 1];
        estimate.high = values[count - rank];
    }
    return estimate;
}

/* Past the table, its last entry errs on the wide side. */
double wg_student_t(size_t degrees) {
    static const double table[] = {12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306,
                                   2.262,  2.228, 2.201, 2.179, 2.160, 2.145, 2.131};
    return table[(degrees < WG_COUNT(table) ? degrees : WG_COUNT(table)) - 1];
}

bool wg_is_within(wg_estimate estimate, double fraction) {
    const double margin = fraction * estimate.median;
    return estimate.median - estimate.low <= margin && estimate.high - estimate.median <= margin;
}

wg_estimate wg_quotient(wg_estimate top, wg_estimate bottom) {
    return (wg_estimate){top.median / bottom.median, top.low / bottom.high, top.high / bottom.low};
}

int64_t wg_percentile_rank(int64_t samples, double fraction) {
    return (int64_t)ceil((double)samples * fraction - ROUNDING);
}

bool wg_has_percentile(int64_t samples, double fraction) {
    return samples > 0 &&
           (fraction <= 0.5 || samples - wg_percentile_rank(samples, fraction) >= MIN_BEYOND);
}

void wg_add_to_mean(wg_geometric_mean *mean, wg_estimate ratio) {
    mean->logarithms.median += log(ratio.median);
    mean->logarithms.low += log(ratio.low);
    mean->logarithms.high += log(ratio.high);
    mean->squared_widths += pow(log(ratio.high / ratio.low), 2);
    mean->count++;
}

wg_estimate wg_mean_ratio(const wg_geometric_mean *mean) {
    const double count = mean->count > 0 ? (double)mean->count : (double)NAN;
    return (wg_estimate){exp(mean->logarithms.median / count), exp(mean->logarithms.low / count),
                         exp(mean->logarithms.high / count)};
}
