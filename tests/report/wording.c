/* What the report says beside a verdict, so that it is not taken for more than its rows show. */
#include "harness/base/words.h"
#include "tests/report/suite.h"

#include <stdlib.h>

#define TIMES "variant,origin,status,time_us,time_lo_us,time_hi_us"
#define MODEL "family,model,pass,dtype,batch,accumulate," TIMES ",memory_bytes,fallbacks,note\n"
#define NAIVE "attention-grad ran on our untuned naive kernel"
#define THREE_TYPES                                                                                \
    MODEL "model,net,infer,fp32,1,1,vendor,vendor,ok,100,100,100,1,,\n"                            \
          "model,net,infer,fp16,1,1,vendor,vendor,ok,10,10,10,1,,\n"                               \
          "model,net,infer,int8,1,1,vendor,vendor,ok,20,20,20,1,dtype,norm fell back to fp16\n"

static const char *report_with(const char *flags, const char *file, const char *rows) {
    setenv("GNUPLOT", "./absent", 1);
    wg_put_run_file("run", "environment.csv", WG_TEST_CARD "max_sm_mhz,1000\n");
    wg_put_run_file("run", file, rows);
    const wg_process_result ending = wg_run_built("report", flags);
    ck_assert_msg(ending.status == 0, "%s", ending.err);
    return wg_read_file("run/report.md");
}

static const char *report_on(const char *file, const char *rows) {
    return report_with("run", file, rows);
}

START_TEST(each_part_of_a_claim_has_its_own_verdict) {
    const char *summary = report_on("model.csv", THREE_TYPES);
    wg_expect_within(summary, "INT8 more | depends |  |  |  |");
    wg_expect_within(summary, "| part 1: FP16 over FP32 | depends | 10.0" X);
    wg_expect_within(summary, "| part 3: INT8 over FP16 | does not hold | 0.500" X);
    wg_expect_within(summary, "| \xE2\x89\xA5 2.2 |");
    const char *table = wg_read_file("run/findings.csv");
    wg_expect_within(table, "claim,verdict,effect,effect_lo,effect_hi,quoted,answer\n");
    wg_expect_within(table, "\nfp16,depends,10,9.931,10.07,2.35,\"It depends on tensor cores");
    wg_expect_within(table, "; int8 gives 0.500" X " over fp16.\"\n");
    wg_expect_within(table, "\nscatter,not run,,,,,\"The run lacks a gather");
    wg_expect_within(summary, "net infer, int8, vendor, batch 1: norm fell back to fp16.");
    wg_expect_absent(summary, "fp32, vendor, batch 1:");
}
END_TEST

START_TEST(cards_are_compared_part_by_part) {
    const char *summary = report_with("run run --out run", "model.csv", THREE_TYPES);
    wg_expect_within(summary, "| part 1: FP16 over FP32 | 10.0" X " depends | 10.0" X);
    wg_expect_within(summary, "| part 3: INT8 over FP16 | 0.500" X " does not hold |");
}
END_TEST

START_TEST(each_claim_has_its_wording) {
    const wg_claim *claim = wg_claims[_i];
    ck_assert(strchr(claim->question, '?') && *claim->mechanism && *claim->advice &&
              *claim->advice_if_false);
    for (size_t i = 0; i < wg_count_parts(claim); i++) {
        ck_assert_ptr_nonnull(strchr(claim->tests[i].answer, '#'));
        const wg_claim_test *test = &claim->tests[i];
        ck_assert(test->statement || (wg_count_parts(claim) == 1 && test->quoted[0] == 0));
        ck_assert(!test->beyond_quoted == (test->quoted[0] == 0));
        ck_assert((test->role == WG_CONTEXT) == (wg_threshold_of(test) == 0));
    }
}
END_TEST

START_TEST(a_naive_kernel_spoils_times_but_not_footprints) {
    const char *summary =
        report_on("model.csv",
                  MODEL "model,net,train,fp16,8,1,auto,ours,ok,9,9,9,50,,\n"
                        "model,net,train,tf32,8,1,auto,ours,ok,900,900,900,100,naive," NAIVE "\n"
                        "model,net,train,tf32,4,2,auto,ours,ok,901,901,901,70,naive," NAIVE "\n");
    wg_expect_within(summary, "### amp-memory: holds");
    wg_expect_within(summary, "One of its rows fell back. net train, tf32, auto, batch 8: " NAIVE);
    wg_expect_within(summary, "at little cost | not measurable here |");
    wg_expect_within(summary, "Rows that ran on a naive kernel do not count.");
}
END_TEST

START_TEST(a_mean_comes_with_its_extremes) {
    const char *summary =
        report_on("model.csv", MODEL "model,net,train,fp16,8,1,auto,ours,ok,10,10,10,1,,\n"
                                     "model,net,train,fp16,4,2,auto,ours,ok,13,13,13,1,,\n"
                                     "model,net,train,fp16,2,4,auto,ours,ok,20,20,20,1,,\n"
                                     "model,net,train,fp16,1,8,auto,ours,ok,30,30,30,1,,\n");
    wg_expect_within(summary, "from 1.30" X " (net, 2 x 4, auto) to 3.00" X " (net, 8 x 1, auto)");
}
END_TEST

/* Small tiles fill their wave at 20, and large ones then run with room to spare. */
START_TEST(a_change_of_tiles_is_laid_to_waves_only_if_one_was_full) {
    char rows[4096] = "family,batch,waves,config," TIMES "\n";
    for (int batch = 1; batch <= 40; batch++) {
        const int stage = (batch > 20) + (batch > 30), time = 100 << stage;
        wg_append(rows, sizeof rows, "gemm,%d,%g,tile%d,auto,ours,ok,%d,%d,%d\n", batch,
                  batch / (20.0 * (1 + stage)), stage, time, time, time);
    }
    const char *summary = report_on("gemm.csv", rows);
    wg_expect_within(summary, "| 21 (+90%, a full wave), 31 (+94%) |");
    wg_expect_within(summary, "explains 0 of them, and at 1 more the last wave was full");
}
END_TEST

START_TEST(a_knee_at_the_sweeps_start_may_lie_below_it) {
    char rows[1024] = "family,batch," TIMES "\n";
    for (int batch = 40; batch <= 44; batch++) {
        wg_append(rows, sizeof rows, "gemm,%d,auto,ours,ok,100,100,100\n", batch);
    }
    wg_expect_within(report_on("gemm.csv", rows), "| 40 to 44 | 40 or less | 44 |");
}
END_TEST

START_TEST(the_slowest_offset_is_shown_and_not_the_last) {
    report_on("memory.csv",
              "family,pattern,offset,window,work_bytes," TIMES "\n"
              "memory,gather,0,1,5,auto,ours,ok,1,1,1\nmemory,gather,0,9,5,auto,ours,ok,2,2,2\n"
              "memory,offset,0,0,5,auto,ours,ok,1,1,1\nmemory,offset,3,0,5,auto,ours,ok,2,2,2\n"
              "memory,offset,32,0,5,auto,ours,ok,1,1,1\n");
    wg_expect_within(wg_read_file("run/report.html"), "offset 3 against 0");
}
END_TEST

START_TEST(a_launch_is_given_as_a_kernel_length) {
    const char *summary = report_on(
        "transfer.csv",
        "family,test,work_us," TIMES "\n"
        "transfer,launch,0,plain,ours,ok,3.5,3.5,3.5\ntransfer,launch,2,plain,ours,ok,3.5,3.5,3.5\n"
        "transfer,launch,0,graph,ours,ok,0.8,0.8,0.8\ntransfer,launch,2,graph,ours,ok,2.8,2.8,2."
        "8\n");
    wg_expect_within(summary, "shorter than 1.75 us with plain launches, 0.800 us in a graph.");
}
END_TEST

START_TEST(a_finding_names_its_rows_that_failed) {
    const char *summary = report_on(
        "transfer.csv", "family,sweep,name,test,work_us," TIMES ",note\n"
                        "transfer,pipeline,p,pipeline,0,chunked,ours,failed,,,,a launch failed\n"
                        "transfer,launch,a,launch,0,plain,ours,ok,4,4,4,\n"
                        "transfer,launch,b,launch,5,plain,ours,ok,6,6,6,\n"
                        "transfer,launch,c,launch,9,plain,ours,wrong,,,,a mismatch\n");
    wg_expect_within(summary, "### streams: not run");
    wg_expect_within(wg_read_file("run/findings.csv"),
                     "The case p failed on chunked: a launch failed. To measure it");
    wg_expect_within(summary, "### launch: holds");
    wg_expect_within(summary, "without some rows. The case c was wrong on plain: a mismatch.");
}
END_TEST

START_TEST(a_card_in_poor_health_says_so_before_its_findings) {
    const char *summary =
        report_on("doctor.csv", "check,verdict\nprocesses,warn\necc,pass\nthrottle,fail\n");
    const char *warning = strstr(summary, "see Health: processes (warn), throttle (fail).");
    ck_assert(warning && warning < strstr(summary, "## Findings"));
    wg_expect_absent(report_on("doctor.csv", "check,verdict\necc,pass\n"), "see Health");
}
END_TEST

START_TEST(health_doubts_a_clock_above_the_highest) {
    const char *summary =
        report_on("gemm.csv",
                  "family,m,dtype,tflops,sm_mhz," TIMES "\n"
                  "gemm,1,int8,9,1002,auto,ours,ok,1,1,1\ngemm,2,int8,8,1060,auto,ours,ok,1,1,1\n");
    wg_expect_within(summary, "above the card's highest clock of 1000: 1,");
    wg_expect_within(summary, "9.00 TOP/s");
}
END_TEST

TCase *wg_report_wording_tests(void) {
    TCase *tests = wg_scratch_tests("wording");
    tcase_add_test(tests, each_part_of_a_claim_has_its_own_verdict);
    tcase_add_test(tests, cards_are_compared_part_by_part);
    tcase_add_loop_test(tests, each_claim_has_its_wording, 0, WG_CLAIMS);
    tcase_add_test(tests, a_naive_kernel_spoils_times_but_not_footprints);
    tcase_add_test(tests, a_mean_comes_with_its_extremes);
    tcase_add_test(tests, a_change_of_tiles_is_laid_to_waves_only_if_one_was_full);
    tcase_add_test(tests, a_knee_at_the_sweeps_start_may_lie_below_it);
    tcase_add_test(tests, the_slowest_offset_is_shown_and_not_the_last);
    tcase_add_test(tests, a_launch_is_given_as_a_kernel_length);
    tcase_add_test(tests, a_finding_names_its_rows_that_failed);
    tcase_add_test(tests, a_card_in_poor_health_says_so_before_its_findings);
    tcase_add_test(tests, health_doubts_a_clock_above_the_highest);
    return tests;
}
