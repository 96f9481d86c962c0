/* The server's machinery in real time: the host's clock, and a thread for each lane. */
#ifndef WG_LOAD_WORKERS_H
#define WG_LOAD_WORKERS_H

#include "bench/load/server.h"

typedef struct {
    /* Returns once the batch is answered, or false if the lane is lost. */
    bool (*run)(void *context, int items);
    void *context;
} wg_hand;

/* `hands` has one for each lane, and then the fallback's. */
bool wg_serve_live(const wg_service *service, const wg_hand *hands, wg_ledger *ledger,
                   wg_reason *why);

#endif
