#include "harness/table/writer.h"

#include "harness/table/escape.h"

#include <assert.h>
#include <errno.h>
#include <iconv.h>
#include <inttypes.h>
#include <string.h>

static wg_cell *add_cell(wg_cells *row, const char *column, const char *text) {
    assert(row->count < WG_MAX_CELLS);
    wg_cell *cell = &row->items[row->count++];
    *cell = (wg_cell){.column = column, .text = text};
    return cell;
}

void wg_put_text(wg_cells *row, const char *column, const char *text) {
    add_cell(row, column, text);
}

void wg_put_integer(wg_cells *row, const char *column, int64_t value) {
    snprintf(add_cell(row, column, NULL)->digits, WG_NUMBER_SIZE, "%" PRId64, value);
}

void wg_put_real(wg_cells *row, const char *column, double value, int digits) {
    wg_write_number(add_cell(row, column, NULL)->digits, value, digits);
}

static void write_csv_field(FILE *stream, const char *text, bool is_alone) {
    const char *guard = wg_looks_like_formula(text) ? "'" : "";
    /* An empty field alone on its line would read as a blank line. */
    if (!strpbrk(text, ",\"\r\n") && (*text || !is_alone)) {
        fprintf(stream, "%s%s", guard, text);
        return;
    }
    fprintf(stream, "\"%s", guard);
    for (; *text; text++) {
        if (*text == '"') {
            fputc('"', stream);
        }
        fputc(*text, stream);
    }
    fputc('"', stream);
}

static void write_csv_line(FILE *stream, const wg_cells *row, bool is_header) {
    for (size_t i = 0; i < row->count; i++) {
        const wg_cell *cell = &row->items[i];
        const char *value = cell->text ? cell->text : cell->digits;
        write_csv_field(stream, is_header ? cell->column : value, row->count == 1);
        fputc(i + 1 < row->count ? ',' : '\n', stream);
    }
}

size_t wg_character_length(const unsigned char *text) {
    enum { MAX_BYTES = 4, MAX_CODE_POINT = 0x10FFFF };
    static _Thread_local iconv_t decoder;
    if (text[0] < 0x80) {
        return 1;
    }
    const int write_error = errno; /* which refuse_write may yet report */
    decoder = decoder ? decoder : iconv_open("WCHAR_T", "UTF-8");
    wchar_t character = 0;
    char bytes[MAX_BYTES], *in = bytes, *out = (char *)&character;
    size_t in_left = strnlen((const char *)text, MAX_BYTES), out_left = sizeof character;
    memcpy(bytes, text, in_left);
    /* There is room for one character, so it stops after that. */
    iconv(decoder, &in, &in_left, &out, &out_left);
    errno = write_error;
    return character <= MAX_CODE_POINT ? (size_t)(in - bytes) : 0;
}

/* JSON must be UTF-8, which a name from a user's file need not be. */
static void write_json_string(FILE *stream, const char *text) {
    fputc('"', stream);
    for (const unsigned char *at = (const unsigned char *)text; *at;) {
        size_t length = wg_character_length(at);
        if (length == 0) {
            fputs("\\ufffd", stream);
        } else if (*at < ' ') {
            fprintf(stream, "\\u%04x", *at);
        } else if (*at == '"' || *at == '\\') {
            fprintf(stream, "\\%c", *at);
        } else {
            fwrite(at, 1, length, stream);
        }
        at += length > 0 ? length : 1;
    }
    fputc('"', stream);
}

void wg_write_json_object(FILE *stream, const wg_cells *row) {
    fputc('{', stream);
    for (size_t i = 0; i < row->count; i++) {
        const wg_cell *cell = &row->items[i];
        fputs(i > 0 ? ", " : "", stream);
        write_json_string(stream, cell->column);
        fputs(": ", stream);
        if (cell->text && cell->text[0]) {
            write_json_string(stream, cell->text);
        } else {
            fputs(cell->digits[0] ? cell->digits : "null", stream);
        }
    }
    fputc('}', stream);
}

wg_writer wg_writer_begin(FILE *stream, wg_notation notation, const wg_cells *header) {
    if (notation == WG_AS_CSV) {
        write_csv_line(stream, header, true);
    } else {
        fputc('[', stream);
    }
    return (wg_writer){.stream = stream, .notation = notation};
}

void wg_writer_add(wg_writer *writer, const wg_cells *row) {
    if (writer->notation == WG_AS_CSV) {
        write_csv_line(writer->stream, row, false);
    } else {
        fputs(writer->rows > 0 ? ",\n  " : "\n  ", writer->stream);
        wg_write_json_object(writer->stream, row);
    }
    writer->rows++;
}

void wg_writer_end(const wg_writer *writer) {
    if (writer->notation == WG_AS_JSON) {
        fputs("\n]\n", writer->stream);
    }
}

static bool refuse_write(const char *name, wg_reason *why) {
    return wg_refuse(why, "cannot write %s: %s", name, strerror(errno ? errno : EIO));
}

bool wg_flush(FILE *stream, const char *name, wg_reason *why) {
    return (fflush(stream) == 0 && !ferror(stream)) || refuse_write(name, why);
}

bool wg_close(FILE *stream, const char *name, wg_reason *why) {
    bool flushed = wg_flush(stream, name, why);
    return fclose(stream) == 0 ? flushed : flushed && refuse_write(name, why);
}
