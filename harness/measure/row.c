#include "harness/measure/row.h"

#include "harness/base/array.h"
#include "harness/device/peaks.h"
#include "harness/device/telemetry.h"
#include "harness/measure/stats.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const double LOW_CLOCK = 0.7; /* of the highest */

void wg_row_note(wg_row *row, const char *format, ...) {
    char text[sizeof row->result->note];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    wg_append_note(row->result, text);
}

void wg_row_drop(wg_row *row, wg_status status, const char *why) {
    wg_result *result = row->result;
    result->status = status;
    result->note[0] = '\0';
    result->watts = (double)NAN;
    result->error = status == WG_WRONG && isfinite(result->error) ? result->error : (double)NAN;
    wg_row_note(row, "%s", why);
    wg_candidate_destroy(row->candidate);
    row->candidate = NULL;
    if (status == WG_WRONG) {
        wg_operands_restore(row->operands);
    }
}

bool wg_row_keep_if_ok(wg_row *row, wg_status status, const wg_reason *why) {
    if (status != WG_OK) {
        wg_row_drop(row, status, why->text);
    }
    return status == WG_OK;
}

void wg_row_profile(wg_session *session, wg_row *row) {
    wg_backend *backend = session->backend;
    wg_reason why = {{0}};
    wg_launch_batch launch = row->candidate->burst.timed;
    launch.graph = NULL; /* profilers see more of a plain launch */
    const bool launched = backend->ops->profile(backend, &launch, row->job->variant->name, &why);
    if (wg_row_keep_if_ok(row, wg_sync_and_check(backend, launched, &why), &why)) {
        wg_row_note(row, "profiled, not timed");
    }
}

void wg_row_describe(wg_row *row, const wg_candidate *candidate) {
    wg_result *result = row->result;
    const wg_plan *plan = &candidate->operation.plan;
    memcpy(result->config, candidate->config.name, sizeof result->config);
    memcpy(result->kernel, candidate->kernels, sizeof result->kernel);
    result->tiles = plan->tiles > 0 ? plan->tiles : -1;
    result->waves = plan->waves > 0 ? plan->waves : (double)NAN;
    result->workspace_bytes = (int64_t)plan->workspace_bytes;
}

void wg_row_add_sample(wg_row *row, const wg_timing *timing) {
    const size_t needed = row->samples + 1;
    size_t capacities[] = {row->capacity, row->capacity}; /* the three arrays grow alike */
    if (!wg_reserve((void *)&row->times_us, &capacities[0], needed, sizeof(double)) ||
        !wg_reserve((void *)&row->clocks_mhz, &capacities[1], needed, sizeof(double)) ||
        !wg_reserve((void *)&row->scratch, &row->capacity, needed, sizeof(double))) {
        wg_row_drop(row, WG_FAILED, "the host ran out of memory for samples");
        return;
    }
    row->times_us[row->samples] = timing->launch_us;
    row->clocks_mhz[row->samples++] = timing->sm_mhz;
    row->spent_us += timing->cost_us;
}

wg_estimate wg_row_time(wg_row *row) {
    for (size_t i = 0; i < row->samples; i++) {
        row->scratch[i] = row->times_us[i];
    }
    return wg_median(row->scratch, row->samples);
}

/* Ratios within rounds, in which a drifting clock cancels. */
static wg_estimate speedup(wg_row *row, const wg_row *baseline) {
    const size_t rounds = row->samples < baseline->samples ? row->samples : baseline->samples;
    for (size_t i = 0; i < rounds; i++) {
        row->scratch[i] = baseline->times_us[i] / row->times_us[i];
    }
    return wg_median(row->scratch, rounds);
}

static double per(double amount, double divisor) {
    return amount > 0 && divisor > 0 ? amount / divisor : (double)NAN;
}

static void report_conditions(wg_row *row) {
    wg_result *result = row->result;
    const double highest_mhz = row->operands->backend->device.sm_mhz;
    result->sm_mhz = wg_median(row->clocks_mhz, row->samples).median;
    result->joules = result->watts * result->time_us.median / 1e6;
    if (result->sm_mhz < LOW_CLOCK * highest_mhz) {
        result->causes |= WG_CAUSE_LOW_CLOCK;
        wg_row_note(row, "ran at %.0f%% of the highest clock", 100 * result->sm_mhz / highest_mhz);
    }
    wg_name_throttle(row->throttle, result->throttle);
}

void wg_row_report(wg_row *row, const wg_row *baseline, wg_cache cache) {
    wg_result *result = row->result;
    const wg_work *work = &row->operands->work;
    const wg_floor roofline = wg_roofline(&row->operands->backend->device, work);
    result->floor_us = roofline.time_us;
    result->bound = roofline.bound;
    const wg_plan *plan = &row->candidate->operation.plan;
    result->fallbacks |= plan->fallbacks;
    result->causes |= plan->causes;
    wg_row_note(row, "%s", plan->note);
    if (row->samples == 0) {
        return;
    }
    result->samples = (int64_t)row->samples;
    result->time_us = wg_row_time(row);
    const double time_us = result->time_us.median;
    result->tflops = per(work->flops / 1e6, time_us);
    result->gbps = per(work->bytes / 1e3, time_us);
    result->item_us = per(time_us, (double)work->items);
    if (baseline) {
        result->vs_vendor = speedup(row, baseline);
    }
    if (row->candidate->is_uncaptured) {
        wg_row_note(row, "cannot be captured in a graph, so timed with events");
    }
    if (cache == WG_COLD && time_us < roofline.time_us) {
        wg_row_note(row, "suspect: faster than its floor");
    }
    report_conditions(row);
}

void wg_row_free(wg_row *row) {
    wg_candidate_destroy(row->candidate);
    wg_operands_close(&row->restated);
    free(row->times_us);
    free(row->clocks_mhz);
    free(row->scratch);
    *row = (wg_row){0};
}
