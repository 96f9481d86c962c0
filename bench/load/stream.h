/* One thread's work queue: a CUDA stream on a card, or plain calls on the host. */
#ifndef WG_LOAD_STREAM_H
#define WG_LOAD_STREAM_H

#include "bench/load/alarms.h"
#include "harness/device/ops.h"

typedef struct wg_stream wg_stream;

typedef struct {
    void (*open)(wg_stream *stream);
    void (*close)(wg_stream *stream);
    /* NULL if there is no room. */
    void *(*allocate_pinned)(size_t bytes);
    void (*free_pinned)(void *memory);

    /* A thread calls this before it enqueues anything. */
    void (*set_device)(wg_stream *stream);
    void (*copy)(wg_stream *stream, void *to, const void *from, size_t bytes);
    /* Device to device, by a kernel rather than a copy engine. */
    void (*copy_kernel)(wg_stream *stream, void *to, const void *from, size_t bytes);
    void (*replay)(wg_stream *stream, const wg_launch_batch *replay);
    /* Keeps one thread busy. `scratch` is 16 bytes on the device. */
    void (*spin)(wg_stream *stream, double time_us, void *scratch);
    void (*wait)(wg_stream *stream);
    /* Fills in what the device reports. */
    void (*read_usage)(wg_stream *stream, wg_resource_usage *usage);
} wg_stream_ops;

struct wg_stream {
    const wg_stream_ops *ops;
    wg_backend *backend;
    void *handle;
    int card;
    bool has_failed;
    wg_reason fault; /* the first */
};

extern const wg_stream_ops wg_cuda_stream_ops;

/* In the thread that opened the back end. Close it even if this refuses. */
bool wg_open_stream(wg_backend *backend, wg_stream *stream, wg_reason *why);
/* A stream's fault breaks its back end. One that is all zeros may be closed. */
void wg_close_stream(wg_stream *stream);

#endif
