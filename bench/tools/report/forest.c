#include "bench/tools/report/forest.h"

#include "bench/analysis/allocate.h"

#include <math.h>
#include <stdlib.h>

enum { MOST_LINES = 24 };

static const double MARGIN = 0.08;         /* of the scale, at each end */
static const double ROOM_FOR_A_LABEL = 16; /* percent of the width */

/* Logarithmic, so that twice and half are equally far from 1. */
typedef struct {
    double least, most;
    const wg_claim_test *test;
} scale;

static double percent_at(const scale *axis, double ratio) {
    const double share = log(ratio / axis->least) / log(axis->most / axis->least);
    return 100 * (MARGIN + (1 - 2 * MARGIN) * share);
}

static void widen(scale *axis, wg_estimate ratio) {
    axis->least = fmin(axis->least, fmin(ratio.low, ratio.median));
    axis->most = fmax(axis->most, fmax(ratio.high, ratio.median));
}

static void draw_upright(FILE *out, const char *kind, double at) {
    fprintf(out, "<line class=\"%s\" x1=\"%.2f%%\" x2=\"%.2f%%\" y2=\"100%%\"/>", kind, at, at);
}

static void draw_line(const wg_page *page, const scale *axis, const char *kind, const char *label,
                      wg_estimate ratio) {
    FILE *out = page->out;
    fprintf(out, "<div class=\"%s\"><span>", kind);
    wg_page_text(page, label);
    fputs("</span><svg aria-hidden=\"true\">", out);
    if (axis->test->role != WG_CONTEXT) {
        const double threshold = percent_at(axis, wg_threshold_of(axis->test));
        const bool is_floor = axis->test->at_least > 0;
        fprintf(out, "<rect class=\"zone\" x=\"%.2f%%\" width=\"%.2f%%\" height=\"100%%\"/>",
                is_floor ? threshold : 0, is_floor ? 100 - threshold : threshold);
        draw_upright(out, "threshold", threshold);
    }
    draw_upright(out, "one", percent_at(axis, 1));
    if (ratio.low > 0) {
        fprintf(out, "<line class=\"span\" x1=\"%.2f%%\" x2=\"%.2f%%\" y1=\"50%%\" y2=\"50%%\"/>",
                percent_at(axis, ratio.low), percent_at(axis, ratio.high));
    }
    fprintf(out,
            "<circle cx=\"%.2f%%\" cy=\"50%%\" r=\"3.5\"/></svg><span>%s "
            "<small>%s</small></span></div>\n",
            percent_at(axis, ratio.median), wg_effect_text(axis->test, ratio.median).text,
            wg_interval_text(ratio).text);
}

/* The threshold is always named, and 1 and the ends where they have room. */
static void draw_labels(FILE *out, const scale *axis) {
    const double ratios[] = {wg_threshold_of(axis->test), 1, axis->least, axis->most};
    double taken[WG_COUNT(ratios)];
    size_t count = 0;
    fputs("<div><span></span><svg aria-hidden=\"true\">", out);
    for (size_t i = 0; i < WG_COUNT(ratios); i++) {
        const double at = percent_at(axis, ratios[i]);
        bool has_room = ratios[i] > 0;
        for (size_t j = 0; j < count; j++) {
            has_room &= fabs(at - taken[j]) >= ROOM_FOR_A_LABEL;
        }
        if (has_room) {
            taken[count++] = at;
            fprintf(out, "<text x=\"%.2f%%\" y=\"14\">%.3g%s</text>", at, ratios[i],
                    axis->test->unit ? "" : "&#215;");
        }
    }
    fputs("</svg><span></span></div>\n", out);
}

static int by_falling_effect(const void *left, const void *right) {
    const double a = fabs(log(((const wg_evidence *)left)->ratio.median));
    const double b = fabs(log(((const wg_evidence *)right)->ratio.median));
    return (a < b) - (a > b);
}

/* Where there are too many cases to draw, the largest effects come first. */
void wg_draw_forest(const wg_page *page, const wg_claim_test *test,
                    const wg_test_outcome *outcome) {
    const double threshold = test->role == WG_CONTEXT ? WG_ANY_GAIN : wg_threshold_of(test);
    scale axis = {fmin(1, threshold), fmax(1, threshold), test};
    wg_evidence *items = wg_new_array(outcome->count, sizeof *items);
    for (size_t i = 0; i < outcome->count; i++) {
        items[i] = outcome->items[i];
        widen(&axis, items[i].ratio);
    }
    if (outcome->count > MOST_LINES) {
        qsort(items, outcome->count, sizeof *items, by_falling_effect);
    }
    fputs("<div class=\"forest\">\n", page->out);
    size_t drawn = 0;
    for (int counts = 1; counts >= 0; counts--) {
        for (const wg_evidence *item = items; item < items + outcome->count; item++) {
            if (item->counts == counts && drawn++ < MOST_LINES) {
                draw_line(page, &axis, counts ? "case" : "aside", item->label.text, item->ratio);
            }
        }
        if (counts && outcome->counted > 1) {
            draw_line(page, &axis, "total",
                      wg_format_label("geometric mean of %zu", outcome->counted).text,
                      outcome->effect);
        }
    }
    free(items);
    draw_labels(page->out, &axis);
    if (drawn > MOST_LINES) {
        fprintf(page->out, "<p class=\"faint\">%zu cases with smaller effects are not drawn.</p>\n",
                drawn - MOST_LINES);
    }
    fputs("</div>\n", page->out);
}

/* Each line has a scale of its own, since the effects run from a few percent to a hundredfold. */
static void draw_quoted_line(const wg_page *page, const wg_finding *finding, size_t part) {
    const wg_claim_test *test = &finding->claim->tests[part];
    const double measured = finding->tests[part].effect.median, *quoted = test->quoted;
    scale axis = {1, 1, test};
    widen(&axis, (wg_estimate){measured, quoted[0], quoted[1]});
    fputs("<div><span>", page->out);
    wg_page_link(page, finding->claim->id, test->statement);
    fputs("</span><svg aria-hidden=\"true\">", page->out);
    draw_upright(page->out, "one", percent_at(&axis, 1));
    fprintf(page->out,
            "<line class=\"quote\" x1=\"%.2f%%\" x2=\"%.2f%%\" y1=\"50%%\" y2=\"50%%\"/>"
            "<circle cx=\"%.2f%%\" cy=\"50%%\" r=\"3.5\"/></svg>"
            "<span>%s<br><small>quoted %g%s</small></span></div>\n",
            percent_at(&axis, quoted[0]), percent_at(&axis, quoted[1]), percent_at(&axis, measured),
            wg_ratio_text(measured).text, quoted[0],
            quoted[1] > quoted[0] ? wg_format_label(" to %g", quoted[1]).text : "");
}

void wg_draw_quoted_against_measured(const wg_page *page, const wg_finding findings[WG_CLAIMS]) {
    const char *heading =
        "<p><b>Quoted (orange) against measured (blue)</b><br><small>Each line has "
        "its own logarithmic scale; grey marks no effect.</small></p>\n";
    fputs("<div class=\"forest quoted\">", page->out);
    for (const wg_finding *finding = findings; finding < findings + WG_CLAIMS; finding++) {
        for (size_t part = 0; part < WG_MAX_TESTS; part++) {
            if (finding->claim->tests[part].quoted[0] > 0 && finding->tests[part].counted > 0) {
                fputs(heading, page->out);
                heading = "";
                draw_quoted_line(page, finding, part);
            }
        }
    }
    fputs("</div>\n", page->out);
}
