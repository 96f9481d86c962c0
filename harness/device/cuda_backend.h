/* The CUDA back end's state, and its implementation of wg_ops. */
#ifndef WG_CUDA_BACKEND_H
#define WG_CUDA_BACKEND_H

#include "harness/device/ops.h"
#include "harness/device/telemetry.h"
#include "harness/device/utility_kernels.h"

enum {
    WG_SCRATCH_BYTES = 2 << 20,
    WG_LEAD_IN_SPIN_NS = 40000 /* long enough for the host to enqueue a graph behind it */
};

typedef struct {
    wg_backend base;
    wg_queue queue;
    cudaEvent_t start, stop;
    wg_sm_timestamps *timestamps; /* pinned, so that reading the clock needs no copy */
    void *scratch;                /* WG_SCRATCH_BYTES on the device */
    void *l2_flush_buffer;
    size_t l2_flush_bytes;
    size_t host_reserve; /* of an integrated GPU's memory, which is never counted as free */
    char uuid[WG_NAME_SIZE];
    wg_nvml nvml;
    cudaError_t error; /* the first */
} wg_cuda;

static inline wg_cuda *wg_cuda_of(wg_backend *backend) {
    return (wg_cuda *)backend;
}

/* Marks the back end as broken unless `error` is cudaSuccess. Returns whether it still works. */
bool wg_cuda_check(wg_cuda *cuda, cudaError_t error, const char *call);
#define WG_CUDA_CALL(cuda, function, ...) wg_cuda_check(cuda, function(__VA_ARGS__), #function)

size_t wg_cuda_free_bytes(wg_backend *backend);
void *wg_cuda_allocate(wg_backend *backend, size_t bytes);
void *wg_cuda_allocate_pinned(size_t bytes); /* on the host; NULL if there is no room */
void wg_cuda_release(wg_backend *backend, void *memory);
void wg_cuda_set(wg_backend *backend, void *to, int byte, size_t bytes);
void wg_cuda_copy(wg_backend *backend, void *to, const void *from, size_t bytes);
void wg_cuda_upload(wg_backend *backend, void *to, size_t bytes);
void wg_cuda_fill(wg_backend *backend, wg_array array, const void *table, uint64_t key);
void wg_cuda_gather(wg_backend *backend, wg_array array, const int64_t *indices, size_t count,
                    void *out);
wg_scan wg_cuda_scan(wg_backend *backend, wg_array array, wg_bad_values bad_values);
bool wg_cuda_is_filled(wg_backend *backend, wg_region region, int byte);
void wg_cuda_write_pattern(wg_backend *backend, wg_pattern pattern);
wg_pattern_errors wg_cuda_check_pattern(wg_backend *backend, wg_pattern pattern);

void wg_cuda_wait(wg_backend *backend);
wg_capture wg_cuda_capture(wg_backend *backend, wg_launch_batch *batch, char kernels[WG_TEXT_SIZE]);
void wg_cuda_discard(wg_backend *backend, wg_launch_batch *batch);
bool wg_cuda_run(wg_backend *backend, const wg_launch_batch *batch, wg_reason *why);
bool wg_cuda_profile(wg_backend *backend, const wg_launch_batch *batch, const char *label,
                     wg_reason *why);
bool wg_cuda_start_burst(wg_backend *backend, const wg_burst *burst, wg_reason *why);
wg_burst_timing wg_cuda_finish_burst(wg_backend *backend);
bool wg_cuda_count(wg_backend *backend, const wg_launch_batch *batch, bool evict,
                   double values[WG_COUNTERS], wg_reason *why);

/* Sets a function pointer to the driver's function, or returns false if the driver lacks it. */
bool wg_find_driver_function(const char *name, void *pointer);

/* Leaves out whatever it cannot name. */
void wg_cuda_name_kernels(cudaGraph_t graph, char kernels[WG_TEXT_SIZE]);

/* Makes each kernel of the graph wait until those before it have ended. */
bool wg_cuda_remove_pdl(cudaGraph_t graph);

#endif
