/* What a comparison found, and the words for it that all forms of output share. */
#ifndef WG_COMPARE_FINDINGS_H
#define WG_COMPARE_FINDINGS_H

#include "bench/analysis/compare.h"
#include "bench/tools/compare/side.h"

typedef struct {
    const wg_side *before, *after;
    wg_compare_rules rules;
    wg_comparison comparison;
    bool lists_all; /* for people: also the rows that did not change */
} wg_gate_report;

typedef struct {
    char text[2 * WG_TEXT_SIZE];
} wg_phrase;

typedef struct {
    const char *key, *before, *after; /* "" where a record lacks the key */
} wg_difference;

/* Steps through the keys on which two records differ. `cursor` starts at 0. */
bool wg_next_difference(const wg_gate_report *findings, size_t *cursor, wg_difference *difference);
/* False where either side does not say what it ran on. */
bool wg_devices_are_known(const wg_gate_report *findings);

/* "FAIL: 2 regressions among ...", with the count of each verdict. */
wg_phrase wg_phrase_outcome(const wg_gate_report *findings);
/* "+5.1% (+4.2% to +6.0%)", or "" for a pair without two times. */
wg_phrase wg_phrase_change(const wg_pair *pair);
/* The conditions that are not the defaults, as " [hot] [zeros]". */
wg_phrase wg_phrase_conditions(const wg_record *row);
/* Why a row is not ok, or what else bears on its verdict; often "". */
wg_phrase wg_phrase_remark(const wg_pair *pair);

void wg_write_table(FILE *stream, const wg_gate_report *findings);
void wg_write_markdown(FILE *stream, const wg_gate_report *findings);
void wg_write_json(FILE *stream, const wg_gate_report *findings);
void wg_write_junit(FILE *stream, const wg_gate_report *findings);

#endif
