/* Allocates and frees at random, and then finds the largest block that can still be allocated. */
#ifndef WG_LOAD_CHURN_H
#define WG_LOAD_CHURN_H

#include "bench/load/histogram.h"
#include "harness/device/ops.h"

typedef struct {
    wg_histogram times; /* of freeing one block and allocating another */
    size_t largest_before;
    /* With every other block still held. */
    size_t held_bytes, free_bytes, largest_bytes;
} wg_fragmentation;

/* Start `found` from zeros. Every block is freed. */
void wg_churn_memory(wg_backend *backend, double duration_us, uint64_t seed,
                     wg_fragmentation *found);

#endif
