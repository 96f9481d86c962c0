/* The open-loop server with dynamic batching. It is given its clock and the instances that run
 * batches (copies of the model, each with a stream), so the same code serves a network in real time
 * and a simulation in tests. */
#ifndef WG_LOAD_SERVER_H
#define WG_LOAD_SERVER_H

#include "bench/load/histogram.h"
#include "bench/load/queue.h"

enum { WG_WARM_UP_PARTS = 10 }; /* the first of this many parts of a run is its warm-up */

typedef enum { WG_INSTANCE_BUSY, WG_INSTANCE_DONE, WG_INSTANCE_FAILED } wg_instance_state;

/* Times count from the start of the run. */
typedef struct {
    double (*now_us)(void *context);
    /* Returns at that time, which may be infinite, or as soon as an instance has ended. */
    void (*wait_until)(void *context, double until_us);
    void (*start)(void *context, int instance, int items);
    /* Only for an instance that was started. An end is reported once, with its time. */
    wg_instance_state (*poll)(void *context, int instance, double *ended_us);
    void *context;
} wg_executor;

/* What happened in one slice of the run's time. */
typedef struct {
    int64_t offered, served, dropped, items, batches;
    int64_t device_items, device_batches; /* those that did not fall back */
    int64_t max_depth;
    double p50_us, p99_us;
} wg_window_stats;

typedef struct {
    wg_batching_policy policy;
    wg_arrivals arrivals;
    double duration_us;
    int instances;
    /* One more instance, which takes a request at a time while the queue is half full or the others
     * have failed. */
    bool has_fallback;
    double
        fail_us; /* fault injection: unless 0, batches that end later fail, with their instances */
    bool saturates; /* requests come whenever the queue has room, to find the capacity */

    int windows; /* may be 0 */
    void (*window_ended)(void *context, const wg_window_stats *traffic);
    void *context;
} wg_server_config;

/* Of the requests that were due after the warm-up. Each was served or dropped. */
typedef struct {
    wg_histogram latency;               /* from when a request was due */
    wg_histogram fallback;              /* the same, of those that the fallback served */
    wg_histogram lateness;              /* of the generator */
    wg_histogram warm_up;               /* the latency of the earlier requests */
    wg_histogram segments[WG_SEGMENTS]; /* `latency`, by when the requests were due */
    int64_t offered, dropped, batches, items, max_batch;
    int64_t depth_sum, max_depth; /* as arrivals found the queue */
    int64_t final_backlog;        /* the last one found this many more than a batch */
    double offered_per_s, served_per_s;
    int failed_instances;
} wg_server_stats;

/* False if memory ran out. */
bool wg_serve(const wg_server_config *config, const wg_executor *executor, wg_server_stats *stats);

#endif
