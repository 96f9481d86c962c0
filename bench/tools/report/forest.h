/* A test's chart, drawn in the page itself: each case's ratio and interval, against the threshold.
 */
#ifndef WG_REPORT_FOREST_H
#define WG_REPORT_FOREST_H

#include "bench/analysis/claims/claims.h"
#include "bench/tools/report/page.h"

/* HTML only. */
void wg_draw_forest(const wg_page *page, const wg_claim_test *test, const wg_test_outcome *outcome);

/* Each effect for which people quote a figure, beside that figure. */
void wg_draw_quoted_against_measured(const wg_page *page, const wg_finding findings[WG_CLAIMS]);

#endif
