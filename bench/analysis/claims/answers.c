#include "bench/analysis/claims/answers.h"

#include "harness/base/words.h"
#include "harness/table/writer.h"

#include <math.h>
#include <string.h>

enum { EFFECT_DIGITS = 4 };

/* A mean does not stand for cases that differ by this factor. */
static const double WIDE_SPREAD = 1.5;

#define APPEND(answer, ...) wg_append((answer)->text, sizeof(answer)->text, __VA_ARGS__)

/* What the figure alone would hide: the cases behind a mean, and why it decides nothing. */
static wg_label aside_of(const wg_claim_test *test, const wg_test_outcome *outcome) {
    wg_label aside = outcome->detail;
    if (!*aside.text && !outcome->is_split &&
        outcome->most.ratio.median >= WIDE_SPREAD * outcome->least.ratio.median) {
        aside = wg_format_label("%s to %s by case",
                                wg_effect_text(test, outcome->least.ratio.median).text,
                                wg_effect_text(test, outcome->most.ratio.median).text);
    }
    if (test->role != WG_CONTEXT && outcome->verdict == WG_INCONCLUSIVE) {
        wg_append_item(aside.text, sizeof aside.text, "; ", "%s%s",
                       isnan(outcome->effect.low) ? "" : "95% interval ",
                       wg_interval_text(outcome->effect).text);
    }
    return aside;
}

static void append_clause(wg_answer *answer, const wg_claim_test *test,
                          const wg_test_outcome *outcome) {
    const char *mark = strchr(test->answer, '#');
    APPEND(answer, "%.*s%s%s", (int)(mark - test->answer), test->answer,
           wg_effect_text(test, outcome->effect.median).text, mark + 1);
    const wg_label aside = aside_of(test, outcome);
    if (*aside.text) {
        APPEND(answer, " (%s)", aside.text);
    }
    if (outcome->is_split) {
        APPEND(answer, " on average, from %s (%s) to %s (%s)",
               wg_effect_text(test, outcome->least.ratio.median).text, outcome->least.label.text,
               wg_effect_text(test, outcome->most.ratio.median).text, outcome->most.label.text);
    } else if (outcome->is_far) {
        APPEND(answer, ", far from the quoted figure");
    } else if (outcome->verdict == WG_HOLDS && test->quoted[1] > test->quoted[0] &&
               (outcome->effect.low > test->quoted[1] || outcome->effect.high < test->quoted[0])) {
        APPEND(answer, ", outside the quoted range");
    }
}

/* The verdict that the cases share, where only the size of the first part's effect `depends`. */
static wg_finding_verdict direction_of(const wg_finding *finding) {
    const wg_test_outcome *first = finding->tests;
    if (first->is_split && first->holding == first->counted) {
        return WG_HOLDS;
    }
    return first->is_split && first->failing == first->counted ? WG_DOES_NOT_HOLD
                                                               : finding->verdict;
}

static wg_label opening_of(const wg_finding *finding) {
    const wg_claim *claim = finding->claim;
    const char *cause = claim->parts_differ_in;
    for (size_t i = WG_MAX_TESTS; i-- > 0;) {
        cause = finding->tests[i].depends_on ? finding->tests[i].depends_on : cause;
    }
    const char *word = NULL;
    switch (direction_of(finding)) {
    case WG_HOLDS:
        word = claim->yes ? claim->yes : "Yes";
        break;
    case WG_DOES_NOT_HOLD:
        word = claim->no ? claim->no : "No";
        break;
    case WG_DEPENDS:
        return cause ? wg_format_label("It depends on %s", cause) : (wg_label){"Only in part"};
    default:
        return (wg_label){"This run cannot tell"};
    }
    return finding->verdict == WG_DEPENDS
               ? wg_format_label("%s, but the ratio depends on %s", word, cause)
               : wg_format_label("%s", word);
}

wg_answer wg_answer_of(const wg_finding *finding) {
    const wg_claim *claim = finding->claim;
    const bool is_judged = wg_is_judged(finding->verdict);
    wg_answer answer = {""};
    if (is_judged) {
        APPEND(&answer, "%s", opening_of(finding).text);
    } else {
        const char *why = finding->verdict == WG_NOT_RUN ? finding->why_skipped.text
                                                         : finding->why_unmeasured.text;
        why = *why ? why : finding->failure.text;
        APPEND(&answer, "The run lacks %s.%s%s", claim->needs, *why ? " " : "", why);
    }
    size_t clauses = 0;
    for (size_t i = 0; i < wg_count_parts(claim); i++) {
        if (finding->tests[i].counted == 0) {
            continue;
        }
        if (clauses++ == 0) {
            APPEND(&answer, "%s: %s", is_judged ? "" : " So far", claim->lead ? claim->lead : "");
        } else if (*claim->tests[i].answer != ',') {
            APPEND(&answer, "%s", claim->lead ? ", " : "; ");
        }
        append_clause(&answer, &claim->tests[i], &finding->tests[i]);
    }
    APPEND(&answer, "%s", clauses > 0 ? "." : "");
    return answer;
}

wg_answer wg_answer_with_commands(const wg_finding *finding) {
    wg_answer answer = wg_answer_of(finding);
    const char *separator = " To measure it: ";
    wg_span rest = wg_span_of(wg_needs_only_commands(finding) ? finding->claim->commands : "");
    for (wg_span line; wg_next_line(&rest, &line); separator = "; ") {
        APPEND(&answer, "%s%.*s", separator, (int)line.length, line.start);
    }
    return answer;
}

const char *wg_advice_of(const wg_finding *finding) {
    if (finding->verdict == WG_INCONCLUSIVE) {
        return "Measure it again on an idle card, with more samples: --iterations, or "
               "--duration-ms under load.";
    }
    if (direction_of(finding) == WG_DOES_NOT_HOLD) {
        return finding->claim->advice_if_false;
    }
    for (size_t i = 0; i < wg_count_parts(finding->claim); i++) {
        const char *advice = finding->claim->tests[i].advice_if_false;
        if (advice && finding->tests[i].verdict == WG_DOES_NOT_HOLD) {
            return advice;
        }
    }
    return finding->claim->advice;
}

/* Folklore that misleads comes before folklore that is true, that before what is undecided,
 * and a large effect before a small. The batch and the width of loads are what this suite is for,
 * so they lead. */
static double importance_of(const wg_finding *finding) {
    enum { TIER = 100 };
    const bool leads = finding->claim == &wg_claim_batch_8 || finding->claim == &wg_claim_wide_word;
    const bool misleads = finding->verdict == WG_DOES_NOT_HOLD || finding->verdict == WG_DEPENDS;
    if (leads) {
        return 3 * TIER;
    }
    return (2 * misleads + (finding->verdict == WG_HOLDS)) * TIER +
           fmax(0, fabs(log(finding->tests[0].effect.median)));
}

size_t wg_choose_main_findings(const wg_finding findings[WG_CLAIMS],
                               const wg_finding *chosen[WG_MAIN_FINDINGS]) {
    bool is_taken[WG_CLAIMS] = {false};
    for (size_t count = 0; count < WG_MAIN_FINDINGS; count++) {
        const wg_finding *best = NULL;
        for (size_t i = 0; i < WG_CLAIMS; i++) {
            if (!is_taken[i] && wg_is_judged(findings[i].verdict) &&
                (!best || importance_of(&findings[i]) > importance_of(best))) {
                best = &findings[i];
            }
        }
        if (!best) {
            return count;
        }
        is_taken[best - findings] = true;
        chosen[count] = best;
    }
    return WG_MAIN_FINDINGS;
}

/* The effect of a claim of several parts is its first part's; the answer has them all. */
void wg_write_findings_csv(FILE *out, const wg_finding findings[WG_CLAIMS]) {
    wg_writer writer = {0};
    for (const wg_finding *finding = findings; finding < findings + WG_CLAIMS; finding++) {
        const wg_estimate effect = finding->tests[0].effect;
        const wg_answer answer = wg_answer_with_commands(finding);
        const double *quoted = finding->claim->tests[0].quoted;
        wg_cells row = {.count = 0};
        wg_put_text(&row, "claim", finding->claim->id);
        wg_put_text(&row, "verdict", wg_verdict_names[finding->verdict]);
        wg_put_real(&row, "effect", effect.median, EFFECT_DIGITS);
        wg_put_real(&row, "effect_lo", effect.low, EFFECT_DIGITS);
        wg_put_real(&row, "effect_hi", effect.high, EFFECT_DIGITS);
        wg_put_real(&row, "quoted", quoted[0] > 0 ? sqrt(quoted[0] * quoted[1]) : (double)NAN, 3);
        wg_put_text(&row, "answer", answer.text);
        if (finding == findings) {
            writer = wg_writer_begin(out, WG_AS_CSV, &row);
        }
        wg_writer_add(&writer, &row);
    }
    wg_writer_end(&writer);
}
