/* A finding's answer, its advice, and its place among the main ones. */
#include "bench/analysis/claims/answers.h"
#include "tests/report/planted.h"

START_TEST(the_advice_follows_the_part_that_fails) {
    static const struct {
        experiment trial;
        const char *advice;
    } CASES[] = {{{&wg_claim_fp16, .file = "model.csv",
                   .rows = MODEL "model,,infer,fp32,1,1,0,vendor,vendor,ok,{9},1\n"
                                 "model,,infer,fp16,1,1,0,vendor,vendor,ok,{10},1\n"
                                 "model,,infer,int8,1,1,0,vendor,vendor,ok,{8},1\n"},
                  "Expect less from fp16"},
                 {{&wg_claim_tail, .file = "load.csv",
                   .rows = SERVER "load,serve,16,none,70,auto,ours,ok,{8},10,1,{50},,,\n"
                                  "load,ramp,1,none,70,auto,ours,ok,{8},10,1,{50},{100}\n"
                                  "load,ramp,16,none,70,auto,ours,ok,{8},10,1,{50},{70}\n"},
                  "expect little from batching"},
                 {{&wg_claim_workers, .file = "transfer.csv",
                   .rows = LOADER "transfer,loader,1,threads,ours,ok,{10},1,1,1,8\n"
                                  "transfer,loader,8,threads,ours,ok,{10},{1},8\n"
                                  "transfer,loader,16,threads,ours,ok,{10},{1},8\n"},
                  "One worker is enough"}};
    for (size_t i = 0; i < WG_COUNT(CASES); i++) {
        const wg_finding finding = wg_try(&CASES[i].trial, (planting){1, 1.005, 0});
        expect_verdict(finding, WG_DEPENDS);
        wg_expect_within(wg_advice_of(&finding), CASES[i].advice);
    }
}
END_TEST

START_TEST(an_answer_begins_with_what_all_its_cases_agree_on) {
    static const struct {
        double effect;
        const char *opening, *advice;
    } CASES[] = {{1, "No, but the ratio depends on the bytes in flight: ", "Load whole values"},
                 {1.2, "It depends on the bytes in flight: ", "time both forms"},
                 {1.5, "Yes, but the ratio depends on the bytes in flight: ", "time both forms"}};
    for (size_t i = 0; i < WG_COUNT(CASES); i++) {
        wg_plant("memory.csv",
                 "family,pattern,form,loads," TIMES "\n"
                 "memory,chirp,word,1,auto,ours,ok,{8*}\nmemory,chirp,shuffle,1,auto,ours,ok,{10}\n"
                 "memory,chirp,word,4,auto,ours,ok,{8*}\nmemory,chirp,shuffle,4,auto,ours,ok,{8}\n",
                 (planting){CASES[i].effect, 1.005, 0});
        const wg_finding finding = wg_judge_planted(&wg_claim_wide_word);
        expect_verdict(finding, WG_DEPENDS);
        wg_expect_within(wg_answer_of(&finding).text, CASES[i].opening);
        wg_expect_within(wg_advice_of(&finding), CASES[i].advice);
    }
}
END_TEST

START_TEST(a_yes_is_for_about_the_quoted_gain) {
    wg_plant("transfer.csv",
             TRANSFER "transfer,,pipeline,pinned,64,0,1,1,1,chunked,ours,ok,{15},1,1,1\n"
                      "transfer,,pipeline,pinned,64,0,4,1,1,chunked,ours,ok,{10},{1.5}\n",
             (planting){1, 1.005, 0});
    const wg_finding thrice_the_gain = wg_judge_planted(&wg_claim_streams);
    expect_verdict(thrice_the_gain, WG_DEPENDS);
    wg_plant("doctor.csv", "card,check,verdict,value,value_lo,value_hi\n0,cpu-gpu,pass,{64}\n",
             (planting){1, 1.005, 0});
    const wg_finding beyond = wg_judge_planted(&wg_claim_cpu_gpu);
    ck_assert_str_eq(wg_answer_of(&beyond).text, "Yes: a large fp32 GEMM runs at 64.0" X
                                                 " the CPU's rate, outside the quoted range.");
}
END_TEST

/* The first three are from H100s beside different CPUs. */
START_TEST(a_loose_quoted_range_allows_for_the_host) {
    static const struct {
        double ratio;
        wg_finding_verdict verdict;
    } hosts[] = {{34.4, WG_HOLDS}, {44.5, WG_HOLDS}, {96.9, WG_HOLDS}, {200, WG_DEPENDS}};
    for (size_t i = 0; i < WG_COUNT(hosts); i++) {
        wg_plant("doctor.csv", "card,check,verdict,value,value_lo,value_hi\n0,cpu-gpu,pass,{1*}\n",
                 (planting){hosts[i].ratio, 1.005, 0});
        expect_verdict(wg_judge_planted(&wg_claim_cpu_gpu), hosts[i].verdict);
    }
}
END_TEST

START_TEST(an_answer_shows_what_its_figure_hides) {
    const char *rows = MODEL "model,,train,fp16,64,1,0,auto,ours,ok,{10},1\n"
                             "model,,train,fp16,32,2,0,auto,ours,ok,{12},1\n"
                             "model,,train,fp16,8,8,0,auto,ours,ok,{12*},1\n";
    static const struct {
        planting how;
        const char *aside;
    } CASES[] = {{{1.2, 1.005, 0}, "whole batch."},
                 {{2, 1.005, 0}, "whole batch (1.20" X " to 2.40" X " by case)."},
                 {{1, 1.2, 0}, "whole batch (95% interval 0.927 to 1.55)."},
                 {{1, 0, 0}, "whole batch (no interval)."}};
    for (size_t i = 0; i < WG_COUNT(CASES); i++) {
        wg_plant("model.csv", rows, CASES[i].how);
        const wg_finding finding = wg_judge_planted(&wg_claim_accumulate);
        wg_expect_within(wg_answer_of(&finding).text, CASES[i].aside);
    }
    wg_plant("load.csv", SOAK "load,soak,8000,auto,ours,ok,{10},{1%},20,,\n",
             (planting){1, 1.005, 0});
    const wg_finding leak = wg_judge_planted(&wg_claim_decay);
    wg_expect_within(wg_answer_of(&leak).text, "1.20" X " (memory in use, through 8 s).");
}
END_TEST

START_TEST(undecided_findings_come_last) {
    wg_finding findings[WG_CLAIMS];
    for (size_t i = 0; i < WG_CLAIMS; i++) {
        findings[i] = (wg_finding){wg_claims[i], .verdict = WG_NOT_RUN};
    }
    wg_finding *undecided = &findings[WG_CLAIMS - 2], *held = undecided + 1;
    undecided->verdict = WG_INCONCLUSIVE;
    undecided->tests->effect.median = 50;
    held->verdict = WG_HOLDS;
    held->tests->effect.median = 2;
    const wg_finding *chosen[WG_MAIN_FINDINGS];
    ck_assert_uint_eq(wg_choose_main_findings(findings, chosen), 2);
    ck_assert_ptr_eq(chosen[0], held);
}
END_TEST

START_TEST(a_rule_of_thumb_may_cost_a_few_percent) {
    wg_plant("model.csv",
             TRAINING YOLO "0,32,auto,ours,ok,{32*},32e9\n" YOLO
                           "0,34,auto,ours,ok,{35},34e9\n" YOLO "0,38,auto,ours,ok,{38},38e9\n",
             (planting){1.034, 1.005, 0});
    const wg_finding finding = wg_judge_planted(&wg_claim_round_down);
    wg_expect_within(wg_answer_of(&finding).text, "Nearly: the rule's batch takes 1.034" X);
}
END_TEST

TCase *wg_report_answer_tests(void) {
    TCase *tests = wg_scratch_tests("answers");
    tcase_add_test(tests, the_advice_follows_the_part_that_fails);
    tcase_add_test(tests, an_answer_begins_with_what_all_its_cases_agree_on);
    tcase_add_test(tests, a_yes_is_for_about_the_quoted_gain);
    tcase_add_test(tests, a_loose_quoted_range_allows_for_the_host);
    tcase_add_test(tests, an_answer_shows_what_its_figure_hides);
    tcase_add_test(tests, undecided_findings_come_last);
    tcase_add_test(tests, a_rule_of_thumb_may_cost_a_few_percent);
    return tests;
}
