/* Text from a run's files, which may hold anything, made fit for a chart or a terminal. */
#ifndef WG_PLOT_TEXT_H
#define WG_PLOT_TEXT_H

#include <stdio.h>

#include "warpgauge.h"

/* One line of valid UTF-8. */
typedef struct {
    char text[WG_TEXT_SIZE];
} wg_label;

/* Control characters become spaces and invalid bytes '?'. Longer text is cut, and ends in "...". */
wg_label wg_plain_label(const char *text, size_t most_characters);

/* Writes a gnuplot string expression that stands for the text and can do nothing else. */
void wg_write_gnuplot_string(FILE *file, const char *text);

/* Whether `word` is in a list that spaces separate. */
bool wg_is_listed(const char *list, const char *word);

#endif
