/* The layout of --help, which scripts/manual.awk turns into a man page. */
#ifndef WG_OPTIONS_HELP_H
#define WG_OPTIONS_HELP_H

#include "harness/options/flags.h"

enum { WG_HELP_ENTRY_SIZE = 1024 };

void wg_print_help(FILE *stream, const wg_command *command, wg_flag *const *flags, size_t count);

/* A term, and beside it a text that wraps at its spaces. */
void wg_print_help_entry(FILE *stream, const char *term, const char *text);

#endif
