/* What layers.csv says of a network's passes: where their time goes, and which layers make a cliff.
 * Pure functions of rows. */
#ifndef WG_LAYER_TIMES_H
#define WG_LAYER_TIMES_H

#include "bench/analysis/batch_series.h"
#include "harness/cliffs/cliffs.h"

/* The rows of one pass. */
typedef struct {
    const wg_table *layers;
    size_t first, end;
    int64_t batch;
} wg_steps;

/* Where each pass begins in layers.csv. */
typedef struct {
    const wg_table *layers;
    wg_row_index index;
} wg_pass_list;

/* `layers` may be NULL. Returns false if memory ran out. */
bool wg_find_passes(const wg_table *layers, wg_pass_list *passes);
void wg_pass_list_free(wg_pass_list *passes);

/* Those of a row of model.csv; none if layers.csv lacks them. */
wg_steps wg_find_steps(const wg_pass_list *passes, const wg_table *rows,
                       const wg_batch_point *point);

/* A text that is the same for passes whose steps have the same kernels, configurations and counts
 * of waves. */
typedef struct {
    char text[2 * sizeof(uint64_t) + 1];
} wg_signature;

wg_signature wg_sign_steps(const wg_steps *steps);

enum { WG_MAX_CONTRIBUTORS = 3 };

/* Layers of one shape that got slower together. */
typedef struct {
    size_t row; /* the first one's, after the cliff */
    size_t count;
    double rise_us; /* per item, summed over them */
    wg_cliff_cause cause;
    char text[WG_CLIFF_TEXT_SIZE];
} wg_cliff_contributor;

/* The layers behind a rise of `rise_us` per item, the largest part first. Returns how many; none
 * if memory ran out. */
size_t wg_find_contributors(const wg_steps *before, const wg_steps *after, double rise_us,
                            wg_cliff_contributor contributors[WG_MAX_CONTRIBUTORS]);

/* The kinds of step that take most of the time, as "conv 81%, pool 7%". */
const char *wg_format_shares(const wg_steps *steps, char text[WG_TEXT_SIZE]);

/* Every step of every pass, for people. */
void wg_print_layer_times(FILE *stream, const wg_table *layers);

#endif
