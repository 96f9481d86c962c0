/* The command line, which needs no card. */
#include "tests/transfer/suite.h"

#include <stdlib.h>

static const wg_table *list(const char *flags) {
    char line[WG_TEXT_SIZE];
    snprintf(line, sizeof line, "--list --format csv %s", flags);
    const wg_process_result ending = wg_transfer_with(line);
    ck_assert_msg(ending.status == WG_EXIT_OK, "%s: %s", flags, ending.err);
    return wg_expect_table(ending.out);
}

static size_t count_cases(const wg_table *cases, const char *test, const char *column,
                          const char *value) {
    size_t count = 0;
    for (size_t row = 0; row < wg_table_rows(cases); row++) {
        count += strcmp(wg_table_text(cases, row, "test"), test) == 0 &&
                 strcmp(wg_table_text(cases, row, column), value) == 0;
    }
    return count;
}

START_TEST(the_suites_cover_what_the_claims_need) {
    setenv("CUDA_VISIBLE_DEVICES", "0", 1);
    const wg_table *standard = list("");
    ck_assert_uint_eq(count_cases(standard, "copy", "bytes", "4096"), 6);
    ck_assert_uint_eq(count_cases(standard, "copy", "bytes", "1073741824"), 2);
    ck_assert_uint_eq(count_cases(standard, "pipeline", "memory", "pinned"), 8);
    ck_assert_uint_eq(count_cases(standard, "loader", "workers", "32"), 1);
    ck_assert_uint_eq(count_cases(standard, "parallel", "workers", "2"), 2);
    ck_assert_uint_eq(count_cases(standard, "allreduce", "gpus", "1"), 2);
    ck_assert_str_eq(wg_table_text(standard, wg_table_rows(standard) - 1, "test"), "protocol");
    ck_assert_uint_eq(count_cases(list("--suite full"), "copy", "bytes", "1073741824"), 6);
    ck_assert_uint_lt(wg_table_rows(list("--suite quick")), wg_table_rows(standard) / 4);
}
END_TEST

START_TEST(the_suites_grow_with_the_cards) {
    setenv("CUDA_VISIBLE_DEVICES", "4,5,6,7", 1);
    const wg_table *cases = list("--sweep peer,parallel,allreduce");
    ck_assert_uint_eq(count_cases(cases, "peer", "gpus", "1"), 16);
    ck_assert_uint_eq(count_cases(cases, "parallel", "gpus", "4"), 1);
    ck_assert_uint_eq(count_cases(cases, "allreduce", "gpus", "4"), 2);
}
END_TEST

START_TEST(a_variant_keeps_a_suite_to_its_tests) {
    const wg_table *cases = list("--variant graph");
    ck_assert_uint_eq(wg_table_rows(cases), 6);
    ck_assert_uint_eq(count_cases(cases, "launch", "bytes", "0"), 6);
}
END_TEST

START_TEST(what_makes_no_sense_is_refused_with_its_cause) {
    static const char *const cases[][2] = {
        {"--direction d2h", "needs a size"},
        {"--bytes 1001", "multiple of 8"},
        {"--test pipeline --bytes 1K --workers 2", "does not use workers"},
        {"--test pipeline --bytes 1040", "multiple of 256"},
        {"--test parallel --gpus 2", "at least as many workers"},
        {"--bytes 1K --variant plain", "none for the case bytes=1024"},
        {"--test copy,protocol --bytes 1K --variant bare", "none for the case test=protocol"},
        {"--sweep launch --variant bare", "none that these sweeps use"},
        {"--cache hot", "does not apply"},
        {"--test pipeline --bytes 1M --streams 17", "16"},
        {"--device cpu", "no cases for this device"}};
    for (size_t i = 0; i < WG_COUNT(cases); i++) {
        const wg_process_result ending = wg_transfer_with(cases[i][0]);
        ck_assert_msg(ending.status == WG_EXIT_USAGE, "%s: status %d", cases[i][0], ending.status);
        wg_expect_within(ending.err, cases[i][1]);
    }
}
END_TEST

START_TEST(a_card_that_is_not_there_exits_3) {
    ck_assert_int_eq(wg_transfer_with("--device 999 --suite quick").status, WG_EXIT_NO_GPU);
}
END_TEST

TCase *wg_command_tests(void) {
    TCase *tests = wg_scratch_tests("command");
    tcase_add_test(tests, the_suites_cover_what_the_claims_need);
    tcase_add_test(tests, the_suites_grow_with_the_cards);
    tcase_add_test(tests, a_variant_keeps_a_suite_to_its_tests);
    tcase_add_test(tests, what_makes_no_sense_is_refused_with_its_cause);
    tcase_add_test(tests, a_card_that_is_not_there_exits_3);
    return tests;
}
