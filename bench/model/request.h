/* The flags that warpgauge-model has besides the common ones. */
#ifndef WG_MODEL_REQUEST_H
#define WG_MODEL_REQUEST_H

#include "bench/analysis/batches.h"
#include "harness/options/units.h"

#include <stdio.h>

typedef enum { WG_CONFIRM_IF_ADVISING, WG_CONFIRM_NEVER, WG_CONFIRM_ALWAYS } wg_confirming;

typedef struct {
    wg_limits limits;
    const char *advised; /* the variant to advise from; NULL for the usual one */
    const char *from;    /* a run folder to advise from, instead of measuring */
    wg_confirming confirming;
    bool shows_layers;
    bool wants_help;
    bool asks_for_advice; /* by any of these flags */

    /* The command line without them, for wg_main. The caller frees the array. */
    char **words;
    int word_count;
} wg_model_request;

/* It also reads the files that --model names. */
bool wg_read_model_request(const char *program, int argc, char **argv, wg_model_request *request,
                           wg_reason *why);
void wg_print_model_flags(FILE *stream);

#endif
