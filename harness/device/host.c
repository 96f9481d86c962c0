/* The host back end: every operation is done by the time that its call returns. */
#include "harness/device/host_machine.h"
#include "harness/device/ops.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    ARENA_GROWTH = 64 << 20,
    HEADROOM = 256 << 20,
    CACHE_LINE = 64,
    PARALLEL_ELEMENTS = 1 << 16 /* fewer are not worth waking the threads for */
};

typedef struct {
    wg_backend base;
    char *l2_flush_buffer; /* twice the cache; allocated when first needed */
    double burst_us;
} host_backend;

static host_backend *host_of(wg_backend *backend) {
    return (host_backend *)backend;
}

static void close_host(wg_backend *backend) {
    free(host_of(backend)->l2_flush_buffer);
    free(backend->staging);
    free(backend);
}

static void facts(const wg_backend *backend, wg_fact_sink *sink, void *context) {
    wg_report_fact(sink, context, "threads", "%d", backend->device.sm_count);
}

static void wait_for_host(wg_backend *backend) {
    (void)backend;
}

static size_t free_bytes(wg_backend *backend) {
    (void)backend;
    return wg_host_free_bytes();
}

static void *allocate(wg_backend *backend, size_t bytes) {
    (void)backend;
    void *memory = NULL;
    return posix_memalign(&memory, WG_ARENA_ALIGNMENT, bytes) == 0 ? memory : NULL;
}

static void release(wg_backend *backend, void *memory) {
    (void)backend;
    free(memory);
}

static void set(wg_backend *backend, void *to, int byte, size_t bytes) {
    (void)backend;
    memset(to, byte, bytes);
}

static void copy(wg_backend *backend, void *to, const void *from, size_t bytes) {
    (void)backend;
    memcpy(to, from, bytes);
}

static void upload(wg_backend *backend, void *to, size_t bytes) {
    memcpy(to, backend->staging, bytes);
}

static uint64_t load_bits(const void *data, size_t size, int64_t index) {
    switch (size) {
    case sizeof(uint8_t):
        return ((const uint8_t *)data)[index];
    case sizeof(uint16_t):
        return ((const uint16_t *)data)[index];
    case sizeof(uint32_t):
        return ((const uint32_t *)data)[index];
    default:
        return ((const uint64_t *)data)[index];
    }
}

static void store_bits(void *data, size_t size, int64_t index, uint64_t bits) {
    switch (size) {
    case sizeof(uint8_t):
        ((uint8_t *)data)[index] = (uint8_t)bits;
        break;
    case sizeof(uint16_t):
        ((uint16_t *)data)[index] = (uint16_t)bits;
        break;
    case sizeof(uint32_t):
        ((uint32_t *)data)[index] = (uint32_t)bits;
        break;
    default:
        ((uint64_t *)data)[index] = bits;
    }
}

static void fill(wg_backend *backend, wg_array array, const void *table, uint64_t key) {
    (void)backend;
    const size_t size = array.element_size;
#pragma omp parallel for if (array.count > PARALLEL_ELEMENTS)
    for (int64_t i = 0; i < array.count; i++) {
        store_bits(array.data, size, i, load_bits(table, size, wg_table_slot(key, (uint64_t)i)));
    }
}

static void gather(wg_backend *backend, wg_array array, const int64_t *indices, size_t count,
                   void *out) {
    (void)backend;
    const size_t size = array.element_size;
    for (size_t i = 0; i < count; i++) {
        store_bits(out, size, (int64_t)i, load_bits(array.data, size, indices[i]));
    }
}

static wg_scan scan(wg_backend *backend, wg_array array, wg_bad_values bad_values) {
    (void)backend;
    wg_scan found = {.first = UINT64_MAX};
    for (int64_t i = 0; i < array.count; i++) {
        wg_scan_element(&found, bad_values, load_bits(array.data, array.element_size, i),
                        (uint64_t)i);
    }
    return found;
}

static bool is_filled(wg_backend *backend, wg_region region, int byte) {
    (void)backend;
    for (size_t i = 0; i < (size_t)region.copies; i++) {
        const char *band = region.data + i * region.stride;
        if ((unsigned char)band[0] != byte || memcmp(band, band + 1, region.bytes - 1) != 0) {
            return false;
        }
    }
    return true;
}

static void write_pattern(wg_backend *backend, wg_pattern pattern) {
    (void)backend;
    wg_write_pattern(pattern);
}

static wg_pattern_errors check_pattern(wg_backend *backend, wg_pattern pattern) {
    (void)backend;
    return wg_check_pattern(pattern);
}

static wg_capture capture(wg_backend *backend, wg_launch_batch *batch, char kernels[WG_TEXT_SIZE]) {
    (void)backend;
    (void)batch;
    if (kernels) {
        kernels[0] = '\0';
    }
    return WG_REPLAYABLE;
}

static void discard(wg_backend *backend, wg_launch_batch *batch) {
    (void)backend;
    (void)batch;
}

static bool run(wg_backend *backend, const wg_launch_batch *batch, wg_reason *why) {
    (void)backend;
    return wg_launch_each(batch, NULL, why);
}

static bool profile(wg_backend *backend, const wg_launch_batch *batch, const char *label,
                    wg_reason *why) {
    (void)label;
    return run(backend, batch, why);
}

static bool evict(host_backend *host, wg_reason *why) {
    const int64_t bytes = 2 * host->base.device.l2_bytes;
    if (!host->l2_flush_buffer) {
        host->l2_flush_buffer = malloc((size_t)bytes);
        if (!host->l2_flush_buffer) {
            return wg_refuse(why, "no memory is left for the cache flush");
        }
        /* Pages that were never written would all be one page of zeros. */
        memset(host->l2_flush_buffer, 1, (size_t)bytes);
    }
    const volatile char *lines = host->l2_flush_buffer;
#pragma omp parallel for if (bytes / CACHE_LINE > PARALLEL_ELEMENTS)
    for (int64_t i = 0; i < bytes; i += CACHE_LINE) {
        (void)lines[i];
    }
    return true;
}

static bool start_burst(wg_backend *backend, const wg_burst *burst, wg_reason *why) {
    host_backend *host = host_of(backend);
    if ((burst->evict && !evict(host, why)) || !run(backend, &burst->lead_in, why)) {
        return false;
    }
    const double start = wg_now_us();
    const bool launched = run(backend, &burst->timed, why);
    host->burst_us = wg_now_us() - start;
    return launched;
}

static wg_burst_timing finish_burst(wg_backend *backend) {
    return (wg_burst_timing){.time_us = host_of(backend)->burst_us, .sm_mhz = (double)NAN};
}

static int64_t throttle(wg_backend *backend) {
    (void)backend;
    return -1;
}

static double joules(wg_backend *backend) {
    (void)backend;
    return (double)NAN;
}

static const wg_ops HOST_OPS = {
    .close = close_host,
    .facts = facts,
    .wait = wait_for_host,
    .free_bytes = free_bytes,
    .allocate = allocate,
    .release = release,
    .set = set,
    .copy = copy,
    .upload = upload,
    .fill = fill,
    .gather = gather,
    .scan = scan,
    .is_filled = is_filled,
    .write_pattern = write_pattern,
    .check_pattern = check_pattern,
    .capture = capture,
    .discard = discard,
    .run = run,
    .profile = profile,
    .start_burst = start_burst,
    .finish_burst = finish_burst,
    .throttle = throttle,
    .joules = joules,
};

wg_open_status wg_host_open(wg_backend **backend, wg_reason *why) {
    host_backend *host = calloc(1, sizeof *host);
    void *staging = malloc(WG_STAGING_BYTES);
    if (!host || !staging) {
        free(host);
        free(staging);
        wg_refuse(why, "the host is out of memory");
        return WG_BROKEN_CARD;
    }
    host->base.ops = &HOST_OPS;
    host->base.device = wg_describe_host();
    host->base.arena.growth = ARENA_GROWTH;
    host->base.arena.headroom = HEADROOM;
    host->base.staging = staging;
    *backend = &host->base;
    return WG_OPENED;
}
