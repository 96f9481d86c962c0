/* The harness's one source of pseudo-random numbers, for host and device code alike. */
#ifndef WG_HASH_H
#define WG_HASH_H

#include <stdint.h>

#ifdef __CUDACC__
#define WG_HOST_DEVICE_CODE __host__ __device__
#else
#define WG_HOST_DEVICE_CODE
#endif

/* A table of doubles this size fits a CPU's L1 cache and a block's shared memory. */
enum { WG_TABLE_BITS = 12, WG_TABLE_SIZE = 1 << WG_TABLE_BITS };

/* Number `index` of the stream `key`: SplitMix64, which needs no state. */
static inline WG_HOST_DEVICE_CODE uint64_t wg_hash(uint64_t key, uint64_t index) {
    uint64_t x = key + (index + 1) * UINT64_C(0x9e3779b97f4a7c15);
    x = (x ^ (x >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    x = (x ^ (x >> 27)) * UINT64_C(0x94d049bb133111eb);
    return x ^ (x >> 31);
}

/* FNV-1a, including the NUL. Stored fingerprints depend on it. */
static inline uint64_t wg_hash_text(uint64_t hash, const char *text) {
    do {
        hash = (hash ^ (unsigned char)*text) * UINT64_C(0x100000001b3);
    } while (*text++);
    return hash;
}

static inline WG_HOST_DEVICE_CODE unsigned wg_table_slot(uint64_t key, uint64_t index) {
    return (unsigned)(wg_hash(key, index) >> (64 - WG_TABLE_BITS));
}

/* The next of a sequence, from 0 to bound - 1. */
static inline int64_t wg_random_below(uint64_t *state, int64_t bound) {
    *state = wg_hash(*state, 0);
    return (int64_t)(*state % (uint64_t)bound);
}

#endif
