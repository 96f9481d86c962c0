/* The claim that a batch that is a multiple of 8 costs less per item, as a pure function of rows.
 */
#ifndef WG_BATCH8_H
#define WG_BATCH8_H

#include "harness/cliffs/cliffs.h"

enum { WG_MIN_MULTIPLES = 3 }; /* for an interval */

typedef enum { WG_CLAIM_INCONCLUSIVE, WG_CLAIM_HOLDS, WG_CLAIM_DOES_NOT_HOLD } wg_claim_verdict;

typedef struct {
    wg_claim_verdict verdict;
    /* What a multiple costs over its neighbours' trend: -0.1 is 10% cheaper. The mean, with its
     * 95% interval; NaN if too few multiples are left. */
    double effect, low, high;
    size_t multiples; /* those with both neighbours in the sweep */
    size_t
        at_wave_boundary; /* of those, the ones left out since the count of waves changes there */
    bool knows_waves;     /* at every multiple; otherwise waves are not ruled out */
} wg_batch8;

wg_batch8 wg_test_batch8(const wg_sweep_point *points, size_t count);

#endif
