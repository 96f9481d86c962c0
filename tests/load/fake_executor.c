#include "tests/load/suite.h"

#include <math.h>

static double read_clock(void *context) {
    return ((const wg_fake *)context)->now_us;
}

static void advance(void *context, double until_us) {
    wg_fake *fake = context;
    for (int i = 0; i < WG_MAX_INSTANCES; i++) {
        until_us = fake->is_busy[i] ? fmin(until_us, fake->ends_us[i]) : until_us;
    }
    if (!isfinite(until_us) || until_us < fake->now_us) {
        ck_abort_msg("at %g the server sleeps until %g", fake->now_us, until_us);
    }
    const double woken_us = fake->stall_at_us + fake->stall_us;
    fake->now_us = until_us >= fake->stall_at_us ? fmax(until_us, woken_us) : until_us;
}

static void begin(void *context, int instance, int items) {
    wg_fake *fake = context;
    if (fake->is_busy[instance] || fake->fails[instance]) {
        ck_abort_msg("instance %d is not free", instance);
    }
    fake->is_busy[instance] = true;
    fake->fails[instance] = ++fake->batches == fake->failing_batch;
    fake->ends_us[instance] =
        fake->now_us +
        (instance == fake->instances ? fake->fallback_us : fake->batch_us + items * fake->item_us);
}

static wg_instance_state look(void *context, int instance, double *ended_us) {
    wg_fake *fake = context;
    *ended_us = fake->ends_us[instance];
    fake->is_busy[instance] = *ended_us > fake->now_us;
    if (fake->is_busy[instance]) {
        return WG_INSTANCE_BUSY;
    }
    return fake->fails[instance] ? WG_INSTANCE_FAILED : WG_INSTANCE_DONE;
}

const wg_server_stats *wg_serve_fake(wg_fake fake, const wg_server_config *config) {
    static wg_server_stats stats;
    fake.instances = config->instances;
    ck_assert(wg_serve(config, &(wg_executor){read_clock, advance, begin, look, &fake}, &stats));
    ck_assert_int_eq(stats.latency.count + stats.dropped, stats.offered);
    return &stats;
}
