/* A co-tenant: a thread that keeps the device busy on a stream of its own. */
#ifndef WG_LOAD_TENANT_H
#define WG_LOAD_TENANT_H

#include "bench/load/replica.h"

#include <pthread.h>
#include <stdatomic.h>

typedef enum {
    WG_NO_TENANT,
    WG_COMPUTE_TENANT,
    WG_MEMORY_TENANT,
    WG_PCIE_TENANT,
    WG_ONE_BLOCK_TENANT,
    WG_PROCESS_TENANT /* no wg_tenant: see tenant_process.h */
} wg_tenant_kind;

/* Start from zeros, and do not move it. */
typedef struct {
    wg_tenant_kind kind;
    wg_work work; /* of one launch */
    char name[WG_NAME_SIZE];
    wg_histogram times; /* of a launch; read it once the tenant has stopped */

    wg_stream stream;
    wg_network network;
    wg_captured_pass gemm;
    char *memory, *pinned;
    size_t bytes;
    pthread_t thread;
    bool is_running;
    atomic_bool must_stop;
} wg_tenant;

/* Free it afterwards, whatever this returns. */
wg_status wg_build_tenant(wg_tenant_kind kind, wg_planner *planner, wg_tenant *tenant,
                          wg_reason *why);
bool wg_start_tenant(wg_tenant *tenant, wg_reason *why);
void wg_stop_tenant(wg_tenant *tenant);
void wg_free_tenant(wg_tenant *tenant);

#endif
