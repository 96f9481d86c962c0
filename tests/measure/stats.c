#include "harness/measure/stats.h"

#include "harness/base/hash.h"
#include "tests/measure/suite.h"

#include <math.h>

enum { MOST_VALUES = 5000, TRIALS = 4000, STEPS = 1 << 30 };

static double values[MOST_VALUES];

static wg_estimate of_ranks(size_t count) {
    for (size_t i = 0; i < count; i++) {
        values[i] = (double)(count - i);
    }
    return wg_median(values, count);
}

START_TEST(intervals_have_the_sign_tests_ranks) {
    static const size_t lower_ranks[][2] = {{6, 1},  {9, 2},    {12, 3},
                                            {20, 6}, {100, 40}, {5000, 2431}};
    for (size_t i = 0; i < WG_COUNT(lower_ranks); i++) {
        const double count = (double)lower_ranks[i][0];
        const double rank = (double)lower_ranks[i][1];
        const wg_estimate estimate = of_ranks(lower_ranks[i][0]);
        ck_assert_double_eq(estimate.median, (count + 1) / 2);
        ck_assert_double_eq(estimate.low, rank);
        ck_assert_double_eq(estimate.high, count + 1 - rank);
    }
}

START_TEST(too_few_values_have_no_interval) {
    ck_assert_double_nan(of_ranks(0).median);
    ck_assert_double_eq(of_ranks(5).median, 3);
    ck_assert_double_nan(of_ranks(5).low);
    ck_assert(!wg_is_within(of_ranks(5), 100));
}

START_TEST(unknown_values_are_left_out) {
    double mixed[] = {(double)NAN, 3, (double)NAN, 1, 2};
    ck_assert_double_eq(wg_median(mixed, WG_COUNT(mixed)).median, 2);
}

START_TEST(both_ends_must_be_close) {
    ck_assert(wg_is_within((wg_estimate){100, 99.6, 100.4}, 0.005));
    ck_assert(!wg_is_within((wg_estimate){100, 100, 100.6}, 0.005));
    ck_assert(!wg_is_within((wg_estimate){100, 99.4, 100}, 0.005));
}

START_TEST(intervals_cover_a_skewed_median) {
    uint64_t random = 1;
    for (size_t count = 6; count < 200; count *= 2) {
        int covered = 0;
        for (int trial = 0; trial < TRIALS; trial++) {
            for (size_t i = 0; i < count; i++) {
                values[i] = -log((double)(wg_random_below(&random, STEPS) + 1) / STEPS);
            }
            const wg_estimate estimate = wg_median(values, count);
            covered += estimate.low <= M_LN2 && M_LN2 <= estimate.high;
        }
        ck_assert_msg(covered > 0.94 * TRIALS && covered < 0.99 * TRIALS, "%zu values: %d of %d",
                      count, covered, TRIALS);
    }
}

TCase *wg_stats_tests(void) {
    TCase *tests = tcase_create("statistics");
    tcase_add_test(tests, intervals_have_the_sign_tests_ranks);
    tcase_add_test(tests, too_few_values_have_no_interval);
    tcase_add_test(tests, unknown_values_are_left_out);
    tcase_add_test(tests, both_ends_must_be_close);
    tcase_add_test(tests, intervals_cover_a_skewed_median);
    return tests;
}
