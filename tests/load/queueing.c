/* The server on a fake clock, against queueing theory and worked examples. */
#include "bench/load/figures.h"
#include "bench/load/ramp.h"
#include "harness/base/hash.h"
#include "tests/load/suite.h"

#include <math.h>

static const double SERVICE_US = 1000;
static const wg_fake STEADY = {.batch_us = 1000};

static wg_server_config md1(double load, double requests) {
    return (wg_server_config){.policy = {.batch = 1, .queue = 100000},
                              .arrivals = {.per_s = load * 1e6 / SERVICE_US, .seed = 1},
                              .duration_us = requests * SERVICE_US / load,
                              .instances = 1};
}

/* Erlang's formula for the share of an M/D/1 queue's requests that wait at most `t` services. */
static double share_waiting_within(double load, double t) {
    double sum = 0;
    for (int k = 0; k <= (int)t; k++) {
        sum += pow(load * (k - t), k) / tgamma(k + 1) * exp(load * (t - k));
    }
    return (1 - load) * sum;
}

START_TEST(latency_and_depth_follow_md1_theory) {
    static const double loads[] = {0.3, 0.6, 0.8};
    const double load = loads[_i], wait = load / (2 * (1 - load));
    const wg_server_config config = md1(load, 1e6);
    const wg_server_stats *seen = wg_serve_fake(STEADY, &config);
    wg_expect_near(wg_mean_us(&seen->latency) / SERVICE_US - 1, wait, 0.03);
    wg_expect_near((double)seen->depth_sum / (double)seen->offered, load * wait, 0.04);
    wg_expect_near(seen->served_per_s, config.arrivals.per_s, 0.005);
    const double p95 = wg_percentile_us(&seen->latency, 95) / SERVICE_US;
    const double p99 = wg_percentile_us(&seen->latency, 99) / SERVICE_US;
    wg_expect_near(1 - share_waiting_within(load, p95 - 1), 0.05, 0.1);
    wg_expect_near(1 - share_waiting_within(load, p99 - 1), 0.01, 0.2);
    ck_assert_double_eq(wg_worst_us(&seen->lateness), 0);
}
END_TEST

/* Pollaczek and Khinchine: services of 1 and 8 units have a mean of 1.7 and a mean square of 7.3.
 */
START_TEST(extreme_requests_follow_mg1_theory) {
    wg_server_config config = md1(0.3, 1e6);
    config.arrivals.extreme_share = 0.1;
    config.arrivals.extreme_items = 8;
    const wg_server_stats *seen = wg_serve_fake((wg_fake){.item_us = SERVICE_US}, &config);
    wg_expect_near(wg_mean_us(&seen->latency) / SERVICE_US, 1.7 + 0.3 * 7.3 / (2 * 0.49), 0.02);
    ck_assert_int_eq(seen->max_batch, 8);
}
END_TEST

/* With one place to wait, M/D/1 serves 1 / (load + exp(-load)) of its requests. */
START_TEST(a_bounded_queue_drops_what_theory_says) {
    wg_server_config config = md1(1.5, 3e5);
    config.policy.queue = 1;
    const wg_server_stats *seen = wg_serve_fake(STEADY, &config);
    wg_expect_near((double)seen->dropped / (double)seen->offered, 1 - 1 / (1.5 + exp(-1.5)), 0.01);
    ck_assert_double_le(wg_worst_us(&seen->latency), 2 * SERVICE_US);
    ck_assert_int_eq(seen->max_depth, 1);
}
END_TEST

START_TEST(a_batch_leaves_when_it_is_full_or_has_waited) {
    /* Three fill a batch at 10020. The fourth waits 300 for a fuller batch and gets the fifth. The
     * sixth is too large for any batch, and the seventh cannot join it. */
    wg_arrival arrivals[] = {{10000, 1}, {10010, 2}, {10020, 1}, {11000, 1},
                             {11200, 1}, {12000, 9}, {12001, 1}};
    const wg_recording recording = {arrivals, WG_COUNT(arrivals), 9};
    const wg_server_config config = {{4, 300, 8}, {.recording = &recording}, 12001, .instances = 1};
    const wg_server_stats *seen = wg_serve_fake((wg_fake){.batch_us = 100}, &config);
    ck_assert_double_eq(seen->latency.sum_us, 120 + 110 + 100 + 400 + 200 + 100 + 400);
    ck_assert_int_eq(seen->batches, 4);
    ck_assert_int_eq(seen->items, 16);
}
END_TEST

START_TEST(a_stall_counts_against_every_request_that_it_delays) {
    const wg_server_config config = md1(0.1, 10000);
    const wg_fake stalling = {.batch_us = SERVICE_US, .stall_at_us = 5e7, .stall_us = 3e6};
    const wg_server_stats *seen = wg_serve_fake(stalling, &config);
    /* The stall is a thirtieth of the measured time, so the worst 1% waited out 70% of it. */
    wg_expect_near(wg_tail_us(&seen->lateness), 2.1e6, 0.1);
    ck_assert_double_ge(wg_percentile_us(&seen->latency, 99), wg_tail_us(&seen->lateness));
    wg_expect_near(wg_percentile_us(&seen->latency, 50), SERVICE_US, 0.003);
}
END_TEST

START_TEST(batches_and_streams_multiply_the_capacity) {
    wg_server_config config = md1(1, 1000);
    config.saturates = true;
    config.policy.batch = 8;
    config.instances = 3;
    wg_expect_near(wg_serve_fake(STEADY, &config)->served_per_s, 24000, 0.002);
}
END_TEST

START_TEST(the_fallback_serves_only_on_overload_or_failure) {
    wg_fake fake = {.batch_us = SERVICE_US, .fallback_us = 2 * SERVICE_US};
    wg_server_config light = md1(0.2, 10000), heavy = md1(1.25, 1e5);
    light.policy.queue = heavy.policy.queue = 200;
    ck_assert_int_gt(wg_serve_fake(fake, &heavy)->dropped, 15000);
    light.has_fallback = heavy.has_fallback = true;
    ck_assert_int_eq(wg_serve_fake(fake, &light)->fallback.count, 0);
    const wg_server_stats *seen = wg_serve_fake(fake, &heavy);
    ck_assert_int_eq(seen->dropped, 0);
    wg_expect_near((double)seen->fallback.count / (double)seen->offered, 0.2, 0.05);

    fake.failing_batch = 5500;
    seen = wg_serve_fake(fake, &light);
    ck_assert_int_eq(seen->dropped, 0);
    wg_expect_near((double)seen->fallback.count / (double)seen->offered, 0.5, 0.05);
    ck_assert_double_ge(seen->fallback.min_us, fake.fallback_us - 1e-3);
    light.has_fallback = false;
    seen = wg_serve_fake(fake, &light);
    wg_expect_near((double)seen->dropped / (double)seen->offered, 0.5, 0.05);
}
END_TEST

static double draw(uint64_t *state, int least, int most) {
    return (double)(least + wg_random_below(state, most - least + 1));
}

/* wg_serve_fake checks that every request is served or dropped, once. */
START_TEST(no_policy_loses_a_request_or_overfills_a_batch) {
    uint64_t state = 7;
    for (int i = 0; i < 300; i++) {
        wg_server_config config = md1(draw(&state, 1, 60) / 10, 400);
        config.policy.batch = (int)draw(&state, 1, 20);
        config.policy.wait_us = draw(&state, 0, 5000);
        config.policy.queue = (size_t)draw(&state, 1, 40);
        config.arrivals.extreme_share = 0.2;
        config.arrivals.extreme_items = (int)draw(&state, 1, config.policy.batch);
        config.arrivals.seed = state;
        config.instances = (int)draw(&state, 1, 16);
        config.has_fallback = i % 2;
        config.fail_us = i % 3 == 0 ? config.duration_us / 2 : 0;
        const wg_fake fake = {500, 100, 3000, .failing_batch = (int)draw(&state, 0, 200)};
        ck_assert_int_le(wg_serve_fake(fake, &config)->max_batch, config.policy.batch);
    }
}
END_TEST

static bool step_md1(void *context, double per_s, wg_server_stats *stats) {
    const wg_server_config config = md1(per_s * SERVICE_US / 1e6, 2e5);
    ++*(int *)context;
    *stats = *wg_serve_fake(STEADY, &config);
    return true;
}

START_TEST(the_ramp_finds_the_knee_and_the_highest_rate_of_theory) {
    static wg_ramp_result ramp_result;
    int steps = 0;
    ck_assert(wg_run_ramp(&(wg_ramp){1000, 6 * SERVICE_US, step_md1, &steps}, &ramp_result));
    ck_assert_int_eq(steps, WG_MAX_RAMP_STEPS);
    wg_expect_near(ramp_result.knee_per_s.median, 1000 * (2 - sqrt(2)), 0.1);
    ck_assert(ramp_result.knee_per_s.low > 150 && ramp_result.knee_per_s.low < 450);
    ck_assert(ramp_result.knee_per_s.high > 720 && ramp_result.knee_per_s.high < 850);
    wg_expect_near(1 - share_waiting_within(ramp_result.best_per_s / 1000, 5), 0.01, 0.3);
    ck_assert_double_le(wg_tail_us(&ramp_result.best.latency), 6 * SERVICE_US);
    ck_assert(wg_run_ramp(&(wg_ramp){1000, SERVICE_US / 2, step_md1, &steps}, &ramp_result));
    ck_assert_double_nan(ramp_result.best_per_s);
}
END_TEST

START_TEST(no_rate_exceeds_a_capacity_that_was_measured_low) {
    static wg_ramp_result ramp_result;
    int steps = 0;
    ck_assert(wg_run_ramp(&(wg_ramp){900, 0, step_md1, &steps}, &ramp_result));
    wg_expect_near(ramp_result.capacity_per_s, 1000, 0.01);
    ck_assert_double_gt(ramp_result.best_per_s, 900);
    ck_assert_double_le(ramp_result.best_per_s, ramp_result.capacity_per_s);
    wg_result result = wg_blank_load_result();
    result.figures[WG_CAPACITY_PER_S] = 900;
    wg_report_server_stats(&ramp_result.best, &result);
    ck_assert_double_eq(result.figures[WG_CAPACITY_PER_S], result.figures[WG_SERVED_PER_S]);
}
END_TEST

START_TEST(a_slow_start_does_not_lower_the_capacity) {
    wg_server_config config = md1(1, 1000);
    config.saturates = true;
    const wg_fake cold = {.batch_us = SERVICE_US, .stall_us = 50000};
    wg_expect_near(wg_serve_fake(cold, &config)->served_per_s, 1000, 0.002);
}
END_TEST

START_TEST(the_interval_of_p99_covers_that_of_a_long_run) {
    enum { RUNS = 100 };
    wg_server_config config = md1(0.7, 1000000);
    const double truth_us = wg_percentile_us(&wg_serve_fake(STEADY, &config)->latency, 99);
    int covered = 0, narrow = 0;
    for (uint64_t seed = 1; seed <= RUNS; seed++) {
        config = md1(0.7, 10000);
        config.arrivals.seed = seed;
        const wg_server_stats *stats = wg_serve_fake(STEADY, &config);
        const wg_estimate p99_us = wg_p99_us(&stats->latency, stats->segments);
        covered += p99_us.low <= truth_us && truth_us <= p99_us.high;
        narrow += p99_us.low > 0.75 * p99_us.median;
    }
    ck_assert_int_ge(covered, 90);
    ck_assert_int_ge(narrow, 90);
}
END_TEST

START_TEST(a_slow_batch_is_not_taken_for_falling_behind) {
    wg_server_config config = md1(1.1, 5000);
    ck_assert(!wg_meets_slo(wg_serve_fake(STEADY, &config), 0));
    config.policy.batch = 256;
    ck_assert(wg_meets_slo(wg_serve_fake((wg_fake){.batch_us = 150000}, &config), 0));
}
END_TEST

START_TEST(a_percentile_needs_ten_samples_beyond_it) {
    static wg_histogram times;
    ck_assert_double_nan(wg_percentile_us(&times, 50));
    for (int i = 1; i <= 10000; i++) {
        wg_histogram_add(&times, i);
        if (isfinite(wg_percentile_us(&times, 95)) != (i >= 200) ||
            isfinite(wg_percentile_us(&times, 99.9)) != (i >= 10000) ||
            (i < 1000 && wg_tail_us(&times) != i)) {
            ck_abort_msg("with %d times", i);
        }
    }
    wg_expect_near(wg_percentile_us(&times, 50), 5000, 0.003);
    wg_expect_near(wg_tail_us(&times), 9900, 0.003);
    wg_histogram_add(&times, 0);
    wg_histogram_add(&times, 1e300);
    ck_assert_double_eq(wg_worst_us(&times), 1e300);
}
END_TEST

TCase *wg_queueing_tests(void) {
    TCase *tests = tcase_create("queueing");
    tcase_add_loop_test(tests, latency_and_depth_follow_md1_theory, 0, 3);
    tcase_add_test(tests, extreme_requests_follow_mg1_theory);
    tcase_add_test(tests, a_bounded_queue_drops_what_theory_says);
    tcase_add_test(tests, a_batch_leaves_when_it_is_full_or_has_waited);
    tcase_add_test(tests, a_stall_counts_against_every_request_that_it_delays);
    tcase_add_test(tests, batches_and_streams_multiply_the_capacity);
    tcase_add_test(tests, the_fallback_serves_only_on_overload_or_failure);
    tcase_add_test(tests, no_policy_loses_a_request_or_overfills_a_batch);
    tcase_add_test(tests, the_ramp_finds_the_knee_and_the_highest_rate_of_theory);
    tcase_add_test(tests, no_rate_exceeds_a_capacity_that_was_measured_low);
    tcase_add_test(tests, a_slow_start_does_not_lower_the_capacity);
    tcase_add_test(tests, a_slow_batch_is_not_taken_for_falling_behind);
    tcase_add_test(tests, a_percentile_needs_ten_samples_beyond_it);
    tcase_add_test(tests, the_interval_of_p99_covers_that_of_a_long_run);
    return tests;
}
