/* What an earlier process left of a job list's results. Rows are written in the order of their
 * jobs, so that is always a leading part of them. */
#ifndef WG_RESUME_H
#define WG_RESUME_H

#include "harness/base/array.h"
#include "harness/plan/job_list.h"
#include "harness/results/folder.h"
#include "harness/table/csv.h"

typedef struct {
    const char **choice;
    const char *typed;
} wg_path_alias;

typedef struct {
    FILE *stream; /* FAMILY.csv; NULL if there is none, or once a writer has taken it */
    wg_text text;
    wg_table *rows;
    size_t first_row; /* the job list's */
    /* The jobs that are kept: whole cases only, since a case's rows are compared in shared rounds.
     */
    size_t kept;
    size_t kept_bytes; /* of the file, up to their end */
    wg_environment settings;
    /* Files whose path in the rows replaces the one typed, until this is freed. */
    WG_ARRAY(wg_path_alias) aliases;
} wg_prior_run;

/* Reads the family's results and settings, if the folder has any. Free `earlier` even if it
 * refuses. */
bool wg_open_prior_run(const wg_folder_entry *entry, wg_prior_run *earlier, wg_reason *why);
/* Refuses a run that another build, other inputs or other measuring flags began. */
bool wg_check_prior_run(const wg_folder_entry *entry, wg_prior_run *earlier,
                        const wg_job_list *job_list, wg_reason *why);
/* Finds how much of the job list the rows from `first_row` on have done, or refuses rows that are
 * not its own. Unless it `is_last`, another job list's rows may follow it. */
bool wg_match_prior_rows(wg_prior_run *earlier, const wg_job_list *job_list, size_t first_row,
                         bool is_last, wg_reason *why);
void wg_prior_run_free(wg_prior_run *earlier);

/* The result of a job that is kept. */
wg_result wg_prior_result(const wg_prior_run *earlier, const wg_job_list *job_list, size_t job);

#endif
