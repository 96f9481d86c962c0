#include "harness/measure/schedule.h"

#include "harness/base/hash.h"
#include "tests/measure/suite.h"

#include <math.h>

static const int64_t CACHE = 50 << 20;

static wg_sample_schedule burst_for(wg_cache cache, double bytes, double launch_us) {
    const int sets = wg_sets_wanted(cache, bytes, bytes, CACHE);
    return wg_schedule_for(WG_FOR_BURST, wg_rotation_of(cache, sets, bytes, CACHE), launch_us);
}

START_TEST(a_cold_launch_never_finds_its_set_in_the_cache) {
    uint64_t random = 9;
    for (int trial = 0; trial < 5000; trial++) {
        const double touched = exp2((double)wg_random_below(&random, 330) / 10);
        const double launch_us = exp2((double)wg_random_below(&random, 200) / 10 - 1);
        const int wanted = wg_sets_wanted(WG_COLD, touched, touched, CACHE);
        const int sets = trial % 2 ? wanted : 1 + (int)wg_random_below(&random, wanted);
        const wg_sample_schedule schedule = wg_schedule_for(
            (wg_purpose)(trial % 3), wg_rotation_of(WG_COLD, sets, touched, CACHE), launch_us);
        const bool reuses_sets = schedule.lead_in + schedule.timed > sets || !schedule.evict;
        ck_assert_int_ge(schedule.timed, 1);
        ck_assert_int_ge(schedule.lead_in, 0);
        ck_assert_msg(!reuses_sets || sets * touched >= 2.0 * (double)CACHE,
                      "%d sets of %g bytes, %g us", sets, touched, launch_us);
    }
}

START_TEST(samples_last_about_a_millisecond) {
    ck_assert_int_eq(burst_for(WG_COLD, 1e7, 20).timed, 50);
    ck_assert_int_eq(burst_for(WG_COLD, 1e9, 1500).timed, 2);
    ck_assert_int_eq(burst_for(WG_COLD, 1e7, 1e5).timed, 1);
    ck_assert_int_eq(burst_for(WG_COLD, 1e7, 1e5).lead_in, 0);
    ck_assert_int_le(burst_for(WG_COLD, 16, 0.5).timed, 256);
}

START_TEST(only_sets_that_could_stay_in_the_cache_are_multiplied) {
    ck_assert_int_eq(wg_sets_wanted(WG_COLD, 10 << 20, 10 << 20, CACHE), 10);
    ck_assert_int_eq(wg_sets_wanted(WG_COLD, 1e9, 1e9, CACHE), 1);
    ck_assert_int_eq(wg_sets_wanted(WG_COLD, 1e3, 1 << 30, CACHE), 4);
    ck_assert_int_eq(wg_sets_wanted(WG_HOT, 1e6, 1e6, CACHE), 1);
}

START_TEST(a_hot_sample_warms_its_one_set) {
    const wg_sample_schedule schedule = burst_for(WG_HOT, 1e6, 5000);
    ck_assert(!schedule.evict);
    ck_assert_int_ge(schedule.lead_in, 1);
}

TCase *wg_schedule_tests(void) {
    TCase *tests = tcase_create("schedule");
    tcase_add_test(tests, a_cold_launch_never_finds_its_set_in_the_cache);
    tcase_add_test(tests, samples_last_about_a_millisecond);
    tcase_add_test(tests, only_sets_that_could_stay_in_the_cache_are_multiplied);
    tcase_add_test(tests, a_hot_sample_warms_its_one_set);
    return tests;
}
