#include "bench/doctor/probes.h"
#include "bench/doctor/query.h"

#if WG_CUDA
#include "kernels/vendor/cublaslt_api.h"

#include <cuda_runtime_api.h>
#endif
#if WG_CUDNN
#include "kernels/vendor/cudnn_api.h"
#endif

int wg_runtime_version(void) {
#if WG_CUDA
    return CUDART_VERSION;
#else
    return 0;
#endif
}

void wg_query_cublaslt(wg_library_facts *library) {
    wg_begin_step("its loading");
#if WG_CUDA
    library->built_with = CUBLAS_VERSION;
    if (wg_cublaslt_load(&library->absent)) {
        library->version = (int)wg_cublaslt.cublasLtGetVersion();
    }
#else
    wg_refuse(&library->absent, "this is a host-only build");
#endif
}

void wg_query_cudnn(wg_library_facts *library) {
    wg_begin_step("its loading");
#if WG_CUDNN
    library->built_with = CUDNN_VERSION;
    if (wg_cudnn_load(&library->absent)) {
        library->version = (int)wg_cudnn.cudnnGetVersion();
        library->cuda_version = (int)wg_cudnn.cudnnGetCudartVersion();
        wg_begin_step("the loading of its engines");
        wg_cudnn_load_engines(&library->absent);
    }
#else
    wg_refuse(&library->absent, "this build was made without cuDNN's headers");
#endif
}
