/* Variants that run on only some cases, or on a restated one, and what a suite prints. */
#include "harness/base/words.h"
#include "tests/run/suite.h"
#include "tests/support/invoke.h"
#include "tests/support/toy.h"

#include <inttypes.h>
#include <stdlib.h>

enum { UNPADDABLE = 99 };

static bool is_odd(const void *problem, wg_reason *fault) {
    const int64_t n = *(const int64_t *)problem;
    return n % 2 == 1 && !wg_refuse(fault, "n = %" PRId64 " is odd", n);
}

static bool pad(const void *problem, wg_case *point, wg_reason *note) {
    const int64_t n = *(const int64_t *)problem;
    point->value[WG_TOY_N] += n % 2;
    wg_refuse(note, n == UNPADDABLE ? "cannot be padded" : "padded");
    return n != UNPADDABLE;
}

static bool launch_even(const wg_task *task, const wg_plan *plan, const wg_buffers *buffers,
                        wg_reason *why) {
    return !is_odd(task->problem, why) &&
           wg_toy_family.variants[0]->launch(task, plan, buffers, why);
}

/* The toy family with a baseline, and between the two a workaround for odd sizes. */
static wg_process_result run_with_workaround(const wg_sweep *sweeps, size_t count,
                                             const char *flags) {
    const wg_variant padded = {.name = "padded",
                               .origin = WG_HOST,
                               .is_default = true,
                               .launch = launch_even,
                               .remedies = is_odd,
                               .restate = pad};
    wg_variant base = *wg_toy_family.variants[1];
    base.is_default = true;
    wg_family family = wg_toy_family;
    family.variants = (const wg_variant *[]){wg_toy_family.variants[0], &padded, &base};
    family.variant_count = 3;
    const wg_process_result ending = wg_invoke(&(wg_program){&family, sweeps, count, NULL}, flags);
    ck_assert_msg(ending.status == 0, "%s: status %d: %s", flags, ending.status, ending.err);
    return ending;
}

static const char *summary_of(const wg_table *table) {
    static char text[8 * WG_TEXT_SIZE];
    text[0] = '\0';
    for (size_t row = 0; row < wg_table_rows(table); row++) {
        wg_append(text, sizeof text, "%s%s%c ", wg_table_text(table, row, "sweep"),
                  wg_table_text(table, row, "n"), *wg_table_text(table, row, "variant"));
    }
    return text;
}

START_TEST(a_workaround_runs_only_on_cases_that_need_it) {
    unsigned seed = 5;
    char flags[4 * WG_TEXT_SIZE] = BRIEFLY "--format csv --n 20";
    char rows[8 * WG_TEXT_SIZE] = "20r 20b ";
    for (int i = 0; i < 40; i++) {
        const int n = 20 + rand_r(&seed) % 50;
        wg_append(flags, sizeof flags, ",%d", n);
        wg_append(rows, sizeof rows, "%dr ", n);
        if (n % 2 == 1) {
            wg_append(rows, sizeof rows, "%dp ", n);
        }
        wg_append(rows, sizeof rows, "%db ", n);
    }
    ck_assert_str_eq(summary_of(wg_expect_table(run_with_workaround(NULL, 0, flags).out)), rows);
    const char *named = BRIEFLY "--format csv --n 4,5 --variant padded,base";
    ck_assert_str_eq(summary_of(wg_expect_table(run_with_workaround(NULL, 0, named).out)),
                     "4p 4b 5p 5b ");
}
END_TEST

START_TEST(a_restated_row_keeps_its_axes_its_work_and_the_baseline) {
    const wg_table *table =
        wg_expect_table(run_with_workaround(NULL, 0, BRIEFLY "--format csv --n 1,99").out);
    ck_assert_str_eq(summary_of(table), "1r 1p 1b 99r 99p 99b ");
    ck_assert_str_eq(wg_table_text(table, 1, "status"), "ok");
    ck_assert_str_eq(wg_table_text(table, 1, "note"), "padded");
    const double flops =
        1e6 * wg_table_number(table, 1, "tflops") * wg_table_number(table, 1, "time_us");
    ck_assert_double_eq_tol(flops, 1, 1e-4);
    ck_assert_double_gt(wg_table_number(table, 1, "vs_vendor"), 0);
    ck_assert_double_eq(wg_table_number(table, 2, "vs_vendor"), 1);
    ck_assert_str_eq(wg_table_text(table, 4, "status"), "skipped");
    ck_assert_str_eq(wg_table_text(table, 4, "note"), "cannot be padded");
}
END_TEST

START_TEST(the_table_explains_a_case_that_needs_a_workaround) {
    wg_expect_within(run_with_workaround(NULL, 0, BRIEFLY "--n 5").out,
                     "\n    ^ n = 5 is odd; base ran default; padded is ");
    ck_assert_ptr_null(strchr(run_with_workaround(NULL, 0, BRIEFLY "--n 4").out, '^'));
}
END_TEST

START_TEST(a_suite_measures_no_row_twice) {
    static const wg_sweep sweeps[] = {{"a", WG_ON_HOST, "--n 2,4", NULL},
                                      {"b", WG_ON_HOST, "--n 4", NULL},
                                      {"c", WG_ON_HOST, "--n 4,6 --variant base", NULL}};
    const char *all = run_with_workaround(sweeps, 3, BRIEFLY "--format csv").out;
    ck_assert_str_eq(summary_of(wg_expect_table(all)), "a2r a2b a4r a4b c6b ");
    const char *one = run_with_workaround(sweeps, 3, BRIEFLY "--format csv --sweep b").out;
    ck_assert_str_eq(summary_of(wg_expect_table(one)), "b4r b4b ");
}
END_TEST

START_TEST(cliffs_follow_each_of_a_suites_one_axis_sweeps) {
    static const wg_sweep sweeps[] = {{"first", WG_ON_HOST, "--n 20:23", NULL},
                                      {"both", WG_ON_HOST, "--n 30,32 --pad-h 0,1", NULL},
                                      {"last", WG_ON_HOST, "--n 40 --pad-h 0:2", NULL}};
    const char *out = run_with_workaround(sweeps, 3, BRIEFLY).out;
    const char *second = strstr(out, "toy both");
    const char *along_n = strstr(out, "cliffs of base along n: ");
    ck_assert(second && along_n && along_n < second);
    ck_assert(strstr(second, "cliffs of") > strstr(out, "toy last"));
    wg_expect_within(second, "cliffs of right along pad_h: ");
}
END_TEST

TCase *wg_variant_tests(void) {
    TCase *tests = wg_scratch_tests("variants");
    tcase_add_test(tests, a_workaround_runs_only_on_cases_that_need_it);
    tcase_add_test(tests, a_restated_row_keeps_its_axes_its_work_and_the_baseline);
    tcase_add_test(tests, the_table_explains_a_case_that_needs_a_workaround);
    tcase_add_test(tests, a_suite_measures_no_row_twice);
    tcase_add_test(tests, cliffs_follow_each_of_a_suites_one_axis_sweeps);
    return tests;
}
