/* The transfer family: copies, launches, streams, loaders and several cards. */
#ifndef WG_TRANSFER_H
#define WG_TRANSFER_H

#include "harness/plan/benchmark.h"

typedef enum {
    WG_TEST_COPY,
    WG_TEST_LAUNCH,
    WG_TEST_PROTOCOL,
    WG_TEST_PIPELINE,
    WG_TEST_CONCURRENT,
    WG_TEST_LOADER,
    WG_TEST_PEER,
    WG_TEST_PARALLEL,
    WG_TEST_ALLREDUCE,
    WG_TEST_COUNT
} wg_test;

enum { WG_TO_DEVICE, WG_TO_HOST, WG_BIDIRECTIONAL };
enum { WG_PINNED, WG_PAGEABLE };
enum { WG_MAX_STREAMS = 16, WG_MAX_WORKERS = 256, WG_MAX_GPUS = 16, WG_CHUNKS = 16 };

/* A case. The members are the axes, in order. */
typedef struct {
    int64_t test, bytes, direction, memory, work_us, streams, workers, gpus, source, target;
} wg_transfer;

/* The variants, in the order of the family's table. */
typedef enum {
    WG_BY_GRAPH_COLD,
    WG_BY_GRAPH_HOT,
    WG_BY_EVENTS,
    WG_BY_BARE_LOOP,
    WG_BY_FLUSHED,
    WG_BY_HOST_CLOCK,
    WG_BY_EVENTS_CUPTI,
    WG_BY_GRAPH_CUPTI,
    WG_BY_PLAIN,
    WG_BY_SYNCHRONISED,
    WG_BY_GRAPH,
    WG_BY_CHUNKS,
    WG_BY_STREAMS,
    WG_BY_THREADS,
    WG_BY_MEMCPY_PEER,
    WG_BY_REPLICAS,
    WG_BY_NCCL,
    WG_TRANSFER_VARIANT_COUNT
} wg_transfer_variant;

/* A result's `figures`. */
enum {
    WG_SPEEDUP,
    WG_SPEEDUP_LO,
    WG_SPEEDUP_HI,
    WG_HOST_US,
    WG_GAP_US,
    WG_IDLE_PCT,
    WG_OVERLAP_PCT,
    WG_ITEMS_PER_S,
    WG_CORES,
    WG_FIGURE_COUNT
};

extern const wg_family wg_transfer_family;
extern const char *const wg_memory_kinds[];

wg_transfer wg_transfer_of(const wg_case *point);
wg_transfer_variant wg_transfer_variant_of(const wg_variant *variant);
bool wg_variant_suits_test(wg_transfer_variant variant, wg_test test);
/* The bytes that one operation moves. */
double wg_transfer_bytes(const wg_transfer *spec);

/* A variant's `library`. */
bool wg_nccl_library(wg_library *library);

/* The whole of warpgauge-transfer. Returns a wg_exit. */
int wg_transfer_main(int argc, char **argv);

#endif
