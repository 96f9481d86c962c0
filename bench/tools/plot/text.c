#include "bench/tools/plot/text.h"

#include <string.h>

static const char ELLIPSIS[] = "...";

enum { LONGEST_CHARACTER = 4 };

/* The bytes in the UTF-8 character at `text`, or 0 if it is malformed or XML forbids it. */
static size_t decode(const char *text, uint32_t *code) {
    static const uint32_t LEAST[LONGEST_CHARACTER + 1] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    size_t length = 0;
    while (bytes[0] & (0x80U >> length)) {
        length++;
    }
    *code = bytes[0] & (0x7FU >> length);
    if (length == 0) {
        return 1;
    }
    if (length == 1 || length > LONGEST_CHARACTER) {
        return 0;
    }
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xC0U) != 0x80U) {
            return 0;
        }
        *code = *code << 6U | (bytes[i] & 0x3FU);
    }
    const bool is_surrogate = *code >= 0xD800 && *code <= 0xDFFF;
    const bool is_reserved = (*code & 0xFFFEU) == 0xFFFEU || *code > 0x10FFFF;
    return *code < LEAST[length] || is_surrogate || is_reserved ? 0 : length;
}

static bool is_control(uint32_t code) {
    return code < ' ' || (code >= 0x7F && code < 0xA0);
}

wg_label wg_plain_label(const char *text, size_t most_characters) {
    wg_label label = {{0}};
    const size_t room = sizeof label.text - sizeof ELLIPSIS - LONGEST_CHARACTER;
    size_t used = 0;
    for (size_t count = 0; *text && count < most_characters && used <= room; count++) {
        uint32_t code = 0;
        const size_t length = decode(text, &code);
        if (length == 0 || is_control(code)) {
            label.text[used++] = length == 0 ? '?' : ' ';
        } else {
            memcpy(label.text + used, text, length);
            used += length;
        }
        text += length == 0 ? 1 : length;
    }
    if (*text) {
        memcpy(label.text + used, ELLIPSIS, sizeof ELLIPSIS);
    }
    return label;
}

/* The SVG terminal lets "&#x" through as an entity, and gnuplot 6 expands "\U+" in any label. */
static bool starts_character_code(const char *text) {
    return strncmp(text, "&#x", 3) == 0 || strncmp(text, "\\U+", 3) == 0;
}

/* gnuplot acts on backticks, quotes and '@' before it reads escapes, so an escaped one is inert.
 * Digits are escaped too, or they would lengthen the escape before them. */
void wg_write_gnuplot_string(FILE *file, const char *text) {
    fputc('"', file);
    for (const char *start = text; *text; text++) {
        if (*text == '>' && text - start >= 2 && strncmp(text - 2, "]]", 2) == 0) {
            /* XML forbids "]]>" in text, and the SVG terminal does not escape it. */
            fputs("\" . (FORMAT eq \"svg\" ? \"&#x3e;\" : \">\") . \"", file);
        } else if ((*text >= 'a' && *text <= 'z') || (*text >= 'A' && *text <= 'Z') ||
                   *text == ' ') {
            fputc(*text, file);
        } else {
            fprintf(file, "\\%03o", (unsigned)(unsigned char)*text);
        }
        if (starts_character_code(text)) {
            fputc(' ', file);
        }
    }
    fputc('"', file);
}

bool wg_is_listed(const char *list, const char *word) {
    while (*list) {
        const size_t length = strcspn(list, " ");
        if (length == strlen(word) && strncmp(list, word, length) == 0) {
            return true;
        }
        list += length + strspn(list + length, " ");
    }
    return false;
}
