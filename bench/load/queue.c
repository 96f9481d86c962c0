#include "bench/load/queue.h"

#include <math.h>
#include <stdlib.h>

bool wg_request_queue_open(wg_request_queue *queue, wg_batching_policy policy) {
    const size_t capacity = policy.queue + (size_t)WG_MAX_INSTANCES * WG_MAX_ITEMS;
    *queue =
        (wg_request_queue){policy, malloc(capacity * sizeof(wg_arrival)), .capacity = capacity};
    /* Pages that were first touched as the ring turned would look like a leak. */
    for (size_t i = 0; queue->ring && i < capacity; i++) {
        queue->ring[i] = (wg_arrival){.items = 1};
    }
    return queue->ring != NULL;
}

void wg_request_queue_close(wg_request_queue *queue) {
    free(queue->ring);
    queue->ring = NULL;
}

bool wg_request_queue_push(wg_request_queue *queue, wg_arrival request) {
    if (queue->count >= queue->policy.queue) {
        return false;
    }
    queue->ring[(queue->head + queue->count++) % queue->capacity] = request;
    queue->items += request.items;
    return true;
}

double wg_request_queue_ready_us(const wg_request_queue *queue) {
    const wg_batching_policy *policy = &queue->policy;
    if (queue->count == 0) {
        return HUGE_VAL;
    }
    /* A full queue can gain nothing by waiting. */
    const bool is_full = queue->items >= policy->batch || queue->count >= policy->queue;
    return queue->ring[queue->head].due_us + (is_full ? 0 : policy->wait_us);
}

void wg_request_queue_pop_batch(wg_request_queue *queue, int max_items, wg_request_batch *batch) {
    batch->count = batch->items = 0;
    do {
        batch->requests[batch->count++] = queue->ring[queue->head];
        batch->items += queue->ring[queue->head].items;
        queue->head = (queue->head + 1) % queue->capacity;
        queue->count--;
    } while (queue->count > 0 && batch->items + queue->ring[queue->head].items <= max_items);
    queue->items -= batch->items;
}

void wg_request_queue_requeue(wg_request_queue *queue, const wg_request_batch *batch) {
    for (int i = batch->count; i-- > 0;) {
        queue->head = (queue->head + queue->capacity - 1) % queue->capacity;
        queue->ring[queue->head] = batch->requests[i];
        queue->count++;
    }
    queue->items += batch->items;
}
