/* Every claim, on rows with its effect planted, with it absent, and with noise. */
#include "bench/analysis/claims/answers.h"
#include "harness/base/hash.h"
#include "harness/base/words.h"
#include "tests/report/suite.h"

#include <math.h>
#include <stdlib.h>

#define TIMES "variant,origin,status,time_us,time_lo_us,time_hi_us"
#define X "\xC3\x97"
#define GEMM "family,n,batch,flops,waves," TIMES "\n"
#define WEIGHTS "family,m,weights," TIMES "\n"
#define ROUTING "family,experts,routing,bytes," TIMES "\n"
#define MEMORY "family,pattern,form,threads,window,work_bytes," TIMES "\n"
#define FIELDS "family,pattern,form,fields,used_fields," TIMES "\n"
#define MODEL "family,name,pass,dtype,batch,accumulate,recompute," TIMES ",memory_bytes\n"
#define TRAINING "family,model,pass,pad,batch," TIMES ",framework_bytes\n"
#define YOLO "model,yolov5s,train,"
#define CONV "family,c,k,flops," TIMES "\n"
#define LOADER "family,test,workers," TIMES ",speedup,speedup_lo,speedup_hi,cores\n"
#define TRANSFER                                                                                   \
    "family,name,test,memory,bytes,work_us,streams,workers,gpus," TIMES                            \
    ",speedup,speedup_lo,speedup_hi\n"
#define UTIL "family,test,tenant," TIMES ",roof_pct,lo,hi,util_pct,util_pct_lo,util_pct_hi\n"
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
    size_t holding = 0;
    for (size_t i = 0; i < wg_count_parts(trial->claim); i++) {
        holding += finding.tests[i].verdict == WG_HOLDS;
    }
    finding = try(trial, (planting){trial->absent, 1.005, 0});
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

START_TEST(four_bit_weights_pay_up_to_the_first_count_without_a_gain) {
    plant("gemm.csv",
          "family,n,k,m,weights," TIMES "\n"
          "gemm,8,9,1,same,auto,ours,ok,{30}\ngemm,8,9,1,int4,auto,ours,ok,{10}\n"
          "gemm,8,9,64,same,auto,ours,ok,{30}\ngemm,8,9,64,int4,auto,ours,ok,{20}\n"
          "gemm,8,9,128,same,auto,ours,ok,{30}\ngemm,8,9,128,int4,auto,ours,ok,{29}\n"
          "gemm,8,9,256,same,auto,ours,ok,{60}\ngemm,8,9,256,int4,auto,ours,ok,{50}\n"
          "gemm,8,9,512,same,auto,ours,ok,{90}\ngemm,8,9,512,int4,auto,ours,ok,{100}\n",
          (planting){1, 1.005, 0});
    const wg_finding finding = judge(&wg_claim_int4);
    ck_assert_str_eq(wg_answer_of(&finding).text,
                     "It depends on the number of tokens: 4-bit weights run at 3.00" X
                     " the speed of 16-bit ones up to 16 tokens; "
                     "they run at 0.900" X " from 512 tokens on; they gain 10% or more up to 64 "
                     "tokens (not at 128, on weights of 8 x 9).");
}
END_TEST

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
    for (size_t i = 0; i < WG_COUNT(REFUTATIONS); i++) {
        const wg_finding finding = try(&REFUTATIONS[i], (planting){1, 1.005, 0});
        expect_verdict(finding, WG_DOES_NOT_HOLD);
    }
}
END_TEST

START_TEST(an_effect_far_from_the_quoted_one_depends) {
    const experiment *trial = &EXPERIMENTS[_i];
    const wg_claim_test *test = &trial->claim->tests[trial->test];
    const bool is_quoted = test->quoted[0] > 0;
    const double beyond = test->at_least > 0 ? 1.5 * fmax(test->quoted[1], trial->planted)
                                             : (is_quoted ? test->quoted[0] : trial->planted) / 1.5;
    const wg_finding finding = try(trial, (planting){beyond, 1.005, 0});
    expect_verdict(finding, is_quoted ? WG_DEPENDS : WG_HOLDS);
    ck_assert_int_eq(strstr(wg_answer_of(&finding).text, "far from the quoted") != NULL, is_quoted);
}
END_TEST

START_TEST(cases_that_clearly_disagree_depend_on_what_they_differ_in) {
    const char *rows = MODEL "model,,train,fp16,64,1,0,auto,ours,ok,{10},1\n"
                             "model,,train,fp16,32,2,0,auto,ours,ok,{10},1\n"
                             "model,,train,fp16,8,8,0,auto,ours,ok,{10*},1\n";
    plant("model.csv", rows, (planting){1.15, 1.005, 0});
    wg_finding finding = judge(&wg_claim_accumulate);
    expect_verdict(finding, WG_HOLDS);
    plant("model.csv", rows, (planting){1.5, 1.005, 0});
    finding = judge(&wg_claim_accumulate);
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
    plant("model.csv", rows, (planting){1.08, 1.005, 0});
    wg_finding finding = judge(&wg_claim_batch_8);
    ck_assert_str_eq(
        wg_answer_of(&finding).text,
        "Yes: in YOLOv5s training, batch 32 takes 0.909" X " the time per image of 31, "
        "and 34 takes 1.050" X " that of 32; padding its 255-channel head to 256 gives "
        "1.28" X " the throughput.");
    plant("model.csv", rows, (planting){1, 1.005, 0});
    finding = judge(&wg_claim_batch_8);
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
    plant("model.csv",
          "family,model,dtype,batch," TIMES "\nmodel,net,fp16,1,vendor,vendor,ok,{10}\n"
          "model,net,int8,1,vendor,vendor,ok,{20}\nmodel,net,tf32,1,vendor,vendor,ok,{18}\n",
          (planting){1, 1.005, 0});
    const wg_finding finding = judge(&wg_claim_fp16);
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
    const wg_finding finding = try(&SHORT[_i], (planting){1, 1.005, 0});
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
    plant("load.csv", UTIL "load,util,one-block,auto,ours,ok,{250},{1},,,\n", tight);
    finding = judge(&wg_claim_gpu_util);
    expect_verdict(finding, WG_NOT_MEASURABLE);
    wg_expect_within(finding.why_unmeasured.text, "NVML gave no");
}
END_TEST

START_TEST(what_was_not_measured_gets_no_verdict) {
    plant("transfer.csv",
          TRANSFER "transfer,,parallel,pinned,0,0,1,2,1,replicas,ours,ok,{5},{2}\n"
                   "transfer,,loader,pinned,0,0,1,4,1,threads,ours,skipped,,,,,,\n",
          (planting){1, 1.005, 0});
    for (size_t i = 0; i < WG_CLAIMS; i++) {
        const wg_finding finding = judge(wg_claims[i]);
        const bool has_cause =
            wg_claims[i] == &wg_claim_two_gpus || wg_claims[i] == &wg_claim_workers;
        expect_verdict(finding, has_cause ? WG_NOT_MEASURABLE : WG_NOT_RUN);
    }
    const wg_finding shared = judge(&wg_claim_two_gpus), skipped = judge(&wg_claim_workers);
    wg_expect_within(shared.why_unmeasured.text, "shared one card");
    wg_expect_within(skipped.why_unmeasured.text, "skipped");
}
END_TEST

START_TEST(a_claim_whose_cases_were_skipped_is_not_run_and_says_why) {
    plant("model.csv",
          "family,sweep,name,pass,dtype,batch,recompute," TIMES ",memory_bytes,note\n"
          "model,knee,large,infer,fp16,256,0,auto,ours,skipped,,,,,another claim's\n"
          "model,train,plain,train,fp16,16,0,auto,ours,ok,{5},100,\n"
          "model,recompute,bert,train,fp16,16,1,auto,ours,skipped,,,,,it needs 3 GiB\n"
          "model,train,plain,train,fp16,16,0,vendor,vendor,skipped,,,,,one variant's\n",
          (planting){1, 1.005, 0});
    const wg_finding skipped = judge(&wg_claim_checkpoint), absent = judge(&wg_claim_accumulate);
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
    plant("gemm.csv",
          "family,m,weights,config," TIMES "\n"
          "gemm,1,same,tiled-gemv,auto,ours,ok,{5}\ngemm,1,int4,naive-default,auto,ours,ok,{500}\n",
          (planting){1, 1.005, 0});
    const wg_finding finding = judge(&wg_claim_int4);
    const wg_answer answer = wg_answer_with_commands(&finding);
    expect_verdict(finding, WG_NOT_RUN);
    wg_expect_within(answer.text, "only a naive kernel");
}
END_TEST

START_TEST(a_pascal_cards_findings_are_in_its_own_terms) {
    plant("gemm.csv",
          "family,m,mode," TIMES ",tflops\n"
          "gemm,8,burst,auto,ours,ok,{10},1.75\ngemm,8,sustained,auto,ours,ok,{11},1.59\n",
          (planting){1, 1.005, 0});
    const wg_finding burst = judge(&wg_claim_burst), other_card = judge(&wg_claim_fp16);
    ck_assert_str_eq(burst.tests->detail.text, "auto: 1.59 against 1.75 TFLOP/s");
    wg_expect_absent(other_card.remark, "accumulates");
    wg_put_run_file("run", "environment.csv", WG_TEST_CARD "compute_capability,6.0\n");
    const wg_finding p100 = judge(&wg_claim_fp16);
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
        const wg_finding finding = try(&CASES[i].trial, (planting){1, 1.005, 0});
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
    for (size_t i = 0; i < WG_COUNT(REFUTATIONS); i++) {
        const wg_finding finding = try(&REFUTATIONS[i], (planting){1, 1.005, 0});
        expect_verdict(finding, WG_DOES_NOT_HOLD);
    }
}
END_TEST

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
        const wg_finding finding = try(&CASES[i].trial, (planting){1, 1.005, 0});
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
        plant("memory.csv",
              "family,pattern,form,loads," TIMES "\n"
              "memory,chirp,word,1,auto,ours,ok,{8*}\nmemory,chirp,shuffle,1,auto,ours,ok,{10}\n"
              "memory,chirp,word,4,auto,ours,ok,{8*}\nmemory,chirp,shuffle,4,auto,ours,ok,{8}\n",
              (planting){CASES[i].effect, 1.005, 0});
        const wg_finding finding = judge(&wg_claim_wide_word);
        expect_verdict(finding, WG_DEPENDS);
        wg_expect_within(wg_answer_of(&finding).text, CASES[i].opening);
        wg_expect_within(wg_advice_of(&finding), CASES[i].advice);
    }
}
END_TEST

START_TEST(a_yes_is_for_about_the_quoted_gain) {
    plant("transfer.csv",
          TRANSFER "transfer,,pipeline,pinned,64,0,1,1,1,chunked,ours,ok,{15},1,1,1\n"
                   "transfer,,pipeline,pinned,64,0,4,1,1,chunked,ours,ok,{10},{1.5}\n",
          (planting){1, 1.005, 0});
    const wg_finding thrice_the_gain = judge(&wg_claim_streams);
    expect_verdict(thrice_the_gain, WG_DEPENDS);
    plant("doctor.csv", "card,check,verdict,value,value_lo,value_hi\n0,cpu-gpu,pass,{64}\n",
          (planting){1, 1.005, 0});
    const wg_finding beyond = judge(&wg_claim_cpu_gpu);
    ck_assert_str_eq(wg_answer_of(&beyond).text, "Yes: a large fp32 GEMM runs at 64.0" X
                                                 " the CPU's rate, outside the quoted range.");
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
        plant("model.csv", rows, CASES[i].how);
        const wg_finding finding = judge(&wg_claim_accumulate);
        wg_expect_within(wg_answer_of(&finding).text, CASES[i].aside);
    }
    plant("load.csv", SOAK "load,soak,8000,auto,ours,ok,{10},{1%},20,,\n", (planting){1, 1.005, 0});
    const wg_finding leak = judge(&wg_claim_decay);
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
    plant("model.csv",
          TRAINING YOLO "0,32,auto,ours,ok,{32*},32e9\n" YOLO "0,34,auto,ours,ok,{35},34e9\n" YOLO
                        "0,38,auto,ours,ok,{38},38e9\n",
          (planting){1.034, 1.005, 0});
    const wg_finding finding = judge(&wg_claim_round_down);
    wg_expect_within(wg_answer_of(&finding).text, "Nearly: the rule's batch takes 1.034" X);
}
END_TEST

START_TEST(a_noisy_case_on_the_same_side_is_no_disagreement) {
    plant("attention.csv",
          "family,min_seq,flops," TIMES "\nattention,0,9,auto,ours,ok,{30}\n"
          "attention,32,3,auto,ours,ok,{10}\nattention,64,5,auto,ours,ok,19,18,29\n",
          (planting){1, 1.005, 0});
    const wg_finding finding = judge(&wg_claim_longest_sequence);
    expect_verdict(finding, WG_HOLDS);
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

TCase *wg_report_verdict_tests(void) {
    const int count = (int)WG_COUNT(EXPERIMENTS);
    TCase *tests = wg_scratch_tests("verdicts");
    tcase_add_loop_test(tests, a_planted_effect_holds_and_an_absent_one_does_not, 0, count);
    tcase_add_loop_test(tests, wide_or_missing_intervals_decide_nothing, 0, count);
    tcase_add_loop_test(tests, noise_seldom_turns_a_verdict_round, 0, count);
    tcase_add_test(tests, multiples_of_8_are_told_from_waves_and_noise);
    tcase_add_test(tests, four_bit_weights_pay_up_to_the_first_count_without_a_gain);
    tcase_add_test(tests, a_claim_falls_if_every_part_does);
    tcase_add_loop_test(tests, an_effect_far_from_the_quoted_one_depends, 0, count);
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
    tcase_add_test(tests, the_advice_follows_the_part_that_fails);
    tcase_add_test(tests, an_answer_begins_with_what_all_its_cases_agree_on);
    tcase_add_test(tests, a_yes_is_for_about_the_quoted_gain);
    tcase_add_test(tests, an_answer_shows_what_its_figure_hides);
    tcase_add_test(tests, undecided_findings_come_last);
    tcase_add_test(tests, a_rule_of_thumb_may_cost_a_few_percent);
    tcase_add_test(tests, a_noisy_case_on_the_same_side_is_no_disagreement);
    tcase_add_test(tests, every_experiment_is_tried_here);
    return tests;
}
