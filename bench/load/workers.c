#include "bench/load/workers.h"

#include "harness/device/ops.h"

#include <math.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <time.h>

typedef struct {
    struct crew *crew;
    wg_hand hand;
    pthread_t thread;
    pthread_cond_t ordered;
    int items; /* of the batch that it is yet to begin */
    wg_lane_state state;
    double ended_us;
} member;

typedef struct crew {
    pthread_mutex_t lock;
    pthread_cond_t ended;
    member members[WG_MOST_LANES];
    int untold; /* ends that have not been polled */
    bool is_dismissed;
    double origin_us;
} crew;

static void *work(void *context) {
    member *self = context;
    crew *all = self->crew;
    pthread_mutex_lock(&all->lock);
    while (!all->is_dismissed) {
        const int items = self->items;
        if (items == 0) {
            pthread_cond_wait(&self->ordered, &all->lock);
            continue;
        }
        self->items = 0;
        pthread_mutex_unlock(&all->lock);
        const bool is_done = self->hand.run(self->hand.context, items);
        const double ended_us = wg_now_us() - all->origin_us;
        pthread_mutex_lock(&all->lock);
        self->state = is_done ? WG_LANE_DONE : WG_LANE_FAILED;
        self->ended_us = ended_us;
        all->untold++;
        pthread_cond_signal(&all->ended);
    }
    pthread_mutex_unlock(&all->lock);
    return NULL;
}

static double now_us(void *context) {
    return wg_now_us() - ((const crew *)context)->origin_us;
}

static void rest(void *context, double until_us) {
    crew *all = context;
    const double seconds = (all->origin_us + fmin(until_us, now_us(all) + 1e6)) / 1e6;
    const struct timespec deadline = {(time_t)seconds, (long)(1e9 * (seconds - floor(seconds)))};
    pthread_mutex_lock(&all->lock);
    for (int error = 0; all->untold == 0 && error == 0;) {
        error = pthread_cond_timedwait(&all->ended, &all->lock, &deadline);
    }
    pthread_mutex_unlock(&all->lock);
}

static void start(void *context, int lane, int items) {
    crew *all = context;
    pthread_mutex_lock(&all->lock);
    all->members[lane].items = items;
    all->members[lane].state = WG_LANE_BUSY;
    pthread_mutex_unlock(&all->lock);
    pthread_cond_signal(&all->members[lane].ordered);
}

static wg_lane_state poll_lane(void *context, int lane, double *ended_us) {
    crew *all = context;
    pthread_mutex_lock(&all->lock);
    const wg_lane_state state = all->members[lane].state;
    *ended_us = all->members[lane].ended_us;
    all->untold -= state != WG_LANE_BUSY;
    pthread_mutex_unlock(&all->lock);
    return state;
}

/* Returns how many threads started. */
static int hire(crew *all, const wg_hand *hands, int count) {
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&all->ended, &monotonic);
    pthread_condattr_destroy(&monotonic);
    for (int i = 0; i < count; i++) {
        member *one = &all->members[i];
        *one = (member){all, hands[i], .ordered = PTHREAD_COND_INITIALIZER};
        if (pthread_create(&one->thread, NULL, work, one) != 0) {
            return i;
        }
    }
    return count;
}

static void dismiss(crew *all, int count) {
    pthread_mutex_lock(&all->lock);
    all->is_dismissed = true;
    pthread_mutex_unlock(&all->lock);
    for (int i = 0; i < count; i++) {
        pthread_cond_signal(&all->members[i].ordered);
        pthread_join(all->members[i].thread, NULL);
        pthread_cond_destroy(&all->members[i].ordered);
    }
    pthread_cond_destroy(&all->ended);
}

bool wg_serve_live(const wg_service *service, const wg_hand *hands, wg_ledger *ledger,
                   wg_reason *why) {
    const int wanted = service->lanes + service->has_fallback;
    crew all = {.lock = PTHREAD_MUTEX_INITIALIZER};
    const wg_machinery machinery = {now_us, rest, start, poll_lane, &all};
    const int hired = hire(&all, hands, wanted);
    /* Linux otherwise lets this thread's sleeps run 50 us over. */
    prctl(PR_SET_TIMERSLACK, 1UL);
    all.origin_us = wg_now_us();
    const bool has_served = hired == wanted && wg_serve(service, &machinery, ledger);
    dismiss(&all, hired);
    return has_served ||
           wg_refuse(why, "the host is out of %s", hired < wanted ? "threads" : "memory");
}
