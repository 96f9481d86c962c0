/* An experiment takes one sample of its test. The rest is common: rows that are to be
 * compared share shuffled rounds, and each is verified after them. */
#ifndef WG_TRANSFER_TRIAL_H
#define WG_TRANSFER_TRIAL_H

#include "bench/transfer/transfer.h"
#include "harness/base/array.h"
#include "harness/device/ops.h"

/* For one operation. */
typedef struct {
    double time_us, host_us, gap_us, idle_pct;
} wg_trial_sample;

typedef struct {
    void (*release)(void *handle);
    void *handle;
} wg_owned_resource;

/* One row, as it is measured. */
typedef struct {
    wg_backend *backend;
    wg_transfer spec;
    wg_transfer_variant variant;
    uint64_t seed;
    void *state;             /* the experiment's, zeroed */
    wg_result *result;       /* `open` may set its config, note and floor */
    double items;            /* in one operation; 0 for none */
    double longest_stage_us; /* of a baseline whose stages others overlap; 0 for none */
    WG_ARRAY(wg_owned_resource) resources;
} wg_trial;

/* A CUDA error breaks the back end, after which the results of these functions are ignored. */
typedef struct {
    size_t state_size;
    /* A refusal skips the row, unless the result was given a worse status. Memory from the arena
     * lasts until the group ends. */
    bool (*open)(wg_trial *trial, wg_reason *why);
    wg_trial_sample (*sample)(wg_trial *trial);
    /* Poisons what a sample writes, takes one, and checks. */
    bool (*verify)(wg_trial *trial, wg_reason *why);
    /* Called for a verified row once its group is sure to be reported. May be NULL. */
    void (*conclude)(wg_trial *trial);
    /* A row's speedup is over this variant, on its case with one stream, one worker and one card.
     */
    bool has_baseline;
    wg_transfer_variant baseline;
    bool baseline_is_optional; /* otherwise one that was not asked for is measured all the same */
    /* Rows that bring CUPTI into the process, and so wait for the others. May be NULL. */
    bool (*uses_cupti)(wg_transfer_variant variant);
    bool has_gaps, has_idle_time; /* which figures a sample gives */
} wg_experiment;

/* Releases `handle` when the trial ends, in reverse order of these calls. */
void wg_trial_defer_release(wg_trial *trial, void (*release)(void *handle), void *handle);

/* Breaks the back end, so that the row fails and the rest get a new process. */
void wg_trial_fail(wg_trial *trial, const char *why);

/* As a wg_measure_function, for jobs that begin with this experiment's test. */
size_t wg_run_trials(const wg_experiment *experiment, wg_session *session, const wg_job *jobs,
                     size_t count, wg_result *results);

extern const wg_experiment wg_copy_experiment, wg_launch_experiment, wg_protocol_experiment,
    wg_pipeline_experiment, wg_concurrent_experiment, wg_loader_experiment, wg_peer_experiment,
    wg_parallel_experiment, wg_allreduce_experiment;

#endif
