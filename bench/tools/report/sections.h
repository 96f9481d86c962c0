/* The report's sections, in their order. Each writes HTML or Markdown, as the page is. */
#ifndef WG_REPORT_SECTIONS_H
#define WG_REPORT_SECTIONS_H

#include "bench/analysis/claims/claims.h"
#include "bench/tools/report/gallery.h"

/* All that the report says of one run. */
typedef struct {
    wg_reported_run run;
    wg_finding findings[WG_CLAIMS];
    wg_gallery gallery;
    double price; /* 0 where there is none */
} wg_reported_card;

/* "3 hold, 2 do not hold, ..." */
wg_label wg_count_verdicts(const wg_reported_card *card);

/* A table with a column of figures for each card, after a first one with this heading. */
typedef struct {
    wg_label *labels;
    const char **headings;
} wg_card_columns;

wg_card_columns wg_begin_card_table(wg_page *page, const char *heading,
                                    const wg_reported_card *cards, size_t count);
void wg_end_card_table(const wg_page *page, const wg_card_columns *columns);

/* Of several cards. */
void wg_write_verdict_matrix(wg_page *page, const wg_reported_card *cards, size_t count);
void wg_write_cards(wg_page *page, const wg_reported_card *cards, size_t count);

/* Of one. */
/* Names the doctor's checks that failed or warned, if any did. */
void wg_warn_of_health(const wg_page *page, const wg_reported_run *run);
void wg_write_main_findings(const wg_page *page, const wg_reported_card *card);
void wg_write_findings(wg_page *page, const wg_reported_card *card);
void wg_write_health(wg_page *page, const wg_reported_run *run);
void wg_write_versus(wg_page *page, const wg_reported_run *run);
void wg_write_advice(wg_page *page, const wg_reported_run *run);

/* HTML only: docs/concepts.md. A heading has the same anchor in both. */
void wg_write_concepts(const wg_page *page);
wg_label wg_concept_anchor(const char *heading);

/* The answers alone, as docs/findings.md has them. */
void wg_write_brief(FILE *out, const wg_reported_card *card);

/* The whole of it. */
void wg_write_report(wg_page *page, const wg_reported_card *cards, size_t count);

#endif
