#include "bench/load/monitor.h"

#include "harness/device/host_machine.h"

#include <math.h>
#include <string.h>

int wg_windows_in(double duration_us) {
    return (int)fmin(fmax(duration_us / 1e6, WG_MIN_WINDOWS), WG_MAX_WINDOWS);
}

static double resident_bytes(void) {
    return 1024 * wg_read_system_number("/proc/self/status", "VmRSS");
}

static void *monitor_thread(void *context) {
    const double unknown = (double)NAN;
    wg_monitor *self = context;
    wg_stream *stream = &self->stream;
    stream->ops->set_device(stream);
    for (;;) {
        if (sem_wait(&self->window_ended) != 0) {
            continue;
        }
        if (self->count == atomic_load(&self->ended)) {
            return NULL;
        }
        wg_resource_usage *usage = &self->windows[self->count++].usage;
        *usage =
            (wg_resource_usage){unknown, unknown, unknown, unknown, resident_bytes(), unknown, -1};
        if (self->count % (self->skipped_windows + 1) == 0) {
            stream->ops->read_usage(stream, usage);
        }
        if (self->log) {
            self->log(self->context, self);
        }
    }
}

bool wg_start_monitor(wg_monitor *monitor, wg_backend *backend, wg_reason *why) {
    /* Pages that were first touched as the run went on would look like a leak. */
    memset(monitor->windows, 1, sizeof monitor->windows);
    sem_init(&monitor->window_ended, 0, 0);
    if (wg_open_stream(backend, &monitor->stream, why) &&
        (pthread_create(&monitor->thread, NULL, monitor_thread, monitor) == 0 ||
         wg_refuse(why, "the host is out of threads"))) {
        return true;
    }
    wg_close_stream(&monitor->stream);
    sem_destroy(&monitor->window_ended);
    return false;
}

void wg_end_window(void *monitor, const wg_window_stats *traffic) {
    wg_monitor *self = monitor;
    self->windows[atomic_load(&self->ended)].traffic = *traffic;
    atomic_fetch_add(&self->ended, 1);
    sem_post(&self->window_ended);
}

void wg_stop_monitor(wg_monitor *monitor) {
    sem_post(&monitor->window_ended);
    pthread_join(monitor->thread, NULL);
    wg_close_stream(&monitor->stream);
    sem_destroy(&monitor->window_ended);
}
