#include "bench/load/monitor.h"

#include "harness/base/number.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

int wg_windows_in(double duration_us) {
    return (int)fmin(fmax(duration_us / 1e6, WG_FEWEST_WINDOWS), WG_MOST_WINDOWS);
}

static double resident_bytes(void) {
    char pages[WG_NUMBER_SIZE] = "";
    FILE *file = fopen("/proc/self/statm", "re");
    if (!file) {
        return (double)NAN;
    }
    const bool is_read = fscanf(file, "%*s %31s", pages) == 1;
    fclose(file);
    return is_read ? wg_read_number(pages) * (double)sysconf(_SC_PAGESIZE) : (double)NAN;
}

static void *keep_watch(void *context) {
    const double unknown = (double)NAN;
    wg_watch *self = context;
    wg_channel *channel = &self->channel;
    channel->ops->enter(channel);
    for (;;) {
        if (sem_wait(&self->news) != 0) {
            continue;
        }
        if (self->count == atomic_load(&self->ended)) {
            return NULL;
        }
        wg_resource_usage *vitals = &self->windows[self->count++].vitals;
        *vitals =
            (wg_resource_usage){unknown, unknown, unknown, unknown, resident_bytes(), unknown, -1};
        if (self->count % (self->unsensed + 1) == 0) {
            channel->ops->sense(channel, vitals);
        }
        if (self->log) {
            self->log(self->context, self);
        }
    }
}

bool wg_start_watch(wg_watch *watch, wg_backend *backend, wg_reason *why) {
    /* Pages that were first touched as the run went on would look like a leak. */
    memset(watch->windows, 1, sizeof watch->windows);
    sem_init(&watch->news, 0, 0);
    if (wg_open_channel(backend, &watch->channel, why) &&
        (pthread_create(&watch->thread, NULL, keep_watch, watch) == 0 ||
         wg_refuse(why, "the host is out of threads"))) {
        return true;
    }
    wg_close_channel(&watch->channel);
    sem_destroy(&watch->news);
    return false;
}

void wg_end_window(void *watch, const wg_traffic *traffic) {
    wg_watch *self = watch;
    self->windows[atomic_load(&self->ended)].traffic = *traffic;
    atomic_fetch_add(&self->ended, 1);
    sem_post(&self->news);
}

void wg_stop_watch(wg_watch *watch) {
    sem_post(&watch->news);
    pthread_join(watch->thread, NULL);
    wg_close_channel(&watch->channel);
    sem_destroy(&watch->news);
}
