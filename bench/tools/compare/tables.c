/* Findings for people: the same tables, aligned for a terminal or marked up as Markdown. */
#include "bench/tools/compare/findings.h"
#include "bench/tools/compare/grid.h"
#include "harness/base/words.h"

enum { VERDICT, FAMILY, CASE, VARIANT, OLD_TIME, NEW_TIME, CHANGE, REMARK, COLUMNS };

static wg_phrase phrase_time(const wg_record *row) {
    wg_phrase phrase = {"-"};
    if (row && row->is_ok) {
        snprintf(phrase.text, sizeof phrase.text, "%.2f", row->time_us);
    }
    return phrase;
}

static void put_pair(wg_text_table *table, const wg_pair *pair) {
    const wg_record *row = wg_pair_row(pair);
    wg_phrase name = {""};
    wg_append(name.text, sizeof name.text, "%s%s", row->name, wg_phrase_conditions(row).text);
    wg_phrase old_time = phrase_time(pair->before);
    wg_phrase new_time = phrase_time(pair->after);
    wg_phrase change = wg_phrase_change(pair);
    wg_phrase remark = wg_phrase_remark(pair);
    wg_put_grid_line(table,
                     (const char *const[COLUMNS]){[VERDICT] = wg_pair_verdict_names[pair->verdict],
                                                  [FAMILY] = row->family,
                                                  [CASE] = name.text,
                                                  [VARIANT] = row->variant,
                                                  [OLD_TIME] = old_time.text,
                                                  [NEW_TIME] = new_time.text,
                                                  [CHANGE] = change.text,
                                                  [REMARK] = remark.text});
}

static void put_pairs(wg_text_table *table, const void *subject) {
    const wg_gate_report *findings = subject;
    const wg_comparison *comparison = &findings->comparison;
    wg_pair_verdict last = findings->lists_all ? WG_PAIR_SAME : WG_PAIR_UNTIMED;
    for (wg_pair_verdict verdict = 0; verdict <= last; verdict++) {
        for (size_t i = 0; i < comparison->count; i++) {
            if (comparison->pairs[i].verdict == verdict) {
                put_pair(table, &comparison->pairs[i]);
            }
        }
    }
}

static void put_differences(wg_text_table *table, const void *subject) {
    const wg_gate_report *findings = subject;
    wg_difference found;
    for (size_t cursor = 0; wg_next_difference(findings, &cursor, &found);) {
        wg_put_grid_line(table,
                         (const char *const[COLUMNS]){found.key, *found.before ? found.before : "-",
                                                      *found.after ? found.after : "-"});
    }
}

static void write_grids(FILE *stream, wg_medium medium, const wg_gate_report *findings) {
    static const char *const changes[] = {"environment", "old", "new"};
    static const char *const rows[COLUMNS] = {"verdict", "family", "case",         "variant",
                                              "old us",  "new us", "change (95%)", "remark"};
    wg_write_grid(
        stream,
        (wg_text_table){.medium = medium, .columns = WG_COUNT(changes), .headings = changes},
        put_differences, findings);
    wg_write_grid(stream, (wg_text_table){.medium = medium, .columns = COLUMNS, .headings = rows},
                  put_pairs, findings);
    if (!wg_devices_are_known(findings)) {
        fputs("The devices were not compared: that takes an environment.csv on each side.\n",
              stream);
    }
}

void wg_write_table(FILE *stream, const wg_gate_report *findings) {
    write_grids(stream, WG_FOR_TERMINAL, findings);
    fprintf(stream, "%s\n", wg_phrase_outcome(findings).text);
}

void wg_write_markdown(FILE *stream, const wg_gate_report *findings) {
    fprintf(stream, "**%s**\n\n", wg_phrase_outcome(findings).text);
    write_grids(stream, WG_FOR_MARKDOWN, findings);
}
