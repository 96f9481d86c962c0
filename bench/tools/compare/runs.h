/* The runs that are being compared, and how their environments differ. */
#ifndef WG_COMPARE_RUNS_H
#define WG_COMPARE_RUNS_H

#include "bench/analysis/row_matrix.h"

/* Start from zeros, and free it even after a refusal. A run that left no results has no rows. */
typedef struct {
    WG_ARRAY(wg_results) runs;
    WG_ARRAY(char *) paths; /* of the runs that were found in a folder */
    wg_row_matrix matrix;
} wg_run_set;

typedef enum { WG_BY_NAME, WG_BY_DATE } wg_run_order;

bool wg_add_run(wg_run_set *set, const char *path, wg_reason *why);
/* Each folder and CSV file in `folder` is a run. They are ordered by date only if all have one. */
bool wg_add_runs(wg_run_set *set, const char *folder, wg_run_order order, wg_reason *why);
void wg_free_run_set(wg_run_set *set);

/* Of a run that was found in a folder. */
const char *wg_run_name(const wg_results *run);
bool wg_names_device(const wg_results *run);
/* Refuses two runs of different devices, calling them by these names. */
bool wg_check_devices(const wg_results *one, const char *one_name, const wg_results *other,
                      const char *other_name, wg_reason *why);

typedef struct {
    const char *key, *before, *after; /* "" where a record lacks the key */
} wg_difference;

/* Steps through the keys on which two runs' environments differ. `cursor` starts at 0. */
bool wg_next_difference(const wg_results *old_run, const wg_results *new_run, size_t *cursor,
                        wg_difference *difference);

#endif
