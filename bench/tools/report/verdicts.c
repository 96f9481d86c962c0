/* The findings, as a section. */
#include "bench/analysis/claims/answers.h"
#include "bench/tools/report/forest.h"
#include "bench/tools/report/sections.h"
#include "harness/base/words.h"

#define AT_LEAST "\xE2\x89\xA5"
#define AT_MOST "\xE2\x89\xA4"

static const wg_tone TONES[WG_VERDICTS] = {WG_GOOD,     WG_BAD,     WG_MIXED,
                                           WG_DOUBTFUL, WG_NEUTRAL, WG_NEUTRAL};

static wg_page_cell_parts verdict_cell(wg_finding_verdict verdict) {
    return (wg_page_cell_parts){"", .badge = wg_verdict_names[verdict], .tone = TONES[verdict]};
}

/* A part that is only context has no verdict. */
static wg_page_cell_parts part_cell(const wg_finding *finding, size_t part) {
    if (wg_count_parts(finding->claim) == 1) {
        return verdict_cell(finding->verdict);
    }
    return finding->claim->tests[part].role == WG_CONTEXT && finding->tests[part].counted > 0
               ? (wg_page_cell_parts){.text = ""}
               : verdict_cell(finding->tests[part].verdict);
}

static size_t count_with(const wg_reported_card *card, wg_finding_verdict verdict) {
    size_t count = 0;
    for (size_t i = 0; i < WG_CLAIMS; i++) {
        count += card->findings[i].verdict == verdict;
    }
    return count;
}

wg_label wg_count_verdicts(const wg_reported_card *card) {
    const size_t held = count_with(card, WG_HOLDS), fell = count_with(card, WG_DOES_NOT_HOLD);
    const size_t mixed = count_with(card, WG_DEPENDS);
    return wg_format_label("Of %d claims, %zu %s and %zu %s not; %zu %s, %zu inconclusive, %zu not "
                           "run, %zu not measurable here",
                           WG_CLAIMS, held, held == 1 ? "holds" : "hold", fell,
                           fell == 1 ? "does" : "do", mixed, mixed == 1 ? "depends" : "depend",
                           count_with(card, WG_INCONCLUSIVE), count_with(card, WG_NOT_RUN),
                           count_with(card, WG_NOT_MEASURABLE));
}

static void write_cell(wg_page *page, wg_page_cell_parts cell) {
    wg_page_rich_cell(page, &cell);
}

static void write_part_name(wg_page *page, const wg_claim *claim, size_t part) {
    const wg_label name = wg_format_label("part %zu: %s", part + 1, claim->tests[part].statement);
    write_cell(page, (wg_page_cell_parts){name.text, .is_indented = true});
}

/* The cells are empty without an outcome. */
static void write_effect(wg_page *page, const wg_claim_test *test, const wg_test_outcome *outcome) {
    const bool is_known = outcome && outcome->counted > 0;
    const wg_label threshold =
        wg_format_label("%s %g", test->at_least > 0 ? AT_LEAST : AT_MOST, wg_threshold_of(test));
    wg_page_cell(page, "%s", is_known ? wg_effect_text(test, outcome->effect.median).text : "");
    wg_page_cell(page, "%s", is_known ? wg_interval_text(outcome->effect).text : "");
    wg_page_cell(page, "%s", is_known && test->role != WG_CONTEXT ? threshold.text : "");
}

/* No one figure stands for a claim of several parts, so each part gets a row. */
static void write_overview(wg_page *page, const wg_reported_card *card) {
    static const char *const HEADINGS[] = {"<id",           "<claim", "<verdict", ">effect",
                                           ">95% interval", ">needs", NULL};
    wg_begin_table(page, HEADINGS);
    for (const wg_finding *finding = card->findings; finding < card->findings + WG_CLAIMS;
         finding++) {
        const wg_claim *claim = finding->claim;
        const size_t parts = wg_count_parts(claim);
        const bool lists_parts = parts > 1 && wg_is_judged(finding->verdict);
        wg_page_cell(page, "%s", claim->id);
        wg_page_cell(page, "%s", claim->statement);
        write_cell(page, verdict_cell(finding->verdict));
        write_effect(page, claim->tests, lists_parts ? NULL : finding->tests);
        for (size_t i = 0; lists_parts && i < parts; i++) {
            wg_page_cell(page, "%s", claim->id);
            write_part_name(page, claim, i);
            write_cell(page, part_cell(finding, i));
            write_effect(page, &claim->tests[i], &finding->tests[i]);
        }
    }
    wg_end_table(page);
}

/* What a mean hides, for a page without the chart. */
static void write_cases(const wg_page *page, const wg_test_outcome *outcome) {
    const wg_evidence *least = &outcome->least, *most = &outcome->most;
    if (outcome->counted == 1) {
        wg_page_paragraph(page, "Its one case: %s.", least->label.text);
    } else {
        wg_page_paragraph(page, "Its cases run from %s (%s) to %s (%s).",
                          wg_ratio_text(least->ratio.median).text, least->label.text,
                          wg_ratio_text(most->ratio.median).text, most->label.text);
    }
}

static void write_test(const wg_page *page, const wg_claim_test *test,
                       const wg_test_outcome *outcome) {
    if (outcome->counted == 0) {
        wg_page_paragraph(page, "%s: not measured in this run.", test->ratio);
        return;
    }
    wg_label needs = {""};
    if (test->role != WG_CONTEXT) {
        needs = wg_format_label(" The claim needs %g or %s.", wg_threshold_of(test),
                                test->at_least > 0 ? "more" : "less");
    }
    if (test->role != WG_CONTEXT && outcome->holding > 0 && outcome->holding < outcome->counted) {
        wg_append(needs.text, sizeof needs.text, " Taken singly, it holds in %zu of the %zu cases.",
                  outcome->holding, outcome->counted);
    }
    wg_page_paragraph(page, "%s: %s (%s).%s", test->ratio,
                      wg_effect_text(test, outcome->effect.median).text,
                      wg_interval_text(outcome->effect).text, needs.text);
    if (page->is_html) {
        wg_draw_forest(page, test, outcome);
    } else {
        write_cases(page, outcome);
    }
}

static void write_part_verdict(const wg_page *page, const wg_finding *finding, size_t part) {
    fputs(page->is_html ? "<p>" : "", page->out);
    wg_page_text(
        page,
        wg_format_label("Part %zu, %s: ", part + 1, finding->claim->tests[part].statement).text);
    const wg_page_cell_parts verdict = part_cell(finding, part);
    wg_page_badge(page, verdict.badge ? verdict.tone : WG_NEUTRAL,
                  verdict.badge ? verdict.badge : "for context");
    fputs(page->is_html ? "</p>\n" : "\n\n", page->out);
}

/* HTML only: the badge, the question and the answer, as one line of a list. */
static void write_question(const wg_page *page, const wg_finding *finding, bool is_link) {
    wg_page_badge(page, TONES[finding->verdict], wg_verdict_names[finding->verdict]);
    fputs("<span><b>", page->out);
    if (is_link) {
        wg_page_link(page, finding->claim->id, finding->claim->question);
    } else {
        wg_page_text(page, finding->claim->question);
    }
    fputs("</b> ", page->out);
    wg_page_text(page, wg_answer_of(finding).text);
    fputs("</span>", page->out);
}

static void write_cause(const wg_page *page, const wg_finding *finding) {
    const wg_claim *claim = finding->claim;
    fputs(page->is_html ? "<p><b>Why.</b> " : "Why: ", page->out);
    wg_page_text(page, claim->mechanism);
    if (claim->concept) {
        fputs(page->is_html ? " See " : " See docs/concepts.md, ", page->out);
        wg_page_link(&(wg_page){page->out, page->is_html, .run = 0},
                     wg_concept_anchor(claim->concept).text, claim->concept);
        fputc('.', page->out);
    }
    fputs(page->is_html ? "</p>\n<p><b>What to do.</b> " : "\n\nWhat to do: ", page->out);
    wg_page_text(page, wg_advice_of(finding));
    fputs(page->is_html ? "</p>\n" : "\n\n", page->out);
}

static void write_evidence(const wg_page *page, const wg_finding *finding) {
    const wg_claim *claim = finding->claim;
    const bool is_folded = wg_begin_details(page, "The evidence, case by case");
    wg_page_paragraph(page, "The claim: %s.%s%s%s", claim->statement, claim->quoted ? " " : "",
                      claim->quoted ? claim->quoted : "", claim->quoted ? "." : "");
    for (size_t i = 0; i < wg_count_parts(claim); i++) {
        if (wg_count_parts(claim) > 1) {
            write_part_verdict(page, finding, i);
        }
        write_test(page, &claim->tests[i], &finding->tests[i]);
    }
    for (size_t i = 0; i < finding->fallback_count; i++) {
        wg_page_paragraph(page, "One of its rows fell back. %s.", finding->fallbacks[i].text);
    }
    if (is_folded) {
        wg_page_paragraph(page, "The claim holds in the green part, the grey line is 1, and open "
                                "circles are shown but not counted.");
        wg_end_details(page);
    }
}

static void write_finding(const wg_page *page, const wg_reported_card *card,
                          const wg_finding *finding) {
    const wg_claim *claim = finding->claim;
    if (page->is_html) {
        fputs("<details class=\"finding\" id=\"", page->out);
        wg_page_anchor(page, claim->id);
        fputs("\"><summary class=\"answer\">", page->out);
        write_question(page, finding, false);
        fputs("</summary>\n", page->out);
    } else {
        wg_page_heading(
            page, 3, NULL,
            wg_format_label("%s: %s", claim->id, wg_verdict_names[finding->verdict]).text);
        wg_page_paragraph(page, "%s %s", claim->question, wg_answer_of(finding).text);
    }
    if (wg_is_judged(finding->verdict)) {
        write_cause(page, finding);
        if (page->is_html) {
            wg_write_chart_of(page, &card->gallery, finding);
        }
        if (*finding->remark) {
            wg_page_paragraph(page, "%s", finding->remark);
        }
        if (*finding->failure.text) {
            wg_page_paragraph(page, "The verdict is without some rows. %s", finding->failure.text);
        }
        write_evidence(page, finding);
    }
    wg_page_paragraph(page, "To measure it, run this with --out and a new folder, and then "
                            "warpgauge-report on that folder:");
    wg_page_listing(page, claim->commands);
    if (page->is_html) {
        wg_end_details(page);
    }
}

void wg_write_main_findings(const wg_page *page, const wg_reported_card *card) {
    const wg_finding *chosen[WG_MAIN_FINDINGS];
    const size_t count = wg_choose_main_findings(card->findings, chosen);
    if (!page->is_html) {
        for (size_t i = 0; i < count; i++) {
            wg_page_paragraph(page, "%s %s", chosen[i]->claim->question,
                              wg_answer_of(chosen[i]).text);
        }
        return;
    }
    fputs("<div class=\"lead\"><div>\n", page->out);
    for (size_t i = 0; i < count; i++) {
        fputs("<div class=\"answer\">", page->out);
        write_question(page, chosen[i], true);
        fputs("</div>\n", page->out);
    }
    fputs("</div>\n", page->out);
    wg_draw_quoted_against_measured(page, card->findings);
    fputs("</div>\n", page->out);
}

void wg_write_findings(wg_page *page, const wg_reported_card *card) {
    wg_page_heading(page, 2, "findings", "Findings");
    wg_page_paragraph(
        page,
        "%s. A claim holds if its effect's whole 95%% interval clears a threshold, and "
        "does not hold if none of it does.",
        wg_count_verdicts(card).text);
    const bool is_folded = wg_begin_details(page, "All the effects in one table");
    write_overview(page, card);
    if (is_folded) {
        wg_end_details(page);
    }
    for (size_t i = 0; i < WG_CLAIMS; i++) {
        write_finding(page, card, &card->findings[i]);
    }
}

static void write_matrix_cell(wg_page *page, const wg_finding *finding, size_t part, size_t card) {
    const wg_label effect =
        wg_effect_text(&finding->claim->tests[part], finding->tests[part].effect.median);
    wg_page_cell_parts cell = part_cell(finding, part);
    if (finding->tests[part].counted > 0) {
        cell.text = effect.text;
        cell.anchor = finding->claim->id;
        cell.run = card + 1;
    }
    write_cell(page, cell);
}

void wg_write_verdict_matrix(wg_page *page, const wg_reported_card *cards, size_t count) {
    wg_page_heading(page, 2, "findings", "Findings");
    wg_card_columns columns = wg_begin_card_table(page, "<claim", cards, count);
    for (size_t claim = 0; claim < WG_CLAIMS; claim++) {
        const size_t parts = wg_count_parts(wg_claims[claim]);
        wg_page_cell(page, "%s", wg_claims[claim]->statement);
        for (size_t i = 0; i < count; i++) {
            if (parts > 1) {
                write_cell(page, verdict_cell(cards[i].findings[claim].verdict));
            } else {
                write_matrix_cell(page, &cards[i].findings[claim], 0, i);
            }
        }
        for (size_t part = 0; parts > 1 && part < parts; part++) {
            write_part_name(page, wg_claims[claim], part);
            for (size_t i = 0; i < count; i++) {
                write_matrix_cell(page, &cards[i].findings[claim], part, i);
            }
        }
    }
    wg_end_card_table(page, &columns);
}
