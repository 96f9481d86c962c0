/* The SM clock while a sample runs, from each SM's cycle counter and the GPU's timer.
 *
 * It cannot be read afterwards, nor on just any SM. An H100's clock follows the load within
 * microseconds, and each GPC has its own: those that run tensor cores fall about a tenth below the
 * clock that NVML reports, while idle ones stay at it. That clock is only the target of an adaptive
 * oscillator, which follows the voltage: lightly loaded SMs run up to 6% above the highest. */
#ifndef WG_SM_CLOCK_H
#define WG_SM_CLOCK_H

#include <stdint.h>

enum { WG_MAX_SMS = 256 };

/* Zeros where no block ran. Cycle counters of different SMs are unrelated. */
typedef struct {
    uint64_t cycles, nanoseconds;
} wg_sm_timestamp;

/* By %smid. */
typedef struct {
    wg_sm_timestamp before[WG_MAX_SMS], after[WG_MAX_SMS];
} wg_sm_timestamps;

/* That of the slowest SM, which is one that worked, up to `highest_mhz` if that is known. NaN if no
 * SM has both timestamps. */
double wg_sm_clock_mhz(const wg_sm_timestamps *timestamps, double highest_mhz);

#endif
