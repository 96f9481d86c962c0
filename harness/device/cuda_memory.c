/* Allocates, fills and inspects a GPU's memory. */
#include "harness/device/cuda_backend.h"

#include <string.h>

/* The scratch buffer holds this many indices, and as many gathered elements after them. */
enum { GATHER_CHUNK = WG_SCRATCH_BYTES / (2 * sizeof(int64_t)) };

size_t wg_cuda_free_bytes(wg_backend *backend) {
    size_t free_bytes = 0;
    size_t total_bytes = 0;
    WG_CUDA_CALL(wg_cuda_of(backend), cudaMemGetInfo, &free_bytes, &total_bytes);
    const size_t reserve = wg_cuda_of(backend)->host_reserve;
    return free_bytes > reserve ? free_bytes - reserve : 0;
}

void *wg_cuda_allocate(wg_backend *backend, size_t bytes) {
    void *memory = NULL;
    const cudaError_t error = cudaMalloc(&memory, bytes);
    if (error == cudaErrorMemoryAllocation) {
        (void)cudaGetLastError();
        return NULL;
    }
    return wg_cuda_check(wg_cuda_of(backend), error, "cudaMalloc") ? memory : NULL;
}

void *wg_cuda_allocate_pinned(size_t bytes) {
    void *memory = NULL;
    if (cudaMallocHost(&memory, bytes) != cudaSuccess) {
        (void)cudaGetLastError();
        return NULL;
    }
    return memory;
}

void wg_cuda_release(wg_backend *backend, void *memory) {
    WG_CUDA_CALL(wg_cuda_of(backend), cudaFree, memory);
}

void wg_cuda_set(wg_backend *backend, void *to, int byte, size_t bytes) {
    wg_cuda *cuda = wg_cuda_of(backend);
    WG_CUDA_CALL(cuda, cudaMemsetAsync, to, byte, bytes, cuda->queue.stream);
}

/* From pageable memory, the source is free again on return. */
static bool transfer(wg_cuda *cuda, void *to, const void *from, size_t bytes) {
    return WG_CUDA_CALL(cuda, cudaMemcpyAsync, to, from, bytes, cudaMemcpyDefault,
                        cuda->queue.stream);
}

static bool transfer_and_wait(wg_cuda *cuda, void *to, const void *from, size_t bytes) {
    return transfer(cuda, to, from, bytes) &&
           WG_CUDA_CALL(cuda, cudaStreamSynchronize, cuda->queue.stream);
}

static void download(wg_cuda *cuda, void *to, const void *from, size_t bytes) {
    if (transfer_and_wait(cuda, cuda->base.staging, from, bytes)) {
        memcpy(to, cuda->base.staging, bytes);
    }
}

void wg_cuda_copy(wg_backend *backend, void *to, const void *from, size_t bytes) {
    transfer(wg_cuda_of(backend), to, from, bytes);
}

void wg_cuda_upload(wg_backend *backend, void *to, size_t bytes) {
    transfer_and_wait(wg_cuda_of(backend), to, backend->staging, bytes);
}

void wg_cuda_fill(wg_backend *backend, wg_array array, const void *table, uint64_t key) {
    wg_cuda *cuda = wg_cuda_of(backend);
    if (transfer(cuda, cuda->scratch, table, WG_TABLE_SIZE * array.element_size)) {
        WG_CUDA_CALL(cuda, wg_enqueue_fill, cuda->queue, array, cuda->scratch, key);
    }
}

void wg_cuda_gather(wg_backend *backend, wg_array array, const int64_t *indices, size_t count,
                    void *out) {
    wg_cuda *cuda = wg_cuda_of(backend);
    int64_t *wanted = cuda->scratch;
    void *gathered = wanted + GATHER_CHUNK;
    for (size_t done = 0; done < count; done += GATHER_CHUNK) {
        const size_t part = count - done < GATHER_CHUNK ? count - done : GATHER_CHUNK;
        if (transfer(cuda, wanted, indices + done, part * sizeof *indices) &&
            WG_CUDA_CALL(cuda, wg_enqueue_gather, cuda->queue, array, wanted, (int64_t)part,
                         gathered)) {
            download(cuda, (char *)out + done * array.element_size, gathered,
                     part * array.element_size);
        }
    }
}

wg_scan wg_cuda_scan(wg_backend *backend, wg_array array, wg_bad_values bad_values) {
    wg_cuda *cuda = wg_cuda_of(backend);
    wg_scan found = {.first = UINT64_MAX};
    if (transfer(cuda, cuda->scratch, &found, sizeof found) &&
        WG_CUDA_CALL(cuda, wg_enqueue_scan, cuda->queue, array, bad_values, cuda->scratch)) {
        download(cuda, &found, cuda->scratch, sizeof found);
    }
    return found;
}

bool wg_cuda_is_filled(wg_backend *backend, wg_region region, int byte) {
    wg_cuda *cuda = wg_cuda_of(backend);
    int differs = 0;
    wg_cuda_set(backend, cuda->scratch, 0, sizeof differs);
    if (WG_CUDA_CALL(cuda, wg_enqueue_compare, cuda->queue, region, byte, cuda->scratch)) {
        download(cuda, &differs, cuda->scratch, sizeof differs);
    }
    return !differs;
}

void wg_cuda_write_pattern(wg_backend *backend, wg_pattern pattern) {
    wg_cuda *cuda = wg_cuda_of(backend);
    WG_CUDA_CALL(cuda, wg_enqueue_write_pattern, cuda->queue, pattern);
}

wg_pattern_errors wg_cuda_check_pattern(wg_backend *backend, wg_pattern pattern) {
    wg_cuda *cuda = wg_cuda_of(backend);
    wg_pattern_errors found = {.first = UINT64_MAX};
    if (transfer(cuda, cuda->scratch, &found, sizeof found) &&
        WG_CUDA_CALL(cuda, wg_enqueue_check_pattern, cuda->queue, pattern, cuda->scratch)) {
        download(cuda, &found, cuda->scratch, sizeof found);
    }
    return found;
}
