#include "tests/gemm/unaligned.h"
#include "tests/support/invoke.h"

#include <stdio.h>
#include <string.h>

#include "bench/gemm/suites.h"
#include "harness/plan/job_list.h"
#include "kernels/gemm/padding.h"
#include "tests/support/families.h"
#include "tests/support/verify.h"

static const struct {
    const char *flags, *fault, *note;
} CASES[] = {
    {"--m 4095 --n 4096 --k 4096", "", "nothing to pad"},
    {"--m 4096 --n 4095 --k 4096", "n = 4095 is no multiple of 8", "stored padded to n = 4096"},
    {"--m 9 --n 4100 --k 17", "n = 4100 is no multiple of 8, k = 17 is no multiple of 8",
     "stored padded to n = 4104, k = 24"},
    {"--m 3 --batch 3 --n 8 --k 7 --layout tn", "m = 9 is no multiple of 8",
     "stored padded to m = 16"},
    {"--m 1 --n 4 --k 4 --dtype fp32", "", "nothing to pad"},
    {"--m 1 --n 4 --k 24 --dtype int8", "k = 24 is no multiple of 16", "stored padded to k = 32"},
    {"--m 1 --n 8 --k 16 --dtype fp8 --layout nn", "n = 8 is no multiple of 16",
     "stored padded to n = 16"},
};

START_TEST(an_unaligned_size_is_named_and_rounded_up) {
    wg_case point;
    wg_gemm gemm = {0};
    wg_reason text;
    ck_assert(wg_parse_case(&wg_gemm_family, CASES[_i].flags, &point, &text));
    ck_assert(wg_gemm_family.describe(&point, &gemm, &(wg_work){0}, &text));
    ck_assert_int_eq(wg_gemm_is_unaligned(&gemm, &text), CASES[_i].fault[0] != '\0');
    ck_assert_str_eq(text.text, CASES[_i].fault);
    ck_assert(wg_restate_gemm_padded(&gemm, &point, &text));
    ck_assert_str_eq(text.text, CASES[_i].note);

    wg_gemm restated = {0};
    wg_gemm padded;
    ck_assert(wg_gemm_family.describe(&point, &restated, &(wg_work){0}, &text));
    ck_assert(wg_pad_gemm(&gemm, &padded, &text) && !wg_gemm_is_unaligned(&restated, &text));
    ck_assert(restated.m == padded.m && restated.n == padded.n && restated.k == padded.k);
    ck_assert_mem_eq(&restated.a, &padded.a, sizeof padded.a);
    ck_assert_mem_eq(&restated.b, &padded.b, sizeof padded.b);
    ck_assert_mem_eq(&restated.c, &padded.c, sizeof padded.c);
}
END_TEST

START_TEST(the_longest_size_cannot_be_padded) {
    const wg_gemm gemm = {.m = 1, .n = INT32_MAX, .k = 8, .type = WG_BF16, .out_type = WG_BF16};
    wg_gemm padded;
    wg_reason why;
    ck_assert(!wg_pad_gemm(&gemm, &padded, &why));
    ck_assert_str_eq(why.text, "padding would take n past 2147483647");
}
END_TEST

START_TEST(only_an_unaligned_case_gets_the_padding_baselines) {
    wg_job_list job_list = wg_plan_jobs(&wg_gemm_program, "--n 4095,4096 --config hopper-128x256");
    char jobs[WG_TEXT_SIZE] = "";
    for (size_t i = 0; i < job_list.job_count; i++) {
        const wg_job job = wg_find_job(&job_list, i).job;
        wg_append(jobs, sizeof jobs, "%s%s%s ", job.variant->name, job.config ? "!" : "",
                  job.variant->is_baseline ? "*" : "");
    }
    ck_assert_str_eq(jobs, "auto! cublaslt* cublas* cublaslt-padded cublaslt-repacked "
                           "auto! cublaslt* cublas* ");
    wg_job_list_free(&job_list);
}
END_TEST

START_TEST(the_targets_are_unaligned_in_that_group_alone) {
    wg_job_list job_list = wg_plan_jobs(&wg_gemm_program, "--suite full --sweep targets");
    ck_assert_uint_eq(job_list.set_count, 59);
    for (const wg_job_set *set = job_list.sets; set < job_list.sets + job_list.set_count; set++) {
        ck_assert_uint_eq(set->end_job - set->first_job, strstr(set->label, "ragged") ? 5 : 3);
    }
    wg_job_list_free(&job_list);
}
END_TEST

START_TEST(the_padding_baselines_are_right) {
    static const char *const UNALIGNED[] = {
        "--m 129 --n 255 --k 64",
        "--m 64 --n 64 --k 65 --dtype fp16 --epilogue gelu",
        "--m 65 --n 63 --k 31 --layout nn --matrices 3 --epilogue relu --residual before",
        "--m 33 --n 64 --k 50 --layout tn --matrices 2",
        "--m 35 --n 37 --k 39 --layout tt --dtype fp32 --epilogue bias",
        "--m 5 --n 7 --k 9 --dtype fp64",
        "--m 64 --n 61 --k 70 --dtype int8",
        "--m 1 --n 1 --k 1",
    };
    const wg_variant *variant = _i == 0 ? &wg_gemm_cublaslt_padded : &wg_gemm_cublaslt_repacked;
    size_t accepted = 0;
    for (size_t i = 0; i < WG_COUNT(UNALIGNED); i++) {
        accepted += wg_expect_right(&wg_gemm_family, variant, UNALIGNED[i], WG_RANDOM, i) > 0;
    }
    /* Releases of the library differ in which fusions they offer. */
    const bool has_library = variant->library(&(wg_library){0});
    ck_assert_msg(has_library ? accepted + 2 >= WG_COUNT(UNALIGNED) : accepted == 0,
                  "%s accepted %zu cases", variant->name, accepted);
}
END_TEST

void wg_add_unaligned_tests(Suite *suite) {
    TCase *sizes = tcase_create("unaligned");
    tcase_add_loop_test(sizes, an_unaligned_size_is_named_and_rounded_up, 0, WG_COUNT(CASES));
    tcase_add_test(sizes, the_longest_size_cannot_be_padded);
    tcase_add_test(sizes, only_an_unaligned_case_gets_the_padding_baselines);
    tcase_add_test(sizes, the_targets_are_unaligned_in_that_group_alone);
    suite_add_tcase(suite, sizes);

    TCase *baselines = tcase_create("padding");
    tcase_add_loop_test(baselines, the_padding_baselines_are_right, 0, 2);
    if (wg_gemm_cublaslt_padded.absent) {
        wg_skip_tests(baselines, wg_gemm_cublaslt_padded.absent);
    } else {
        wg_add_gpu_tests(suite, baselines);
    }
}
