#include "harness/cliffs/batch8.h"

#include "harness/measure/stats.h"

#include <math.h>

static const double THRESHOLD = WG_CLIFF_THRESHOLD_PCT / 100.0;

static bool is_multiple_with_neighbours(const wg_sweep_point *below, const wg_sweep_point *point,
                                        const wg_sweep_point *above) {
    return point->value > 0 && point->value % WG_ROUND_SIZE == 0 &&
           below->value == point->value - 1 && above->value == point->value + 1;
}

/* The trend is a line through the neighbours in log cost against log batch. That is exact both
 * where time is constant and where it is proportional to the batch. */
static double excess_over_trend(const wg_sweep_point *below, const wg_sweep_point *point,
                                const wg_sweep_point *above) {
    const double share = log1p(1 / (double)below->value) / log1p(2 / (double)below->value);
    return wg_log_cost(point) - (1 - share) * wg_log_cost(below) - share * wg_log_cost(above);
}

static void conclude(wg_batch8 *test, double sum, double squares) {
    const size_t used = test->multiples - test->at_wave_boundary;
    if (used < WG_MIN_MULTIPLES) {
        return;
    }
    const double mean = sum / (double)used;
    const double variance = fmax(0, squares - sum * mean) / (double)(used - 1);
    const double margin = wg_student_t(used - 1) * sqrt(variance / (double)used);
    test->effect = expm1(mean);
    test->low = expm1(mean - margin);
    test->high = expm1(mean + margin);
    if (test->high < -THRESHOLD) {
        test->verdict = WG_CLAIM_HOLDS;
    } else if (test->low > -THRESHOLD) {
        test->verdict = WG_CLAIM_DOES_NOT_HOLD;
    }
}

wg_batch8 wg_test_batch8(const wg_sweep_point *points, size_t count) {
    const double unknown = (double)NAN;
    wg_batch8 test = {.effect = unknown, .low = unknown, .high = unknown, .knows_waves = true};
    double sum = 0;
    double squares = 0;
    for (size_t i = 2; i < count; i++) {
        const wg_sweep_point *below = &points[i - 2], *point = below + 1, *above = below + 2;
        if (!is_multiple_with_neighbours(below, point, above)) {
            continue;
        }
        const int64_t waves = wg_whole_waves(point);
        const bool knows_waves = waves && wg_whole_waves(below) && wg_whole_waves(above);
        test.multiples++;
        test.knows_waves &= knows_waves;
        if (knows_waves && (wg_whole_waves(below) != waves || wg_whole_waves(above) != waves)) {
            test.at_wave_boundary++;
        } else {
            const double excess = excess_over_trend(below, point, above);
            sum += excess;
            squares += excess * excess;
        }
    }
    conclude(&test, sum, squares);
    return test;
}
