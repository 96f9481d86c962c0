#ifndef WG_HELP_H
#define WG_HELP_H

#include "warpgauge.h"

#include <stdio.h>

/* Prints a program's axes, flags, variants, sweeps and examples. */
void wg_print_family_help(FILE *stream, const wg_program *program, const char *program_name);

#endif
