/* Numbers as spreadsheets write them: with either decimal mark, and perhaps in thousands. */
#ifndef WG_TABLE_LOCALIZED_NUMBER_H
#define WG_TABLE_LOCALIZED_NUMBER_H

#include "warpgauge.h"

enum { WG_LOCALIZED_SIZE = 48 };

typedef struct {
    bool is_number;
    bool may_be_rounded;          /* it has fewer digits than places, as 5.03E+04 has */
    char text[WG_LOCALIZED_SIZE]; /* as wg_read_number takes it */
} wg_localized;

/* Reads the text on the assumption that the decimal mark is this one: '.' or ','. */
wg_localized wg_read_localized(const char *text, char decimal_mark);

/* The decimal mark that the text proves, or 0. "0.125" and "1,234.5" prove a point; "1.250" proves
 * nothing, nor does "1.5", since a list that was typed by hand may hold it beside "15.000". */
char wg_evident_decimal_mark(const char *text);

/* Reads a real number with either mark. Where the two readings differ, `mark` chooses; if it is 0,
 * the number is refused. */
bool wg_read_real(const char *text, char mark, double *value, wg_reason *why);

#endif
