/* One side of a comparison, read from a run folder or a CSV file. */
#ifndef WG_COMPARE_SIDE_H
#define WG_COMPARE_SIDE_H

#include "bench/analysis/compare_rows.h"
#include "harness/results/environment.h"

typedef struct {
    const char *path;
    wg_keyed_rows rows;         /* settled */
    wg_environment environment; /* empty where there is no record */
    wg_results results;
    bool is_empty; /* it was refused only for being a folder without results */
} wg_side;

/* Free the side afterwards, even if it refuses. */
bool wg_load_side(const char *path, wg_side *side, wg_reason *why);
void wg_side_free(wg_side *side);

/* The mode of all its rows, or NULL if they have several or there are none. */
const char *wg_side_mode(const wg_side *side);
bool wg_side_names_device(const wg_side *side);
/* Refuses two sides that ran on different devices, calling them by these names. */
bool wg_check_devices(const wg_side *one, const char *one_name, const wg_side *other,
                      const char *other_name, wg_reason *why);

#endif
