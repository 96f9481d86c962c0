/* The memory-bound layers, against their definitions. That the definitions of the gradients are
 * the derivatives of the others is tested on whole networks, in tests/model. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "harness/plan/cases.h"
#include "kernels/layers/layers.h"
#include "tests/support/support.h"
#include "tests/support/verify.h"

typedef struct {
    const wg_family *family;
    const char *flags;
} example;

#define MAP &wg_map_family,
#define NORM &wg_norm_family,
#define GROUP &wg_group_norm_family,
#define GATE &wg_gate_family,
#define PERMUTE &wg_permute_family,
#define POOL &wg_pool_family,
#define WINDOW "--batch 2 --h 9 --w 7 --r 3 --s 3 --stride-h 2 --stride-w 2 --pad-h 1 --pad-w 1 "

/* Each runs with the columns, and the types, that follow. */
static const example WITH_COLUMNS[] = {
    {MAP "--rows 37 --affine bias --act relu --residual before"},
    {MAP "--rows 37 --affine batch --act silu --residual after"},
    {MAP "--rows 1 --act gelu"},
    {MAP "--rows 37 --residual before"},
    {MAP "--op moments --rows 301"},
    {MAP "--op moments --rows 1"},
    {MAP "--op sums --rows 301 --affine bias"},
    {MAP "--op sums --rows 301 --affine batch --act relu --residual before"},
    {MAP "--op sums --rows 33 --affine layer"},
    {MAP "--op sums --rows 33 --affine rms"},
    {MAP "--op gradient --rows 37 --affine batch --act leaky --residual before"},
    {MAP "--op gradient --rows 37 --affine batch --act silu"},
    {MAP "--op gradient --rows 37 --affine batch"},
    {MAP "--op gradient --rows 37 --affine bias --act gelu --residual before"},
    {NORM "--rows 11"},
    {NORM "--op keep --rows 11 --rms 1"},
    {NORM "--op keep --rows 11"},
    {NORM "--op gradient --rows 11 --residual 1"},
    {NORM "--op gradient --rows 11 --rms 1"},
    {NORM "--op loss --rows 11"},
    {GROUP "--op mean --batch 2 --rows 131"},
    {GATE "--batch 2 --rows 5 --gate-rows 1 --sigmoid 1"},
    {GATE "--batch 2 --rows 5 --gate-columns 1 --sigmoid 1 --backward 1"},
    {GATE "--batch 2 --rows 5 --backward 1"},
};
static const char *const COLUMNS[] = {"--columns 24 --dtype fp16", "--columns 29 --dtype bf16",
                                      "--columns 264 --dtype fp32"};

static const example OTHERS[] = {
    {MAP "--rows 5 --columns 48 --act swiglu"},
    {MAP "--rows 5 --columns 10 --act swiglu --dtype fp32"},
    {MAP "--op gradient --rows 5 --columns 48 --act swiglu --dtype bf16"},
    {MAP "--op gradient --rows 5 --columns 10 --act swiglu"},
    {MAP "--rows 9 --columns 16 --from fp16 --dtype int8 --shift -6"},
    {MAP "--rows 9 --columns 7 --from int8 --shift 5"},
    {MAP "--rows 9 --columns 16 --from int32 --shift 1 --affine bias --act gelu"},
    {MAP "--rows 9 --columns 16 --from int32 --dtype int8 --affine bias --residual before"},
    {MAP "--rows 9 --columns 5 --dtype int8 --act leaky --residual after"},
    {NORM "--op loss --rows 3 --columns 5003"},
    {NORM "--op keep --rows 3 --columns 4096"},
    {NORM "--op keep --rows 2 --columns 33001 --dtype bf16"},
    {NORM "--op loss --rows 2 --columns 33001 --dtype bf16"},
    {POOL WINDOW "--c 16"},
    {POOL WINDOW "--c 48 --dtype int8"},
    {POOL WINDOW "--c 24 --dtype int8"},
    {POOL WINDOW "--c 8 --kind indexed"},
    {POOL WINDOW "--c 3 --kind indexed --dtype fp32"},
    {POOL WINDOW "--c 8 --kind mean --dtype bf16"},
    {POOL WINDOW "--c 40 --kind indexed --backward 1"},
    {POOL WINDOW "--c 5 --kind mean --backward 1"},
    {POOL "--c 8 --h 13 --w 13 --r 13 --s 13 --pad-h 6 --pad-w 6 --kind indexed"},
    {POOL "--c 8 --h 13 --w 13 --r 13 --s 13 --pad-h 6 --pad-w 6 --kind indexed --backward 1"},
    {POOL "--c 8 --h 6 --w 9 --r 2 --s 3 --stride-h 2 --stride-w 3 --kind sum --backward 1"},
    {POOL "--c 8 --h 8 --w 8 --r 2 --s 2 --stride-h 3 --stride-w 4 --kind mean --backward 1"},
    {POOL "--batch 3 --c 24 --h 7 --w 7 --r 7 --s 7 --kind mean --dtype int8"},
    {&wg_join_family, "--batch 3 --rows 5 --c0 8 --c1 16 --c2 8 --c3 24 --columns 56"},
    {&wg_join_family, "--batch 3 --rows 5 --c0 3 --c1 4 --columns 7 --dtype int8"},
    {&wg_join_family,
     "--batch 3 --rows 5 --out-rows 6 --c0 32 --c1 16 --offset 16 --columns 48 --dtype int8"},
    {&wg_join_family, "--batch 3 --rows 5 --out-rows 1 --c0 32 --offset 16 --columns 8"},
    {&wg_join_family,
     "--batch 3 --rows 5 --out-rows 6 --c0 8 --offset -8 --columns 24 --residual 1"},
    {&wg_join_family,
     "--batch 3 --rows 5 --out-rows 8 --first-row -2 --c0 16 --offset -8 --columns 24"},
    {&wg_join_family,
     "--batch 3 --rows 5 --out-rows 2 --first-row 2 --c0 9 --offset 3 --columns 3"},
    {POOL WINDOW "--c 8 --pad-bottom 0 --pad-right 2 --kind indexed"},
    {POOL WINDOW "--c 8 --pad-bottom 0 --pad-right 2 --kind indexed --backward 1"},
    {GROUP "--batch 3 --rows 11 --columns 24 --groups 4"},
    {GROUP "--batch 3 --rows 11 --columns 15 --groups 3 --dtype fp32"},
    {GROUP "--op moments --batch 3 --rows 700 --columns 24 --groups 4 --dtype bf16"},
    {GROUP "--op moments --batch 2 --rows 9 --columns 35 --groups 1"},
    {GROUP "--op sums --batch 3 --rows 700 --columns 24 --groups 4"},
    {GROUP "--op sums --batch 2 --rows 9 --columns 35 --dtype fp32"},
    {GROUP "--op gradient --batch 3 --rows 11 --columns 24 --groups 4 --dtype bf16"},
    {GROUP "--op gradient --batch 3 --rows 11 --columns 15 --groups 3"},
    {GROUP "--op total --batch 3 --rows 700 --columns 24"},
    {PERMUTE "--rows 3 --size3 2 --stride3 16 --size4 3 --stride4 32 --size5 16"},
    {PERMUTE "--rows 3 --size4 8 --size5 5 --stride5 8 --dtype fp32"},
    {PERMUTE "--rows 3 --size3 2 --stride3 8 --size4 3 --stride4 16 --size5 8 --dtype int8"},
    {&wg_append_family, "--batch 3 --heads 4 --kv-heads 2 --head-dim 16 --tokens 5 --fused 1"},
    {&wg_append_family, "--batch 3 --heads 2 --kv-heads 2 --head-dim 5 --tokens 5 --dtype fp32"},
    {&wg_adam_family, "--rows 3 --slowness 2"},
    {&wg_adam_family, "--rows 3 --slowness 2 --dtype fp32"},
};

/* These are large enough for threads to take several rows, and sums several bands. */
static const example LARGE[] = {
    {MAP "--rows 40000 --columns 64 --affine batch --act relu6 --residual before"},
    {MAP "--op sums --rows 40000 --columns 64 --affine batch --act relu6"},
    {MAP "--op moments --rows 40000 --columns 64"},
    {GROUP "--op sums --batch 5 --rows 4096 --columns 320 --groups 32"},
    {GATE "--batch 5 --rows 8000 --columns 64 --gate-rows 1 --sigmoid 1 --backward 1"},
    {&wg_adam_family, "--rows 5000 --slowness 2 --dtype bf16"},
};

enum { WITH_COLUMNS_COUNT = WG_COUNT(WITH_COLUMNS) * WG_COUNT(COLUMNS) };
enum { SMALL_COUNT = WITH_COLUMNS_COUNT + WG_COUNT(OTHERS) };
enum { KERNEL, HOST }; /* a layer family's variants */

static void expect_small_right(size_t index, int variant) {
    char flags[WG_TEXT_SIZE];
    const bool has_columns = index < WITH_COLUMNS_COUNT;
    const example *chosen = has_columns ? &WITH_COLUMNS[index / WG_COUNT(COLUMNS)]
                                        : &OTHERS[index - WITH_COLUMNS_COUNT];
    snprintf(flags, sizeof flags, "%s %s", chosen->flags,
             has_columns ? COLUMNS[index % WG_COUNT(COLUMNS)] : "");
    const wg_family *family = chosen->family;
    ck_assert_uint_ge(wg_expect_right(family, family->variants[variant], flags, WG_RANDOM, index),
                      1);
}

/* One test, since each starts CUDA anew. */
START_TEST(kernels_match_their_definitions) {
    for (size_t i = 0; i < SMALL_COUNT; i++) {
        expect_small_right(i, KERNEL);
    }
}
END_TEST

START_TEST(kernels_are_right_on_long_arrays) {
    for (const example *one = LARGE; one < LARGE + WG_COUNT(LARGE); one++) {
        const wg_variant *kernel = one->family->variants[KERNEL];
        ck_assert_uint_eq(wg_expect_right(one->family, kernel, one->flags, WG_RANDOM, 1), 1);
    }
}
END_TEST

/* Random values seldom reach the ceiling of relu6. */
START_TEST(relu6_is_flat_above_its_ceiling) {
    const char *flags = "--op gradient --rows 50 --columns 8 --act relu6";
    ck_assert_uint_eq(
        wg_expect_right_with_gain(&wg_map_family, &wg_map_auto, flags, WG_RANDOM, 1, 5), 1);
}
END_TEST

/* This tests the operands' sizes and the rounding, since the arithmetic is shared. */
START_TEST(host_variants_stay_within_their_arrays) {
    expect_small_right((size_t)_i, HOST);
}
END_TEST

enum { MOST_VALUES = 8 };

static const struct {
    example layer;
    float operands[WG_MAX_OPERANDS][MOST_VALUES];
    int output;
    float expected[MOST_VALUES];
} WORKED[] = {
    {{MAP "--rows 2 --columns 2 --affine bias --act relu --residual after"},
     {[WG_MAP_X] = {1, -5, 2, 3}, [WG_MAP_BIAS] = {1, 2}, [WG_MAP_RESIDUAL] = {10, 20, 30, 40}},
     WG_MAP_OUT,
     {12, 20, 33, 45}},
    {{MAP "--op moments --rows 2 --columns 2"},
     {[WG_MAP_X] = {1, 10, 5, 11}},
     WG_MAP_MOMENTS,
     {3, 10.5F, 0.5F, 2}},
    {{NORM "--columns 2"},
     {[WG_NORM_X] = {1, 5}, [WG_NORM_GAIN] = {2, 3}, [WG_NORM_BIAS] = {10, 20}},
     WG_NORM_OUT,
     {8, 23}},
    {{NORM "--columns 2 --rms 1"},
     {[WG_NORM_X] = {1, 7}, [WG_NORM_GAIN] = {5, 10}},
     WG_NORM_OUT,
     {1, 14}},
    {{NORM "--op loss --columns 2"}, {[WG_NORM_X] = {3, 3}}, WG_NORM_MOMENTS, {(float)M_LN2}},
    {{POOL "--w 4 --s 3 --stride-w 2 --pad-w 1"},
     {[WG_POOL_IMAGE] = {-3, -2, -9, -1}},
     WG_POOL_POOLED,
     {-2, -1}},
    {{POOL "--w 4 --s 2 --stride-w 2 --kind sum --backward 1"},
     {[WG_POOL_POOLED] = {7, 8}},
     WG_POOL_IMAGE,
     {7, 7, 8, 8}},
    {{POOL "--w 4 --s 3 --stride-w 2 --pad-right 1"},
     {[WG_POOL_IMAGE] = {-3, -2, -9, -4}},
     WG_POOL_POOLED,
     {-2, -4}},
    {{GROUP "--op moments --rows 2 --columns 4 --groups 2"},
     {[WG_GROUP_X] = {1, 5, 10, 11, 5, 1, 10, 11}},
     WG_GROUP_MOMENTS,
     {3, 10.5F, 0.5F, 2}},
    {{GROUP "--batch 2 --columns 2 --groups 1"},
     {[WG_GROUP_X] = {1, 5, 7, 3},
      [WG_GROUP_MOMENTS] = {3, 5, 0.5F, 1},
      [WG_GROUP_GAIN] = {2, 3},
      [WG_GROUP_BIAS] = {10, 20}},
     WG_GROUP_OUT,
     {8, 23, 14, 14}},
    {{GROUP "--op mean --batch 2 --rows 2"}, {[WG_GROUP_X] = {1, 5, 7, 3}}, WG_GROUP_OUT, {3, 5}},
    {{GATE "--batch 2 --rows 2 --gate-rows 1 --sigmoid 1"},
     {[WG_GATE_X] = {2, 4, 6, 8}, [WG_GATE_G] = {0, 20}},
     WG_GATE_OUT,
     {1, 2, 6, 8}},
    {{PERMUTE "--size4 3 --size5 2 --stride5 3"},
     {{1, 2, 3, 4, 5, 6}},
     WG_PERMUTE_OUT,
     {1, 4, 2, 5, 3, 6}},
    {{&wg_join_family, "--out-rows 2 --first-row -1 --c0 2 --offset -1 --columns 3"},
     {{1, 2}},
     WG_JOIN_OUT,
     {0, 0, 0, 0, 1, 2}},
    {{&wg_join_family, "--rows 2 --c0 1 --c1 2 --columns 3"},
     {{1, 2}, {3, 4, 5, 6}},
     WG_JOIN_OUT,
     {1, 3, 4, 2, 5, 6}},
    {{&wg_append_family, "--batch 2 --tokens 3 --fused 1"},
     {[WG_APPEND_ROWS] = {1, 2, 3, 4, 5, 6}, [WG_APPEND_HEADS + 2] = {9, 9, 9, 9, 9, 9}},
     WG_APPEND_HEADS + 2,
     {9, 9, 3, 9, 9, 6}},
};

START_TEST(definitions_give_worked_examples) {
    const wg_family *family = WORKED[_i].layer.family;
    char flags[WG_TEXT_SIZE];
    snprintf(flags, sizeof flags, "%s --dtype fp32", WORKED[_i].layer.flags);
    void *problem = calloc(1, family->problem_size);
    wg_case point;
    wg_work work = {0};
    wg_reason why = {{0}};
    ck_assert_msg(wg_parse_case(family, flags, &point, &why), "%s", why.text);
    ck_assert(family->describe(&point, problem, &work, &why));
    float arrays[WG_MAX_OPERANDS][MOST_VALUES];
    wg_buffers buffers = {0};
    for (int i = 0; i < WG_MAX_OPERANDS * MOST_VALUES; i++) {
        arrays[i / MOST_VALUES][i % MOST_VALUES] =
            WORKED[_i].operands[i / MOST_VALUES][i % MOST_VALUES];
        buffers.operands[i / MOST_VALUES] = arrays[i / MOST_VALUES];
    }
    ck_assert(family->variants[HOST]->launch(&(wg_task){.problem = problem}, NULL, &buffers, &why));
    for (int i = 0; i < MOST_VALUES; i++) {
        ck_assert_double_eq_tol((double)arrays[WORKED[_i].output][i],
                                (double)WORKED[_i].expected[i], 1e-3);
    }
    free(problem);
}
END_TEST

Suite *wg_test_suite(void) {
    Suite *suite = suite_create("layers");
    TCase *host = tcase_create("host");
    tcase_add_loop_test(host, definitions_give_worked_examples, 0, WG_COUNT(WORKED));
    tcase_add_loop_test(host, host_variants_stay_within_their_arrays, 0, SMALL_COUNT);
    suite_add_tcase(suite, host);

    TCase *small = tcase_create("kernels");
    tcase_set_tags(small, "sanitize");
    tcase_add_test(small, kernels_match_their_definitions);
    tcase_add_test(small, relu6_is_flat_above_its_ceiling);
    wg_add_gpu_tests(suite, small);

    TCase *large = tcase_create("long arrays");
    tcase_add_test(large, kernels_are_right_on_long_arrays);
    wg_add_gpu_tests(suite, large);
    return suite;
}
