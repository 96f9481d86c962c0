/* A thread that reads and logs the resource usage at the end of each window. NVML and files
 * can take milliseconds, which the server must not wait for. */
#ifndef WG_LOAD_MONITOR_H
#define WG_LOAD_MONITOR_H

#include "bench/load/stream.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>

/* Set the first four, leave the rest zeros, and do not move it. */
typedef struct wg_monitor {
    int total;                                                    /* windows */
    void (*log)(void *context, const struct wg_monitor *monitor); /* of the latest; may be NULL */
    void *context;
    int skipped_windows; /* between NVML queries */

    wg_monitor_window windows[WG_MAX_WINDOWS];
    int count; /* those that have their readings */
    atomic_int ended;
    wg_stream stream;
    sem_t window_ended;
    pthread_t thread;
} wg_monitor;

/* About one per second. */
int wg_windows_in(double duration_us);

bool wg_start_monitor(wg_monitor *monitor, wg_backend *backend, wg_reason *why);
/* A wg_server_config's `window_ended`. */
void wg_end_window(void *monitor, const wg_window_stats *traffic);
/* Returns once every window that has ended is logged. */
void wg_stop_monitor(wg_monitor *monitor);

#endif
