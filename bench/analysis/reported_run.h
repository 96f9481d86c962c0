/* A run folder, read for the report. */
#ifndef WG_ANALYSIS_REPORTED_RUN_H
#define WG_ANALYSIS_REPORTED_RUN_H

#include "bench/analysis/records.h"

typedef struct {
    wg_label label; /* the card, told apart from the other runs' */
    wg_results results;
    const wg_table *checks; /* the doctor's; NULL if it did not run */
    wg_text commands;       /* `bytes` is NULL where there is no record */
} wg_reported_run;

/* Free the run whether or not this succeeds. */
bool wg_load_reported_run(const char *path, wg_reported_run *run, wg_reason *why);
void wg_free_reported_run(wg_reported_run *run);

/* A value of environment.csv, or "". */
const char *wg_run_fact(const wg_reported_run *run, const char *key);
/* Whether a row of `checks` is about the machine or this run's card, and not another card. */
bool wg_check_applies(const wg_reported_run *run, size_t row);

#endif
