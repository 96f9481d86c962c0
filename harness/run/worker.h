/* The side of a run that opens the device and measures, and the messages in which it reports. */
#ifndef WG_WORKER_H
#define WG_WORKER_H

#include "harness/base/array.h"
#include "harness/plan/job_list.h"

/* A row that is final before its turn, because its job brought down a worker. */
typedef struct {
    size_t job;
    wg_result result;
} wg_crashed_job;

/* What is left to do. A worker inherits the supervisor's, as it stood at the fork. */
typedef struct {
    const wg_job_list *job_list;
    int device;
    bool reports_tuning;
    size_t next;                       /* the first job without a row */
    size_t isolate_until;              /* before this job, each case is measured by itself */
    WG_ARRAY(wg_crashed_job) crashed;  /* in ascending order of job; not to be run again */
    bool bad_library[WG_MAX_VARIANTS]; /* asking this variant for its version killed a worker */
    bool has_no_counters;              /* an earlier worker could not read them */
} wg_pending_jobs;

typedef enum {
    WG_MESSAGE_NO_DEVICE, /* `text` is why; the worker ends */
    WG_MESSAGE_FACT,      /* `key` and `text` */
    WG_MESSAGE_LOADING,   /* `index` is the family's variant whose library comes next */
    WG_MESSAGE_READY,
    WG_MESSAGE_WORKING,   /* `index` is a job, or WG_NO_JOB */
    WG_MESSAGE_TUNED,     /* job `index`, configuration `key`, and `time_us` or why not in `text` */
    WG_MESSAGE_COUNTING,  /* `index` is 1 on entering CUPTI, and 0 on leaving it */
    WG_MESSAGE_RESULT,    /* of job `index`; these come in ascending order */
    WG_MESSAGE_GROUP_END, /* `index` is the job after the group's last */
    WG_MESSAGE_RETIRING,  /* CUPTI has been in this worker, so the next group needs a new one */
    WG_MESSAGE_FATAL      /* job `index` broke the device, and has this `result`; the worker ends */
} wg_message_kind;

typedef struct {
    wg_message_kind kind;
    size_t index;
    char key[WG_NAME_SIZE];
    char text[2 * WG_TEXT_SIZE];
    double time_us;
    wg_result result;
} wg_message;

/* Returns false to stop the worker after its current group. */
typedef bool wg_message_sink(void *context, const wg_message *message);

void wg_run_worker(const wg_pending_jobs *pending, wg_message_sink *sink, void *context);

#endif
