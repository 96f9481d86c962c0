#include "harness/base/text.h"

#include "harness/base/array.h"

#include <errno.h>
#include <iconv.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define MAX_BYTES ((size_t)WG_MAX_TABLE_MIB << 20)
#define BEGINS_WITH(text, mark)                                                                    \
    ((text)->size >= sizeof(mark) - 1 && memcmp((text)->bytes, mark, sizeof(mark) - 1) == 0)
#define UTF8_MARK "\xEF\xBB\xBF"

enum { READ_BYTES = 1 << 16 };

/* Keeps the end of a long path, so that a reason has room for its cause. */
static void begin(wg_text *text, const char *source) {
    *text = (wg_text){0};
    size_t length = strlen(source);
    size_t room = sizeof text->source - sizeof "...";
    snprintf(text->source, sizeof text->source, "%s%s", length > room ? "..." : "",
             length > room ? source + length - room : source);
}

static bool refuse(const wg_text *text, const char *cause, wg_reason *why) {
    wg_refuse(why, "%s: %s", text->source, cause);
    return false;
}

static bool check_size(const wg_text *text, size_t size, wg_reason *why) {
    return size <= MAX_BYTES ||
           wg_refuse(why, "%s: larger than %d MiB", text->source, WG_MAX_TABLE_MIB);
}

static bool convert(wg_text *text, const char *encoding, wg_reason *why) {
    size_t left = text->size, room = 2 * text->size;
    char *converted = malloc(room + 1);
    char *in = text->bytes, *out = converted;
    iconv_t decoder = iconv_open("UTF-8", encoding);
    const bool is_open = (intptr_t)decoder != -1;
    const bool is_converted = is_open && out && iconv(decoder, &in, &left, &out, &room) != SIZE_MAX;
    if (!is_converted) {
        wg_refuse(why, "%s: cannot decode %s at byte %zu; save the file as UTF-8 text",
                  text->source, encoding, text->size - left);
    }
    if (is_open) {
        iconv_close(decoder);
    }
    free(text->bytes);
    text->bytes = converted;
    text->size = (size_t)(out - converted);
    return is_converted;
}

/* NULL for UTF-8. Without a mark, UTF-16 shows in the zero halves of its first two characters. */
static const char *find_encoding(const wg_text *text) {
    const char *at = text->bytes;
    if (BEGINS_WITH(text, "\xFF\xFE") || (text->size >= 4 && at[0] && !at[1] && at[2] && !at[3])) {
        return "UTF-16LE";
    }
    if (BEGINS_WITH(text, "\xFE\xFF") || (text->size >= 4 && !at[0] && at[1] && !at[2] && at[3])) {
        return "UTF-16BE";
    }
    return NULL;
}

static bool decode(wg_text *text, wg_reason *why) {
    if (BEGINS_WITH(text, "PK\x03\x04") || BEGINS_WITH(text, "\xD0\xCF\x11\xE0")) {
        return refuse(text, "a workbook or an archive, not text; save the sheet as CSV", why);
    }
    if (BEGINS_WITH(text, "\x1F\x8B")) {
        return refuse(text, "compressed with gzip; unpack it first", why);
    }
    if (BEGINS_WITH(text, "\xFF\xFE\0\0") || BEGINS_WITH(text, "\0\0\xFE\xFF")) {
        return refuse(text, "UTF-32; save the file as UTF-8 text", why);
    }
    const char *encoding = find_encoding(text);
    if (encoding && !convert(text, encoding, why)) {
        return false;
    }
    if (BEGINS_WITH(text, UTF8_MARK)) {
        text->size -= strlen(UTF8_MARK);
        memmove(text->bytes, text->bytes + strlen(UTF8_MARK), text->size);
    }
    text->bytes[text->size] = '\0';
    return true;
}

/* A file that is too large is refused unread, and a stream soon after the limit. */
static bool read_stream(wg_text *text, FILE *stream, wg_reason *why) {
    struct stat status;
    if (fstat(fileno(stream), &status) == 0 && !check_size(text, (size_t)status.st_size, why)) {
        return false;
    }
    size_t capacity = 0;
    do {
        if (!wg_reserve((void *)&text->bytes, &capacity, text->size + READ_BYTES + 1, 1)) {
            return refuse(text, "out of memory", why);
        }
        text->size += fread(text->bytes + text->size, 1, READ_BYTES, stream);
    } while (!feof(stream) && !ferror(stream) && text->size <= MAX_BYTES);
    if (ferror(stream)) {
        return refuse(text, strerror(errno), why);
    }
    return check_size(text, text->size, why) && decode(text, why);
}

bool wg_text_load(const char *path, wg_text *text, wg_reason *why) {
    bool is_stdin = strcmp(path, "-") == 0;
    begin(text, is_stdin ? "standard input" : path);
    FILE *stream = is_stdin ? stdin : fopen(path, "rb");
    if (!stream) {
        return refuse(text, strerror(errno), why);
    }
    bool loaded = read_stream(text, stream, why);
    if (!is_stdin) {
        fclose(stream);
    }
    return loaded;
}

bool wg_text_copy(const char *source, const char *bytes, size_t size, wg_text *text,
                  wg_reason *why) {
    begin(text, source);
    if (!check_size(text, size, why)) {
        return false;
    }
    text->bytes = malloc(size + 1);
    if (!text->bytes) {
        return refuse(text, "out of memory", why);
    }
    memcpy(text->bytes, bytes, size);
    text->size = size;
    return decode(text, why);
}
