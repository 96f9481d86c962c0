/* Matching what users type against known words, and saying what else they might have meant. */
#ifndef WG_WORDS_H
#define WG_WORDS_H

#include "warpgauge.h"

#define WG_NO_WORD SIZE_MAX

/* A substring, not NUL-terminated. */
typedef struct {
    const char *start;
    size_t length;
} wg_span;

/* The arguments of "%.*s" for a span, cut short so that a message keeps room for its cause. */
enum { WG_QUOTED_LENGTH = 48 };
#define WG_QUOTE(span)                                                                             \
    (int)((span).length < WG_QUOTED_LENGTH ? (span).length : WG_QUOTED_LENGTH), (span).start

wg_span wg_span_of(const char *text);
wg_span wg_trim(wg_span span);
bool wg_span_is(wg_span span, const char *word);

/* Cuts the next item off `rest`, or returns false when none is left. Items may be empty. */
bool wg_next_item(wg_span *rest, char separator, wg_span *item);

/* Cuts off the next run of characters that are not `gaps`, or returns false when none is left. */
bool wg_next_word(wg_span *rest, const char *gaps, wg_span *word);
/* Cuts off the next line, which ends with LF, CRLF or CR, or returns false when none is left. */
bool wg_next_line(wg_span *rest, wg_span *line);
/* Cuts `prefix` off the span if it begins so. */
bool wg_skip_prefix(wg_span *span, const char *prefix);
/* Cuts off all up to the end of the first `part`, if the span contains one. */
bool wg_skip_past(wg_span *span, const char *part);
bool wg_span_contains(wg_span span, const char *part);

/* Normalises a name: trimmed, in lower case, with '_' for any space or a hyphen. A long one is
 * truncated. */
wg_span wg_normalise_name(wg_span span, char buffer[WG_NAME_SIZE]);

/* Whether `word` is an item of a comma-separated list. */
bool wg_list_contains(const char *list, const char *word);

/* The index of a word in a list that ends with NULL, or WG_NO_WORD. */
size_t wg_find_word(const char *const *words, wg_span span);
/* As wg_find_word, but refuses with "'x' is not one of a, b, c". */
bool wg_choose(const char *const *words, wg_span span, size_t *index, wg_reason *why);
/* The word that `span` is most likely a misspelling of, or NULL. */
const char *wg_nearest_word(const char *const *words, wg_span span);

/* Appends to the string in a buffer of `size` bytes as much as fits. */
void wg_append(char *text, size_t size, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* The same, after `separator` unless the string is still empty. */
void wg_append_item(char *text, size_t size, const char *separator, const char *format, ...)
    __attribute__((format(printf, 4, 5)));
void wg_append_words(char *text, size_t size, const char *const *words);

#endif
