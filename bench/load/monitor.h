/* A thread that takes the vitals at the end of each window and logs them. NVML and files can take
 * milliseconds, which the server must not wait for. */
#ifndef WG_LOAD_MONITOR_H
#define WG_LOAD_MONITOR_H

#include "bench/load/channel.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>

/* Set the first four, leave the rest zeros, and do not move it. */
typedef struct wg_watch {
    int total;                                                /* windows */
    void (*log)(void *context, const struct wg_watch *watch); /* of the latest; may be NULL */
    void *context;
    int unsensed; /* windows that pass before each at which the device is asked */

    wg_monitor_window windows[WG_MOST_WINDOWS];
    int count; /* those that have their vitals */
    atomic_int ended;
    wg_channel channel;
    sem_t news;
    pthread_t thread;
} wg_watch;

/* About one a second. */
int wg_windows_in(double duration_us);

bool wg_start_watch(wg_watch *watch, wg_backend *backend, wg_reason *why);
/* A wg_service's `window_ended`. */
void wg_end_window(void *watch, const wg_traffic *traffic);
/* Returns once every window that has ended is logged. */
void wg_stop_watch(wg_watch *watch);

#endif
