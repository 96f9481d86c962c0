/* Turns jobs into results: plan, autotune, verify, time, verify again. It runs in the worker
 * process, and knows nothing of flags, files or other processes. */
#ifndef WG_MEASURE_H
#define WG_MEASURE_H

#include "harness/device/backend.h"
#include "harness/measure/result.h"

typedef enum { WG_COLD, WG_HOT } wg_cache;
typedef enum { WG_BURST, WG_SUSTAINED } wg_mode;
/* WG_INTEGERS, sparse values of -1, 0 and 1 which accumulate exactly, is for tests. */
typedef enum { WG_RANDOM, WG_ZEROS, WG_INTEGERS } wg_data;

typedef struct {
    wg_cache cache;
    wg_mode mode;
    wg_data data;
    int64_t warmup;     /* untimed operations; negative for the adaptive rule */
    int64_t iterations; /* samples; 0 for the adaptive rule */
    uint64_t seed;
    bool profile;   /* one marked launch a job, and no timing */
    bool counters;  /* collect hardware counters after timing */
    bool omits_pdl; /* no programmatic dependent launch in graphs */
} wg_settings;

/* The request for one row of results. The jobs of a case are adjacent, and share one `point`. */
typedef struct {
    const wg_case *point;
    const wg_variant *variant;
    const char *config;   /* forced, or NULL */
    size_t tune;          /* how many configurations to autotune, 1 to WG_MAX_CONFIGS */
    const char *sweep;    /* for side tables; "" for the user's own cases */
    size_t more_if_short; /* configurations that are autotuned too, if the best of those is short */
} wg_job;

typedef struct {
    /* Called before each step that runs a job's code, with no other job's work in flight, so that
     * a crash or a hang can be blamed on it. WG_NO_JOB marks the harness's own work. */
    void (*working_on)(void *context, size_t job);
    /* Called with each tuned configuration's time, or NaN and why it was rejected. May be NULL. */
    void (*tuned)(void *context, size_t job, const char *config, double time_us, const char *why);
    void *context;
    /* Called on entering CUPTI, and on leaving it with the device intact. May be NULL. */
    void (*counting)(void *context, bool is_counting);
} wg_observer;

#define WG_NO_JOB SIZE_MAX

typedef struct {
    size_t finished; /* results[0, finished) are final: whole cases, at least one */
    /* Unless WG_NO_JOB, this job broke the device for this process. Only its own result is then
     * valid, and the other jobs need a new process. */
    size_t fatal;
} wg_outcome;

typedef struct wg_session wg_session;

/* Measures some of the leading cases, at least one, and returns how many jobs they have. If the
 * device breaks it need only return: the job that was last worked on is blamed. It returns 0 if
 * the process cannot go on for another reason: results[0] has failed, or else memory ran out. */
typedef size_t wg_measure_function(wg_session *session, const wg_job *jobs, size_t count,
                                   wg_result *results);

/* The usual one, for cases that are one operation on operands. They share rounds. */
wg_measure_function wg_measure_kernels;

/* Calls such a function for one group of cases, and finds the job to blame if the device broke. */
wg_outcome wg_measure_group(wg_measure_function *measure, wg_backend *backend,
                            const wg_family *family, const wg_settings *settings,
                            const wg_job *jobs, size_t count, const wg_observer *observer,
                            wg_result *results);

typedef struct {
    wg_status status;            /* the worst; WG_SKIPPED if the variant refused the case */
    size_t configs;              /* how many passed */
    char note[2 * WG_TEXT_SIZE]; /* names the first configuration that did not, and why */
} wg_verify_result;

/* Verifies, without timing, each of the job's first `tune` configurations: two replays of a
 * captured launch, which must both be right and agree bit for bit if the variant is ours. Inputs
 * are multiplied by `gain`. On WG_INTEGERS the result must equal the reference rounded to the
 * output's type. */
wg_verify_result wg_verify_job(wg_backend *backend, const wg_family *family, const wg_job *job,
                               wg_data data, double gain, uint64_t seed);

#endif
