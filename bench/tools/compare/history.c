#include "bench/tools/compare/history.h"

#include "bench/analysis/compare_many.h"
#include "bench/tools/compare/listing.h"
#include "harness/base/grow.h"
#include "harness/base/words.h"

#include <math.h>
#include <stdlib.h>

enum { FEWEST_TIMES = 4, TIME_DIGITS = 5 };

/* Each has an item a run. */
typedef struct {
    double *values, *scratch;
    size_t *runs;
    wg_level *levels;
} workspace;

static bool follow_key(const wg_compare_request *request, wg_history *history, size_t key,
                       const workspace *work) {
    const wg_survey *survey = history->survey;
    wg_log_times(survey, key, work->values);
    size_t count = 0;
    for (size_t run = 0; run < survey->run_count; run++) {
        if (!isnan(work->values[run])) {
            work->runs[count] = run;
            work->values[count++] = work->values[run];
        }
    }
    history->followed += count >= FEWEST_TIMES;
    const wg_shift_rules rules = {log1p(request->threshold_pct / 100),
                                  wg_stated_noise(survey, key, request->spread_pct, work->scratch)};
    const size_t levels = wg_find_levels(work->values, count, rules, work->levels, work->scratch);
    for (const wg_level *level = work->levels + 1; level < work->levels + levels; level++) {
        wg_shift *shifts =
            wg_grow(history->shifts, &history->capacity, history->count + 1, sizeof *shifts);
        if (!shifts) {
            return false;
        }
        history->shifts = shifts;
        shifts[history->count++] =
            (wg_shift){key, work->runs[level->first], level[-1].median, level->median};
    }
    return true;
}

static bool find_shifts(const wg_compare_request *request, wg_history *history) {
    const size_t count = history->survey->run_count;
    const workspace work = {calloc(count, sizeof(double)), calloc(count, sizeof(double)),
                            calloc(count, sizeof(size_t)), calloc(count, sizeof(wg_level))};
    bool has_room = work.values && work.scratch && work.runs && work.levels;
    for (size_t key = 0; has_room && key < history->survey->key_count; key++) {
        has_room = follow_key(request, history, key, &work);
    }
    free(work.values);
    free(work.scratch);
    free(work.runs);
    free(work.levels);
    return has_room;
}

static void list_shifts(wg_lister *lister, const void *subject) {
    const wg_history *history = subject;
    const wg_survey *survey = history->survey;
    for (size_t run = 0; run < survey->run_count; run++) {
        for (size_t i = 0; i < history->count; i++) {
            const wg_shift *shift = &history->shifts[i];
            if (shift->run != run) {
                continue;
            }
            wg_cells line = {.count = 0};
            wg_phrase name;
            wg_put_text(&line, "run", survey->runs[run].name);
            wg_put_text(&line, "verdict", shift->after > shift->before ? "slower" : "faster");
            wg_put_key(&line, wg_row_of_key(survey, shift->key), &name);
            wg_put_real(&line, "before_us", exp(shift->before), TIME_DIGITS);
            wg_put_real(&line, "after_us", exp(shift->after), TIME_DIGITS);
            wg_put_change(&line, shift->after - shift->before);
            wg_list(lister, &line);
        }
    }
}

static void list_runs(wg_lister *lister, const void *subject) {
    const wg_history *history = subject;
    const wg_survey *survey = history->survey;
    for (size_t run = 1; run < survey->run_count; run++) {
        int64_t counts[2] = {0, 0};
        for (size_t i = 0; i < history->count; i++) {
            counts[history->shifts[i].after > history->shifts[i].before] +=
                history->shifts[i].run == run;
        }
        if (counts[0] + counts[1] == 0) {
            continue;
        }
        const wg_surveyed_run *here = &survey->runs[run];
        const wg_phrase changes = wg_phrase_differences(&here[-1].side, &here->side, "was", true);
        wg_cells line = {.count = 0};
        wg_put_text(&line, "run", here->name);
        wg_put_text(&line, "date", wg_environment_get(&here->side.environment, "date"));
        wg_put_integer(&line, "slower", counts[1]);
        wg_put_integer(&line, "faster", counts[0]);
        wg_put_text(&line, "environment", changes.text);
        wg_list(lister, &line);
    }
}

wg_exit wg_survey_history(const wg_compare_request *request, const wg_survey *survey,
                          wg_reason *why) {
    wg_history history = {.survey = survey};
    if (!find_shifts(request, &history)) {
        free(history.shifts);
        wg_refuse(why, "out of memory");
        return WG_EXIT_USAGE;
    }
    wg_phrase outcome = {""};
    if (history.followed == 0) {
        wg_append(outcome.text, sizeof outcome.text,
                  "FAIL: no row has times in %d runs, the fewest that can show a shift",
                  FEWEST_TIMES);
    } else {
        wg_append(
            outcome.text, sizeof outcome.text,
            "%zu shift%s of level at a threshold of %g%% (%zu rows followed through %zu runs)",
            history.count, history.count == 1 ? "" : "s", request->threshold_pct, history.followed,
            survey->run_count);
    }
    const bool is_charted = wg_chart_history(request, &history);
    wg_write_listing(
        stdout, request->format,
        &(wg_listing){outcome.text, history.followed > 0, list_runs, list_shifts, &history});
    free(history.shifts);
    return is_charted && history.followed > 0 ? WG_EXIT_OK : WG_EXIT_FAILED;
}
