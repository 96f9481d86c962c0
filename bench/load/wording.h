/* Rewrites the flags that take units or files as the axes that they stand for. */
#ifndef WG_LOAD_WORDING_H
#define WG_LOAD_WORDING_H

#include "warpgauge.h"

#include <stdio.h>

typedef struct {
    char **words; /* for wg_main; the caller frees the array, after a refusal too */
    int count;
    bool wants_help, only_warns;
    char slo[WG_NAME_SIZE], duration[WG_NAME_SIZE], timeout[WG_NAME_SIZE]; /* words of its own */
} wg_wording;

/* It also reads the files that --model and --arrivals name. */
bool wg_reword(const char *program, int argc, char **argv, wg_wording *wording, wg_reason *why);
void wg_print_load_flags(FILE *stream);

#endif
