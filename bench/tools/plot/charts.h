/* Which rows each chart draws. How it looks is up to its script, plots/NAME.gp. */
#ifndef WG_PLOT_CHARTS_H
#define WG_PLOT_CHARTS_H

#include "bench/analysis/records.h"

#include <stdbool.h>
#include <stddef.h>

enum { WG_MAX_CONDITIONS = 3, WG_MAX_SOURCES = 4 };

/* Rows, and how each becomes a point. A row belongs to the first of a chart's sources that it
 * fits. Lists that are NULL allow anything. */
typedef struct {
    const char *families, *sweeps;
    wg_condition where[WG_MAX_CONDITIONS], unless;

    /* Patterns for wg_record_label. Rows with the same text share a panel, a series or a bar. */
    const char *panel, *series, *category;
    /* Columns and numbers, joined by * and /. A bar chart has a category in place of x. */
    const char *x, *y;
    bool shares_rows; /* with the later sources that they fit */
} wg_source;

typedef struct {
    const char *name;
    wg_source sources[WG_MAX_SOURCES]; /* up to the first without a y */
} wg_chart;

extern const wg_chart wg_charts[];
extern const size_t wg_chart_count;

#endif
