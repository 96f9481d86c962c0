/* Rounds and figures, from an experiment whose times are made up, on the host's back end. */
#include "bench/transfer/trial.h"
#include "tests/support/verify.h"
#include "tests/transfer/suite.h"

#include <math.h>

enum { MOST = 4, REFUSED = 5, WRONG = 6, BREAKS = 7, NOISY = 8, LOG_SIZE = 256 };

static int64_t sampled[LOG_SIZE]; /* each sample's streams */
static size_t sample_count, opened, released;
static wg_result results[MOST];

static void release(void *handle) {
    (void)handle;
    released++;
}

static bool open_fake(wg_trial *trial, wg_reason *why) {
    opened++;
    wg_trial_defer_release(trial, release, NULL);
    trial->longest_stage_us = 40;
    trial->items = 10;
    return trial->spec.streams != REFUSED || wg_refuse(why, "no room");
}

/* 40 us that nothing hides, and 60 that the streams share. */
static wg_trial_sample sample_fake(wg_trial *trial) {
    const int64_t streams = trial->spec.streams;
    sampled[sample_count++ % LOG_SIZE] = streams;
    if (streams == BREAKS) {
        wg_trial_fail(trial, "an illegal address");
    }
    const double noise = streams == NOISY ? (double)sample_count : 0;
    return (wg_trial_sample){.time_us = 40 + 60 / (double)streams + noise, .idle_pct = 25};
}

static bool verify_fake(wg_trial *trial, wg_reason *why) {
    return trial->spec.streams != WRONG || wg_refuse(why, "byte 3 differs");
}

static const wg_experiment FAKE = {.state_size = 1,
                                   .open = open_fake,
                                   .sample = sample_fake,
                                   .verify = verify_fake,
                                   .has_baseline = true,
                                   .baseline = WG_BY_CHUNKS,
                                   .has_idle_time = true};

static void ignore(void *context, size_t job) {
    (void)context;
    (void)job;
}

static const wg_experiment *chosen;

static size_t measure(wg_session *session, const wg_job *jobs, size_t count, wg_result *out) {
    return wg_run_trials(chosen, session, jobs, count, out);
}

static wg_outcome run(const wg_experiment *experiment, const char *flags, int64_t iterations) {
    wg_cases cases = {0};
    wg_reason why;
    char line[WG_TEXT_SIZE];
    snprintf(line, sizeof line, "--test pipeline %s", flags);
    ck_assert_msg(
        wg_expand_sweep(&wg_transfer_family, &(wg_sweep){"", 0, line, NULL}, &cases, &why), "%s",
        why.text);
    ck_assert_uint_le(cases.count, MOST);
    wg_job jobs[MOST];
    for (size_t i = 0; i < cases.count; i++) {
        jobs[i] = (wg_job){.point = &cases.points[i],
                           .variant = wg_transfer_family.variants[WG_BY_CHUNKS]};
    }
    const wg_settings settings = {.warmup = -1, .iterations = iterations, .seed = 1};
    chosen = experiment;
    const wg_outcome outcome =
        wg_measure_group(measure, wg_test_backend(true), &wg_transfer_family, &settings, jobs,
                         cases.count, &(wg_observer){.working_on = ignore}, results);
    wg_cases_free(&cases);
    return outcome;
}

START_TEST(figures_follow_from_the_samples) {
    ck_assert_uint_eq(run(&FAKE, "--bytes 1K,2K --streams 1,3", 0).finished, 2);
    const double *figures = results[1].figures;
    ck_assert(results[1].samples == 6 && results[1].time_us.median == 60);
    ck_assert_double_eq_tol(results[1].gbps, 2048 / 60e3, 1e-12);
    ck_assert_double_eq_tol(figures[WG_SPEEDUP], 100.0 / 60, 1e-12);
    ck_assert_double_eq_tol(figures[WG_SPEEDUP_LO], 100.0 / 60, 1e-12);
    ck_assert_double_eq_tol(figures[WG_OVERLAP_PCT], 100 * 40.0 / 60, 1e-9);
    ck_assert_double_eq_tol(figures[WG_ITEMS_PER_S], 1e7 / 60, 1e-6);
    ck_assert(figures[WG_IDLE_PCT] == 25 && isnan(figures[WG_GAP_US]));
    ck_assert(results[0].figures[WG_SPEEDUP] == 1 && results[0].figures[WG_OVERLAP_PCT] == 0);
    ck_assert(opened == 2 && released == 2);
}
END_TEST

START_TEST(rounds_are_whole_and_shuffled) {
    run(&FAKE, "--bytes 1K --streams 1,2,4", 20);
    ck_assert_uint_eq(sample_count, 3 + 3 * 20);
    int64_t leaders = 0;
    for (const int64_t *round = sampled + 3; round < sampled + sample_count; round += 3) {
        ck_assert_int_eq(round[0] | round[1] | round[2], 7);
        leaders |= round[0];
    }
    ck_assert_int_eq(leaders, 7);
}
END_TEST

START_TEST(noisy_rows_get_more_rounds) {
    run(&FAKE, "--bytes 1K --streams 8", 0);
    ck_assert_int_gt(results[0].samples, 6);
}
END_TEST

START_TEST(a_baseline_that_was_not_asked_for_is_measured_where_it_is_needed) {
    ck_assert_uint_eq(run(&FAKE, "--bytes 1K --streams 2", 0).finished, 1);
    ck_assert_double_eq_tol(results[0].figures[WG_SPEEDUP], 100.0 / 70, 1e-12);
    opened = 0;
    run(&FAKE, "--bytes 1K --streams 5", 0);
    ck_assert_uint_eq(opened, 1);
    wg_experiment optional = FAKE;
    optional.baseline_is_optional = true;
    run(&optional, "--bytes 1K --streams 2", 0);
    ck_assert(isnan(results[0].figures[WG_SPEEDUP]));
}
END_TEST

START_TEST(a_refused_or_wrong_row_has_no_time) {
    ck_assert_uint_eq(run(&FAKE, "--bytes 1K --streams 4:6", 0).finished, 3);
    ck_assert(results[0].status == WG_OK && results[1].status == WG_SKIPPED &&
              results[2].status == WG_WRONG);
    ck_assert_str_eq(results[1].note, "no room");
    ck_assert_str_eq(results[2].note, "byte 3 differs");
    ck_assert(isnan(results[1].time_us.median) && isnan(results[2].time_us.median));
}
END_TEST

START_TEST(a_fault_is_blamed_on_its_row) {
    ck_assert_uint_eq(run(&FAKE, "--bytes 1K --streams 1,7,2", 0).fatal, 1);
    ck_assert_int_eq(results[1].status, WG_FAILED);
    ck_assert_str_eq(results[1].note, "an illegal address");
    ck_assert_uint_eq(released, 0);
}
END_TEST

TCase *wg_trial_tests(void) {
    TCase *tests = tcase_create("trial");
    tcase_add_test(tests, figures_follow_from_the_samples);
    tcase_add_test(tests, rounds_are_whole_and_shuffled);
    tcase_add_test(tests, noisy_rows_get_more_rounds);
    tcase_add_test(tests, a_baseline_that_was_not_asked_for_is_measured_where_it_is_needed);
    tcase_add_test(tests, a_refused_or_wrong_row_has_no_time);
    tcase_add_test(tests, a_fault_is_blamed_on_its_row);
    return tests;
}
