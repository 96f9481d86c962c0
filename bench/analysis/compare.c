#include "bench/analysis/compare.h"

#include "harness/measure/stats.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

const char *const wg_pair_verdict_names[WG_PAIR_VERDICTS] = {
    "broken", "missing", "slower", "inconclusive", "faster", "fixed", "added", "untimed", "same"};

static const double PERCENT = 100;
/* The lower quartile of the distance between the absolute values of two standard normal draws. */
static const double QUARTILE_OF_GAPS = 0.238;
/* Scatter accounts for no more than this, however high the threshold lets it seem. */
static const double MOST_SCATTER = 0.04;
/* The standard error of a median over that of a mean. */
static const double MEDIAN_ERROR = 1.25;

/* A row is held against this many of the next ones. Nine rows of a variant give enough gaps. */
enum { NEIGHBOURS = 8, LEAST_GAPS = 36, SMALLEST_GROUP = 4 };

typedef struct {
    wg_metric_change change;
    wg_pair *pair;
    const char *variant, *value; /* what it is being grouped by */
} member;

typedef struct {
    const wg_row_matrix *matrix;
    const wg_compare_rules *rules;
    double threshold;
    wg_comparison *out;
    WG_ARRAY(member) changes; /* of one family, in order of key */
    double *scratch;          /* NEIGHBOURS values a key, and one a run */
} gate;

const wg_record *wg_pair_row(const wg_pair *pair) {
    return pair->after ? pair->after : pair->before;
}

static double percent_of(double change) {
    return PERCENT * expm1(change);
}

/* ---- One key ---- */

/* Only failed checks have rows, so one that is absent has passed, if it was made. */
static wg_pair_verdict judge_absence(const wg_repeats *before, const wg_results *run) {
    const wg_record *row = before->rows[0];
    if (wg_is_check(row)) {
        return wg_results_table(run, row->family) ? WG_PAIR_FIXED : WG_PAIR_UNTIMED;
    }
    const bool is_due = !wg_is_follow_up(row) || wg_is_unfinished(run, row->family);
    return before->ok_count > 0 && is_due ? WG_PAIR_MISSING : WG_PAIR_UNTIMED;
}

static wg_pair_verdict judge_statuses(const wg_repeats *before, const wg_repeats *after) {
    const wg_record *row = after->rows[0];
    if (before->count == 0) {
        return row->is_fault ? WG_PAIR_BROKEN : WG_PAIR_ADDED;
    }
    if (!row->is_ok && !wg_is_check(row) && (row->is_fault || before->rows[0]->is_ok)) {
        return WG_PAIR_BROKEN;
    }
    if (after->ok_count == 0) {
        return before->ok_count > 0 ? WG_PAIR_BROKEN : WG_PAIR_UNTIMED;
    }
    return before->ok_count > 0 ? WG_PAIR_INCONCLUSIVE : WG_PAIR_FIXED;
}

/* Where a key repeats, worst is held against worst and best against best, and the greater loss
 * counts, so that no number of other rows can outvote a slow one. */
static bool measure(const gate *self, size_t key, const wg_metric *metric,
                    wg_metric_change *change) {
    const wg_row_matrix *matrix = self->matrix;
    wg_costs_of(metric, matrix, key, self->scratch);
    const wg_stated_spread stated = {wg_measured_spread_pct(self->scratch + WG_FIRST_REPEAT,
                                                            matrix->run_count - WG_FIRST_REPEAT,
                                                            self->rules->threshold_pct),
                                     self->rules->spread_pct};
    self->out->has_measured_spread |= !isnan(stated.measured_pct);
    bool is_measured = false;
    for (int is_worst = 0; is_worst < 2; is_worst++) {
        const wg_row_pair pair =
            wg_pair_rows(metric, matrix, key, WG_OLD_RUN, WG_NEW_RUN, is_worst);
        wg_metric_change found;
        if (wg_measure_change(metric, &pair, stated, &found) &&
            (!is_measured || found.loss - found.down > change->loss - change->down)) {
            *change = found;
            is_measured = true;
        }
    }
    return is_measured;
}

static bool add_pair(gate *self, size_t key) {
    const wg_repeats *before = wg_repeats_at(self->matrix, key, WG_OLD_RUN);
    const wg_repeats *after = wg_repeats_at(self->matrix, key, WG_NEW_RUN);
    if (before->count + after->count == 0) {
        return true;
    }
    const double none = (double)NAN;
    wg_pair *pair = &self->out->pairs[self->out->count++];
    *pair = (wg_pair){wg_row_at(self->matrix, key, WG_OLD_RUN),
                      wg_row_at(self->matrix, key, WG_NEW_RUN),
                      after->count > 0 ? judge_statuses(before, after)
                                       : judge_absence(before, &self->matrix->runs[WG_NEW_RUN]),
                      .change_pct = none,
                      .low_pct = none,
                      .high_pct = none,
                      .limit_pct = none};
    if (pair->before && pair->after && !wg_is_check(pair->after)) {
        self->out->matched++;
    }
    if (pair->verdict != WG_PAIR_INCONCLUSIVE) {
        return true;
    }
    pair->before = before->rows[before->count - before->ok_count];
    pair->after = after->rows[after->count - after->ok_count];
    pair->change_pct = percent_of(log(pair->after->time_us / pair->before->time_us));
    for (const wg_metric *metric = wg_metrics_of(pair->after); metric->column; metric++) {
        member found = {.pair = pair};
        if (measure(self, key, metric, &found.change) && !WG_PUSH(&self->changes, found)) {
            return false;
        }
    }
    return true;
}

/* ---- One family ---- */

static bool shows_scatter(const gate *self, const member *item) {
    return wg_is_time(item->change.metric) && item->change.loss >= 0 &&
           item->change.loss <= self->threshold;
}

/* How far the noise of a time's change reaches, as the family's rows show it. A row's interval
 * cannot see what differs between processes, such as where its buffers lay, but neighbouring rows
 * of a variant then disagree about the change. Only losses within the threshold count, so that
 * neither gains nor regressions widen it. */
static double scatter_of(const gate *self) {
    const member *end = self->changes.items + self->changes.count;
    size_t count = 0;
    for (const member *item = self->changes.items; item < end; item++) {
        size_t taken = 0;
        for (const member *next = item + 1;
             shows_scatter(self, item) && next < end && taken < NEIGHBOURS &&
             strcmp(item->change.after->variant, next->change.after->variant) == 0;
             next++) {
            if (shows_scatter(self, next)) {
                self->scratch[count + taken++] = fabs(item->change.loss - next->change.loss);
            }
        }
        count += taken;
    }
    if (count < LEAST_GAPS) {
        return 0;
    }
    wg_median(self->scratch, count); /* sorts them */
    return fmin(WG_DEVIATIONS_FOR_95 * self->scratch[count / 4] / QUARTILE_OF_GAPS, MOST_SCATTER);
}

static void blame(const member *item, wg_slower_group group) {
    if (item->pair->verdict != WG_PAIR_SLOWER) {
        item->pair->verdict = WG_PAIR_SLOWER;
        item->pair->cause = item->change;
        item->pair->group = group;
    }
}

static void judge_change(const gate *self, const member *item, double scatter) {
    const wg_metric_change *change = &item->change;
    const bool is_time = wg_is_time(change->metric);
    /* The scatter holds the intervals' share of the noise too, so the two are not added. */
    const double down = fmax(change->down, is_time ? scatter : 0);
    const double low = change->loss - down, high = change->loss + fmax(change->up, scatter);
    const double limit_pct = percent_of(self->threshold + down);
    wg_pair *pair = item->pair;
    wg_sensitivity *unseen = &self->out->unseen;
    if (is_time) {
        pair->before = change->before;
        pair->after = change->after;
        pair->change_pct = percent_of(change->loss);
        pair->low_pct = percent_of(low);
        pair->high_pct = percent_of(high);
        pair->limit_pct = limit_pct;
    } else if (change->metric->offset < 1 && !(limit_pct <= unseen->other_pct)) {
        unseen->other_pct = limit_pct;
        unseen->other_column = change->metric->column;
    }
    if (low > self->threshold) {
        blame(item, (wg_slower_group){0});
    } else if (is_time && pair->verdict == WG_PAIR_INCONCLUSIVE && high < -self->threshold) {
        pair->verdict = WG_PAIR_FASTER;
    } else if (is_time && pair->verdict == WG_PAIR_INCONCLUSIVE &&
               fabs(change->loss) <= self->threshold) {
        pair->verdict = WG_PAIR_SAME;
    }
}

static int by_group(const void *left, const void *right) {
    const member *a = left, *b = right;
    int order = strcmp(a->change.metric->column, b->change.metric->column);
    order = order ? order : strcmp(a->variant, b->variant);
    return order ? order : strcmp(a->value, b->value);
}

/* The part of the noise that is each row's own averages out of the group's median. The noise is
 * that of the median row, so that a few unsteady rows do not excuse the rest. */
static void judge_group(const gate *self, const member *members, size_t count, const char *column) {
    double *losses = self->scratch, *shared = losses + count, *own = shared + count;
    for (size_t i = 0; i < count; i++) {
        const wg_metric_change *change = &members[i].change;
        losses[i] = change->loss;
        shared[i] = change->shared;
        own[i] = sqrt(fmax(change->down * change->down - change->shared * change->shared, 0));
    }
    const double loss = wg_median(losses, count).median;
    const double noise = hypot(wg_median(shared, count).median,
                               MEDIAN_ERROR * wg_median(own, count).median / sqrt((double)count));
    for (size_t i = 0; loss - noise > self->threshold && i < count; i++) {
        if (members[i].change.loss > self->threshold) {
            blame(&members[i], (wg_slower_group){count, loss, column});
        }
    }
}

/* The groups of rows that agree in a column, which may be NULL: over all variants, and in each. */
static void judge_groups(gate *self, const char *column) {
    member *items = self->changes.items;
    const size_t count = self->changes.count;
    for (int by_variant = 0; by_variant < 2; by_variant++) {
        for (size_t i = 0; i < count; i++) {
            items[i].variant = by_variant ? items[i].change.after->variant : "";
            items[i].value = column ? wg_record_text(items[i].change.after, column) : "";
        }
        qsort(items, count, sizeof *items, by_group);
        for (size_t first = 0, end = 1; first < count; first = end++) {
            while (end < count && by_group(&items[first], &items[end]) == 0) {
                end++;
            }
            if (end - first >= SMALLEST_GROUP) {
                judge_group(self, items + first, end - first, column);
            }
        }
    }
}

static void judge_family(gate *self, const wg_schema *schema) {
    const bool is_stated =
        !isnan(self->rules->spread_pct) || self->matrix->run_count > WG_FIRST_REPEAT;
    const double scatter = is_stated ? 0 : scatter_of(self);
    for (size_t i = 0; i < self->changes.count; i++) {
        judge_change(self, &self->changes.items[i], scatter);
    }
    judge_groups(self, NULL);
    judge_groups(self, "sweep");
    for (size_t i = 0; schema && schema->axes[i].name; i++) {
        if (!wg_is_numeric(schema->axes[i].initial)) {
            judge_groups(self, schema->axes[i].name);
        }
    }
}

static void sum_up(const gate *self) {
    wg_comparison *out = self->out;
    for (size_t i = 0; i < out->count; i++) {
        out->tally[out->pairs[i].verdict]++;
        out->unseen.most_pct = fmax(out->unseen.most_pct, out->pairs[i].limit_pct);
        self->scratch[i] = out->pairs[i].limit_pct;
    }
    out->unseen.median_pct = wg_median(self->scratch, out->count).median;
}

bool wg_compare_runs(const wg_row_matrix *matrix, const wg_compare_rules *rules,
                     wg_comparison *out) {
    const double none = (double)NAN;
    *out = (wg_comparison){.pairs = calloc(matrix->key_count + 1, sizeof *out->pairs),
                           .unseen = {none, none, none, ""}};
    gate self = {matrix, rules, log1p(rules->threshold_pct / PERCENT), out,
                 .scratch =
                     calloc(NEIGHBOURS * matrix->key_count + matrix->run_count, sizeof(double))};
    bool has_room = out->pairs && self.scratch;
    for (size_t first = 0, end = 0; has_room && first < matrix->key_count; first = end) {
        end = wg_end_of_family(matrix, first);
        self.changes.count = 0;
        for (size_t key = first; has_room && key < end; key++) {
            has_room = add_pair(&self, key);
        }
        if (self.changes.count > 0) {
            judge_family(&self, wg_row_of_key(matrix, first)->schema);
        }
    }
    if (has_room) {
        sum_up(&self);
    }
    free(self.changes.items);
    free(self.scratch);
    return has_room;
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
