/* The flags that warpgauge-model has besides the common ones. */
#ifndef WG_MODEL_REQUEST_H
#define WG_MODEL_REQUEST_H

#include "bench/analysis/batches.h"
#include "harness/options/flags.h"
#include "harness/results/environment.h"

enum { WG_MODEL_FLAGS = 8 };

typedef struct {
    wg_limits limits;
    const char *advised; /* the variant to advise from; NULL for the usual one */
    const char *from;    /* a run folder to advise from, instead of measuring */
    int64_t confirms;
    bool has_confirm;
    bool shows_layers;
    bool asks_for_advice; /* by any of these flags but --confirm and --layers */
} wg_model_request;

/* Lists the flags that fill a zeroed request. */
void wg_list_model_flags(wg_model_request *request, wg_flag flags[WG_MODEL_FLAGS]);

/* Records the flags that choose the finalists, which a resumed run must not change. */
void wg_record_limits(const wg_model_request *request, wg_environment *settings);

#endif
