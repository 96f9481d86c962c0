/* The order of the report, and its head and tail. */
#include "bench/tools/report/sections.h"

#include <string.h>

static void write_origin(const wg_page *page, const wg_reported_run *run) {
    static const char *const STATUSES[] = {"ok", "skipped", "wrong", "failed"};
    size_t counts[WG_COUNT(STATUSES)] = {0};
    for (size_t i = 0; i < run->results.row_count; i++) {
        for (size_t status = 0; status < WG_COUNT(STATUSES); status++) {
            counts[status] += strcmp(run->results.rows[i].status, STATUSES[status]) == 0;
        }
    }
    wg_page_paragraph(
        page, "Measured %s at commit %s. %zu rows: %zu ok, %zu skipped, %zu wrong, %zu failed.",
        wg_results_setting(&run->results, "date", "at an unknown time"),
        wg_results_setting(&run->results, "commit", "unknown"), run->results.row_count, counts[0],
        counts[1], counts[2], counts[3]);
}

/* The summary keeps to what two runs are most likely to differ in. */
static void write_environment(wg_page *page, const wg_reported_run *run) {
    static const char *const HEADINGS[] = {"<key", "<value", NULL};
    const wg_environment *record = &run->results.environment;
    wg_page_heading(page, 2, "environment", "Environment");
    wg_begin_table(page, HEADINGS);
    for (size_t i = 0; i < record->count; i++) {
        const char *key = record->items[i].key;
        if (page->is_html || strstr(key, "_version") ||
            wg_is_listed("warpgauge device driver cuda_runtime power_limit_watts fingerprint",
                         key)) {
            wg_page_cell(page, "%s", key);
            wg_page_cell(page, "%s", record->items[i].value);
        }
    }
    wg_end_table(page);
    if (page->is_html && run->commands.bytes) {
        wg_page_paragraph(page, "The commands that made the run:");
        wg_page_listing(page, run->commands.bytes);
    }
}

static void warn_if_unfinished(const wg_page *page, const wg_reported_run *run, bool is_named) {
    const wg_label notice = wg_unfinished_notice(&run->results);
    if (*notice.text) {
        wg_page_paragraph(page, "%s%s%s. What follows rests on the rows that it has.",
                          is_named ? run->label.text : "", is_named ? ". " : "", notice.text);
    }
}

static void end_section(const wg_page *page) {
    if (page->folds) {
        wg_end_details(page);
    }
}

static void write_card(wg_page *page, const wg_reported_card *card) {
    write_origin(page, &card->run);
    warn_if_unfinished(page, &card->run, false);
    wg_warn_of_health(page, &card->run);
    wg_write_main_findings(page, card);
    wg_write_findings(page, card);
    page->folds = page->is_html;
    wg_write_health(page, &card->run);
    end_section(page);
    wg_write_versus(page, &card->run);
    end_section(page);
    wg_write_advice(page, &card->run);
    end_section(page);
    if (page->is_html) {
        wg_write_gallery(page, &card->gallery, card->findings);
        end_section(page);
    }
    write_environment(page, &card->run);
    end_section(page);
    page->folds = false;
}

static void write_several(wg_page *page, const wg_reported_card *cards, size_t count) {
    for (size_t i = 0; i < count; i++) {
        warn_if_unfinished(page, &cards[i].run, true);
    }
    if (page->is_html) {
        fputs("<nav>", page->out);
        wg_page_link(page, "findings", "Findings");
        wg_page_link(page, "cards", "The cards compared");
        for (size_t i = 0; i < count; i++) {
            wg_page_link(page, wg_format_label("run%zu", i + 1).text, cards[i].run.label.text);
        }
        fputs("</nav>\n", page->out);
    }
    wg_write_verdict_matrix(page, cards, count);
    wg_write_cards(page, cards, count);
    for (size_t i = 0; i < count; i++) {
        wg_page_heading(page, 2, wg_format_label("run%zu", i + 1).text, cards[i].run.label.text);
        page->run = i + 1;
        write_card(page, &cards[i]);
        page->run = 0;
    }
}

void wg_write_report(wg_page *page, const wg_reported_card *cards, size_t count) {
    if (count == 1) {
        wg_begin_page(page, wg_format_label("Warpgauge: %s", cards->run.label.text).text);
        write_card(page, cards);
    } else {
        wg_begin_page(page, wg_format_label("Warpgauge: %zu runs compared", count).text);
        write_several(page, cards, count);
    }
    if (page->is_html) {
        page->folds = true;
        wg_write_concepts(page);
        end_section(page);
    }
    wg_end_page(page);
}
