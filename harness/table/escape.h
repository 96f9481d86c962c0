/* Text from a run's files, which may hold anything, written so that it stays text. */
#ifndef WG_ESCAPE_H
#define WG_ESCAPE_H

#include <stdbool.h>
#include <stdio.h>

typedef enum { WG_FOR_TERMINAL, WG_FOR_MARKDOWN, WG_FOR_XML } wg_medium;

/* The bytes in the first character. `substitute` is a space for a control character, '?' for
 * invalid UTF-8, and 0 for a character that can be shown. */
size_t wg_plain_character(const char *text, char *substitute);
/* Writes one line of valid UTF-8, with those substitutes. */
void wg_write_text(FILE *stream, wg_medium medium, const char *text);
/* How many columns it takes on a terminal. */
size_t wg_text_width(const char *text);

/* Whether a spreadsheet might run the cell, once any leading apostrophes are taken off. */
bool wg_looks_like_formula(const char *text);

#endif
