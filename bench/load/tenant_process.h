/* The compute tenant in a process of its own, whose context the driver time-slices with the
 * server's. */
#ifndef WG_LOAD_TENANT_PROCESS_H
#define WG_LOAD_TENANT_PROCESS_H

#include "harness/measure/result.h"

/* Call it before this process starts CUDA or a thread. The child opens the device only when it is
 * first started, and dies with this process. */
void wg_fork_tenant_process(int device);

/* Returns once the tenant is running, with its name. */
wg_status wg_start_tenant_process(char name[WG_NAME_SIZE], wg_reason *why);
/* Follows a start that succeeded. Fails unless the tenant ran until now. */
wg_status wg_stop_tenant_process(wg_reason *why);

#endif
