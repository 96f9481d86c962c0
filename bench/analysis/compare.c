/* Changes are logarithms of ratios of times, so that slower and faster weigh alike, and
 * independent errors add in squares. */
#include "bench/analysis/compare.h"

#include "bench/analysis/compare_spread.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

const char *const wg_pair_verdict_names[WG_PAIR_VERDICTS] = {
    "broken", "missing", "slower", "inconclusive", "faster", "fixed", "added", "untimed", "same"};

static const double PERCENT = 100;
/* The lower quartile of the distance between two draws of a standard normal variable. */
static const double QUARTILE_OF_GAPS = 0.4506;

/* A row is held against this many of the next ones. Nine rows of a variant give enough gaps. */
enum { NEIGHBOURS = 8, LEAST_GAPS = 36 };

const wg_record *wg_pair_row(const wg_pair *pair) {
    return pair->after ? pair->after : pair->before;
}

static bool is_timed(const wg_pair *pair) {
    return pair->before && pair->after && pair->before->is_ok && pair->after->is_ok;
}

static double change_of(const wg_pair *pair) {
    return log(pair->after->time_us) - log(pair->before->time_us);
}

static int by_value(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* The standard deviation of a change, as one family's rows show it. A row's own interval cannot
 * see what differs between processes, such as where its buffers lay, but neighbouring rows of a
 * variant then disagree about the change. A real slowdown moves neighbours together, and the lower
 * quartile of their gaps holds even where it moves only some. 0 if the rows are too few. */
static double scatter_of(const wg_pair *pairs, size_t count, double *gaps) {
    size_t gap_count = 0;
    for (size_t i = 0; i < count; i++) {
        for (size_t j = i + 1; j < count && j <= i + NEIGHBOURS; j++) {
            if (is_timed(&pairs[i]) && is_timed(&pairs[j]) &&
                strcmp(pairs[i].after->variant, pairs[j].after->variant) == 0) {
                gaps[gap_count++] = fabs(change_of(&pairs[i]) - change_of(&pairs[j]));
            }
        }
    }
    if (gap_count < LEAST_GAPS) {
        return 0;
    }
    qsort(gaps, gap_count, sizeof *gaps, by_value);
    return gaps[gap_count / 4] / QUARTILE_OF_GAPS;
}

/* How far a row's true time may lie towards one end of its interval; NaN if it has none. */
static double reach(const wg_record *row, double end_us, const wg_compare_rules *rules) {
    double assumed_pct = isnan(rules->spread_pct) ? WG_LEAST_SPREAD_PCT : rules->spread_pct;
    double spread_pct = isnan(row->spread_pct) ? assumed_pct : row->spread_pct;
    return hypot(log(end_us / row->time_us), WG_DEVIATIONS_FOR_95 * spread_pct / PERCENT);
}

double wg_noise_of_time(const wg_record *row, const wg_compare_rules *rules) {
    double own = (reach(row, row->low_us, rules) + reach(row, row->high_us, rules)) / 2;
    return (isfinite(own) ? own : reach(row, row->time_us, rules)) / WG_DEVIATIONS_FOR_95;
}

wg_estimate wg_ratio_of_times(const wg_record *before, const wg_record *after,
                              const wg_compare_rules *rules) {
    double ratio = after->time_us / before->time_us;
    double down = hypot(reach(after, after->low_us, rules), reach(before, before->high_us, rules));
    double up = hypot(reach(after, after->high_us, rules), reach(before, before->low_us, rules));
    return (wg_estimate){ratio, ratio * exp(-down), ratio * exp(up)};
}

/* A server's latency follows the host's scheduler and other tenants, by more than any row shows. */
static bool has_unknown_spread(const wg_record *row, const wg_compare_rules *rules) {
    return strcmp(row->family, "load") == 0 && isnan(rules->spread_pct) && isnan(row->spread_pct);
}

static void judge_times(wg_pair *pair, double scatter, const wg_compare_rules *rules) {
    wg_record before = *pair->before;
    wg_record after = *pair->after;
    if (isnan(rules->spread_pct)) {
        before.spread_pct = wg_assumed_spread_pct(pair->before, pair->after);
        after.spread_pct = wg_assumed_spread_pct(pair->after, pair->before);
    }
    wg_estimate ratio = wg_ratio_of_times(&before, &after, rules);
    double change = change_of(pair);
    pair->change_pct = PERCENT * expm1(change);
    pair->verdict = WG_PAIR_INCONCLUSIVE;
    if (isnan(ratio.low) || isnan(ratio.high) || has_unknown_spread(pair->after, rules)) {
        return;
    }
    /* The scatter holds the intervals' share of the noise too, so the two are not added. */
    double low = fmin(log(ratio.low), change - WG_DEVIATIONS_FOR_95 * scatter);
    double high = fmax(log(ratio.high), change + WG_DEVIATIONS_FOR_95 * scatter);
    double threshold = log1p(rules->threshold_pct / PERCENT);
    pair->low_pct = PERCENT * expm1(low);
    pair->high_pct = PERCENT * expm1(high);
    if (low > threshold) {
        pair->verdict = WG_PAIR_SLOWER;
    } else if (high < -threshold) {
        pair->verdict = WG_PAIR_FASTER;
    } else if (low >= -threshold && high <= threshold) {
        pair->verdict = WG_PAIR_SAME;
    }
}

static wg_pair_verdict judge_statuses(const wg_pair *pair) {
    if (!pair->before) {
        return WG_PAIR_ADDED;
    }
    if (pair->before->is_ok) {
        return pair->after ? WG_PAIR_BROKEN : WG_PAIR_MISSING;
    }
    return pair->after && pair->after->is_ok ? WG_PAIR_FIXED : WG_PAIR_UNTIMED;
}

static void judge_family(wg_pair *pairs, size_t count, const wg_compare_rules *rules,
                         double *gaps) {
    double scatter = isnan(rules->spread_pct) ? scatter_of(pairs, count, gaps) : 0;
    for (wg_pair *pair = pairs; pair < pairs + count; pair++) {
        pair->change_pct = pair->low_pct = pair->high_pct = (double)NAN;
        if (is_timed(pair)) {
            judge_times(pair, scatter, rules);
        } else {
            pair->verdict = judge_statuses(pair);
        }
    }
}

static void match(const wg_keyed_rows *before, const wg_keyed_rows *after, bool across_modes,
                  wg_comparison *out) {
    for (size_t i = 0, j = 0; i < before->count || j < after->count;) {
        int order = i < before->count ? -1 : 1;
        if (i < before->count && j < after->count) {
            order = (across_modes ? wg_order_but_mode : wg_order_keys)(&before->items[i],
                                                                       &after->items[j]);
        }
        wg_pair *pair = &out->pairs[out->count++];
        pair->before = order <= 0 ? &before->items[i++] : NULL;
        pair->after = order >= 0 ? &after->items[j++] : NULL;
        out->matched += order == 0;
    }
}

bool wg_compare_runs(const wg_keyed_rows *before, const wg_keyed_rows *after,
                     const wg_compare_rules *rules, wg_comparison *out, wg_reason *why) {
    wg_pair *pairs = calloc(before->count + after->count + 1, sizeof *pairs);
    double *gaps = calloc(after->count + 1, NEIGHBOURS * sizeof *gaps);
    *out = (wg_comparison){.pairs = pairs};
    if (!pairs || !gaps) {
        free(gaps);
        return wg_refuse(why, "out of memory");
    }
    match(before, after, rules->across_modes, out);
    for (size_t first = 0, end = 1; first < out->count; first = end++) {
        const char *family = wg_pair_row(&pairs[first])->family;
        while (end < out->count && strcmp(wg_pair_row(&pairs[end])->family, family) == 0) {
            end++;
        }
        judge_family(pairs + first, end - first, rules, gaps);
    }
    free(gaps);
    for (size_t i = 0; i < out->count; i++) {
        out->tally[pairs[i].verdict]++;
    }
    return true;
}

bool wg_is_regression(wg_pair_verdict verdict) {
    return verdict <= WG_PAIR_SLOWER;
}

size_t wg_count_regressions(const wg_comparison *comparison) {
    size_t count = 0;
    for (wg_pair_verdict verdict = 0; wg_is_regression(verdict); verdict++) {
        count += comparison->tally[verdict];
    }
    return count;
}

bool wg_comparison_passes(const wg_comparison *comparison) {
    return comparison->matched > 0 && wg_count_regressions(comparison) == 0;
}
