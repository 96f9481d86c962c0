/* Tables of text, aligned for a terminal or marked up as Markdown. */
#ifndef WG_COMPARE_GRID_H
#define WG_COMPARE_GRID_H

#include "harness/table/escape.h"

enum { WG_MAX_GRID_COLUMNS = 12 };

typedef struct {
    wg_medium medium;
    size_t columns;
    const char *const *headings;

    FILE *stream; /* NULL while the widths are being measured */
    size_t lines;
    size_t widths[WG_MAX_GRID_COLUMNS];
} wg_text_table;

void wg_put_grid_line(wg_text_table *table, const char *const *cells);
/* Calls `put_lines` twice, to measure and to write. A table without lines is left out. */
void wg_write_grid(FILE *stream, wg_text_table table,
                   void (*put_lines)(wg_text_table *, const void *), const void *subject);

#endif
