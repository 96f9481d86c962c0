/* A small Hopper kernel that is right, unless it is asked to have one of these bugs. */
#ifndef WG_EMULATOR_SUITE_INJECTED_BUGS_H
#define WG_EMULATOR_SUITE_INJECTED_BUGS_H

#include "warpgauge.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum {
    WG_NO_BUG,
    WG_READS_PAST_THE_END,
    WG_WRITES_BEFORE_THE_START,
    WG_READS_MISALIGNED,
    WG_OVERRUNS_SHARED,
    WG_STARTS_TOO_EARLY,
    WG_SKIPS_COPY_WAIT,
    WG_SKIPS_BARRIER,
    WG_SKIPS_PROXY_FENCE,
    WG_SKIPS_LOAD_WAIT,
    WG_SKIPS_WGMMA_WAIT,
    WG_REFILLS_TOO_SOON,
    WG_SKIPS_STORE_WAIT,
    WG_SKIPS_CLUSTER_BARRIER,
    WG_EXPECTS_TOO_MUCH,
    WG_LEAVES_A_WARP_WAITING,
    WG_SPINS_FOR_EVER,
    WG_CALLS_PRINTF,
    WG_ASKS_TOO_MUCH_SHARED,
    WG_LAUNCHES_HALF_A_CLUSTER,
    WG_MISALIGNS_ITS_MAP
} wg_bug;

/* False if the runtime reports an error. Otherwise counts the results that are wrong. */
bool wg_run_with_bug(wg_bug bug, int *wrong, wg_reason *why);

#ifdef __cplusplus
}
#endif

#endif
