/* Worked examples pin down the `cpu` variant, which in turn pins down the reference: the two share
 * no code. */
#include <math.h>
#include <string.h>

#include "harness/plan/cases.h"
#include "tests/memory/suite.h"
#include "tests/support/verify.h"

enum { SEED = 11 };

static void expect_output(const char *flags, void *in, void *aux, const void *expected,
                          size_t bytes) {
    const wg_memory problem = wg_memory_case(flags, NULL);
    double out[8] = {0};
    ck_assert_uint_eq((size_t)problem.outputs * wg_dtype_size(problem.type), bytes);
    ck_assert_uint_le(bytes, sizeof out);
    const wg_buffers buffers = {
        .operands = {[WG_MEMORY_IN] = in, [WG_MEMORY_AUX] = aux, [WG_MEMORY_OUT] = out}};
    wg_reason why;
    ck_assert(wg_memory_cpu.launch(&(wg_task){.problem = &problem}, &(wg_plan){0}, &buffers, &why));
    ck_assert_msg(memcmp((const char *)out, expected, bytes) == 0, "%s", flags);
}

#define EXPECT(flags, in, aux, type, ...)                                                          \
    expect_output(flags, in, aux, (type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}))

START_TEST(worked_examples_of_moving) {
    float in[] = {1, 2, 3, 4, 5};
    int32_t offsets[] = {1, 1, -2};
    EXPECT("--pattern write --bytes 8", NULL, NULL, uint32_t, 0x3c3c3c3c, 0x3c3c3c3c);
    EXPECT("--pattern copy --bytes 12", in, NULL, float, 1, 2, 3);
    EXPECT("--pattern offset --offset 2 --bytes 12", in, NULL, float, 3, 4, 5);
    EXPECT("--pattern stride --stride 2 --bytes 20", in, NULL, float, 1, 3, 5);
    EXPECT("--pattern gather --bytes 12", in, offsets, float, 2, 3, 1);
    EXPECT("--pattern scatter --bytes 12", in, offsets, float, 3, 1, 2);
}
END_TEST

START_TEST(worked_examples_of_arithmetic) {
    float in[] = {1, 2, 3, 4}, other[] = {5, 6};
    double wide[] = {1, 2, 3, 4}, wide_factors[] = {5, 6, 0, 1};
    EXPECT("--pattern triad --bytes 8", in, other, float, 16, 20);
    EXPECT("--pattern double --bytes 16", in, NULL, float, 2, 4, 6, 8);
    EXPECT("--pattern chirp --row-length 1 --rows 1 --bytes 16", in, other, float, -7, 16, -9, 38);
    EXPECT("--pattern chirp --row-length 1 --rows 2 --bytes 32 --dtype fp64", wide, wide_factors,
           double, -7, 16, -4, 3);
}
END_TEST

START_TEST(worked_examples_of_sums_and_walks) {
    uint32_t in[] = {INT32_MAX, 3, 5};
    EXPECT("--pattern read --bytes 12", in, NULL, uint32_t, 7);
    EXPECT("--pattern reread --repeats 2 --bytes 12", in, NULL, uint32_t, 7, 7);

    int32_t links[96] = {[0] = 2, [32] = 0, [64] = 1}, starts[] = {0, 1};
    EXPECT("--pattern chase --bytes 384 --repeats 4 --walkers 2", links, starts, int32_t, 2, 0);

    /* Two reads, 3 apart from lane to lane, take elements 0, 3, ... 93 and 1, 4, ... 94. */
    uint32_t table[156] = {[0] = 1, [2] = 10, [4] = 100, [94] = 1000, [96] = 10000};
    EXPECT("--pattern banks --stride 3 --bytes 256", table, NULL, uint32_t, 1101);
}
END_TEST

/* Runs the `cpu` variant, and compares the first `count` results. */
static void expect_near(const char *flags, void *in, void *aux, const float *expected,
                        size_t count) {
    const wg_memory problem = wg_memory_case(flags, NULL);
    float out[WG_MEMORY_BINS];
    const wg_buffers buffers = {
        .operands = {[WG_MEMORY_IN] = in, [WG_MEMORY_AUX] = aux, [WG_MEMORY_OUT] = out}};
    wg_reason why;
    ck_assert(wg_memory_cpu.launch(&(wg_task){.problem = &problem}, &(wg_plan){0}, &buffers, &why));
    for (size_t i = 0; i < count; i++) {
        const double got =
            wg_load(problem.pattern == WG_MEMORY_HISTOGRAM ? WG_INT32 : WG_FP32, out, (int64_t)i);
        ck_assert_msg(fabs(got - (double)expected[i]) < 1e-4, "%s: %g at %zu", flags, got, i);
    }
}

#define EXPECT_NEAR(flags, in, aux, ...)                                                           \
    expect_near(flags, in, aux, (float[]){__VA_ARGS__}, WG_COUNT(((float[]){__VA_ARGS__})))

START_TEST(worked_examples_of_the_ladders) {
    float in[96] = {1, 2, 4, 8, 16, 32, [32] = 100}, gains[] = {5, 10}, pair[] = {1, 7};
    float logits[] = {1000, 1000, 0, logf(3)};
    int32_t keys[] = {2, 0, 2}, labels[] = {1, 0};
    EXPECT_NEAR("--pattern transpose --row-length 3 --bytes 24", in, NULL, 1, 8, 2, 16, 4, 32);
    EXPECT_NEAR("--pattern fields --fields 3 --bytes 384", in, NULL, 3, 6, 5, 24, 48, 40);
    EXPECT_NEAR("--pattern fields --fields 3 --used-fields 2 --bytes 384", in, NULL, 3, 3, 24, 24);
    EXPECT_NEAR("--pattern fields --fields 3 --form soa --bytes 384", in, NULL, 101, 2, 4);
    EXPECT_NEAR("--pattern histogram --bytes 12", keys, NULL, 1, 0, 2, 0);
    EXPECT_NEAR("--pattern softmax --row-length 2 --bytes 16", logits, NULL, 0.5F, 0.5F, 0.25F,
                0.75F);
    EXPECT_NEAR("--pattern rmsnorm --row-length 2 --bytes 8", pair, gains, 1, 14);
    EXPECT_NEAR("--pattern cross-entropy --row-length 2 --bytes 16", logits, labels, logf(2),
                logf(4));
}
END_TEST

START_TEST(skew_sends_its_share_of_the_keys_to_one_bin) {
    enum { KEYS = 20000 };
    static int32_t keys[KEYS];
    for (int skew = 0; skew <= 100; skew += 50) {
        const wg_memory problem = {.pattern = WG_MEMORY_HISTOGRAM, .skew = skew};
        int counts[WG_MEMORY_BINS] = {0}, fullest = 0;
        wg_memory_family.prepare(&problem, WG_MEMORY_IN, SEED, 0, KEYS, keys);
        for (int i = 0; i < KEYS; i++) {
            fullest = ++counts[keys[i]] > fullest ? counts[keys[i]] : fullest;
        }
        ck_assert_double_eq_tol(100.0 * fullest / KEYS, skew, 1.5);
    }
}
END_TEST

START_TEST(cpu_agrees_with_the_reference) {
    wg_memory_expect_all_right(&wg_memory_cpu, SEED);
}
END_TEST

START_TEST(cpu_refuses_the_axes_of_gpu_kernels) {
    ck_assert_uint_eq(
        wg_expect_right(&wg_memory_family, &wg_memory_cpu, "--bytes 64 --word 4", WG_RANDOM, SEED),
        0);
}
END_TEST

/* Runs the `cpu` variant on an array one element short. */
static bool skip_last_element(const wg_task *task, const wg_plan *plan, const wg_buffers *buffers,
                              wg_reason *why) {
    wg_memory shorter = *(const wg_memory *)task->problem;
    shorter.inputs--;
    return wg_memory_cpu.launch(&(wg_task){.problem = &shorter}, plan, buffers, why);
}

START_TEST(a_read_that_skips_one_load_is_wrong) {
    const wg_variant lazy = {.name = "lazy", .origin = WG_HOST, .launch = skip_last_element};
    wg_case point;
    wg_reason why;
    ck_assert(wg_parse_case(&wg_memory_family, "--pattern read --bytes 1M", &point, &why));
    const wg_job job = {.point = &point, .variant = &lazy, .tune = 1};
    ck_assert_int_eq(
        wg_verify_job(wg_test_backend(true), &wg_memory_family, &job, WG_RANDOM, 1, SEED).status,
        WG_WRONG);
}
END_TEST

TCase *wg_memory_cpu_tests(void) {
    TCase *tests = tcase_create("cpu");
    tcase_set_timeout(tests, 120);
    tcase_add_test(tests, worked_examples_of_moving);
    tcase_add_test(tests, worked_examples_of_arithmetic);
    tcase_add_test(tests, worked_examples_of_sums_and_walks);
    tcase_add_test(tests, worked_examples_of_the_ladders);
    tcase_add_test(tests, skew_sends_its_share_of_the_keys_to_one_bin);
    tcase_add_test(tests, cpu_agrees_with_the_reference);
    tcase_add_test(tests, cpu_refuses_the_axes_of_gpu_kernels);
    tcase_add_test(tests, a_read_that_skips_one_load_is_wrong);
    return tests;
}
