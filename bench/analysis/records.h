/* Labels and figures from a run, for the charts, the summary and the report. */
#ifndef WG_ANALYSIS_RECORDS_H
#define WG_ANALYSIS_RECORDS_H

#include "bench/analysis/label.h"
#include "bench/analysis/schemas.h"
#include "harness/measure/result.h"

/* Holds if the row's cell is among the values, which spaces separate. */
typedef struct {
    const char *column, *values;
} wg_condition;

/* With its side tables. Free the results whether or not this succeeds. */
bool wg_load_whole_run(const char *folder, wg_results *results, wg_reason *why);

/* The card or the CPU, and the date of a run that was recorded earlier. */
wg_label wg_results_label(const wg_results *results, bool is_recorded);
/* "This run is unfinished: ...", with what it lacks; or "". */
wg_label wg_unfinished_notice(const wg_results *results);
bool wg_results_are_cpu(const wg_results *results);
/* A value from environment.csv, unless it is absent or empty. */
const char *wg_results_setting(const wg_results *results, const char *key, const char *otherwise);
/* A positive figure from environment.csv, or 0 where the run has none. */
double wg_results_figure(const wg_results *results, const char *key);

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

/* Whether tiles that made `waves` would need one more, were the batch to grow by a factor. */
bool wg_outgrows_waves(double waves, double growth);

#endif
