/* Fields are unquoted in place, in one pass: a field never grows, and its NUL takes the place of
 * its separator. A cell then costs one offset. */
#include "harness/table/csv.h"

#include "harness/base/array.h"
#include "harness/base/number.h"
#include "harness/table/escape.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef WG_ARRAY(uint32_t) index_list;

struct wg_table {
    char source[WG_NAME_SIZE];
    char *text;
    size_t size, capacity;
    wg_dialect dialect;
    size_t columns;
    index_list cells; /* offsets into `text`, the header's first */
    index_list lines; /* on which each record begins, the header's first */
};

typedef struct {
    wg_table *table;
    char *read, *write;
    const char *end;
    size_t line;
} scanner;

static bool append(index_list *list, size_t value, wg_reason *why) {
    return WG_PUSH(list, (uint32_t)value) || wg_refuse(why, "out of memory");
}

static bool is_line_end(char c) {
    return c == '\n' || c == '\r';
}

static bool is_markdown(const scanner *scan) {
    return scan->table->dialect.separator == '|';
}

static bool at_field_end(const scanner *scan) {
    return scan->read == scan->end || *scan->read == scan->table->dialect.separator ||
           is_line_end(*scan->read);
}

/* Takes one character, counting CRLF as one line. The text ends with a NUL, so peeking is safe. */
static char take(scanner *scan) {
    char c = *scan->read++;
    if (c == '\n' || (c == '\r' && *scan->read != '\n')) {
        scan->line++;
    }
    return c;
}

static bool is_padding(const scanner *scan, char c) {
    const wg_dialect *dialect = &scan->table->dialect;
    return dialect->notes && (c == ' ' || c == '\t') && c != dialect->separator;
}

static void skip_padding(scanner *scan) {
    while (is_padding(scan, *scan->read)) {
        take(scan);
    }
}

static void skip_line(scanner *scan) {
    size_t line = scan->line;
    while (scan->read != scan->end && scan->line == line) {
        take(scan);
    }
}

static bool copy_character(scanner *scan, wg_reason *why) {
    if (*scan->read == '\0') {
        return wg_refuse(why, "a NUL byte; save the file as UTF-8 text");
    }
    *scan->write++ = take(scan);
    return true;
}

static bool scan_quoted(scanner *scan, wg_reason *why) {
    take(scan);
    skip_padding(scan);
    while (scan->read != scan->end) {
        if (*scan->read == '"') {
            take(scan);
            if (*scan->read != '"') {
                skip_padding(scan);
                return at_field_end(scan) || wg_refuse(why, "text follows a closing quote");
            }
        }
        if (!copy_character(scan, why)) {
            return false;
        }
    }
    return wg_refuse(why, "a quote is never closed");
}

static bool scan_bare(scanner *scan, wg_reason *why) {
    while (!at_field_end(scan)) {
        if (is_markdown(scan) && *scan->read == '\\' && ispunct((unsigned char)scan->read[1])) {
            take(scan);
        }
        if (!copy_character(scan, why)) {
            return false;
        }
    }
    return true;
}

static bool scan_field(scanner *scan, wg_reason *why) {
    const char *start = scan->write;
    skip_padding(scan);
    bool scanned = *scan->read == '"' ? scan_quoted(scan, why) : scan_bare(scan, why);
    while (scan->write != start && is_padding(scan, scan->write[-1])) {
        scan->write--;
    }
    return scanned;
}

static bool scan_record(scanner *scan, wg_reason *why) {
    wg_table *table = scan->table;
    size_t fields = 0;
    skip_padding(scan);
    if (is_markdown(scan) && *scan->read == '|') {
        take(scan);
    }
    for (bool more = true; more;) {
        if (++fields > WG_MAX_TABLE_COLUMNS) {
            return wg_refuse(why, "more than %d columns", WG_MAX_TABLE_COLUMNS);
        }
        wg_reason cause;
        if (!append(&table->cells, (size_t)(scan->write - table->text), &cause) ||
            !scan_field(scan, &cause)) {
            return wg_refuse(why, "column %zu: %s", fields, cause.text);
        }
        more = scan->read != scan->end && take(scan) == table->dialect.separator;
        if (more && is_markdown(scan) && strspn(scan->read, " \t") == strcspn(scan->read, "\r\n")) {
            skip_line(scan);
            more = false;
        }
        *scan->write++ = '\0';
        uint32_t *start = &table->cells.items[table->cells.count - 1];
        *start += table->text[*start] == '\'' && wg_looks_like_formula(table->text + *start);
    }
    while (table->dialect.notes && table->columns > 0 && fields > table->columns &&
           table->text[table->cells.items[table->cells.count - 1]] == '\0') {
        table->cells.count--;
        fields--;
    }
    if (table->columns == 0) {
        table->columns = fields;
    }
    return fields == table->columns || wg_refuse(why, "%zu field%s, where the header has %zu",
                                                 fields, fields == 1 ? "" : "s", table->columns);
}

/* Where the text after the last line end begins. */
static const char *find_tail(const wg_table *table) {
    const char *tail = table->text + table->size;
    while (tail != table->text && !is_line_end(tail[-1])) {
        tail--;
    }
    return tail;
}

static bool is_spreadsheet_error(const char *cell) {
    const size_t length = strspn(cell, "#/0ABCDEFGHIJKLMNOPQRSTUVWXYZ");
    return strncmp(cell, "#N/A", strlen("#N/A")) == 0 ||
           (length > 2 && (cell[length] == '!' || cell[length] == '?'));
}

/* "#," heads a column of row numbers, and a spreadsheet quotes a comment that holds a comma. */
bool wg_is_comment(const char *line) {
    line += strspn(line, " \t");
    return (line[0] == '#' && line[1] != ',' && line[1] != ';' && !is_spreadsheet_error(line)) ||
           strncmp(line, "\"# ", 3) == 0 || strncmp(line, "```", 3) == 0;
}

/* A comment with digits after a separator may be a row whose name begins with '#'. */
static void note_comment(const scanner *scan) {
    const wg_dialect *dialect = &scan->table->dialect;
    const char *cell =
        scan->read + strcspn(scan->read, (char[]){dialect->separator, '\r', '\n', 0});
    if (*cell == dialect->separator && strcspn(cell, "0123456789\r\n") < strcspn(cell, "\r\n")) {
        wg_add_note(dialect->notes, scan->line, "skipped: a comment that looks like a row");
    }
}

static bool skip_line_without_record(scanner *scan) {
    const wg_dialect *dialect = &scan->table->dialect;
    const char *filler = is_markdown(scan) ? " \t|-:+" : " \t,;\"";
    const char *first = scan->read + (dialect->notes ? strspn(scan->read, filler) : 0);
    if (scan->line > dialect->lines_above && first != scan->end && !is_line_end(*first)) {
        if (!dialect->notes || !wg_is_comment(scan->read)) {
            return false;
        }
        note_comment(scan);
    }
    skip_line(scan);
    return true;
}

static bool scan_records(wg_table *table, wg_reason *why) {
    const wg_dialect *dialect = &table->dialect;
    scanner scan = {table, table->text, table->text, table->text + table->size, 1};
    const char *tail = find_tail(table);
    while (scan.read != scan.end) {
        if (skip_line_without_record(&scan)) {
            continue;
        }
        size_t line = scan.line;
        if (dialect->max_rows > 0 && table->lines.count > dialect->max_rows) {
            return wg_refuse(why, "%s:%zu: more than the limit of %zu rows", table->source, line,
                             dialect->max_rows);
        }
        bool may_drop =
            dialect->ending == WG_MAY_BE_TORN && scan.read == tail && table->lines.count > 0;
        wg_reason cause;
        if (!scan_record(&scan, &cause) || !append(&table->lines, line, &cause)) {
            return may_drop || wg_refuse(why, "%s:%zu: %s", table->source, line, cause.text);
        }
    }
    return table->lines.count > 0 || wg_refuse(why, "%s: no header row", table->source);
}

static bool check_header(const wg_table *table, wg_reason *why) {
    for (size_t column = 0; column < table->columns; column++) {
        const char *name = wg_table_heading(table, column);
        if (*name && wg_table_find(table, name) != column) {
            return wg_table_refuse(table, WG_HEADER_ROW, why, "column '%.64s' appears twice", name);
        }
    }
    return true;
}

wg_table *wg_table_scan(wg_text *text, wg_dialect dialect, wg_reason *why) {
    char *bytes = text->bytes;
    text->bytes = NULL;
    wg_table *table = malloc(sizeof *table);
    if (!table) {
        free(bytes);
        wg_refuse(why, "%s: out of memory", text->source);
        return NULL;
    }
    *table = (wg_table){
        .text = bytes, .size = text->size, .capacity = text->size + 1, .dialect = dialect};
    memcpy(table->source, text->source, sizeof table->source);
    if (!dialect.separator) {
        table->dialect.separator = ',';
    }
    if (scan_records(table, why) && check_header(table, why)) {
        return table;
    }
    wg_table_free(table);
    return NULL;
}

static wg_table *finish(wg_text *text, bool filled, wg_table_ending ending, wg_reason *why) {
    wg_table *table = filled ? wg_table_scan(text, (wg_dialect){.ending = ending}, why) : NULL;
    free(text->bytes);
    return table;
}

wg_table *wg_table_load(const char *path, wg_table_ending ending, wg_reason *why) {
    wg_text text;
    return finish(&text, wg_text_load(path, &text, why), ending, why);
}

wg_table *wg_table_parse(const char *source, const char *text, size_t size, wg_table_ending ending,
                         wg_reason *why) {
    wg_text copy;
    return finish(&copy, wg_text_copy(source, text, size, &copy, why), ending, why);
}

void wg_table_free(wg_table *table) {
    if (table) {
        free(table->text);
        free(table->cells.items);
        free(table->lines.items);
        free(table);
    }
}

const char *wg_table_source(const wg_table *table) {
    return table->source;
}

char wg_table_separator(const wg_table *table) {
    return table->dialect.separator;
}

size_t wg_table_rows(const wg_table *table) {
    return table->lines.count - 1;
}

size_t wg_table_columns(const wg_table *table) {
    return table->columns;
}

const char *wg_table_heading(const wg_table *table, size_t column) {
    return table->text + table->cells.items[column];
}

size_t wg_table_find(const wg_table *table, const char *name) {
    for (size_t column = 0; column < table->columns; column++) {
        if (strcmp(wg_table_heading(table, column), name) == 0) {
            return column;
        }
    }
    return WG_NO_COLUMN;
}

const char *wg_table_cell(const wg_table *table, size_t row, size_t column) {
    if (column == WG_NO_COLUMN) {
        return "";
    }
    return table->text + table->cells.items[(row + 1) * table->columns + column];
}

const char *wg_table_text(const wg_table *table, size_t row, const char *name) {
    return wg_table_cell(table, row, wg_table_find(table, name));
}

double wg_table_number(const wg_table *table, size_t row, const char *name) {
    return wg_read_number(wg_table_text(table, row, name));
}

bool wg_table_rewrite(wg_table *table, size_t row, size_t column, const char *text,
                      wg_reason *why) {
    uint32_t *start =
        &table->cells.items[(row == WG_HEADER_ROW ? 0 : row + 1) * table->columns + column];
    const size_t size = strlen(text) + 1;
    if (size > strlen(table->text + *start) + 1) {
        if (!wg_reserve((void *)&table->text, &table->capacity, table->size + 1 + size, 1)) {
            return wg_refuse(why, "%s: out of memory", table->source);
        }
        *start = (uint32_t)table->size + 1;
        table->size += size;
    }
    memcpy(table->text + *start, text, size);
    return true;
}

bool wg_table_add_column(wg_table *table, const char *heading, wg_reason *why) {
    const size_t records = table->lines.count, had = table->columns;
    if (!WG_RESERVE(&table->cells, records * (had + 1))) {
        return wg_refuse(why, "%s: out of memory", table->source);
    }
    for (size_t record = records; record-- > 0;) {
        uint32_t *cells = table->cells.items + record * (had + 1);
        memmove(cells, cells - record, had * sizeof *cells);
        cells[had] = (uint32_t)table->size; /* the text's last NUL */
    }
    table->cells.count = records * ++table->columns;
    return wg_table_rewrite(table, WG_HEADER_ROW, had, heading, why);
}

void wg_table_filter(wg_table *table, bool (*keeps)(const wg_table *, size_t row, const void *),
                     const void *context) {
    uint32_t *cells = table->cells.items;
    size_t records = 1;
    for (size_t row = 0; row < wg_table_rows(table); row++) {
        if (keeps(table, row, context)) {
            memmove(cells + records * table->columns, cells + (row + 1) * table->columns,
                    table->columns * sizeof *cells);
            table->lines.items[records++] = table->lines.items[row + 1];
        }
    }
    table->lines.count = records;
    table->cells.count = records * table->columns;
}

size_t wg_table_line(const wg_table *table, size_t row) {
    return table->lines.items[row == WG_HEADER_ROW ? 0 : row + 1];
}

void wg_table_set_line(wg_table *table, size_t row, size_t line) {
    table->lines.items[row == WG_HEADER_ROW ? 0 : row + 1] = (uint32_t)line;
}

bool wg_table_refuse(const wg_table *table, size_t row, wg_reason *why, const char *format, ...) {
    char cause[WG_TEXT_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    return wg_refuse(why, "%s:%zu: %s", table->source, wg_table_line(table, row), cause);
}
