/* A run folder, read for charts and the summary. */
#ifndef WG_PLOT_RESULTS_H
#define WG_PLOT_RESULTS_H

#include "bench/tools/plot/text.h"
#include "harness/measure/result.h"
#include "harness/table/csv.h"

typedef struct {
    const wg_table *table;
    size_t index;
    const char *family;
} wg_record;

enum { WG_CHARTED_FAMILIES = 7 };

enum { WG_MOST_OWN_FAMILIES = 32, WG_SIDE_TABLES = 5 };

typedef struct {
    wg_table *environment;
    wg_table *tables[WG_CHARTED_FAMILIES]; /* NULL for a family that the run lacks */
    wg_record *rows;                       /* of every family */
    size_t row_count;
    /* After those come the rows of tables that are not timed cases, each a family by its name. */
    wg_table *side_tables[WG_SIDE_TABLES];
    size_t side_row_count;
    wg_table
        *own_tables[WG_MOST_OWN_FAMILIES]; /* of users' programs; their rows' family is "own" */
    bool is_recorded; /* not measured just now, so its label says when it was */
} wg_results;

/* Free the results whether or not this succeeds. */
bool wg_load_results(const char *folder, bool is_recorded, wg_results *results, wg_reason *why);
void wg_free_results(wg_results *results);

/* The card or the CPU, and the date of a recorded run. */
wg_label wg_results_label(const wg_results *results);
bool wg_results_are_cpu(const wg_results *results);
/* A value from environment.csv, unless it is absent or empty. */
const char *wg_results_setting(const wg_results *results, const char *key, const char *otherwise);
/* A positive figure from environment.csv, or 0 where the run has none. */
double wg_results_figure(const wg_results *results, const char *key);

const char *wg_record_text(const wg_record *row, const char *column);
double wg_record_number(const wg_record *row, const char *column);
bool wg_record_is(const wg_record *row, const char *column, const char *text);
/* WG_FALLBACK_ bits. */
unsigned wg_fallbacks_of(const wg_record *row);
/* Whether a layer of a network ran on a naive kernel. */
bool wg_ran_untuned(const wg_record *row);
/* Whether it says that, or that a layer ran in another type or on the other side's kernels. */
bool wg_fell_back(const wg_record *row);

/* Replaces each {column} in the pattern by the row's cell. {column:size} writes a count of bytes
 * with its unit, and {column?text} writes the text unless the cell is 0 or empty; a # that ends the
 * text is the cell. */
wg_label wg_record_label(const wg_record *row, const char *pattern);
/* Works out columns and numbers joined by * and /, such as "flops/bytes". NaN for an empty cell. */
double wg_record_value(const wg_record *row, const char *formula);

#endif
