/* What an instance runs: a network at batches of 1, 2, 4 and so on, with a stream of its own. */
#ifndef WG_LOAD_REPLICA_H
#define WG_LOAD_REPLICA_H

#include "bench/load/stream.h"
#include "bench/network/replay.h"

enum { WG_MAX_BUCKETS = 9, WG_DISTINCT_INPUTS = 2 };

typedef struct {
    wg_captured_pass net;
    /* Inputs alternate, so that a response left from the last batch does not pass. */
    uint64_t checksums[WG_DISTINCT_INPUTS];
    int input_index;
} wg_bucket;

/* Start from zeros, and do not move it. */
typedef struct {
    wg_stream stream;
    wg_bucket buckets[WG_MAX_BUCKETS];
    int bucket_count;
    char *request, *response; /* on the host */
    int64_t wrong_batches;
} wg_replica;

/* `spec.batch` is the largest. Free it afterwards, whatever this returns. */
wg_status wg_build_replica(const wg_network *network, wg_pass_spec spec, wg_planner *planner,
                           wg_replica *replica, wg_reason *why);
void wg_free_replica(wg_replica *replica);

/* A wg_batch_runner's `run`: copies a batch in, runs it, copies the response out and checks it. A
 * batch is padded to the next batch-size bucket, or taken in pieces if it is above the last. */
bool wg_run_replica(void *replica, int items);

/* The least that the device must do for this traffic. */
wg_work wg_useful_work(const wg_replica *replica, const wg_window_stats *traffic);

#endif
