/* The executable on the host. The machine may be busy, so nothing here needs it to be fast. */
#include "bench/load/load.h"
#include "tests/load/suite.h"

#include <math.h>
#include <signal.h>
#include <sys/stat.h>

#define TINY "--device cpu --model tiny.csv --dtype fp32 "
/* It starts no OpenMP threads, which are slow to meet on a busy machine. */
#define POOL "--device cpu --model pool.csv --dtype fp32 "
#define SLOWING POOL "--test soak --arrivals a.csv --wait-us 100000 --out run"
#define TWO_RATES POOL "--rate 55,66 --duration-ms 1500 --out run"

enum { WINDOWS = 40 };

START_TEST(bad_input_is_refused_with_its_cause) {
    static const char *const cases[][3] = {
        {"--slo fast", "", "--slo fast: expected a time"},
        {"--slo 1ms --slo=2ms", "", "--slo is given twice"},
        {"--soak", "", "--soak needs a value"},
        {"--soak 9d", "", "expected a duration"},
        {"--soak 1m --test ramp", "", "--soak cannot go with"},
        {"--soak 1m --timeout 30", "", "runs for 60 s, so --timeout"},
        {"--test ramp --rate 5", "", "the test ramp does not use rate"},
        {"--rate 5 --load-pct 50", "", "give one"},
        {"--test util", "", "give --tenant"},
        {"--test util --tenant process", "", "no second process"},
        {"--fail-ms 2000", "", "not before the end"},
        {"--dtype fp8", "", "networks take dtype"},
        {"--iterations 3", "", "--iterations does not apply"},
        {"--model resnet5", "", "resnet50"},
        {"--arrivals absent.csv", "", "absent.csv"},
        {"--arrivals a.csv", "when\n1\n2\n", "the columns are time_us"},
        {"--arrivals a.csv", "time_us\n", "two times or more"},
        {"--arrivals a.csv", "time_us\n5\n5\n", "two times or more"},
        {"--shapes a.csv", "rate,duration_s\n5,9\n", "'duration_s', which may change the work"},
        {"--arrivals a.csv", "time_us\n5\nsoon\n", "a.csv:3: column 1 (time_us): 'soon'"},
        {"--arrivals a.csv", "time_us\n5\n4\n",
         "a.csv:3: column 1 (time_us): the time goes backwards"},
        {"--arrivals a.csv", "time_us\n0\n1e15\n", "over a week"},
        {"--arrivals a.csv", "time_us,items\n0,1.5\n", "a.csv:2: column 2 (items): '1.5'"},
        {"--arrivals a.csv", "time_us,items\n0,257\n", "greatest value, 256"},
        {"--arrivals a.csv --rate 5", "time_us\n0\n9\n", "cannot go with rate"}};
    for (size_t i = (size_t)_i; i < WG_COUNT(cases); i += 4) {
        wg_write_file("a.csv", cases[i][1]);
        const wg_process_result ending = wg_load_with(cases[i][0]);
        ck_assert_msg(ending.status == WG_EXIT_USAGE, "%s: %s", cases[i][0], ending.err);
        wg_expect_within(ending.err, cases[i][2]);
    }
}
END_TEST

START_TEST(flags_with_units_become_axes) {
    const wg_table *soak = wg_load_rows("--list --soak 2h --slo=1.5ms --fallback");
    ck_assert_str_eq(wg_table_text(soak, 0, "name"),
                     "test=soak fallback=1 duration_ms=7200000 slo_us=1500");
    ck_assert_str_eq(wg_table_text(wg_load_rows("--list --slo 5"), 0, "test"), "ramp");
    ck_assert_str_eq(wg_table_text(wg_load_rows("--list --slo 5 --rate 9"), 0, "test"), "serve");
    ck_assert_uint_lt(wg_table_rows(wg_load_rows("--list --suite quick")),
                      wg_table_rows(wg_load_rows("--list --suite full")));
    wg_expect_within(wg_load_with("--help").out, "--soak DURATION");
}
END_TEST

START_TEST(the_generator_offers_fifty_thousand_a_second) {
    const wg_table *rows = wg_load_rows(TINY "--rate 50000 --duration-ms 500 --queue 64 --out run");
    const double offered = wg_figure(rows, 0, "samples") + wg_figure(rows, 0, "dropped");
    wg_expect_near(offered, 0.45 * 50000, 0.03);
    ck_assert_double_gt(wg_figure(rows, 0, "late_us"), 0);
    ck_assert_double_le(wg_figure(rows, 0, "most_depth"), 64);
    ck_assert_double_le(wg_figure(rows, 0, "most_batch"), 16);
    const wg_table *log = wg_expect_table(wg_read_file("run/load-log.csv"));
    ck_assert_uint_eq(wg_table_rows(log), WINDOWS);
    ck_assert_str_eq(wg_table_text(log, 3, "phase"), "warm-up");
    ck_assert_str_eq(wg_table_text(log, 4, "phase"), "steady");
    ck_assert_double_gt(wg_table_number(log, 39, "host_bytes"), 1e6);
    ck_assert_str_eq(wg_table_text(log, 39, "watts"), "");
}
END_TEST

START_TEST(a_file_is_replayed_and_too_few_samples_give_no_tail) {
    wg_write_file("a.csv", "time_us,items\n5000000,1\n5100000,3\n5150000,\n5200000,20\n");
    const wg_table *rows = wg_load_rows(
        TINY
        "--arrivals a.csv --streams 2 --tenant none,compute,process,pcie --slo 1us --warn-only");
    for (size_t row = 0; row < 3; row++) {
        ck_assert_double_eq(wg_figure(rows, row, "samples"), 3);
        ck_assert_double_eq(wg_figure(rows, row, "most_batch"), 20);
        ck_assert_double_nan(wg_figure(rows, row, "p95_us"));
        ck_assert_double_nan(wg_figure(rows, row, "late_us"));
        wg_expect_within(wg_table_text(rows, row, "note"), "SLO is missed");
    }
    wg_expect_within(wg_table_text(rows, 2, "config"), ", another process");
    wg_expect_within(wg_table_text(rows, 3, "note"), "no PCIe link");
}
END_TEST

START_TEST(an_injected_fault_loses_requests_unless_there_is_a_fallback) {
    const wg_table *rows =
        wg_load_rows(POOL "--rate 40 --duration-ms 1000 --fail-ms 700 --fallback 0,1");
    ck_assert_double_gt(wg_figure(rows, 0, "dropped"), 0);
    ck_assert_double_eq(wg_figure(rows, 1, "dropped"), 0);
    ck_assert_double_gt(wg_figure(rows, 1, "fallback_pct"), 10);
    ck_assert_double_gt(wg_figure(rows, 1, "fallback_us"), 0);
}
END_TEST

START_TEST(a_ramp_logs_its_steps_and_a_finished_run_resumes_as_it_is) {
    const char *flags =
        POOL "--slo 1us --duration-ms 150 --batch 2 --extreme-pct 0 --out run --resume --warn-only";
    const wg_table *rows = wg_load_rows(flags);
    ck_assert_double_ge(wg_figure(rows, 0, "capacity_per_s"), wg_figure(rows, 0, "served_per_s"));
    ck_assert_double_nan(wg_figure(rows, 0, "slo_per_s"));
    wg_expect_within(wg_table_text(rows, 0, "note"), "no rate met the SLO");
    const char *steps = wg_read_file("run/load-ramp.csv");
    ck_assert_uint_eq(wg_table_rows(wg_expect_table(steps)), 12);
    wg_load_rows(flags);
    ck_assert(strcmp(wg_read_file("run/load-ramp.csv"), steps) == 0);
}
END_TEST

/* In the last case, only the higher rate misses it. */
START_TEST(a_server_that_misses_its_slo_at_every_rate_exits_1) {
    static const struct {
        const char *flags;
        wg_exit status;
    } cases[] = {{POOL "--slo 1us --duration-ms 60 --batch 2 --extreme-pct 0", WG_EXIT_FAILED},
                 {POOL "--slo 1us --duration-ms 100 --rate 200,400", WG_EXIT_FAILED},
                 {POOL "--slo-us 1,9000000 --duration-ms 100 --rate 100", WG_EXIT_FAILED},
                 {POOL "--slo 9s --duration-ms 100 --rate 100,1000000", WG_EXIT_OK}};
    const wg_process_result ending = wg_load_with(cases[_i].flags);
    ck_assert_msg(ending.status == (int)cases[_i].status, "%s%s", ending.out, ending.err);
    ck_assert_int_eq(strstr(ending.err, "missed its SLO") != NULL, ending.status != WG_EXIT_OK);
}
END_TEST

/* It is cut off in its second case. */
START_TEST(a_run_that_is_cut_off_and_resumed_logs_each_window_once) {
    wg_load_rows("--list"); /* for pool.csv */
    const pid_t pid = wg_launch_main(wg_load_main, TWO_RATES);
    wg_await_text("run/load-log.csv", ",66,70,cpu,");
    const int cause = _i ? SIGINT : SIGKILL;
    kill(pid, cause);
    ck_assert_int_eq(wg_await(pid).status, -cause);
    const char *before = wg_read_file("run/load-log.csv");
    wg_expect_within(wg_load_with(TWO_RATES " --resume").err, "1 of 2 rows measured earlier");
    const char *after = wg_read_file("run/load-log.csv");
    const wg_table *log = wg_expect_table(after);
    ck_assert_uint_eq(wg_table_rows(log), 2 * (size_t)WINDOWS);
    ck_assert_str_eq(wg_table_text(log, WINDOWS - 1, "rate"), "55");
    ck_assert_str_eq(wg_table_text(log, WINDOWS, "rate"), "66");
    ck_assert_mem_eq(after, before, (size_t)(strstr(before, ",66,70,cpu,") - before));
}
END_TEST

START_TEST(a_row_whose_log_cannot_be_written_is_not_kept) {
    ck_assert(mkdir("run", S_IRWXU) == 0 && mkdir("run/load-log.csv.new", S_IRWXU) == 0);
    const wg_process_result ending = wg_load_with(TWO_RATES);
    ck_assert_int_eq(ending.status, WG_EXIT_FAILED);
    wg_expect_within(ending.err, "cannot write load-log.csv");
    ck_assert_uint_eq(wg_table_rows(wg_expect_table(wg_read_file("run/load.csv"))), 0);
}
END_TEST

/* Requests fill their batches at first, and later each must wait for a fuller batch. */
START_TEST(a_soak_that_slows_down_fails_with_a_drift_alarm) {
    FILE *file = fopen("a.csv", "w");
    ck_assert_ptr_nonnull(file);
    fputs("time_us,items\n", file);
    for (int ms = 0; ms <= 4000; ms += 10) {
        fprintf(file, "%d,%d\n", 1000 * ms, ms < 2000 ? 16 : 1);
    }
    fclose(file);
    const wg_process_result ending = wg_load_with(_i ? SLOWING " --warn-only" : SLOWING);
    ck_assert_int_eq(ending.status, _i ? WG_EXIT_OK : WG_EXIT_FAILED);
    wg_expect_within(ending.err, "raised an alarm");
    wg_expect_within(ending.out, "drift: the median latency rose");
    wg_expect_within(wg_read_file("run/load-log.csv"), ",decay,");
}
END_TEST

TCase *wg_command_tests(void) {
    TCase *tests = wg_scratch_tests("command");
    tcase_add_loop_test(tests, bad_input_is_refused_with_its_cause, 0, 4);
    tcase_add_test(tests, flags_with_units_become_axes);
    tcase_add_test(tests, the_generator_offers_fifty_thousand_a_second);
    tcase_add_test(tests, a_file_is_replayed_and_too_few_samples_give_no_tail);
    tcase_add_test(tests, an_injected_fault_loses_requests_unless_there_is_a_fallback);
    tcase_add_test(tests, a_ramp_logs_its_steps_and_a_finished_run_resumes_as_it_is);
    tcase_add_loop_test(tests, a_server_that_misses_its_slo_at_every_rate_exits_1, 0, 4);
    tcase_add_loop_test(tests, a_run_that_is_cut_off_and_resumed_logs_each_window_once, 0, 2);
    tcase_add_test(tests, a_row_whose_log_cannot_be_written_is_not_kept);
    tcase_add_loop_test(tests, a_soak_that_slows_down_fails_with_a_drift_alarm, 0, 2);
    return tests;
}
