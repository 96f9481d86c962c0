#include "bench/load/server.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* After the last arrival the queue gets as long again to empty, within these bounds. */
static const double SHORTEST_DRAIN_US = 1e6, LONGEST_DRAIN_US = 10e6;

typedef struct {
    wg_bundle bundle;
    bool is_busy, has_failed;
} lane;

typedef struct {
    const wg_service *service;
    const wg_machinery *machinery;
    wg_ledger *ledger;
    wg_arrivals arrivals;
    wg_arrival next;
    wg_backlog backlog;
    lane lanes[WG_MOST_LANES];
    int lane_count, busy_count;
    double now_us, steady_us, cutoff_us, last_end_us;

    /* In a run that saturates: what was served by the end of the warm-up, and when. */
    int64_t cold_served;
    double cold_end_us;

    int window;
    wg_traffic traffic;
    wg_histogram window_latency;
} server;

static int64_t larger(int64_t a, int64_t b) {
    return a > b ? a : b;
}

static bool is_fallback(const server *self, int index) {
    return index == self->service->lanes;
}

static bool is_steady(const server *self, wg_arrival request) {
    return request.due_us >= self->steady_us;
}

/* ---- Arrivals ---- */

static void drop(server *self, wg_arrival request) {
    self->traffic.dropped++;
    self->ledger->dropped += is_steady(self, request);
}

static void offer(server *self, wg_arrival request) {
    wg_ledger *ledger = self->ledger;
    const int64_t depth = (int64_t)self->backlog.count;
    self->traffic.offered++;
    self->traffic.most_depth = larger(self->traffic.most_depth, depth);
    if (is_steady(self, request)) {
        ledger->offered++;
        ledger->depth_sum += depth;
        ledger->most_depth = larger(ledger->most_depth, depth);
        ledger->left_behind = larger(depth - self->service->policy.batch, 0);
        wg_histogram_add(&ledger->lateness, self->now_us - request.due_us);
    }
    if (!wg_backlog_add(&self->backlog, request)) {
        drop(self, request);
    }
}

static double next_due_us(const server *self) {
    const wg_service *service = self->service;
    return !service->saturates && self->next.due_us <= service->duration_us ? self->next.due_us
                                                                            : HUGE_VAL;
}

static void admit(server *self) {
    const wg_service *service = self->service;
    while (next_due_us(self) <= self->now_us) {
        offer(self, self->next);
        self->next = wg_next_arrival(&self->arrivals);
    }
    while (service->saturates && self->now_us < self->cutoff_us &&
           self->backlog.count < service->policy.queue) {
        offer(self, (wg_arrival){self->now_us, wg_next_arrival(&self->arrivals).items});
    }
}

/* ---- Lanes ---- */

static wg_histogram *stretch_of(const server *self, wg_arrival request) {
    const double share =
        (request.due_us - self->steady_us) / (self->service->duration_us - self->steady_us);
    return &self->ledger->stretches[(size_t)fmin(share * WG_STRETCHES, WG_STRETCHES - 1)];
}

static void record(server *self, int index, double ended_us) {
    const wg_bundle *bundle = &self->lanes[index].bundle;
    wg_ledger *ledger = self->ledger;
    for (int i = 0; i < bundle->count; i++) {
        const double latency_us = ended_us - bundle->requests[i].due_us;
        const bool counts = is_steady(self, bundle->requests[i]);
        wg_histogram_add(&self->window_latency, latency_us);
        wg_histogram_add(counts ? &ledger->latency : &ledger->warm_up, latency_us);
        if (counts) {
            wg_histogram_add(stretch_of(self, bundle->requests[i]), latency_us);
        }
        if (counts && is_fallback(self, index)) {
            wg_histogram_add(&ledger->fallback, latency_us);
        }
    }
    if (is_steady(self, bundle->requests[bundle->count - 1])) {
        ledger->batches++;
        ledger->items += bundle->items;
        ledger->most_batch = larger(ledger->most_batch, bundle->items);
    }
    if (self->service->saturates && ended_us <= self->service->duration_us / WG_WARM_UP_PARTS) {
        self->cold_served += bundle->count;
        self->cold_end_us = fmax(self->cold_end_us, ended_us);
    }
    self->traffic.served += bundle->count;
    self->traffic.items += bundle->items;
    self->traffic.batches++;
    self->traffic.device_items += is_fallback(self, index) ? 0 : bundle->items;
    self->traffic.device_batches += !is_fallback(self, index);
    self->last_end_us = fmax(self->last_end_us, ended_us);
}

static void collect(server *self, int index) {
    const double fail_us = self->service->fail_us;
    lane *one = &self->lanes[index];
    double ended_us = 0;
    const wg_lane_state state = self->machinery->poll(self->machinery->context, index, &ended_us);
    if (state == WG_LANE_BUSY) {
        return;
    }
    one->is_busy = false;
    self->busy_count--;
    one->has_failed =
        state == WG_LANE_FAILED || (fail_us > 0 && ended_us > fail_us && !is_fallback(self, index));
    if (one->has_failed) {
        self->ledger->failed_lanes++;
        wg_backlog_restore(&self->backlog, &one->bundle);
    } else {
        record(self, index, ended_us);
    }
}

static bool is_overwhelmed(const server *self) {
    bool all_failed = true;
    for (int i = 0; i < self->service->lanes; i++) {
        all_failed &= self->lanes[i].has_failed;
    }
    return all_failed || 2 * self->backlog.count >= self->service->policy.queue;
}

/* From when this lane may take a batch. */
static double ready_us(const server *self, int index) {
    const lane *one = &self->lanes[index];
    if (one->is_busy || one->has_failed || self->backlog.count == 0) {
        return HUGE_VAL;
    }
    if (is_fallback(self, index)) {
        return is_overwhelmed(self) ? self->now_us : HUGE_VAL;
    }
    return wg_backlog_ready_us(&self->backlog);
}

static void dispatch(server *self, int index) {
    lane *one = &self->lanes[index];
    wg_backlog_take(&self->backlog, is_fallback(self, index) ? 1 : self->service->policy.batch,
                    &one->bundle);
    one->is_busy = true;
    self->busy_count++;
    self->machinery->start(self->machinery->context, index, one->bundle.items);
}

static void abandon_backlog(server *self) {
    while (self->backlog.count > 0) {
        wg_bundle lost;
        wg_backlog_take(&self->backlog, 1, &lost);
        drop(self, lost.requests[0]);
    }
}

/* ---- The loop ---- */

static double window_end_us(const server *self) {
    const wg_service *service = self->service;
    return self->window < service->windows
               ? service->duration_us * (self->window + 1) / service->windows
               : HUGE_VAL;
}

static void end_window(server *self) {
    self->traffic.p50_us = wg_percentile_us(&self->window_latency, 50);
    self->traffic.p99_us = wg_percentile_us(&self->window_latency, 99);
    self->service->window_ended(self->service->context, &self->traffic);
    self->traffic = (wg_traffic){0};
    memset(&self->window_latency, 0, sizeof self->window_latency);
    self->window++;
}

/* Does all that is due, and returns when more will be, unless a lane ends first. */
static double take_turn(server *self) {
    self->now_us = self->machinery->now_us(self->machinery->context);
    for (int i = 0; i < self->lane_count; i++) {
        if (self->lanes[i].is_busy) {
            collect(self, i);
        }
    }
    admit(self);
    if (self->now_us >= self->cutoff_us || self->ledger->failed_lanes == self->lane_count) {
        abandon_backlog(self);
    }
    for (int i = 0; i < self->lane_count; i++) {
        if (ready_us(self, i) <= self->now_us) {
            dispatch(self, i);
        }
    }
    while (window_end_us(self) <= self->now_us) {
        end_window(self);
    }
    double until_us = fmin(next_due_us(self), window_end_us(self));
    for (int i = 0; i < self->lane_count; i++) {
        until_us = fmin(until_us, ready_us(self, i));
    }
    return self->backlog.count > 0 ? fmin(until_us, self->cutoff_us) : until_us;
}

bool wg_serve(const wg_service *service, const wg_machinery *machinery, wg_ledger *ledger) {
    const double duration_us = service->duration_us;
    const double drain_us = fmin(fmax(duration_us, SHORTEST_DRAIN_US), LONGEST_DRAIN_US);
    server *self = calloc(1, sizeof *self);
    if (!self || !wg_backlog_open(&self->backlog, service->policy)) {
        free(self);
        return false;
    }
    memset(ledger, 0, sizeof *ledger);
    self->service = service;
    self->machinery = machinery;
    self->ledger = ledger;
    self->arrivals = service->arrivals;
    self->next = wg_next_arrival(&self->arrivals);
    self->lane_count = service->lanes + service->has_fallback;
    self->steady_us = service->saturates ? 0 : duration_us / WG_WARM_UP_PARTS;
    self->cutoff_us = duration_us + (service->saturates ? 0 : drain_us);
    for (double until_us = take_turn(self); isfinite(until_us) || self->busy_count > 0;) {
        machinery->rest(machinery->context, until_us);
        until_us = take_turn(self);
    }
    ledger->offered_per_s = 1e6 * (double)ledger->offered / (duration_us - self->steady_us);
    ledger->served_per_s =
        1e6 * (double)(ledger->latency.count - self->cold_served) /
        (fmax(self->last_end_us, duration_us) - fmax(self->steady_us, self->cold_end_us));
    wg_backlog_close(&self->backlog);
    free(self);
    return true;
}
