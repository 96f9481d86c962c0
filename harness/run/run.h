/* Measures a job list, and sends its rows to standard output and to a run folder. */
#ifndef WG_RUN_H
#define WG_RUN_H

#include "harness/plan/job_list.h"

/* Explains any failure on standard error. Call it between wg_catch_signals and its release. */
wg_exit wg_run(const wg_job_list *job_list);

#endif
