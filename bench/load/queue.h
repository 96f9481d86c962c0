/* The bounded queue of requests, and the rule by which they leave it in batches. */
#ifndef WG_LOAD_QUEUE_H
#define WG_LOAD_QUEUE_H

#include "bench/load/arrivals.h"

enum { WG_MAX_INSTANCES = 17 }; /* that run batches: 16 streams and the fallback */

typedef struct {
    int batch;      /* the most items; a request that is larger goes alone */
    double wait_us; /* the longest that the oldest request waits for a fuller batch */
    size_t queue;   /* the most requests that may wait */
} wg_batching_policy;

typedef struct {
    wg_batching_policy policy;
    wg_arrival *ring;
    size_t capacity, head, count;
    int64_t items;
} wg_request_queue;

typedef struct {
    wg_arrival requests[WG_MAX_ITEMS];
    int count, items;
} wg_request_batch;

/* False if memory ran out. */
bool wg_request_queue_open(wg_request_queue *queue, wg_batching_policy policy);
void wg_request_queue_close(wg_request_queue *queue);

/* False if the queue is full. */
bool wg_request_queue_push(wg_request_queue *queue, wg_arrival request);
/* From when a batch may leave; infinity while the queue is empty. */
double wg_request_queue_ready_us(const wg_request_queue *queue);
/* The oldest request, and those after it that fit in `max_items`. The queue must not be empty. */
void wg_request_queue_pop_batch(wg_request_queue *queue, int max_items, wg_request_batch *batch);
/* Puts a batch that was lost back at the front, even past the bound. */
void wg_request_queue_requeue(wg_request_queue *queue, const wg_request_batch *batch);

#endif
