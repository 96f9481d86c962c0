/* What the engines' cost models share. All are in SM cycles, and fitted on an H100 or H200. */
#ifndef WG_GEMM_COST_H
#define WG_GEMM_COST_H

#include "kernels/common/matmul.h"

/* Peak DRAM bandwidth, in bytes a cycle of the highest clock for each SM. */
double wg_memory_rate(const wg_device *device);

/* The main kernel of so many blocks, given how long its busiest SM would take if DRAM were no
 * limit. */
double wg_cycles_with_memory(const wg_matmul *matmul, const wg_device *device, int blocks,
                             double busy);

/* A kernel that repacks so many bytes. */
double wg_repack_cycles(const wg_device *device, int64_t bytes);

/* The second kernel of parallel split-K. */
double wg_reduce_cycles(const wg_device *device, int64_t partial_bytes);

#endif
