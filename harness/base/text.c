#include "harness/base/text.h"

#include "harness/base/grow.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define MAX_BYTES ((size_t)WG_MAX_TABLE_MIB << 20)
#define BEGINS_WITH(text, mark)                                                                    \
    ((text)->size >= sizeof(mark) - 1 && memcmp((text)->bytes, mark, sizeof(mark) - 1) == 0)
#define UTF8_MARK "\xEF\xBB\xBF"

enum { READ_BYTES = 1 << 16, HIGH_SURROGATE = 0xD800, LOW_SURROGATE = 0xDC00, HALF_BITS = 10 };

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

static char *put_utf8(char *out, unsigned code) {
    static const unsigned first_bits[] = {0x00, 0xC0, 0xE0, 0xF0};
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    *out++ = (char)(first_bits[more] | code >> (6 * more));
    while (more-- > 0) {
        *out++ = (char)(0x80 | (code >> (6 * more) & 0x3F));
    }
    return out;
}

static unsigned utf16_unit(const wg_text *text, size_t index, bool big_endian) {
    const unsigned char *pair = (const unsigned char *)text->bytes + 2 * index;
    return (unsigned)pair[!big_endian] << 8 | pair[big_endian];
}

static bool is_surrogate(unsigned unit, unsigned kind) {
    return unit >> HALF_BITS == kind >> HALF_BITS;
}

static bool convert_utf16(wg_text *text, bool big_endian, wg_reason *why) {
    if (text->size % 2 != 0) {
        return refuse(text, "UTF-16 that ends within a character; save the file as UTF-8 text",
                      why);
    }
    size_t units = text->size / 2;
    char *converted = malloc(3 * units + 1);
    if (!converted) {
        return refuse(text, "out of memory", why);
    }
    char *out = converted;
    for (size_t i = 0; i < units; i++) {
        unsigned code = utf16_unit(text, i, big_endian);
        unsigned next = i + 1 < units ? utf16_unit(text, i + 1, big_endian) : 0;
        if (is_surrogate(code, HIGH_SURROGATE) && is_surrogate(next, LOW_SURROGATE)) {
            code = 0x10000 + ((code - HIGH_SURROGATE) << HALF_BITS) + (next - LOW_SURROGATE);
            i++;
        }
        out = put_utf8(out, code);
    }
    free(text->bytes);
    text->bytes = converted;
    text->size = (size_t)(out - converted);
    return true;
}

/* Without a mark, UTF-16 shows in the zero halves of its first two characters. */
static bool is_utf16(const wg_text *text, bool big_endian) {
    if (text->size < 4) {
        return text->size == 2 && utf16_unit(text, 0, big_endian) == 0xFEFF;
    }
    unsigned first = utf16_unit(text, 0, big_endian);
    unsigned second = utf16_unit(text, 1, big_endian);
    return second != 0 && (first == 0xFEFF || (first != 0 && first < 0x80 && second < 0x80));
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
    bool big_endian = is_utf16(text, true);
    if ((big_endian || is_utf16(text, false)) && !convert_utf16(text, big_endian, why)) {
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
        char *bytes = wg_grow(text->bytes, &capacity, text->size + READ_BYTES + 1, 1);
        if (!bytes) {
            return refuse(text, "out of memory", why);
        }
        text->bytes = bytes;
        text->size += fread(bytes + text->size, 1, READ_BYTES, stream);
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
