/* Tensor-core work reaches the power limit within tens of milliseconds, but is also slow for its
 * first moments after a pause. So heavy samples run at a 50% duty cycle: each period starts with
 * untimed work, and ends in a cooldown of its own length. */
#include "harness/measure/session.h"

#include "harness/device/peaks.h"

#include <math.h>
#include <time.h>

static const double DUTY_PERIOD_US = 16000;
static const double RAMP_UP_US = 2000;
static const double PAUSE_US = 1000;      /* a shorter gap does not end a period */
static const double HEAVY_SHARE = 0.25;   /* of the peak rate */
static const double HEAVY_INTENSITY = 64; /* operations a byte, where the peak is unknown */

wg_outcome wg_measure_group(wg_measure_function *measure, wg_backend *backend,
                            const wg_family *family, const wg_settings *settings,
                            const wg_job *jobs, size_t count, const wg_observer *observer,
                            wg_result *results) {
    if (count == 0) {
        return (wg_outcome){.fatal = WG_NO_JOB};
    }
    wg_session session = {backend, settings, observer, .random = settings->seed, .family = family};
    backend->omits_pdl = settings->omits_pdl;
    results[0] = wg_blank_result(WG_OK, "");
    const size_t finished = measure(&session, jobs, count, results);
    if (finished > 0 && !backend->broken) {
        return (wg_outcome){.finished = finished, .fatal = WG_NO_JOB};
    }
    wg_result *failed = &results[session.current_job];
    if (failed->status != WG_FAILED) {
        *failed = wg_blank_result(WG_FAILED, backend->broken ? backend->fault.text
                                                             : "the host is out of memory");
    }
    return (wg_outcome){.fatal = session.current_job};
}

void wg_set_current_job(wg_session *session, size_t job) {
    if (session->backend->broken) {
        return;
    }
    session->observer->working_on(session->observer->context, job);
    session->current_job = job == WG_NO_JOB ? session->current_job : job;
}

int wg_session_sets(const wg_session *session, const wg_work *work) {
    return wg_sets_wanted(session->settings->cache, wg_touched_bytes(work), wg_set_bytes(work),
                          session->backend->device.l2_bytes);
}

wg_rotation wg_session_rotation(const wg_session *session, const wg_operand_sets *operands) {
    return wg_rotation_of(session->settings->cache, operands->sets,
                          wg_touched_bytes(&operands->work), session->backend->device.l2_bytes);
}

wg_status wg_sample_now(wg_candidate *candidate, wg_timing *timing, double *joules,
                        wg_reason *why) {
    wg_backend *backend = candidate->operands->backend;
    const double start = wg_now_us();
    *timing = (wg_timing){(double)NAN, (double)NAN, 0};
    if (!backend->ops->start_burst(backend, &candidate->burst, why)) {
        return wg_sync_and_check(backend, false, why);
    }
    if (joules) {
        *joules = backend->ops->joules(backend);
    }
    const wg_burst_timing reading = backend->ops->finish_burst(backend);
    *timing = (wg_timing){.launch_us = reading.time_us / candidate->burst.timed.launches,
                          .sm_mhz = reading.sm_mhz,
                          .cost_us = wg_now_us() - start};
    return wg_sync_and_check(backend, true, why);
}

static bool is_heavy(const wg_candidate *candidate) {
    const wg_operand_sets *operands = candidate->operands;
    if (wg_on_host(operands->backend) || candidate->launch_us <= 0) {
        return false;
    }
    const double peak = wg_peak_tflops(&operands->backend->device, operands->work.math);
    return peak > 0 ? operands->work.flops / candidate->launch_us / 1e6 > HEAVY_SHARE * peak
                    : operands->work.flops > HEAVY_INTENSITY * operands->work.bytes;
}

/* Returns how long the card has been idle. */
static double cool_down(wg_session *session) {
    double idle_us = wg_now_us() - session->idle_since_us;
    session->cooldown_us = fmax(0, session->cooldown_us - idle_us);
    if (session->cooldown_us >= DUTY_PERIOD_US) {
        const long microseconds = lround(session->cooldown_us);
        const struct timespec pause = {microseconds / 1000000, microseconds % 1000000 * 1000};
        (void)nanosleep(&pause, NULL);
        idle_us += session->cooldown_us;
        session->cooldown_us = 0;
    }
    return idle_us;
}

wg_status wg_sample_after_cooldown(wg_session *session, wg_candidate *candidate, wg_timing *timing,
                                   wg_reason *why) {
    const bool heavy = is_heavy(candidate);
    const bool was_paused = cool_down(session) > PAUSE_US;
    const bool ramps_up = heavy && was_paused && candidate->launch_us < DUTY_PERIOD_US / 2 &&
                          session->settings->warmup < 0;
    const double start = wg_now_us();
    wg_status status = WG_OK;
    while (ramps_up && status == WG_OK && wg_now_us() - start < RAMP_UP_US) {
        status = wg_sample_now(candidate, timing, NULL, why);
    }
    if (status == WG_OK) {
        status = wg_sample_now(candidate, timing, NULL, why);
    }
    const double end = wg_now_us();
    session->cooldown_us += heavy ? end - start : 0;
    /* A long sample of light work is as good as a cooldown. */
    session->idle_since_us = heavy || end - start < DUTY_PERIOD_US / 4 ? end : start;
    return status;
}

static void set_counting(const wg_session *session, bool is_counting) {
    if (session->observer->counting && !session->backend->broken) {
        session->observer->counting(session->observer->context, is_counting);
    }
}

void wg_count_launch(wg_session *session, wg_launch_batch launch, wg_result *result) {
    wg_backend *backend = session->backend;
    if (!session->settings->counters || backend->broken) {
        return;
    }
    if (!backend->ops->count) {
        wg_refuse(&result->no_counters, "CUPTI reads only a GPU's; run without --device cpu");
        return;
    }
    launch.launches = 1;
    launch.graph = NULL;
    wg_reason why = {{0}};
    set_counting(session, true);
    if (!backend->ops->count(backend, &launch, session->settings->cache == WG_COLD,
                             result->counters, &why)) {
        result->no_counters = why;
    }
    set_counting(session, false);
}

void wg_shuffle(wg_session *session, size_t *order, size_t count) {
    for (size_t i = 0; i < count; i++) {
        const size_t j = (size_t)wg_random_below(&session->random, (int64_t)i + 1);
        order[i] = j < i ? order[j] : i;
        order[j] = i;
    }
}
