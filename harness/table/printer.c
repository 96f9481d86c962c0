#include "harness/table/printer.h"

#include <assert.h>
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

enum { WIDEST_COLUMN = 60, GUTTER = 2 };

size_t wg_printer_column(wg_printer *table, const char *heading, wg_alignment alignment,
                         size_t width) {
    assert(table->column_count < WG_MAX_CELLS);
    table->columns[table->column_count] = (wg_printer_field){heading, alignment, width};
    wg_printer_fit(table, table->column_count, heading);
    return table->column_count++;
}

void wg_printer_fit(wg_printer *table, size_t column, const char *text) {
    const size_t width = wg_text_width(text);
    if (width > table->columns[column].width && width <= WIDEST_COLUMN) {
        table->columns[column].width = width;
    }
}

/* Padding is put off until text follows it, so that no line ends with spaces. */
static void print_aligned(wg_printer *table, const char *text) {
    const wg_printer_field *column = &table->columns[table->next_column];
    const size_t width = wg_text_width(text);
    const size_t spare = width < column->width ? column->width - width : 0;
    const size_t before = column->alignment == WG_RIGHT ? spare : 0;
    table->padding = before + (table->next_column == 0 ? table->indent : table->padding + GUTTER);
    if (*text) {
        fprintf(table->stream, "%*s", (int)table->padding, "");
        wg_write_text(table->stream, WG_FOR_TERMINAL, text);
        table->padding = 0;
    }
    table->padding += spare - before;
}

static void print_cell(wg_printer *table, const char *text) {
    const bool is_last = table->next_column + 1 == table->column_count;
    if (table->medium == WG_FOR_MARKDOWN) {
        fputs("| ", table->stream);
        wg_write_text(table->stream, WG_FOR_MARKDOWN, text);
        fputs(is_last ? " |\n" : " ", table->stream);
    } else {
        print_aligned(table, text);
        fputs(is_last ? "\n" : "", table->stream);
    }
    table->next_column = is_last ? 0 : table->next_column + 1;
}

static void print_headings(wg_printer *table) {
    const bool is_markdown = table->medium == WG_FOR_MARKDOWN;
    bool is_shown = is_markdown;
    for (size_t i = 0; i < table->column_count; i++) {
        is_shown |= table->columns[i].heading[0] != '\0';
    }
    for (size_t i = 0; is_shown && i < table->column_count; i++) {
        print_cell(table, table->columns[i].heading);
    }
    for (size_t i = 0; is_markdown && i < table->column_count; i++) {
        fputs(table->columns[i].alignment == WG_RIGHT ? "|--:" : "|---", table->stream);
        fputs(i + 1 == table->column_count ? "|\n" : "", table->stream);
    }
}

void wg_printer_start(wg_printer *table) {
    assert(!table->has_started);
    table->has_started = true;
    table->next_column = 0;
    print_headings(table);
    for (size_t at = 0; at < table->held.count; at += strlen(table->held.items + at) + 1) {
        print_cell(table, table->held.items + at);
    }
    free(table->held.items);
    memset(&table->held, 0, sizeof table->held);
}

void wg_printer_text(wg_printer *table, const char *text) {
    assert(table->column_count > 0);
    const size_t size = strlen(text) + 1;
    /* Running out of memory costs only the alignment of the rows to come. */
    if (!table->has_started && !WG_RESERVE(&table->held, table->held.count + size)) {
        wg_printer_start(table);
    }
    if (table->has_started) {
        print_cell(table, text);
        return;
    }
    memcpy(table->held.items + table->held.count, text, size);
    table->held.count += size;
    wg_printer_fit(table, table->next_column, text);
    table->next_column = (table->next_column + 1) % table->column_count;
}

void wg_printer_format(wg_printer *table, const char *format, ...) {
    char text[WG_TEXT_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    wg_printer_text(table, text);
}

void wg_printer_figure(wg_printer *table, int decimals, double value) {
    if (isfinite(value)) {
        wg_printer_format(table, "%.*f", decimals, value);
    } else {
        wg_printer_text(table, "-");
    }
}

void wg_printer_cells(wg_printer *table, const wg_cells *row) {
    for (size_t i = table->column_count; i < row->count; i++) {
        wg_printer_column(table, row->items[i].column, row->items[i].text ? WG_LEFT : WG_RIGHT, 0);
    }
    for (size_t i = 0; i < row->count; i++) {
        wg_printer_text(table, row->items[i].text ? row->items[i].text : row->items[i].digits);
    }
}

void wg_printer_end_row(wg_printer *table) {
    while (table->next_column > 0) {
        wg_printer_text(table, "");
    }
}

bool wg_printer_end(wg_printer *table) {
    wg_printer_end_row(table);
    if (table->held.count > 0) {
        wg_printer_start(table);
    }
    const bool has_printed = table->has_started;
    table->column_count = 0;
    table->has_started = false;
    return has_printed;
}
