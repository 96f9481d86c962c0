/* Runs a job list to its end, whatever its kernels do. A fault poisons a process's CUDA context and
 * a stuck kernel never returns, so the measuring is left to a worker that can be replaced. */
#ifndef WG_SUPERVISOR_H
#define WG_SUPERVISOR_H

#include "harness/plan/job_list.h"

typedef struct {
    /* The first worker's facts, and then `started`, come before any row. */
    wg_fact_sink *fact;
    bool (*started)(void *context);
    /* Each job's one result, in ascending order of job. */
    void (*row)(void *context, size_t job, const wg_result *result);
    /* Called when a group ends. This and `started` return false to stop the run. */
    bool (*flush)(void *context);
    /* May be NULL; as wg_observer's. */
    void (*tuned)(void *context, size_t job, const char *config, double time_us, const char *why);
    /* Called several times a second. */
    void (*tick)(void *context);
    /* Hardware counters were asked for, and cannot be read. */
    void (*no_counters)(void *context, const wg_reason *why);
    void *context;
} wg_run_callbacks;

typedef struct {
    int device;
    size_t first_job;       /* those before it have their rows already */
    double job_limit_s;     /* on the sum of one job's steps */
    double harness_limit_s; /* on any one step of the harness's own work */
    bool in_process;        /* no worker, and so no limits and no recovery */
} wg_supervisor_options;

/* Gives every job a row, unless the callbacks or wg_stop_signal stop it sooner. Refuses, having
 * given none, if the device cannot be opened. */
bool wg_supervise(const wg_job_list *job_list, const wg_supervisor_options *options,
                  const wg_run_callbacks *callbacks, wg_reason *why);

#endif
