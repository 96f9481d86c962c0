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

static inline void wg_ignore_job(void *context, size_t job) {
    (void)context;
    (void)job;
}

/* The observer may be NULL. */
static inline wg_planner *wg_bind_planner(wg_planner_context *context, wg_backend *backend,
                                          const wg_observer *observer, uint64_t seed) {
    static const wg_observer nobody = {.working_on = wg_ignore_job};
    context->settings = (wg_settings){.cache = WG_HOT, .warmup = -1, .seed = seed};
    context->session =
        (wg_session){backend, &context->settings, observer ? observer : &nobody, .random = seed};
    context->planner.session = &context->session;
    return &context->planner;
}

#endif
