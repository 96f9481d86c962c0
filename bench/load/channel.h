/* One thread's way to a device: a stream on a card, or plain calls on the host. */
#ifndef WG_LOAD_CHANNEL_H
#define WG_LOAD_CHANNEL_H

#include "bench/load/alarms.h"
#include "harness/device/ops.h"

typedef struct wg_channel wg_channel;

typedef struct {
    void (*open)(wg_channel *channel);
    void (*close)(wg_channel *channel);
    /* Host memory that copies can use at full speed; NULL if there is none. */
    void *(*pin)(size_t bytes);
    void (*unpin)(void *memory);

    /* A thread calls this before it enqueues anything. */
    void (*enter)(wg_channel *channel);
    void (*copy)(wg_channel *channel, void *to, const void *from, size_t bytes);
    /* Within the device, and by its cores. */
    void (*stream_through)(wg_channel *channel, void *to, const void *from, size_t bytes);
    void (*replay)(wg_channel *channel, const wg_batch *replay);
    /* Keeps one thread busy. `scratch` is 16 bytes on the device. */
    void (*spin)(wg_channel *channel, double time_us, void *scratch);
    void (*wait)(wg_channel *channel);
    /* Fills in what the device tells. */
    void (*sense)(wg_channel *channel, wg_resource_usage *vitals);
} wg_channel_ops;

struct wg_channel {
    const wg_channel_ops *ops;
    wg_backend *backend;
    void *stream;
    int card;
    bool has_failed;
    wg_reason fault; /* the first */
};

extern const wg_channel_ops wg_cuda_channel;

/* In the thread that opened the back end. Close it even if this refuses. */
bool wg_open_channel(wg_backend *backend, wg_channel *channel, wg_reason *why);
/* A channel's fault breaks its back end. One that is all zeros may be closed. */
void wg_close_channel(wg_channel *channel);

#endif
