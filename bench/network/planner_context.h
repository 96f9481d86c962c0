/* A planner for networks that outlive one row, so that each step's kernel is verified once. */
#ifndef WG_NETWORK_PLANNER_CONTEXT_H
#define WG_NETWORK_PLANNER_CONTEXT_H

#include "bench/network/planner.h"

/* Start from zeros, and do not move it. */
typedef struct {
    wg_settings settings;
    wg_session session;
    wg_planner planner;
} wg_planner_context;

static inline wg_planner *wg_bind_planner(wg_planner_context *context, wg_backend *backend,
                                          const wg_observer *observer, uint64_t seed) {
    context->settings = (wg_settings){.cache = WG_HOT, .warmup = -1, .seed = seed};
    context->session = (wg_session){backend, &context->settings, observer, .random = seed};
    context->planner.session = &context->session;
    return &context->planner;
}

#endif
