#include "bench/analysis/batches.h"

#include "harness/cliffs/cliffs.h"

#include <math.h>

static const double KNEE_SHARE = 0.9;
static const double TIE = 0.005;
static const double RULE_MEMORY_SHARE = 0.9;

/* ---- One point ---- */

double wg_needed_bytes(const wg_batch_point *point, const wg_limits *limits) {
    return point->bytes + (limits->global_batch > point->items ? point->accumulation_bytes : 0);
}

double wg_global_step_us(const wg_batch_point *point, int64_t global_batch) {
    const double update_us = fmin(fmax(point->optimiser_us, 0), point->time_us.median);
    return (double)global_batch / (double)point->items * (point->time_us.median - update_us) +
           update_us;
}

static double rate_of(const wg_batch_point *point, const wg_limits *limits) {
    const int64_t global = limits->global_batch;
    return global > 0 ? 1e6 * (double)global / wg_global_step_us(point, global)
                      : point->items_per_s;
}

static bool is_in_time(const wg_batch_point *point, const wg_limits *limits) {
    return limits->max_latency_us == 0 || point->time_us.median <= limits->max_latency_us;
}

/* A row that does not know its memory fails a limit that the user has set. */
static bool fits_memory(const wg_batch_series *series, const wg_limits *limits,
                        const wg_batch_point *point, double share) {
    const double bytes = wg_needed_bytes(point, limits);
    return limits->max_memory_bytes > 0 ? bytes <= share * limits->max_memory_bytes
                                        : !(bytes > share * series->device_bytes);
}

static bool keeps_limits(const wg_batch_series *series, const wg_limits *limits,
                         const wg_batch_point *point) {
    return is_in_time(point, limits) && fits_memory(series, limits, point, 1) &&
           limits->global_batch % point->items == 0;
}

/* ---- In bursts ---- */

/* The least batch that keeps the limits, is not `excluded`, and has this share of the best such
 * rate. */
static const wg_batch_point *least_with(const wg_batch_series *series, const wg_limits *limits,
                                        const wg_batch_point *excluded, double share) {
    const wg_batch_point *least = NULL;
    double best = 0;
    for (size_t i = series->count; i-- > 0;) {
        const wg_batch_point *point = &series->points[i];
        if (point != excluded && keeps_limits(series, limits, point)) {
            best = fmax(best, rate_of(point, limits));
            least = rate_of(point, limits) >= share * best ? point : least;
        }
    }
    return least;
}

const wg_batch_point *wg_find_knee(const wg_batch_series *series) {
    wg_batch_series unlimited = *series;
    unlimited.device_bytes = (double)NAN;
    return least_with(&unlimited, &(wg_limits){0}, NULL, KNEE_SHARE);
}

/* Below 8 the rule has nothing to round to, and keeps the batch. */
static const wg_batch_point *round_down(const wg_batch_series *series, const wg_limits *limits) {
    int64_t largest = 0;
    for (const wg_batch_point *point = series->points; point < series->points + series->count;
         point++) {
        if (is_in_time(point, limits) && fits_memory(series, limits, point, RULE_MEMORY_SHARE)) {
            largest = point->batch;
        }
    }
    const wg_batch_point *rounded = wg_find_batch(
        series, largest < WG_ROUND_SIZE ? largest : largest - largest % WG_ROUND_SIZE);
    return rounded && keeps_limits(series, limits, rounded) ? rounded : NULL;
}

wg_finalists wg_choose_finalists(const wg_batch_series *series, const wg_limits *limits) {
    const wg_batch_point *best = least_with(series, limits, NULL, 1 - TIE);
    return (wg_finalists){best, least_with(series, limits, best, 1), round_down(series, limits)};
}

/* ---- In sustained mode, where a card may lose clock, which favours other batches ---- */

/* NULL unless every finalist was measured there and one of them is in time. */
static const wg_batch_point *find_winner(const wg_batch_series *series,
                                         const wg_batch_series *sustained,
                                         const wg_finalists *finalists, const wg_limits *limits) {
    const wg_batch_point *all[] = {finalists->best, finalists->runner_up, finalists->rounded};
    const wg_batch_point *winner = NULL;
    for (size_t i = 0; i < WG_COUNT(all); i++) {
        const wg_batch_point *timed = all[i] ? wg_find_batch(sustained, all[i]->batch) : NULL;
        if (all[i] && !timed) {
            return NULL;
        }
        if (timed && is_in_time(timed, limits) &&
            (!winner || (1 - TIE) * rate_of(timed, limits) > rate_of(winner, limits))) {
            winner = timed;
        }
    }
    return winner ? wg_find_batch(series, winner->batch) : NULL;
}

/* The most that sustained mode slows a batch that it takes over the latency limit. */
static double worst_slowdown(const wg_batch_series *series, const wg_batch_series *sustained,
                             const wg_limits *limits) {
    double worst = 1;
    for (const wg_batch_point *timed = sustained->points;
         timed < sustained->points + sustained->count; timed++) {
        const wg_batch_point *burst = wg_find_batch(series, timed->batch);
        if (burst && is_in_time(burst, limits) && !is_in_time(timed, limits)) {
            worst = fmax(worst, timed->time_us.median / burst->time_us.median);
        }
    }
    return worst;
}

wg_recommendation wg_recommend_batch(const wg_batch_series *series,
                                     const wg_batch_series *sustained, const wg_limits *limits) {
    const wg_finalists finalists = wg_choose_finalists(series, limits);
    const wg_batch_point *best =
        sustained && finalists.best ? wg_find_batch(sustained, finalists.best->batch) : NULL;
    const wg_batch_point *winner = best ? find_winner(series, sustained, &finalists, limits) : NULL;
    if (winner) {
        return (wg_recommendation){winner, WG_CONFIRMED, finalists};
    }
    if (!best || is_in_time(best, limits)) {
        return (wg_recommendation){finalists.best, WG_UNCONFIRMED, finalists};
    }
    wg_limits tighter = *limits;
    tighter.max_latency_us /= worst_slowdown(series, sustained, limits);
    return (wg_recommendation){least_with(series, &tighter, NULL, 1 - TIE), WG_TOO_SLOW_SUSTAINED,
                               finalists};
}
