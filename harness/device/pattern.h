/* A memory test pattern. Each word depends on its index, so that a wrong address shows as well as a
 * wrong bit. */
#ifndef WG_PATTERN_H
#define WG_PATTERN_H

#include "harness/base/hash.h"

#include <stdbool.h>

typedef struct {
    uint64_t *words;
    int64_t count;
    uint64_t key;
    bool is_inverted;
} wg_pattern;

typedef struct {
    uint64_t words; /* that differ */
    uint64_t first; /* the lowest index of one; UINT64_MAX if there is none */
    uint64_t bits;  /* those that differ in any */
} wg_pattern_errors;

static inline WG_HOST_DEVICE_CODE uint64_t wg_pattern_word(const wg_pattern *pattern,
                                                           int64_t index) {
    const uint64_t word = wg_hash(pattern->key, (uint64_t)index);
    return pattern->is_inverted ? ~word : word;
}

/* For words in host memory. */
void wg_write_pattern(wg_pattern pattern);
wg_pattern_errors wg_check_pattern(wg_pattern pattern);

#endif
