/* How a claim's parts and cases make its verdict, and what decides nothing. */
#include "bench/analysis/claims/answers.h"
#include "harness/base/words.h"
#include "tests/report/planted.h"

#include <math.h>

/* An item costs the same throughout, but for the effect at multiples of 8. With `wave`, time goes
 * in whole waves of that many items. */
static wg_finding sweep_batches(planting how, int wave) {
    char rows[8192] = GEMM;
    for (int batch = 1; batch <= 64; batch++) {
        wg_append(rows, sizeof rows, "gemm,8,%d,%d,%g,auto,ours,ok,{%d%s}\n", batch, batch,
                  wave ? (double)batch / wave : 0.5, wave ? (batch + wave - 1) / wave : batch,
                  batch % 8 ? "" : "*");
    }
    wg_plant("gemm.csv", rows, how);
    return wg_judge_planted(&wg_claim_batch_8);
}

START_TEST(multiples_of_8_are_told_from_waves_and_noise) {
    wg_finding finding = sweep_batches((planting){0.9, 1.005, 1}, 0);
    expect_verdict(finding, WG_HOLDS);
    ck_assert_double_eq_tol(finding.tests[0].effect.median, 0.9, 0.01);
    finding = sweep_batches((planting){1, 1.005, 1}, 0);
    expect_verdict(finding, WG_DOES_NOT_HOLD);
    finding = sweep_batches((planting){1, 1.005, 1}, 16);
    expect_verdict(finding, WG_DOES_NOT_HOLD);
    wg_expect_within(finding.remark, "at 3 steps. Wave quantization explains 3");
    size_t held = 0;
    for (uint64_t seed = 1; seed <= 40; seed++) {
        held += sweep_batches((planting){1, 1.2, seed}, 0).verdict == WG_HOLDS;
    }
    ck_assert_uint_le(held, 1);
}
END_TEST

START_TEST(four_bit_weights_pay_up_to_the_first_count_without_a_gain) {
    wg_plant("gemm.csv",
             "family,n,k,m,weights," TIMES "\n"
             "gemm,8,9,1,same,auto,ours,ok,{30}\ngemm,8,9,1,int4,auto,ours,ok,{10}\n"
             "gemm,8,9,64,same,auto,ours,ok,{30}\ngemm,8,9,64,int4,auto,ours,ok,{20}\n"
             "gemm,8,9,128,same,auto,ours,ok,{30}\ngemm,8,9,128,int4,auto,ours,ok,{29}\n"
             "gemm,8,9,256,same,auto,ours,ok,{60}\ngemm,8,9,256,int4,auto,ours,ok,{50}\n"
             "gemm,8,9,512,same,auto,ours,ok,{90}\ngemm,8,9,512,int4,auto,ours,ok,{100}\n",
             (planting){1, 1.005, 0});
    const wg_finding finding = wg_judge_planted(&wg_claim_int4);
    ck_assert_str_eq(wg_answer_of(&finding).text,
                     "It depends on the number of tokens: 4-bit weights run at 3.00" X
                     " the speed of 16-bit ones up to 16 tokens; "
                     "they run at 0.900" X " from 512 tokens on; they gain 10% or more up to 64 "
                     "tokens (not at 128, on weights of 8 x 9).");
}
END_TEST

static void expect_refuted(const experiment *trials, size_t count) {
    for (size_t i = 0; i < count; i++) {
        const wg_finding finding = wg_try(&trials[i], (planting){1, 1.005, 0});
        expect_verdict(finding, WG_DOES_NOT_HOLD);
    }
}

START_TEST(a_claim_falls_if_every_part_does) {
    static const experiment REFUTATIONS[] = {
        {&wg_claim_co_tenant, .file = "load.csv",
         .rows = TENANT "load,none,auto,ours,ok,{10}\nload,compute,auto,ours,ok,{10}\n"
                        "load,pcie,auto,ours,ok,{10}\nload,process,auto,ours,ok,{10}\n"},
        {&wg_claim_tail, .file = "load.csv",
         .rows = SERVER "load,serve,16,none,70,auto,ours,ok,{8},10,1,{12},,,\n"
                        "load,ramp,1,none,70,auto,ours,ok,{8},10,1,{12},{100}\n"
                        "load,ramp,16,none,70,auto,ours,ok,{8},10,1,{12},{100}\n"},
        {&wg_claim_workers, .file = "transfer.csv",
         .rows = LOADER "transfer,loader,1,threads,ours,ok,{10},1,1,1,8\n"
                        "transfer,loader,8,threads,ours,ok,{20},{0.5},8\n"
                        "transfer,loader,16,threads,ours,ok,{10},{1},8\n"},
        {&wg_claim_fp16, .file = "model.csv",
         .rows = MODEL "model,,infer,fp32,1,1,0,vendor,vendor,ok,{12},1\n"
                       "model,,infer,fp16,1,1,0,vendor,vendor,ok,{10},1\n"
                       "model,,infer,int8,1,1,0,vendor,vendor,ok,{10},1\n"},
        {&wg_claim_batch_knee, .file = "model.csv",
         .rows = MODEL "model,,infer,fp16,1,1,0,auto,ours,ok,{10},1\n"
                       "model,,infer,fp16,8,1,0,auto,ours,ok,{10},1\n"
                       "model,,infer,fp16,16,1,0,auto,ours,ok,{11},1\n"},
        {&wg_claim_checkpoint, .file = "model.csv",
         .rows = MODEL "model,,train,fp16,8,1,0,auto,ours,ok,{10},100\n"
                       "model,,train,fp16,8,1,1,auto,ours,ok,{20},90\n"}};
    expect_refuted(REFUTATIONS, WG_COUNT(REFUTATIONS));
}
END_TEST

START_TEST(cases_that_clearly_disagree_depend_on_what_they_differ_in) {
    const char *rows = MODEL "model,,train,fp16,64,1,0,auto,ours,ok,{10},1\n"
                             "model,,train,fp16,32,2,0,auto,ours,ok,{10},1\n"
                             "model,,train,fp16,8,8,0,auto,ours,ok,{10*},1\n";
    wg_plant("model.csv", rows, (planting){1.15, 1.005, 0});
    wg_finding finding = wg_judge_planted(&wg_claim_accumulate);
    expect_verdict(finding, WG_HOLDS);
    wg_plant("model.csv", rows, (planting){1.5, 1.005, 0});
    finding = wg_judge_planted(&wg_claim_accumulate);
    expect_verdict(finding, WG_DEPENDS);
    wg_expect_within(wg_answer_of(&finding).text, "It depends on the micro-batch: ");
    wg_expect_within(wg_answer_of(&finding).text,
                     "1.22" X " the time of the whole batch on average, from 1.000" X);
}
END_TEST

/* An image takes 1.1 at batch 31, 1 at 32, 1.05 at 34, and the effect at 39 and 41. */
START_TEST(yolov5_steps_hold_only_if_multiples_of_8_are_their_cause) {
    const char *rows =
        TRAINING YOLO "0,31,vendor,vendor,ok,{34.1},1\n" YOLO "0,32,vendor,vendor,ok,{32},1\n" YOLO
                      "0,34,vendor,vendor,ok,{35.7},1\n" YOLO "1,32,vendor,vendor,ok,{25},1\n" YOLO
                      "0,39,vendor,vendor,ok,{39*},1\n" YOLO "0,40,vendor,vendor,ok,{40},1\n" YOLO
                      "0,41,vendor,vendor,ok,{41*},1\n";
    wg_plant("model.csv", rows, (planting){1.08, 1.005, 0});
    wg_finding finding = wg_judge_planted(&wg_claim_batch_8);
    ck_assert_str_eq(
        wg_answer_of(&finding).text,
        "Yes: in YOLOv5s training, batch 32 takes 0.909" X " the time per image of 31, "
        "and 34 takes 1.050" X " that of 32; padding its 255-channel head to 256 gives "
        "1.28" X " the throughput.");
    wg_plant("model.csv", rows, (planting){1, 1.005, 0});
    finding = wg_judge_planted(&wg_claim_batch_8);
    expect_verdict(finding, WG_DEPENDS);
    wg_expect_within(wg_answer_of(&finding).text, "not on multiples of 8");
}
END_TEST

START_TEST(int8_layers_leave_out_the_stem_and_conversions) {
    wg_put_run_file(
        "run", "layers.csv",
        "model,dtype,batch,variant,step,layer,op,type,time_us\n"
        "net,fp16,1,vendor,1,stem,conv,fp16,1\nnet,fp16,1,vendor,2,body,gemm,fp16,9\n"
        "net,fp16,2,vendor,2,body,gemm,fp16,70\nnet,int8,1,vendor,1,stem,conv,int8,12\n"
        "net,int8,1,vendor,2,body,convert,int8,2\nnet,int8,1,vendor,3,body,gemm,int8,6\n");
    wg_plant("model.csv",
             "family,model,dtype,batch," TIMES "\nmodel,net,fp16,1,vendor,vendor,ok,{10}\n"
             "model,net,int8,1,vendor,vendor,ok,{20}\nmodel,net,tf32,1,vendor,vendor,ok,{18}\n",
             (planting){1, 1.005, 0});
    const wg_finding finding = wg_judge_planted(&wg_claim_fp16);
    ck_assert_str_eq(wg_answer_of(&finding).text,
                     "The run lacks a network on the vendor's kernels in fp32, fp16 and int8. "
                     "So far: fp16 gives 1.80" X " over tf32; int8 gives 0.500" X
                     " over fp16, and 1.50" X " on the layers that run in it.");
}
END_TEST

START_TEST(a_sweep_that_stops_short_is_not_run) {
    static const experiment SHORT[] = {
        {&wg_claim_fp16, .file = "model.csv",
         .rows = MODEL "model,,infer,fp32,1,1,0,vendor,vendor,ok,{24},1\n"
                       "model,,infer,fp16,1,1,0,vendor,vendor,ok,{10},1\n"},
        {&wg_claim_batch_knee, .file = "model.csv",
         .rows = MODEL "model,,infer,fp16,1,1,0,auto,ours,ok,{4},1\nmodel,,infer,fp16,16,1,0,auto,"
                       "ours,ok,{16},1\n"
                       "model,,infer,fp16,64,1,0,auto,ours,ok,{64},1\n"},
        {&wg_claim_round_down, .file = "model.csv",
         .rows =
             TRAINING YOLO "0,32,auto,ours,ok,{32},32e9\n" YOLO "0,34,auto,ours,ok,{34},34e9\n"},
        {&wg_claim_workers, .file = "transfer.csv",
         .rows = LOADER "transfer,loader,1,threads,ours,ok,{40},1,1,1,16\n"
                        "transfer,loader,8,threads,ours,ok,{10},{4},16\n"
                        "transfer,loader,16,threads,ours,ok,{5},{8},16\n"},
        {&wg_claim_launch, .file = "transfer.csv",
         .rows = TRANSFER "transfer,,launch,pinned,0,0,1,1,1,plain,ours,ok,{4},1,1,1\n"
                          "transfer,,launch,pinned,0,1,1,1,1,plain,ours,ok,{4},1,1,1\n"}};
    const wg_finding finding = wg_try(&SHORT[_i], (planting){1, 1.005, 0});
    expect_verdict(finding, WG_NOT_RUN);
    wg_expect_within(wg_answer_with_commands(&finding).text, ". To measure it: warpgauge-");
}
END_TEST

START_TEST(any_sign_proves_decay_and_only_a_long_clean_run_refutes_it) {
    static const struct {
        int seconds;
        double drift, leak_pct;
        int largest; /* of 100 bytes free; 0 for no churn */
        wg_finding_verdict verdict;
    } RUNS[] = {{300, 1, 0, 100, WG_DOES_NOT_HOLD},
                {8, 1, 0, 100, WG_NOT_RUN},
                {300, 1, 0, 0, WG_NOT_RUN},
                {300, 1, 1, 100, WG_INCONCLUSIVE},
                {8, 1.3, 0, 100, WG_HOLDS},
                {8, 1, 20, 100, WG_HOLDS},
                {8, 1, 0, 50, WG_HOLDS}};
    wg_put_run_file("run", "load-log.csv", "end_s,celsius\n1,\n2,71\n3,64\n");
    for (size_t i = 0; i < WG_COUNT(RUNS); i++) {
        char rows[1024] = SOAK;
        wg_append(rows, sizeof rows, "load,soak,%d000,auto,ours,ok,{10},{1*%%},%g,,\n",
                  RUNS[i].seconds, RUNS[i].leak_pct);
        if (RUNS[i].largest > 0) {
            wg_append(rows, sizeof rows, "load,churn,500,auto,ours,ok,{10},,,,,100,%d\n",
                      RUNS[i].largest);
        }
        wg_plant("load.csv", rows, (planting){RUNS[i].drift, 1.005, 0});
        const wg_finding finding = wg_judge_planted(&wg_claim_decay);
        wg_expect_within(finding.remark, "reached 71 C");
        ck_assert_msg(finding.verdict == RUNS[i].verdict, "run %zu", i);
    }
}
END_TEST

START_TEST(a_late_generator_few_requests_and_a_silent_nvml_decide_nothing) {
    const planting tight = {1, 1.005, 0};
    wg_plant("load.csv", SERVER "load,serve,16,none,70,auto,ours,ok,{8},10,40,{50},,,\n", tight);
    wg_finding finding = wg_judge_planted(&wg_claim_tail);
    ck_assert_int_eq(finding.tests[0].verdict, WG_INCONCLUSIVE);
    wg_expect_within(finding.remark, "40 us late");
    wg_plant("load.csv", SERVER "load,serve,16,none,70,auto,ours,ok,{8},10,1,,,,,,\n", tight);
    finding = wg_judge_planted(&wg_claim_tail);
    expect_verdict(finding, WG_NOT_MEASURABLE);
    wg_expect_within(finding.why_unmeasured.text, "too few requests");
    wg_plant("load.csv", UTIL "load,util,one-block,auto,ours,ok,{250},{1},,,\n", tight);
    finding = wg_judge_planted(&wg_claim_gpu_util);
    expect_verdict(finding, WG_NOT_MEASURABLE);
    wg_expect_within(finding.why_unmeasured.text, "NVML gave no");
}
END_TEST

START_TEST(what_was_not_measured_gets_no_verdict) {
    wg_plant("transfer.csv",
             TRANSFER "transfer,,parallel,pinned,0,0,1,2,1,replicas,ours,ok,{5},{2}\n"
                      "transfer,,loader,pinned,0,0,1,4,1,threads,ours,skipped,,,,,,\n",
             (planting){1, 1.005, 0});
    for (size_t i = 0; i < WG_CLAIMS; i++) {
        const wg_finding finding = wg_judge_planted(wg_claims[i]);
        const bool has_cause =
            wg_claims[i] == &wg_claim_two_gpus || wg_claims[i] == &wg_claim_workers;
        expect_verdict(finding, has_cause ? WG_NOT_MEASURABLE : WG_NOT_RUN);
    }
    const wg_finding shared = wg_judge_planted(&wg_claim_two_gpus),
                     skipped = wg_judge_planted(&wg_claim_workers);
    wg_expect_within(shared.why_unmeasured.text, "shared one card");
    wg_expect_within(skipped.why_unmeasured.text, "skipped");
}
END_TEST

START_TEST(a_claim_whose_cases_were_skipped_is_not_run_and_says_why) {
    wg_plant("model.csv",
             "family,sweep,name,pass,dtype,batch,recompute," TIMES ",memory_bytes,note\n"
             "model,knee,large,infer,fp16,256,0,auto,ours,skipped,,,,,another claim's\n"
             "model,train,plain,train,fp16,16,0,auto,ours,ok,{5},100,\n"
             "model,recompute,bert,train,fp16,16,1,auto,ours,skipped,,,,,it needs 3 GiB\n"
             "model,train,plain,train,fp16,16,0,vendor,vendor,skipped,,,,,one variant's\n",
             (planting){1, 1.005, 0});
    const wg_finding skipped = wg_judge_planted(&wg_claim_checkpoint),
                     absent = wg_judge_planted(&wg_claim_accumulate);
    expect_verdict(skipped, WG_NOT_RUN);
    expect_verdict(absent, WG_NOT_RUN);
    const wg_answer reason = wg_answer_with_commands(&skipped);
    const wg_answer command = wg_answer_with_commands(&absent);
    wg_expect_within(reason.text, "The case bert was skipped: it needs 3 GiB.");
    ck_assert_ptr_null(strstr(reason.text, "To measure it"));
    wg_expect_within(command.text, "To measure it");
}
END_TEST

START_TEST(a_naive_kernel_decides_no_claim) {
    wg_plant(
        "gemm.csv",
        "family,m,weights,config," TIMES "\n"
        "gemm,1,same,tiled-gemv,auto,ours,ok,{5}\ngemm,1,int4,naive-default,auto,ours,ok,{500}\n",
        (planting){1, 1.005, 0});
    const wg_finding finding = wg_judge_planted(&wg_claim_int4);
    const wg_answer answer = wg_answer_with_commands(&finding);
    expect_verdict(finding, WG_NOT_RUN);
    wg_expect_within(answer.text, "only a naive kernel");
}
END_TEST

START_TEST(a_pascal_cards_findings_are_in_its_own_terms) {
    wg_plant("gemm.csv",
             "family,m,mode," TIMES ",tflops\n"
             "gemm,8,burst,auto,ours,ok,{10},1.75\ngemm,8,sustained,auto,ours,ok,{11},1.59\n",
             (planting){1, 1.005, 0});
    const wg_finding burst = wg_judge_planted(&wg_claim_burst),
                     other_card = wg_judge_planted(&wg_claim_fp16);
    ck_assert_str_eq(burst.tests->detail.text, "auto: 1.59 against 1.75 TFLOP/s");
    wg_expect_absent(other_card.remark, "accumulates");
    wg_put_run_file("run", "environment.csv", WG_TEST_CARD "compute_capability,6.0\n");
    const wg_finding p100 = wg_judge_planted(&wg_claim_fp16);
    wg_expect_within(p100.remark, "only for fp16 that accumulates in fp16");
}
END_TEST

START_TEST(one_part_refutes_nothing_while_another_is_open) {
    static const struct {
        experiment trial;
        wg_finding_verdict verdict;
    } CASES[] = {
        {{&wg_claim_co_tenant, .file = "load.csv",
          .rows = TENANT "load,none,auto,ours,ok,{10}\nload,compute,auto,ours,ok,110,9,900\n"
                         "load,pcie,auto,ours,ok,{10}\n"},
         WG_INCONCLUSIVE},
        {{&wg_claim_co_tenant, .file = "load.csv",
          .rows = TENANT "load,none,auto,ours,ok,{10}\nload,pcie,auto,ours,ok,{10}\n"},
         WG_NOT_RUN},
        {{&wg_claim_dim_8, .file = "gemm.csv",
          .rows = "family,m,flops," TIMES "\ngemm,16,16,cublaslt,vendor,ok,{16}\n"
                  "gemm,17,17,cublaslt,vendor,ok,{17}\n"},
         WG_NOT_RUN},
        /* A card without int8. */
        {{&wg_claim_fp16, .file = "model.csv",
          .rows = MODEL "model,,infer,fp32,1,1,0,vendor,vendor,ok,{11},1\n"
                        "model,,infer,fp16,1,1,0,vendor,vendor,ok,{10},1\n"},
         WG_DOES_NOT_HOLD},
        /* 31 to 32 may gain 3%, but 33 gains more. */
        {{&wg_claim_batch_8, .file = "model.csv",
          .rows = TRAINING YOLO
          "0,31,vendor,vendor,ok,{31.96},1\n" YOLO "0,32,vendor,vendor,ok,{32},1\n" YOLO
          "0,33,vendor,vendor,ok,{31},1\n" YOLO "0,34,vendor,vendor,ok,{33},1\n"},
         WG_DOES_NOT_HOLD}};
    for (size_t i = 0; i < WG_COUNT(CASES); i++) {
        const wg_finding finding = wg_try(&CASES[i].trial, (planting){1, 1.005, 0});
        expect_verdict(finding, CASES[i].verdict);
    }
}
END_TEST

START_TEST(a_part_that_is_always_true_saves_no_claim) {
    static const experiment REFUTATIONS[] = {
        /* Latency climbs, but so does throughput. */
        {&wg_claim_batch_knee, .file = "model.csv",
         .rows = MODEL "model,,infer,fp16,1,1,0,auto,ours,ok,{10},1\n"
                       "model,,infer,fp16,32,1,0,auto,ours,ok,{40},1\n"
                       "model,,infer,fp16,64,1,0,auto,ours,ok,{50},1\n"},
        {&wg_claim_checkpoint, .file = "model.csv",
         .rows = MODEL "model,,train,fp16,8,1,0,auto,ours,ok,{10},100\n"
                       "model,,train,fp16,8,1,1,auto,ours,ok,{12},99\n"},
        {&wg_claim_gpu_util, .file = "load.csv",
         .rows = UTIL "load,util,one-block,auto,ours,ok,{250},{0.8},{3}\n"}};
    expect_refuted(REFUTATIONS, WG_COUNT(REFUTATIONS));
}
END_TEST

START_TEST(a_noisy_case_on_the_same_side_is_no_disagreement) {
    wg_plant("attention.csv",
             "family,min_seq,flops," TIMES "\nattention,0,9,auto,ours,ok,{30}\n"
             "attention,32,3,auto,ours,ok,{10}\nattention,64,5,auto,ours,ok,19,18,29\n",
             (planting){1, 1.005, 0});
    const wg_finding finding = wg_judge_planted(&wg_claim_longest_sequence);
    expect_verdict(finding, WG_HOLDS);
}
END_TEST

TCase *wg_report_verdict_tests(void) {
    TCase *tests = wg_scratch_tests("verdicts");
    tcase_add_test(tests, multiples_of_8_are_told_from_waves_and_noise);
    tcase_add_test(tests, four_bit_weights_pay_up_to_the_first_count_without_a_gain);
    tcase_add_test(tests, a_claim_falls_if_every_part_does);
    tcase_add_test(tests, cases_that_clearly_disagree_depend_on_what_they_differ_in);
    tcase_add_test(tests, yolov5_steps_hold_only_if_multiples_of_8_are_their_cause);
    tcase_add_test(tests, int8_layers_leave_out_the_stem_and_conversions);
    tcase_add_loop_test(tests, a_sweep_that_stops_short_is_not_run, 0, 5);
    tcase_add_test(tests, any_sign_proves_decay_and_only_a_long_clean_run_refutes_it);
    tcase_add_test(tests, a_late_generator_few_requests_and_a_silent_nvml_decide_nothing);
    tcase_add_test(tests, what_was_not_measured_gets_no_verdict);
    tcase_add_test(tests, a_claim_whose_cases_were_skipped_is_not_run_and_says_why);
    tcase_add_test(tests, a_naive_kernel_decides_no_claim);
    tcase_add_test(tests, a_pascal_cards_findings_are_in_its_own_terms);
    tcase_add_test(tests, one_part_refutes_nothing_while_another_is_open);
    tcase_add_test(tests, a_part_that_is_always_true_saves_no_claim);
    tcase_add_test(tests, a_noisy_case_on_the_same_side_is_no_disagreement);
    return tests;
}
