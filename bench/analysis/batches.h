/* Choosing a network's batch, as pure functions of a series whose memory has been estimated.
 * docs/model.md states the rules. */
#ifndef WG_BATCHES_H
#define WG_BATCHES_H

#include "bench/analysis/batch_memory.h"

/* Zeros mean no limit, but for the device's memory. */
typedef struct {
    double max_latency_us, max_memory_bytes;
    int64_t global_batch; /* a step's items must divide it */
    wg_memory_options memory;
} wg_limits;

/* The least batch with 90% of the best rate. */
const wg_batch_point *wg_find_knee(const wg_batch_series *series);

/* With the gradients that it keeps if it takes several steps to make up the global batch. */
double wg_needed_bytes(const wg_batch_point *point, const wg_limits *limits);
/* The time of the global batch in steps of this point's, with one update of the weights. */
double wg_global_step_us(const wg_batch_point *point, int64_t global_batch);

/* Each is NULL where no measured batch qualifies. */
typedef struct {
    /* The highest rate within the limits; of those within half a percent of it, the least batch. */
    const wg_batch_point *best;
    const wg_batch_point *runner_up;
    /* The largest batch within the latency and 90% of the memory, rounded down to a multiple of 8.
     */
    const wg_batch_point *rounded;
} wg_finalists;

wg_finalists wg_choose_finalists(const wg_batch_series *series, const wg_limits *limits);

typedef enum {
    WG_UNCONFIRMED,       /* not all of these limits' finalists were measured in sustained mode */
    WG_CONFIRMED,         /* they were, and the batch is the best of them there */
    WG_TOO_SLOW_SUSTAINED /* the best breaks the latency there; the batch allows for that slowdown
                           */
} wg_confirmation;

typedef struct {
    const wg_batch_point *batch; /* of the series, within every limit; or NULL */
    wg_confirmation confirmation;
    wg_finalists finalists;
} wg_recommendation;

/* `sustained` is the same series in sustained mode, or NULL. */
wg_recommendation wg_recommend_batch(const wg_batch_series *series,
                                     const wg_batch_series *sustained, const wg_limits *limits);

#endif
