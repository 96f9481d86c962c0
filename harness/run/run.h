/* Measures a job list, and sends its rows to standard output and to a run folder. */
#ifndef WG_RUN_H
#define WG_RUN_H

#include "harness/plan/job_list.h"
#include "harness/results/folder.h"

typedef struct {
    const wg_job_list *job_list;
    const wg_options *options;
    const char *program_name;
    const wg_folder_entry *folder; /* may be NULL */
    bool resumes; /* rows that are in the folder already are shown, and not measured again */
    bool verbose;
} wg_run_request;

/* Explains any trouble on standard error. Call it between wg_catch_signals and its release. */
wg_exit wg_run(const wg_run_request *request);

#endif
