/* Every kernel, and the baseline, against the reference. */
#include <math.h>
#include <stdio.h>

#include "harness/plan/cases.h"
#include "tests/memory/suite.h"
#include "tests/support/verify.h"

enum { SEED = 13, TIMEOUT = 300 };

static size_t passing(const wg_variant *variant, const char *flags) {
    return wg_expect_right(&wg_memory_family, variant, flags, WG_RANDOM, SEED);
}

static void expect_right(const char *flags) {
    ck_assert_msg(passing(&wg_memory_auto, flags) > 0, "auto refused %s", flags);
}

static void expect_right_for_all_loads(const char *flags) {
    for (int loads = 1; loads <= WG_MEMORY_MAX_LOADS; loads *= 2) {
        char all[2 * WG_TEXT_SIZE];
        snprintf(all, sizeof all, "%s --loads %d", flags, loads);
        expect_right(all);
    }
}

START_TEST(every_configuration_is_right) {
    wg_memory_expect_all_right(&wg_memory_auto, SEED);
}
END_TEST

/* Each size has whole tiles and part of one, and the first also ends in part of a word. */
START_TEST(every_word_and_form_is_right) {
    static const char *const patterns_with_word[] = {"read", "write", "copy", "triad"};
    static const char *const others[] = {
        "--pattern stride --stride 3 --bytes 200004",
        "--pattern gather --bytes 70004",
        "--pattern scatter --bytes 70004",
        "--pattern chirp --row-length 67 --rows 9 --bytes 91656 --form word",
        "--pattern chirp --row-length 67 --rows 9 --bytes 91656 --form scalars",
        "--pattern chirp --row-length 67 --rows 9 --bytes 91656 --form shuffle",
        "--pattern chirp --row-length 67 --rows 9 --bytes 183312 --dtype fp64 --form word",
        "--pattern chirp --row-length 67 --rows 9 --bytes 183312 --dtype fp64 --form scalars",
        "--pattern chirp --row-length 67 --rows 9 --bytes 183312 --dtype fp64 --form shuffle",
        "--pattern double --bytes 70008 --form word",
        "--pattern double --bytes 70008 --form scalars",
        "--pattern double --bytes 70008 --form half",
        "--pattern double --bytes 140016 --dtype fp64 --form word",
        "--pattern double --bytes 140016 --dtype fp64 --form scalars",
        "--pattern double --bytes 140016 --dtype fp64 --form half",
    };
    for (size_t i = 0; i < WG_COUNT(patterns_with_word); i++) {
        const bool is_triad = i + 1 == WG_COUNT(patterns_with_word);
        for (int word = is_triad ? WG_MEMORY_ELEMENT : 1; word <= WG_MEMORY_MAX_WORD; word *= 2) {
            char flags[WG_TEXT_SIZE];
            snprintf(flags, sizeof flags, "--pattern %s --word %d --bytes 140012",
                     patterns_with_word[i], word);
            expect_right_for_all_loads(flags);
        }
    }
    for (size_t i = 0; i < WG_COUNT(others); i++) {
        expect_right_for_all_loads(others[i]);
    }
}
END_TEST

START_TEST(persistent_blocks_are_right) {
    expect_right("--pattern read --word 16 --loads 2 --threads 64 --bytes 5000012");
    expect_right("--pattern copy --word 8 --loads 2 --threads 96 --bytes 1000012");
    expect_right("--pattern reread --bytes 20492 --repeats 3001");
    /* More images than a grid has rows. */
    expect_right("--pattern chirp --row-length 1 --rows 1 --form word --loads 1 --bytes 560K");
}
END_TEST

START_TEST(the_baseline_is_right_and_refuses_the_rest) {
    ck_assert_uint_eq(passing(&wg_memory_cudamemcpy, "--pattern copy --bytes 140012"), 2);
    ck_assert_uint_eq(passing(&wg_memory_cudamemcpy, "--pattern write --bytes 140012"), 1);
    ck_assert_uint_eq(passing(&wg_memory_cudamemcpy, "--pattern triad --bytes 140012"), 0);
}
END_TEST

START_TEST(more_threads_than_fit_are_refused) {
    ck_assert_uint_eq(passing(&wg_memory_auto, "--threads 4096 --bytes 1M"), 0);
    ck_assert_uint_eq(passing(&wg_memory_auto, "--pattern chase --walkers 64K --bytes 1M"), 0);
}
END_TEST

/* Arrays of 2^31 elements and a little more. A card that cannot hold a case must skip it. */
START_TEST(indexing_is_right_past_32_bits) {
    static const char *const cases[] = {
        "--bytes 8196M --pattern copy --word 1",
        "--bytes 8196M --pattern copy --word 4 --threads 1024",
        "--bytes 8196M --pattern read",
        "--bytes 8196M --pattern reread",
        "--bytes 8196M --pattern stride --stride 3",
        "--bytes 8196M --pattern scatter --window 1024",
        "--bytes 8196M --pattern chirp --form shuffle",
        "--bytes 8196M --pattern transpose --row-length 50021",
        "--bytes 8196M --pattern fields --fields 3",
        "--bytes 4100M --pattern softmax --dtype bf16 --row-length 50257",
        "--bytes 4100M --pattern cross-entropy --dtype bf16 --row-length 33",
    };
    const int64_t enough_memory = INT64_C(36) << 30;
    wg_backend *gpu = wg_test_backend(false);
    const bool may_skip = wg_backend_device(gpu)->memory_bytes < enough_memory;
    for (size_t i = 0; i < WG_COUNT(cases); i++) {
        wg_case point;
        wg_reason why;
        ck_assert_msg(wg_parse_case(&wg_memory_family, cases[i], &point, &why), "%s", why.text);
        const wg_job job = {.point = &point, .variant = &wg_memory_auto, .tune = 1};
        const wg_verify_result verdict =
            wg_verify_job(gpu, &wg_memory_family, &job, WG_RANDOM, 1, SEED);
        ck_assert_msg(verdict.status == WG_OK || (may_skip && verdict.status == WG_SKIPPED),
                      "%s: %s", cases[i], verdict.note);
    }
}
END_TEST

static void ignore_job(void *context, size_t job) {
    (void)context, (void)job;
}

START_TEST(counters_agree_with_the_predictions_or_say_why_they_are_missing) {
    static const char *const cases[] = {
        "--bytes 4M --pattern offset --offset 1",
        "--bytes 4M --pattern chirp --form scalars",
        "--bytes 4M --pattern gather --window 128",
        "--bytes 4M --pattern transpose --row-length 1025",
        "--bytes 4M --pattern fields --fields 3 --form aos",
        "--bytes 4M --pattern rmsnorm --dtype bf16 --row-length 4097",
    };
    const wg_settings settings = {.iterations = 1, .seed = SEED, .counters = true};
    for (size_t i = 0; i < WG_COUNT(cases); i++) {
        wg_case point;
        wg_reason why;
        wg_result result;
        ck_assert_msg(wg_parse_case(&wg_memory_family, cases[i], &point, &why), "%s", why.text);
        wg_measure_group(wg_measure_kernels, wg_test_backend(false), &wg_memory_family, &settings,
                         &(wg_job){&point, &wg_memory_auto, .tune = 1}, 1,
                         &(wg_observer){.working_on = ignore_job}, &result);
        const double counted = result.counters[WG_SECTORS_PER_REQUEST];
        ck_assert_msg(result.status == WG_OK, "%s: %s", cases[i], result.note);
        ck_assert_msg(result.no_counters.text[0] ? isnan(counted)
                                                 : fabs(counted / result.derived[0] - 1) < 0.03,
                      "%s: %g sectors, not %g", cases[i], counted, result.derived[0]);
    }
}
END_TEST

TCase *wg_memory_counter_gpu_tests(void) {
    TCase *tests = tcase_create("counters");
    tcase_set_timeout(tests, TIMEOUT);
    tcase_add_test(tests, counters_agree_with_the_predictions_or_say_why_they_are_missing);
    return tests;
}

TCase *wg_memory_gpu_tests(void) {
    TCase *tests = tcase_create("gpu");
    tcase_set_tags(tests, "sanitize");
    tcase_set_timeout(tests, TIMEOUT);
    tcase_add_test(tests, every_configuration_is_right);
    tcase_add_test(tests, every_word_and_form_is_right);
    tcase_add_test(tests, persistent_blocks_are_right);
    return tests;
}

TCase *wg_memory_other_gpu_tests(void) {
    TCase *tests = tcase_create("gpu, unsanitized");
    tcase_set_timeout(tests, TIMEOUT);
    tcase_add_test(tests, the_baseline_is_right_and_refuses_the_rest);
    tcase_add_test(tests, more_threads_than_fit_are_refused);
    tcase_add_test(tests, indexing_is_right_past_32_bits);
    return tests;
}
