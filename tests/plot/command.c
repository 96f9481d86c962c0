/* What goes wrong, with stand-ins for gnuplot. */
#include <stdlib.h>
#include <sys/stat.h>

#include "tests/plot/fixture.h"

static void expect(wg_plot_outcome outcome, int status, const char *message) {
    WG_ASSERT_HAS(outcome.errors, message);
    ck_assert_int_eq(outcome.status, status);
    ck_assert_str_eq(outcome.out, "");
}

static void put_run(void) {
    wg_put_file("run", "environment.csv", WG_TEST_ENVIRONMENT);
    wg_put_file("run", "memory.csv",
                "sweep,variant,origin,status,stride,gbps\n"
                "stride,auto,ours,ok,1,900\nbanks,auto,ours,ok,1,9000\n");
}

static void put_gnuplot(const char *script) {
    wg_put_file("bin", "gnuplot", script);
    ck_assert_int_eq(chmod("bin/gnuplot", S_IRWXU), 0);
    setenv("GNUPLOT", "bin/gnuplot", 1);
}

static wg_plot_outcome draw_into(const char *folder) {
    const wg_path scripts = wg_source_path("plots");
    return WG_PLOT("run", "--out", folder, "--scripts", scripts.text);
}

START_TEST(bad_usage_is_named) {
    expect(WG_PLOT("--recorded"), WG_EXIT_USAGE, "name a run folder");
    expect(WG_PLOT("run", "--record"), WG_EXIT_USAGE, "unknown flag --record");
    expect(WG_PLOT("run", "--out"), WG_EXIT_USAGE, "--out needs a value");
    expect(WG_PLOT("run", "--out="), WG_EXIT_USAGE, "--out needs a value");
    expect(WG_PLOT("run", "--summary=1"), WG_EXIT_USAGE, "--summary takes no value");
    expect(WG_PLOT("run", "other"), WG_EXIT_USAGE, "unexpected argument 'other'");
    expect(WG_PLOT("run", "--summary", "--out=x"), WG_EXIT_USAGE, "--summary draws nothing");
    const wg_plot_outcome help = WG_PLOT("--help");
    ck_assert_int_eq(help.status, WG_EXIT_OK);
    WG_ASSERT_HAS(help.out, "Usage: warpgauge-plot RUN");
}
END_TEST

START_TEST(an_unreadable_run_is_named) {
    expect(WG_PLOT("run"), WG_EXIT_USAGE, "run: No such file");
    put_run();
    wg_put_file("run", "gemm.csv", "m,n,k\n1,2,3\n");
    expect(WG_PLOT("run"), WG_EXIT_USAGE, "run/gemm.csv:1: no column is named status");
    wg_put_file("run", "gemm.csv", "status,variant,origin\nok,a,b,c,d\nok,a,b\n");
    expect(WG_PLOT("--summary", "run"), WG_EXIT_USAGE, "run/gemm.csv:2: ");
    wg_put_file("run", "gemm.csv", "status;variant;origin\nok;a;b\nTotal;;\n");
    expect(WG_PLOT("run"), WG_EXIT_USAGE, "run/gemm.csv:3: status 'Total'");
    wg_put_file("run", "gemm.csv", "");
    wg_put_file("run", "toy.csv", "family,status,variant,origin,time_us\ntoy,ok,a,user,###\n");
    expect(WG_PLOT("run"), WG_EXIT_USAGE, "run/toy.csv:2: time_us is '###'");
}
END_TEST

START_TEST(without_gnuplot_it_says_where_to_draw) {
    put_run();
    unsetenv("GNUPLOT");
    setenv("PATH", "run", 1);
    expect(WG_PLOT("run"), WG_EXIT_FAILED, "make plots RUN=folder");
    setenv("GNUPLOT", "./absent", 1);
    expect(WG_PLOT("run"), WG_EXIT_FAILED, "GNUPLOT names no program: ./absent");
}
END_TEST

START_TEST(a_failing_gnuplot_loses_nothing) {
    put_run();
    wg_put_file("charts", "memory-stride.svg", "earlier");
    ck_assert_int_eq(mkdir("scratch", S_IRWXU), 0);
    setenv("TMPDIR", "scratch", 1);

    put_gnuplot("#!/bin/sh\necho half >image\necho its own words >&2\nexit 3\n");
    const wg_plot_outcome outcome = draw_into("charts");
    expect(outcome, WG_EXIT_FAILED, "its own words");
    expect(outcome, WG_EXIT_FAILED, "exit code 3 while drawing memory-stride.svg");
    expect(outcome, WG_EXIT_FAILED, "exit code 3 while drawing memory-banks.svg");
    put_gnuplot("#!/bin/sh\n");
    expect(draw_into("charts"), WG_EXIT_FAILED, "wrote nothing for memory-stride.svg");

    ck_assert_str_eq(wg_file_text("charts/memory-stride.svg"), "earlier");
    ck_assert_uint_eq(wg_count_entries("charts"), 1);
    ck_assert_uint_eq(wg_count_entries("scratch"), 0);
}
END_TEST

START_TEST(bad_folders_are_named) {
    put_run();
    put_gnuplot("#!/bin/sh\n");
    expect(WG_PLOT("run", "--scripts", "run"), WG_EXIT_FAILED, "cannot read the chart scripts");
    expect(draw_into("run/memory.csv"), WG_EXIT_FAILED, "(Not a directory): run/memory.csv");
}
END_TEST

START_TEST(a_run_without_points_is_no_error) {
    wg_put_file("run", "environment.csv", WG_TEST_ENVIRONMENT);
    wg_put_file("run", "gemm.csv", "");
    put_gnuplot("#!/bin/sh\nexit 1\n");
    expect(draw_into("charts"), WG_EXIT_OK, "no charts");
}
END_TEST

TCase *wg_plot_command_tests(void) {
    TCase *tests = wg_case_in_sandbox("command");
    tcase_add_test(tests, bad_usage_is_named);
    tcase_add_test(tests, an_unreadable_run_is_named);
    tcase_add_test(tests, without_gnuplot_it_says_where_to_draw);
    tcase_add_test(tests, a_failing_gnuplot_loses_nothing);
    tcase_add_test(tests, bad_folders_are_named);
    tcase_add_test(tests, a_run_without_points_is_no_error);
    return tests;
}
