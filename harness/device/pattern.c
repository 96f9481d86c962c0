#include "harness/device/pattern.h"

enum { PARALLEL_WORDS = 1 << 17 };

void wg_write_pattern(wg_pattern pattern) {
#pragma omp parallel for if (pattern.count > PARALLEL_WORDS)
    for (int64_t i = 0; i < pattern.count; i++) {
        pattern.words[i] = wg_pattern_word(&pattern, i);
    }
}

wg_pattern_errors wg_check_pattern(wg_pattern pattern) {
    uint64_t words = 0;
    uint64_t first = UINT64_MAX;
    uint64_t bits = 0;
#pragma omp parallel for if (pattern.count > PARALLEL_WORDS) reduction(+ : words) reduction(min : first) reduction(| : bits)
    for (int64_t i = 0; i < pattern.count; i++) {
        const uint64_t difference = pattern.words[i] ^ wg_pattern_word(&pattern, i);
        if (difference) {
            words++;
            first = (uint64_t)i < first ? (uint64_t)i : first;
            bits |= difference;
        }
    }
    return (wg_pattern_errors){words, first, bits};
}
