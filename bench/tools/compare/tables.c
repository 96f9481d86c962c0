/* Findings for people: the same tables, aligned for a terminal or marked up as Markdown. */
#include "bench/tools/compare/findings.h"
#include "harness/table/printer.h"

#include <math.h>

static void add_columns(wg_printer *table, const char *const *headings) {
    for (; *headings; headings++) {
        wg_printer_column(table, *headings, WG_LEFT, 0);
    }
}

static void end_table(wg_printer *table) {
    fputs(wg_printer_end(table) ? "\n" : "", table->stream);
}

static void print_pair(wg_printer *table, const wg_pair *pair) {
    const wg_record *row = wg_pair_row(pair);
    wg_printer_text(table, wg_pair_verdict_names[pair->verdict]);
    wg_printer_text(table, row->family);
    wg_printer_text(table, wg_phrase_case(row).text);
    wg_printer_text(table, row->variant);
    wg_printer_figure(table, 2, pair->before ? pair->before->time_us : (double)NAN);
    wg_printer_figure(table, 2, pair->after ? pair->after->time_us : (double)NAN);
    wg_printer_text(table, wg_phrase_change(pair).text);
    wg_printer_text(table, wg_phrase_remark(pair).text);
}

static void print_findings(FILE *stream, wg_medium medium, const wg_gate_report *findings) {
    wg_printer table = {.stream = stream, .medium = medium};
    add_columns(&table, (const char *[]){"environment", "old", "new", NULL});
    wg_difference found;
    for (size_t cursor = 0;
         wg_next_difference(findings->before, findings->after, &cursor, &found);) {
        wg_printer_text(&table, found.key);
        wg_printer_text(&table, *found.before ? found.before : "-");
        wg_printer_text(&table, *found.after ? found.after : "-");
    }
    end_table(&table);

    add_columns(&table, (const char *[]){"verdict", "family", "case", "variant", "old us", "new us",
                                         "change (95%)", "remark", NULL});
    const wg_comparison *comparison = &findings->comparison;
    const wg_pair_verdict last = findings->lists_all ? WG_PAIR_SAME : WG_PAIR_UNTIMED;
    for (wg_pair_verdict verdict = 0; verdict <= last; verdict++) {
        for (size_t i = 0; i < comparison->count; i++) {
            if (comparison->pairs[i].verdict == verdict) {
                print_pair(&table, &comparison->pairs[i]);
            }
        }
    }
    end_table(&table);
    if (!wg_names_device(findings->before) || !wg_names_device(findings->after)) {
        fputs("The devices were not compared: that takes an environment.csv on each side.\n",
              stream);
    }
    const wg_phrase sensitivity = wg_phrase_sensitivity(findings);
    fprintf(stream, "%s%s", sensitivity.text, *sensitivity.text ? "\n" : "");
}

void wg_write_table(FILE *stream, const wg_gate_report *findings) {
    print_findings(stream, WG_FOR_TERMINAL, findings);
    fprintf(stream, "%s\n", wg_phrase_outcome(findings).text);
}

void wg_write_markdown(FILE *stream, const wg_gate_report *findings) {
    fprintf(stream, "**%s**\n\n", wg_phrase_outcome(findings).text);
    print_findings(stream, WG_FOR_MARKDOWN, findings);
}
