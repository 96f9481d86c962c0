#ifndef WG_TEST_COMPARE_SUITE_H
#define WG_TEST_COMPARE_SUITE_H

#include "bench/analysis/compare.h"
#include "tests/support/built.h"

/* Judges two CSV texts. The comparison lasts until the next call. */
const wg_comparison *wg_judge_texts(const char *before, const char *after, wg_compare_rules rules);

TCase *wg_compare_matching_tests(void);
TCase *wg_compare_noise_tests(void);
TCase *wg_compare_command_tests(void);
TCase *wg_compare_spreadsheet_tests(void);
TCase *wg_compare_survey_tests(void);

#endif
