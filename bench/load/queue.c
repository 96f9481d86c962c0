#include "bench/load/queue.h"

#include <math.h>
#include <stdlib.h>

bool wg_backlog_open(wg_backlog *backlog, wg_policy policy) {
    const size_t capacity = policy.queue + (size_t)WG_MOST_LANES * WG_MOST_ITEMS;
    *backlog = (wg_backlog){policy, malloc(capacity * sizeof(wg_arrival)), .capacity = capacity};
    /* Pages that were first touched as the ring turned would look like a leak. */
    for (size_t i = 0; backlog->ring && i < capacity; i++) {
        backlog->ring[i] = (wg_arrival){.items = 1};
    }
    return backlog->ring != NULL;
}

void wg_backlog_close(wg_backlog *backlog) {
    free(backlog->ring);
    backlog->ring = NULL;
}

bool wg_backlog_add(wg_backlog *backlog, wg_arrival request) {
    if (backlog->count >= backlog->policy.queue) {
        return false;
    }
    backlog->ring[(backlog->head + backlog->count++) % backlog->capacity] = request;
    backlog->items += request.items;
    return true;
}

double wg_backlog_ready_us(const wg_backlog *backlog) {
    const wg_policy *policy = &backlog->policy;
    if (backlog->count == 0) {
        return HUGE_VAL;
    }
    /* A full queue can gain nothing by waiting. */
    const bool is_full = backlog->items >= policy->batch || backlog->count >= policy->queue;
    return backlog->ring[backlog->head].due_us + (is_full ? 0 : policy->wait_us);
}

void wg_backlog_take(wg_backlog *backlog, int most_items, wg_bundle *bundle) {
    bundle->count = bundle->items = 0;
    do {
        bundle->requests[bundle->count++] = backlog->ring[backlog->head];
        bundle->items += backlog->ring[backlog->head].items;
        backlog->head = (backlog->head + 1) % backlog->capacity;
        backlog->count--;
    } while (backlog->count > 0 &&
             bundle->items + backlog->ring[backlog->head].items <= most_items);
    backlog->items -= bundle->items;
}

void wg_backlog_restore(wg_backlog *backlog, const wg_bundle *bundle) {
    for (int i = bundle->count; i-- > 0;) {
        backlog->head = (backlog->head + backlog->capacity - 1) % backlog->capacity;
        backlog->ring[backlog->head] = bundle->requests[i];
        backlog->count++;
    }
    backlog->items += bundle->items;
}
