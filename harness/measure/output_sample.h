/* Chooses the elements of an output to compare with the reference. */
#ifndef WG_MEASURE_OUTPUT_SAMPLE_H
#define WG_MEASURE_OUTPUT_SAMPLE_H

#include "warpgauge.h"

/* No kernel of interest has smaller tiles. */
enum { WG_SAMPLED_TILE = 64 };

/* Work is in the reference's operations. */
typedef struct {
    int64_t max_elements;
    double cheap_work; /* up to here, more than one element a tile is taken, or all of them */
    double max_work;   /* past here, tiles are merged */
} wg_sample_budget;

/* Ascending indices that include the corners and run along the edges, for the caller to free; NULL
 * if memory ran out. `work` is what the whole output would cost. */
int64_t *wg_sample_elements(const wg_operand *output, double work, wg_sample_budget budget,
                            uint64_t seed, size_t *count);

#endif
