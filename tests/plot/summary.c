#include <stdlib.h>

#include "tests/plot/fixture.h"

static wg_plot_outcome summarise(const char *environment, const char *file, const char *rows) {
    wg_put_file("run", "environment.csv", environment);
    wg_put_file("run", file, rows);
    setenv("GNUPLOT", "./absent", 1);
    const wg_plot_outcome outcome = WG_PLOT("--summary", "run");
    ck_assert_msg(outcome.status == 0, "%s", outcome.errors);
    return outcome;
}

START_TEST(bandwidths_stand_against_the_pin_rate) {
    const wg_plot_outcome summary = summarise(WG_TEST_ENVIRONMENT, "memory.csv",
                                              "pattern,variant,origin,status,cache,gbps\n"
                                              "copy,auto,ours,ok,cold,700\n"
                                              "copy,auto,ours,ok,cold,800\n"
                                              "copy,auto,ours,ok,hot,5000\n"
                                              "copy,auto,ours,wrong,cold,990\n"
                                              "copy,cudamemcpy,vendor,ok,cold,900\n"
                                              "read,auto,ours,ok,cold,950\n"
                                              "read,cudamemcpy,vendor,skipped,cold,\n");
    WG_ASSERT_HAS(summary.out, "Test Card\n7 rows: 5 ok, 1 skipped, 1 wrong, 0 failed\n");
    WG_ASSERT_HAS(summary.out, "peak DRAM bandwidth of 1000\n");
    WG_ASSERT_HAS(summary.out, "ours: read 950 (95%), copy 800 (80%)\n");
    WG_ASSERT_HAS(summary.out, "vendor: copy 900 (90%)\n");
}
END_TEST

START_TEST(losses_are_told_with_the_wins) {
    const wg_plot_outcome summary =
        summarise(WG_TEST_ENVIRONMENT, "gemm.csv",
                  "sweep,name,variant,origin,status,tflops,vs_vendor,vs_vendor_lo,vs_vendor_hi\n"
                  "size,small,auto,ours,ok,50,0.25,0.24,0.26\n"
                  "size,small,cublaslt,vendor,ok,200,1,1,1\n"
                  "size,level,auto,ours,ok,100,0.999,0.99,1.01\n"
                  "shapes,ragged,auto,ours,ok,150,3,2.9,3.1\n"
                  "ladder,cube,naive,ours,ok,1,0.01,0.01,0.01\n");
    WG_ASSERT_HAS(summary.out, "our best 150 TFLOP/s (ragged), 3.00x the vendor's speed\n");
    WG_ASSERT_HAS(summary.out, "by sweep: size 0.50x, shapes 3.00x\n");
    WG_ASSERT_HAS(summary.out, "slower in 1 of 3 cases, faster in 1; worst 0.25x (small)");
}
END_TEST

START_TEST(faults_are_named_in_plain_text) {
    const wg_plot_outcome summary = summarise(WG_TEST_ENVIRONMENT, "conv.csv",
                                              "name,variant,origin,status,note\n"
                                              "stem,mma,ours,wrong,\"off\nby \033[1mone\"\n"
                                              "a,auto,ours,failed,hung\nb,auto,ours,failed,hung\n"
                                              "c,auto,ours,failed,hung\nd,auto,ours,failed,hung\n"
                                              "e,auto,ours,failed,hung\nf,auto,ours,failed,hung\n");
    WG_ASSERT_HAS(summary.out, "wrong      conv mma, stem: off by  [1mone\n");
    WG_ASSERT_HAS(summary.out, "failed     conv auto, d: hung\n");
    WG_ASSERT_HAS(summary.out, "and 2 more wrong or failed rows\n");
}
END_TEST

START_TEST(a_cpu_run_says_so) {
    const wg_plot_outcome summary =
        summarise("key,value\ndevice,Test Chip\ndevice_kind,cpu\npin_gbps,\n", "gemm.csv",
                  "name,variant,origin,status,tflops\ncube,cpu,host,ok,0.0125\n");
    WG_ASSERT_HAS(summary.out, "CPU: Test Chip\n");
    WG_ASSERT_HAS(summary.out, "the CPU's best 12.5 GFLOP/s (cube)\n");
    WG_ASSERT_LACKS(summary.out, "vendor");
}
END_TEST

TCase *wg_plot_summary_tests(void) {
    TCase *tests = wg_case_in_sandbox("summary");
    tcase_add_test(tests, bandwidths_stand_against_the_pin_rate);
    tcase_add_test(tests, losses_are_told_with_the_wins);
    tcase_add_test(tests, faults_are_named_in_plain_text);
    tcase_add_test(tests, a_cpu_run_says_so);
    return tests;
}
