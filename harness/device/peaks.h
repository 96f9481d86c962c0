/* The roofline: what a card cannot exceed. */
#ifndef WG_PEAKS_H
#define WG_PEAKS_H

#include "warpgauge.h"

/* The dense rate at the card's highest clock; 0 where unknown. */
double wg_peak_tflops(const wg_device *device, wg_dtype type);

/* From the memory's clock and bus width; 0 where unknown. */
double wg_peak_dram_gbps(const char *card_name, int memory_khz, int bus_bits);

typedef enum { WG_BOUND_UNKNOWN, WG_BOUND_COMPUTE, WG_BOUND_MEMORY, WG_BOUND_LAUNCH } wg_bound;

typedef struct {
    double time_us; /* NaN where unknown */
    wg_bound bound;
} wg_floor;

wg_floor wg_roofline(const wg_device *device, const wg_work *work);

#endif
