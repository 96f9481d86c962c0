#include "tests/analysis/suite.h"

#include "harness/base/hash.h"
#include "tests/support/support.h"

#include <math.h>

static double uniform(uint64_t seed, uint64_t index) {
    return ldexp((double)(wg_hash(seed, index) >> 11) + 1, -53);
}

static double normal(uint64_t seed, uint64_t index) {
    return sqrt(-2 * log(uniform(seed, 2 * index))) * cos(2 * M_PI * uniform(seed, 2 * index + 1));
}

void wg_scale_time(wg_sweep_point *point, double factor) {
    point->time_us.median *= factor;
    point->time_us.low *= factor;
    point->time_us.high *= factor;
}

wg_fake_sweep wg_even_sweep(uint64_t seed, double noise, double reach) {
    wg_fake_sweep sweep = {0};
    for (int value = 1; value <= WG_SWEEP_LENGTH; value++) {
        sweep.at[value] = (wg_sweep_point){.value = value,
                                           .time_us = {1, 1 - reach, 1 + reach},
                                           .work = value,
                                           .waves = (double)NAN,
                                           .config = "usual",
                                           .kernel = "vectors",
                                           .note = ""};
        wg_scale_time(&sweep.at[value], value * exp(noise * normal(seed, (uint64_t)value)));
    }
    return sweep;
}

wg_fake_sweep wg_wave_sweep(uint64_t seed, double noise, int per_wave) {
    wg_fake_sweep sweep = wg_even_sweep(seed, noise, 2 * noise);
    for (int value = 1; value <= WG_SWEEP_LENGTH; value++) {
        sweep.at[value].waves = (double)value / per_wave;
        wg_scale_time(&sweep.at[value], ceil(sweep.at[value].waves) / value);
    }
    return sweep;
}

Suite *wg_test_suite(void) {
    Suite *suite = suite_create("analysis");
    suite_add_tcase(suite, wg_cliff_tests());
    suite_add_tcase(suite, wg_batch8_tests());
    suite_add_tcase(suite, wg_printing_tests());
    return suite;
}
