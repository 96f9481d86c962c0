/* Holds each GPU's run against the others', and names the outliers. */
#include "bench/analysis/compare_many.h"
#include "bench/tools/compare/listing.h"
#include "bench/tools/compare/survey.h"
#include "harness/base/grow.h"
#include "harness/base/words.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { FEWEST_PEERS = 3, FEWEST_ROWS_FOR_A_FAMILY = 3, TIME_DIGITS = 5 };

/* A fleet has a few families a GPU, but thousands of rows, and so as many chances of a fluke. */
static const double DEVIATIONS_FOR_A_FAMILY = 3.5, DEVIATIONS_FOR_A_ROW = 5;

typedef struct {
    size_t run, key;
    wg_pair_verdict verdict; /* broken, missing, slower or faster */
    size_t family_rows;      /* 0 unless it concerns the whole of the key's family */
    double usual, change;    /* logarithms */
} oddity;

typedef struct {
    const wg_compare_request *request;
    const wg_survey *survey;
    oddity *found;
    size_t count, capacity;
    size_t judged; /* keys that enough runs have timed */
    bool lacks_memory;

    double *changes;                    /* from each key's median, laid out as the survey's cells */
    wg_crowd *crowds;                   /* one a key; the deviation is at least the rows' own */
    double *values, *scratch, *medians; /* each with room for a value a key or a run */
} fleet;

static void note(fleet *gpus, oddity item) {
    oddity *found = wg_grow(gpus->found, &gpus->capacity, gpus->count + 1, sizeof *found);
    gpus->lacks_memory |= !found;
    if (found) {
        gpus->found = found;
        found[gpus->count++] = item;
    }
}

static void describe_key(fleet *gpus, size_t key) {
    const size_t runs = gpus->survey->run_count;
    double *changes = &gpus->changes[key * runs];
    wg_crowd *crowd = &gpus->crowds[key];
    wg_log_times(gpus->survey, key, changes);
    *crowd = wg_describe_crowd(changes, runs, gpus->scratch);
    crowd->deviation =
        fmax(crowd->deviation,
             wg_stated_noise(gpus->survey, key, gpus->request->spread_pct, gpus->scratch));
    const bool is_judged = crowd->count >= FEWEST_PEERS;
    gpus->judged += is_judged;
    for (size_t run = 0; run < runs; run++) {
        changes[run] = is_judged ? changes[run] - crowd->median : (double)NAN;
    }
}

/* A wrong or failed row always counts; a skipped or absent one only if most runs have it ok. */
static void judge_statuses(fleet *gpus, size_t key) {
    const wg_survey *survey = gpus->survey;
    const bool is_usual = 2 * gpus->crowds[key].count > survey->run_count;
    for (size_t run = 0; run < survey->run_count; run++) {
        const wg_record *row = survey->cells[key * survey->run_count + run];
        if (row ? !row->is_ok && (is_usual || strcmp(row->status, "skipped") != 0) : is_usual) {
            note(gpus, (oddity){run, key, row ? WG_PAIR_BROKEN : WG_PAIR_MISSING, 0,
                                gpus->crowds[key].median, (double)NAN});
        }
    }
}

static void judge_change(fleet *gpus, oddity item, double noise) {
    if (fabs(item.change) > log1p(gpus->request->threshold_pct / 100) + noise) {
        item.verdict = item.change > 0 ? WG_PAIR_SLOWER : WG_PAIR_FASTER;
        note(gpus, item);
    }
}

/* Each GPU's median change over the family's rows, against the other GPUs'. */
static void judge_whole_family(fleet *gpus, size_t first, size_t end, double row_noise) {
    const size_t runs = gpus->survey->run_count;
    size_t most_rows = 0;
    for (size_t run = 0; run < runs; run++) {
        for (size_t key = first; key < end; key++) {
            gpus->values[key - first] = gpus->changes[key * runs + run];
        }
        const wg_crowd rows = wg_describe_crowd(gpus->values, end - first, gpus->scratch);
        gpus->medians[run] = rows.count >= FEWEST_ROWS_FOR_A_FAMILY ? rows.median : (double)NAN;
        most_rows = rows.count > most_rows ? rows.count : most_rows;
    }
    const double noise = fmax(wg_describe_crowd(gpus->medians, runs, gpus->scratch).deviation,
                              row_noise / sqrt((double)most_rows));
    for (size_t run = 0; run < runs; run++) {
        judge_change(gpus,
                     (oddity){.run = run,
                              .key = first,
                              .family_rows = most_rows,
                              .usual = (double)NAN,
                              .change = gpus->medians[run]},
                     DEVIATIONS_FOR_A_FAMILY * noise);
    }
}

/* A few GPUs can agree on a row by luck, so no row is taken to be steadier than its family's usual.
 */
static void judge_family(fleet *gpus, size_t first, size_t end) {
    const size_t runs = gpus->survey->run_count;
    for (size_t key = first; key < end; key++) {
        describe_key(gpus, key);
        judge_statuses(gpus, key);
        gpus->values[key - first] =
            gpus->crowds[key].count >= FEWEST_PEERS ? gpus->crowds[key].deviation : (double)NAN;
    }
    const double usual_noise = wg_describe_crowd(gpus->values, end - first, gpus->scratch).median;
    judge_whole_family(gpus, first, end, usual_noise);
    for (size_t key = first; key < end; key++) {
        for (size_t run = 0; run < runs; run++) {
            judge_change(gpus,
                         (oddity){.run = run,
                                  .key = key,
                                  .usual = gpus->crowds[key].median,
                                  .change = gpus->changes[key * runs + run]},
                         DEVIATIONS_FOR_A_ROW * fmax(gpus->crowds[key].deviation, usual_noise));
        }
    }
}

static bool judge_fleet(fleet *gpus) {
    const wg_survey *survey = gpus->survey;
    const size_t room = survey->key_count + survey->run_count;
    gpus->changes = calloc(survey->key_count * survey->run_count + 3 * room, sizeof *gpus->changes);
    gpus->crowds = calloc(room, sizeof *gpus->crowds);
    if (!gpus->changes || !gpus->crowds) {
        return false;
    }
    gpus->values = gpus->changes + survey->key_count * survey->run_count;
    gpus->scratch = gpus->values + room;
    gpus->medians = gpus->scratch + room;
    for (size_t first = 0, end = 0; first < survey->key_count; first = end) {
        end = wg_end_of_family(survey, first);
        judge_family(gpus, first, end);
    }
    return !gpus->lacks_memory;
}

/* The gravest, where WG_PAIR_SAME is none. `counts` has an item a verdict, and leaves out families.
 */
static wg_pair_verdict verdict_of(const fleet *gpus, size_t run, int64_t *counts) {
    wg_pair_verdict gravest =
        gpus->survey->runs[run].side.rows.count > 0 ? WG_PAIR_SAME : WG_PAIR_MISSING;
    for (size_t i = 0; i < gpus->count; i++) {
        const oddity *item = &gpus->found[i];
        if (item->run == run) {
            gravest = item->verdict < gravest ? item->verdict : gravest;
            counts[item->verdict] += item->family_rows == 0;
        }
    }
    return gravest;
}

static const char *uuid_of(const wg_surveyed_run *run) {
    return wg_environment_get(&run->side.environment, "uuid");
}

/* What sets a run apart from a sound one, if there is one, or shows that a job was misplaced. */
static wg_phrase remark_on(const wg_survey *survey, const wg_surveyed_run *run,
                           const wg_surveyed_run *sound) {
    wg_phrase remark = {""};
    for (const wg_surveyed_run *other = survey->runs; other < run && !*remark.text; other++) {
        if (*uuid_of(run) && strcmp(uuid_of(other), uuid_of(run)) == 0) {
            wg_append(remark.text, sizeof remark.text, "the same card as %s", other->name);
        }
    }
    if (run->side.rows.count == 0) {
        return (wg_phrase){"no results"};
    }
    return *remark.text || !sound ? remark
                                  : wg_phrase_differences(&sound->side, &run->side, "not", false);
}

static const wg_surveyed_run *find_sound_run(const fleet *gpus) {
    for (size_t run = 0; run < gpus->survey->run_count; run++) {
        if (verdict_of(gpus, run, (int64_t[WG_PAIR_VERDICTS]){0}) == WG_PAIR_SAME) {
            return &gpus->survey->runs[run];
        }
    }
    return NULL;
}

static void list_gpus(wg_lister *lister, const void *subject) {
    const fleet *gpus = subject;
    const wg_surveyed_run *sound = find_sound_run(gpus);
    for (size_t i = 0; i < gpus->survey->run_count; i++) {
        const wg_surveyed_run *run = &gpus->survey->runs[i];
        int64_t counts[WG_PAIR_VERDICTS] = {0};
        const wg_pair_verdict verdict = verdict_of(gpus, i, counts);
        const wg_phrase remark = remark_on(gpus->survey, run, sound);
        if (verdict == WG_PAIR_SAME && !*remark.text && !gpus->request->lists_all) {
            continue;
        }
        wg_cells line = {.count = 0};
        wg_put_text(&line, "run", run->name);
        wg_put_text(&line, "verdict", wg_pair_verdict_names[verdict]);
        for (wg_pair_verdict kind = 0; kind <= WG_PAIR_FASTER; kind++) {
            if (kind != WG_PAIR_INCONCLUSIVE) {
                wg_put_integer(&line, wg_pair_verdict_names[kind], counts[kind]);
            }
        }
        wg_put_text(&line, "uuid", uuid_of(run));
        wg_put_text(&line, "remark", remark.text);
        wg_list(lister, &line);
    }
}

static void list_oddity(wg_lister *lister, const wg_survey *survey, const oddity *item) {
    const wg_record *row = survey->cells[item->key * survey->run_count + item->run];
    wg_record key = *wg_row_of_key(survey, item->key);
    wg_phrase name, family = {""};
    if (item->family_rows > 0) {
        wg_append(family.text, sizeof family.text, "the median of its %zu rows", item->family_rows);
        key = (wg_record){.family = key.family,
                          .variant = "",
                          .cache = WG_DEFAULT_CACHE,
                          .data = WG_DEFAULT_DATA,
                          .mode = WG_DEFAULT_MODE,
                          .name = family.text};
        row = NULL;
    }
    wg_cells line = {.count = 0};
    wg_put_text(&line, "run", survey->runs[item->run].name);
    wg_put_text(&line, "verdict", wg_pair_verdict_names[item->verdict]);
    wg_put_key(&line, &key, &name);
    wg_put_real(&line, "fleet_us", exp(item->usual), TIME_DIGITS);
    wg_put_real(&line, "time_us", row ? row->time_us : (double)NAN, TIME_DIGITS);
    wg_put_change(&line, item->change);
    wg_put_text(&line, "remark", row && !row->is_ok ? row->note : "");
    wg_list(lister, &line);
}

/* A slow card is slow in hundreds of rows, so people are shown only its first few. */
static void list_oddities(wg_lister *lister, const void *subject) {
    enum { MOST_ROWS_A_GPU = 8 };
    const fleet *gpus = subject;
    for (size_t run = 0; run < gpus->survey->run_count; run++) {
        size_t rows = 0;
        for (size_t i = 0; i < gpus->count; i++) {
            const oddity *item = &gpus->found[i];
            if (item->run == run &&
                (item->family_rows > 0 || rows++ < MOST_ROWS_A_GPU || gpus->request->lists_all)) {
                list_oddity(lister, gpus->survey, item);
            }
        }
    }
}

static bool phrase_outcome(const fleet *gpus, wg_phrase *outcome) {
    enum { MOST_NAMES = 8 };
    wg_phrase names = {""};
    size_t outliers = 0;
    for (size_t run = 0; run < gpus->survey->run_count; run++) {
        if (wg_is_regression(verdict_of(gpus, run, (int64_t[WG_PAIR_VERDICTS]){0})) &&
            ++outliers <= MOST_NAMES) {
            wg_append(names.text, sizeof names.text, "%s%.40s", outliers > 1 ? ", " : ": ",
                      gpus->survey->runs[run].name);
        }
    }
    const bool passes = outliers == 0 && gpus->judged > 0;
    wg_append(outcome->text, sizeof outcome->text,
              "%s: %zu outlier%s among %zu runs at a threshold of %g%% (%zu rows compared)%s%s",
              passes ? "PASS" : "FAIL", outliers, outliers == 1 ? "" : "s", gpus->survey->run_count,
              gpus->request->threshold_pct, gpus->judged, names.text,
              outliers > MOST_NAMES ? ", ..." : "");
    return passes;
}

wg_exit wg_survey_fleet(const wg_compare_request *request, const wg_survey *survey,
                        wg_reason *why) {
    fleet gpus = {.request = request, .survey = survey};
    wg_exit status = WG_EXIT_USAGE;
    if (judge_fleet(&gpus)) {
        wg_phrase outcome = {""};
        const bool passes = phrase_outcome(&gpus, &outcome);
        wg_write_listing(stdout, request->format,
                         &(wg_listing){outcome.text, passes, list_gpus, list_oddities, &gpus});
        status = passes ? WG_EXIT_OK : WG_EXIT_FAILED;
    } else {
        wg_refuse(why, "out of memory");
    }
    free(gpus.found);
    free(gpus.changes);
    free(gpus.crowds);
    return status;
}
