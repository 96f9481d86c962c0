/* The one row writer: CSV with a header row, or a JSON array of objects. In CSV, text that a
 * spreadsheet would take for a formula gets an apostrophe in front. */
#ifndef WG_WRITER_H
#define WG_WRITER_H

#include "harness/base/number.h"
#include "warpgauge.h"

#include <stdio.h>

enum { WG_MAX_CELLS = 128 };

typedef struct {
    const char *column;
    const char *text;            /* NULL for a number */
    char digits[WG_NUMBER_SIZE]; /* "" for a number that is unknown */
} wg_cell;

/* A row borrows its column names and texts. Start with `count` at 0. */
typedef struct {
    wg_cell items[WG_MAX_CELLS];
    size_t count;
} wg_cells;

void wg_put_text(wg_cells *row, const char *column, const char *text);
void wg_put_integer(wg_cells *row, const char *column, int64_t value);
/* As wg_write_number writes it. NaN is an empty cell, or null. */
void wg_put_real(wg_cells *row, const char *column, double value, int digits);

typedef enum { WG_AS_CSV, WG_AS_JSON } wg_notation;

typedef struct {
    FILE *stream;
    wg_notation notation;
    size_t rows;
} wg_writer;

/* Every row must have the columns of `header`, whose values are not written. Errors stay on the
 * stream until wg_flush. */
wg_writer wg_writer_begin(FILE *stream, wg_notation notation, const wg_cells *header);
void wg_writer_add(wg_writer *writer, const wg_cells *row);
void wg_writer_end(const wg_writer *writer);

/* One row alone, for a document that is more than an array. */
void wg_write_json_object(FILE *stream, const wg_cells *row);
/* The length of the well-formed UTF-8 character at `text`, or 0. */
size_t wg_character_length(const unsigned char *text);

/* Flushes, and refuses with "cannot write NAME: cause" if this or an earlier write failed. */
bool wg_flush(FILE *stream, const char *name, wg_reason *why);
/* As wg_flush, and closes the stream either way. */
bool wg_close(FILE *stream, const char *name, wg_reason *why);

#endif
