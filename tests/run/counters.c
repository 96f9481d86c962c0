/* --counters from the command line to the row, with the host for a card and a mock for CUPTI. */
#include "harness/cli/main.h"
#include "harness/measure/session.h"
#include "tests/run/suite.h"
#include "tests/support/invoke.h"
#include "tests/support/toy.h"

#include <dlfcn.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>

#define CSV BRIEFLY "--format csv "
#define COUNTED CSV "--counters --n 4,5 --variant right,base"
#define LINE "timing without hardware counters: "

enum { MOCK_VERSION = 1000, ABSENT_VERSION = 99000, ROWS = 4 };

static char mock[PATH_MAX];
static int cuda_version = MOCK_VERSION;
static bool breaks_device, has_counted;

static bool succeed(void *context) {
    (void)context;
    return true;
}

static bool count(wg_backend *backend, const wg_launch_batch *batch, bool evict,
                  double values[WG_COUNTERS], wg_reason *why) {
    has_counted = true;
    if (batch->launches != 1 || evict || breaks_device) {
        backend->broken = true;
        return wg_refuse(&backend->fault, "an illegal address");
    }
    return wg_collect_counters(
        &(wg_counted_range){cuda_version, .prepare = succeed, .launch = succeed}, values, why);
}

static size_t measure(wg_session *session, const wg_job *jobs, size_t size, wg_result *results) {
    static wg_ops ops;
    if (has_counted) {
        fputs("timed after counting\n", stderr);
    }
    ops = *session->backend->ops;
    ops.count = count;
    session->backend->ops = &ops;
    return wg_measure_kernels(session, jobs, size, results);
}

static double half_of_n(const wg_variant *variant, const wg_task *task) {
    const double n = (double)*(const int64_t *)task->problem;
    return variant && variant->is_baseline ? (double)NAN : n / 2;
}

static int toy_main(int argc, char **argv) {
    static const wg_sweep sweeps[] = {
        {"counted", WG_ON_HOST, "--n 4 --counters", NULL},
        {"plain", WG_ON_HOST, "--n 5", NULL},
        {"long", WG_ON_HOST, "--n 4 --mode sustained", NULL},
    };
    wg_family family = wg_toy_family;
    family.columns = &(wg_derived_column){"half_of_n", half_of_n};
    family.column_count = 1;
    const wg_program program = {&family, sweeps, WG_COUNT(sweeps), NULL};
    return wg_benchmark_main(&(wg_benchmark){&program, .measure = measure}, argc, argv);
}

static wg_process_result run_with(const char *script, const char *flags, int status) {
    ck_assert_msg(dlopen(mock, RTLD_NOW | RTLD_LOCAL), "cannot load %s", mock);
    setenv("WG_MOCK", script, 1);
    const wg_process_result ending = wg_await(wg_launch_main(toy_main, flags));
    ck_assert_msg(ending.status == status, "%s: status %d: %s", flags, ending.status, ending.err);
    return ending;
}

static const char *counters_of(const wg_table *table, size_t row) {
    static const char *const columns[] = {"sectors_per_request", "dram_bytes",    "l2_hit_pct",
                                          "bank_conflicts",      "occupancy_pct", "tensor_pct"};
    static char text[WG_TEXT_SIZE];
    text[0] = '\0';
    for (size_t i = 0; i < WG_COUNT(columns); i++) {
        wg_append(text, sizeof text, "%s;", wg_table_text(table, row, columns[i]));
    }
    return text;
}

static void expect_timed_rows(wg_process_result ending, const char *counters) {
    const wg_table *table = wg_expect_table(ending.out);
    ck_assert_uint_eq(wg_table_rows(table), ROWS);
    for (size_t row = 0; row < ROWS; row++) {
        ck_assert(wg_table_number(table, row, "time_us") > 0);
        ck_assert_str_eq(counters_of(table, row), counters);
    }
}

static void expect_only_timings(wg_process_result ending, const char *remedy) {
    expect_timed_rows(ending, ";;;;;;");
    wg_expect_within(ending.err, LINE);
    wg_expect_within(ending.err, remedy);
    ck_assert_str_eq(strchr(ending.err, '\n'), "\n");
}

START_TEST(every_row_gets_the_counters_that_the_card_has) {
    static const char *const cases[][2] = {
        {"", "5;2147483680;50.5;31;75;12.5;"},
        {"dram__bytes.sum=1", "5;;50.5;31;75;12.5;"},
        {"l1tex__t_requests_pipe_lsu_mem_global_op_ld.sum=1", ";2147483680;50.5;31;75;12.5;"},
        {"loads=0", ";2147483680;50.5;31;75;12.5;"}};
    for (size_t i = 0; i < WG_COUNT(cases); i++) {
        const wg_process_result ending = run_with(cases[i][0], COUNTED, 0);
        expect_timed_rows(ending, cases[i][1]);
        ck_assert_str_eq(ending.err, "");
    }
}
END_TEST

static const char *const FAILURES[][2] = {
    {"cuptiProfilerInitialize=35", "NVreg_RestrictProfilingToAdminUsers=0"},
    {"cuptiProfilerGetCounterAvailability=35", "run as root"},
    {"cuptiRangeProfilerEnable=40", "hypervisor"},
    {"cuptiRangeProfilerSetConfig=26", "dcgmi profile --pause"},
    {"cuptiRangeProfilerPushRange=999", "cuptiRangeProfilerPushRange gave an error (999)"},
    {"cuptiRangeProfilerPopRange=9", "cuptiRangeProfilerPopRange gave an error (9)"},
    {"dropped=1", "did not complete"},
    {"passes=1000", "did not complete"},
    {"cuptiRangeProfilerStart=crash", "signal 11"},
    {"cuptiRangeProfilerDecodeData=hang", "timed out"}};

START_TEST(without_counters_timings_go_on_and_one_line_says_why) {
    const bool hangs = strstr(FAILURES[_i][0], "hang");
    expect_only_timings(run_with(FAILURES[_i][0], hangs ? COUNTED " --timeout 1.5" : COUNTED, 0),
                        FAILURES[_i][1]);
}
END_TEST

START_TEST(so_they_do_without_cupti_or_a_card_or_after_a_fault) {
    cuda_version = ABSENT_VERSION;
    expect_only_timings(run_with("", COUNTED, 0), "LD_LIBRARY_PATH");
    expect_only_timings(wg_invoke(&wg_toy_program, COUNTED), "--device cpu");
    breaks_device = true;
    expect_only_timings(run_with("", COUNTED, 0), "an illegal address");
}
END_TEST

START_TEST(cupti_is_left_alone_unless_a_flag_or_a_sweep_asks) {
    const char *crashes = "cuptiProfilerInitialize=crash";
    ck_assert_str_eq(run_with(crashes, CSV "--n 4", 0).err, "");
    ck_assert_str_eq(run_with(crashes, CSV "--sweep counted --profile", 0).err, "");
    wg_expect_within(run_with("", CSV "--counters --profile", 2).err, "cannot go with --counters");
    const wg_table *table = wg_expect_table(run_with("", CSV, 0).out);
    ck_assert_str_eq(wg_table_text(table, 0, "sectors_per_request"), "5");
    ck_assert_str_eq(counters_of(table, 1), ";;;;;;");
}
END_TEST

START_TEST(no_worker_times_after_counting) {
    const char *flags = CSV "--counters --n 20:59"; /* three groups */
    const wg_process_result counted = run_with("", flags, 0);
    const wg_table *table = wg_expect_table(counted.out);
    ck_assert_str_eq(counted.err, "");
    ck_assert_uint_eq(wg_table_rows(table), 40);
    ck_assert_str_eq(wg_table_text(table, 39, "sectors_per_request"), "5");
    const wg_process_result refused = run_with("cuptiProfilerInitialize=35", flags, 0);
    ck_assert_uint_eq(wg_table_rows(wg_expect_table(refused.out)), 40);
    ck_assert_str_eq(strchr(refused.err, '\n'), "\n");
}
END_TEST

START_TEST(a_sweep_sets_its_mode_unless_the_user_does) {
    const wg_table *table = wg_expect_table(run_with("", CSV, 0).out);
    ck_assert_str_eq(wg_table_text(table, 0, "mode"), "burst");
    ck_assert_str_eq(wg_table_text(table, 2, "mode"), "sustained");
    ck_assert_uint_eq(wg_table_rows(wg_expect_table(run_with("", CSV "--mode burst", 0).out)), 2);
}
END_TEST

START_TEST(resuming_keeps_counters_and_derived_columns) {
    const char *whole = run_with("", COUNTED " --out run", 0).out;
    ck_assert_str_eq(wg_table_text(wg_expect_table(whole), 2, "half_of_n"), "2.5");
    ck_assert_str_eq(wg_table_text(wg_expect_table(whole), 3, "half_of_n"), "");
    ck_assert_str_eq(run_with("", COUNTED " --out run --resume", 0).out, whole);
    wg_expect_within(run_with("", CSV "--n 4,5 --variant right,base --out run --resume", 2).err,
                     "--counters was on and is now off");
}
END_TEST

START_TEST(a_list_has_the_derived_columns_and_still_feeds_shapes) {
    const char *list = run_with("", "--list --format csv --n 4,5", 0).out;
    ck_assert_str_eq(wg_table_text(wg_expect_table(list), 1, "half_of_n"), "2.5");
    wg_write_file("list.csv", list);
    const wg_process_result again = run_with("", "--list --format csv --shapes list.csv", 0);
    ck_assert_str_eq(again.out, list);
    ck_assert_str_eq(again.err, "");
    wg_expect_within(run_with("", "--list --n 4,5", 0).out, " 2.50\n");
}
END_TEST

TCase *wg_counter_tests(void) {
    /* Before the tests leave the repository's root. */
    if (!realpath(WG_BIN_DIR "/../tests/mocks/libcupti.so.1", mock)) {
        strcpy(mock, "the mock of CUPTI");
    }
    TCase *tests = wg_scratch_tests("counters");
    tcase_add_test(tests, every_row_gets_the_counters_that_the_card_has);
    tcase_add_loop_test(tests, without_counters_timings_go_on_and_one_line_says_why, 0,
                        WG_COUNT(FAILURES));
    tcase_add_test(tests, so_they_do_without_cupti_or_a_card_or_after_a_fault);
    tcase_add_test(tests, cupti_is_left_alone_unless_a_flag_or_a_sweep_asks);
    tcase_add_test(tests, no_worker_times_after_counting);
    tcase_add_test(tests, a_sweep_sets_its_mode_unless_the_user_does);
    tcase_add_test(tests, resuming_keeps_counters_and_derived_columns);
    tcase_add_test(tests, a_list_has_the_derived_columns_and_still_feeds_shapes);
    return tests;
}
