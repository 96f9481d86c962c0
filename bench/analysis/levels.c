#include "bench/analysis/levels.h"

#include "harness/measure/stats.h"

#include <math.h>
#include <string.h>

enum { SHORTEST_LEVEL = 2 };

/* Wider than 95%, since the place of a shift is chosen to fit and a run has hundreds of rows. */
static const double DEVIATIONS_FOR_A_SHIFT = 3.5;
/* The median distance of a standard normal variable from 0. */
static const double MEDIAN_DISTANCE = 0.6745;
/* Few values lie too near their own median, by about this many values' worth. */
static const double SMALL_SAMPLE_BIAS = 0.8;

static double median_of(const double *values, size_t count, double *scratch) {
    memcpy(scratch, values, count * sizeof *values);
    return wg_median(scratch, count).median;
}

wg_center wg_find_center(const double *values, size_t count, double *scratch) {
    wg_center center = {.median = median_of(values, count, scratch)};
    for (size_t i = 0; i < count; i++) {
        scratch[i] = fabs(values[i] - center.median);
        center.count += isnan(values[i]) == 0;
    }
    center.deviation = wg_median(scratch, count).median / MEDIAN_DISTANCE * (double)center.count /
                       ((double)center.count - SMALL_SAMPLE_BIAS);
    return center;
}

wg_center wg_find_fast_level(double *values, size_t count, double least_gap, double *scratch) {
    enum { LEAST_SHARE = 8, LONE_SHARE = 4 };
    size_t known = 0;
    for (size_t i = 0; i < count; i++) {
        if (!isnan(values[i])) {
            values[known++] = values[i];
        }
    }
    wg_median(values, known); /* sorts them */
    for (size_t end = 1; end + SHORTEST_LEVEL <= known; end++) {
        const size_t share = end < SHORTEST_LEVEL ? LONE_SHARE : LEAST_SHARE;
        if (end * share >= known && values[end] - values[end - 1] > least_gap) {
            wg_center level = wg_find_center(values, end, scratch);
            if (values[end] - level.median > DEVIATIONS_FOR_A_SHIFT * level.deviation) {
                level.count = known;
                return level;
            }
        }
    }
    return wg_find_center(values, known, scratch);
}

/* From successive differences, of which a shift affects only one. */
static double noise_of(const double *values, size_t count, double *scratch) {
    for (size_t i = 1; i < count; i++) {
        scratch[i - 1] = fabs(values[i] - values[i - 1]);
    }
    return wg_median(scratch, count - 1).median / MEDIAN_DISTANCE / M_SQRT2;
}

/* A median of three takes out a lone outlier, and leaves a step as sharp as it was. */
static double despiked(const double *values, size_t count, size_t at) {
    if (count < 3) {
        return values[at];
    }
    const double *three = values + (at == 0 ? 0 : at - 1 - (at + 1 == count));
    return fmax(fmin(three[0], three[1]), fmin(fmax(three[0], three[1]), three[2]));
}

typedef struct {
    wg_level *levels; /* whose `median` is a mean until the end */
    size_t count, value_count;
} partition;

static size_t length_of(const partition *parts, size_t level) {
    return (level + 1 < parts->count ? parts->levels[level + 1].first : parts->value_count) -
           parts->levels[level].first;
}

/* Of the levels that are not clearly apart from the next, the one most like it; or `count`. */
static size_t find_weakest_edge(const partition *parts, double threshold, double noise) {
    size_t weakest = parts->count;
    double least = HUGE_VAL;
    for (size_t i = 0; i + 1 < parts->count; i++) {
        const double before = (double)length_of(parts, i), after = (double)length_of(parts, i + 1);
        const double step = fabs(parts->levels[i + 1].median - parts->levels[i].median);
        const double error = sqrt(1 / before + 1 / after);
        const bool is_clear = fmin(before, after) >= SHORTEST_LEVEL &&
                              step > threshold + DEVIATIONS_FOR_A_SHIFT * noise * error;
        if (!is_clear && step / error < least) {
            least = step / error;
            weakest = i;
        }
    }
    return weakest;
}

static void merge_with_next(partition *parts, size_t level) {
    wg_level *kept = &parts->levels[level];
    const double own = (double)length_of(parts, level), next = (double)length_of(parts, level + 1);
    kept->median = (own * kept[0].median + next * kept[1].median) / (own + next);
    memmove(kept + 1, kept + 2, (--parts->count - level - 1) * sizeof *kept);
}

/* From the bottom up: splitting from the top would miss a regression that was later fixed. */
size_t wg_find_levels(const double *values, size_t count, wg_shift_rules rules, wg_level *levels,
                      double *scratch) {
    if (count == 0) {
        return 0;
    }
    const double noise = fmax(noise_of(values, count, scratch), rules.least_noise);
    partition parts = {levels, count, count};
    for (size_t i = 0; i < count; i++) {
        levels[i] = (wg_level){i, despiked(values, count, i)};
    }
    for (size_t edge; (edge = find_weakest_edge(&parts, rules.threshold, noise)) < parts.count;) {
        merge_with_next(&parts, edge);
    }
    for (size_t i = 0; i < parts.count; i++) {
        levels[i].median = median_of(values + levels[i].first, length_of(&parts, i), scratch);
    }
    return parts.count;
}
