#include "bench/load/figures.h"

#include "harness/device/peaks.h"
#include "harness/device/telemetry.h"

#include <math.h>

wg_result wg_blank_load_result(void) {
    wg_result result = wg_blank_result(WG_OK, "");
    for (size_t i = 0; i < WG_LOAD_FIGURES; i++) {
        result.figures[i] = (double)NAN;
    }
    return result;
}

double wg_count_ratio(int64_t part, int64_t whole) {
    return whole > 0 ? (double)part / (double)whole : (double)NAN;
}

void wg_report_estimate(wg_estimate estimate, size_t figure, size_t low, wg_result *result) {
    result->figures[figure] = estimate.median;
    result->figures[low] = estimate.low;
    result->figures[low + 1] = estimate.high;
}

void wg_report_times(const wg_histogram *times, wg_result *result) {
    double *figures = result->figures;
    result->time_us.median = wg_percentile_us(times, 50);
    result->samples = times->count;
    figures[WG_MEAN_US] = wg_mean_us(times);
    figures[WG_P95_US] = wg_percentile_us(times, 95);
    figures[WG_P99_US] = wg_percentile_us(times, 99);
    figures[WG_P999_US] = wg_percentile_us(times, 99.9);
    figures[WG_WORST_US] = wg_worst_us(times);
}

void wg_report_server_stats(const wg_server_stats *stats, wg_result *result) {
    double *figures = result->figures;
    wg_report_times(&stats->latency, result);
    wg_report_estimate(wg_p99_us(&stats->latency, stats->segments), WG_P99_US, WG_P99_US_LO,
                       result);
    figures[WG_WARM_UP_US] = wg_percentile_us(&stats->warm_up, 50);
    figures[WG_OFFERED_PER_S] = stats->offered_per_s;
    figures[WG_SERVED_PER_S] = stats->served_per_s;
    /* The capacity was measured on one short sample of requests, so a higher served rate replaces
     * it. */
    if (stats->served_per_s > figures[WG_CAPACITY_PER_S]) {
        figures[WG_CAPACITY_PER_S] = stats->served_per_s;
    }
    figures[WG_DROPPED] = (double)stats->dropped;
    figures[WG_MEAN_DEPTH] = wg_count_ratio(stats->depth_sum, stats->offered);
    figures[WG_MAX_DEPTH] = (double)stats->max_depth;
    figures[WG_MEAN_BATCH] = wg_count_ratio(stats->items, stats->batches);
    figures[WG_MAX_BATCH] = (double)stats->max_batch;
    figures[WG_LATE_US] = wg_percentile_us(&stats->lateness, 99);
    figures[WG_FALLBACK_PCT] = 100 * wg_count_ratio(stats->fallback.count, stats->latency.count);
    figures[WG_FALLBACK_US] = wg_percentile_us(&stats->fallback, 50);
}

static wg_estimate steady(const wg_monitor *monitor, size_t member) {
    return wg_window_median(monitor->windows, monitor->total / WG_WARM_UP_PARTS, monitor->count,
                            member);
}

void wg_report_monitor(const wg_monitor *monitor, bool is_soak, wg_result *result) {
    const wg_alarms alarms = wg_find_alarms(monitor->windows, monitor->count, monitor->total);
    /* Requests that queue together are not independent, so the interval is the windows'. */
    const wg_estimate latency = steady(monitor, offsetof(wg_monitor_window, traffic.p50_us));
    if (isfinite(latency.low)) {
        result->time_us.low = fmin(latency.low, result->time_us.median);
        result->time_us.high = fmax(latency.high, result->time_us.median);
    }
    result->sm_mhz = steady(monitor, offsetof(wg_monitor_window, usage.sm_mhz)).median;
    result->watts = steady(monitor, offsetof(wg_monitor_window, usage.watts)).median;
    wg_name_throttle(alarms.throttle, result->throttle);
    wg_report_estimate(steady(monitor, offsetof(wg_monitor_window, usage.util_pct)), WG_UTIL_PCT,
                       WG_UTIL_PCT_LO, result);
    wg_report_estimate(alarms.drift_pct, WG_DRIFT_PCT, WG_DRIFT_PCT_LO, result);
    if (is_soak) {
        result->figures[WG_LEAK_PCT] = alarms.leak_pct;
        result->figures[WG_ALARMS] = wg_describe_alarms(&alarms, result->note, sizeof result->note);
    }
}

void wg_report_work(const wg_device *device, const wg_work *work, double time_us,
                    wg_result *result) {
    result->tflops = work->flops > 0 ? work->flops / time_us / 1e6 : (double)NAN;
    result->gbps = work->flops == 0 && work->bytes > 0 ? work->bytes / time_us / 1e3 : (double)NAN;
    result->figures[WG_ROOF_PCT] = 100 * wg_roofline(device, work).time_us / time_us;
}
