#include "bench/tools/compare/findings.h"

#include "harness/base/number.h"
#include "harness/base/words.h"

#include <math.h>
#include <string.h>

#define SAY(phrase, ...) wg_append((phrase).text, sizeof(phrase).text, __VA_ARGS__)

/* Dates always differ, and the fingerprint only repeats other keys. */
static bool is_news(const char *key) {
    const char *dot = strrchr(key, '.');
    return strcmp(dot ? dot + 1 : key, "date") != 0 && strcmp(key, "fingerprint") != 0;
}

/* A spreadsheet saves 9.0 as 9. */
static bool is_same_value(const char *was, const char *is) {
    const double number = wg_read_number(was);
    return strcmp(was, is) == 0 || (number == wg_read_number(is) && number == floor(number));
}

bool wg_next_difference(const wg_gate_report *findings, size_t *cursor, wg_difference *difference) {
    const wg_environment *before = &findings->before->environment;
    const wg_environment *after = &findings->after->environment;
    while (before->count > 0 && after->count > 0 && *cursor < before->count + after->count) {
        size_t at = (*cursor)++;
        bool is_old = at < before->count;
        const char *key = is_old ? before->facts[at].key : after->facts[at - before->count].key;
        *difference =
            (wg_difference){key, wg_environment_get(before, key), wg_environment_get(after, key)};
        bool had_value = *difference->before != '\0';
        if (is_old == had_value && is_news(key) &&
            !is_same_value(difference->before, difference->after)) {
            return true;
        }
    }
    return false;
}

bool wg_devices_are_known(const wg_gate_report *findings) {
    return wg_side_names_device(findings->before) && wg_side_names_device(findings->after);
}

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

wg_phrase wg_phrase_remark(const wg_pair *pair) {
    const wg_record *row = wg_pair_row(pair);
    wg_phrase phrase = {""};
    if (!row->is_ok) {
        SAY(phrase, "%s%s%s", row->status, *row->note ? ": " : "", row->note);
    } else if (!isnan(pair->change_pct) && isnan(pair->low_pct)) {
        SAY(phrase, "%s",
            isnan(pair->before->low_us + row->low_us)
                ? "too few samples for an interval"
                : "a server's latency is judged only with a spread");
    } else if (!isnan(pair->change_pct) && strcmp(pair->before->config, row->config) != 0) {
        SAY(phrase, "config %s, was %s", row->config, pair->before->config);
    }
    return phrase;
}
