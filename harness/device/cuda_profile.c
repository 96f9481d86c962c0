/* Marks a launch for ncu and nsys, or counts it. A minimal toolkit may lack either header. */
#include "harness/device/cuda_backend.h"

#if __has_include(<cuda_profiler_api.h>)
#include <cuda_profiler_api.h>
#else
cudaError_t cudaProfilerStart(void); /* in the runtime library all the same */
cudaError_t cudaProfilerStop(void);
#endif

#if __has_include(<nvtx3/nvToolsExt.h>)
#include <nvtx3/nvToolsExt.h>
#else
#define nvtxRangePushA(label) (label)
#define nvtxRangePop() 0
#endif

bool wg_cuda_profile(wg_backend *backend, const wg_launch_batch *batch, const char *label,
                     wg_reason *why) {
    (void)cudaProfilerStart();
    (void)nvtxRangePushA(label);
    const bool launched = wg_cuda_run(backend, batch, why);
    wg_cuda_wait(backend);
    (void)nvtxRangePop();
    (void)cudaProfilerStop();
    return launched;
}

typedef struct {
    wg_cuda *cuda;
    const wg_launch_batch *batch;
    bool evict;
    wg_reason *why;
} counted_batch;

static bool wait_for_device(const counted_batch *counted) {
    wg_backend *backend = &counted->cuda->base;
    wg_cuda_wait(backend);
    return !backend->broken || wg_refuse(counted->why, "%s", backend->fault.text);
}

/* The first wait keeps the launch behind the start of the range, which is not on our stream. */
static bool launch_and_wait(void *context) {
    const counted_batch *counted = context;
    return wait_for_device(counted) &&
           wg_cuda_run(&counted->cuda->base, counted->batch, counted->why) &&
           wait_for_device(counted);
}

static bool prepare_cache(void *context) {
    const counted_batch *counted = context;
    wg_cuda *cuda = counted->cuda;
    if (!counted->evict) {
        return launch_and_wait(context);
    }
    WG_CUDA_CALL(cuda, wg_enqueue_l2_flush, cuda->queue, cuda->l2_flush_buffer,
                 cuda->l2_flush_bytes);
    return wait_for_device(counted);
}

bool wg_cuda_count(wg_backend *backend, const wg_launch_batch *batch, bool evict,
                   double values[WG_COUNTERS], wg_reason *why) {
    int (*get_context)(void **) = NULL;
    counted_batch counted = {wg_cuda_of(backend), batch, evict, why};
    wg_counted_range range = {.cuda_version = CUDART_VERSION,
                              .prepare = prepare_cache,
                              .launch = launch_and_wait,
                              .context = &counted};
    if (cudaGetDevice(&range.device) != cudaSuccess ||
        !wg_find_driver_function("cuCtxGetCurrent", &get_context) ||
        get_context(&range.cuda_context) != 0) {
        return wg_refuse(why, "the driver is too old; they need that of CUDA 12.6 or later");
    }
    return wg_collect_counters(&range, values, why);
}
