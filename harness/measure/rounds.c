#include "harness/measure/rounds.h"

#include "harness/device/telemetry.h"
#include "harness/measure/stats.h"

#include <stdlib.h>

static const double PRECISION = 0.005;

/* A row may stop once it meets any threshold of ENOUGH, and must stop at any of LIMITS, however
 * noisy it is. */
typedef struct {
    size_t samples;
    double spent_us;
} threshold;

static const threshold ENOUGH[] = {{10, 0}, {6, 60e3}};
static const threshold LIMITS[] = {{64, 0}, {16, 30e3}, {6, 120e3}};

static bool meets_any(const wg_row *row, const threshold *thresholds, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (row->samples >= thresholds[i].samples && row->spent_us >= thresholds[i].spent_us) {
            return true;
        }
    }
    return false;
}

static bool is_active(const wg_row *row) {
    return row->candidate && !row->is_done;
}

static bool wants_more(wg_row *row) {
    return is_active(row) &&
           !(meets_any(row, ENOUGH, WG_COUNT(ENOUGH)) && wg_is_within(wg_row_time(row), PRECISION));
}

/* A case's rows stop together unless their time is up, so that their ratios have every round. */
static bool mark_finished_rows(const wg_session *session, wg_row *rows, size_t count) {
    const int64_t iterations = session->settings->iterations;
    bool any_left = false;
    for (size_t i = 0; i < count; i++) {
        rows[i].is_done |= iterations > 0 ? rows[i].samples >= (size_t)iterations
                                          : meets_any(&rows[i], LIMITS, WG_COUNT(LIMITS));
    }
    for (size_t first = 0, end = 0; first < count; first = end) {
        bool continues = iterations > 0;
        for (; end < count && rows[end].job->point == rows[first].job->point; end++) {
            continues = continues || wants_more(&rows[end]);
        }
        for (size_t i = first; i < end; i++) {
            rows[i].is_done |= !continues;
            any_left |= is_active(&rows[i]);
        }
    }
    return any_left;
}

static void sample(wg_session *session, wg_row *row) {
    wg_reason why = {{0}};
    wg_timing timing;
    wg_set_current_job(session, row->index);
    const wg_status status = wg_sample_after_cooldown(session, row->candidate, &timing, &why);
    if (wg_row_keep_if_ok(row, status, &why)) {
        wg_row_add_sample(row, &timing);
    }
}

bool wg_time_bursts(wg_session *session, wg_row *rows, size_t count) {
    wg_backend *backend = session->backend;
    size_t *order = calloc(count, sizeof *order);
    if (!order) {
        return false;
    }
    while (!backend->broken && mark_finished_rows(session, rows, count)) {
        wg_shuffle(session, order, count);
        for (size_t i = 0; i < count && !backend->broken; i++) {
            if (is_active(&rows[order[i]])) {
                sample(session, &rows[order[i]]);
            }
        }
        /* The query takes about as long as a sample, so it is made once per round. */
        const int64_t throttle = backend->ops->throttle(backend);
        for (size_t i = 0; i < count; i++) {
            rows[i].throttle =
                wg_merge_throttle(rows[i].throttle, is_active(&rows[i]) ? throttle : -1);
        }
    }
    free(order);
    return true;
}
