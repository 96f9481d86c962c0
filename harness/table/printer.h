/* The one table printer: columns aligned for a terminal, or Markdown. Any text is safe in a cell.
 *
 *     wg_printer table = {.stream = stdout};
 *     wg_printer_column(&table, "name", WG_LEFT, 0);
 *     wg_printer_column(&table, "time us", WG_RIGHT, 0);
 *     wg_printer_text(&table, name);
 *     wg_printer_figure(&table, 2, time_us);
 *     wg_printer_end(&table);
 *
 * A row ends with its last cell. Rows are held until the end, so that each column fits its cells,
 * unless wg_printer_start has fixed the widths. */
#ifndef WG_PRINTER_H
#define WG_PRINTER_H

#include "harness/base/array.h"
#include "harness/table/escape.h"
#include "harness/table/writer.h"

typedef enum { WG_LEFT, WG_RIGHT } wg_alignment;

typedef struct {
    const char *heading;
    wg_alignment alignment;
    size_t width;
} wg_printer_field;

/* Set the first three members, and leave the others zero. */
typedef struct {
    FILE *stream;
    wg_medium medium; /* a terminal, or Markdown */
    size_t indent;    /* of each line on a terminal */

    wg_printer_field columns[WG_MAX_CELLS];
    size_t column_count;
    size_t next_column;
    size_t padding; /* due before the next cell that is not empty */
    bool has_started;
    WG_ARRAY(char) held; /* cells, each with its NUL */
} wg_printer;

/* Adds a column of at least this width, and returns its index. The heading is borrowed. If every
 * heading is "", a terminal gets no line of them. */
size_t wg_printer_column(wg_printer *table, const char *heading, wg_alignment alignment,
                         size_t width);
/* Widens a column for a cell to come. A very long cell only pushes its own line along. */
void wg_printer_fit(wg_printer *table, size_t column, const char *text);
/* Prints the headings now, and from now on each cell as it comes. It then holds no memory. */
void wg_printer_start(wg_printer *table);

void wg_printer_text(wg_printer *table, const char *text);
/* For numbers and short phrases: it keeps at most WG_TEXT_SIZE bytes. */
void wg_printer_format(wg_printer *table, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* "-" for a value that is not finite. */
void wg_printer_figure(wg_printer *table, int decimals, double value);
/* A row of the writer's. A table without columns takes the row's, with numbers on the right. */
void wg_printer_cells(wg_printer *table, const wg_cells *row);
/* Leaves the rest of a row that has begun empty. */
void wg_printer_end_row(wg_printer *table);

/* Prints what is held, and leaves the printer without columns, ready for another table. Returns
 * false, having printed nothing, for a table that has no rows and was not started. */
bool wg_printer_end(wg_printer *table);

#endif
