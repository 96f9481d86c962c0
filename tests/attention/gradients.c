#include <math.h>
#include <stdlib.h>

#include "tests/attention/dense.h"
#include "tests/attention/suite.h"

static const char *const CASES[] = {
    "--heads 1 --seq 3 --kv-seq 4 --head-dim 2",
    "--batch 2 --heads 4 --kv-heads 2 --seq 5 --head-dim 3 --causal 1",
    "--heads 3 --kv-heads 1 --seq 2 --kv-seq 6 --head-dim 5 --causal 1",
    "--heads 2 --kv-heads 1 --seq 6 --kv-seq 3 --head-dim 4 --causal 1",
    "--heads 2 --kv-heads 1 --seq 4 --kv-seq 7 --head-dim 3 --causal 1 --window 2",
};

/* The function whose gradient with respect to O is dO, with one element moved by `step`. */
static double loss_at(double *element, double step) {
    const double original = *element;
    *element += step;
    wg_dense_forward();
    *element = original;
    double loss = 0;
    for (int64_t i = 0; i < wg_dense_case.counts[WG_ATTENTION_O]; i++) {
        loss += wg_dense_case.values[WG_ATTENTION_O][i] * wg_dense_case.values[WG_ATTENTION_DO][i];
    }
    return loss;
}

START_TEST(the_reference_agrees_with_finite_differences) {
    const double step = 1e-5;
    wg_open_dense(CASES[_i], 1);
    for (int input = WG_ATTENTION_Q; input <= WG_ATTENTION_V; input++) {
        wg_dense_forward();
        wg_sample *gradient = wg_dense_reference(WG_ATTENTION_DQ + input);
        double largest = 0;
        for (int64_t i = 0; i < wg_dense_case.counts[input]; i++) {
            double *element = &wg_dense_case.values[input][i];
            const double derivative =
                (loss_at(element, step) - loss_at(element, -step)) / (2 * step);
            ck_assert_double_eq_tol(gradient[i].value, derivative, 1e-7);
            largest = fmax(largest, fabs(derivative));
        }
        ck_assert_double_gt(largest, 0.1);
        free(gradient);
    }
}
END_TEST

START_TEST(the_function_differentiated_is_the_forward_reference) {
    wg_open_dense(CASES[_i], 1);
    wg_sample *o = wg_dense_reference(WG_ATTENTION_O);
    for (int64_t i = 0; i < wg_dense_case.counts[WG_ATTENTION_O]; i++) {
        ck_assert_double_eq_tol(o[i].value, wg_dense_case.values[WG_ATTENTION_O][i], 1e-12);
    }
    free(o);
}
END_TEST

START_TEST(seeded_lse_is_near_the_true_one) {
    enum { QUERIES = 300, MASKED = 44, SETTLED = 100 };
    wg_open_dense("--heads 1 --seq 300 --kv-seq 256 --causal 1", 1);
    float seeded[QUERIES];
    wg_attention_family.prepare(&wg_dense_case.problem, WG_ATTENTION_LSE, 5, 0, QUERIES, seeded);
    const double *exact = wg_dense_case.values[WG_ATTENTION_LSE];
    for (int i = 0; i < QUERIES; i++) {
        ck_assert_int_eq(isinf(seeded[i]) != 0, i < MASKED);
        ck_assert(i < SETTLED || fabs((double)seeded[i] - exact[i]) < 1.5);
    }
}
END_TEST

START_TEST(zeros_do_not_pass_for_the_gradients_of_a_long_sequence) {
    wg_example example;
    wg_open_example(&example, &wg_attention_family, "--heads 1 --seq 16K --head-dim 16 --pass bwd");
    for (int operand = WG_ATTENTION_DQ; operand <= WG_ATTENTION_DV; operand++) {
        wg_sample row[16] = {{0}};
        for (size_t i = 0; i < WG_COUNT(row); i++) {
            row[i].index = (int64_t)i;
        }
        ck_assert(wg_attention_family.reference(example.problem, example.inputs, operand, row,
                                                WG_COUNT(row)));
        int caught = 0;
        for (size_t i = 0; i < WG_COUNT(row); i++) {
            caught += fabs(row[i].value) > example.work.operands[operand].tolerance * row[i].scale;
        }
        ck_assert_int_ge(caught, 14);
    }
    wg_close_example(&example);
}
END_TEST

TCase *wg_gradient_tests(void) {
    TCase *tests = tcase_create("gradients");
    tcase_add_checked_fixture(tests, NULL, wg_close_dense);
    tcase_add_loop_test(tests, the_reference_agrees_with_finite_differences, 0, WG_COUNT(CASES));
    tcase_add_loop_test(tests, the_function_differentiated_is_the_forward_reference, 0,
                        WG_COUNT(CASES));
    tcase_add_test(tests, seeded_lse_is_near_the_true_one);
    tcase_add_test(tests, zeros_do_not_pass_for_the_gradients_of_a_long_sequence);
    return tests;
}
