/* The verdict on multiples of 8, in synthetic rows. */
#include "harness/cliffs/batch8.h"
#include "tests/analysis/suite.h"

#include <math.h>

static const double NOISE = 0.003;

static wg_batch8 judge(wg_fake_sweep sweep, double multiples_factor) {
    for (int value = WG_ROUND_SIZE; value <= WG_SWEEP_LENGTH; value += WG_ROUND_SIZE) {
        wg_scale_time(&sweep.at[value], multiples_factor);
    }
    return wg_test_batch8(&sweep.at[1], WG_SWEEP_LENGTH);
}

START_TEST(a_planted_effect_holds_and_the_interval_covers_it) {
    int covered = 0;
    for (uint64_t seed = 0; seed < WG_SEEDS; seed++) {
        const wg_batch8 test = judge(wg_even_sweep(seed, NOISE, 0), 0.93);
        ck_assert_int_eq(test.verdict, WG_CLAIM_HOLDS);
        ck_assert(test.multiples == 7 && !test.knows_waves);
        covered += test.low < -0.07 && -0.07 < test.high;
    }
    ck_assert_int_ge(covered, WG_SEEDS * 90 / 100);
    ck_assert_int_lt(covered, WG_SEEDS);
}
END_TEST

START_TEST(a_trend_is_no_effect) {
    const wg_batch8 test = judge(wg_wave_sweep(1, 0, 1000), 1);
    ck_assert_int_eq(test.verdict, WG_CLAIM_DOES_NOT_HOLD);
    ck_assert_double_eq_tol(test.effect, 0, 1e-9);
}
END_TEST

START_TEST(waves_are_told_apart_from_multiples) {
    for (uint64_t seed = 0; seed < WG_SEEDS; seed++) {
        const wg_fake_sweep sweep = wg_wave_sweep(seed, NOISE, 16);
        const wg_batch8 test = judge(sweep, 1);
        ck_assert_int_eq(test.verdict, WG_CLAIM_DOES_NOT_HOLD);
        ck_assert(test.at_wave_boundary == 3 && test.knows_waves);
        ck_assert_int_eq(judge(sweep, 0.93).verdict, WG_CLAIM_HOLDS);
    }
    const wg_batch8 confounded = judge(wg_wave_sweep(1, NOISE, WG_ROUND_SIZE), 1);
    ck_assert_int_eq(confounded.verdict, WG_CLAIM_INCONCLUSIVE);
    ck_assert(confounded.at_wave_boundary == 7 && isnan(confounded.effect));
}
END_TEST

START_TEST(noise_does_not_make_it_hold) {
    int counts[WG_CLAIM_DOES_NOT_HOLD + 1] = {0};
    for (uint64_t seed = 0; seed < WG_SEEDS; seed++) {
        ck_assert_int_eq(judge(wg_even_sweep(seed, NOISE, 0), 1).verdict, WG_CLAIM_DOES_NOT_HOLD);
        counts[judge(wg_even_sweep(seed, 0.1, 0), 1).verdict]++;
    }
    ck_assert_int_le(counts[WG_CLAIM_HOLDS], WG_SEEDS / 40);
    ck_assert_int_gt(counts[WG_CLAIM_INCONCLUSIVE], WG_SEEDS * 3 / 4);
}
END_TEST

START_TEST(a_multiple_needs_both_its_neighbours) {
    wg_fake_sweep sweep = wg_even_sweep(1, NOISE, 0);
    ck_assert_uint_eq(wg_test_batch8(&sweep.at[8], 17).multiples, 1);
    for (int value = 1; value <= WG_SWEEP_LENGTH; value++) {
        sweep.at[value].value *= 2;
    }
    const wg_batch8 test = judge(sweep, 0.5);
    ck_assert(test.multiples == 0 && test.verdict == WG_CLAIM_INCONCLUSIVE);
}
END_TEST

TCase *wg_batch8_tests(void) {
    TCase *tests = tcase_create("batch8");
    tcase_add_test(tests, a_planted_effect_holds_and_the_interval_covers_it);
    tcase_add_test(tests, a_trend_is_no_effect);
    tcase_add_test(tests, waves_are_told_apart_from_multiples);
    tcase_add_test(tests, noise_does_not_make_it_hold);
    tcase_add_test(tests, a_multiple_needs_both_its_neighbours);
    return tests;
}
