#include "bench/load/channel.h"

#include <stdlib.h>
#include <string.h>

static void do_nothing(wg_channel *channel) {
    (void)channel;
}

static void copy(wg_channel *channel, void *to, const void *from, size_t bytes) {
    (void)channel;
    memcpy(to, from, bytes);
}

static void replay_on_host(wg_channel *channel, const wg_batch *replay) {
    channel->has_failed = channel->has_failed || !wg_launch_each(replay, NULL, &channel->fault);
}

static void spin(wg_channel *channel, double time_us, void *scratch) {
    (void)channel;
    double *now_us = scratch;
    const double end_us = wg_now_us() + time_us;
    do {
        *now_us = wg_now_us();
    } while (*now_us < end_us);
}

static void sense_nothing(wg_channel *channel, wg_resource_usage *vitals) {
    (void)channel;
    (void)vitals;
}

static const wg_channel_ops HOST_CHANNEL = {.open = do_nothing,
                                            .close = do_nothing,
                                            .pin = malloc,
                                            .unpin = free,
                                            .enter = do_nothing,
                                            .copy = copy,
                                            .stream_through = copy,
                                            .replay = replay_on_host,
                                            .spin = spin,
                                            .wait = do_nothing,
                                            .sense = sense_nothing};

bool wg_open_channel(wg_backend *backend, wg_channel *channel, wg_reason *why) {
    *channel = (wg_channel){.ops = &HOST_CHANNEL, .backend = backend};
#if WG_CUDA
    channel->ops = wg_on_host(backend) ? &HOST_CHANNEL : &wg_cuda_channel;
#endif
    channel->ops->open(channel);
    return !channel->has_failed || wg_refuse(why, "%s", channel->fault.text);
}

void wg_close_channel(wg_channel *channel) {
    if (channel->has_failed && !channel->backend->broken) {
        channel->backend->broken = true;
        channel->backend->fault = channel->fault;
    }
    if (channel->ops && !channel->backend->broken) {
        channel->ops->close(channel);
    }
}
