/* The server's executor in real time: the host's clock, and a thread for each instance. */
#ifndef WG_LOAD_WORKERS_H
#define WG_LOAD_WORKERS_H

#include "bench/load/server.h"

typedef struct {
    /* Returns once the batch is complete, or false if the instance is lost. */
    bool (*run)(void *context, int items);
    void *context;
} wg_batch_runner;

/* `runners` has one for each instance, and then the fallback's. */
bool wg_serve_live(const wg_server_config *config, const wg_batch_runner *runners,
                   wg_server_stats *stats, wg_reason *why);

#endif
