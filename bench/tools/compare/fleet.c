/* Holds each GPU's run against the others', and names the outliers. */
#include "bench/analysis/levels.h"
#include "bench/tools/compare/listing.h"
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
    const wg_metric *metric; /* NULL for a status */
    size_t family_rows;      /* 0 unless it concerns the whole of the key's family */
    double baseline, change; /* of costs */
} outlier;

typedef struct {
    const wg_compare_request *request;
    const wg_row_matrix *matrix;
    double threshold;
    WG_ARRAY(outlier) found;
    size_t judged; /* keys that enough runs have timed */
    bool lacks_memory;

    double *changes;    /* of time, from each key's baseline: [key * run_count + run] */
    double *deviations; /* one a run: of its rows about their median change */
    double *shared;     /* one a key: the noise of its time that like rows share */
    double *costs, *values, *scratch; /* each with room for a value a key or a run */
} fleet;

static void add_outlier(fleet *gpus, outlier item) {
    gpus->lacks_memory |= !WG_PUSH(&gpus->found, item);
}

static void judge_change(fleet *gpus, outlier item, double noise) {
    if (fabs(item.change) > gpus->threshold + noise) {
        item.verdict = item.change > 0 ? WG_PAIR_SLOWER : WG_PAIR_FASTER;
        add_outlier(gpus, item);
    }
}

/* A wrong or failed row always counts; a skipped or absent one if half the runs have it ok. */
static void judge_statuses(fleet *gpus, size_t key, double baseline) {
    const wg_row_matrix *matrix = gpus->matrix;
    size_t ok = 0;
    for (size_t run = 0; run < matrix->run_count; run++) {
        ok += wg_repeats_at(matrix, key, run)->ok_count > 0;
    }
    const bool is_expected =
        2 * ok >= matrix->run_count && !wg_is_follow_up(wg_row_of_key(matrix, key));
    for (size_t run = 0; run < matrix->run_count; run++) {
        const wg_record *row = wg_row_at(matrix, key, run);
        if ((row && row->is_fault) || (is_expected && !(row && row->is_ok))) {
            add_outlier(gpus, (outlier){run, key, row ? WG_PAIR_BROKEN : WG_PAIR_MISSING,
                                        .baseline = baseline, .change = (double)NAN});
        }
    }
}

/* As the gate would measure it from the run `from`, with the spreads between cards. A slower kind
 * of host is one of the things to find. */
static bool measure(const fleet *gpus, const wg_metric *metric, size_t key, size_t from, size_t run,
                    wg_metric_change *change) {
    wg_row_pair pair = wg_pair_rows(metric, gpus->matrix, key, from, run, true);
    pair.is_other_card = true;
    pair.is_other_cpu = false;
    return wg_measure_change(metric, &pair,
                             (wg_stated_spread){(double)NAN, gpus->request->spread_pct}, change);
}

static size_t nearest_run(const fleet *gpus, double cost) {
    size_t nearest = 0;
    for (size_t run = 1; run < gpus->matrix->run_count; run++) {
        if (isnan(gpus->costs[nearest]) ||
            fabs(gpus->costs[run] - cost) < fabs(gpus->costs[nearest] - cost)) {
            nearest = run;
        }
    }
    return nearest;
}

/* Fills `costs`, and finds the level that the runs are held against. `most` is the noisiest of
 * their changes from the median run. */
static wg_center find_baseline(fleet *gpus, const wg_metric *metric, size_t key,
                               wg_metric_change *most) {
    const size_t runs = gpus->matrix->run_count;
    wg_costs_of(metric, gpus->matrix, key, gpus->costs);
    const size_t middle =
        nearest_run(gpus, wg_find_center(gpus->costs, runs, gpus->scratch).median);
    *most = (wg_metric_change){0};
    for (size_t run = 0; run < runs; run++) {
        wg_metric_change change;
        if (measure(gpus, metric, key, middle, run, &change) && change.down >= most->down) {
            *most = change;
        }
    }
    memcpy(gpus->values, gpus->costs, runs * sizeof *gpus->costs);
    return wg_find_fast_level(gpus->values, runs, gpus->threshold + most->down, gpus->scratch);
}

static void describe_times(fleet *gpus, size_t key) {
    const size_t runs = gpus->matrix->run_count;
    wg_metric_change most;
    const wg_center baseline =
        find_baseline(gpus, wg_metrics_of(wg_row_of_key(gpus->matrix, key)), key, &most);
    const bool is_judged = baseline.count >= FEWEST_PEERS;
    gpus->judged += is_judged;
    gpus->shared[key] = is_judged ? most.shared : (double)NAN;
    for (size_t run = 0; run < runs; run++) {
        gpus->changes[key * runs + run] =
            is_judged ? gpus->costs[run] - baseline.median : (double)NAN;
    }
    judge_statuses(gpus, key, baseline.median);
}

/* A run is an outlier only if the gate would fail it too. A few GPUs can agree on a row by luck, so
 * no time is taken to be steadier than its family's median. */
static void judge_metric(fleet *gpus, size_t key, const wg_metric *metric,
                         double family_deviation) {
    wg_metric_change change;
    const wg_center baseline = find_baseline(gpus, metric, key, &change);
    const size_t from = nearest_run(gpus, baseline.median);
    const double reach =
        DEVIATIONS_FOR_A_ROW * fmax(baseline.deviation, wg_is_time(metric) ? family_deviation : 0);
    for (size_t run = 0; baseline.count >= FEWEST_PEERS && run < gpus->matrix->run_count; run++) {
        if (measure(gpus, metric, key, from, run, &change)) {
            judge_change(gpus,
                         (outlier){run, key, .metric = metric, .baseline = baseline.median,
                                   .change = gpus->costs[run] - baseline.median},
                         fmax(change.down, fmin(reach, log1p(change.noise->most_pct / 100))));
        }
    }
}

/* Each GPU's median change of time over the family's rows, against the other GPUs'. Returns the
 * deviation of a row about such a median. */
static double judge_whole_family(fleet *gpus, size_t first, size_t end) {
    const size_t runs = gpus->matrix->run_count;
    size_t most_rows = 0;
    for (size_t run = 0; run < runs; run++) {
        for (size_t key = first; key < end; key++) {
            gpus->values[key - first] = gpus->changes[key * runs + run];
        }
        const wg_center rows = wg_find_center(gpus->values, end - first, gpus->scratch);
        gpus->costs[run] = rows.count >= FEWEST_ROWS_FOR_A_FAMILY ? rows.median : (double)NAN;
        most_rows = rows.count > most_rows ? rows.count : most_rows;
        gpus->deviations[run] = rows.deviation;
    }
    const double row_deviation = wg_find_center(gpus->deviations, runs, gpus->scratch).median;
    const double least =
        fmax(wg_find_center(gpus->shared + first, end - first, gpus->scratch).median,
             DEVIATIONS_FOR_A_FAMILY * row_deviation / sqrt((double)most_rows));
    memcpy(gpus->values, gpus->costs, runs * sizeof *gpus->costs);
    const wg_center baseline =
        wg_find_fast_level(gpus->values, runs, gpus->threshold + least, gpus->scratch);
    for (size_t run = 0; run < runs; run++) {
        judge_change(gpus,
                     (outlier){run, first, .family_rows = most_rows, .baseline = (double)NAN,
                               .change = gpus->costs[run] - baseline.median},
                     fmax(least, DEVIATIONS_FOR_A_FAMILY * baseline.deviation));
    }
    return row_deviation;
}

static void judge_family(fleet *gpus, size_t first, size_t end) {
    for (size_t key = first; key < end; key++) {
        describe_times(gpus, key);
    }
    const double deviation = judge_whole_family(gpus, first, end);
    for (size_t key = first; key < end; key++) {
        for (const wg_metric *metric = wg_metrics_of(wg_row_of_key(gpus->matrix, key));
             metric->column; metric++) {
            judge_metric(gpus, key, metric, deviation);
        }
    }
}

static bool judge_fleet(fleet *gpus) {
    const wg_row_matrix *matrix = gpus->matrix;
    double **const arrays[] = {&gpus->deviations, &gpus->shared, &gpus->costs, &gpus->values,
                               &gpus->scratch};
    const size_t cells = matrix->key_count * matrix->run_count;
    const size_t room = matrix->key_count + matrix->run_count;
    gpus->changes = calloc(cells + WG_COUNT(arrays) * room, sizeof *gpus->changes);
    if (!gpus->changes) {
        return false;
    }
    for (size_t i = 0; i < WG_COUNT(arrays); i++) {
        *arrays[i] = gpus->changes + cells + i * room;
    }
    for (size_t first = 0, end = 0; first < matrix->key_count; first = end) {
        end = wg_end_of_family(matrix, first);
        judge_family(gpus, first, end);
    }
    return !gpus->lacks_memory;
}

/* The most severe, where WG_PAIR_SAME is none. `counts` has an item a verdict, and leaves out
 * families. */
static wg_pair_verdict verdict_of(const fleet *gpus, size_t run, int64_t *counts) {
    wg_pair_verdict worst = gpus->matrix->runs[run].row_count > 0 ? WG_PAIR_SAME : WG_PAIR_MISSING;
    for (size_t i = 0; i < gpus->found.count; i++) {
        const outlier *item = &gpus->found.items[i];
        if (item->run == run) {
            worst = item->verdict < worst ? item->verdict : worst;
            counts[item->verdict] += item->family_rows == 0;
        }
    }
    return worst;
}

static const char *uuid_of(const wg_results *run) {
    return wg_environment_get(&run->environment, "uuid");
}

/* What sets a run apart from a healthy one, if there is one, or shows that a job was misplaced. */
static wg_phrase remark_on(const wg_row_matrix *matrix, const wg_results *run,
                           const wg_results *healthy) {
    wg_phrase remark = {""};
    for (const wg_results *other = matrix->runs; other < run && !*remark.text; other++) {
        if (*uuid_of(run) && strcmp(uuid_of(other), uuid_of(run)) == 0) {
            wg_append(remark.text, sizeof remark.text, "the same card as %s", wg_run_name(other));
        }
    }
    if (run->row_count == 0) {
        return (wg_phrase){"no results"};
    }
    return *remark.text || !healthy ? remark : wg_phrase_differences(healthy, run, "not", false);
}

static const wg_results *find_healthy_run(const fleet *gpus) {
    for (size_t run = 0; run < gpus->matrix->run_count; run++) {
        if (verdict_of(gpus, run, (int64_t[WG_PAIR_VERDICTS]){0}) == WG_PAIR_SAME) {
            return &gpus->matrix->runs[run];
        }
    }
    return NULL;
}

static void list_gpus(wg_lister *lister, const void *subject) {
    const fleet *gpus = subject;
    const wg_results *healthy = find_healthy_run(gpus);
    for (size_t i = 0; i < gpus->matrix->run_count; i++) {
        const wg_results *run = &gpus->matrix->runs[i];
        int64_t counts[WG_PAIR_VERDICTS] = {0};
        const wg_pair_verdict verdict = verdict_of(gpus, i, counts);
        const wg_phrase remark = remark_on(gpus->matrix, run, healthy);
        if (verdict == WG_PAIR_SAME && !*remark.text && !gpus->request->lists_all) {
            continue;
        }
        wg_cells line = {.count = 0};
        wg_put_text(&line, "run", wg_run_name(run));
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

static void list_outlier(wg_lister *lister, const wg_row_matrix *matrix, const outlier *item) {
    const wg_record *row = item->family_rows > 0 ? NULL : wg_row_at(matrix, item->key, item->run);
    const wg_metric *metric = item->metric;
    const bool is_time = !metric || wg_is_time(metric);
    wg_record key = *wg_row_of_key(matrix, item->key);
    wg_phrase name, family = {""}, remark = {""};
    if (item->family_rows > 0) {
        wg_append(family.text, sizeof family.text, "the median of its %zu rows", item->family_rows);
        key = (wg_record){.family = key.family,
                          .variant = "",
                          .cache = WG_DEFAULT_CACHE,
                          .data = WG_DEFAULT_DATA,
                          .mode = WG_DEFAULT_MODE,
                          .name = family.text};
    } else if (!is_time) {
        remark = wg_phrase_values(metric, wg_value_of_cost(metric, item->baseline + item->change),
                                  "not", wg_value_of_cost(metric, item->baseline));
    }
    wg_cells line = {.count = 0};
    wg_put_text(&line, "run", wg_run_name(&matrix->runs[item->run]));
    wg_put_text(&line, "verdict", wg_pair_verdict_names[item->verdict]);
    wg_put_key(&line, &key, &name);
    wg_put_real(&line, "fleet_us", is_time ? exp(item->baseline) : (double)NAN, TIME_DIGITS);
    wg_put_real(&line, "time_us", row ? row->time_us : (double)NAN, TIME_DIGITS);
    wg_put_change(&line, is_time ? item->change : (double)NAN);
    wg_put_text(&line, "remark", row && !row->is_ok ? row->note : remark.text);
    wg_list(lister, &line);
}

/* A slow card is slow in hundreds of rows, so people are shown only its first few. */
static void list_outliers(wg_lister *lister, const void *subject) {
    enum { MOST_ROWS_A_GPU = 8 };
    const fleet *gpus = subject;
    for (size_t run = 0; run < gpus->matrix->run_count; run++) {
        size_t rows = 0;
        for (size_t i = 0; i < gpus->found.count; i++) {
            const outlier *item = &gpus->found.items[i];
            if (item->run == run &&
                (item->family_rows > 0 || rows++ < MOST_ROWS_A_GPU || gpus->request->lists_all)) {
                list_outlier(lister, gpus->matrix, item);
            }
        }
    }
}

static bool phrase_outcome(const fleet *gpus, wg_phrase *outcome) {
    enum { MOST_NAMES = 8 };
    wg_phrase names = {""};
    size_t outliers = 0;
    for (size_t run = 0; run < gpus->matrix->run_count; run++) {
        if (wg_is_regression(verdict_of(gpus, run, (int64_t[WG_PAIR_VERDICTS]){0})) &&
            ++outliers <= MOST_NAMES) {
            wg_append(names.text, sizeof names.text, "%s%.40s", outliers > 1 ? ", " : ": ",
                      wg_run_name(&gpus->matrix->runs[run]));
        }
    }
    const bool passes = outliers == 0 && gpus->judged > 0;
    wg_append(outcome->text, sizeof outcome->text,
              "%s: %zu outlier%s among %zu runs at a threshold of %g%% (%zu rows compared)%s%s",
              passes ? "PASS" : "FAIL", outliers, outliers == 1 ? "" : "s", gpus->matrix->run_count,
              gpus->request->threshold_pct, gpus->judged, names.text,
              outliers > MOST_NAMES ? ", ..." : "");
    return passes;
}

wg_exit wg_report_fleet(const wg_compare_request *request, const wg_row_matrix *matrix) {
    fleet gpus = {
        .request = request, .matrix = matrix, .threshold = log1p(request->threshold_pct / 100)};
    wg_exit status = WG_EXIT_USAGE;
    if (judge_fleet(&gpus)) {
        wg_phrase outcome = {""};
        const bool passes = phrase_outcome(&gpus, &outcome);
        wg_write_listing(stdout, request->format,
                         &(wg_listing){outcome.text, passes, list_gpus, list_outliers, &gpus});
        status = passes ? WG_EXIT_OK : WG_EXIT_FAILED;
    }
    free(gpus.found.items);
    free(gpus.changes);
    return status;
}
