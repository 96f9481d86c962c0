#define _GNU_SOURCE /* wcwidth */

#include "harness/table/escape.h"

#include "harness/table/writer.h"

#include <ctype.h>
#include <locale.h>
#include <math.h>
#include <string.h>
#include <wchar.h>

/* C0, DEL and C1, on any of which a terminal may act. */
static bool is_control(const unsigned char *at) {
    return at[0] < ' ' || at[0] == 0x7F || (at[0] == 0xC2 && at[1] < 0xA0);
}

/* U+FFFE and U+FFFF are valid UTF-8, and XML forbids them. */
static bool is_noncharacter(const unsigned char *at) {
    return at[0] == 0xEF && at[1] == 0xBF && at[2] >= 0xBE;
}

/* A colon matters only where it may begin an address or an emoji's name. */
static bool is_markup(const unsigned char *at) {
    return strchr("\\`*_[]<>|&~#!$@", *at) || (at[0] == ':' && (at[1] == '/' || isalpha(at[1])));
}

size_t wg_plain_character(const char *text, char *substitute) {
    const unsigned char *at = (const unsigned char *)text;
    const size_t length = wg_character_length(at);
    *substitute = (char)(length == 0 || is_noncharacter(at) ? '?' : is_control(at) ? ' ' : 0);
    return length > 0 ? length : 1;
}

void wg_write_text(FILE *stream, wg_medium medium, const char *text) {
    while (*text) {
        char substitute = 0;
        const size_t length = wg_plain_character(text, &substitute);
        if (substitute) {
            fputc(substitute, stream);
        } else if (medium == WG_FOR_XML && strchr("<>&\"'", *text)) {
            fprintf(stream, "&#%d;", *text);
        } else if (medium == WG_FOR_MARKDOWN && is_markup((const unsigned char *)text)) {
            fprintf(stream, "\\%c", *text);
        } else {
            fwrite(text, 1, length, stream);
        }
        text += length;
    }
}

/* wcwidth follows the thread's locale, and the text is UTF-8 whatever the user's is. */
static size_t character_width(const char *at, size_t length) {
    static _Thread_local locale_t utf8;
    utf8 = utf8 ? utf8 : newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
    const locale_t users = uselocale(utf8);
    wchar_t character = 0;
    const bool is_decoded = mbrtowc(&character, at, length, &(mbstate_t){0}) == length;
    const int width = is_decoded ? wcwidth(character) : 1;
    uselocale(users);
    return width < 0 ? 1 : (size_t)width;
}

size_t wg_text_width(const char *text) {
    size_t width = 0;
    while (*text) {
        const size_t length = wg_character_length((const unsigned char *)text);
        width += length > 1 ? character_width(text, length) : 1;
        text += length > 0 ? length : 1;
    }
    return width;
}

bool wg_looks_like_formula(const char *text) {
    text += strspn(text, "' \t\r\n");
    return *text && strchr("=+-@", *text) && text[1] && isnan(wg_read_number(text));
}
