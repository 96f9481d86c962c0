/* The findings, as a section. */
#include "bench/tools/report/forest.h"
#include "bench/tools/report/sections.h"
#include "harness/base/words.h"

#define AT_LEAST "\xE2\x89\xA5"
#define AT_MOST "\xE2\x89\xA4"

static void write_badge(const wg_page *page, wg_finding_verdict verdict) {
    static const wg_tone TONES[WG_VERDICTS] = {WG_GOOD, WG_BAD, WG_DOUBTFUL, WG_NEUTRAL};
    wg_page_badge(page, TONES[verdict], wg_verdict_names[verdict]);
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
    size_t in_part = 0;
    for (size_t i = 0; i < WG_CLAIMS; i++) {
        in_part += wg_holds_in_part(&card->findings[i]);
    }
    wg_label count = wg_format_label(
        "Of %d claims, %zu %s and %zu %s not; %zu inconclusive, %zu not measurable here", WG_CLAIMS,
        held, held == 1 ? "holds" : "hold", fell, fell == 1 ? "does" : "do",
        count_with(card, WG_INCONCLUSIVE), count_with(card, WG_NOT_MEASURABLE));
    if (in_part > 0) {
        wg_append(count.text, sizeof count.text,
                  ". In %zu of those that fall short, one part of two holds", in_part);
    }
    return count;
}

static void write_id_and_statement(wg_page *page, const wg_finding *finding, const char *anchor) {
    wg_begin_cell(page);
    wg_page_link(page, anchor, finding->claim->id);
    wg_end_cell(page);
    wg_page_cell(page, "%s", finding->claim->statement);
}

static const char *anchor_of(const wg_finding *finding) {
    return finding->verdict == WG_NOT_MEASURABLE ? "unmeasured" : finding->claim->id;
}

/* A badge alone would hide the part that holds. */
static void write_verdict(const wg_page *page, const wg_finding *finding) {
    write_badge(page, finding->verdict);
    if (wg_holds_in_part(finding)) {
        fputs(page->is_html ? " <small>as a whole</small>" : " as a whole", page->out);
    }
}

static void write_verdict_cell(wg_page *page, const wg_finding *finding) {
    wg_begin_cell(page);
    write_verdict(page, finding);
    wg_end_cell(page);
}

static void write_part_name(wg_page *page, const wg_claim *claim, size_t part) {
    wg_begin_cell(page);
    fputs(page->is_html ? "<span class=\"part\">" : "", page->out);
    wg_page_text(page,
                 wg_format_label("part %zu: %s", part + 1, claim->tests[part].statement).text);
    fputs(page->is_html ? "</span>" : "", page->out);
    wg_end_cell(page);
}

/* The cells are empty without an outcome. */
static void write_effect(wg_page *page, const wg_claim_test *test, const wg_test_outcome *outcome) {
    const bool is_known = outcome && outcome->counted > 0;
    const wg_label threshold =
        wg_format_label("%s %g", test->at_least > 0 ? AT_LEAST : AT_MOST, wg_threshold_of(test));
    wg_page_cell(page, "%s", is_known ? wg_ratio_text(outcome->effect.median).text : "");
    wg_page_cell(page, "%s", is_known ? wg_interval_text(outcome->effect).text : "");
    wg_page_cell(page, "%s", is_known ? threshold.text : "");
}

/* No one figure stands for a claim of two parts, so each part gets a row. */
static void write_overview(wg_page *page, const wg_reported_card *card) {
    static const char *const HEADINGS[] = {"<id",           "<claim", "<verdict", ">effect",
                                           ">95% interval", ">needs", NULL};
    wg_begin_table(page, HEADINGS);
    for (const wg_finding *finding = card->findings; finding < card->findings + WG_CLAIMS;
         finding++) {
        const wg_claim *claim = finding->claim;
        const size_t parts = wg_count_parts(claim);
        const bool lists_parts = parts > 1 && finding->verdict != WG_NOT_MEASURABLE;
        write_id_and_statement(page, finding, anchor_of(finding));
        write_verdict_cell(page, finding);
        write_effect(page, claim->tests, lists_parts ? NULL : finding->tests);
        for (size_t i = 0; lists_parts && i < parts; i++) {
            wg_page_cell(page, "%s", "");
            write_part_name(page, claim, i);
            wg_begin_cell(page);
            write_badge(page, finding->tests[i].verdict);
            wg_end_cell(page);
            write_effect(page, &claim->tests[i], &finding->tests[i]);
        }
    }
    wg_end_table(page);
}

/* What a mean hides, for a page without the chart. */
static void write_cases(const wg_page *page, const wg_test_outcome *outcome) {
    const wg_evidence *least = NULL, *most = NULL;
    for (const wg_evidence *item = outcome->items; item < outcome->items + outcome->count; item++) {
        if (item->counts) {
            least = least && least->ratio.median <= item->ratio.median ? least : item;
            most = most && most->ratio.median > item->ratio.median ? most : item;
        }
    }
    if (least && least == most) {
        wg_page_paragraph(page, "Its one case: %s.", least->label.text);
    } else if (least && most) {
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
    const bool is_beyond = test->quoted_most > 0 && outcome->effect.low > test->quoted_most;
    const bool is_split = outcome->holding > 0 && outcome->holding < outcome->counted;
    wg_page_paragraph(page, "%s: %s (%s). The claim needs %g or %s%s.%s", test->ratio,
                      wg_ratio_text(outcome->effect.median).text,
                      wg_interval_text(outcome->effect).text, wg_threshold_of(test),
                      test->at_least > 0 ? "more" : "less",
                      is_beyond ? ", and this card goes beyond the quoted figure" : "",
                      is_split ? wg_format_label(" Taken singly, it holds in %zu of the %zu cases.",
                                                 outcome->holding, outcome->counted)
                                     .text
                               : "");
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
    write_badge(page, finding->tests[part].verdict);
    fputs(page->is_html ? "</p>\n" : "\n\n", page->out);
}

static void write_finding(const wg_page *page, const wg_reported_card *card,
                          const wg_finding *finding) {
    const wg_claim *claim = finding->claim;
    if (page->is_html) {
        fputs("<article><header>", page->out);
        wg_page_heading(page, 3, claim->id, claim->statement);
        fputs("<span>", page->out);
        write_verdict(page, finding);
        fputs("</span></header>\n", page->out);
        if (claim->quoted) {
            fputs("<p class=\"faint\">What people quote: ", page->out);
            wg_page_text(page, claim->quoted);
            fputs(".</p>\n", page->out);
        }
    } else {
        wg_page_heading(page, 3, NULL,
                        wg_format_label("%s: %s%s", claim->id, wg_verdict_names[finding->verdict],
                                        wg_holds_in_part(finding) ? " as a whole" : "")
                            .text);
    }
    for (size_t i = 0; i < wg_count_parts(claim); i++) {
        if (wg_count_parts(claim) > 1) {
            write_part_verdict(page, finding, i);
        }
        write_test(page, &claim->tests[i], &finding->tests[i]);
    }
    if (*finding->remark) {
        wg_page_paragraph(page, "%s", finding->remark);
    }
    for (size_t i = 0; i < finding->fallback_count; i++) {
        wg_page_paragraph(page, "One of its rows fell back. %s.", finding->fallbacks[i].text);
    }
    wg_page_paragraph(page, "To repeat it:");
    wg_page_listing(page, claim->commands);
    if (page->is_html) {
        wg_link_charts(page, &card->gallery, claim->charts ? claim->charts : "");
        fputs("</article>\n", page->out);
    }
}

static void write_reason(wg_page *page, const wg_reported_card *card, const wg_finding *finding) {
    const wg_claim *claim = finding->claim;
    if (wg_results_are_cpu(&card->run.results)) {
        wg_page_cell(page, "It takes a GPU, and this run measured the CPU.");
    } else {
        wg_page_cell(page, "The run lacks %s. %s", claim->needs, finding->why_unmeasured.text);
    }
}

static void write_command_cell(wg_page *page, const char *commands) {
    wg_begin_cell(page);
    if (page->is_html && *commands) {
        wg_page_listing(page, commands);
    }
    wg_span rest = wg_span_of(commands);
    for (wg_span line; !page->is_html && wg_next_line(&rest, &line);) {
        fprintf(page->out, "`%.*s`%s", (int)line.length, line.start, rest.length > 0 ? "; " : "");
    }
    wg_end_cell(page);
}

static void write_unmeasured(wg_page *page, const wg_reported_card *card) {
    static const char *const HEADINGS[] = {"<claim", "<why", "<what would measure it", NULL};
    wg_page_heading(page, 3, "unmeasured", "Not measurable here");
    wg_page_paragraph(
        page, "Give a command --out and a folder, and a report on that folder has its verdict.");
    wg_begin_table(page, HEADINGS);
    for (const wg_finding *finding = card->findings; finding < card->findings + WG_CLAIMS;
         finding++) {
        if (finding->verdict == WG_NOT_MEASURABLE) {
            wg_page_cell(page, "%s", finding->claim->id);
            write_reason(page, card, finding);
            write_command_cell(page, finding->claim->commands);
        }
    }
    wg_end_table(page);
}

void wg_write_findings(wg_page *page, const wg_reported_card *card) {
    const size_t unmeasured = count_with(card, WG_NOT_MEASURABLE);
    wg_page_heading(page, 2, "findings", "Findings");
    wg_page_paragraph(page, "%s.", wg_count_verdicts(card).text);
    write_overview(page, card);
    if (unmeasured < WG_CLAIMS) {
        wg_page_paragraph(
            page,
            "Each effect is a ratio, held against a threshold. A claim holds if the whole interval "
            "clears the threshold, and does not hold if none of it does.%s",
            page->is_html ? " In the charts the claim holds in the green part, the grey line is 1, "
                            "and open circles are shown but not counted."
                          : "");
    }
    for (const wg_finding *finding = card->findings; finding < card->findings + WG_CLAIMS;
         finding++) {
        if (finding->verdict != WG_NOT_MEASURABLE) {
            write_finding(page, card, finding);
        }
    }
    if (unmeasured > 0) {
        write_unmeasured(page, card);
    }
}

static void write_matrix_cell(wg_page *page, const wg_finding *finding, size_t part, size_t card) {
    const wg_test_outcome *test = &finding->tests[part];
    wg_begin_cell(page);
    if (test->counted > 0) {
        const wg_page of_card = {.out = page->out, .is_html = page->is_html, .run = card + 1};
        wg_page_link(&of_card, anchor_of(finding), wg_ratio_text(test->effect.median).text);
        fputc(' ', page->out);
    }
    write_badge(page, wg_count_parts(finding->claim) > 1 ? test->verdict : finding->verdict);
    wg_end_cell(page);
}

void wg_write_verdict_matrix(wg_page *page, const wg_reported_card *cards, size_t count) {
    wg_page_heading(page, 2, "findings", "Findings");
    wg_card_columns columns = wg_begin_card_table(page, "<claim", cards, count);
    for (size_t claim = 0; claim < WG_CLAIMS; claim++) {
        const size_t parts = wg_count_parts(wg_claims[claim]);
        wg_page_cell(page, "%s", wg_claims[claim]->statement);
        for (size_t i = 0; i < count; i++) {
            if (parts > 1) {
                write_verdict_cell(page, &cards[i].findings[claim]);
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
