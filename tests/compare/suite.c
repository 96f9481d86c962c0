#include "tests/compare/suite.h"

#include "bench/tools/compare/runs.h"
#include "tests/support/support.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static char format_1[PATH_MAX], plots[PATH_MAX];

const wg_comparison *wg_judge_paths(const char *before, const char *after, wg_compare_rules rules) {
    static wg_run_set set;
    static wg_comparison comparison;
    wg_reason why;
    wg_free_run_set(&set);
    free(comparison.pairs);
    ck_assert_msg(wg_add_run(&set, before, &why) && wg_add_run(&set, after, &why), "%s", why.text);
    ck_assert(wg_match_rows(set.runs.items, set.runs.count, false, &set.matrix));
    ck_assert(wg_compare_runs(&set.matrix, &rules, &comparison));
    return &comparison;
}

const wg_comparison *wg_judge_texts(const char *before, const char *after, wg_compare_rules rules) {
    wg_write_file("before.csv", before);
    wg_write_file("after.csv", after);
    return wg_judge_paths("before.csv", "after.csv", rules);
}

void wg_link_fixtures(void) {
    ck_assert(symlink(format_1, "format-1") == 0 && symlink(plots, "plots") == 0);
}

const char *wg_expect_compare(const char *flags, int status) {
    const wg_process_result ending = wg_run_built("compare", flags);
    ck_assert_msg(ending.status == status, "%s: exit %d: %.1000s%s", flags, ending.status,
                  ending.out, ending.err);
    return status == WG_EXIT_USAGE ? ending.err : ending.out;
}

Suite *wg_test_suite(void) {
    wg_find_built();
    if (!realpath("tests/compare/format-1", format_1) || !realpath("plots", plots)) {
        perror("the fixtures");
    }
    Suite *suite = suite_create("compare");
    suite_add_tcase(suite, wg_compare_matching_tests());
    suite_add_tcase(suite, wg_compare_noise_tests());
    suite_add_tcase(suite, wg_compare_command_tests());
    suite_add_tcase(suite, wg_compare_spreadsheet_tests());
    suite_add_tcase(suite, wg_compare_many_runs_tests());
    suite_add_tcase(suite, wg_compare_fault_tests());
    suite_add_tcase(suite, wg_compare_format_1_tests());
    return suite;
}
