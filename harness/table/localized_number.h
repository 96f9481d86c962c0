/* Numbers as spreadsheets write them: with either decimal mark, and perhaps in thousands. */
#ifndef WG_TABLE_LOCALIZED_NUMBER_H
#define WG_TABLE_LOCALIZED_NUMBER_H

#include <stdbool.h>

enum { WG_FIGURE_SIZE = 48 };

typedef struct {
    bool is_number;
    bool may_be_rounded;       /* it has fewer digits than places, as 5.03E+04 has */
    char text[WG_FIGURE_SIZE]; /* as wg_read_number takes it */
} wg_figure;

/* Reads the text on the assumption that the decimal mark is this one: '.' or ','. */
wg_figure wg_read_figure(const char *text, char decimal_mark);

#endif
