/* The axes and the variants. Each test takes a few of each. */
#include "bench/transfer/transfer.h"

#include <inttypes.h>

#define BIT(n) (1U << (n))
#define MAX_BYTES (INT64_C(64) << 30)

enum { TEST, BYTES, DIRECTION, MEMORY, WORK_US, STREAMS, WORKERS, GPUS, SOURCE, TARGET };
enum { VECTOR_BYTES = 16, MAX_WORK_US = 100000, LAST_CARD = 1023 };

static const char *const TEST_NAMES[] = {"copy",   "launch", "protocol", "pipeline",  "concurrent",
                                         "loader", "peer",   "parallel", "allreduce", NULL};
static const char *const DIRECTIONS[] = {"h2d", "d2h", "both", NULL};
const char *const wg_memory_kinds[] = {"pinned", "pageable", NULL};

static const wg_axis AXES[] = {
    [TEST] = {"test", "what is measured", .choices = TEST_NAMES},
    [BYTES] = {"bytes",
               "the size of a copy or an array (copy, protocol, pipeline, peer, allreduce)",
               .max = MAX_BYTES},
    [DIRECTION] = {"direction", "to the device, to the host, or both at once (copy)",
                   .choices = DIRECTIONS},
    [MEMORY] = {"memory", "the host's side (copy, pipeline)", .choices = wg_memory_kinds},
    [WORK_US] = {"work_us", "how long each kernel spins (launch, concurrent)", .max = MAX_WORK_US},
    [STREAMS] = {"streams", "that share the work (pipeline, concurrent)", .min = 1,
                 .max = WG_MAX_STREAMS, .initial = 1},
    [WORKERS] = {"workers", "threads that prepare batches (loader), or replicas (parallel)",
                 .min = 1, .max = WG_MAX_WORKERS, .initial = 1},
    [GPUS] = {"gpus", "cards, counting on from --device (parallel, allreduce)", .min = 1,
              .max = WG_MAX_GPUS, .initial = 1},
    [SOURCE] = {"source", "the CUDA index of the card that is read (peer)", .max = LAST_CARD},
    [TARGET] = {"target", "and of the one that is written (peer)", .max = LAST_CARD},
};

static const struct {
    unsigned axes, variants;
    int64_t unit; /* that `bytes` is a multiple of */
} TESTS[WG_TEST_COUNT] = {
    [WG_TEST_COPY] = {BIT(BYTES) | BIT(DIRECTION) | BIT(MEMORY),
                      BIT(WG_BY_EVENTS) | BIT(WG_BY_BARE_LOOP), sizeof(uint64_t)},
    [WG_TEST_LAUNCH] = {BIT(WORK_US), BIT(WG_BY_PLAIN) | BIT(WG_BY_SYNCHRONISED) | BIT(WG_BY_GRAPH),
                        0},
    [WG_TEST_PROTOCOL] = {BIT(BYTES),
                          BIT(WG_BY_GRAPH_COLD) | BIT(WG_BY_GRAPH_HOT) | BIT(WG_BY_EVENTS) |
                              BIT(WG_BY_FLUSHED) | BIT(WG_BY_HOST_CLOCK) | BIT(WG_BY_EVENTS_CUPTI) |
                              BIT(WG_BY_GRAPH_CUPTI),
                          VECTOR_BYTES},
    [WG_TEST_PIPELINE] = {BIT(BYTES) | BIT(MEMORY) | BIT(STREAMS), BIT(WG_BY_CHUNKS),
                          (int64_t)VECTOR_BYTES *WG_CHUNKS},
    [WG_TEST_CONCURRENT] = {BIT(WORK_US) | BIT(STREAMS), BIT(WG_BY_STREAMS), 0},
    [WG_TEST_LOADER] = {BIT(WORKERS), BIT(WG_BY_THREADS), 0},
    [WG_TEST_PEER] = {BIT(BYTES) | BIT(SOURCE) | BIT(TARGET), BIT(WG_BY_MEMCPY_PEER),
                      sizeof(uint64_t)},
    [WG_TEST_PARALLEL] = {BIT(WORKERS) | BIT(GPUS), BIT(WG_BY_REPLICAS), 0},
    [WG_TEST_ALLREDUCE] = {BIT(BYTES) | BIT(GPUS), BIT(WG_BY_NCCL), sizeof(float)},
};

#define VARIANT(variant, text, help)                                                               \
    [variant] = &(const wg_variant) {                                                              \
        .name = (text), .summary = (help), .is_default = true                                      \
    }

static const wg_variant *const VARIANTS[WG_TRANSFER_VARIANT_COUNT] = {
    VARIANT(WG_BY_GRAPH_COLD, "graph-cold",
            "protocol: a graph over rotating buffers, as in every family"),
    VARIANT(WG_BY_GRAPH_HOT, "graph-hot", "protocol: a graph over the same buffers"),
    VARIANT(WG_BY_EVENTS, "events",
            "copy: events around a run of copies; protocol: around one launch"),
    VARIANT(WG_BY_BARE_LOOP, "bare",
            "copy: the host's clock around a bare loop of cudaMemcpyAsync"),
    VARIANT(WG_BY_FLUSHED, "flushed", "protocol: events around one launch, after a memset of L2"),
    VARIANT(WG_BY_HOST_CLOCK, "host-clock",
            "protocol: the host's clock around a launch and a wait"),
    VARIANT(WG_BY_EVENTS_CUPTI, "events-cupti", "protocol: events, with CUPTI tracing kernels"),
    VARIANT(WG_BY_GRAPH_CUPTI, "graph-cupti", "protocol: graph-cold, with CUPTI tracing kernels"),
    VARIANT(WG_BY_PLAIN, "plain", "launch: one after another on a stream"),
    VARIANT(WG_BY_SYNCHRONISED, "synchronised", "launch: with a wait after each"),
    VARIANT(WG_BY_GRAPH, "graph", "launch: all in one graph"),
    VARIANT(WG_BY_CHUNKS, "chunked",
            "pipeline: 16 chunks, each copied in, worked on and copied out"),
    VARIANT(WG_BY_STREAMS, "streams",
            "concurrent: one-thread kernels sent round-robin to the streams"),
    VARIANT(WG_BY_THREADS, "threads",
            "loader: each prepares a batch, copies it and launches a network"),
    VARIANT(WG_BY_MEMCPY_PEER, "memcpy-peer", "peer: cudaMemcpyPeerAsync"),
    VARIANT(WG_BY_REPLICAS, "replicas",
            "parallel: a network, a stream and a thread for each worker"),
    [WG_BY_NCCL] =
        &(const wg_variant){
            .name = "nccl",
            .summary = "allreduce: a sum of fp32 gradients",
            .origin = WG_VENDOR,
            .is_default = true,
#if WG_CUDA
            .library = wg_nccl_library,
#endif
        },
};

wg_transfer wg_transfer_of(const wg_case *point) {
    const int64_t *value = point->value;
    return (wg_transfer){value[TEST],    value[BYTES],   value[DIRECTION], value[MEMORY],
                         value[WORK_US], value[STREAMS], value[WORKERS],   value[GPUS],
                         value[SOURCE],  value[TARGET]};
}

wg_transfer_variant wg_transfer_variant_of(const wg_variant *variant) {
    wg_transfer_variant index = 0;
    while (index < WG_TRANSFER_VARIANT_COUNT && VARIANTS[index] != variant) {
        index++;
    }
    return index;
}

bool wg_variant_suits_test(wg_transfer_variant variant, wg_test test) {
    return TESTS[test].variants & BIT(variant);
}

double wg_transfer_bytes(const wg_transfer *spec) {
    const bool moves_twice = spec->test == WG_TEST_PROTOCOL || spec->test == WG_TEST_PIPELINE ||
                             spec->direction == WG_BIDIRECTIONAL;
    return (moves_twice ? 2 : 1) * (double)spec->bytes;
}

static bool describe(const wg_case *point, void *problem, wg_work *work, wg_reason *why) {
    const wg_transfer spec = wg_transfer_of(point);
    const char *test = TEST_NAMES[spec.test];
    const int64_t unit = TESTS[spec.test].unit;
    for (unsigned axis = BYTES; axis < WG_COUNT(AXES); axis++) {
        if (!(TESTS[spec.test].axes & BIT(axis)) && point->value[axis] != AXES[axis].initial) {
            return wg_refuse(why, "the test %s does not use %s; see --test", test, AXES[axis].name);
        }
    }
    if (unit > 0 && spec.bytes == 0 && spec.test != WG_TEST_PROTOCOL) {
        return wg_refuse(why, "the test %s needs a size: give --bytes", test);
    }
    if (unit > 0 && spec.bytes % unit != 0) {
        return wg_refuse(why, "the test %s needs bytes to be a multiple of %" PRId64, test, unit);
    }
    if (spec.test == WG_TEST_PARALLEL && spec.gpus > spec.workers) {
        return wg_refuse(why, "%" PRId64 " gpus need at least as many workers", spec.gpus);
    }
    *(wg_transfer *)problem = spec;
    work->bytes = wg_transfer_bytes(&spec);
    return true;
}

static const wg_synonym SYNONYMS[] = {
    {"num_gpus,gpu_count", .axes = "gpus"},
    {"num_workers", .axes = "workers"},
    {"num_streams", .axes = "streams"},
};

const wg_family wg_transfer_family = {
    .name = "transfer",
    .summary = "copies, launches, timing protocols, streams, loader threads and several cards",
    .axes = AXES,
    .axis_count = WG_COUNT(AXES),
    .problem_size = sizeof(wg_transfer),
    .describe = describe,
    .variants = VARIANTS,
    .variant_count = WG_COUNT(VARIANTS),
    .synonyms = SYNONYMS,
    .synonym_count = WG_COUNT(SYNONYMS),
};
