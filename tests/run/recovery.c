/* Crashes, hangs and interrupts cost no more rows than they must. */
#include "harness/run/supervisor.h"
#include "tests/run/suite.h"
#include "tests/support/invoke.h"
#include "tests/support/toy.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>

#define CSV BRIEFLY "--format csv "

enum { POLL_MS = 100 };

/* Each row as "N:VARIANT:STATUS". */
static const char *summary_of(const wg_table *table) {
    static char text[4 * WG_TEXT_SIZE];
    text[0] = '\0';
    for (size_t row = 0; row < wg_table_rows(table); row++) {
        wg_append(text, sizeof text, "%s%s:%s:%s", row > 0 ? " " : "",
                  wg_table_text(table, row, "n"), wg_table_text(table, row, "variant"),
                  wg_table_text(table, row, "status"));
    }
    return text;
}

static const wg_table *expect_rows(const char *flags, int status, const char *rows) {
    wg_process_result ending = wg_invoke(&wg_toy_program, flags);
    ck_assert_msg(ending.status == status, "%s: status %d: %s", flags, ending.status, ending.err);
    const wg_table *table = wg_expect_table(ending.out);
    ck_assert_str_eq(summary_of(table), rows);
    return table;
}

static pid_t await_hanging_worker(void) {
    const char *line = wg_await_text("stderr", WG_TOY_HANGING);
    return (pid_t)strtol(line + strlen(WG_TOY_HANGING), NULL, 10);
}

START_TEST(a_crash_costs_only_its_own_row) {
    const wg_table *table = expect_rows(CSV "--n 2:4 --variant crash,right,quit", 1,
                                        "2:crash:ok 2:right:ok 2:quit:ok "
                                        "3:crash:failed 3:right:ok 3:quit:failed "
                                        "4:crash:ok 4:right:ok 4:quit:ok");
    wg_expect_within(wg_table_text(table, 3, "note"), "signal 11");
    wg_expect_within(wg_table_text(table, 5, "note"), "exited with status 0");
    ck_assert_str_eq(wg_table_text(table, 3, "time_us"), "");
}
END_TEST

START_TEST(a_variant_that_always_crashes_still_lets_the_suite_end) {
    expect_rows(CSV "--variant doomed", 1,
                "1:doomed:failed 2:doomed:failed 3:doomed:failed 4:doomed:failed 5:doomed:failed");
    expect_rows(CSV "--sweep host --variant right,doomed", 1,
                "1:right:ok 1:doomed:failed 2:right:ok 2:doomed:failed");
}
END_TEST

START_TEST(every_job_gets_one_row_in_order_wherever_the_crashes_fall) {
    unsigned seed = 6;
    char flags[4 * WG_TEXT_SIZE] = CSV "--variant crash,right --n 1";
    char rows[4 * WG_TEXT_SIZE] = "1:crash:ok 1:right:ok";
    for (int i = 0; i < 35; i++) {
        int n = 1 + rand_r(&seed) % 7;
        wg_append(flags, sizeof flags, ",%d", n);
        wg_append(rows, sizeof rows, " %d:crash:%s %d:right:ok", n,
                  n == WG_TOY_TRAP ? "failed" : "ok", n);
    }
    expect_rows(flags, 1, rows);
}
END_TEST

START_TEST(a_hang_is_timed_out) {
    const wg_table *table = expect_rows(CSV "--n 3,4 --variant right,hang --timeout 1.5", 1,
                                        "3:right:ok 3:hang:failed 4:right:ok 4:hang:ok");
    wg_expect_within(wg_table_text(table, 1, "note"), "timed out after 1.5 s");
    ck_assert_int_ne(kill(await_hanging_worker(), 0), 0);
}
END_TEST

START_TEST(short_steps_add_up_to_a_timeout) {
    expect_rows("--device cpu --cache hot --format csv --n 4 --variant slow --iterations 500 "
                "--timeout 0.5",
                1, "4:slow:failed");
}
END_TEST

START_TEST(time_spent_suspended_is_not_charged) {
    pid_t pid = wg_launch(&wg_toy_program, CSV "--n 3 --variant hang --timeout 1.5", -1);
    await_hanging_worker();
    kill(-pid, SIGSTOP);
    poll(NULL, 0, 1600);
    kill(-pid, SIGCONT);
    poll(NULL, 0, POLL_MS);
    kill(pid, SIGTERM);
    ck_assert_str_eq(summary_of(wg_expect_table(wg_await(pid).out)), "");
}
END_TEST

START_TEST(a_crash_between_jobs_costs_only_its_case) {
    const wg_table *table =
        expect_rows(CSV "--n 12:14 --variant right,base", 1,
                    "12:right:ok 12:base:ok 13:right:failed 13:base:failed 14:right:ok 14:base:ok");
    wg_expect_within(wg_table_text(table, 2, "note"), "signal 11");
}
END_TEST

START_TEST(a_library_that_crashes_when_asked_is_left_out_of_the_record) {
    expect_rows(CSV "--n 4 --variant unloadable,base --out run", 0, "4:unloadable:ok 4:base:ok");
    wg_expect_within(wg_read_file("run/environment.csv"), "\ntoyblas_version,1.2.3\n");
}
END_TEST

static void ignore_fact(void *context, const char *key, const char *value) {
    (void)context, (void)key, (void)value;
}

static void ignore_tick(void *context) {
    (void)context;
}

static bool go_on(void *context) {
    (void)context;
    return true;
}

static void keep_result(void *context, size_t job, const wg_result *result) {
    ((wg_result *)context)[job] = *result;
}

START_TEST(the_harness_has_a_limit_of_its_own) {
    wg_job_list job_list = wg_plan_jobs(&wg_toy_program, BRIEFLY "--n 17,18");
    wg_reason why;
    ck_assert_ptr_nonnull(freopen("stderr", "w", stderr));
    wg_result results[2] = {{.status = WG_SKIPPED}, {.status = WG_SKIPPED}};
    wg_run_callbacks callbacks = {ignore_fact, go_on,       keep_result,       go_on,
                                  NULL,        ignore_tick, .context = results};
    wg_supervisor_options rules = {
        .device = WG_HOST_DEVICE, .job_limit_s = 60, .harness_limit_s = 1.5};
    ck_assert(wg_supervise(&job_list, &rules, &callbacks, &why));
    ck_assert_int_eq(results[0].status, WG_FAILED);
    wg_expect_within(results[0].note, "no progress for 1.5 s");
    ck_assert_int_eq(results[1].status, WG_OK);
    wg_job_list_free(&job_list);
}
END_TEST

START_TEST(an_interrupt_keeps_every_finished_row) {
    static const int signals[] = {SIGINT, SIGTERM};
    pid_t pid = wg_launch(&wg_toy_program, BRIEFLY "--format json --variant hang --out run", -1);
    pid_t worker = await_hanging_worker();
    kill(-pid, signals[_i]);
    wg_process_result ending = wg_await(pid);
    ck_assert_int_eq(ending.status, -signals[_i]);
    wg_expect_within(ending.err, "interrupted after 2 of 5 rows");
    wg_expect_within(ending.out, "\"n\": 2, ");
    ck_assert_str_eq(strrchr(ending.out, '}'), "}\n]\n");
    ck_assert_str_eq(summary_of(wg_expect_table(wg_read_file("run/toy.csv"))),
                     "1:hang:ok 2:hang:ok");
    ck_assert_int_ne(kill(worker, 0), 0);
}
END_TEST

START_TEST(a_killed_supervisor_leaves_its_rows_and_no_worker) {
    ck_assert_int_eq(prctl(PR_SET_CHILD_SUBREAPER, 1), 0);
    pid_t pid = wg_launch(&wg_toy_program, BRIEFLY "--variant hang --out run", -1);
    pid_t worker = await_hanging_worker();
    wg_await_text("run/toy.csv", "n=2");
    kill(pid, SIGKILL);
    wg_await(pid);
    ck_assert_int_eq(wg_await(worker).status, -SIGKILL);
    ck_assert_str_eq(summary_of(wg_expect_table(wg_read_file("run/toy.csv"))),
                     "1:hang:ok 2:hang:ok");
}
END_TEST

TCase *wg_recovery_tests(void) {
    TCase *tests = wg_scratch_tests("recovery");
    tcase_add_test(tests, a_crash_costs_only_its_own_row);
    tcase_add_test(tests, a_variant_that_always_crashes_still_lets_the_suite_end);
    tcase_add_test(tests, every_job_gets_one_row_in_order_wherever_the_crashes_fall);
    tcase_add_test(tests, a_hang_is_timed_out);
    tcase_add_test(tests, short_steps_add_up_to_a_timeout);
    tcase_add_test(tests, time_spent_suspended_is_not_charged);
    tcase_add_test(tests, a_crash_between_jobs_costs_only_its_case);
    tcase_add_test(tests, a_library_that_crashes_when_asked_is_left_out_of_the_record);
    tcase_add_test(tests, the_harness_has_a_limit_of_its_own);
    tcase_add_loop_test(tests, an_interrupt_keeps_every_finished_row, 0, 2);
    tcase_add_test(tests, a_killed_supervisor_leaves_its_rows_and_no_worker);
    return tests;
}
