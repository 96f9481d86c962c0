#include "tests/compare/suite.h"

#include "tests/support/support.h"

#include <stdlib.h>

static void read_rows(const char *text, wg_keyed_rows *rows, wg_table **table) {
    wg_timings_free(rows);
    wg_table_free(*table);
    wg_reason why;
    *table = wg_table_parse("rows", text, strlen(text), WG_WHOLE_FILE, &why);
    ck_assert_msg(*table && wg_add_timings(rows, *table, &why), "%s", why.text);
    wg_settle_timings(rows);
}

const wg_comparison *wg_judge_texts(const char *before, const char *after, wg_compare_rules rules) {
    static wg_table *tables[2];
    static wg_keyed_rows rows[2];
    static wg_comparison comparison;
    read_rows(before, &rows[0], &tables[0]);
    read_rows(after, &rows[1], &tables[1]);
    free(comparison.pairs);
    wg_reason why;
    ck_assert(wg_compare_runs(&rows[0], &rows[1], &rules, &comparison, &why));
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
