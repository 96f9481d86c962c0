/* Text from a run's files, which may hold anything, made fit for a chart or a terminal. */
#ifndef WG_ANALYSIS_LABEL_H
#define WG_ANALYSIS_LABEL_H

#include <stdio.h>

#include "harness/measure/stats.h"

/* One line of valid UTF-8. */
typedef struct {
    char text[WG_TEXT_SIZE];
} wg_label;

/* Control characters become spaces and invalid bytes '?'. Longer text is cut, and ends in "...". */
wg_label wg_plain_label(const char *text, size_t most_characters);

/* Whether `word` is in a list that spaces separate. */
bool wg_is_listed(const char *list, const char *word);

wg_label wg_format_label(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Three digits or more, and no exponent. */
wg_label wg_figure_text(double value);
/* "1.5 MiB". */
wg_label wg_size_text(double bytes);
/* "1.23×", and "1.20 to 1.25" or "no interval". */
wg_label wg_ratio_text(double ratio);
wg_label wg_interval_text(wg_estimate ratio);

#endif
