#include "harness/device/telemetry.h"
#include "harness/measure/rounds.h"

#include <math.h>

enum { MIN_SAMPLES = 6 };

static const double WINDOW_US = 250e3;
static const double MIN_SETTLING_US = 1e6;
static const double MAX_SETTLING_US = 5e6;
static const double SETTLED = 0.01; /* the change in mean time from one window to the next */
static const double MEASURING_US = 1.5e6;
static const double METER_PERIOD_US = 10e3;

/* The energy counter moves in steps about a tenth of a second apart, so power is taken between the
 * first and the last step seen. */
typedef struct {
    double joules, read_us;
    double first_joules, first_us;
    double last_us;
    int steps;
} energy_meter;

static void record_energy(energy_meter *energy, double joules, double now_us) {
    if (joules > energy->joules) {
        if (energy->steps++ == 0) {
            energy->first_joules = joules;
            energy->first_us = now_us;
        }
        energy->last_us = now_us;
    }
    energy->joules = joules;
    energy->read_us = now_us;
}

static double watts(const energy_meter *energy) {
    return energy->steps < 2 ? (double)NAN
                             : 1e6 * (energy->joules - energy->first_joules) /
                                   (energy->last_us - energy->first_us);
}

/* Takes a sample, or drops the row. */
static bool take_sample(wg_session *session, wg_row *row, wg_timing *timing, double *joules) {
    wg_reason why = {{0}};
    wg_set_current_job(session, row->index);
    return wg_row_keep_if_ok(row, wg_sample_now(row->candidate, timing, joules, &why), &why);
}

static double mean_of_window(wg_session *session, wg_row *row) {
    const double start = wg_now_us();
    double sum = 0;
    double count = 0;
    wg_timing timing;
    while (wg_now_us() - start < WINDOW_US && take_sample(session, row, &timing, NULL)) {
        sum += timing.launch_us;
        count++;
    }
    return count > 0 ? sum / count : (double)NAN;
}

/* The time follows whichever clock limits the kernel, and needs no telemetry. */
static void wait_for_stable_clock(wg_session *session, wg_row *row) {
    const double start = wg_now_us();
    double previous = (double)NAN;
    while (row->candidate && wg_now_us() - start < MAX_SETTLING_US) {
        const double mean = mean_of_window(session, row);
        if (wg_now_us() - start >= MIN_SETTLING_US && fabs(mean - previous) <= SETTLED * mean) {
            return;
        }
        previous = mean;
    }
    if (row->candidate) {
        wg_row_note(row, "the clock had not settled after %.0f s", MAX_SETTLING_US / 1e6);
    }
}

static bool has_enough(const wg_row *row, int64_t iterations) {
    return iterations > 0 ? row->samples >= (size_t)iterations
                          : row->samples >= MIN_SAMPLES && row->spent_us >= MEASURING_US;
}

void wg_time_sustained(wg_session *session, wg_row *row) {
    wg_backend *backend = session->backend;
    energy_meter energy = {.joules = (double)NAN};
    if (session->settings->warmup < 0) {
        wait_for_stable_clock(session, row);
    }
    while (row->candidate && !has_enough(row, session->settings->iterations)) {
        const double now_us = wg_now_us();
        const bool is_due = now_us - energy.read_us >= METER_PERIOD_US;
        double joules = (double)NAN;
        wg_timing timing;
        if (!take_sample(session, row, &timing, is_due ? &joules : NULL)) {
            return;
        }
        if (is_due) {
            record_energy(&energy, joules, now_us);
            row->result->watts = watts(&energy);
        }
        wg_row_add_sample(row, &timing);
    }
    row->throttle = wg_merge_throttle(row->throttle, backend->ops->throttle(backend));
}
