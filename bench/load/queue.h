/* The bounded queue of requests, and the rule by which they leave it in batches. */
#ifndef WG_LOAD_QUEUE_H
#define WG_LOAD_QUEUE_H

#include "bench/load/arrivals.h"

enum { WG_MOST_LANES = 17 }; /* that run batches: 16 streams and the fallback */

typedef struct {
    int batch;      /* the most items; a request that is larger goes alone */
    double wait_us; /* the longest that the oldest request waits for company */
    size_t queue;   /* the most requests that may wait */
} wg_policy;

typedef struct {
    wg_policy policy;
    wg_arrival *ring;
    size_t capacity, head, count;
    int64_t items;
} wg_backlog;

typedef struct {
    wg_arrival requests[WG_MOST_ITEMS];
    int count, items;
} wg_bundle;

/* False if memory ran out. */
bool wg_backlog_open(wg_backlog *backlog, wg_policy policy);
void wg_backlog_close(wg_backlog *backlog);

/* False if the queue is full. */
bool wg_backlog_add(wg_backlog *backlog, wg_arrival request);
/* From when a batch may leave; infinity while the queue is empty. */
double wg_backlog_ready_us(const wg_backlog *backlog);
/* The oldest request, and those after it that fit in `most_items`. The queue must not be empty. */
void wg_backlog_take(wg_backlog *backlog, int most_items, wg_bundle *bundle);
/* Puts a batch that was lost back at the front, even past the bound. */
void wg_backlog_restore(wg_backlog *backlog, const wg_bundle *bundle);

#endif
