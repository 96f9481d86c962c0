/* The whole program on a GPU, against kernels that break its rules. */
#include "tests/measure/mirror.h"
#include "tests/measure/suite.h"
#include "tests/support/invoke.h"
#include "tests/support/verify.h"

#include <stdio.h>

#if !WG_CUDA
const wg_variant *const wg_faulty_kernels[] = {NULL};
const size_t wg_faulty_kernel_count = 0;
#endif

static const wg_table *run(const char *flags, int status) {
    const wg_family family = wg_mirror_family(wg_faulty_kernels, wg_faulty_kernel_count);
    const wg_program program = {.family = &family, .examples = ""};
    char line[WG_TEXT_SIZE];
    (void)snprintf(line, sizeof line, "--device 0 --format csv %s", flags);
    const wg_process_result ending = wg_invoke(&program, line);
    ck_assert_msg(ending.status == status, "%s: exit %d: %.1000s\n%.2500s", flags, ending.status,
                  ending.err, ending.out);
    return wg_expect_table(ending.out);
}

/* Returns the row. */
static size_t expect_row(const wg_table *table, const char *variant, const char *status,
                         const char *note) {
    size_t row = 0;
    while (row < wg_table_rows(table) &&
           strcmp(wg_table_text(table, row, "variant"), variant) != 0) {
        row++;
    }
    ck_assert_msg(row < wg_table_rows(table), "%s has no row", variant);
    const char *found = wg_table_text(table, row, "status");
    ck_assert_msg(strcmp(found, status) == 0 && strstr(wg_table_text(table, row, "note"), note),
                  "%s is %s: %s", variant, found, wg_table_text(table, row, "note"));
    ck_assert_int_eq(wg_table_number(table, row, "time_us") > 0, strcmp(status, "ok") == 0);
    return row;
}

START_TEST(wrong_and_escaping_kernels_are_caught) {
    const wg_table *table = run("--rows 50 --variant wrong,overrun,once,other-stream,"
                                "legacy-stream,split,synchronous,right",
                                WG_EXIT_FAILED);
    expect_row(table, "wrong", "wrong", "row 49, column 99");
    expect_row(table, "overrun", "wrong", "past the end of y");
    expect_row(table, "once", "wrong", "unwritten");
    expect_row(table, "other-stream", "wrong", "escaped capture");
    expect_row(table, "legacy-stream", "wrong", "escaped capture");
    expect_row(table, "split", "wrong", "unwritten");
    const size_t slow = expect_row(table, "synchronous", "ok", "timed with events");
    const size_t right = expect_row(table, "right", "ok", "");
    ck_assert_double_lt(wg_table_number(table, slow, "vs_vendor"), 1);
    ck_assert_double_gt(wg_table_number(table, right, "sm_mhz"), 100);
    ck_assert_double_lt(wg_table_number(table, right, "sm_mhz"),
                        1.001 * wg_backend_device(wg_test_backend(false))->sm_mhz);
    ck_assert_str_eq(wg_table_text(table, right, "kernel"), "mirror+tally");
}

START_TEST(a_fault_or_a_hang_costs_only_its_row) {
    const wg_table *table =
        run("--rows 50 --variant fault,hang,right --timeout 1.5", WG_EXIT_FAILED);
    expect_row(table, "fault", "failed", "illegal");
    expect_row(table, "hang", "failed", "timed out");
    expect_row(table, "right", "ok", "");
}

START_TEST(cold_rows_obey_their_floor_and_huge_ones_are_skipped) {
    const wg_table *table = run("--rows 1000000000000,14000,1000000 --variant right", WG_EXIT_OK);
    expect_row(table, "right", "skipped", "needs 1200000000000000 bytes");
    ck_assert_uint_eq(wg_table_rows(table), 3);
    for (size_t row = 1; row < 3; row++) {
        ck_assert_str_eq(wg_table_text(table, row, "status"), "ok");
        ck_assert(
            !(wg_table_number(table, row, "time_us") < wg_table_number(table, row, "floor_us")));
    }
}

START_TEST(the_other_modes_run) {
    expect_row(
        run("--variant right --rows 50 --mode sustained --cache hot --warmup 3 --iterations 6",
            WG_EXIT_OK),
        "right", "ok", "");
    const wg_table *table = run("--variant right --rows 50 --profile", WG_EXIT_OK);
    wg_expect_within(wg_table_text(table, 0, "note"), "profiled");
}

START_TEST(our_replays_must_agree_bit_for_bit) {
    const wg_family family = wg_mirror_family(wg_faulty_kernels, wg_faulty_kernel_count);
    const wg_job job = {&(wg_case){{50}}, wg_faulty_kernels[2], .tune = 1};
    ck_assert_str_eq(job.variant->name, "nondeterministic");
    const wg_verify_result verdict =
        wg_verify_job(wg_test_backend(false), &family, &job, WG_RANDOM, 1, 1);
    wg_expect_within(verdict.note, "differ in their bits");
    ck_assert_int_eq(verdict.status, WG_WRONG);
}

TCase *wg_faulty_tests(void) {
    TCase *tests = wg_scratch_tests("faulty kernels");
    tcase_add_test(tests, wrong_and_escaping_kernels_are_caught);
    tcase_add_test(tests, a_fault_or_a_hang_costs_only_its_row);
    tcase_add_test(tests, cold_rows_obey_their_floor_and_huge_ones_are_skipped);
    tcase_add_test(tests, the_other_modes_run);
    tcase_add_test(tests, our_replays_must_agree_bit_for_bit);
    return tests;
}
