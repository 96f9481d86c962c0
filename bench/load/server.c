#include "bench/load/server.h"

#include "kernels/common/integers.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* After the last arrival the queue gets as long again to empty, within these bounds. */
static const double SHORTEST_DRAIN_US = 1e6, LONGEST_DRAIN_US = 10e6;

typedef struct {
    wg_request_batch batch;
    bool is_busy, has_failed;
} instance;

typedef struct {
    const wg_server_config *config;
    const wg_executor *executor;
    wg_server_stats *stats;
    wg_arrivals arrivals;
    wg_arrival next;
    wg_request_queue queue;
    instance instances[WG_MAX_INSTANCES];
    int instance_count, busy_count;
    double now_us, steady_us, cutoff_us, last_end_us;

    /* In a run that saturates: what was served by the end of the warm-up, and when. */
    int64_t cold_served;
    double cold_end_us;

    int window;
    wg_window_stats traffic;
    wg_histogram window_latency;
} server;

static bool is_fallback(const server *self, int index) {
    return index == self->config->instances;
}

static bool is_steady(const server *self, wg_arrival request) {
    return request.due_us >= self->steady_us;
}

/* ---- Arrivals ---- */

static void drop(server *self, wg_arrival request) {
    self->traffic.dropped++;
    self->stats->dropped += is_steady(self, request);
}

static void offer(server *self, wg_arrival request) {
    wg_server_stats *stats = self->stats;
    const int64_t depth = (int64_t)self->queue.count;
    self->traffic.offered++;
    self->traffic.max_depth = wg_max(self->traffic.max_depth, depth);
    if (is_steady(self, request)) {
        stats->offered++;
        stats->depth_sum += depth;
        stats->max_depth = wg_max(stats->max_depth, depth);
        stats->final_backlog = wg_max(depth - self->config->policy.batch, 0);
        wg_histogram_add(&stats->lateness, self->now_us - request.due_us);
    }
    if (!wg_request_queue_push(&self->queue, request)) {
        drop(self, request);
    }
}

static double next_due_us(const server *self) {
    const wg_server_config *config = self->config;
    return !config->saturates && self->next.due_us <= config->duration_us ? self->next.due_us
                                                                          : HUGE_VAL;
}

static void enqueue_arrivals(server *self) {
    const wg_server_config *config = self->config;
    while (next_due_us(self) <= self->now_us) {
        offer(self, self->next);
        self->next = wg_next_arrival(&self->arrivals);
    }
    while (config->saturates && self->now_us < self->cutoff_us &&
           self->queue.count < config->policy.queue) {
        offer(self, (wg_arrival){self->now_us, wg_next_arrival(&self->arrivals).items});
    }
}

/* ---- Instances ---- */

static wg_histogram *segment_of(const server *self, wg_arrival request) {
    const double share =
        (request.due_us - self->steady_us) / (self->config->duration_us - self->steady_us);
    return &self->stats->segments[(size_t)fmin(share * WG_SEGMENTS, WG_SEGMENTS - 1)];
}

static void record(server *self, int index, double ended_us) {
    const wg_request_batch *batch = &self->instances[index].batch;
    wg_server_stats *stats = self->stats;
    for (int i = 0; i < batch->count; i++) {
        const double latency_us = ended_us - batch->requests[i].due_us;
        const bool counts = is_steady(self, batch->requests[i]);
        wg_histogram_add(&self->window_latency, latency_us);
        wg_histogram_add(counts ? &stats->latency : &stats->warm_up, latency_us);
        if (counts) {
            wg_histogram_add(segment_of(self, batch->requests[i]), latency_us);
        }
        if (counts && is_fallback(self, index)) {
            wg_histogram_add(&stats->fallback, latency_us);
        }
    }
    if (is_steady(self, batch->requests[batch->count - 1])) {
        stats->batches++;
        stats->items += batch->items;
        stats->max_batch = wg_max(stats->max_batch, batch->items);
    }
    if (self->config->saturates && ended_us <= self->config->duration_us / WG_WARM_UP_PARTS) {
        self->cold_served += batch->count;
        self->cold_end_us = fmax(self->cold_end_us, ended_us);
    }
    self->traffic.served += batch->count;
    self->traffic.items += batch->items;
    self->traffic.batches++;
    self->traffic.device_items += is_fallback(self, index) ? 0 : batch->items;
    self->traffic.device_batches += !is_fallback(self, index);
    self->last_end_us = fmax(self->last_end_us, ended_us);
}

static void collect(server *self, int index) {
    const double fail_us = self->config->fail_us;
    instance *one = &self->instances[index];
    double ended_us = 0;
    const wg_instance_state state = self->executor->poll(self->executor->context, index, &ended_us);
    if (state == WG_INSTANCE_BUSY) {
        return;
    }
    one->is_busy = false;
    self->busy_count--;
    one->has_failed = state == WG_INSTANCE_FAILED ||
                      (fail_us > 0 && ended_us > fail_us && !is_fallback(self, index));
    if (one->has_failed) {
        self->stats->failed_instances++;
        wg_request_queue_requeue(&self->queue, &one->batch);
    } else {
        record(self, index, ended_us);
    }
}

static bool is_overloaded(const server *self) {
    bool all_failed = true;
    for (int i = 0; i < self->config->instances; i++) {
        all_failed &= self->instances[i].has_failed;
    }
    return all_failed || 2 * self->queue.count >= self->config->policy.queue;
}

/* From when this instance may take a batch. */
static double ready_us(const server *self, int index) {
    const instance *one = &self->instances[index];
    if (one->is_busy || one->has_failed || self->queue.count == 0) {
        return HUGE_VAL;
    }
    if (is_fallback(self, index)) {
        return is_overloaded(self) ? self->now_us : HUGE_VAL;
    }
    return wg_request_queue_ready_us(&self->queue);
}

static void dispatch(server *self, int index) {
    instance *one = &self->instances[index];
    wg_request_queue_pop_batch(
        &self->queue, is_fallback(self, index) ? 1 : self->config->policy.batch, &one->batch);
    one->is_busy = true;
    self->busy_count++;
    self->executor->start(self->executor->context, index, one->batch.items);
}

static void drop_queued(server *self) {
    while (self->queue.count > 0) {
        wg_request_batch lost;
        wg_request_queue_pop_batch(&self->queue, 1, &lost);
        drop(self, lost.requests[0]);
    }
}

/* ---- The loop ---- */

static double window_end_us(const server *self) {
    const wg_server_config *config = self->config;
    return self->window < config->windows
               ? config->duration_us * (self->window + 1) / config->windows
               : HUGE_VAL;
}

static void end_window(server *self) {
    self->traffic.p50_us = wg_percentile_us(&self->window_latency, 50);
    self->traffic.p99_us = wg_percentile_us(&self->window_latency, 99);
    self->config->window_ended(self->config->context, &self->traffic);
    self->traffic = (wg_window_stats){0};
    memset(&self->window_latency, 0, sizeof self->window_latency);
    self->window++;
}

/* Does all that is due, and returns when more will be, unless an instance ends first. */
static double step_server(server *self) {
    self->now_us = self->executor->now_us(self->executor->context);
    for (int i = 0; i < self->instance_count; i++) {
        if (self->instances[i].is_busy) {
            collect(self, i);
        }
    }
    enqueue_arrivals(self);
    if (self->now_us >= self->cutoff_us || self->stats->failed_instances == self->instance_count) {
        drop_queued(self);
    }
    for (int i = 0; i < self->instance_count; i++) {
        if (ready_us(self, i) <= self->now_us) {
            dispatch(self, i);
        }
    }
    while (window_end_us(self) <= self->now_us) {
        end_window(self);
    }
    double until_us = fmin(next_due_us(self), window_end_us(self));
    for (int i = 0; i < self->instance_count; i++) {
        until_us = fmin(until_us, ready_us(self, i));
    }
    return self->queue.count > 0 ? fmin(until_us, self->cutoff_us) : until_us;
}

bool wg_serve(const wg_server_config *config, const wg_executor *executor, wg_server_stats *stats) {
    const double duration_us = config->duration_us;
    const double drain_us = fmin(fmax(duration_us, SHORTEST_DRAIN_US), LONGEST_DRAIN_US);
    server *self = calloc(1, sizeof *self);
    if (!self || !wg_request_queue_open(&self->queue, config->policy)) {
        free(self);
        return false;
    }
    memset(stats, 0, sizeof *stats);
    self->config = config;
    self->executor = executor;
    self->stats = stats;
    self->arrivals = config->arrivals;
    self->next = wg_next_arrival(&self->arrivals);
    self->instance_count = config->instances + config->has_fallback;
    self->steady_us = config->saturates ? 0 : duration_us / WG_WARM_UP_PARTS;
    self->cutoff_us = duration_us + (config->saturates ? 0 : drain_us);
    for (double until_us = step_server(self); isfinite(until_us) || self->busy_count > 0;) {
        executor->wait_until(executor->context, until_us);
        until_us = step_server(self);
    }
    stats->offered_per_s = 1e6 * (double)stats->offered / (duration_us - self->steady_us);
    stats->served_per_s =
        1e6 * (double)(stats->latency.count - self->cold_served) /
        (fmax(self->last_end_us, duration_us) - fmax(self->steady_us, self->cold_end_us));
    wg_request_queue_close(&self->queue);
    free(self);
    return true;
}
