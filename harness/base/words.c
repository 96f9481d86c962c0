#include "harness/base/words.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { LONGEST_COMPARED = 32, LETTERS_PER_TYPO = 3 };

wg_span wg_span_of(const char *text) {
    return (wg_span){text, strlen(text)};
}

static bool is_blank(char c) {
    return c == ' ' || c == '\t';
}

wg_span wg_trim(wg_span span) {
    while (span.length > 0 && is_blank(span.start[0])) {
        span.start++;
        span.length--;
    }
    while (span.length > 0 && is_blank(span.start[span.length - 1])) {
        span.length--;
    }
    return span;
}

bool wg_span_is(wg_span span, const char *word) {
    return strlen(word) == span.length && memcmp(span.start, word, span.length) == 0;
}

bool wg_next_item(wg_span *rest, char separator, wg_span *item) {
    if (!rest->start) {
        return false;
    }
    const char *end = memchr(rest->start, separator, rest->length);
    *item = (wg_span){rest->start, end ? (size_t)(end - rest->start) : rest->length};
    *rest = end ? (wg_span){end + 1, rest->length - item->length - 1} : (wg_span){NULL, 0};
    return true;
}

static wg_span cut(wg_span *rest, size_t length) {
    wg_span front = {rest->start, length};
    *rest = (wg_span){rest->start + length, rest->length - length};
    return front;
}

/* The length of the opening run of characters that are, or are not, in `set`. */
static size_t run_length(wg_span span, const char *set, bool inside) {
    size_t length = 0;
    while (length < span.length && (strchr(set, span.start[length]) != NULL) == inside) {
        length++;
    }
    return length;
}

bool wg_next_word(wg_span *rest, const char *gaps, wg_span *word) {
    cut(rest, run_length(*rest, gaps, true));
    *word = cut(rest, run_length(*rest, gaps, false));
    return word->length > 0;
}

bool wg_next_line(wg_span *rest, wg_span *line) {
    size_t length = 0;
    while (length < rest->length && rest->start[length] != '\n' && rest->start[length] != '\r') {
        length++;
    }
    *line = cut(rest, length);
    bool had_return = wg_skip_prefix(rest, "\r");
    return wg_skip_prefix(rest, "\n") || had_return || length > 0;
}

bool wg_skip_prefix(wg_span *span, const char *prefix) {
    size_t length = strlen(prefix);
    if (span->length < length || memcmp(span->start, prefix, length) != 0) {
        return false;
    }
    cut(span, length);
    return true;
}

bool wg_skip_past(wg_span *span, const char *part) {
    for (wg_span rest = *span; rest.length > 0; cut(&rest, 1)) {
        if (rest.start[0] == part[0] && wg_skip_prefix(&rest, part)) {
            *span = rest;
            return true;
        }
    }
    return false;
}

bool wg_span_contains(wg_span span, const char *part) {
    return wg_skip_past(&span, part);
}

wg_span wg_normalise_name(wg_span span, char buffer[WG_NAME_SIZE]) {
    span = wg_trim(span);
    size_t length = 0;
    while (span.length > 0 && length + 1 < WG_NAME_SIZE) {
        const char c = *(wg_skip_prefix(&span, "\u00A0") ? " " : cut(&span, 1).start);
        buffer[length++] = (char)(c == ' ' || c == '-' ? '_' : tolower((unsigned char)c));
    }
    buffer[length] = '\0';
    return (wg_span){buffer, length};
}

bool wg_list_contains(const char *list, const char *word) {
    for (wg_span rest = wg_span_of(list), item; wg_next_item(&rest, ',', &item);) {
        if (wg_span_is(wg_trim(item), word)) {
            return true;
        }
    }
    return false;
}

size_t wg_find_word(const char *const *words, wg_span span) {
    for (size_t i = 0; words[i]; i++) {
        if (wg_span_is(span, words[i])) {
            return i;
        }
    }
    return WG_NO_WORD;
}

bool wg_choose(const char *const *words, wg_span span, size_t *index, wg_reason *why) {
    *index = wg_find_word(words, span);
    if (*index != WG_NO_WORD) {
        return true;
    }
    wg_refuse(why, "'%.*s' is not one of ", WG_QUOTE(span));
    wg_append_words(why->text, sizeof why->text, words);
    return false;
}

static size_t min_size(size_t a, size_t b) {
    return a < b ? a : b;
}

/* Levenshtein distance, ignoring letter case. `typed` is at most LONGEST_COMPARED long. */
static size_t edit_distance(wg_span typed, const char *word) {
    size_t row[LONGEST_COMPARED + 1];
    for (size_t i = 0; i <= typed.length; i++) {
        row[i] = i;
    }
    for (; *word; word++) {
        size_t diagonal = row[0]++;
        for (size_t i = 1; i <= typed.length; i++) {
            bool differ = tolower((unsigned char)typed.start[i - 1]) != *word;
            size_t best = min_size(min_size(row[i], row[i - 1]) + 1, diagonal + differ);
            diagonal = row[i];
            row[i] = best;
        }
    }
    return row[typed.length];
}

const char *wg_nearest_word(const char *const *words, wg_span span) {
    if (span.length > LONGEST_COMPARED) {
        return NULL;
    }
    const char *nearest = NULL;
    size_t bound = (span.length + 1) / LETTERS_PER_TYPO + 1;
    for (; *words; words++) {
        size_t distance = edit_distance(span, *words);
        if (distance < bound) {
            bound = distance;
            nearest = *words;
        }
    }
    return nearest;
}

void wg_append(char *text, size_t size, const char *format, ...) {
    size_t used = strlen(text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text + used, size - used, format, arguments);
    va_end(arguments);
}

void wg_append_item(char *text, size_t size, const char *separator, const char *format, ...) {
    wg_append(text, size, "%s", text[0] ? separator : "");
    const size_t used = strlen(text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text + used, size - used, format, arguments);
    va_end(arguments);
}

void wg_append_words(char *text, size_t size, const char *const *words) {
    for (size_t i = 0; words[i]; i++) {
        wg_append(text, size, "%s%s", i > 0 ? ", " : "", words[i]);
    }
}
