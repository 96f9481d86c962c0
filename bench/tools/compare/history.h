/* Where the rows of many runs shifted their level, and the chart of it. */
#ifndef WG_COMPARE_HISTORY_H
#define WG_COMPARE_HISTORY_H

#include "bench/tools/compare/request.h"

/* A row's metric moved to another level, or the row broke, went missing or was fixed. */
typedef struct {
    size_t key, run; /* the first run since */
    wg_pair_verdict verdict;
    const wg_metric *metric; /* NULL for a change of status */
    double before, after;    /* the two levels' median costs */
} wg_shift;

typedef struct {
    const wg_row_matrix *matrix;
    WG_ARRAY(wg_shift) shifts; /* by key, then metric, then run */
    size_t followed;           /* keys with enough times to show a shift */
} wg_history;

/* Draws history.svg and history.png in the request's `out`, or else beside the runs. It says on
 * standard error what became of them; a lack of gnuplot is no failure. */
bool wg_chart_history(const wg_compare_request *request, const wg_history *history);

#endif
