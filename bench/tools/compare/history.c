#include "bench/tools/compare/history.h"

#include "bench/analysis/levels.h"
#include "bench/tools/compare/listing.h"
#include "harness/base/words.h"
#include "harness/measure/stats.h"

#include <math.h>
#include <stdlib.h>

enum { FEWEST_TIMES = 4, TIME_DIGITS = 5 };

/* Each array has one element per run. */
typedef struct {
    double *values, *scratch;
    size_t *runs;
    wg_level *levels;
} workspace;

static bool is_fault(const wg_record *row) {
    return row && row->is_fault;
}

/* A run that measured less leaves a gap, so a row is missing only if it never comes back. */
static bool follow_status(wg_history *history, size_t key) {
    const wg_row_matrix *matrix = history->matrix;
    const wg_record *last = NULL;
    wg_shift shift = {key, .before = (double)NAN, .after = (double)NAN};
    size_t end = 0;
    for (shift.run = 0; shift.run < matrix->run_count; shift.run++) {
        const wg_record *row = wg_row_at(matrix, key, shift.run);
        if (!row) {
            /* Only failed checks have rows, so one that is absent has passed, if it was made. */
            if (last && wg_is_check(last) && wg_results_table(&matrix->runs[shift.run], "doctor")) {
                shift.verdict = WG_PAIR_FIXED;
                last = NULL;
                if (!WG_PUSH(&history->shifts, shift)) {
                    return false;
                }
            }
            continue;
        }
        const bool breaks =
            (row->is_fault && !is_fault(last)) || (!row->is_ok && last && last->is_ok);
        shift.verdict = breaks ? WG_PAIR_BROKEN : WG_PAIR_FIXED;
        if ((breaks || (row->is_ok && last && !last->is_ok)) && !WG_PUSH(&history->shifts, shift)) {
            return false;
        }
        last = row;
        end = shift.run + 1;
    }
    shift.run = end;
    shift.verdict = WG_PAIR_MISSING;
    return end == matrix->run_count || !last || !last->is_ok || wg_is_follow_up(last) ||
           WG_PUSH(&history->shifts, shift);
}

/* The least standard deviation that a metric is taken to have; NaN if the runs do not compare in
 * it.
 */
static double least_noise(const wg_compare_request *request, const wg_row_matrix *matrix,
                          size_t key, const wg_metric *metric, const workspace *work,
                          size_t count) {
    const wg_stated_spread none = {(double)NAN, (double)NAN};
    for (size_t i = 1; i < count; i++) {
        const wg_row_pair pair =
            wg_pair_rows(metric, matrix, key, work->runs[i - 1], work->runs[i], true);
        wg_metric_change change;
        work->scratch[i - 1] = (double)NAN;
        if (wg_measure_change(metric, &pair, none, &change)) {
            work->scratch[i - 1] = wg_is_time(metric)
                                       ? wg_noise_of_time(pair.after, request->spread_pct)
                                       : change.down / WG_DEVIATIONS_FOR_95 / M_SQRT2;
        }
    }
    return count > 1 ? wg_median(work->scratch, count - 1).median : (double)NAN;
}

static bool follow_metric(const wg_compare_request *request, wg_history *history, size_t key,
                          const wg_metric *metric, const workspace *work) {
    const wg_row_matrix *matrix = history->matrix;
    wg_costs_of(metric, matrix, key, work->values);
    size_t count = 0;
    for (size_t run = 0; run < matrix->run_count; run++) {
        if (!isnan(work->values[run])) {
            work->runs[count] = run;
            work->values[count++] = work->values[run];
        }
    }
    history->followed += wg_is_time(metric) && count >= FEWEST_TIMES;
    const wg_shift_rules rules = {log1p(request->threshold_pct / 100),
                                  least_noise(request, matrix, key, metric, work, count)};
    const size_t levels = isnan(rules.least_noise) ? 0
                                                   : wg_find_levels(work->values, count, rules,
                                                                    work->levels, work->scratch);
    for (size_t i = 1; i < levels; i++) {
        const double before = work->levels[i - 1].median, after = work->levels[i].median;
        if (!WG_PUSH(&history->shifts, (wg_shift){key, work->runs[work->levels[i].first],
                                                  after > before ? WG_PAIR_SLOWER : WG_PAIR_FASTER,
                                                  metric, before, after})) {
            return false;
        }
    }
    return true;
}

static bool find_shifts(const wg_compare_request *request, wg_history *history) {
    const size_t count = history->matrix->run_count;
    const workspace work = {calloc(count, sizeof(double)), calloc(count, sizeof(double)),
                            calloc(count, sizeof(size_t)), calloc(count, sizeof(wg_level))};
    bool has_room = work.values && work.scratch && work.runs && work.levels;
    for (size_t key = 0; has_room && key < history->matrix->key_count; key++) {
        has_room = follow_status(history, key);
        for (const wg_metric *metric = wg_metrics_of(wg_row_of_key(history->matrix, key));
             has_room && metric->column; metric++) {
            has_room = follow_metric(request, history, key, metric, &work);
        }
    }
    free(work.values);
    free(work.scratch);
    free(work.runs);
    free(work.levels);
    return has_room;
}

static void list_shift(wg_lister *lister, const wg_row_matrix *matrix, const wg_shift *shift) {
    const wg_record *row = wg_row_at(matrix, shift->key, shift->run);
    const wg_metric *metric = shift->metric;
    const bool is_time = metric && wg_is_time(metric);
    wg_phrase name, remark = {""};
    if (shift->verdict == WG_PAIR_BROKEN) {
        remark = wg_phrase_remark(&(wg_pair){.after = row});
    } else if (metric && !is_time) {
        remark = wg_phrase_values(metric, wg_value_of_cost(metric, shift->after), "was",
                                  wg_value_of_cost(metric, shift->before));
    }
    wg_cells line = {.count = 0};
    wg_put_text(&line, "run", wg_run_name(&matrix->runs[shift->run]));
    wg_put_text(&line, "verdict", wg_pair_verdict_names[shift->verdict]);
    wg_put_key(&line, wg_row_of_key(matrix, shift->key), &name);
    wg_put_real(&line, "before_us", is_time ? exp(shift->before) : (double)NAN, TIME_DIGITS);
    wg_put_real(&line, "after_us", is_time ? exp(shift->after) : (double)NAN, TIME_DIGITS);
    wg_put_change(&line, is_time ? shift->after - shift->before : (double)NAN);
    wg_put_text(&line, "remark", remark.text);
    wg_list(lister, &line);
}

static void list_shifts(wg_lister *lister, const void *subject) {
    const wg_history *history = subject;
    for (size_t run = 0; run < history->matrix->run_count; run++) {
        for (size_t i = 0; i < history->shifts.count; i++) {
            if (history->shifts.items[i].run == run) {
                list_shift(lister, history->matrix, &history->shifts.items[i]);
            }
        }
    }
}

/* Counts by verdict those at one run, or at all for SIZE_MAX, and returns their sum. */
static size_t tally(const wg_history *history, size_t run, size_t counts[WG_PAIR_VERDICTS]) {
    size_t sum = 0;
    for (size_t i = 0; i < history->shifts.count; i++) {
        const bool counts_here = run == SIZE_MAX || history->shifts.items[i].run == run;
        counts[history->shifts.items[i].verdict] += counts_here;
        sum += counts_here;
    }
    return sum;
}

static void list_runs(wg_lister *lister, const void *subject) {
    static const wg_pair_verdict COUNTED[] = {WG_PAIR_SLOWER, WG_PAIR_FASTER, WG_PAIR_BROKEN,
                                              WG_PAIR_MISSING, WG_PAIR_FIXED};
    const wg_history *history = subject;
    for (size_t run = 0; run < history->matrix->run_count; run++) {
        size_t counts[WG_PAIR_VERDICTS] = {0};
        if (tally(history, run, counts) == 0) {
            continue;
        }
        const wg_results *here = &history->matrix->runs[run];
        const wg_phrase changes = wg_phrase_differences(here - (run > 0), here, "was", true);
        wg_cells line = {.count = 0};
        wg_put_text(&line, "run", wg_run_name(here));
        wg_put_text(&line, "date", wg_environment_get(&here->environment, "date"));
        for (size_t i = 0; i < WG_COUNT(COUNTED); i++) {
            wg_put_integer(&line, wg_pair_verdict_names[COUNTED[i]], (int64_t)counts[COUNTED[i]]);
        }
        wg_put_text(&line, "environment", changes.text);
        wg_list(lister, &line);
    }
}

static wg_phrase phrase_outcome(const wg_compare_request *request, const wg_history *history) {
    size_t counts[WG_PAIR_VERDICTS] = {0};
    tally(history, SIZE_MAX, counts);
    const size_t shifts = counts[WG_PAIR_SLOWER] + counts[WG_PAIR_FASTER];
    wg_phrase outcome = {""};
    if (history->followed == 0) {
        wg_append(outcome.text, sizeof outcome.text,
                  "FAIL: no row has times in %d runs, the fewest that can show a shift",
                  FEWEST_TIMES);
    } else {
        wg_append(
            outcome.text, sizeof outcome.text,
            "%zu shift%s of level at a threshold of %g%% (%zu rows followed through %zu runs)",
            shifts, shifts == 1 ? "" : "s", request->threshold_pct, history->followed,
            history->matrix->run_count);
    }
    for (wg_pair_verdict verdict = 0; verdict < WG_PAIR_VERDICTS; verdict++) {
        if (counts[verdict] > 0 && verdict != WG_PAIR_SLOWER && verdict != WG_PAIR_FASTER) {
            wg_append(outcome.text, sizeof outcome.text, "; %zu %s", counts[verdict],
                      wg_pair_verdict_names[verdict]);
        }
    }
    return outcome;
}

wg_exit wg_report_history(const wg_compare_request *request, const wg_row_matrix *matrix) {
    wg_history history = {.matrix = matrix};
    wg_exit status = WG_EXIT_USAGE;
    if (find_shifts(request, &history)) {
        const wg_phrase outcome = phrase_outcome(request, &history);
        status = wg_chart_history(request, &history) && history.followed > 0 ? WG_EXIT_OK
                                                                             : WG_EXIT_FAILED;
        wg_write_listing(
            stdout, request->format,
            &(wg_listing){outcome.text, history.followed > 0, list_runs, list_shifts, &history});
    }
    free(history.shifts.items);
    return status;
}
