/* Its headers are not in every toolkit, so the few prototypes are here. All return 0 on success. */
#include "bench/transfer/cuda_cupti.h"

#include "harness/device/cupti.h"
#include "kernels/vendor/loader.h"

#include <cuda_runtime_api.h>
#include <stdatomic.h>
#include <stdlib.h>

enum { CONCURRENT_KERNELS = 10, BUFFER_BYTES = 4 << 20, FORCED = 1 };

typedef void buffer_request_callback(uint8_t **buffer, size_t *bytes, size_t *max_records);
typedef void buffer_complete_callback(void *context, uint32_t stream, uint8_t *buffer, size_t bytes,
                                      size_t used);

static struct {
    int (*cuptiActivityRegisterCallbacks)(buffer_request_callback *buffer_requested,
                                          buffer_complete_callback *buffer_completed);
    int (*cuptiActivityEnable)(int kind);
    int (*cuptiActivityDisable)(int kind);
    int (*cuptiActivityFlushAll)(uint32_t flags);
    int (*cuptiActivityGetNextRecord)(uint8_t *buffer, size_t used, void **record);
} cupti;

static int start_count;
static atomic_size_t records;

static void buffer_requested(uint8_t **buffer, size_t *bytes, size_t *max_records) {
    *buffer = malloc(BUFFER_BYTES);
    *bytes = *buffer ? BUFFER_BYTES : 0;
    *max_records = 0; /* as many as fit */
}

static void buffer_completed(void *context, uint32_t stream, uint8_t *buffer, size_t bytes,
                             size_t used) {
    (void)context;
    (void)stream;
    (void)bytes;
    for (void *record = NULL;
         used > 0 && cupti.cuptiActivityGetNextRecord(buffer, used, &record) == 0;) {
        records++;
    }
    free(buffer);
}

static bool load(wg_reason *why) {
    const wg_symbol symbols[] = {
        WG_SYMBOL(cupti, cuptiActivityRegisterCallbacks), WG_SYMBOL(cupti, cuptiActivityEnable),
        WG_SYMBOL(cupti, cuptiActivityDisable),           WG_SYMBOL(cupti, cuptiActivityFlushAll),
        WG_SYMBOL(cupti, cuptiActivityGetNextRecord),
    };
    void *library = wg_open_cupti(CUDART_VERSION, why);
    if (!library || !wg_bind_symbols(library, symbols, WG_COUNT(symbols), why)) {
        return false;
    }
    const int error = cupti.cuptiActivityRegisterCallbacks(buffer_requested, buffer_completed);
    return error == 0 || wg_refuse(why, "CUPTI does not start here (error %d)", error);
}

bool wg_start_tracing(wg_reason *why) {
    static wg_once once;
    if (!wg_try_once(&once, load, why)) {
        return false;
    }
    const int error = start_count == 0 ? cupti.cuptiActivityEnable(CONCURRENT_KERNELS) : 0;
    if (error) {
        return wg_refuse(why, "CUPTI will not trace kernels here (error %d)", error);
    }
    start_count++;
    return true;
}

void wg_stop_tracing(void) {
    if (--start_count == 0) {
        cupti.cuptiActivityDisable(CONCURRENT_KERNELS);
        cupti.cuptiActivityFlushAll(FORCED);
    }
}

size_t wg_count_traced(void) {
    cupti.cuptiActivityFlushAll(FORCED);
    return records;
}
