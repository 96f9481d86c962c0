/* Measures a case of the `model` family, in the worker. */
#ifndef WG_MODEL_MEASURING_H
#define WG_MODEL_MEASURING_H

#include "harness/measure/measure.h"

/* A result's `figures`. */
enum {
    WG_P95_US,
    WG_P99_US,
    WG_ITEMS_PER_S,
    WG_TOKENS_PER_S,
    WG_MEMORY_BYTES,
    WG_WEIGHT_BYTES,
    WG_KV_BYTES,
    WG_DEVICE_BYTES,
    WG_ITEM_JOULES,
    WG_MATMUL_US,
    WG_OPTIMISER_US,
    WG_STEPS,
    WG_FRAMEWORK_BYTES,
    WG_GRADIENT_BYTES,
    WG_MODEL_FIGURES
};

/* Their columns, ending with NULL. */
extern const char *const wg_model_figures[];

/* Measures the first case, and adds to the table of layers. */
wg_measure_function wg_measure_model;

/* The least of `count` values that this share of them do not exceed; NaN if they are too few. It
 * sorts them. */
double wg_percentile(double *values, size_t count, double share);

#endif
