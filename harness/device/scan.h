/* Views of device memory, and the pass over a whole output that both back ends make. */
#ifndef WG_SCAN_H
#define WG_SCAN_H

#include "harness/base/hash.h"

#include <stddef.h>

/* Elements of 1, 2, 4 or 8 bytes, starting on a 16-byte boundary. */
typedef struct {
    void *data;
    int64_t count;
    size_t element_size;
} wg_array;

/* Evenly spaced copies of a range of bytes. */
typedef struct {
    char *data;
    size_t bytes, stride;
    int copies;
} wg_region;

/* Elements whose bits under the mask lie in [low, high], which no correct result has. */
typedef struct {
    uint64_t mask, low, high;
} wg_bad_values;

typedef struct {
    uint64_t bad_values;
    uint64_t first;    /* the lowest index of one; UINT64_MAX if there is none */
    uint64_t checksum; /* of every element's bits and index */
} wg_scan;

static inline WG_HOST_DEVICE_CODE void wg_scan_element(wg_scan *scan, wg_bad_values bad_values,
                                                       uint64_t bits, uint64_t index) {
    const uint64_t masked = bits & bad_values.mask;
    if (masked >= bad_values.low && masked <= bad_values.high) {
        scan->bad_values++;
        scan->first = index < scan->first ? index : scan->first;
    }
    scan->checksum += wg_hash(bits, index);
}

#endif
