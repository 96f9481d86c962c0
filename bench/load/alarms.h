/* What a run's windows say of drift, throttling and leaks. */
#ifndef WG_LOAD_ALARMS_H
#define WG_LOAD_ALARMS_H

#include "bench/load/server.h"
#include "harness/measure/measure.h"

enum { WG_MIN_WINDOWS = 40, WG_MAX_WINDOWS = 4000 };

/* NaN where unknown. */
typedef struct {
    double sm_mhz, celsius, watts, util_pct, host_bytes, device_bytes;
    int64_t throttle; /* NVML's mask; -1 where unknown */
} wg_resource_usage;

typedef struct {
    wg_window_stats traffic;
    wg_resource_usage usage;
} wg_monitor_window;

typedef struct {
    wg_estimate drift_pct; /* of the median latency, from the first quarter to the latest */
    bool drifts;
    double host_leak_bytes, device_leak_bytes; /* 0 for no leak */
    double leak_pct;   /* the larger, as a share of what was in use at first */
    int64_t throttle;  /* every reason that was seen */
    bool is_throttled; /* for more than the power limit */
} wg_alarms;

/* The median of a member, given by its offset, over windows [first, end). */
wg_estimate wg_window_median(const wg_monitor_window *windows, int first, int end, size_t member);

/* From the first `count` of a run's `total` windows. Leaks are judged only at the end. */
wg_alarms wg_find_alarms(const wg_monitor_window *windows, int count, int total);

/* Appends them in words, and returns how many there are. */
int wg_describe_alarms(const wg_alarms *alarms, char *note, size_t size);

#endif
