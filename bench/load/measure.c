/* One row: builds the instances and the tenant, runs the test, and frees them. */
#include "bench/load/churn.h"
#include "bench/load/figures.h"
#include "bench/load/logs.h"
#include "bench/load/ramp.h"
#include "bench/load/tenant.h"
#include "bench/load/tenant_process.h"
#include "bench/load/workers.h"
#include "bench/network/planner_context.h"
#include "harness/base/number.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static const double LONGEST_CALIBRATION_US = 1e6;
/* An NVML query can delay a launch. Where windows are shorter than this, a query in each would
 * delay enough requests to set P99. */
static const double SHORT_WINDOW_US = 250e3;
enum { SKIPPED_SHORT_WINDOWS = 3 };

typedef struct {
    const wg_job *job;
    wg_load_case spec;
    wg_backend *backend, *host; /* the latter for the fallback, or NULL */
    uint64_t seed;
    const wg_observer *observer;
    wg_result *result;
    wg_reason why;

    wg_network network;
    wg_replica replicas[WG_MAX_INSTANCES];
    wg_batch_runner runners[WG_MAX_INSTANCES];
    wg_server_config config;
    wg_tenant tenant;
    wg_monitor monitor;
    wg_server_stats stats;
    wg_ramp_result ramp_result;
    int steps; /* of the ramp, so far */
    wg_fragmentation fragmentation;
} load_row;

/* ---- Building ---- */

static wg_planner *planner_for(const load_row *self, wg_backend *backend) {
    static wg_planner_context contexts[2];
    return wg_bind_planner(&contexts[backend == self->host], backend, self->observer, self->seed);
}

static wg_server_config server_config_for(const wg_load_case *spec, uint64_t seed) {
    return (wg_server_config){
        .policy = {(int)spec->batch, (double)spec->wait_us, (size_t)spec->queue},
        .arrivals = {wg_recording_of(spec), (double)spec->rate, (double)spec->extreme_pct / 100,
                     (int)spec->extreme_items, .seed = seed},
        .duration_us = wg_duration_us(spec),
        .instances = (int)spec->streams,
        .has_fallback = spec->fallback != 0,
        .fail_us = 1e3 * (double)spec->fail_ms};
}

static int64_t largest_batch(const wg_load_case *spec) {
    const wg_recording *recording = wg_recording_of(spec);
    const int64_t drawn = spec->extreme_pct > 0 ? spec->extreme_items : 1;
    const int64_t request = recording ? recording->max_items : drawn;
    return request > spec->batch ? request : spec->batch;
}

static wg_status build_instance(load_row *self, int instance, wg_backend *backend,
                                wg_pass_spec pass) {
    self->runners[instance] = (wg_batch_runner){wg_run_replica, &self->replicas[instance]};
    return wg_build_replica(&self->network, pass, planner_for(self, backend),
                            &self->replicas[instance], &self->why);
}

static wg_status build_fallback(load_row *self) {
    static wg_backend *host;
    if (!host && wg_backend_open(WG_HOST_DEVICE, &host, &self->why) != WG_OPENED) {
        return WG_FAILED;
    }
    self->host = host;
    return build_instance(self, self->config.instances, host,
                          (wg_pass_spec){.batch = 1, .type = WG_FP32});
}

static wg_status build_instances(load_row *self) {
    const wg_load_case *spec = &self->spec;
    const wg_pass_spec pass = {largest_batch(spec), (wg_dtype)spec->dtype, .tune = self->job->tune};
    wg_status status = wg_network_of(spec, &self->network, &self->why) ? WG_OK : WG_FAILED;
    self->config = server_config_for(spec, self->seed);
    for (int instance = 0; status == WG_OK && instance < self->config.instances; instance++) {
        status = build_instance(self, instance, self->backend, pass);
    }
    return status == WG_OK && spec->fallback ? build_fallback(self) : status;
}

/* ---- Serving ---- */

/* The cases of one server share a capacity, so that they are offered the same rate. */
static bool find_capacity(load_row *self) {
    static wg_load_case measured;
    static double capacity_per_s;
    wg_load_case server = self->spec;
    server.test = server.tenant = server.fallback = server.fail_ms = server.slo_us = 0;
    server.load_pct = server.duration_ms = server.queue = server.wait_us = 0;
    if (memcmp(&server, &measured, sizeof server) != 0) {
        wg_server_config saturation = server_config_for(&server, self->seed);
        saturation.policy.queue = (size_t)WG_MAX_INSTANCES * WG_MAX_ITEMS;
        saturation.duration_us = fmin(self->config.duration_us, LONGEST_CALIBRATION_US);
        saturation.arrivals.per_s = 1;
        saturation.saturates = true;
        if (!wg_serve_live(&saturation, self->runners, &self->stats, &self->why)) {
            return false;
        }
        if (self->stats.latency.count == 0 || self->stats.failed_instances > 0) {
            return wg_refuse(&self->why, "the capacity could not be measured; raise duration_ms");
        }
        measured = server;
        capacity_per_s = self->stats.served_per_s;
    }
    self->result->figures[WG_CAPACITY_PER_S] = capacity_per_s;
    self->config.arrivals.per_s = capacity_per_s * (double)self->spec.load_pct / 100;
    return true;
}

static void log_window(void *context, const wg_monitor *monitor) {
    const load_row *self = context;
    const wg_work work =
        wg_useful_work(self->replicas, &monitor->windows[monitor->count - 1].traffic);
    wg_log_window(self->job, monitor, &work);
}

static bool start_monitor(load_row *self) {
    const double duration_us = wg_duration_us(&self->spec);
    const bool serves = self->spec.test != WG_UTIL;
    self->monitor.total = wg_windows_in(duration_us);
    self->monitor.log = serves ? log_window : NULL;
    if (serves && duration_us / self->monitor.total < SHORT_WINDOW_US) {
        self->monitor.skipped_windows = SKIPPED_SHORT_WINDOWS;
    }
    self->monitor.context = self;
    return wg_start_monitor(&self->monitor, self->backend, &self->why);
}

static void report_useful_work(load_row *self) {
    const wg_monitor *monitor = &self->monitor;
    const int first = monitor->total / WG_WARM_UP_PARTS;
    wg_window_stats sum = {0};
    for (int i = first; i < monitor->count; i++) {
        sum.device_items += monitor->windows[i].traffic.device_items;
        sum.device_batches += monitor->windows[i].traffic.device_batches;
    }
    const wg_work work = wg_useful_work(self->replicas, &sum);
    wg_report_work(&self->backend->device, &work,
                   self->config.duration_us * (monitor->count - first) / monitor->total,
                   self->result);
}

static bool serve(load_row *self) {
    const double slo_us = (double)self->spec.slo_us;
    wg_result *result = self->result;
    if (!start_monitor(self)) {
        return false;
    }
    self->config.windows = self->monitor.total;
    self->config.window_ended = wg_end_window;
    self->config.context = &self->monitor;
    const bool has_served = wg_serve_live(&self->config, self->runners, &self->stats, &self->why);
    wg_stop_monitor(&self->monitor);
    wg_report_server_stats(&self->stats, result);
    wg_report_monitor(&self->monitor, self->spec.test == WG_SOAK, result);
    report_useful_work(self);
    if (slo_us > 0 && wg_meets_slo(&self->stats, slo_us)) {
        result->figures[WG_SLO_PER_S] = self->stats.served_per_s;
    } else if (slo_us > 0) {
        wg_append_note(result, "the SLO is missed");
    }
    return has_served;
}

static bool run_ramp_step(void *context, double per_s, wg_server_stats *stats) {
    load_row *self = context;
    self->config.arrivals.per_s = per_s;
    if (!wg_serve_live(&self->config, self->runners, stats, &self->why)) {
        return false;
    }
    wg_log_step(self->job, stats, self->steps++ == 0);
    return stats->failed_instances == 0 || wg_refuse(&self->why, "a stream failed");
}

static bool run_ramp(load_row *self) {
    wg_result *result = self->result;
    const wg_ramp ramp = {result->figures[WG_CAPACITY_PER_S], (double)self->spec.slo_us,
                          run_ramp_step, self};
    if (!wg_run_ramp(&ramp, &self->ramp_result)) {
        return false;
    }
    wg_report_server_stats(&self->ramp_result.best, result);
    wg_report_estimate(self->ramp_result.knee_per_s, WG_KNEE_PER_S, WG_KNEE_PER_S_LO, result);
    result->figures[WG_CAPACITY_PER_S] = self->ramp_result.capacity_per_s;
    result->figures[WG_SLO_PER_S] = self->ramp_result.best_per_s;
    if (isnan(self->ramp_result.best_per_s)) {
        wg_append_note(result, "no rate met the SLO, and these figures are the last step's");
    }
    return true;
}

static wg_status check_responses(load_row *self) {
    int64_t wrong = 0;
    for (size_t i = 0; i < WG_MAX_INSTANCES; i++) {
        wrong += self->replicas[i].wrong_batches;
    }
    if (wrong > 0) {
        wg_refuse(&self->why, "%" PRId64 " batches gave a different result than when run alone",
                  wrong);
        return WG_WRONG;
    }
    if (self->result->samples == 0) {
        wg_refuse(&self->why, "no request was served after the warm-up: %.0f were dropped",
                  self->result->figures[WG_DROPPED]);
        return WG_SKIPPED;
    }
    return WG_OK;
}

/* ---- The tests ---- */

static wg_status start_tenant(load_row *self) {
    if (self->spec.tenant == WG_PROCESS_TENANT) {
        return wg_start_tenant_process(self->result->config, &self->why);
    }
    const wg_status status =
        wg_build_tenant((wg_tenant_kind)self->spec.tenant, planner_for(self, self->backend),
                        &self->tenant, &self->why);
    /* Planning is over, and any fault from here on is blamed on this row. */
    self->observer->working_on(self->observer->context, 0);
    memcpy(self->result->config, self->tenant.name, WG_NAME_SIZE);
    return status != WG_OK || wg_start_tenant(&self->tenant, &self->why) ? status : WG_FAILED;
}

static wg_status test_server(load_row *self) {
    const wg_load_case *spec = &self->spec;
    wg_status status = build_instances(self);
    if (status == WG_OK && spec->rate == 0 && !wg_recording_of(spec) && !find_capacity(self)) {
        return WG_FAILED;
    }
    status = status == WG_OK ? start_tenant(self) : status;
    if (status != WG_OK) {
        return status;
    }
    const bool has_served = (spec->test == WG_RAMP ? run_ramp : serve)(self);
    status = spec->tenant == WG_PROCESS_TENANT ? wg_stop_tenant_process(&self->why) : WG_OK;
    return has_served && status == WG_OK ? check_responses(self) : WG_FAILED;
}

static wg_status test_utilisation(load_row *self) {
    const wg_tenant *tenant = &self->tenant;
    const wg_status status = start_tenant(self);
    if (status != WG_OK || !start_monitor(self)) {
        return status != WG_OK ? status : WG_FAILED;
    }
    /* A server with no arrivals drives the monitor's windows. */
    const wg_server_config idle = {.arrivals.recording = &(wg_recording){0},
                                   .duration_us = wg_duration_us(&self->spec),
                                   .windows = self->monitor.total,
                                   .window_ended = wg_end_window,
                                   .context = &self->monitor};
    const bool has_waited = wg_serve_live(&idle, self->runners, &self->stats, &self->why);
    wg_stop_monitor(&self->monitor);
    wg_stop_tenant(&self->tenant);
    wg_report_times(&tenant->times, self->result);
    wg_report_monitor(&self->monitor, false, self->result);
    wg_report_work(&self->backend->device, &tenant->work, wg_mean_us(&tenant->times), self->result);
    if (tenant->kind == WG_ONE_BLOCK_TENANT && !wg_on_host(self->backend)) {
        self->result->figures[WG_ROOF_PCT] = 100.0 / self->backend->device.sm_count;
        wg_append_note(self->result, "roof_pct is the most that one block can reach: a whole SM");
    }
    return has_waited ? WG_OK : WG_FAILED;
}

static wg_status test_churn(load_row *self) {
    const wg_fragmentation *found = &self->fragmentation;
    wg_result *result = self->result;
    if (wg_on_host(self->backend)) {
        wg_refuse(&self->why, "the host overcommits memory, so this needs a card");
        return WG_SKIPPED;
    }
    wg_churn_memory(self->backend, wg_duration_us(&self->spec), self->seed, &self->fragmentation);
    wg_report_times(&found->times, result);
    result->figures[WG_FREE_BYTES] = (double)found->free_bytes;
    result->figures[WG_LARGEST_BYTES] = (double)found->largest_bytes;
    snprintf(result->note, sizeof result->note,
             "with %.0f MiB held, the largest block is %.0f of the %.0f MiB free; at first it was "
             "%.0f MiB",
             (double)found->held_bytes / WG_MIB, (double)found->largest_bytes / WG_MIB,
             (double)found->free_bytes / WG_MIB, (double)found->largest_before / WG_MIB);
    return WG_OK;
}

static void free_row(load_row *self) {
    wg_free_tenant(&self->tenant);
    for (size_t i = 0; i < WG_MAX_INSTANCES; i++) {
        wg_free_replica(&self->replicas[i]);
    }
    wg_network_free(&self->network);
    /* Memory that was kept for the next row would count as that row's. */
    if (!self->backend->broken) {
        wg_arena_close(self->backend);
    }
    if (self->host) {
        wg_arena_close(self->host);
    }
}

/* A card that really fails leaves no timed row, but the note keeps what the fallback did. */
static void report_fault(const load_row *self, const wg_backend *faulty) {
    const wg_histogram *fallback = &self->stats.fallback;
    *self->result = wg_blank_result(WG_FAILED, faulty->fault.text);
    if (fallback->count > 0) {
        wg_append(self->result->note, sizeof self->result->note,
                  "; the CPU served %" PRId64 " requests in a median of %.0f us, and %" PRId64
                  " were dropped",
                  fallback->count, wg_percentile_us(fallback, 50), self->stats.dropped);
    }
}

size_t wg_measure_load(wg_session *session, const wg_job *jobs, size_t count, wg_result *results) {
    static wg_status (*const tests[])(load_row *) = {[WG_SERVE] = test_server,
                                                     [WG_RAMP] = test_server,
                                                     [WG_SOAK] = test_server,
                                                     [WG_UTIL] = test_utilisation,
                                                     [WG_CHURN] = test_churn};
    load_row *self = calloc(1, sizeof *self);
    wg_backend *backend = session->backend;
    (void)count;
    if (!self) {
        return 0;
    }
    self->job = jobs;
    self->spec = wg_load_case_of(jobs->point);
    self->backend = backend;
    self->seed = session->settings->seed;
    self->observer = session->observer;
    self->result = results;
    *results = wg_blank_load_result();
    wg_set_current_job(session, 0);
    const wg_status status = tests[self->spec.test](self);
    free_row(self);
    const wg_backend *faulty = self->host && !backend->broken ? self->host : backend;
    if (faulty->broken) {
        report_fault(self, faulty);
    } else if (status != WG_OK) {
        *results = wg_blank_result(status, self->why.text);
    }
    free(self);
    return faulty->broken ? 0 : 1;
}
