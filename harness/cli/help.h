#ifndef WG_CLI_HELP_H
#define WG_CLI_HELP_H

#include <stdio.h>

/* The sections of --help on the variants and sweeps of `context`, a wg_program. */
void wg_print_variants_and_sweeps(FILE *stream, const void *context);

#endif
