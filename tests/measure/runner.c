/* wg_measure_group and wg_verify_job, on the host. */
#include "harness/device/ops.h"
#include "harness/measure/tuned_plan.h"
#include "tests/measure/fake_variants.h"
#include "tests/measure/suite.h"
#include "tests/support/invoke.h"
#include "tests/support/verify.h"

#include <math.h>
#include <string.h>

enum { MOST_JOBS = 40, MOST_STEPS = 4096, SMALL_CACHE = 1 << 20, ROWS = 10 };

static const wg_settings ADAPTIVE = {.warmup = -1, .seed = 1};
/* Enough launches for whatever goes bad while it is timed. */
static const wg_settings LONG_RUN = {
    .warmup = 0, .iterations = WG_LAUNCHES_BEFORE_FAULT, .cache = WG_HOT};

static wg_result results[MOST_JOBS];
static size_t steps[MOST_STEPS];
static size_t step_count, tuned_count;

static void record_step(void *context, size_t job) {
    (void)context;
    if (job != WG_NO_JOB && step_count < MOST_STEPS) {
        steps[step_count++] = job;
    }
}

static void record_tuned(void *context, size_t job, const char *config, double time_us,
                         const char *why) {
    (void)context, (void)job, (void)config;
    ck_assert(isnan(time_us) ? why != NULL : time_us > 0);
    tuned_count++;
}

static wg_backend *host(void) {
    wg_backend *backend = wg_test_backend(true);
    backend->device.l2_bytes = SMALL_CACHE;
    return backend;
}

static wg_outcome measure(const wg_settings *settings, const wg_job *jobs, size_t count) {
    const wg_family family = wg_mirror_family(NULL, 0);
    const wg_observer observer = {record_step, .tuned = record_tuned};
    step_count = tuned_count = 0;
    const wg_outcome outcome = wg_measure_group(wg_measure_kernels, host(), &family, settings, jobs,
                                                count, &observer, results);
    ck_assert_int_eq(wg_live_plans(), 0);
    ck_assert_uint_eq(host()->arena.top.taken, 0);
    return outcome;
}

/* Measures a script, as row 0, before a right baseline. */
static void measure_pair(const wg_settings *settings, const char *script, int64_t rows) {
    const wg_case point = {{rows}};
    wg_variant variants[] = {wg_fake_variant(script), wg_fake_variant("right")};
    variants[1].is_baseline = true;
    const wg_job jobs[] = {{&point, &variants[0], .tune = 8}, {&point, &variants[1], .tune = 8}};
    const wg_outcome outcome = measure(settings, jobs, 2);
    ck_assert_uint_eq(outcome.finished, 2);
    ck_assert_uint_eq(outcome.fatal, WG_NO_JOB);
}

static void expect_row(size_t row, wg_status status, const char *note) {
    const wg_result *result = &results[row];
    ck_assert_msg(result->status == status && strstr(result->note, note),
                  "row %zu has status %d and note '%s'; expected %d and '%s'", row, result->status,
                  result->note, status, note);
    ck_assert(status == WG_OK || (isnan(result->time_us.median) && isnan(result->gbps)));
}

START_TEST(a_right_row_has_its_time_rates_and_ratio) {
    const wg_case point = {{ROWS}};
    wg_variant variants[] = {wg_fake_variant("slow"), wg_fake_variant("slower")};
    variants[1].is_baseline = true;
    measure(&ADAPTIVE,
            (wg_job[]){{&point, &variants[0], .tune = 1}, {&point, &variants[1], .tune = 1}}, 2);
    const wg_result *row = &results[0];
    const double time_us = row->time_us.median;
    expect_row(0, WG_OK, "");
    ck_assert(time_us >= WG_SLOW_US && row->time_us.low <= time_us && time_us <= row->time_us.high);
    ck_assert_int_ge(row->samples, 6);
    ck_assert_double_eq_tol(row->gbps, 12.0 / time_us, 1e-9);
    ck_assert_double_eq_tol(row->tflops, 1e-3 / time_us, 1e-12);
    ck_assert_double_eq_tol(row->item_us, time_us / ROWS, 1e-9);
    /* Loose, for a busy machine. */
    ck_assert(row->vs_vendor.low <= row->vs_vendor.median && row->vs_vendor.high > 1.5);
    ck_assert_double_eq(results[1].vs_vendor.median, 1);
    ck_assert(row->error == 0 && row->tiles == 3 && row->workspace_bytes == sizeof(int));
    ck_assert(isnan(row->floor_us) && isnan(row->sm_mhz) && isnan(row->watts) && !row->throttle[0]);
}

START_TEST(ratios_are_against_the_faster_of_two_baselines) {
    const wg_case point = {{ROWS}};
    const int faster = _i;
    wg_variant variants[2];
    variants[faster] = wg_fake_variant("right");
    variants[1 - faster] = wg_fake_variant("slower");
    variants[0].is_baseline = variants[1].is_baseline = true;
    measure(&ADAPTIVE,
            (wg_job[]){{&point, &variants[0], .tune = 1}, {&point, &variants[1], .tune = 1}}, 2);
    ck_assert_double_eq(results[faster].vs_vendor.median, 1);
    ck_assert_double_lt(results[1 - faster].vs_vendor.median, 1);
}

START_TEST(each_fault_is_caught_and_spares_its_neighbour) {
    static const struct {
        const char *script;
        int64_t rows;
        wg_status status;
        const char *note;
    } scenarios[] = {
        {"imprecise", ROWS, WG_OK, ""},
        {"wrong", ROWS, WG_WRONG, "y[plane 0, row 2, column 7] is "},
        {"nan", ROWS, WG_WRONG, "row 2, column 7] is unwritten or NaN"},
        {"lazy", 5000, WG_WRONG, "row 1234, column 56] is unwritten"},
        {"once", ROWS, WG_WRONG, "unwritten"},
        {"overrun", ROWS, WG_WRONG, "past the end of y"},
        {"underrun", ROWS, WG_WRONG, "before the start of y"},
        {"spill", ROWS, WG_WRONG, "past the end of the workspace"},
        {"corrupt-input", ROWS, WG_WRONG, "row 9, column 99"},
        {"right overrun", ROWS, WG_WRONG, "overrun: wrote out of bounds"},
        {"slower wrong", ROWS, WG_WRONG, "wrong: y["},
        {"", ROWS, WG_SKIPPED, "no configuration"},
        {"unplanned", ROWS, WG_SKIPPED, "not this shape"},
        {"huge-workspace", ROWS, WG_SKIPPED, "bytes of workspace"},
        {"unplanned unlaunched", ROWS, WG_FAILED, "too many blocks"},
    };
    for (size_t i = 0; i < WG_COUNT(scenarios); i++) {
        measure_pair(&ADAPTIVE, scenarios[i].script, scenarios[i].rows);
        expect_row(0, scenarios[i].status, scenarios[i].note);
        expect_row(1, WG_OK, "");
    }
}

START_TEST(what_goes_bad_during_timing_is_caught_after_it) {
    measure_pair(&LONG_RUN, "late-wrong", ROWS);
    expect_row(0, WG_WRONG, "after timing");
    expect_row(1, WG_OK, "");
    measure_pair(&LONG_RUN, "late-overrun", ROWS);
    expect_row(0, WG_WRONG, "during timing");
    expect_row(1, WG_WRONG, "past the end of y");
}

START_TEST(the_fastest_configuration_that_runs_wins) {
    measure_pair(&ADAPTIVE, "slower unplanned right unlaunched huge-workspace slow", ROWS);
    expect_row(0, WG_OK, "");
    ck_assert_str_eq(results[0].config, "right");
    ck_assert_uint_eq(tuned_count, 6);
}

START_TEST(tune_and_config_narrow_autotuning) {
    const wg_case point = {{ROWS}};
    const wg_variant variant = wg_fake_variant("slower slow right");
    const wg_job jobs[] = {{&point, &variant, .tune = 1},
                           {&point, &variant, "slow", .tune = 1},
                           {&point, &variant, "slwo", .tune = 8}};
    measure(&ADAPTIVE, jobs, WG_COUNT(jobs));
    ck_assert_str_eq(results[0].config, "slower");
    ck_assert_str_eq(results[1].config, "slow");
    expect_row(2, WG_SKIPPED, "'slwo' for this case; it has 3: slower, slow, right");
}

START_TEST(further_configurations_are_tried_only_after_a_short_one) {
    const wg_case point = {{ROWS}};
    wg_variant variant = wg_fake_variant("slow right");
    const wg_job job = {&point, &variant, .tune = 1, .more_if_short = 1};
    measure(&ADAPTIVE, &job, 1);
    ck_assert_str_eq(results[0].config, "slow");
    variant = wg_fake_variant("right slow slower");
    enum { ATTEMPTS = 20 }; /* a busy machine can make any one launch long */
    for (int i = 0; i < ATTEMPTS && tuned_count < 2; i++) {
        measure(&ADAPTIVE, &job, 1);
    }
    ck_assert_uint_eq(tuned_count, 2);
}
END_TEST

static bool is_named(const void *name, const wg_config *config) {
    return strcmp(config->name, name) == 0;
}

START_TEST(a_preferred_configuration_wins_within_its_gain) {
    static const struct {
        size_t tune;
        double gain_us;
        const char *winner;
    } CASES[] = {{2, 1e9, "slow"}, {2, 0, "right"}, {1, 1e9, "slower"}};
    const wg_family family = wg_mirror_family(NULL, 0);
    const wg_case point = {{ROWS}};
    const wg_variant variant = wg_fake_variant("slower right slow");
    const wg_observer observer = {record_step, .tuned = record_tuned};
    wg_session session = {host(), &ADAPTIVE, .observer = &observer};
    for (size_t i = 0; i < WG_COUNT(CASES); i++) {
        const wg_job job = {&point, &variant, .tune = CASES[i].tune};
        const wg_preference slow = {is_named, "slow", CASES[i].gain_us};
        wg_tuned_plan *tuned = wg_tune_plan(&session, &family, &job, 0, &slow);
        ck_assert_ptr_nonnull(tuned);
        ck_assert_str_eq(tuned->config.name, CASES[i].winner);
        wg_free_tuned_plan(tuned);
    }
}

START_TEST(variants_that_cannot_run_here_say_why) {
    const wg_case point = {{ROWS}};
    const wg_variant absent = {.origin = WG_HOST, .absent = "built without it"};
    const wg_variant for_gpu = {.origin = WG_OURS};
    measure(&ADAPTIVE, (wg_job[]){{&point, &absent, .tune = 1}, {&point, &for_gpu, .tune = 1}}, 2);
    expect_row(0, WG_SKIPPED, "built without it");
    expect_row(1, WG_SKIPPED, "needs a GPU");
}

START_TEST(a_case_too_large_is_skipped_with_its_bytes) {
    measure_pair(&ADAPTIVE, "right", 1000000000000);
    expect_row(0, WG_SKIPPED, "needs 1200000000000000 bytes");
    measure_pair(&ADAPTIVE, "right", INT64_MAX / WG_MIRROR_COLUMNS);
    expect_row(1, WG_SKIPPED, "needs 1106804644422573");
}

START_TEST(a_group_is_whole_cases_in_shuffled_rounds) {
    enum { ROUNDS = 7 };
    const wg_variant variant = wg_fake_variant("right");
    wg_case points[MOST_JOBS / 2];
    wg_job jobs[MOST_JOBS];
    for (size_t i = 0; i < MOST_JOBS; i++) {
        points[i / 2] = (wg_case){{(int64_t)i / 2 + 1}};
        jobs[i] = (wg_job){&points[i / 2], &variant, .tune = 1};
    }
    const size_t count = measure(&(wg_settings){.iterations = ROUNDS}, jobs, MOST_JOBS).finished;
    ck_assert(count > 2 && count < MOST_JOBS && count % 2 == 0);
    /* After the rounds, each job is verified, and then released. */
    const size_t *rounds = &steps[step_count - (ROUNDS + 2) * count];
    for (size_t round = 0; round < ROUNDS; round++) {
        uint64_t seen = 0;
        for (size_t i = 0; i < count; i++) {
            seen |= UINT64_C(1) << rounds[round * count + i];
        }
        ck_assert_uint_eq(seen, (UINT64_C(1) << count) - 1);
    }
    ck_assert_mem_ne(rounds, rounds + count, count * sizeof *rounds);
    ck_assert_int_eq(results[count - 1].samples, ROUNDS);
}

START_TEST(profiling_verifies_and_does_not_time) {
    measure_pair(&(wg_settings){.profile = true}, "wrong", ROWS);
    expect_row(0, WG_WRONG, "row 2");
    expect_row(1, WG_OK, "profiled");
    ck_assert_double_nan(results[1].time_us.median);
}

/* ---- The host, posing as a card ---- */

enum { FAKE_WATTS = 300, ENERGY_STEP_US = 100000, IDLE_AND_POWER = 0x5 };

static wg_ops fake_ops;
static int bursts_left;

static double fake_joules(wg_backend *backend) {
    (void)backend;
    return FAKE_WATTS * floor(wg_now_us() / ENERGY_STEP_US) * ENERGY_STEP_US / 1e6;
}

static int64_t fake_throttle(wg_backend *backend) {
    (void)backend;
    return IDLE_AND_POWER;
}

static wg_burst_timing fake_reading(wg_backend *backend) {
    if (--bursts_left == 0) {
        backend->broken = true;
        wg_refuse(&backend->fault, "fell off the bus");
    }
    return (wg_burst_timing){.time_us = 100, .sm_mhz = 590};
}

static void mock_card(void) {
    wg_backend *backend = host();
    fake_ops = *backend->ops;
    fake_ops.joules = fake_joules;
    fake_ops.throttle = fake_throttle;
    fake_ops.finish_burst = fake_reading;
    backend->ops = &fake_ops;
    strcpy(backend->device.name, "Mock A100");
    backend->device.capability = 80;
    backend->device.sm_mhz = 1000;
    backend->device.pin_gbps = 0.1;
}

static wg_outcome measure_on_card(const wg_settings *settings, const char *script,
                                  wg_origin origin) {
    const wg_case point = {{ROWS}};
    wg_variant variants[] = {wg_fake_variant(script), wg_fake_variant("right")};
    variants[0].origin = variants[1].origin = origin;
    variants[1].min_capability = 90;
    return measure(settings,
                   (wg_job[]){{&point, &variants[1], .tune = 8}, {&point, &variants[0], .tune = 8}},
                   2);
}

START_TEST(odd_conditions_label_the_row) {
    mock_card();
    measure_on_card(&ADAPTIVE, "right", WG_OURS);
    expect_row(0, WG_SKIPPED, "needs compute capability 9.0, and this card has 8.0");
    expect_row(1, WG_OK, "faster than its floor; ran at 59% of the highest clock");
    ck_assert_str_eq(results[1].throttle, "power");
    ck_assert_uint_eq(results[1].causes, WG_CAUSE_LOW_CLOCK);
    ck_assert_double_eq_tol(results[1].floor_us, 120, 1e-6);
    ck_assert_double_nan(results[1].watts);
}

START_TEST(sustained_rows_have_watts_and_joules) {
    mock_card();
    measure_on_card(&(wg_settings){.mode = WG_SUSTAINED, .warmup = -1}, "right", WG_OURS);
    ck_assert_double_eq_tol(results[1].watts, FAKE_WATTS, 0.15 * FAKE_WATTS);
    ck_assert_double_eq_tol(results[1].joules, results[1].watts * results[1].time_us.median / 1e6,
                            1e-12);
}

START_TEST(a_vendors_wrong_winner_is_replaced_by_the_next) {
    mock_card(); /* where all are equally fast, so that the first leads */
    measure_on_card(&ADAPTIVE, "wrong overrun right", WG_VENDOR);
    expect_row(1, WG_OK, "passed over a wrong configuration");
    ck_assert_str_eq(results[1].config, "right");
}

START_TEST(a_device_fault_is_blamed_on_the_running_job) {
    mock_card();
    for (int bursts = 1; bursts < 20; bursts++) {
        bursts_left = bursts;
        host()->broken = false;
        ck_assert_uint_eq(measure_on_card(&ADAPTIVE, "right imprecise", WG_OURS).fatal, 1);
        expect_row(1, WG_FAILED, "fell off the bus");
    }
}

START_TEST(verifying_tries_every_configuration) {
    static const struct {
        const char *script;
        wg_data data;
        wg_verify_result verdict;
    } scenarios[] = {
        {"right unplanned imprecise", WG_RANDOM, {WG_OK, 2, ""}},
        {"right imprecise", WG_INTEGERS, {WG_WRONG, 1, "imprecise: y[plane 0, row 0, column 0]"}},
        {"right wrong right", WG_ZEROS, {WG_WRONG, 1, "is 1, expected 0"}},
        {"once", WG_RANDOM, {WG_WRONG, 0, "unwritten"}},
        {"unplanned", WG_RANDOM, {WG_SKIPPED, 0, "not this shape"}},
        {"right unlaunched", WG_RANDOM, {WG_FAILED, 1, "too many blocks"}},
    };
    const wg_family family = wg_mirror_family(NULL, 0);
    const wg_case point = {{ROWS}};
    for (size_t i = 0; i < WG_COUNT(scenarios); i++) {
        const wg_variant variant = wg_fake_variant(scenarios[i].script);
        const wg_job job = {&point, &variant, .tune = WG_MAX_CONFIGS};
        const wg_verify_result verdict =
            wg_verify_job(host(), &family, &job, scenarios[i].data, 1, i);
        ck_assert_msg(verdict.status == scenarios[i].verdict.status, "%s: %s", variant.name,
                      verdict.note);
        ck_assert_uint_eq(verdict.configs, scenarios[i].verdict.configs);
        wg_expect_within(verdict.note, scenarios[i].verdict.note);
    }
    /* Its prepared operand takes more than one trip through the staging buffer. */
    const wg_variant right = wg_fake_variant("right");
    ck_assert_uint_eq(wg_expect_right(&family, &right, "--rows 50000", WG_RANDOM, 1), 1);
    wg_backend_expose_bounds(host());
    ck_assert_uint_eq(wg_expect_right_with_gain(&family, &right, "--rows 3", WG_RANDOM, 1, 8), 1);
}

TCase *wg_runner_tests(void) {
    TCase *tests = tcase_create("runner");
    tcase_add_test(tests, a_right_row_has_its_time_rates_and_ratio);
    tcase_add_loop_test(tests, ratios_are_against_the_faster_of_two_baselines, 0, 2);
    tcase_add_test(tests, each_fault_is_caught_and_spares_its_neighbour);
    tcase_add_test(tests, what_goes_bad_during_timing_is_caught_after_it);
    tcase_add_test(tests, the_fastest_configuration_that_runs_wins);
    tcase_add_test(tests, tune_and_config_narrow_autotuning);
    tcase_add_test(tests, further_configurations_are_tried_only_after_a_short_one);
    tcase_add_test(tests, a_preferred_configuration_wins_within_its_gain);
    tcase_add_test(tests, variants_that_cannot_run_here_say_why);
    tcase_add_test(tests, a_case_too_large_is_skipped_with_its_bytes);
    tcase_add_test(tests, a_group_is_whole_cases_in_shuffled_rounds);
    tcase_add_test(tests, profiling_verifies_and_does_not_time);
    tcase_add_test(tests, odd_conditions_label_the_row);
    tcase_add_test(tests, sustained_rows_have_watts_and_joules);
    tcase_add_test(tests, a_vendors_wrong_winner_is_replaced_by_the_next);
    tcase_add_test(tests, a_device_fault_is_blamed_on_the_running_job);
    tcase_add_test(tests, verifying_tries_every_configuration);
    return tests;
}
