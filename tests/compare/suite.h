#ifndef WG_TEST_COMPARE_SUITE_H
#define WG_TEST_COMPARE_SUITE_H

#include "bench/analysis/compare.h"
#include "tests/support/built.h"

/* Judge two runs, or two CSV texts. The comparison lasts until the next call. */
const wg_comparison *wg_judge_paths(const char *before, const char *after, wg_compare_rules rules);
const wg_comparison *wg_judge_texts(const char *before, const char *after, wg_compare_rules rules);
/* Runs warpgauge-compare, and returns its output, or its errors where it is to exit 2. */
const char *wg_expect_compare(const char *flags, int status);
/* Links the chart scripts as "plots", and as "format-1" a cut of an H100 run of the first release.
 */
void wg_link_fixtures(void);

TCase *wg_compare_matching_tests(void);
TCase *wg_compare_noise_tests(void);
TCase *wg_compare_command_tests(void);
TCase *wg_compare_spreadsheet_tests(void);
TCase *wg_compare_many_runs_tests(void);
TCase *wg_compare_fault_tests(void);
TCase *wg_compare_format_1_tests(void);

#endif
