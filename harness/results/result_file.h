/* A table of a run folder, as it was written or as a spreadsheet has saved it since. */
#ifndef WG_RESULT_FILE_H
#define WG_RESULT_FILE_H

#include "harness/results/schema.h"
#include "harness/table/csv.h"

/* Gives the table that the clean file would: headings in lower case, and numbers as wg_read_number
 * takes them. Otherwise NULL, with the file, line, column and cause. "-" is standard input.
 * The schemas, which may be NULL, say which columns are axes. */
wg_table *wg_load_result_table(const char *path, const wg_schema *schemas, wg_table_ending ending,
                               wg_reason *why);
/* The same for a text, whose bytes it takes. */
wg_table *wg_scan_result_table(wg_text *text, const wg_schema *schemas, wg_table_ending ending,
                               wg_reason *why);

#endif
