/* Marks one launch for ncu and nsys. A minimal toolkit may lack either header. */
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
