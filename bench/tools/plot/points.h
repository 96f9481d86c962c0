/* A chart's points: its rows, sorted into panels and series. */
#ifndef WG_PLOT_POINTS_H
#define WG_PLOT_POINTS_H

#include "bench/analysis/records.h"
#include "bench/tools/plot/charts.h"

/* More panels would not fit a PNG at a size that can be read. */
enum { WG_MAX_LABELS = 128, WG_MAX_PANELS = 60 };

/* Distinct texts, in the order of the rows that first gave them. */
typedef struct {
    wg_label text[WG_MAX_LABELS];
    const wg_record *first_row[WG_MAX_LABELS];
    const wg_source *first_source[WG_MAX_LABELS];
    size_t count;
} wg_labels;

typedef struct {
    const wg_record *row;
    const wg_source *source;
    size_t panel, series, category; /* indices of labels */
    double x, y;                    /* the x of a bar is its place in the panel, from 1 */

    /* Against the series' point at x - 1, and so 0 and false where there is none. */
    double step_percent;
    bool starts_wave; /* as predicted from the tiles there, whatever the time did */
} wg_point;

typedef struct {
    wg_labels panels, series, categories;
    wg_point *items; /* by panel, then series, then x */
    size_t count, omitted;
    wg_label title; /* clauses joined by "; ", or empty if no clause applies */
    uint16_t bar_places[WG_MAX_PANELS][WG_MAX_LABELS], bar_counts[WG_MAX_PANELS];
} wg_points;

/* Takes the chart's `ok` rows, which may be none. NULL for lack of memory. */
wg_points *wg_select_points(const wg_chart *chart, const wg_results *results, wg_reason *why);
void wg_free_points(wg_points *points);

/* Whether the row meets every condition, up to the first without a column. */
bool wg_meets_all(const wg_record *row, const wg_condition conditions[WG_MAX_CONDITIONS]);

/* Whether both are in the same panel and series. */
bool wg_share_curve(const wg_point *a, const wg_point *b);

#endif
