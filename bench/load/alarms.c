#include "bench/load/alarms.h"

#include "harness/base/words.h"
#include "harness/device/telemetry.h"
#include "harness/measure/stats.h"

#include <math.h>
#include <string.h>

enum { QUARTERS = 4 };
/* NVML's slowdown, thermal, hardware thermal and power brake. */
enum { HARMFUL_THROTTLE = 0x08 | 0x20 | 0x40 | 0x80 };

static const double MIN_DRIFT = 1.05;
static const double MIB = 1 << 20, MIN_LEAK_BYTES = 1 << 20;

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
        const int64_t mask = windows[i].usage.throttle;
        if (mask >= 0) {
            alarms.throttle = alarms.throttle < 0 ? mask : alarms.throttle | mask;
            alarms.is_throttled |= (mask & HARMFUL_THROTTLE) != 0;
        }
    }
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

static const char *separator(const char *note) {
    return note[0] ? "; " : "";
}

int wg_describe_alarms(const wg_alarms *alarms, char *note, size_t size) {
    if (alarms->drifts) {
        wg_append(note, size, "%sdrift: the median latency rose by %.0f%%", separator(note),
                  alarms->drift_pct.median);
    }
    if (alarms->is_throttled) {
        char reasons[WG_NAME_SIZE];
        wg_name_throttle(alarms->throttle & HARMFUL_THROTTLE, reasons);
        wg_append(note, size, "%sthrottling: %s", separator(note), reasons);
    }
    if (alarms->host_leak_bytes > 0) {
        wg_append(note, size, "%sleak: host memory grew by %.1f MiB", separator(note),
                  alarms->host_leak_bytes / MIB);
    }
    if (alarms->device_leak_bytes > 0) {
        wg_append(note, size, "%sleak: the card's memory in use grew by %.1f MiB", separator(note),
                  alarms->device_leak_bytes / MIB);
    }
    return alarms->drifts + alarms->is_throttled + (alarms->host_leak_bytes > 0) +
           (alarms->device_leak_bytes > 0);
}
