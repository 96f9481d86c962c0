/* What measuring needs of a back end. Work is ordered on one stream, and may still be in flight
 * when a call returns, unless the call returns a result.
 *
 * Errors are sticky: the first one sets `broken`, and the process cannot measure any more.
 */
#ifndef WG_OPS_H
#define WG_OPS_H

#include "harness/base/clock.h"
#include "harness/device/arena.h"
#include "harness/device/backend.h"
#include "harness/device/counters.h"
#include "harness/device/diagnosis.h"
#include "harness/device/pattern.h"
#include "harness/device/scan.h"

enum { WG_STAGING_BYTES = 16 << 20 };

/* A planned configuration of a variant. */
typedef struct {
    const wg_variant *variant;
    wg_task task;
    wg_plan plan;
} wg_operation;

/* Launches of one operation that rotate through the operand sets. */
typedef struct {
    const wg_operation *operation;
    const wg_region *operands; /* WG_MAX_OPERANDS of them, a copy for each set */
    void *workspace;
    int first_set, launches;
    void *graph; /* NULL: the variant is called for each launch */
} wg_launch_batch;

typedef enum {
    WG_REPLAYABLE,     /* as a graph, or on the host by calling again */
    WG_UNCAPTURABLE,   /* the batch still runs, launch by launch */
    WG_ESCAPED_CAPTURE /* the launches bypassed the capturing stream */
} wg_capture;

typedef struct {
    wg_launch_batch lead_in; /* untimed; may have no launches */
    wg_launch_batch timed;
    bool evict; /* flush the cache first */
} wg_burst;

typedef struct {
    double time_us;
    double sm_mhz; /* NaN where unknown */
} wg_burst_timing;

typedef struct {
    void (*close)(wg_backend *backend);
    void (*facts)(const wg_backend *backend, wg_fact_sink *sink, void *context);
    /* Waits for everything on the device, on any stream. */
    void (*wait)(wg_backend *backend);

    size_t (*free_bytes)(wg_backend *backend);
    void *(*allocate)(wg_backend *backend, size_t bytes); /* NULL if it does not fit */
    void (*release)(wg_backend *backend, void *memory);

    void (*set)(wg_backend *backend, void *to, int byte, size_t bytes);
    void (*copy)(wg_backend *backend, void *to, const void *from, size_t bytes);
    /* Copies from the staging buffer, which is free again on return. */
    void (*upload)(wg_backend *backend, void *to, size_t bytes);
    void (*fill)(wg_backend *backend, wg_array array, const void *table, uint64_t key);
    void (*gather)(wg_backend *backend, wg_array array, const int64_t *indices, size_t count,
                   void *out);
    wg_scan (*scan)(wg_backend *backend, wg_array array, wg_bad_values bad_values);
    /* Whether every byte of every copy equals `byte`. */
    bool (*is_filled)(wg_backend *backend, wg_region region, int byte);
    void (*write_pattern)(wg_backend *backend, wg_pattern pattern);
    wg_pattern_errors (*check_pattern)(wg_backend *backend, wg_pattern pattern);

    /* `kernels`, unless NULL, gets the names of what was launched, where the driver gives them. */
    wg_capture (*capture)(wg_backend *backend, wg_launch_batch *batch, char kernels[WG_TEXT_SIZE]);
    void (*discard)(wg_backend *backend, wg_launch_batch *batch);
    /* These return false if the variant refused to launch. */
    bool (*run)(wg_backend *backend, const wg_launch_batch *batch, wg_reason *why);
    bool (*profile)(wg_backend *backend, const wg_launch_batch *batch, const char *label,
                    wg_reason *why);
    bool (*start_burst)(wg_backend *backend, const wg_burst *burst, wg_reason *why);
    wg_burst_timing (*finish_burst)(wg_backend *backend);
    /* As wg_collect_counters. Each pass follows a flush of the cache, or else the batch itself.
     * NULL on the host. */
    bool (*count)(wg_backend *backend, const wg_launch_batch *batch, bool evict,
                  double values[WG_COUNTERS], wg_reason *why);

    /* NVML's mask of reasons for a lowered clock; -1 where unknown. */
    int64_t (*throttle)(wg_backend *backend);
    /* The card's energy counter; NaN where unknown. */
    double (*joules)(wg_backend *backend);
} wg_ops;

/* The first member of each back end's own structure. */
struct wg_backend {
    const wg_ops *ops;
    wg_device device;
    wg_arena arena;
    void *staging;  /* WG_STAGING_BYTES of host memory */
    bool omits_pdl; /* from the graphs that it captures */
    bool broken;
    wg_reason fault;
};

static inline bool wg_on_host(const wg_backend *backend) {
    return backend->device.capability == 0;
}

wg_open_status wg_host_open(wg_backend **backend, wg_reason *why);
/* Opens the GPU `state->index`, or returns NULL and records the error in `state`. */
wg_backend *wg_cuda_open(wg_cuda_state *state);

/* Calls the variant for each launch of the batch. */
bool wg_launch_each(const wg_launch_batch *batch, void *stream, wg_reason *why);

void wg_report_fact(wg_fact_sink *sink, void *context, const char *key, const char *format, ...)
    __attribute__((format(printf, 4, 5)));

#endif
