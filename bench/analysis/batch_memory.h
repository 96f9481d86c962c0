/* The memory that advice holds against a limit: a row's `framework_bytes` and a CUDA context, or
 * else what the user has measured. docs/model.md states the rules. */
#ifndef WG_BATCH_MEMORY_H
#define WG_BATCH_MEMORY_H

#include "bench/analysis/batch_series.h"

enum {
    WG_MAX_CALIBRATIONS = 64,
    WG_CONTEXT_MIB = 800, /* with the code of cuBLAS, cuDNN and the framework */
    /* In fp16, no built-in network's `framework_bytes` is over this many times its `memory_bytes`.
     */
    WG_ASSUMED_MULTIPLE = 6
};

/* What the user's process holds at one batch of one network. */
typedef struct {
    wg_span text;     /* as it was typed */
    wg_span selector; /* words for wg_row_matches, each ending with ':' */
    int64_t batch;
    double bytes;
} wg_calibration;

typedef struct {
    wg_calibration calibrations[WG_MAX_CALIBRATIONS];
    size_t calibration_count;
    /* Works out `framework_bytes` and `gradient_bytes` for a row that lacks them, if it knows the
     * row's network. May be NULL. */
    bool (*recompute)(const wg_table *rows, size_t row, double *bytes, double *gradient_bytes);
} wg_memory_options;

/* Adds those of a list such as "16:5G,32:9G" or "bert-base:fp16:32:9G", which must outlive them. */
bool wg_parse_calibrations(const char *text, wg_memory_options *options, wg_reason *why);
/* Refuses unless each calibration belongs to just one network, type and pass among the rows, and
 * each of those has one, or two that grow with the batch. The rows need only have the axes. */
bool wg_check_calibrations(const wg_table *rows, const wg_memory_options *options, wg_reason *why);

typedef enum {
    WG_MEMORY_ESTIMATED,
    WG_MEMORY_ASSUMED, /* a multiple of `memory_bytes` */
    WG_MEMORY_CALIBRATED,
    WG_MEMORY_MEASURED /* in the user's own step */
} wg_memory_source;

/* Whether warpgauge.sweep timed this row, on the user's own step. */
bool wg_is_users_step(const wg_table *rows, size_t row);

/* Sets the bytes of the series' points; NaN where a row says nothing of memory. */
wg_memory_source wg_estimate_memory(const wg_table *rows, wg_batch_series *series,
                                    const wg_memory_options *options);

#endif
