#ifndef WG_TEST_ANALYSIS_SUITE_H
#define WG_TEST_ANALYSIS_SUITE_H

#include "harness/cliffs/cliffs.h"

#include <check.h>

enum { WG_SWEEP_LENGTH = 64, WG_SEEDS = 200 };

/* A synthetic sweep: at[v] has the value v, from 1, and as much work. */
typedef struct {
    wg_sweep_point at[WG_SWEEP_LENGTH + 1];
} wg_fake_sweep;

/* Time is proportional to work, with normal noise of relative size `noise`. Intervals reach `reach`
 * to either side, and waves are unknown. */
wg_fake_sweep wg_even_sweep(uint64_t seed, double noise, double reach);
/* As wg_even_sweep, but time goes with the count of waves, each of which holds `per_wave` items. */
wg_fake_sweep wg_wave_sweep(uint64_t seed, double noise, int per_wave);
void wg_scale_time(wg_sweep_point *point, double factor);

TCase *wg_cliff_tests(void);
TCase *wg_batch8_tests(void);
TCase *wg_printing_tests(void);

#endif
