/* Every claim, on rows with its effect planted, with it absent, and with noise. */
#include "bench/analysis/claims/answers.h"
#include "tests/report/planted.h"

#include <math.h>

static const experiment EXPERIMENTS[] = {
    {&wg_claim_dim_8, 0, 2, 1, "gemm.csv",
     GEMM "gemm,15,1,15,,cublaslt,vendor,ok,{15*}\ngemm,16,1,16,,cublaslt,vendor,ok,{16}\n"
          "gemm,17,1,17,,cublaslt,vendor,ok,{17*}\ngemm,18,1,18,,cublaslt,vendor,ok,{900}\n"
          "gemm,16,1,16,,auto,ours,ok,{1}\ngemm,17,1,17,,auto,ours,ok,{900}\n"},
    {&wg_claim_dim_8, 3, 2, 1, "conv.csv",
     CONV "conv,64,255,255,cudnn,vendor,ok,{255*}\nconv,64,256,256,cudnn,vendor,ok,{256}\n"},
    {&wg_claim_batch_8, 2, 1.07, 1, "model.csv",
     TRAINING YOLO "0,31,vendor,vendor,ok,{34},1\n" YOLO "0,32,vendor,vendor,ok,{32},1\n" YOLO
                   "0,34,vendor,vendor,ok,{34*},1\n"},
    {&wg_claim_int4, 0, 2.5, 1, "gemm.csv",
     WEIGHTS "gemm,1,same,auto,ours,ok,{90}\ngemm,1,same,cublaslt,vendor,ok,{10*}\ngemm,1,int4,"
             "auto,ours,ok,{10}\n"
             "gemm,64,same,auto,ours,ok,{10}\ngemm,64,int4,auto,ours,ok,{900}\n"},
    {&wg_claim_int4, 1, 1.3, 1, "gemm.csv",
     WEIGHTS "gemm,1,same,auto,ours,ok,{25}\ngemm,1,int4,auto,ours,ok,{10}\n"
             "gemm,512,same,auto,ours,ok,{40*}\ngemm,512,int4,auto,ours,ok,{40}\n"},
    {&wg_claim_routing, 0, 1.4, 1, "gemm.csv",
     ROUTING "gemm,8,even,5,auto,ours,ok,{10}\ngemm,8,skewed,5,auto,ours,ok,{10*}\n"
             "gemm,9,even,5,auto,ours,ok,{900}\ngemm,9,skewed,3,auto,ours,ok,{90}\n"},
    {&wg_claim_routing, 1, 1.4, 1, "gemm.csv",
     ROUTING "gemm,8,even,5,cublas,vendor,ok,{10}\ngemm,8,skewed,5,cublas,vendor,ok,{10*}\n"},
    {&wg_claim_longest_sequence, 0, 2.5, 1, "attention.csv",
     "family,min_seq,flops," TIMES
     "\nattention,0,9,auto,ours,ok,{10*}\nattention,32,3,auto,ours,ok,{10}\n"
     "attention,1024,9,auto,ours,ok,{900}\n"},
    {&wg_claim_burst, 0, 0.88, 1, "gemm.csv",
     "family,m,mode," TIMES
     "\ngemm,8,burst,auto,ours,ok,{10}\ngemm,8,sustained,auto,ours,ok,{10/}\n"
     "gemm,9,sustained,auto,ours,ok,{900}\n"},
    {&wg_claim_autotune, 0, 1.2, 1, "conv.csv",
     CONV "conv,8,8,8,cudnn,vendor,ok,{10}\nconv,8,8,8,cudnn-first,vendor,ok,{10*}\n"},
    {&wg_claim_autotune, 1, 1.2, 1, "gemm.csv",
     GEMM "gemm,8,1,8,,cublaslt,vendor,ok,{10}\ngemm,8,1,8,,cublaslt-first,vendor,ok,{10*}\n"
          "gemm,9,1,9,,cublaslt-first,vendor,ok,{900}\n"},
    {&wg_claim_wide_word, 0, 1.2, 1, "memory.csv",
     MEMORY
     "memory,chirp,word,0,0,1,auto,ours,ok,{10*}\nmemory,chirp,shuffle,0,0,1,auto,ours,ok,{10}\n"
     "memory,double,word,0,0,1,auto,ours,ok,{7*}\nmemory,double,half,0,0,1,auto,ours,ok,{7}\n"},
    {&wg_claim_uncoalesced_warning, 0, 1.2, 1, "memory.csv",
     MEMORY "memory,chirp,scalars,0,0,1,auto,ours,ok,{10*}\n"
            "memory,chirp,word,0,0,1,auto,ours,ok,{10}\n"},
    {&wg_claim_array_of_structures, 0, 1.5, 1, "memory.csv",
     FIELDS "memory,fields,aos,4,0,auto,ours,ok,{10*}\nmemory,fields,soa,4,0,auto,ours,ok,{10}\n"},
    {&wg_claim_array_of_structures, 1, 4, 1, "memory.csv",
     FIELDS "memory,fields,aos,8,8,auto,ours,ok,{20}\nmemory,fields,soa,8,8,auto,ours,ok,{10}\n"
            "memory,fields,aos,8,1,auto,ours,ok,{2*}\nmemory,fields,soa,8,1,auto,ours,ok,{2}\n"
            "memory,fields,aos,8,7,auto,ours,ok,{90}\nmemory,fields,soa,8,7,auto,ours,ok,{9}\n"},
    {&wg_claim_bank_conflict, 0, 8, 1, "memory.csv",
     "family,pattern,stride," TIMES "\nmemory,banks,3,auto,ours,ok,{10}\n"
     "memory,banks,24,auto,ours,ok,{10*}\nmemory,banks,36,auto,ours,ok,{900}\n"},
    {&wg_claim_latency_bound, 0, 3, 1, "memory.csv",
     MEMORY "memory,copy,any,0,0,1,auto,ours,ok,{1}\nmemory,copy,any,2048,0,1,auto,ours,ok,{10}\n"
            "memory,copy,any,128,0,1,auto,ours,ok,{10*}\n"},
    {&wg_claim_scatter, 0, 8, 1, "memory.csv",
     MEMORY
     "memory,gather,any,0,1,5,auto,ours,ok,{10}\nmemory,gather,any,0,0,5,auto,ours,ok,{10*}\n"
     "memory,scatter,any,0,1,5,auto,ours,ok,{10}\nmemory,scatter,any,0,64,5,auto,ours,ok,{10*}\n"},
    {&wg_claim_fp16, 0, 2.4, 1.5, "model.csv",
     MODEL "model,,infer,fp32,1,1,0,vendor,vendor,ok,{10*},1\nmodel,,infer,fp16,1,1,0,vendor,"
           "vendor,ok,{10},1\n"
           "model,,infer,int8,1,1,0,vendor,vendor,ok,{8},1\n"},
    {&wg_claim_fp16, 2, 1.3, 0.9, "model.csv",
     MODEL "model,,infer,fp32,1,1,0,vendor,vendor,ok,{24},1\nmodel,,infer,fp16,1,1,0,vendor,vendor,"
           "ok,{10},1\n"
           "model,,infer,int8,1,1,0,vendor,vendor,ok,{10/},1\n"},
    {&wg_claim_batch_knee, 0, 1.02, 1.6, "model.csv",
     MODEL
     "model,,infer,fp16,1,1,0,auto,ours,ok,{4},1\nmodel,,infer,fp16,32,1,0,auto,ours,ok,{32},1\n"
     "model,,infer,fp16,64,1,0,auto,ours,ok,{64/},1\n"},
    {&wg_claim_amp_memory, 0, 0.6, 0.9, "model.csv",
     MODEL "model,,train,tf32,8,1,0,auto,ours,ok,{9},[100]\nmodel,,train,fp16,8,1,0,auto,ours,ok,{"
           "5},[100*]\n"},
    /* Where 38 just fits, 90% of the memory holds 34, which becomes 32. */
    {&wg_claim_round_down, 0, 1, 1.2, "model.csv",
     TRAINING YOLO "0,32,auto,ours,ok,{32*},32e9\n" YOLO "0,34,auto,ours,ok,{340},34e9\n" YOLO
                   "0,38,auto,ours,ok,{38},38e9\n"},
    {&wg_claim_accumulate, 0, 1.02, 1.5, "model.csv",
     MODEL
     "model,,train,fp16,64,1,0,auto,ours,ok,{10},1\nmodel,,train,fp16,32,1,0,auto,ours,ok,{1},1\n"
     "model,,train,fp16,32,2,0,auto,ours,ok,{10*},1\nmodel,,train,fp16,8,8,0,auto,ours,ok,{10*},"
     "1\n"},
    {&wg_claim_checkpoint, 1, 1.3, 1.9, "model.csv",
     MODEL "model,,train,fp16,8,1,0,auto,ours,ok,{10},100\nmodel,,train,fp16,8,1,1,auto,ours,ok,{"
           "10*},40\n"},
    {&wg_claim_workers, 0, 3, 1, "transfer.csv",
     LOADER "transfer,loader,1,threads,ours,ok,{10},1,1,1,8\n"
            "transfer,loader,8,threads,ours,ok,{10/},{1*},8\n"
            "transfer,loader,16,threads,ours,ok,{40/},{0.25*},8\n"},
    {&wg_claim_workers, 1, 1, 1.5, "transfer.csv",
     LOADER "transfer,loader,1,threads,ours,ok,{40},1,1,1,8\n"
            "transfer,loader,8,threads,ours,ok,{10},{4},8\n"
            "transfer,loader,16,threads,ours,ok,{10/},{4*},8\n"},
    {&wg_claim_streams, 0, 1.25, 1, "transfer.csv",
     TRANSFER "transfer,,pipeline,pinned,64,0,1,1,1,chunked,ours,ok,{10},1,1,1\n"
              "transfer,,pipeline,pinned,64,0,4,1,1,chunked,ours,ok,{10/},{1*}\n"
              "transfer,,pipeline,pageable,64,0,1,1,1,chunked,ours,ok,{10},1,1,1\n"
              "transfer,,pipeline,pageable,64,0,4,1,1,chunked,ours,ok,{100},{0.1}\n"},
    /* The host paces both lengths. */
    {&wg_claim_launch, 0, 3, 0.6, "transfer.csv",
     TRANSFER "transfer,,launch,pinned,0,0,1,1,1,plain,ours,ok,{2*},1,1,1\n"
              "transfer,,launch,pinned,0,10,1,1,1,plain,ours,ok,{2*},1,1,1\n"},
    {&wg_claim_profiler, 0, 3, 1, "transfer.csv",
     TRANSFER "transfer,,protocol,pinned,1024,0,1,1,1,events,ours,ok,{2*},{1/}\n"
              "transfer,,protocol,pinned,65536,0,1,1,1,events,ours,ok,{50},{0.9}\n"},
    {&wg_claim_two_gpus, 0, 1.85, 1.2, "transfer.csv",
     TRANSFER "transfer,,parallel,pinned,0,0,1,2,2,replicas,ours,ok,{10/},{1*}\n"},
    {&wg_claim_gpu_util, 0, 100, 1, "load.csv",
     UTIL "load,util,one-block,auto,ours,ok,{250},{99/},{99}\n"
          "load,util,memory,auto,ours,ok,{140},{90},{100}\n"},
    {&wg_claim_tail, 0, 4, 1.3, "load.csv",
     SERVER "load,serve,16,none,70,auto,ours,ok,{8},10,1,{10*},,,\n"
            "load,serve,16,none,10,auto,ours,ok,{8},10,1,{11},,,\n"
            "load,serve,16,compute,70,auto,ours,ok,{8},10,1,{900},,,\n"
            "load,ramp,1,none,70,auto,ours,ok,{8},10,1,{900},{100}\n"
            "load,ramp,16,none,70,auto,ours,ok,{8},10,1,{900},{400}\n"},
    {&wg_claim_tail, 1, 3, 1, "load.csv",
     SERVER "load,serve,16,none,70,auto,ours,ok,{8},10,1,{50},,,\n"
            "load,ramp,1,none,70,auto,ours,ok,{8},10,1,{50},{100}\n"
            "load,ramp,16,none,70,auto,ours,ok,{8},10,1,{50},{100*}\n"},
    {&wg_claim_co_tenant, 0, 5, 1, "load.csv",
     TENANT "load,none,auto,ours,ok,{10}\nload,compute,auto,ours,ok,{10*}\n"
            "load,memory,auto,ours,ok,{10*}\nload,pcie,auto,ours,ok,{30}\n"},
    {&wg_claim_co_tenant, 1, 1.3, 1, "load.csv",
     TENANT "load,none,auto,ours,ok,{10}\nload,compute,auto,ours,ok,{50}\n"
            "load,pcie,auto,ours,ok,{10*}\n"},
    {&wg_claim_co_tenant, 2, 4, 1, "load.csv",
     TENANT "load,none,auto,ours,ok,{10}\nload,compute,auto,ours,ok,{50}\n"
            "load,pcie,auto,ours,ok,{30}\nload,process,auto,ours,ok,{10*}\n"},
    {&wg_claim_decay, 0, 1.3, 1, "load.csv",
     SOAK "load,soak,300000,auto,ours,ok,{10},{1*%},0,,\nload,churn,2000,auto,ours,ok,{10},,,,,100,"
          "100\n"},
    {&wg_claim_cpu_gpu, 0, 30, 2, "doctor.csv",
     "card,check,verdict,value,value_lo,value_hi\n0,cpu-gpu,pass,{1*}\n"}};

START_TEST(a_planted_effect_holds_and_an_absent_one_does_not) {
    const experiment *trial = &EXPERIMENTS[_i];
    wg_finding finding = wg_try(trial, (planting){trial->planted, 1.005, 0});
    expect_verdict(finding, WG_HOLDS);
    ck_assert_double_eq_tol(finding.tests[trial->test].effect.median, trial->planted, 1e-6);
    size_t holding = 0;
    for (size_t i = 0; i < wg_count_parts(trial->claim); i++) {
        holding += finding.tests[i].verdict == WG_HOLDS;
    }
    finding = wg_try(trial, (planting){trial->absent, 1.005, 0});
    const bool holds_in_part = holding > 1 && !trial->claim->falls_with_any_part;
    expect_verdict(finding, holds_in_part ? WG_DEPENDS : WG_DOES_NOT_HOLD);
    ck_assert_int_eq(finding.tests[trial->test].verdict, WG_DOES_NOT_HOLD);
    ck_assert_double_eq_tol(finding.tests[trial->test].effect.median, trial->absent, 1e-6);
}
END_TEST

START_TEST(wide_or_missing_intervals_decide_nothing) {
    const experiment *trial = &EXPERIMENTS[_i];
    const bool is_exact = strchr(trial->rows, '[') != NULL;
    const double effect = wg_threshold_of(&trial->claim->tests[trial->test]) * 1.01;
    wg_finding finding = wg_try(trial, (planting){effect, 1.05, 0});
    expect_verdict(finding, is_exact ? WG_DOES_NOT_HOLD : WG_INCONCLUSIVE);
    finding = wg_try(trial, (planting){trial->absent, 0, 0});
    expect_verdict(finding, is_exact ? WG_DOES_NOT_HOLD : WG_INCONCLUSIVE);
}
END_TEST

START_TEST(noise_seldom_turns_a_verdict_round) {
    enum { TRIALS = 40 };
    const experiment *trial = &EXPERIMENTS[_i];
    size_t wrong = 0;
    for (uint64_t seed = 1; seed <= TRIALS / 2; seed++) {
        wrong += wg_try(trial, (planting){trial->absent, 1.15, seed}).verdict == WG_HOLDS;
        wrong += wg_try(trial, (planting){trial->planted, 1.15, seed}).tests[trial->test].verdict ==
                 WG_DOES_NOT_HOLD;
    }
    ck_assert_msg(wrong <= TRIALS / 20, "%s: %zu wrong", trial->claim->id, wrong);
}
END_TEST

START_TEST(an_effect_far_from_the_quoted_one_depends) {
    const experiment *trial = &EXPERIMENTS[_i];
    const wg_claim_test *test = &trial->claim->tests[trial->test];
    const bool is_quoted = test->quoted[0] > 0;
    const double factor = is_quoted ? fmax(1.5, test->quoted[1] / test->quoted[0]) : 1.5;
    const double beyond = test->at_least > 0
                              ? factor * fmax(test->quoted[1], trial->planted)
                              : (is_quoted ? test->quoted[0] : trial->planted) / factor;
    const wg_finding finding = wg_try(trial, (planting){beyond, 1.005, 0});
    expect_verdict(finding, is_quoted ? WG_DEPENDS : WG_HOLDS);
    ck_assert_int_eq(strstr(wg_answer_of(&finding).text, "far from the quoted") != NULL, is_quoted);
}
END_TEST

START_TEST(every_experiment_is_tried_here) {
    for (size_t i = 0; i < WG_CLAIMS; i++) {
        bool is_tried = false;
        for (size_t j = 0; j < WG_COUNT(EXPERIMENTS); j++) {
            is_tried |= EXPERIMENTS[j].claim == wg_claims[i];
        }
        ck_assert_msg(is_tried && wg_claims[i]->commands, "%s", wg_claims[i]->id);
    }
}
END_TEST

TCase *wg_report_experiment_tests(void) {
    const int count = (int)WG_COUNT(EXPERIMENTS);
    TCase *tests = wg_scratch_tests("experiments");
    tcase_add_loop_test(tests, a_planted_effect_holds_and_an_absent_one_does_not, 0, count);
    tcase_add_loop_test(tests, wide_or_missing_intervals_decide_nothing, 0, count);
    tcase_add_loop_test(tests, noise_seldom_turns_a_verdict_round, 0, count);
    tcase_add_loop_test(tests, an_effect_far_from_the_quoted_one_depends, 0, count);
    tcase_add_test(tests, every_experiment_is_tried_here);
    return tests;
}
