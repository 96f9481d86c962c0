#include "kernels/gemm/cost.h"

#include <math.h>

/* Rates are in bytes a cycle for each SM. */
static const double MEMORY_RATE = 14.4;
/* The most that one SM is counted on to draw. It can reach about 50, but then has no margin. */
static const double LONE_SM_RATE = 28;
static const double MEMORY_PENALTY = 0.058; /* of the lesser of DRAM's time and the SMs' */
static const double OUTPUT_SHARE = 0.23;    /* of the output, that holds DRAM up */
static const double REPACK_OVERHEAD = 3000;
static const double REPACK_RATE = 7;
static const double REDUCE_OVERHEAD = 4900;
static const double REDUCE_RATE = 11.5;

double wg_cycles_with_memory(const wg_matmul *matmul, const wg_device *device, int blocks,
                             double busy) {
    const wg_output *out = &matmul->out;
    const double output =
        (double)matmul->matrices * out->rows * out->columns * (double)wg_dtype_size(out->type);
    const double residual = out->residual_mode != WG_RESIDUAL_NONE ? output : 0;
    const double memory = (wg_input_bytes(matmul) + residual + OUTPUT_SHARE * output) /
                          fmin(MEMORY_RATE * device->sm_count, LONE_SM_RATE * blocks);
    return fmax(busy, memory) + MEMORY_PENALTY * fmin(busy, memory);
}

double wg_repack_cycles(const wg_device *device, int64_t bytes) {
    return bytes > 0 ? REPACK_OVERHEAD + (double)bytes / (REPACK_RATE * device->sm_count) : 0;
}

double wg_reduce_cycles(const wg_device *device, int64_t partial_bytes) {
    return REDUCE_OVERHEAD + (double)partial_bytes / (REDUCE_RATE * device->sm_count);
}
