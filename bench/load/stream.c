#include "bench/load/stream.h"

#include <stdlib.h>
#include <string.h>

static void do_nothing(wg_stream *stream) {
    (void)stream;
}

static void copy(wg_stream *stream, void *to, const void *from, size_t bytes) {
    (void)stream;
    memcpy(to, from, bytes);
}

static void replay_on_host(wg_stream *stream, const wg_launch_batch *replay) {
    stream->has_failed = stream->has_failed || !wg_launch_each(replay, NULL, &stream->fault);
}

static void spin(wg_stream *stream, double time_us, void *scratch) {
    (void)stream;
    double *now_us = scratch;
    const double end_us = wg_now_us() + time_us;
    do {
        *now_us = wg_now_us();
    } while (*now_us < end_us);
}

static void read_no_usage(wg_stream *stream, wg_resource_usage *usage) {
    (void)stream;
    (void)usage;
}

static const wg_stream_ops HOST_STREAM = {.open = do_nothing,
                                          .close = do_nothing,
                                          .allocate_pinned = malloc,
                                          .free_pinned = free,
                                          .set_device = do_nothing,
                                          .copy = copy,
                                          .copy_kernel = copy,
                                          .replay = replay_on_host,
                                          .spin = spin,
                                          .wait = do_nothing,
                                          .read_usage = read_no_usage};

bool wg_open_stream(wg_backend *backend, wg_stream *stream, wg_reason *why) {
    *stream = (wg_stream){.ops = &HOST_STREAM, .backend = backend};
#if WG_CUDA
    stream->ops = wg_on_host(backend) ? &HOST_STREAM : &wg_cuda_stream_ops;
#endif
    stream->ops->open(stream);
    return !stream->has_failed || wg_refuse(why, "%s", stream->fault.text);
}

void wg_close_stream(wg_stream *stream) {
    if (stream->has_failed && !stream->backend->broken) {
        stream->backend->broken = true;
        stream->backend->fault = stream->fault;
    }
    if (stream->ops && !stream->backend->broken) {
        stream->ops->close(stream);
    }
}
