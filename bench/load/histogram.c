#include "bench/load/histogram.h"

#include "harness/measure/stats.h"

#include <math.h>

static const double FIRST_BIN_US = 0.125;

static size_t bin_of(double time_us) {
    const double place = WG_BINS_PER_OCTAVE * log2(fmax(time_us / FIRST_BIN_US, 1));
    return (size_t)fmin(place, WG_OCTAVES * WG_BINS_PER_OCTAVE - 1);
}

void wg_histogram_add(wg_histogram *times, double time_us) {
    times->bins[bin_of(time_us)]++;
    times->min_us = times->count++ > 0 ? fmin(times->min_us, time_us) : time_us;
    times->worst_us = fmax(times->worst_us, time_us);
    times->sum_us += time_us;
}

double wg_percentile_us(const wg_histogram *times, double percent) {
    const int64_t rank = wg_percentile_rank(times->count, percent / 100);
    if (!wg_has_percentile(times->count, percent / 100)) {
        return (double)NAN;
    }
    size_t bin = 0;
    for (int64_t seen = times->bins[0]; seen < rank;) {
        seen += times->bins[++bin];
    }
    const double middle_us = FIRST_BIN_US * exp2(((double)bin + 0.5) / WG_BINS_PER_OCTAVE);
    return fmin(fmax(middle_us, times->min_us), times->worst_us);
}

double wg_mean_us(const wg_histogram *times) {
    return times->count > 0 ? times->sum_us / (double)times->count : (double)NAN;
}

double wg_worst_us(const wg_histogram *times) {
    return times->count > 0 ? times->worst_us : (double)NAN;
}

double wg_tail_us(const wg_histogram *times) {
    return fmin(wg_percentile_us(times, 99), wg_worst_us(times));
}

static double count_beyond(const wg_histogram *times, double time_us) {
    int64_t count = 0;
    for (size_t bin = bin_of(time_us) + 1; bin < WG_COUNT(times->bins); bin++) {
        count += times->bins[bin];
    }
    return (double)count;
}

/* Slow requests come in bursts, so the share beyond P99 varies more than its count suggests. The
 * segments estimate that variance, and the interval of shares is mapped back to times (Woodruff's
 * method). */
wg_estimate wg_p99_us(const wg_histogram *times, const wg_histogram segments[WG_SEGMENTS]) {
    const double p99_us = wg_percentile_us(times, 99), count = (double)times->count;
    if (isnan(p99_us)) {
        return (wg_estimate){p99_us, p99_us, p99_us};
    }
    const double share = count_beyond(times, p99_us) / count;
    double squares = 0;
    for (const wg_histogram *one = segments; one < segments + WG_SEGMENTS; one++) {
        squares += pow(count_beyond(one, p99_us) - share * (double)one->count, 2);
    }
    const double variance = fmax(squares * WG_SEGMENTS / (WG_SEGMENTS - 1), 0.01 * 0.99 * count);
    const double margin_pct = 100 * wg_student_t(WG_SEGMENTS - 1) * sqrt(variance) / count;
    return (wg_estimate){p99_us, wg_percentile_us(times, 99 - margin_pct),
                         fmin(wg_percentile_us(times, 99 + margin_pct), times->worst_us)};
}
