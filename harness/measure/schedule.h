/* How many operand sets a case needs, and how many launches make one sample. */
#ifndef WG_SCHEDULE_H
#define WG_SCHEDULE_H

#include "harness/measure/measure.h"

typedef struct {
    int sets;
    bool is_cold;
    bool outgrows_cache; /* so that a set has left the cache before it is used again */
} wg_rotation;

/* `touched` is what a launch reads and writes, and `footprint` what a set occupies. */
int wg_sets_wanted(wg_cache cache, double touched, double footprint, int64_t cache_bytes);
wg_rotation wg_rotation_of(wg_cache cache, int sets, double touched, int64_t cache_bytes);

typedef enum { WG_FOR_AUTOTUNING, WG_FOR_BURST, WG_FOR_SUSTAINED } wg_purpose;

/* The timed launches start at set 0, and the lead-in ends at the last set. */
typedef struct {
    bool evict;
    int lead_in, timed;
} wg_sample_schedule;

wg_sample_schedule wg_schedule_for(wg_purpose purpose, wg_rotation rotation, double launch_us);

#endif
