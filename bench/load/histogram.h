/* Percentiles of any number of times, in constant memory and to within 0.3%. */
#ifndef WG_LOAD_HISTOGRAM_H
#define WG_LOAD_HISTOGRAM_H

#include "harness/measure/measure.h"

#include <stdint.h>

enum { WG_BINS_PER_OCTAVE = 128, WG_OCTAVES = 44, WG_SEGMENTS = 9 };

/* Start from zeros. */
typedef struct {
    int64_t bins[WG_OCTAVES * WG_BINS_PER_OCTAVE];
    int64_t count;
    double sum_us, min_us, worst_us;
} wg_histogram;

void wg_histogram_add(wg_histogram *times, double time_us);

/* These are NaN without samples. A percentile above the median also needs ten samples beyond it. */
double wg_percentile_us(const wg_histogram *times, double percent);
double wg_mean_us(const wg_histogram *times);
double wg_worst_us(const wg_histogram *times);
/* P99 or, where the samples are too few for that, the worst. */
double wg_tail_us(const wg_histogram *times);
/* P99 and its 95% interval, from the same times split into successive segments of the run. */
wg_estimate wg_p99_us(const wg_histogram *times, const wg_histogram segments[WG_SEGMENTS]);

#endif
