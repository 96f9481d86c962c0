/* Launchers of the utility kernels. All pointers are device-accessible. */
#ifndef WG_DEVICE_UTILITY_KERNELS_H
#define WG_DEVICE_UTILITY_KERNELS_H

#include "harness/device/pattern.h"
#include "harness/device/scan.h"
#include "harness/device/sm_clock.h"

#include <cuda_runtime_api.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
    cudaStream_t stream;
    int sm_count;
} wg_queue;

cudaError_t wg_enqueue_fill(wg_queue queue, wg_array array, const void *table, uint64_t key);
cudaError_t wg_enqueue_gather(wg_queue queue, wg_array array, const int64_t *indices, int64_t count,
                              void *out);
/* Adds to what `total` holds. */
cudaError_t wg_enqueue_scan(wg_queue queue, wg_array array, wg_bad_values bad_values,
                            wg_scan *total);
/* Sets `*differs` if any byte of the region is not `byte`. */
cudaError_t wg_enqueue_compare(wg_queue queue, wg_region region, int byte, int *differs);
cudaError_t wg_enqueue_write_pattern(wg_queue queue, wg_pattern pattern);
/* Adds to what `total` holds. */
cudaError_t wg_enqueue_check_pattern(wg_queue queue, wg_pattern pattern, wg_pattern_errors *total);
/* Flushes L2 by reading a zeroed buffer. */
cudaError_t wg_enqueue_l2_flush(wg_queue queue, void *zeros, size_t bytes);
/* Keeps one thread busy. */
cudaError_t wg_enqueue_spin(wg_queue queue, uint64_t nanoseconds);
/* A block for each SM, which writes that SM's entry. */
cudaError_t wg_enqueue_timestamps(wg_queue queue, wg_sm_timestamp by_sm[WG_MAX_SMS]);

#ifdef __cplusplus
}
#endif

#endif
