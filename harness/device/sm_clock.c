#include "harness/device/sm_clock.h"

#include <math.h>

double wg_sm_clock_mhz(const wg_sm_timestamps *timestamps, double highest_mhz) {
    double mhz = (double)NAN;
    for (int sm = 0; sm < WG_MAX_SMS; sm++) {
        const wg_sm_timestamp before = timestamps->before[sm], after = timestamps->after[sm];
        if (before.nanoseconds > 0 && after.nanoseconds > before.nanoseconds &&
            after.cycles > before.cycles) {
            mhz = fmin(mhz, 1e3 * (double)(after.cycles - before.cycles) /
                                (double)(after.nanoseconds - before.nanoseconds));
        }
    }
    return highest_mhz > 0 && mhz > highest_mhz ? highest_mhz : mhz;
}
