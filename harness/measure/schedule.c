/* A cold sample starts with an L2 flush. After that a launch finds its set untouched, or last
 * touched a whole rotation ago; where a rotation is too small for that to help, no set is used
 * twice. The lead-in leaves the cache as dirty as the timed launches will, so that their writes are
 * paid for. */
#include "harness/measure/schedule.h"

#include <math.h>

enum {
    MAX_SETS = 256,
    ROTATION_CACHES = 2,  /* a rotation's size, in caches */
    SINGLE_SET_CACHES = 8 /* a set this large evicts itself */
};

static const double MAX_ROTATION_BYTES = 4.0 * (1 << 30);
/* A longer launch warms its own cache in a negligible part of its time. */
static const double SELF_WARMING_US = 20000;

typedef struct {
    double timed_us, lead_in_us;
    int max_timed, max_lead_in;
    double long_us; /* a launch this long is timed alone */
} sample_target;

static const sample_target TARGETS[] = {
    [WG_FOR_AUTOTUNING] = {300, 60, .max_timed = 24, .max_lead_in = 8, .long_us = 300},
    [WG_FOR_BURST] = {1000, 200, .max_timed = 200, .max_lead_in = 56, .long_us = 2000},
    [WG_FOR_SUSTAINED] = {10000, 200, .max_timed = 1000, .max_lead_in = 56, .long_us = 10000},
};

static int clamp(double value, int low, int high) {
    return (int)fmin(fmax(ceil(value), low), high);
}

static int cold_sets(double touched, int64_t cache_bytes, int max_sets) {
    const double caches = touched / (double)cache_bytes;
    return caches >= SINGLE_SET_CACHES ? 1 : clamp(ROTATION_CACHES / caches, 2, max_sets);
}

int wg_sets_wanted(wg_cache cache, double touched, double footprint, int64_t cache_bytes) {
    const int max_sets = clamp(MAX_ROTATION_BYTES / footprint, 2, MAX_SETS);
    return cache == WG_HOT ? 1 : cold_sets(touched, cache_bytes, max_sets);
}

wg_rotation wg_rotation_of(wg_cache cache, int sets, double touched, int64_t cache_bytes) {
    return (wg_rotation){.sets = sets,
                         .is_cold = cache == WG_COLD,
                         .outgrows_cache = sets >= cold_sets(touched, cache_bytes, MAX_SETS + 1)};
}

wg_sample_schedule wg_schedule_for(wg_purpose purpose, wg_rotation rotation, double launch_us) {
    const sample_target *goal = &TARGETS[purpose];
    const bool is_long = launch_us >= goal->long_us;
    wg_sample_schedule schedule = {
        .evict = rotation.is_cold && (rotation.sets > 1 || !rotation.outgrows_cache),
        .lead_in = clamp(goal->lead_in_us / launch_us, 1, goal->max_lead_in),
        .timed = is_long ? 1 : clamp(goal->timed_us / launch_us, 2, goal->max_timed),
    };
    if (is_long && (rotation.is_cold || launch_us >= SELF_WARMING_US)) {
        schedule.lead_in = 0;
    }
    if (rotation.is_cold && !rotation.outgrows_cache) {
        schedule.lead_in = clamp(schedule.lead_in, 0, rotation.sets / 4);
        schedule.timed = clamp(schedule.timed, 1, rotation.sets - schedule.lead_in);
    }
    return schedule;
}
