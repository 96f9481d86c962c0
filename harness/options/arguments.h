/* The command line of a program that reads results: flags among paths. */
#ifndef WG_ARGUMENTS_H
#define WG_ARGUMENTS_H

#include "warpgauge.h"

typedef struct {
    const char *const *names; /* without dashes, and ending with NULL */
    size_t with_values;       /* this many of the first take a value */
} wg_flag_names;

/* Sets given[i] to the value of flag i, or "" if it takes none, and leaves it NULL if it is absent.
 * The other words are moved to the front of `words`, which ends with NULL, and counted. */
bool wg_scan_arguments(wg_flag_names flags, char **words, const char **given, size_t *path_count,
                       wg_reason *why);

#endif
