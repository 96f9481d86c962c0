/* A table as people save it: separated by commas, semicolons or tabs, or in Markdown, and perhaps
 * with a title above its header. */
#ifndef WG_SHEET_H
#define WG_SHEET_H

#include "harness/base/words.h"
#include "harness/table/csv.h"

/* A heading in lower case and without punctuation: "KV heads" and "kvHeads" both give "kvheads". */
const char *wg_heading_key(wg_span heading, char key[WG_NAME_SIZE]);
/* Whether one of `names`, which are separated by commas, has this key. */
bool wg_names_match_key(const char *names, const char *key);

typedef struct {
    size_t line; /* 0 if no line could be one */
    char separator;
    size_t known; /* how many of its cells are known headings */
    size_t cells, numbers;
    size_t title_line; /* the first line of text above it, or 0 */
} wg_header;

/* Of the lines above the first row of numbers, the one with the most of `headings`, a list that
 * ends with NULL. Each entry may be several names. */
wg_header wg_find_header(const wg_text *text, const char *const *headings);

/* May take the text's bytes, as wg_table_scan does. */
wg_table *wg_read_sheet(wg_text *text, const wg_header *header, size_t max_rows, wg_notes *notes,
                        wg_reason *why);

#endif
