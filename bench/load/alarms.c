#include "bench/load/alarms.h"

#include "harness/base/number.h"
#include "harness/base/words.h"
#include "harness/device/telemetry.h"
#include "harness/measure/stats.h"

#include <math.h>
#include <string.h>

enum { QUARTERS = 4 };
enum {
    HARMFUL_THROTTLE = WG_THROTTLE_HW_SLOWDOWN | WG_THROTTLE_SW_THERMAL | WG_THROTTLE_HW_THERMAL |
                       WG_THROTTLE_POWER_BRAKE
};

static const double MIN_DRIFT = 1.05;
static const double MIN_LEAK_BYTES = WG_MIB;

wg_estimate wg_window_median(const wg_monitor_window *windows, int first, int end, size_t member) {
    double values[WG_MAX_WINDOWS];
    size_t count = 0;
    for (int i = first; i < end; i++) {
        memcpy(&values[count++], (const char *)&windows[i] + member, sizeof *values);
    }
    return wg_median(values, count);
}

/* Memory leaks if it grows in every quarter. A pool that grows once does not. Raises `max_pct` to
 * the leak's share. */
static double leak_bytes(const wg_monitor_window *windows, int first, int quarter, size_t member,
                         double *max_pct) {
    double levels[QUARTERS];
    for (int i = 0; i < QUARTERS; i++) {
        const int start = first + i * quarter;
        levels[i] = wg_window_median(windows, start, start + quarter, member).median;
    }
    const double growth = levels[QUARTERS - 1] - levels[0];
    bool is_leak = growth >= MIN_LEAK_BYTES;
    for (int i = 1; i < QUARTERS; i++) {
        is_leak = is_leak && levels[i] - levels[i - 1] >= growth / 10;
    }
    *max_pct = fmax(*max_pct, is_leak ? 100 * growth / levels[0] : 0);
    return is_leak ? growth : 0;
}

wg_alarms wg_find_alarms(const wg_monitor_window *windows, int count, int total) {
    const int first = total / WG_WARM_UP_PARTS, quarter = (total - first) / QUARTERS;
    wg_alarms alarms = {.drift_pct = {(double)NAN, (double)NAN, (double)NAN}, .throttle = -1};
    for (int i = first; i < count; i++) {
        alarms.throttle = wg_merge_throttle(alarms.throttle, windows[i].usage.throttle);
    }
    alarms.is_throttled = alarms.throttle > 0 && (alarms.throttle & HARMFUL_THROTTLE) != 0;
    if (count >= first + 2 * quarter) {
        const size_t latency = offsetof(wg_monitor_window, traffic.p50_us);
        const wg_estimate early = wg_window_median(windows, first, first + quarter, latency);
        const wg_estimate late = wg_window_median(windows, count - quarter, count, latency);
        const wg_estimate growth = wg_quotient(late, early);
        alarms.drift_pct = (wg_estimate){100 * (growth.median - 1), 100 * (growth.low - 1),
                                         100 * (growth.high - 1)};
        alarms.drifts = late.low > MIN_DRIFT * early.high;
    }
    if (count == total) {
        alarms.host_leak_bytes =
            leak_bytes(windows, first, quarter, offsetof(wg_monitor_window, usage.host_bytes),
                       &alarms.leak_pct);
        alarms.device_leak_bytes =
            leak_bytes(windows, first, quarter, offsetof(wg_monitor_window, usage.device_bytes),
                       &alarms.leak_pct);
    }
    return alarms;
}

int wg_describe_alarms(const wg_alarms *alarms, char *note, size_t size) {
    if (alarms->drifts) {
        wg_append_item(note, size, "; ", "drift: the median latency rose by %.0f%%",
                       alarms->drift_pct.median);
    }
    if (alarms->is_throttled) {
        char reasons[WG_NAME_SIZE];
        wg_name_throttle(alarms->throttle & HARMFUL_THROTTLE, reasons);
        wg_append_item(note, size, "; ", "throttling: %s", reasons);
    }
    if (alarms->host_leak_bytes > 0) {
        wg_append_item(note, size, "; ", "leak: host memory grew by %.1f MiB",
                       alarms->host_leak_bytes / WG_MIB);
    }
    if (alarms->device_leak_bytes > 0) {
        wg_append_item(note, size, "; ", "leak: the card's memory in use grew by %.1f MiB",
                       alarms->device_leak_bytes / WG_MIB);
    }
    return alarms->drifts + alarms->is_throttled + (alarms->host_leak_bytes > 0) +
           (alarms->device_leak_bytes > 0);
}
