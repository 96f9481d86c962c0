/* One configuration of a variant, planned and ready to launch on a stage.
 *
 * Each step returns WG_OK or else fills `why`, and leaves nothing in flight. */
#ifndef WG_MEASURE_CANDIDATE_H
#define WG_MEASURE_CANDIDATE_H

#include "harness/measure/operand_sets.h"
#include "harness/measure/schedule.h"

typedef struct {
    wg_stage *stage;
    wg_config config;
    wg_operation operation;
    bool is_planned;
    wg_region workspace;
    wg_burst burst;
    bool is_uncaptured;
    char kernels[WG_TEXT_SIZE];
    double launch_us; /* the latest estimate; 0 before the first */
} wg_entrant;

/* Why this build or device cannot run the variant at all. */
bool wg_variant_fits(const wg_variant *variant, const wg_device *device, wg_reason *why);

/* The job's configurations: the forced one, or the first `tune`. Returns how many, or 0 and why. */
size_t wg_list_configs(const wg_stage *stage, const wg_job *job, wg_config configs[WG_MAX_CONFIGS],
                       wg_reason *why);

/* Plans, takes a workspace, launches once so that modules load, and captures one launch. Destroy
 * the entrant afterwards, whatever this returns. */
wg_status wg_entrant_create(wg_stage *stage, const wg_variant *variant, const wg_config *config,
                            wg_entrant **entrant, wg_reason *why);
void wg_entrant_destroy(wg_entrant *entrant);

/* Takes a new, zeroed workspace from the arena. The launches must then be captured again. */
wg_status wg_entrant_house(wg_entrant *entrant, wg_reason *why);

wg_status wg_entrant_capture(wg_entrant *entrant, wg_schedule schedule, wg_reason *why);

/* Untimed launches, outside any graph. */
wg_status wg_entrant_warm_up(wg_entrant *entrant, int64_t launches, wg_reason *why);

/* WG_WRONG if any guard band has changed. */
wg_status wg_entrant_check_guards(wg_entrant *entrant, wg_reason *why);

/* Poisons the first and last sets that the timed launches use, replays those, and checks. */
wg_status wg_entrant_verify(wg_entrant *entrant, wg_findings *findings, wg_reason *why);

/* Waits, and judges launches that the variant made or refused, and the device survived or not. */
wg_status wg_settle(wg_backend *backend, bool launched, wg_reason *why);

#endif
