/* Hardware counters, from CUPTI's range profiler. */
#ifndef WG_COUNTERS_H
#define WG_COUNTERS_H

#include "warpgauge.h"

enum {
    WG_SECTORS_PER_REQUEST,
    WG_DRAM_BYTES,
    WG_L2_HIT_PCT,
    WG_BANK_CONFLICTS,
    WG_OCCUPANCY_PCT,
    WG_TENSOR_PCT,
    WG_COUNTERS
};

/* Their columns. */
extern const char *const wg_counter_names[WG_COUNTERS];

/* The work to count. The counters do not all fit in one pass, so it is replayed several times. */
typedef struct {
    int cuda_version, device;
    void *cuda_context;
    /* Each waits for the device to be idle before it returns, and false ends the collection. */
    bool (*prepare)(void *context); /* before each pass, and not counted */
    bool (*launch)(void *context);
    void *context;
} wg_counted_range;

/* A counter that the card lacks is NaN. A refusal leaves `values` alone, and says how to allow
 * counters if that is known. Either way the profiler is disabled again on return. */
bool wg_collect_counters(const wg_counted_range *range, double values[WG_COUNTERS], wg_reason *why);

#endif
