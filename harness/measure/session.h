/* What the steps of measuring one group share, and the taking of a sample. */
#ifndef WG_SESSION_H
#define WG_SESSION_H

#include "harness/measure/candidate.h"

struct wg_session {
    wg_backend *backend;
    const wg_settings *settings;
    const wg_observer *observer;
    size_t current_job; /* the job to blame if the device breaks; fixed once it has */
    uint64_t random;    /* shuffles rounds */
    double cooldown_us; /* heavy work that no idle time has yet made up for */
    double idle_since_us;
    const wg_family *family;
};

typedef struct {
    double launch_us;
    double sm_mhz;
    double cost_us; /* the whole sample, with its lead-in */
} wg_timing;

/* Tells the observer which job's code runs next. */
void wg_set_current_job(wg_session *session, size_t job);

/* How many operand sets the cache setting asks for, and how launches rotate through them. */
int wg_session_sets(const wg_session *session, const wg_work *work);
wg_rotation wg_session_rotation(const wg_session *session, const wg_operand_sets *operands);

/* One sample of the candidate's captured launches, at once. `joules`, unless NULL, gets the energy
 * counter, which is slow to read and so is read while they run. */
wg_status wg_sample_now(wg_candidate *candidate, wg_timing *timing, double *joules, wg_reason *why);

/* The same, after whatever cooldown keeps the card off its power limit. */
wg_status wg_sample_after_cooldown(wg_session *session, wg_candidate *candidate, wg_timing *timing,
                                   wg_reason *why);

/* Adds the hardware counters of one launch to a result, if the settings ask for them. Call it once
 * the whole group has been timed and verified. */
void wg_count_launch(wg_session *session, wg_launch_batch launch, wg_result *result);

/* A random permutation of 0 to count - 1. */
void wg_shuffle(wg_session *session, size_t *order, size_t count);

#endif
