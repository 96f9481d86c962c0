#include "kernels/gemm/cost.h"

#include <math.h>

/* Rates are in bytes a cycle for each SM. */
static const double MEMORY_RATE = 12.8;   /* an H100's, where the card's is unknown */
static const double MEMORY_FACTOR = 1.27; /* over the peak, since a loaded card lowers its clock */
static const double LONE_SM_RATE = 62.9;
static const double REQUEST_PENALTY = 0.51; /* of the lesser of those two limits */
static const double MEMORY_PENALTY = 0.157; /* of the lesser of DRAM's time and the SMs' */
static const double OUTPUT_SHARE = 0.637;   /* of the output, that holds DRAM up */
static const double REPACK_OVERHEAD = 3000;
static const double REPACK_RATE = 7;
static const double REDUCE_OVERHEAD = 4480;
static const double REDUCE_RATE = 16.2;

double wg_memory_rate(const wg_device *device) {
    return device->pin_gbps > 0 && device->sm_mhz > 0
               ? 1e3 * device->pin_gbps / device->sm_mhz / device->sm_count
               : MEMORY_RATE;
}

double wg_cycles_with_memory(const wg_matmul *matmul, const wg_device *device, int blocks,
                             double busy) {
    const wg_output *out = &matmul->out;
    const double output =
        (double)matmul->matrices * out->rows * out->columns * (double)wg_dtype_size(out->type);
    const double residual = out->residual_mode != WG_RESIDUAL_NONE ? output : 0;
    const double bytes = wg_input_bytes(matmul) + residual + OUTPUT_SHARE * output;
    const double by_dram = bytes / (MEMORY_FACTOR * wg_memory_rate(device) * device->sm_count);
    const double by_sms = bytes / (LONE_SM_RATE * blocks);
    const double memory = fmax(by_dram, by_sms) + REQUEST_PENALTY * fmin(by_dram, by_sms);
    return fmax(busy, memory) + MEMORY_PENALTY * fmin(busy, memory);
}

double wg_repack_cycles(const wg_device *device, int64_t bytes) {
    return bytes > 0 ? REPACK_OVERHEAD + (double)bytes / (REPACK_RATE * device->sm_count) : 0;
}

double wg_reduce_cycles(const wg_device *device, int64_t partial_bytes) {
    return REDUCE_OVERHEAD + (double)partial_bytes / (REDUCE_RATE * device->sm_count);
}
