/* A test's chart, drawn in the page itself: each case's ratio and interval, against the threshold.
 */
#ifndef WG_REPORT_FOREST_H
#define WG_REPORT_FOREST_H

#include "bench/tools/report/finding.h"
#include "bench/tools/report/page.h"

/* HTML only. */
void wg_draw_forest(const wg_page *page, const wg_claim_test *test, const wg_test_outcome *outcome);

#endif
