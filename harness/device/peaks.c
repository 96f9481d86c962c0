#include "harness/device/peaks.h"

#include <math.h>
#include <string.h>

/* Below this, the gap between two kernels of a graph outweighs the work. */
static const double LAUNCH_US = 1.0;

/* Dense operations for each SM and clock, a multiply-add being two; 0 where the type has no unit.
 * Floating-point sums are in fp32 or wider, which GeForce cards do at half the rate of their
 * professional twins. */
typedef struct {
    int capability;
    bool geforce_only;
    int rate[WG_INT32 + 1]; /* fp64, fp32, tf32, fp16, bf16, fp8, int8 */
} architecture;

/* The first match counts. */
static const architecture ARCHITECTURES[] = {
    {70, false, {64, 128, 0, 1024, 0, 0, 512}},
    {75, true, {4, 128, 0, 512, 0, 0, 2048}},
    {75, false, {4, 128, 0, 1024, 0, 0, 2048}},
    {80, false, {128, 128, 1024, 2048, 2048, 0, 4096}},
    {86, true, {4, 256, 256, 512, 512, 0, 2048}},
    {86, false, {4, 256, 512, 1024, 1024, 0, 2048}},
    {89, true, {4, 256, 256, 512, 512, 1024, 2048}},
    {89, false, {4, 256, 512, 1024, 1024, 2048, 2048}},
    {90, false, {256, 256, 2048, 4096, 4096, 8192, 8192}},
    {100, false, {128, 256, 4096, 8192, 8192, 16384, 16384}},
    {120, true, {4, 256, 256, 512, 512, 2048, 2048}},
    {120, false, {4, 256, 512, 1024, 1024, 2048, 2048}},
};

double wg_peak_tflops(const wg_device *device, wg_dtype type) {
    const bool is_geforce = strstr(device->name, "GeForce") != NULL;
    for (size_t i = 0; i < WG_COUNT(ARCHITECTURES); i++) {
        const architecture *row = &ARCHITECTURES[i];
        if (row->capability == device->capability && (is_geforce || !row->geforce_only)) {
            return device->sm_mhz * device->sm_count * row->rate[type] / 1e6;
        }
    }
    return 0;
}

double wg_peak_dram_gbps(const char *card_name, int memory_khz, int bus_bits) {
    /* A MIG slice gets a share of the bus, and nothing promises that the attributes say which. */
    if (strstr(card_name, "MIG")) {
        return 0;
    }
    const double transfers_per_clock = 2;
    return transfers_per_clock * memory_khz * bus_bits / 8 / 1e6;
}

wg_floor wg_roofline(const wg_device *device, const wg_work *work) {
    const double peak = wg_peak_tflops(device, work->math);
    const bool is_known_card = wg_peak_tflops(device, WG_FP32) > 0 && device->pin_gbps > 0;
    if (!is_known_card || (work->flops > 0 && peak <= 0)) {
        return (wg_floor){(double)NAN, WG_BOUND_UNKNOWN};
    }
    const double bytes = work->floor_bytes > 0 ? work->floor_bytes : work->bytes;
    const double memory_us = bytes / device->pin_gbps / 1e3;
    const double compute_us = work->flops > 0 ? work->flops / peak / 1e6 : 0;
    const double time_us = fmax(memory_us, compute_us);
    if (time_us < LAUNCH_US) {
        return (wg_floor){time_us, WG_BOUND_LAUNCH};
    }
    return (wg_floor){time_us, compute_us > memory_us ? WG_BOUND_COMPUTE : WG_BOUND_MEMORY};
}
