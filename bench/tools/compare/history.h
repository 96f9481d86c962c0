/* Where the rows of many runs shifted their level, and the chart of it. */
#ifndef WG_COMPARE_HISTORY_H
#define WG_COMPARE_HISTORY_H

#include "bench/tools/compare/survey.h"

typedef struct {
    size_t key, run;      /* the first run at the new level */
    double before, after; /* logarithms of the two levels' median times */
} wg_shift;

typedef struct {
    const wg_survey *survey;
    wg_shift *shifts; /* by key, then by run */
    size_t count, capacity;
    size_t followed; /* keys with enough times to show a shift */
} wg_history;

/* Draws history.svg and history.png in the request's `out`, or else beside the runs. It says on
 * standard error what became of them; a lack of gnuplot is no failure. */
bool wg_chart_history(const wg_compare_request *request, const wg_history *history);

#endif
