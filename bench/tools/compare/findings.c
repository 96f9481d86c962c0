#include "bench/tools/compare/findings.h"

#include "harness/base/number.h"
#include "harness/base/words.h"

#include <math.h>
#include <string.h>

#define SAY(phrase, ...) wg_append((phrase).text, sizeof(phrase).text, __VA_ARGS__)

wg_phrase wg_phrase_outcome(const wg_gate_report *findings) {
    const wg_comparison *comparison = &findings->comparison;
    wg_phrase phrase = {""};
    if (comparison->matched == 0) {
        SAY(phrase, "FAIL: no rows match in family, axes, variant, cache, mode and data");
    } else {
        size_t regressions = wg_count_regressions(comparison);
        SAY(phrase, "%s: %zu regression%s at a threshold of %g%%",
            wg_comparison_passes(comparison) ? "PASS" : "FAIL", regressions,
            regressions == 1 ? "" : "s", findings->rules.threshold_pct);
    }
    SAY(phrase, " (%zu matched", comparison->matched);
    const char *separator = "; ";
    for (size_t verdict = 0; verdict < WG_PAIR_VERDICTS; verdict++) {
        if (comparison->tally[verdict] > 0) {
            SAY(phrase, "%s%zu %s", separator, comparison->tally[verdict],
                wg_pair_verdict_names[verdict]);
            separator = ", ";
        }
    }
    SAY(phrase, ")");
    return phrase;
}

wg_phrase wg_phrase_change(const wg_pair *pair) {
    wg_phrase phrase = {""};
    if (!isnan(pair->change_pct)) {
        SAY(phrase, "%+.1f%%", pair->change_pct);
    }
    if (!isnan(pair->low_pct)) {
        SAY(phrase, " (%+.1f%% to %+.1f%%)", pair->low_pct, pair->high_pct);
    }
    return phrase;
}

wg_phrase wg_phrase_conditions(const wg_record *row) {
    const char *const conditions[][2] = {
        {row->cache, WG_DEFAULT_CACHE}, {row->mode, WG_DEFAULT_MODE}, {row->data, WG_DEFAULT_DATA}};
    wg_phrase phrase = {""};
    for (size_t i = 0; i < WG_COUNT(conditions); i++) {
        if (strcmp(conditions[i][0], conditions[i][1]) != 0) {
            SAY(phrase, " [%s]", conditions[i][0]);
        }
    }
    return phrase;
}

wg_phrase wg_phrase_case(const wg_record *row) {
    wg_phrase phrase = {""};
    SAY(phrase, "%s%s", row->name, wg_phrase_conditions(row).text);
    return phrase;
}

wg_phrase wg_phrase_sensitivity(const wg_gate_report *findings) {
    const wg_sensitivity *unseen = &findings->comparison.unseen;
    wg_phrase phrase = {""};
    if (!isnan(unseen->most_pct)) {
        SAY(phrase,
            "A slowdown of up to %.1f%% could have gone unseen in the noisiest row, and of %.1f%% "
            "in the median row",
            ceil(10 * unseen->most_pct) / 10, ceil(10 * unseen->median_pct) / 10);
        if (unseen->other_pct > unseen->most_pct) {
            SAY(phrase, "; in %s, of %.0f%%", unseen->other_column, ceil(unseen->other_pct));
        }
        SAY(phrase, ".");
    }
    return phrase;
}

wg_phrase wg_phrase_values(const wg_metric *metric, double value, const char *contrast,
                           double other) {
    enum { DIGITS = 5 };
    char texts[2][WG_NUMBER_SIZE];
    wg_write_number(texts[0], value, DIGITS);
    wg_write_number(texts[1], other, DIGITS);
    wg_phrase phrase = {""};
    SAY(phrase, "%s %s, %s %s", metric->column, *texts[0] ? texts[0] : "-", contrast, texts[1]);
    return phrase;
}

wg_phrase wg_phrase_remark(const wg_pair *pair) {
    const wg_record *row = wg_pair_row(pair);
    const wg_metric_change *cause = &pair->cause;
    wg_phrase phrase = {""};
    if (!row->is_ok) {
        SAY(phrase, "%s%s%s%s", pair->after ? "" : "was ", row->status, *row->note ? ": " : "",
            row->note);
    } else if (cause->metric && !wg_is_time(cause->metric)) {
        phrase =
            wg_phrase_values(cause->metric, wg_record_number(cause->after, cause->metric->column),
                             "was", wg_record_number(cause->before, cause->metric->column));
    } else if (!isnan(pair->change_pct) && isnan(pair->low_pct)) {
        SAY(phrase, "the times do not compare; judged by its other metrics");
    } else if (!isnan(pair->change_pct) && strcmp(pair->before->config, row->config) != 0) {
        SAY(phrase, "config %s, was %s", row->config, pair->before->config);
    }
    if (pair->group.count > 0) {
        SAY(phrase, "%sone of %zu rows", *phrase.text ? "; " : "", pair->group.count);
        if (pair->group.column) {
            SAY(phrase, " with %s=%s", pair->group.column, wg_record_text(row, pair->group.column));
        }
        SAY(phrase, " whose median is %.1f%% worse", 100 * expm1(pair->group.loss));
    }
    return phrase;
}

wg_phrase wg_phrase_differences(const wg_results *other, const wg_results *run,
                                const char *contrast, bool with_uuid) {
    wg_phrase phrase = {""};
    wg_difference found;
    for (size_t cursor = 0; wg_next_difference(other, run, &cursor, &found);) {
        if (with_uuid || strcmp(found.key, "uuid") != 0) {
            SAY(phrase, "%s%s %s, %s %s", *phrase.text ? "; " : "", found.key,
                *found.after ? found.after : "-", contrast, *found.before ? found.before : "-");
        }
    }
    return phrase;
}
