#include "bench/tools/compare/grid.h"

/* A longer cell pushes its own line along, and leaves the others narrow. */
enum { WIDEST_PADDING = 60, GUTTER = 2 };

static void write_markdown_line(const wg_text_table *table, const char *const *cells) {
    for (size_t i = 0; i < table->columns; i++) {
        fputs("| ", table->stream);
        wg_write_text(table->stream, WG_FOR_MARKDOWN, cells[i]);
        fputc(' ', table->stream);
    }
    fputs("|\n", table->stream);
}

static void write_aligned_line(const wg_text_table *table, const char *const *cells) {
    size_t owed = 0;
    for (size_t i = 0; i < table->columns; i++) {
        size_t width = wg_text_width(cells[i]);
        if (width > 0) {
            fprintf(table->stream, "%*s", (int)owed, "");
            wg_write_text(table->stream, WG_FOR_TERMINAL, cells[i]);
            owed = 0;
        }
        owed += GUTTER + (width < table->widths[i] ? table->widths[i] - width : 0);
    }
    fputc('\n', table->stream);
}

void wg_put_grid_line(wg_text_table *table, const char *const *cells) {
    if (table->stream) {
        (table->medium == WG_FOR_MARKDOWN ? write_markdown_line : write_aligned_line)(table, cells);
        return;
    }
    table->lines++;
    for (size_t i = 0; i < table->columns; i++) {
        size_t width = wg_text_width(cells[i]);
        if (width > table->widths[i] && width <= WIDEST_PADDING) {
            table->widths[i] = width;
        }
    }
}

void wg_write_grid(FILE *stream, wg_text_table table,
                   void (*put_lines)(wg_text_table *, const void *), const void *subject) {
    put_lines(&table, subject);
    if (table.lines == 0) {
        return;
    }
    wg_put_grid_line(&table, table.headings);
    table.stream = stream;
    wg_put_grid_line(&table, table.headings);
    for (size_t i = 0; table.medium == WG_FOR_MARKDOWN && i < table.columns; i++) {
        fputs(i + 1 < table.columns ? "|---" : "|---|\n", stream);
    }
    put_lines(&table, subject);
    fputc('\n', stream);
}
