/* What a comparison found, and the words for it that all forms of output share. */
#ifndef WG_COMPARE_FINDINGS_H
#define WG_COMPARE_FINDINGS_H

#include "bench/analysis/compare.h"
#include "bench/tools/compare/runs.h"

typedef struct {
    const wg_results *before, *after;
    wg_compare_rules rules;
    wg_comparison comparison;
    bool lists_all; /* for people: also the rows that did not change */
} wg_gate_report;

typedef struct {
    char text[2 * WG_TEXT_SIZE];
} wg_phrase;

/* "FAIL: 2 regressions among ...", with the count of each verdict. */
wg_phrase wg_phrase_outcome(const wg_gate_report *findings);
/* How large a slowdown could have gone unseen, or "" if no times were compared. */
wg_phrase wg_phrase_sensitivity(const wg_gate_report *findings);
/* "+5.1% (+4.2% to +6.0%)", or "" for a pair without two times. */
wg_phrase wg_phrase_change(const wg_pair *pair);
/* The conditions that are not the defaults, as " [hot] [zeros]". */
wg_phrase wg_phrase_conditions(const wg_record *row);
/* The name, and then those. */
wg_phrase wg_phrase_case(const wg_record *row);
/* Why a row is not ok, or what else bears on its verdict; often "". */
wg_phrase wg_phrase_remark(const wg_pair *pair);
/* "dropped 900, was 0", with `contrast` for "was". */
wg_phrase wg_phrase_values(const wg_metric *metric, double value, const char *contrast,
                           double other);
/* "driver 580, was 570; ...", likewise. */
wg_phrase wg_phrase_differences(const wg_results *other, const wg_results *run,
                                const char *contrast, bool with_uuid);

void wg_write_table(FILE *stream, const wg_gate_report *findings);
void wg_write_markdown(FILE *stream, const wg_gate_report *findings);
void wg_write_json(FILE *stream, const wg_gate_report *findings);
void wg_write_junit(FILE *stream, const wg_gate_report *findings);

#endif
