/* Synthetic runs, whose rows err within a process, as their intervals say, and between processes,
 * as nothing in them says. */
#include "bench/analysis/change.h"
#include "harness/base/hash.h"
#include "tests/compare/suite.h"

#include <math.h>
#include <stdio.h>

enum { ROWS = 400, TRIALS = 50, LINE_SIZE = 80, RUN_SIZE = (ROWS + 1) * LINE_SIZE };

static const double SHORTEST_US = 20;
static const double INTERVAL = 0.005;
static const double QUIET = 0.002, MODERATE = 0.007, NOISY = 0.012;
static const double PLANTED = 1.05;
static const double ESTIMATED = (double)NAN;

static double uniform(uint64_t *state) {
    const int64_t steps = INT64_C(1) << 40;
    return ((double)wg_random_below(state, steps) + 0.5) / (double)steps;
}

static double normal(uint64_t *state) {
    double radius = sqrt(-2 * log(uniform(state)));
    return radius * cos(2 * M_PI * uniform(state));
}

/* Slows every `period`th row; 0 slows none. */
static void make_run(char text[RUN_SIZE], uint64_t *state, double spread, int period) {
    text += snprintf(text, LINE_SIZE, "family,m,variant,status,time_us,time_lo_us,time_hi_us\n");
    for (int m = 1; m <= ROWS; m++) {
        double time = (SHORTEST_US + m) * exp(hypot(spread, INTERVAL / 1.96) * normal(state));
        time *= period > 0 && m % period == 0 ? PLANTED : 1;
        text += snprintf(text, LINE_SIZE, "gemm,%d,auto,ok,%.7g,%.7g,%.7g\n", m, time,
                         time * (1 - INTERVAL), time * (1 + INTERVAL));
    }
}

static const wg_comparison *trial(uint64_t seed, double spread, int period, double assumed_pct) {
    static char before[RUN_SIZE];
    static char after[RUN_SIZE];
    make_run(before, &seed, spread, 0);
    make_run(after, &seed, spread, period);
    return wg_judge_texts(before, after,
                          (wg_compare_rules){.threshold_pct = 3, .spread_pct = assumed_pct});
}

static int alarms(double spread, int period, double assumed_pct) {
    int count = 0;
    for (uint64_t seed = 0; seed < TRIALS; seed++) {
        count += !wg_comparison_passes(trial(seed, spread, period, assumed_pct));
    }
    return count;
}

START_TEST(pure_noise_raises_no_alarm) {
    ck_assert_int_eq(alarms(QUIET, 0, ESTIMATED), 0);
    ck_assert_int_eq(alarms(MODERATE, 0, ESTIMATED), 0);
    ck_assert_uint_eq(trial(1, QUIET, 0, ESTIMATED)->tally[WG_PAIR_SAME], ROWS);
}
END_TEST

START_TEST(the_scatter_of_the_rows_stands_in_for_the_spread) {
    ck_assert_int_eq(alarms(NOISY, 0, 0), TRIALS);
    ck_assert_int_le(alarms(NOISY, 0, ESTIMATED), TRIALS / 4);
    const wg_pair *pair = trial(1, MODERATE, 0, ESTIMATED)->pairs;
    double margin = log((100 + pair->high_pct) / (100 + pair->change_pct));
    double expected = 1.96 * M_SQRT2 * hypot(MODERATE, INTERVAL / 1.96);
    ck_assert_double_eq_tol(margin / expected, 1, 0.15);
}
END_TEST

START_TEST(five_percent_in_one_row_is_caught) {
    ck_assert_int_ge(alarms(QUIET, ROWS, ESTIMATED), TRIALS * 9 / 10);
}
END_TEST

START_TEST(five_percent_in_many_rows_is_not_taken_for_noise) {
    for (int period = 1; period <= 3; period++) {
        ck_assert_int_eq(alarms(QUIET, period, ESTIMATED), TRIALS);
    }
    ck_assert_uint_ge(trial(1, QUIET, 1, ESTIMATED)->tally[WG_PAIR_SLOWER], ROWS * 9 / 10);
    const wg_comparison *found = trial(1, QUIET, 2, ESTIMATED);
    for (size_t row = 0; row < ROWS; row += 2) {
        ck_assert_int_ne(found->pairs[row].verdict, WG_PAIR_SLOWER);
    }
}
END_TEST

static const struct {
    const char *key, *configs[2];
    double time_us, tolerated, caught;
} KINDS[] = {
    {"gemm,auto,ours,", {"a", "a"}, 100, 1.035, 1.04},
    {"gemm,auto,ours,", {"a", "b"}, 100, 1.04, 1.05},
    {"gemm,cublaslt,vendor,", {"a", "a"}, 100, 1.035, 1.04},
    {"gemm,cublaslt,vendor,", {"a", "b"}, 100, 1.07, 1.08},
    {"gemm,auto,ours,", {"a", "a"}, 2, 1.07, 1.08},
    {"transfer,graph-cold,ours,", {"", ""}, 100, 1.035, 1.04},
    {"transfer,events,ours,", {"", ""}, 100, 1.2, 1.26},
    {"model,vendor,vendor,0", {"", ""}, 100, 1.035, 1.04},
    {"model,vendor,vendor,1", {"", ""}, 100, 1.2, 1.26},
};

static bool kind_passes(int kind, double ratio, double assumed_pct) {
    char texts[2][2 * LINE_SIZE];
    for (int i = 0; i < 2; i++) {
        const double time = KINDS[kind].time_us * (i == 0 ? 1 : ratio);
        snprintf(texts[i], sizeof texts[i],
                 "family,variant,origin,eager,config,status,time_us,time_lo_us,time_hi_us\n"
                 "%s,%s,ok,%g,%g,%g\n",
                 KINDS[kind].key, KINDS[kind].configs[i], time, time, time);
    }
    return wg_comparison_passes(wg_judge_texts(
        texts[0], texts[1], (wg_compare_rules){.threshold_pct = 3, .spread_pct = assumed_pct}));
}

START_TEST(each_kind_of_row_has_its_own_allowance) {
    ck_assert(kind_passes(_i, KINDS[_i].tolerated, ESTIMATED));
    ck_assert(!kind_passes(_i, KINDS[_i].caught, ESTIMATED));
    ck_assert(!kind_passes(_i, 1.04, 0));
}
END_TEST

/* How many of DRAWS rows are found slower, each with a spread from nine repeats of its own. */
enum { DRAWS = 20000, REPEATS = 9 };

static int slower_rows(double spread, double planted) {
    uint64_t state = 1;
    int count = 0;
    for (int draw = 0; draw < DRAWS; draw++) {
        double logs[REPEATS + 2];
        for (size_t i = 0; i < WG_COUNT(logs); i++) {
            logs[i] = spread * normal(&state);
        }
        const double spread_pct = wg_measured_spread_pct(logs, REPEATS, 3);
        wg_record rows[2];
        for (int i = 0; i < 2; i++) {
            const double time = exp(logs[REPEATS + i]) * (i == 0 ? 1 : planted);
            rows[i] = (wg_record){
                .time_us = time, .low_us = time, .high_us = time, .spread_pct = spread_pct};
        }
        count += wg_ratio_of_times(&rows[0], &rows[1]).low > 1.03;
    }
    return count;
}

START_TEST(a_measured_spread_holds_chance_down_however_unsteady_the_row) {
    ck_assert_int_le(slower_rows(NOISY, 1), 6);
    ck_assert_int_le(slower_rows(0.2, 1), 6);
    ck_assert_int_ge(slower_rows(QUIET, PLANTED), DRAWS * 99 / 100);
    ck_assert(isnan(wg_measured_spread_pct((const double[]){1, (double)NAN, 2}, 3, 3)));
}
END_TEST

TCase *wg_compare_noise_tests(void) {
    TCase *tests = wg_scratch_tests("noise");
    tcase_set_timeout(tests, 60);
    tcase_add_test(tests, pure_noise_raises_no_alarm);
    tcase_add_test(tests, the_scatter_of_the_rows_stands_in_for_the_spread);
    tcase_add_test(tests, five_percent_in_one_row_is_caught);
    tcase_add_test(tests, five_percent_in_many_rows_is_not_taken_for_noise);
    tcase_add_loop_test(tests, each_kind_of_row_has_its_own_allowance, 0, WG_COUNT(KINDS));
    tcase_add_test(tests, a_measured_spread_holds_chance_down_however_unsteady_the_row);
    return tests;
}
