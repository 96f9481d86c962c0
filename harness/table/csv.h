/* The one CSV reader: RFC 4180 with one header row, read whole and addressed by column name.
 * It accepts UTF-8 or UTF-16 and any of LF, CRLF and CR, and skips blank lines. It takes off
 * the apostrophe that the writer puts before a formula. */
#ifndef WG_CSV_H
#define WG_CSV_H

#include "harness/base/notes.h"
#include "harness/base/text.h"

enum { WG_MAX_TABLE_COLUMNS = 1024 };

#define WG_NO_COLUMN SIZE_MAX

typedef struct wg_table wg_table;

typedef enum {
    WG_WHOLE_FILE, /* every line must be well formed */
    WG_MAY_BE_TORN /* results: a malformed last line that has no line end is dropped */
} wg_table_ending;

/* Both return NULL with a reason that begins "SOURCE:LINE: ", or "SOURCE: " if no line is at
 * fault. The path "-" is standard input. */
wg_table *wg_table_load(const char *path, wg_table_ending ending, wg_reason *why);
wg_table *wg_table_parse(const char *source, const char *text, size_t size, wg_table_ending ending,
                         wg_reason *why);
void wg_table_free(wg_table *table);

/* How a text departs from RFC 4180. Zeros mean that it does not. */
typedef struct {
    wg_table_ending ending;
    char separator;     /* '|' for Markdown */
    size_t lines_above; /* skipped, before the header */
    size_t max_rows;
    /* Set for a file that people edit: cells are trimmed, and comments, rows of empty cells and
     * empty cells past the last column are dropped. */
    wg_notes *notes;
} wg_dialect;

/* As wg_table_parse, in place: it takes the text's bytes, even if it refuses. */
wg_table *wg_table_scan(wg_text *text, wg_dialect dialect, wg_reason *why);
/* Whether the line that begins here is a comment or a code fence. */
bool wg_is_comment(const char *line);

const char *wg_table_source(const wg_table *table);
char wg_table_separator(const wg_table *table);

/* Rows count from 0, and leave out the header. */
size_t wg_table_rows(const wg_table *table);
size_t wg_table_columns(const wg_table *table);
const char *wg_table_heading(const wg_table *table, size_t column);
/* The column of this exact name, or WG_NO_COLUMN. */
size_t wg_table_find(const wg_table *table, const char *name);

/* A cell's text, which lives as long as the table; "" where the column is missing. */
const char *wg_table_cell(const wg_table *table, size_t row, size_t column);
const char *wg_table_text(const wg_table *table, size_t row, const char *name);
/* NaN where the column is missing, or the cell is empty or not a finite decimal number. */
double wg_table_number(const wg_table *table, size_t row, const char *name);

#define WG_HEADER_ROW SIZE_MAX

/* Replaces a cell, or a heading. Texts that were taken from the table before are then invalid. */
bool wg_table_rewrite(wg_table *table, size_t row, size_t column, const char *text, wg_reason *why);
/* The same for an empty column after the last. */
bool wg_table_add_column(wg_table *table, const char *heading, wg_reason *why);
/* Drops the rows for which `keeps` is false. The others keep their lines. */
void wg_table_filter(wg_table *table, bool (*keeps)(const wg_table *, size_t row, const void *),
                     const void *context);

/* The line on which a row, or WG_HEADER_ROW, begins. A table made from a log sets the log's. */
size_t wg_table_line(const wg_table *table, size_t row);
void wg_table_set_line(wg_table *table, size_t row, size_t line);

/* As wg_refuse, after "SOURCE:LINE: " for the line on which a row, or WG_HEADER_ROW, begins. */
bool wg_table_refuse(const wg_table *table, size_t row, wg_reason *why, const char *format, ...)
    __attribute__((format(printf, 4, 5)));

#endif
