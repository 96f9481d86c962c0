#include "bench/analysis/change.h"

#include "harness/base/number.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

static const double PERCENT = 100;
/* No two processes are taken to agree on a time better than this. */
static const double LEAST_SPREAD_PCT = 0.25;
/* The gap between launches moves by about this much, whatever the kernel's length. */
static const double LAUNCH_SPREAD_US = 0.03;
/* How far a time's interval is taken to reach where the samples are too few to give one. */
static const double ASSUMED_REACH = 0.05;

/* What a logarithm and its inverse may leave of a value of 0, as a share of the offset. */
static const double ROUNDING = 1e-9;

/* Student's t for a sample of at least this size, at chances of 1 in 40 and 1 in 10,000. */
static const struct {
    size_t repeats;
    double usual, rare;
} QUANTILES[] = {{WG_FEWEST_REPEATS, 4.30, 70.7},
                 {4, 3.18, 22.2},
                 {5, 2.78, 13.03},
                 {6, 2.57, 9.68},
                 {7, 2.45, 8.02},
                 {9, 2.31, 6.44},
                 {12, 2.20, 5.45},
                 {20, 2.09, 4.59}};

bool wg_is_time(const wg_metric *metric) {
    return strcmp(metric->column, "time_us") == 0;
}

double wg_cost_of(const wg_metric *metric, const wg_record *row) {
    double value = wg_is_time(metric) ? row->time_us : wg_record_number(row, metric->column);
    if (isnan(value) && metric->is_zero_if_empty && metric->is_zero_if_empty(row) &&
        wg_table_find(row->table, metric->column) != WG_NO_COLUMN) {
        value = 0;
    }
    const double cost = log(value + metric->offset);
    return isfinite(cost) ? (metric->is_better_high ? -cost : cost) : (double)NAN;
}

double wg_value_of_cost(const wg_metric *metric, double log_cost) {
    const double value = exp(metric->is_better_high ? -log_cost : log_cost) - metric->offset;
    return metric->is_count || value < metric->offset * ROUNDING ? fabs(round(value)) : value;
}

/* The `ok` row with the highest or the lowest cost, or NULL if none has one. */
static const wg_record *extreme_row(const wg_metric *metric, const wg_repeats *repeats,
                                    bool is_worst) {
    const wg_record *found = NULL;
    double extreme = -HUGE_VAL;
    for (size_t i = repeats->count - repeats->ok_count; i < repeats->count; i++) {
        const double cost = (is_worst ? 1 : -1) * wg_cost_of(metric, repeats->rows[i]);
        if (cost > extreme) {
            extreme = cost;
            found = repeats->rows[i];
        }
    }
    return found;
}

void wg_costs_of(const wg_metric *metric, const wg_row_matrix *matrix, size_t key, double *costs) {
    for (size_t run = 0; run < matrix->run_count; run++) {
        const wg_record *row = extreme_row(metric, wg_repeats_at(matrix, key, run), true);
        costs[run] = row ? wg_cost_of(metric, row) : (double)NAN;
    }
}

/* How far a row's own interval reaches towards its worse or its better end. */
static double own_reach(const wg_metric *metric, const wg_record *row, bool is_worse_end) {
    const bool is_high = is_worse_end != metric->is_better_high;
    if (wg_is_time(metric)) {
        const double reach = fabs(log((is_high ? row->high_us : row->low_us) / row->time_us));
        return isnan(reach) ? ASSUMED_REACH : reach;
    }
    char end[WG_NAME_SIZE];
    snprintf(end, sizeof end, "%s_%s", metric->column, is_high ? "hi" : "lo");
    return fmax(fabs(log(wg_record_number(row, end) / wg_record_number(row, metric->column))), 0);
}

/* NaN where nothing is stated. */
static double stated_pct(const wg_metric *metric, const wg_record *row, wg_stated_spread stated) {
    if (!isnan(stated.measured_pct) || !wg_is_time(metric)) {
        return stated.measured_pct;
    }
    return isnan(row->spread_pct) ? stated.given_pct : row->spread_pct;
}

/* Only where both say. */
static bool differ_in(const wg_environment *before, const wg_environment *after, const char *key) {
    const char *was = wg_environment_get(before, key), *is = wg_environment_get(after, key);
    return *was && *is && strcmp(was, is) != 0;
}

wg_row_pair wg_pair_rows(const wg_metric *metric, const wg_row_matrix *matrix, size_t key,
                         size_t from, size_t to, bool is_worst) {
    const wg_environment *before = &matrix->runs[from].environment;
    const wg_environment *after = &matrix->runs[to].environment;
    return (wg_row_pair){extreme_row(metric, wg_repeats_at(matrix, key, from), is_worst),
                         extreme_row(metric, wg_repeats_at(matrix, key, to), is_worst),
                         .is_other_card = differ_in(before, after, "uuid"),
                         .is_other_cpu = differ_in(before, after, "host_cpu"),
                         .l2_bytes = fmax(wg_read_number(wg_environment_get(before, "l2_bytes")),
                                          wg_read_number(wg_environment_get(after, "l2_bytes")))};
}

bool wg_measure_change(const wg_metric *metric, const wg_row_pair *pair, wg_stated_spread stated,
                       wg_metric_change *change) {
    if (!pair->before || !pair->after) {
        return false;
    }
    const wg_noise_rule *rule = metric->rules;
    while (rule->applies && !rule->applies(pair)) {
        rule++;
    }
    *change = (wg_metric_change){metric, rule->noise, pair->before, pair->after,
                                 .loss = wg_cost_of(metric, pair->after) -
                                         wg_cost_of(metric, pair->before)};
    if (!rule->noise || isnan(change->loss)) {
        return false;
    }
    /* Nothing tells how much of a stated spread rows share, so all of it may be. */
    const wg_spread assumed =
        pair->is_other_card ? rule->noise->other_card : rule->noise->same_card;
    double own = 0, shared = 0, least = 0;
    for (int i = 0; i < 2; i++) {
        const wg_record *row = i == 0 ? pair->before : pair->after;
        const double pct = stated_pct(metric, row, stated);
        const double launch_pct =
            wg_is_time(metric) ? PERCENT * LAUNCH_SPREAD_US / row->time_us : 0;
        own = hypot(own, isnan(pct) ? fmax(assumed.own_pct, launch_pct) : 0);
        shared = hypot(shared, isnan(pct) ? assumed.shared_pct : pct);
        least = hypot(least, fmax(pct, 0));
    }
    const double scale = WG_DEVIATIONS_FOR_95 / PERCENT;
    const double spread = scale * hypot(own, shared);
    const double most = fmax(log1p(rule->noise->most_pct / PERCENT), scale * least);
    change->shared = scale * shared;
    change->down = fmin(most, hypot(spread, hypot(own_reach(metric, pair->after, false),
                                                  own_reach(metric, pair->before, true))));
    change->up = fmin(most, hypot(spread, hypot(own_reach(metric, pair->after, true),
                                                own_reach(metric, pair->before, false))));
    /* An event that never happened before has no rate to vary about. */
    const double had = metric->is_count ? wg_record_number(pair->before, metric->column) : 0;
    if (had > 0) {
        change->down = change->up = hypot(spread, WG_DEVIATIONS_FOR_95 * sqrt(2 / had));
    }
    return true;
}

/* NaN if the row has no interval. */
static double reach_of_time(const wg_record *row, double end_us, double given_pct) {
    const double assumed_pct = isnan(given_pct) ? LEAST_SPREAD_PCT : given_pct;
    const double spread_pct = isnan(row->spread_pct) ? assumed_pct : row->spread_pct;
    return hypot(log(end_us / row->time_us), WG_DEVIATIONS_FOR_95 * spread_pct / PERCENT);
}

wg_estimate wg_ratio_of_times(const wg_record *before, const wg_record *after) {
    const double ratio = after->time_us / before->time_us, none = (double)NAN;
    const double down = hypot(reach_of_time(after, after->low_us, none),
                              reach_of_time(before, before->high_us, none));
    const double up = hypot(reach_of_time(after, after->high_us, none),
                            reach_of_time(before, before->low_us, none));
    return (wg_estimate){ratio, ratio * exp(-down), ratio * exp(up)};
}

double wg_noise_of_time(const wg_record *row, double given_pct) {
    const double own =
        (reach_of_time(row, row->low_us, given_pct) + reach_of_time(row, row->high_us, given_pct)) /
        2;
    return (isfinite(own) ? own : reach_of_time(row, row->time_us, given_pct)) /
           WG_DEVIATIONS_FOR_95;
}

double wg_measured_spread_pct(const double *costs, size_t count, double threshold_pct) {
    size_t repeats = 0;
    double mean = 0;
    double squares = 0;
    for (size_t i = 0; i < count; i++) {
        if (!isnan(costs[i])) {
            const double gap = costs[i] - mean;
            mean += gap / (double)++repeats;
            squares += gap * (costs[i] - mean);
        }
    }
    if (repeats < WG_FEWEST_REPEATS) {
        return (double)NAN;
    }
    size_t line = WG_COUNT(QUANTILES) - 1;
    while (QUANTILES[line].repeats > repeats) {
        line--;
    }
    /* For a steady row the threshold guards against chance. An unsteady one needs the rest of its
     * guard from the interval, or a run of many such rows would seldom pass. */
    const double deviation = sqrt(squares / (double)(repeats - 1));
    const double reach =
        fmax(QUANTILES[line].usual * deviation,
             QUANTILES[line].rare * deviation - log1p(threshold_pct / PERCENT) / M_SQRT2);
    return fmax(PERCENT * reach / WG_DEVIATIONS_FOR_95, LEAST_SPREAD_PCT);
}
