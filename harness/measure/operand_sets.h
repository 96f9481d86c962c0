/* A case as it stands on the device: its operand sets, and what its outputs must hold. Every set
 * has the same inputs, so one reference serves all sets and variants. */
#ifndef WG_MEASURE_OPERAND_SETS_H
#define WG_MEASURE_OPERAND_SETS_H

#include "harness/measure/expected.h"
#include "harness/measure/measure.h"

typedef struct {
    wg_data data;
    double gain;
    uint64_t seed;
    wg_effort effort;
} wg_recipe;

typedef struct {
    wg_backend *backend;
    const wg_family *family;
    void *problem;
    wg_work work;
    int sets;
    wg_region operands[WG_MAX_OPERANDS];
    wg_inputs *inputs; /* NULL until wg_stage_load */
    wg_expected expected[WG_MAX_OPERANDS];
} wg_stage;

/* Describes the case. Close the stage afterwards, whatever this returns. */
bool wg_stage_open(wg_stage *stage, wg_backend *backend, const wg_family *family,
                   const wg_case *point, wg_reason *why);
/* Describes the case that the job's variant takes in place of `original`, with the latter's useful
 * work. `note` says how they differ, or why it refuses. Close the stage either way. */
bool wg_stage_open_restated(wg_stage *stage, const wg_stage *original, const wg_job *job,
                            wg_reason *note);
/* Its memory goes back with the arena's. */
void wg_stage_close(wg_stage *stage);

/* As doubles, since a case may ask for more than any integer holds. */
double wg_set_bytes(const wg_work *work); /* guards included */
double wg_touched_bytes(const wg_work *work);

/* Takes room for `sets` sets, or for fewer if they would crowd out the workspaces. Refuses, giving
 * the bytes needed, if not even one fits. */
bool wg_stage_place(wg_stage *stage, int sets, wg_reason *why);

/* Writes the inputs and computes the reference. */
bool wg_stage_load(wg_stage *stage, const wg_recipe *recipe, wg_reason *why);

/* Writes the inputs and guards again, after a kernel that may have harmed them. */
void wg_stage_restore(wg_stage *stage);

bool wg_stage_guards_hold(wg_stage *stage, wg_reason *why);

wg_array wg_stage_array(const wg_stage *stage, int operand, int set);

#endif
