#include "bench/load/workers.h"

#include "harness/device/ops.h"

#include <math.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <time.h>

typedef struct {
    struct thread_pool *thread_pool;
    wg_batch_runner runner;
    pthread_t thread;
    pthread_cond_t has_work;
    int items; /* of the batch that it is yet to begin */
    wg_instance_state state;
    double ended_us;
} worker;

typedef struct thread_pool {
    pthread_mutex_t lock;
    pthread_cond_t ended;
    worker workers[WG_MAX_INSTANCES];
    int unpolled; /* ends that have not been polled */
    bool is_stopping;
    double origin_us;
} thread_pool;

static void *work(void *context) {
    worker *self = context;
    thread_pool *pool = self->thread_pool;
    pthread_mutex_lock(&pool->lock);
    while (!pool->is_stopping) {
        const int items = self->items;
        if (items == 0) {
            pthread_cond_wait(&self->has_work, &pool->lock);
            continue;
        }
        self->items = 0;
        pthread_mutex_unlock(&pool->lock);
        const bool is_done = self->runner.run(self->runner.context, items);
        const double ended_us = wg_now_us() - pool->origin_us;
        pthread_mutex_lock(&pool->lock);
        self->state = is_done ? WG_INSTANCE_DONE : WG_INSTANCE_FAILED;
        self->ended_us = ended_us;
        pool->unpolled++;
        pthread_cond_signal(&pool->ended);
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

static double now_us(void *context) {
    return wg_now_us() - ((const thread_pool *)context)->origin_us;
}

static void wait_until(void *context, double until_us) {
    thread_pool *pool = context;
    const double seconds = (pool->origin_us + fmin(until_us, now_us(pool) + 1e6)) / 1e6;
    const struct timespec deadline = {(time_t)seconds, (long)(1e9 * (seconds - floor(seconds)))};
    pthread_mutex_lock(&pool->lock);
    for (int error = 0; pool->unpolled == 0 && error == 0;) {
        error = pthread_cond_timedwait(&pool->ended, &pool->lock, &deadline);
    }
    pthread_mutex_unlock(&pool->lock);
}

static void start(void *context, int instance, int items) {
    thread_pool *pool = context;
    pthread_mutex_lock(&pool->lock);
    pool->workers[instance].items = items;
    pool->workers[instance].state = WG_INSTANCE_BUSY;
    pthread_mutex_unlock(&pool->lock);
    pthread_cond_signal(&pool->workers[instance].has_work);
}

static wg_instance_state poll_instance(void *context, int instance, double *ended_us) {
    thread_pool *pool = context;
    pthread_mutex_lock(&pool->lock);
    const wg_instance_state state = pool->workers[instance].state;
    *ended_us = pool->workers[instance].ended_us;
    pool->unpolled -= state != WG_INSTANCE_BUSY;
    pthread_mutex_unlock(&pool->lock);
    return state;
}

/* Returns how many threads started. */
static int start_workers(thread_pool *pool, const wg_batch_runner *runners, int count) {
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&pool->ended, &monotonic);
    pthread_condattr_destroy(&monotonic);
    for (int i = 0; i < count; i++) {
        worker *one = &pool->workers[i];
        *one = (worker){pool, runners[i], .has_work = PTHREAD_COND_INITIALIZER};
        if (pthread_create(&one->thread, NULL, work, one) != 0) {
            return i;
        }
    }
    return count;
}

static void join_workers(thread_pool *pool, int count) {
    pthread_mutex_lock(&pool->lock);
    pool->is_stopping = true;
    pthread_mutex_unlock(&pool->lock);
    for (int i = 0; i < count; i++) {
        pthread_cond_signal(&pool->workers[i].has_work);
        pthread_join(pool->workers[i].thread, NULL);
        pthread_cond_destroy(&pool->workers[i].has_work);
    }
    pthread_cond_destroy(&pool->ended);
}

bool wg_serve_live(const wg_server_config *config, const wg_batch_runner *runners,
                   wg_server_stats *stats, wg_reason *why) {
    const int wanted = config->instances + config->has_fallback;
    thread_pool pool = {.lock = PTHREAD_MUTEX_INITIALIZER};
    const wg_executor executor = {now_us, wait_until, start, poll_instance, &pool};
    const int started = start_workers(&pool, runners, wanted);
    /* Linux otherwise lets this thread's sleeps run 50 us over. */
    prctl(PR_SET_TIMERSLACK, 1UL);
    pool.origin_us = wg_now_us();
    const bool has_served = started == wanted && wg_serve(config, &executor, stats);
    join_workers(&pool, started);
    return has_served ||
           wg_refuse(why, "the host is out of %s", started < wanted ? "threads" : "memory");
}
