/* Host variants of the mirror family. Each configuration has one behaviour. */
#ifndef WG_MEASURE_FAKE_VARIANTS_H
#define WG_MEASURE_FAKE_VARIANTS_H

#include "tests/measure/mirror.h"

enum { WG_SLOW_US = 400, WG_SLOWER_US = 1200, WG_LAUNCHES_BEFORE_FAULT = 450 };

/* A variant whose configurations are the behaviours in `script`, such as "slow right", which must
 * outlive it. The script is also its name. */
wg_variant wg_fake_variant(const char *script);

/* Plans that have not been released. */
int wg_live_plans(void);

#endif
