/* A run folder, read for the report. */
#ifndef WG_REPORT_RUN_H
#define WG_REPORT_RUN_H

#include "bench/analysis/compare_rows.h"
#include "bench/tools/plot/results.h"

/* A row of a family's table. */
typedef struct {
    wg_record record;
    const wg_keyed_row *timing;
} wg_entry;

typedef struct {
    const char *path;
    wg_label label; /* the card, told apart from the other runs' */
    wg_results results;
    wg_keyed_rows timings;
    wg_entry *entries;
    size_t entry_count;
    const wg_table *checks; /* the doctor's; NULL if it did not run */
    wg_table *layers;       /* of the networks; NULL likewise */
    wg_text commands;       /* `bytes` is NULL where there is no record */
} wg_reported_run;

/* Free the run whether or not this succeeds. */
bool wg_load_reported_run(const char *path, wg_reported_run *run, wg_reason *why);
void wg_free_reported_run(wg_reported_run *run);

/* A value of environment.csv, or "". */
const char *wg_run_fact(const wg_reported_run *run, const char *key);
/* The table STEM.csv, or NULL if it has no rows. */
const wg_table *wg_run_table(const wg_reported_run *run, const char *stem);
/* Whether a row of `checks` is about the machine or this run's card, and not another card. */
bool wg_check_applies(const wg_reported_run *run, size_t row);

/* A cell, or the default of an axis that the table lacks. */
wg_label wg_entry_text(const wg_entry *entry, const char *column);
double wg_entry_number(const wg_entry *entry, const char *column);
bool wg_entry_is(const wg_entry *entry, const char *column, const char *text);
/* As wg_record_label. */
wg_label wg_entry_label(const wg_entry *entry, const char *pattern);

#endif
