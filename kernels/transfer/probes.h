/* Small kernels that stand for "some work" where copies, launches and streams are measured. */
#ifndef WG_PROBES_H
#define WG_PROBES_H

#include <cuda_runtime_api.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { WG_PROBE_VECTOR_BYTES = 16 }; /* bytes; arrays are whole vectors, and aligned to them */

/* By the GPU's timer. */
typedef struct {
    uint64_t start_ns, end_ns;
} wg_kernel_times;

/* x -> factor * x + offset, modulo 2^32, `rounds` times over. */
typedef struct {
    uint32_t factor, offset;
    int rounds;
} wg_lcg;

/* One thread spins for this long, and says when it did. */
cudaError_t wg_enqueue_timed_spin(cudaStream_t stream, uint64_t nanoseconds, wg_kernel_times *out);
/* With no bytes, an empty kernel. */
cudaError_t wg_enqueue_copy(cudaStream_t stream, void *to, const void *from, size_t bytes);
/* Applies it to each 32-bit word. */
cudaError_t wg_enqueue_lcg(cudaStream_t stream, void *to, const void *from, size_t bytes,
                           wg_lcg step);

#ifdef __cplusplus
}
#endif

#endif
