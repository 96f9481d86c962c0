/* Every claim, on rows with its effect planted, with it absent, and with noise. */
#include "bench/analysis/claims/answers.h"
#include "harness/base/hash.h"
#include "harness/base/words.h"
#include "tests/report/suite.h"

#include <math.h>
#include <stdlib.h>

#define TIMES "variant,origin,status,time_us,time_lo_us,time_hi_us"
#define GEMM "family,n,batch,flops,waves," TIMES "\n"
#define MEMORY "family,pattern,form,threads,window,work_bytes," TIMES "\n"
#define MODEL "family,name,pass,dtype,batch,accumulate,recompute," TIMES ",memory_bytes\n"
#define TRANSFER                                                                                   \
    "family,name,test,memory,bytes,work_us,streams,workers,gpus," TIMES                            \
    ",speedup,speedup_lo,speedup_hi\n"
#define UTIL "family,test,tenant," TIMES ",roof_pct,util_pct,util_pct_lo,util_pct_hi\n"
#define SERVER                                                                                     \
    "family,test,batch,tenant,load_pct," TIMES                                                     \
    ",mean_us,late_us,p99_us,p99_us_lo,p99_us_hi,knee_per_s,knee_per_s_lo,knee_per_s_hi\n"
#define TENANT "family,tenant," TIMES "\n"
#define SOAK                                                                                       \
    "family,test,duration_ms," TIMES                                                               \
    ",drift_pct,drift_pct_lo,drift_pct_hi,leak_pct,free_bytes,largest_bytes\n"

/* In `rows`, {X} is a figure with its interval and [X] an exact one. A '*' or '/' after X applies
 * the effect, and a '%' after that writes a ratio as a change in percent. */
typedef struct {
    const wg_claim *claim;
    size_t test; /* the part that the effect is in; any other part holds */
    double planted, absent;
    const char *file, *rows;
} experiment;

static const experiment EXPERIMENTS[] = {
    {&wg_claim_dim_8, 0, 2, 1, "gemm.csv",
     GEMM "gemm,15,1,15,,cublaslt,vendor,ok,{15*}\ngemm,16,1,16,,cublaslt,vendor,ok,{16}\n"
          "gemm,17,1,17,,cublaslt,vendor,ok,{17*}\ngemm,18,1,18,,cublaslt,vendor,ok,{900}\n"
          "gemm,16,1,16,,auto,ours,ok,{1}\ngemm,17,1,17,,auto,ours,ok,{900}\n"},
    {&wg_claim_autotune, 0, 1.2, 1, "gemm.csv",
     GEMM "gemm,8,1,8,,cublaslt,vendor,ok,{10}\ngemm,8,1,8,,cublaslt-first,vendor,ok,{10*}\n"
          "gemm,9,1,9,,cublaslt-first,vendor,ok,{900}\n"},
    {&wg_claim_wide_word, 0, 1.2, 1, "memory.csv",
     MEMORY
     "memory,chirp,word,0,0,1,auto,ours,ok,{10*}\nmemory,chirp,shuffle,0,0,1,auto,ours,ok,{10}\n"
     "memory,double,word,0,0,1,auto,ours,ok,{7*}\nmemory,double,half,0,0,1,auto,ours,ok,{7}\n"},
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
    {&wg_claim_fp16, 1, 1.3, 0.9, "model.csv",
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
    {&wg_claim_round_down, 0, 1, 1.2, "model.csv",
     MODEL
     "model,,infer,fp16,32,1,0,auto,ours,ok,{32*},1\nmodel,,infer,fp16,36,1,0,auto,ours,ok,{36},1\n"
     "model,,infer,fp16,40,1,0,auto,ours,ok,{4},1\n"},
    {&wg_claim_accumulate, 0, 1.02, 1.5, "model.csv",
     MODEL
     "model,,train,fp16,64,1,0,auto,ours,ok,{10},1\nmodel,,train,fp16,32,1,0,auto,ours,ok,{1},1\n"
     "model,,train,fp16,32,2,0,auto,ours,ok,{10*},1\nmodel,,train,fp16,8,8,0,auto,ours,ok,{10*},"
     "1\n"},
    {&wg_claim_checkpoint, 1, 1.3, 1.9, "model.csv",
     MODEL "model,,train,fp16,8,1,0,auto,ours,ok,{10},100\nmodel,,train,fp16,8,1,1,auto,ours,ok,{"
           "10*},40\n"},
    {&wg_claim_workers, 0, 3, 1, "transfer.csv",
     TRANSFER "transfer,,loader,pinned,0,0,1,1,1,threads,ours,ok,{10},1,1,1\n"
              "transfer,,loader,pinned,0,0,1,8,1,threads,ours,ok,{10/},{1*}\n"
              "transfer,,loader,pinned,0,0,1,16,1,threads,ours,ok,{40/},{0.25*}\n"},
    {&wg_claim_streams, 0, 1.5, 1, "transfer.csv",
     TRANSFER "transfer,,pipeline,pinned,64,0,1,1,1,chunked,ours,ok,{10},1,1,1\n"
              "transfer,,pipeline,pinned,64,0,4,1,1,chunked,ours,ok,{10/},{1*}\n"
              "transfer,,pipeline,pageable,64,0,1,1,1,chunked,ours,ok,{10},1,1,1\n"
              "transfer,,pipeline,pageable,64,0,4,1,1,chunked,ours,ok,{100},{0.1}\n"},
    {&wg_claim_launch, 0, 3, 0.6, "transfer.csv",
     TRANSFER "transfer,,launch,pinned,0,0,1,1,1,plain,ours,ok,{1*},1,1,1\n"
              "transfer,,launch,pinned,0,2,1,1,1,plain,ours,ok,{4},1,1,1\n"
              "transfer,,launch,pinned,0,100,1,1,1,plain,ours,ok,{101},1,1,1\n"},
    {&wg_claim_profiler, 0, 3, 1, "transfer.csv",
     TRANSFER "transfer,,protocol,pinned,1024,0,1,1,1,events,ours,ok,{2*},{1/}\n"
              "transfer,,protocol,pinned,65536,0,1,1,1,events,ours,ok,{50},{0.9}\n"},
    {&wg_claim_two_gpus, 0, 1.85, 1.2, "transfer.csv",
     TRANSFER "transfer,,parallel,pinned,0,0,1,2,2,replicas,ours,ok,{10/},{1*}\n"},
    {&wg_claim_gpu_util, 0, 100, 1, "load.csv",
     UTIL "load,util,one-block,auto,ours,ok,{250},1,{1*}\nload,util,memory,auto,ours,ok,{140},90,{"
          "100}\n"},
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
    {&wg_claim_decay, 0, 1.3, 1, "load.csv",
     SOAK "load,soak,300000,auto,ours,ok,{10},{1*%},0,,\nload,churn,2000,auto,ours,ok,{10},,,,,100,"
          "100\n"},
    {&wg_claim_cpu_gpu, 0, 30, 2, "doctor.csv",
     "card,check,verdict,value,value_lo,value_hi\n0,cpu-gpu,pass,{1*}\n"}};

typedef struct {
    double effect;
    double reach;  /* of each interval, as a factor; 0 for none */
    uint64_t seed; /* unless 0, each figure lies anywhere within its reach of the truth */
} planting;

static void append_figure(char *text, size_t size, double value, bool is_change, planting *how) {
    const double scale = is_change ? 100 : 1, base = is_change;
    if (how->seed) {
        value *= pow(how->reach, (double)(wg_random_below(&how->seed, 2001) - 1000) / 1000);
    }
    if (how->reach > 0) {
        wg_append(text, size, "%.9g,%.9g,%.9g", scale * (value - base),
                  scale * (value / how->reach - base), scale * (value * how->reach - base));
    } else {
        wg_append(text, size, "%.9g,,", scale * (value - base));
    }
}

static void plant(const char *file, const char *rows, planting how) {
    char text[16384] = "";
    while (*rows) {
        const char kind = *rows++;
        if (kind != '{' && kind != '[') {
            wg_append(text, sizeof text, "%c", kind);
            continue;
        }
        char *end = NULL;
        double value = strtod(rows, &end);
        value *= pow(how.effect, (*end == '*') - (*end == '/'));
        rows = end + strcspn(end, "}]") + 1;
        if (kind == '[') {
            wg_append(text, sizeof text, "%.9g", value);
        } else {
            append_figure(text, sizeof text, value, rows[-2] == '%', &how);
        }
    }
    wg_put_run_file("run", "environment.csv", WG_TEST_CARD);
    wg_put_run_file("run", file, text);
}

/* Its evidence is gone, but its verdicts and effects stay. */
static wg_finding judge(const wg_claim *claim) {
    wg_reported_run run;
    wg_reason why;
    ck_assert_msg(wg_load_reported_run("run", &run, &why), "%s: %s", claim->id, why.text);
    wg_finding finding = wg_judge_claim(claim, &run);
    wg_free_finding(&finding);
    wg_free_reported_run(&run);
    return finding;
}

static wg_finding try(const experiment *trial, planting how) {
    plant(trial->file, trial->rows, how);
    return judge(trial->claim);
}

#define expect_verdict(finding, expected)                                                          \
    ck_assert_msg((finding).verdict == (expected), "%s: %s", (finding).claim->id,                  \
                  wg_verdict_names[(finding).verdict])

START_TEST(a_planted_effect_holds_and_an_absent_one_does_not) {
    const experiment *trial = &EXPERIMENTS[_i];
    wg_finding finding = try(trial, (planting){trial->planted, 1.005, 0});
    expect_verdict(finding, WG_HOLDS);
    ck_assert_double_eq_tol(finding.tests[trial->test].effect.median, trial->planted, 1e-6);
    finding = try(trial, (planting){trial->absent, 1.005, 0});
    expect_verdict(finding, wg_count_parts(trial->claim) > 1 ? WG_DEPENDS : WG_DOES_NOT_HOLD);
    ck_assert_int_eq(finding.tests[trial->test].verdict, WG_DOES_NOT_HOLD);
    ck_assert_double_eq_tol(finding.tests[trial->test].effect.median, trial->absent, 1e-6);
}
END_TEST

START_TEST(wide_or_missing_intervals_decide_nothing) {
    const experiment *trial = &EXPERIMENTS[_i];
    const bool is_exact = strchr(trial->rows, '[') != NULL;
    const double effect = wg_threshold_of(&trial->claim->tests[trial->test]) * 1.01;
    wg_finding finding = try(trial, (planting){effect, 1.05, 0});
    expect_verdict(finding, is_exact ? WG_DOES_NOT_HOLD : WG_INCONCLUSIVE);
    finding = try(trial, (planting){trial->absent, 0, 0});
    expect_verdict(finding, is_exact ? WG_DOES_NOT_HOLD : WG_INCONCLUSIVE);
}
END_TEST

START_TEST(noise_seldom_turns_a_verdict_round) {
    enum { TRIALS = 40 };
    const experiment *trial = &EXPERIMENTS[_i];
    size_t wrong = 0;
    for (uint64_t seed = 1; seed <= TRIALS / 2; seed++) {
        wrong += try(trial, (planting){trial->absent, 1.15, seed}).verdict == WG_HOLDS;
        wrong += try(trial, (planting){trial->planted, 1.15, seed}).tests[trial->test].verdict ==
                 WG_DOES_NOT_HOLD;
    }
    ck_assert_msg(wrong <= TRIALS / 20, "%s: %zu wrong", trial->claim->id, wrong);
}
END_TEST

/* An item costs the same throughout, but for the effect at multiples of 8. With `wave`, time goes
 * in whole waves of that many items. */
static wg_finding sweep_batches(planting how, int wave) {
    char rows[8192] = GEMM;
    for (int batch = 1; batch <= 64; batch++) {
        wg_append(rows, sizeof rows, "gemm,8,%d,%d,%g,auto,ours,ok,{%d%s}\n", batch, batch,
                  wave ? (double)batch / wave : 0.5, wave ? (batch + wave - 1) / wave : batch,
                  batch % 8 ? "" : "*");
    }
    plant("gemm.csv", rows, how);
    return judge(&wg_claim_batch_8);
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

START_TEST(a_claim_falls_if_both_parts_do) {
    plant("load.csv",
          TENANT "load,none,auto,ours,ok,{10}\nload,compute,auto,ours,ok,{10}\n"
                 "load,pcie,auto,ours,ok,{10}\n",
          (planting){1, 1.005, 0});
    const wg_finding finding = judge(&wg_claim_co_tenant);
    expect_verdict(finding, WG_DOES_NOT_HOLD);
}
END_TEST

START_TEST(an_effect_far_from_the_quoted_one_depends) {
    const char *rows = "card,check,verdict,value,value_lo,value_hi\n0,cpu-gpu,pass,{1*}\n";
    plant("doctor.csv", rows, (planting){60, 1.005, 0});
    wg_finding finding = judge(&wg_claim_cpu_gpu);
    expect_verdict(finding, WG_HOLDS);
    plant("doctor.csv", rows, (planting){200, 1.005, 0});
    finding = judge(&wg_claim_cpu_gpu);
    expect_verdict(finding, WG_DEPENDS);
    wg_expect_within(wg_answer_of(&finding).text, "200\xC3\x97 the CPU's rate, far beyond");
}
END_TEST

START_TEST(cases_that_clearly_disagree_depend_on_what_they_differ_in) {
    const char *rows =
        GEMM "gemm,8,1,8,,cublaslt,vendor,ok,{10}\ngemm,8,1,8,,cublaslt-first,vendor,ok,{10}\n"
             "gemm,9,1,9,,cublaslt,vendor,ok,{10}\ngemm,9,1,9,,cublaslt-first,vendor,ok,{10*}\n";
    plant("gemm.csv", rows, (planting){1.15, 1.005, 0});
    wg_finding finding = judge(&wg_claim_autotune);
    expect_verdict(finding, WG_DOES_NOT_HOLD);
    plant("gemm.csv", rows, (planting){1.5, 1.005, 0});
    finding = judge(&wg_claim_autotune);
    expect_verdict(finding, WG_DEPENDS);
    wg_expect_within(wg_answer_of(&finding).text, "It depends on the shape: ");
    wg_expect_within(wg_answer_of(&finding).text, "1.000\xC3\x97 to 1.50\xC3\x97");
}
END_TEST

START_TEST(yolov5_training_is_set_beside_the_quoted_figures) {
    plant("model.csv",
          "family,model,pass,batch," TIMES "\nmodel,yolov5s,train,31,vendor,vendor,ok,{31}\n"
          "model,yolov5s,train,32,vendor,vendor,ok,{28.8}\n"
          "model,yolov5s,train,34,vendor,vendor,ok,{32.13}\n",
          (planting){1, 1.005, 0});
    const wg_finding finding = judge(&wg_claim_batch_8);
    wg_expect_within(finding.remark, "-10.0% from batch 31 to 32");
    wg_expect_within(finding.remark, "+5.0% from 32 to 34");
}
END_TEST

START_TEST(half_a_claim_is_inconclusive) {
    plant("model.csv",
          MODEL "model,,infer,fp32,1,1,0,vendor,vendor,ok,{24},1\nmodel,,infer,fp16,1,1,0,vendor,"
                "vendor,ok,{10},1\n",
          (planting){1, 1.005, 0});
    const wg_finding finding = judge(&wg_claim_fp16);
    expect_verdict(finding, WG_INCONCLUSIVE);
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
        plant("load.csv", rows, (planting){RUNS[i].drift, 1.005, 0});
        const wg_finding finding = judge(&wg_claim_decay);
        wg_expect_within(finding.remark, "reached 71 C");
        ck_assert_msg(finding.verdict == RUNS[i].verdict, "run %zu", i);
    }
}
END_TEST

START_TEST(a_late_generator_few_requests_and_a_silent_nvml_decide_nothing) {
    const planting tight = {1, 1.005, 0};
    plant("load.csv", SERVER "load,serve,16,none,70,auto,ours,ok,{8},10,40,{50},,,\n", tight);
    wg_finding finding = judge(&wg_claim_tail);
    ck_assert_int_eq(finding.tests[0].verdict, WG_INCONCLUSIVE);
    wg_expect_within(finding.remark, "40 us late");
    plant("load.csv", SERVER "load,serve,16,none,70,auto,ours,ok,{8},10,1,,,,,,\n", tight);
    finding = judge(&wg_claim_tail);
    expect_verdict(finding, WG_NOT_MEASURABLE);
    wg_expect_within(finding.why_unmeasured.text, "too few requests");
    plant("load.csv", UTIL "load,util,one-block,auto,ours,ok,{250},1,,,\n", tight);
    finding = judge(&wg_claim_gpu_util);
    expect_verdict(finding, WG_NOT_MEASURABLE);
    wg_expect_within(finding.why_unmeasured.text, "NVML gave no");
}
END_TEST

START_TEST(what_was_not_measured_gets_no_verdict) {
    plant("transfer.csv",
          TRANSFER "transfer,,parallel,pinned,0,0,1,2,1,replicas,ours,ok,{5},{2}\n"
                   "transfer,,loader,pinned,0,0,1,4,1,threads,ours,failed,,,,,,\n",
          (planting){1, 1.005, 0});
    for (size_t i = 0; i < WG_CLAIMS; i++) {
        const wg_finding finding = judge(wg_claims[i]);
        const bool has_cause =
            wg_claims[i] == &wg_claim_two_gpus || wg_claims[i] == &wg_claim_workers;
        expect_verdict(finding, has_cause ? WG_NOT_MEASURABLE : WG_NOT_RUN);
    }
    const wg_finding shared = judge(&wg_claim_two_gpus), failed = judge(&wg_claim_workers);
    wg_expect_within(shared.why_unmeasured.text, "shared one card");
    wg_expect_within(failed.why_unmeasured.text, "failed");
}
END_TEST

START_TEST(every_experiment_is_tried_here) {
    for (size_t i = 0; i < WG_CLAIMS; i++) {
        bool is_tried = wg_claims[i] == &wg_claim_batch_8;
        for (size_t j = 0; j < WG_COUNT(EXPERIMENTS); j++) {
            is_tried |= EXPERIMENTS[j].claim == wg_claims[i];
        }
        ck_assert_msg(is_tried && wg_claims[i]->commands, "%s", wg_claims[i]->id);
    }
}
END_TEST

TCase *wg_report_verdict_tests(void) {
    const int count = (int)WG_COUNT(EXPERIMENTS);
    TCase *tests = wg_scratch_tests("verdicts");
    tcase_add_loop_test(tests, a_planted_effect_holds_and_an_absent_one_does_not, 0, count);
    tcase_add_loop_test(tests, wide_or_missing_intervals_decide_nothing, 0, count);
    tcase_add_loop_test(tests, noise_seldom_turns_a_verdict_round, 0, count);
    tcase_add_test(tests, multiples_of_8_are_told_from_waves_and_noise);
    tcase_add_test(tests, a_claim_falls_if_both_parts_do);
    tcase_add_test(tests, an_effect_far_from_the_quoted_one_depends);
    tcase_add_test(tests, cases_that_clearly_disagree_depend_on_what_they_differ_in);
    tcase_add_test(tests, yolov5_training_is_set_beside_the_quoted_figures);
    tcase_add_test(tests, half_a_claim_is_inconclusive);
    tcase_add_test(tests, any_sign_proves_decay_and_only_a_long_clean_run_refutes_it);
    tcase_add_test(tests, a_late_generator_few_requests_and_a_silent_nvml_decide_nothing);
    tcase_add_test(tests, what_was_not_measured_gets_no_verdict);
    tcase_add_test(tests, every_experiment_is_tried_here);
    return tests;
}
