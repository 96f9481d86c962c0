/* One document in either of two forms, HTML or Markdown. All text that goes through these functions
 * is escaped, whoever wrote it. Sections write markup of their own only from constants and numbers.
 */
#ifndef WG_REPORT_PAGE_H
#define WG_REPORT_PAGE_H

#include "bench/analysis/label.h"
#include "harness/measure/measure.h"
#include "harness/table/printer.h"

#define WG_PRINTF(position) __attribute__((format(printf, position, (position) + 1)))

typedef struct {
    FILE *out;
    bool is_html;
    size_t run;       /* among several, whose sections these are, from 1; otherwise 0 */
    bool folds;       /* a section's heading opens a fold, which wg_end_details closes */
    wg_printer table; /* the open one */
} wg_page;

void wg_begin_page(const wg_page *page, const char *title);
void wg_end_page(const wg_page *page);

void wg_page_text(const wg_page *page, const char *text);
/* Level 2 is a section. The anchor is a constant, or NULL. */
void wg_page_heading(const wg_page *page, int level, const char *anchor, const char *text);
/* HTML only: the name by which this run's `anchor` is known, and a link to it. */
void wg_page_anchor(const wg_page *page, const char *anchor);
void wg_page_link(const wg_page *page, const char *anchor, const char *text);
void wg_page_paragraph(const wg_page *page, const char *format, ...) WG_PRINTF(2);
/* Lines of text, as they are. */
void wg_page_listing(const wg_page *page, const char *text);

/* What lies between is folded away. It returns false in Markdown, which leaves it out. */
bool wg_begin_details(const wg_page *page, const char *format, ...) WG_PRINTF(2);
void wg_end_details(const wg_page *page);

typedef enum { WG_GOOD, WG_BAD, WG_MIXED, WG_DOUBTFUL, WG_NEUTRAL } wg_tone;

void wg_page_badge(const wg_page *page, wg_tone tone, const char *text);

/* The headings end with NULL, and must outlast the table. One that begins with '>' heads figures,
 * and any other begins with '<'. Cells then fill the rows. */
void wg_begin_table(wg_page *page, const char *const *headings);
void wg_page_cell(wg_page *page, const char *format, ...) WG_PRINTF(2);

typedef struct {
    const char *text;
    const char *anchor; /* of the run `run`, to which the text links; or NULL */
    size_t run;
    const char *badge; /* follows the text; or NULL */
    wg_tone tone;
    bool is_indented;
} wg_page_cell_parts;

void wg_page_rich_cell(wg_page *page, const wg_page_cell_parts *cell);
void wg_end_table(const wg_page *page);

#endif
