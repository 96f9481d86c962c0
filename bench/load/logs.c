#include "bench/load/logs.h"

#include "bench/load/figures.h"
#include "bench/load/ramp.h"
#include "harness/device/peaks.h"
#include "harness/device/telemetry.h"
#include "harness/run/rows.h"

static wg_side_table windows = {"load-log.csv", .after_key = "end_s"};
static wg_side_table steps = {"load-ramp.csv", .after_key = "samples"};

wg_side_table *const wg_load_side_tables[] = {&windows, &steps, NULL};

static void begin_row(const wg_job *job, wg_cells *row) {
    row->count = 0;
    wg_put_axes(row, &wg_load_family, job->point);
    wg_put_text(row, "variant", job->variant->name);
}

void wg_log_step(const wg_job *job, const wg_server_stats *stats, bool is_first) {
    wg_result step = wg_blank_load_result();
    wg_cells row;
    wg_report_server_stats(stats, &step);
    begin_row(job, &row);
    wg_put_integer(&row, "samples", step.samples);
    wg_put_real(&row, "p50_us", step.time_us.median, WG_MEASURED_DIGITS);
    for (size_t i = 0; i <= WG_LATE_US; i++) {
        wg_put_real(&row, wg_load_figures[i], step.figures[i], WG_MEASURED_DIGITS);
    }
    wg_put_integer(&row, "is_met", wg_meets_slo(stats, (double)wg_load_case_of(job->point).slo_us));
    wg_add_to_side_table(&steps, &row, is_first);
}

static const char *phase_of(const wg_monitor *monitor) {
    if (monitor->count <= monitor->total / WG_WARM_UP_PARTS) {
        return "warm-up";
    }
    return wg_find_alarms(monitor->windows, monitor->count, monitor->total).drifts ? "decay"
                                                                                   : "steady";
}

void wg_log_window(const wg_job *job, const wg_monitor *monitor, const wg_work *work) {
    const wg_load_case spec = wg_load_case_of(job->point);
    const wg_window_stats *traffic = &monitor->windows[monitor->count - 1].traffic;
    const wg_resource_usage *usage = &monitor->windows[monitor->count - 1].usage;
    const double window_us = wg_duration_us(&spec) / monitor->total;
    const double floor_us = wg_roofline(&monitor->stream.backend->device, work).time_us;
    char throttle[WG_NAME_SIZE];
    wg_cells row;
    wg_name_throttle(usage->throttle, throttle);
    begin_row(job, &row);
    wg_put_real(&row, "end_s", monitor->count * window_us / 1e6, WG_MEASURED_DIGITS);
    wg_put_text(&row, "phase", phase_of(monitor));
    wg_put_integer(&row, "offered", traffic->offered);
    wg_put_integer(&row, "served", traffic->served);
    wg_put_integer(&row, "dropped", traffic->dropped);
    wg_put_real(&row, "p50_us", traffic->p50_us, WG_MEASURED_DIGITS);
    wg_put_real(&row, "p99_us", traffic->p99_us, WG_MEASURED_DIGITS);
    wg_put_integer(&row, "most_depth", traffic->max_depth);
    wg_put_real(&row, "mean_batch", wg_count_ratio(traffic->items, traffic->batches),
                WG_MEASURED_DIGITS);
    wg_put_real(&row, "sm_mhz", usage->sm_mhz, WG_MEASURED_DIGITS);
    wg_put_real(&row, "celsius", usage->celsius, WG_MEASURED_DIGITS);
    wg_put_real(&row, "watts", usage->watts, WG_MEASURED_DIGITS);
    wg_put_text(&row, "throttle", throttle);
    wg_put_real(&row, "util_pct", usage->util_pct, WG_MEASURED_DIGITS);
    wg_put_real(&row, "roof_pct", 100 * floor_us / window_us, WG_MEASURED_DIGITS);
    wg_put_real(&row, "host_bytes", usage->host_bytes, WG_EXACT_DIGITS);
    wg_put_real(&row, "device_bytes", usage->device_bytes, WG_EXACT_DIGITS);
    wg_add_to_side_table(&windows, &row, monitor->count == 1);
}
