/* Findings in a sentence each: for the top of the report, the terminal and findings.csv. */
#ifndef WG_ANALYSIS_ANSWERS_H
#define WG_ANALYSIS_ANSWERS_H

#include "bench/analysis/claims/claims.h"

#include <stdio.h>

enum { WG_MAIN_FINDINGS = 5 };

typedef struct {
    char text[4 * WG_TEXT_SIZE];
} wg_answer;

/* "No: multiples of 8 take 0.994x their neighbours' time per item." */
wg_answer wg_answer_of(const wg_finding *finding);
/* The same, and the commands of a claim that was not run. */
wg_answer wg_answer_with_commands(const wg_finding *finding);
/* What to do about a finding that was judged. */
const char *wg_advice_of(const wg_finding *finding);

/* Picks the findings that matter most on this card, and returns how many there are. */
size_t wg_choose_main_findings(const wg_finding findings[WG_CLAIMS],
                               const wg_finding *chosen[WG_MAIN_FINDINGS]);

void wg_write_findings_csv(FILE *out, const wg_finding findings[WG_CLAIMS]);

#endif
