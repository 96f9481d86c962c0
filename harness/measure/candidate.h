/* One configuration of a variant, planned and ready to launch on a case's operand sets.
 *
 * Each step returns WG_OK or else fills `why`, and leaves nothing in flight. */
#ifndef WG_MEASURE_CANDIDATE_H
#define WG_MEASURE_CANDIDATE_H

#include "harness/measure/operand_sets.h"
#include "harness/measure/schedule.h"

typedef struct {
    wg_operand_sets *operands;
    wg_config config;
    wg_operation operation;
    bool is_planned;
    wg_region workspace;
    wg_burst burst;
    bool is_uncaptured;
    char kernels[WG_TEXT_SIZE];
    double launch_us; /* the latest estimate; 0 before the first */
} wg_candidate;

/* Why this build or device cannot run the variant at all. */
bool wg_variant_fits(const wg_variant *variant, const wg_device *device, wg_reason *why);
/* Whether its variant implements every opt-in axis that its case sets. */
bool wg_opts_in(const wg_family *family, const wg_job *job, wg_reason *why);

/* The job's configurations: the forced one, or the first that it may autotune. Returns how many, or
 * 0 and why. */
size_t wg_list_configs(const wg_operand_sets *operands, const wg_job *job,
                       wg_config configs[WG_MAX_CONFIGS], wg_reason *why);

/* Plans, allocates a workspace, launches once so that modules load, and captures one launch.
 * Destroy the candidate afterwards, whatever this returns. */
wg_status wg_candidate_create(wg_operand_sets *operands, const wg_variant *variant,
                              const wg_config *config, wg_candidate **candidate, wg_reason *why);
void wg_candidate_destroy(wg_candidate *candidate);

/* Undoes a variant's successful `plan`. */
void wg_release_plan(wg_operation *operation);

/* Allocates a new, zeroed workspace from the arena. The launches must then be captured again. */
wg_status wg_candidate_allocate(wg_candidate *candidate, wg_reason *why);

wg_status wg_candidate_capture(wg_candidate *candidate, wg_sample_schedule schedule,
                               wg_reason *why);

/* Untimed launches, outside any graph. */
wg_status wg_candidate_warm_up(wg_candidate *candidate, int64_t launches, wg_reason *why);

/* WG_WRONG if any guard band has changed. */
wg_status wg_candidate_check_guards(wg_candidate *candidate, wg_reason *why);

/* Poisons the first and last sets that the timed launches use, replays those, and checks. */
wg_status wg_candidate_verify(wg_candidate *candidate, wg_verify_totals *totals, wg_reason *why);

/* Synchronises. WG_FAILED if the variant refused to launch, or the device faulted. */
wg_status wg_sync_and_check(wg_backend *backend, bool launched, wg_reason *why);

#endif
