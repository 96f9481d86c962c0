/* All rows in these tests are made up. */
#ifndef WG_TEST_REPORT_SUITE_H
#define WG_TEST_REPORT_SUITE_H

#include "bench/analysis/claims/claims.h"
#include "tests/support/built.h"

#define X "\xC3\x97"
#define WG_TEST_CARD "key,value\ndevice,Test Card\ndevice_kind,gpu\n"
#define wg_expect_absent(text, part) ck_assert_msg(!strstr(text, part), "'%s' is there", part)

/* Writes FOLDER/NAME, and makes the folder if need be. */
void wg_put_run_file(const char *folder, const char *name, const char *text);
/* The repository's root. */
const char *wg_report_test_root(void);

TCase *wg_report_experiment_tests(void);
TCase *wg_report_verdict_tests(void);
TCase *wg_report_answer_tests(void);
TCase *wg_report_page_tests(void);
TCase *wg_report_access_pattern_tests(void);
TCase *wg_report_wording_tests(void);

#endif
