/* One row: builds the lanes and the tenant, runs the test, and takes it all down. */
#include "bench/load/churn.h"
#include "bench/load/figures.h"
#include "bench/load/logs.h"
#include "bench/load/ramp.h"
#include "bench/load/tenant.h"
#include "bench/load/workers.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static const double LONGEST_CALIBRATION_US = 1e6;
/* Asking the driver can hold up a launch. Where windows are shorter than this, asking in each would
 * touch enough requests to set P99. */
static const double SHORT_WINDOW_US = 250e3;
enum { UNSENSED_SHORT_WINDOWS = 3 };
static const double MIB = 1 << 20;

/* It lasts as long as the worker, so that each step's kernel is verified once. */
typedef struct {
    wg_settings settings;
    wg_session session;
    wg_planner planner;
} workshop;

typedef struct {
    const wg_job *job;
    wg_load_case spec;
    wg_backend *backend, *host; /* the latter for the fallback, or NULL */
    uint64_t seed;
    const wg_observer *observer;
    wg_result *result;
    wg_reason why;

    wg_network network;
    wg_replica replicas[WG_MOST_LANES];
    wg_hand hands[WG_MOST_LANES];
    wg_service service;
    wg_tenant tenant;
    wg_watch watch;
    wg_ledger ledger;
    wg_climb climb;
    int steps; /* of the ramp, so far */
    wg_fragments fragments;
} trial;

/* ---- Building ---- */

static wg_planner *planner_for(const trial *self, wg_backend *backend) {
    static workshop workshops[2];
    workshop *shop = &workshops[backend == self->host];
    shop->settings = (wg_settings){.cache = WG_HOT, .warmup = -1, .seed = self->seed};
    shop->session = (wg_session){backend, &shop->settings, self->observer, .random = self->seed};
    shop->planner.session = &shop->session;
    return &shop->planner;
}

static wg_service service_for(const wg_load_case *spec, uint64_t seed) {
    return (wg_service){.policy = {(int)spec->batch, (double)spec->wait_us, (size_t)spec->queue},
                        .arrivals = {wg_recording_of(spec), (double)spec->rate,
                                     (double)spec->extreme_pct / 100, (int)spec->extreme_items,
                                     .seed = seed},
                        .duration_us = wg_duration_us(spec),
                        .lanes = (int)spec->streams,
                        .has_fallback = spec->fallback != 0,
                        .fail_us = 1e3 * (double)spec->fail_ms};
}

static int64_t largest_batch(const wg_load_case *spec) {
    const wg_recording *recording = wg_recording_of(spec);
    const int64_t drawn = spec->extreme_pct > 0 ? spec->extreme_items : 1;
    const int64_t request = recording ? recording->most_items : drawn;
    return request > spec->batch ? request : spec->batch;
}

static wg_status build_lane(trial *self, int lane, wg_backend *backend, wg_pass_spec pass) {
    self->hands[lane] = (wg_hand){wg_run_replica, &self->replicas[lane]};
    return wg_build_replica(&self->network, pass, planner_for(self, backend), &self->replicas[lane],
                            &self->why);
}

static wg_status build_fallback(trial *self) {
    static wg_backend *host;
    if (!host && wg_backend_open(WG_HOST_DEVICE, &host, &self->why) != WG_OPENED) {
        return WG_FAILED;
    }
    self->host = host;
    return build_lane(self, self->service.lanes, host, (wg_pass_spec){.batch = 1, .type = WG_FP32});
}

static wg_status build_lanes(trial *self) {
    const wg_load_case *spec = &self->spec;
    const wg_pass_spec pass = {largest_batch(spec), (wg_dtype)spec->dtype, .tune = self->job->tune};
    wg_status status = wg_network_of(spec, &self->network, &self->why) ? WG_OK : WG_FAILED;
    self->service = service_for(spec, self->seed);
    for (int lane = 0; status == WG_OK && lane < self->service.lanes; lane++) {
        status = build_lane(self, lane, self->backend, pass);
    }
    return status == WG_OK && spec->fallback ? build_fallback(self) : status;
}

/* ---- Serving ---- */

/* The cases of one server share a capacity, so that they are offered the same rate. */
static bool find_capacity(trial *self) {
    static wg_load_case measured;
    static double capacity_per_s;
    wg_load_case server = self->spec;
    server.test = server.tenant = server.fallback = server.fail_ms = server.slo_us = 0;
    server.load_pct = server.duration_ms = server.queue = server.wait_us = 0;
    if (memcmp(&server, &measured, sizeof server) != 0) {
        wg_service flood = service_for(&server, self->seed);
        flood.policy.queue = (size_t)WG_MOST_LANES * WG_MOST_ITEMS;
        flood.duration_us = fmin(self->service.duration_us, LONGEST_CALIBRATION_US);
        flood.arrivals.per_s = 1;
        flood.saturates = true;
        if (!wg_serve_live(&flood, self->hands, &self->ledger, &self->why)) {
            return false;
        }
        if (self->ledger.latency.count == 0 || self->ledger.failed_lanes > 0) {
            return wg_refuse(&self->why, "the capacity could not be measured; raise duration_ms");
        }
        measured = server;
        capacity_per_s = self->ledger.served_per_s;
    }
    self->result->figures[WG_CAPACITY_PER_S] = capacity_per_s;
    self->service.arrivals.per_s = capacity_per_s * (double)self->spec.load_pct / 100;
    return true;
}

static void log_window(void *context, const wg_watch *watch) {
    const trial *self = context;
    const wg_work work = wg_useful_work(self->replicas, &watch->windows[watch->count - 1].traffic);
    wg_log_window(self->job, watch, &work);
}

static bool start_watch(trial *self) {
    const double duration_us = wg_duration_us(&self->spec);
    const bool serves = self->spec.test != WG_UTIL;
    self->watch.total = wg_windows_in(duration_us);
    self->watch.log = serves ? log_window : NULL;
    if (serves && duration_us / self->watch.total < SHORT_WINDOW_US) {
        self->watch.unsensed = UNSENSED_SHORT_WINDOWS;
    }
    self->watch.context = self;
    return wg_start_watch(&self->watch, self->backend, &self->why);
}

static void report_useful_work(trial *self) {
    const wg_watch *watch = &self->watch;
    const int first = watch->total / WG_WARM_UP_PARTS;
    wg_traffic sum = {0};
    for (int i = first; i < watch->count; i++) {
        sum.device_items += watch->windows[i].traffic.device_items;
        sum.device_batches += watch->windows[i].traffic.device_batches;
    }
    const wg_work work = wg_useful_work(self->replicas, &sum);
    wg_report_work(&self->backend->device, &work,
                   self->service.duration_us * (watch->count - first) / watch->total, self->result);
}

static bool serve(trial *self) {
    const double slo_us = (double)self->spec.slo_us;
    wg_result *result = self->result;
    if (!start_watch(self)) {
        return false;
    }
    self->service.windows = self->watch.total;
    self->service.window_ended = wg_end_window;
    self->service.context = &self->watch;
    const bool has_served = wg_serve_live(&self->service, self->hands, &self->ledger, &self->why);
    wg_stop_watch(&self->watch);
    wg_report_ledger(&self->ledger, result);
    wg_report_watch(&self->watch, self->spec.test == WG_SOAK, result);
    report_useful_work(self);
    if (slo_us > 0 && wg_is_served_well(&self->ledger, slo_us)) {
        result->figures[WG_SLO_PER_S] = self->ledger.served_per_s;
    } else if (slo_us > 0) {
        wg_annotate(result, "the objective is missed");
    }
    return has_served;
}

static bool take_step(void *context, double per_s, wg_ledger *ledger) {
    trial *self = context;
    self->service.arrivals.per_s = per_s;
    if (!wg_serve_live(&self->service, self->hands, ledger, &self->why)) {
        return false;
    }
    wg_log_step(self->job, ledger, self->steps++ == 0);
    return ledger->failed_lanes == 0 || wg_refuse(&self->why, "a stream failed");
}

static bool climb(trial *self) {
    wg_result *result = self->result;
    const wg_ramp ramp = {result->figures[WG_CAPACITY_PER_S], (double)self->spec.slo_us, take_step,
                          self};
    if (!wg_climb_ramp(&ramp, &self->climb)) {
        return false;
    }
    wg_report_ledger(&self->climb.best, result);
    wg_report_estimate(self->climb.knee_per_s, WG_KNEE_PER_S, WG_KNEE_PER_S_LO, result);
    result->figures[WG_CAPACITY_PER_S] = self->climb.capacity_per_s;
    result->figures[WG_SLO_PER_S] = self->climb.best_per_s;
    if (isnan(self->climb.best_per_s)) {
        wg_annotate(result, "no rate met the objective, and these figures are the last step's");
    }
    return true;
}

static wg_status judge_answers(trial *self) {
    int64_t wrong = 0;
    for (size_t i = 0; i < WG_MOST_LANES; i++) {
        wrong += self->replicas[i].wrong_batches;
    }
    if (wrong > 0) {
        wg_refuse(&self->why, "%" PRId64 " batches did not give the answer that they give alone",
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

static wg_status start_tenant(trial *self) {
    const wg_status status =
        wg_build_tenant((wg_tenant_kind)self->spec.tenant, planner_for(self, self->backend),
                        &self->tenant, &self->why);
    /* Planning is over, and what goes wrong from here on is this row's doing. */
    self->observer->working_on(self->observer->context, 0);
    memcpy(self->result->config, self->tenant.name, WG_NAME_SIZE);
    return status != WG_OK || wg_start_tenant(&self->tenant, &self->why) ? status : WG_FAILED;
}

static wg_status test_server(trial *self) {
    const wg_load_case *spec = &self->spec;
    wg_status status = build_lanes(self);
    if (status == WG_OK && spec->rate == 0 && !wg_recording_of(spec) && !find_capacity(self)) {
        return WG_FAILED;
    }
    status = status == WG_OK ? start_tenant(self) : status;
    if (status != WG_OK) {
        return status;
    }
    return (spec->test == WG_RAMP ? climb : serve)(self) ? judge_answers(self) : WG_FAILED;
}

static wg_status test_utilisation(trial *self) {
    const wg_tenant *tenant = &self->tenant;
    const wg_status status = start_tenant(self);
    if (status != WG_OK || !start_watch(self)) {
        return status != WG_OK ? status : WG_FAILED;
    }
    /* A server that nobody asks for anything keeps the watch's time. */
    const wg_service idle = {.arrivals.recording = &(wg_recording){0},
                             .duration_us = wg_duration_us(&self->spec),
                             .windows = self->watch.total,
                             .window_ended = wg_end_window,
                             .context = &self->watch};
    const bool has_waited = wg_serve_live(&idle, self->hands, &self->ledger, &self->why);
    wg_stop_watch(&self->watch);
    wg_stop_tenant(&self->tenant);
    wg_report_times(&tenant->times, self->result);
    wg_report_watch(&self->watch, false, self->result);
    wg_report_work(&self->backend->device, &tenant->work, wg_mean_us(&tenant->times), self->result);
    if (tenant->kind == WG_ONE_BLOCK_TENANT && !wg_on_host(self->backend)) {
        self->result->figures[WG_ROOF_PCT] = 100.0 / self->backend->device.sm_count;
        wg_annotate(self->result, "roof_pct is the most that one block can reach: a whole SM");
    }
    return has_waited ? WG_OK : WG_FAILED;
}

static wg_status test_churn(trial *self) {
    const wg_fragments *found = &self->fragments;
    wg_result *result = self->result;
    if (wg_on_host(self->backend)) {
        wg_refuse(&self->why, "the host grants blocks that it does not have, so this needs a card");
        return WG_SKIPPED;
    }
    wg_churn_memory(self->backend, wg_duration_us(&self->spec), self->seed, &self->fragments);
    wg_report_times(&found->times, result);
    result->figures[WG_FREE_BYTES] = (double)found->free_bytes;
    result->figures[WG_LARGEST_BYTES] = (double)found->largest_bytes;
    snprintf(result->note, sizeof result->note,
             "with %.0f MiB held, the largest block is %.0f of the %.0f MiB free; at first it was "
             "%.0f MiB",
             (double)found->held_bytes / MIB, (double)found->largest_bytes / MIB,
             (double)found->free_bytes / MIB, (double)found->largest_before / MIB);
    return WG_OK;
}

static void take_down(trial *self) {
    wg_free_tenant(&self->tenant);
    for (size_t i = 0; i < WG_MOST_LANES; i++) {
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
static void report_fault(const trial *self, const wg_backend *culprit) {
    const wg_histogram *fallback = &self->ledger.fallback;
    *self->result = wg_blank_result(WG_FAILED, culprit->fault.text);
    if (fallback->count > 0) {
        wg_append(self->result->note, sizeof self->result->note,
                  "; the CPU served %" PRId64 " requests in a median of %.0f us, and %" PRId64
                  " were dropped",
                  fallback->count, wg_percentile_us(fallback, 50), self->ledger.dropped);
    }
}

size_t wg_measure_load(wg_session *session, const wg_job *jobs, size_t count, wg_result *results) {
    static wg_status (*const tests[])(trial *) = {[WG_SERVE] = test_server,
                                                  [WG_RAMP] = test_server,
                                                  [WG_SOAK] = test_server,
                                                  [WG_UTIL] = test_utilisation,
                                                  [WG_CHURN] = test_churn};
    trial *self = calloc(1, sizeof *self);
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
    *results = wg_fresh_result();
    wg_work_on(session, 0);
    const wg_status status = tests[self->spec.test](self);
    take_down(self);
    const wg_backend *culprit = self->host && !backend->broken ? self->host : backend;
    if (culprit->broken) {
        report_fault(self, culprit);
    } else if (status != WG_OK) {
        *results = wg_blank_result(status, self->why.text);
    }
    free(self);
    return culprit->broken ? 0 : 1;
}
