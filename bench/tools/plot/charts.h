/* Which rows each chart draws, and what its title says of them. How it looks is up to its script,
 * plots/NAME.gp. */
#ifndef WG_PLOT_CHARTS_H
#define WG_PLOT_CHARTS_H

#include "bench/analysis/records.h"

#include <stdbool.h>
#include <stddef.h>

enum { WG_MAX_CONDITIONS = 3, WG_MAX_SOURCES = 8, WG_MAX_CLAUSES = 5 };

/* Rows, and how each becomes a point. A row belongs to the first of a chart's sources that it
 * fits. Lists that are NULL allow anything. */
typedef struct {
    const char *families, *sweeps;
    wg_condition where[WG_MAX_CONDITIONS], unless;

    /* Patterns for wg_record_label. Rows with the same text share a panel, a series or a bar. */
    const char *panel, *series, *category;
    /* Columns and numbers, joined by * and /. A bar chart has a category in place of x. */
    const char *x, *y;
    bool shares_rows; /* with the next source */
    bool is_context;  /* its points alone make no chart */
} wg_source;

/* The point that another is divided by, in the same panel. */
typedef enum {
    WG_NO_BASE,
    WG_OVER_FIRST, /* of its curve, as are the next four */
    WG_OVER_LAST,
    WG_OVER_PREVIOUS,   /* at x - 1 */
    WG_OVER_MULTIPLE,   /* at x - 1 or x + 1, if that is a multiple of 8 */
    WG_OVER_SAME_CURVE, /* the first that meets `over`, as are the next two */
    WG_OVER_SAME_X,
    WG_OVER_SAME_PANEL,
    WG_OVER_HIGHEST
} wg_base;

typedef enum {
    WG_PICK_HIGHEST,
    WG_PICK_LOWEST,
    WG_PICK_LAST, /* the greatest x */
    WG_PICK_KNEE  /* the least x with a value of 0.9 or more */
} wg_pick;

/* Part of a title. Each point that it is `of` has a value: its y, over its base's if it has one.
 * One point is picked, and `text` is a pattern for its row, with these fields too:
 *
 *   <value>, <ratio>, <percent>, <change>   its value: 1.23, 1.23x, 123%, +23%
 *   <values>, <ratios>                      the range of all the values
 *   <mean value>, <mean ratio>              their geometric mean
 *   <x>, <size>, <base x>                   its x, that as bytes, and its base's x
 *   <multiples>                             the batch-8 test's mean ratio over the curves
 *
 * A clause is left out if no point has a value. */
typedef struct {
    const char *text;
    wg_pick pick;
    wg_base base;
    wg_condition of[WG_MAX_CONDITIONS], over[WG_MAX_CONDITIONS];
    const char *y;        /* only the points of sources with this y */
    double x_at_most;     /* unless it is 0 */
    const char *formula;  /* a value of the row, in place of y */
    bool is_continuation; /* only after the clause before it */
    bool is_fallback;     /* only for a title that is empty so far */
} wg_clause;

typedef struct {
    const char *name;
    wg_clause title[WG_MAX_CLAUSES];   /* up to the first without a text */
    wg_source sources[WG_MAX_SOURCES]; /* up to the first without a y; in the order of the panels */
} wg_chart;

/* In reading order. */
extern const wg_chart wg_charts[];
extern const size_t wg_chart_count;

#endif
