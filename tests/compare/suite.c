#include "tests/compare/suite.h"

#include "bench/tools/compare/side.h"
#include "tests/support/support.h"

#include <stdlib.h>

const wg_comparison *wg_judge_texts(const char *before, const char *after, wg_compare_rules rules) {
    static wg_side sides[2];
    static wg_comparison comparison;
    wg_reason why;
    for (size_t i = 0; i < 2; i++) {
        wg_side_free(&sides[i]);
        wg_spit("rows.csv", i == 0 ? before : after);
        ck_assert_msg(wg_load_side("rows.csv", &sides[i], &why), "%s", why.text);
    }
    free(comparison.pairs);
    ck_assert(wg_compare_runs(&sides[0].rows, &sides[1].rows, &rules, &comparison, &why));
    return &comparison;
}

Suite *wg_test_suite(void) {
    wg_find_built();
    Suite *suite = suite_create("compare");
    suite_add_tcase(suite, wg_compare_matching_tests());
    suite_add_tcase(suite, wg_compare_noise_tests());
    suite_add_tcase(suite, wg_compare_command_tests());
    suite_add_tcase(suite, wg_compare_spreadsheet_tests());
    suite_add_tcase(suite, wg_compare_survey_tests());
    return suite;
}
