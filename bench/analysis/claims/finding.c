#include "bench/analysis/claims/finding.h"

#include "bench/analysis/allocate.h"
#include "bench/analysis/change.h"
#include "harness/base/words.h"

#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

const char *const wg_verdict_names[WG_VERDICTS] = {
    "holds", "does not hold", "depends", "inconclusive", "not run", "not measurable here"};

/* An effect that passes the quoted figure by this factor is no longer the one that people quote. */
static const double FAR_FROM_QUOTED = 1.4;
/* Cases that differ by less may fall either side of a threshold by chance. */
static const double CLEAR_SPLIT = 1.25;

size_t wg_count_parts(const wg_claim *claim) {
    size_t count = 0;
    while (count < WG_MAX_TESTS && claim->tests[count].ratio) {
        count++;
    }
    return count;
}

bool wg_is_judged(wg_finding_verdict verdict) {
    return verdict != WG_NOT_RUN && verdict != WG_NOT_MEASURABLE;
}

bool wg_needs_only_commands(const wg_finding *finding) {
    return finding->verdict == WG_NOT_RUN && !*finding->why_skipped.text;
}

wg_label wg_effect_text(const wg_claim_test *test, double effect) {
    if (test->is_count) {
        return wg_format_label("%.0f%s%s", effect, *test->unit == '%' ? "" : " ", test->unit);
    }
    return test->unit ? wg_format_label("%s %s", wg_figure_text(effect).text, test->unit)
                      : wg_ratio_text(effect);
}

double wg_threshold_of(const wg_claim_test *test) {
    return test->at_least + test->at_most;
}

static wg_finding_verdict verdict_of(const wg_claim_test *test, wg_estimate ratio) {
    const bool is_floor = test->at_least > 0;
    if (is_floor ? ratio.low >= test->at_least : ratio.high <= test->at_most) {
        return WG_HOLDS;
    }
    return (is_floor ? ratio.high < test->at_least : ratio.low > test->at_most) ? WG_DOES_NOT_HOLD
                                                                                : WG_INCONCLUSIVE;
}

static bool has_interval(wg_estimate ratio) {
    return ratio.low > 0 && isfinite(ratio.high);
}

static void find_extremes(wg_test_outcome *outcome) {
    outcome->least.ratio.median = HUGE_VAL;
    for (const wg_evidence *item = outcome->items; item < outcome->items + outcome->count; item++) {
        if (item->counts && item->ratio.median < outcome->least.ratio.median) {
            outcome->least = *item;
        }
        if (item->counts && item->ratio.median >= outcome->most.ratio.median) {
            outcome->most = *item;
        }
    }
}

/* A small quoted gain is passed far by a smaller factor: by the same gain once more. A loose range
 * takes a larger one: half of its own span, on a logarithmic scale. */
static bool is_far_from_quoted(const wg_claim_test *test, double effect) {
    const double least = test->quoted[0], most = test->quoted[1];
    const double factor = fmax(fmin(FAR_FROM_QUOTED, fmax(most, 1 / least)), sqrt(most / least));
    return least > 0 && (effect > factor * most || effect < least / factor);
}

/* What keeps the mean's verdict from being the whole answer, or NULL. */
static const char *find_dependence(const wg_claim_test *test, wg_test_outcome *outcome) {
    const bool has_miss = test->at_least > 0 ? outcome->least.ratio.median < test->at_least
                                             : outcome->most.ratio.median > test->at_most;
    outcome->is_split |= test->varies && outcome->holding > 0 && has_miss &&
                         outcome->most.ratio.median >= CLEAR_SPLIT * outcome->least.ratio.median;
    if (outcome->is_split) {
        return test->varies;
    }
    if (outcome->verdict != WG_HOLDS) {
        return NULL;
    }
    outcome->is_far = is_far_from_quoted(test, outcome->effect.median);
    return outcome->is_far && !outcome->other_cause ? test->beyond_quoted : outcome->other_cause;
}

/* Cases without an interval have a say only where no case has one. */
static void judge_test(const wg_claim_test *test, wg_test_outcome *outcome) {
    wg_geometric_mean means[2] = {0};
    for (const wg_evidence *item = outcome->items; item < outcome->items + outcome->count; item++) {
        if (item->counts) {
            wg_add_to_mean(&means[has_interval(item->ratio)], item->ratio);
            outcome->holding += verdict_of(test, item->ratio) == WG_HOLDS;
            outcome->failing += verdict_of(test, item->ratio) == WG_DOES_NOT_HOLD;
        }
    }
    const wg_geometric_mean *mean = &means[means[1].count > 0];
    outcome->counted = mean->count;
    outcome->effect = wg_mean_ratio(mean);
    if (test->has_independent_errors && mean->count > 0) {
        const double reach = exp(sqrt(mean->squared_widths) / 2 / (double)mean->count);
        outcome->effect.low = outcome->effect.median / reach;
        outcome->effect.high = outcome->effect.median * reach;
    }
    outcome->verdict = mean->count > 0 ? verdict_of(test, outcome->effect) : WG_NOT_RUN;
    find_extremes(outcome);
    outcome->depends_on = test->role == WG_CONTEXT ? NULL : find_dependence(test, outcome);
    outcome->verdict = outcome->depends_on ? WG_DEPENDS : outcome->verdict;
}

/* A claim holds or falls only if every part does, and depends on the part if they disagree. An
 * undecided part stands in the way, unless its effect would have another cause anyway. */
static wg_finding_verdict join_parts(const wg_finding *finding) {
    size_t counts[WG_VERDICTS] = {0};
    bool can_hold = !finding->lacks_rows, can_fall = !finding->lacks_rows;
    for (size_t i = 0; i < wg_count_parts(finding->claim); i++) {
        const wg_part_role role = finding->claim->tests[i].role;
        const wg_test_outcome *part = &finding->tests[i];
        if (role == WG_CONTEXT) {
            continue;
        }
        counts[part->verdict]++;
        can_hold &= part->counted > 0 || role == WG_OPTIONAL;
        can_fall &= part->counted > 0 || role != WG_REQUIRED;
        can_fall &= part->verdict != WG_INCONCLUSIVE || part->other_cause;
    }
    if (counts[WG_DOES_NOT_HOLD] && finding->claim->falls_with_any_part) {
        return WG_DOES_NOT_HOLD;
    }
    if (counts[WG_DEPENDS] || (counts[WG_HOLDS] && counts[WG_DOES_NOT_HOLD])) {
        return WG_DEPENDS;
    }
    if (counts[WG_DOES_NOT_HOLD] && can_fall) {
        return WG_DOES_NOT_HOLD;
    }
    if (counts[WG_INCONCLUSIVE] || (counts[WG_HOLDS] && can_hold)) {
        return counts[WG_INCONCLUSIVE] ? WG_INCONCLUSIVE : WG_HOLDS;
    }
    return *finding->why_unmeasured.text ? WG_NOT_MEASURABLE : WG_NOT_RUN;
}

/* Whether one of the claim's commands, "warpgauge-FAMILY ... --sweep A,B", makes this row. */
static bool is_made_by_commands(const wg_claim *claim, const wg_record *row) {
    wg_span rest = wg_span_of(claim->commands);
    for (wg_span line, sweeps; wg_next_line(&rest, &line);) {
        if (wg_skip_prefix(&line, wg_format_label("warpgauge-%s ", row->family).text) &&
            wg_skip_past(&line, "--sweep ") && wg_next_word(&line, " ", &sweeps) &&
            wg_list_contains(wg_format_label("%.*s", (int)sweeps.length, sweeps.start).text,
                             wg_record_text(row, "sweep"))) {
            return true;
        }
    }
    return false;
}

static bool is_whole_case_skipped(const wg_results *results, const wg_record *row) {
    bool is_skipped = strcmp(row->status, "skipped") == 0;
    for (size_t i = 0; is_skipped && i < results->row_count; i++) {
        const wg_record *other = &results->rows[i];
        is_skipped =
            !other->is_ok || other->table != row->table || strcmp(other->axes, row->axes) != 0;
    }
    return is_skipped;
}

/* A suite skips the cases for which a card lacks the type, the memory or the time. */
static void explain_skipped_cases(wg_finding *finding, const wg_results *results) {
    for (size_t i = results->row_count; i-- > 0 && !*finding->why_skipped.text;) {
        const wg_record *row = &results->rows[i];
        if (is_made_by_commands(finding->claim, row) && is_whole_case_skipped(results, row)) {
            finding->why_skipped =
                wg_format_label("The case %s was skipped: %s.", row->name, row->note);
        }
    }
}

static void find_failure(wg_finding *finding, const wg_results *results) {
    for (size_t i = 0; i < results->row_count && !*finding->failure.text; i++) {
        const wg_record *row = &results->rows[i];
        if (wg_is_listed("failed wrong", row->status) && is_made_by_commands(finding->claim, row)) {
            finding->failure =
                wg_format_label("The case %s %s on %s: %s.", row->name,
                                strcmp(row->status, "wrong") == 0 ? "was wrong" : "failed",
                                row->variant, row->note);
        }
    }
}

wg_finding wg_judge_claim(const wg_claim *claim, const wg_reported_run *run) {
    wg_finding finding = {.claim = claim};
    if (wg_results_are_cpu(&run->results)) {
        finding.why_unmeasured = wg_format_label("It takes a GPU, and this run measured the CPU.");
    } else {
        claim->gather(run, &finding);
    }
    for (size_t i = 0; i < wg_count_parts(claim); i++) {
        judge_test(&claim->tests[i], &finding.tests[i]);
    }
    finding.verdict = join_parts(&finding);
    find_failure(&finding, &run->results);
    if (finding.verdict == WG_NOT_RUN && !*finding.failure.text) {
        explain_skipped_cases(&finding, &run->results);
    }
    return finding;
}

void wg_free_finding(wg_finding *finding) {
    for (size_t i = 0; i < WG_MAX_TESTS; i++) {
        free(finding->tests[i].items);
    }
}

void wg_add_evidence(wg_finding *finding, size_t test, wg_label label, wg_estimate ratio,
                     bool counts) {
    if (!(ratio.median > 0 && isfinite(ratio.median))) {
        return;
    }
    if (!has_interval(ratio)) {
        ratio.low = ratio.high = (double)NAN;
    }
    wg_test_outcome *outcome = &finding->tests[test];
    wg_or_exit(WG_PUSH(outcome, (wg_evidence){label, ratio, counts}) ? outcome : NULL);
}

void wg_add_remark(wg_finding *finding, const char *format, ...) {
    const size_t used = strlen(finding->remark);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(finding->remark + used, sizeof finding->remark - used, format, arguments);
    va_end(arguments);
}

wg_label wg_fallback_label(const wg_record *row) {
    return wg_format_label("%s, batch %.0f: %s", wg_batch_sweep_label(row).text,
                           wg_record_number(row, "batch"), row->note);
}

void wg_cite_fallback(wg_finding *finding, const wg_record *row) {
    const wg_label label = wg_fallback_label(row);
    bool is_new = wg_fell_back(row) && finding->fallback_count < WG_MAX_FALLBACKS;
    for (size_t i = 0; i < finding->fallback_count; i++) {
        is_new &= strcmp(finding->fallbacks[i].text, label.text) != 0;
    }
    if (is_new) {
        finding->fallbacks[finding->fallback_count++] = label;
    }
}

void wg_explain_unmeasured(wg_finding *finding, const wg_reported_run *run, const char *family,
                           wg_condition where) {
    for (const wg_record *row = run->results.rows; row < run->results.rows + run->results.row_count;
         row++) {
        if (strcmp(row->status, "skipped") == 0 && strcmp(row->family, family) == 0 &&
            wg_is_listed(where.values, wg_record_text(row, where.column))) {
            finding->why_unmeasured = wg_format_label("Its row is skipped: %s", row->note);
            return;
        }
    }
}

wg_estimate wg_time_over(const wg_record *row, const wg_record *other) {
    return wg_ratio_of_times(other, row);
}

wg_estimate wg_cost_over(const wg_record *row, const wg_record *other, const char *work) {
    return wg_scaled(wg_time_over(row, other),
                     wg_record_number(other, work) / wg_record_number(row, work));
}

wg_estimate wg_stated_ratio(const wg_record *row, const char *column) {
    return (wg_estimate){wg_record_number(row, column),
                         wg_record_number(row, wg_format_label("%s_lo", column).text),
                         wg_record_number(row, wg_format_label("%s_hi", column).text)};
}

wg_estimate wg_scaled(wg_estimate ratio, double factor) {
    return (wg_estimate){ratio.median * factor, ratio.low * factor, ratio.high * factor};
}

wg_estimate wg_inverted(wg_estimate ratio) {
    return (wg_estimate){1 / ratio.median, 1 / ratio.high, 1 / ratio.low};
}
