/* A Feistel network on the fewest bits that hold the size: each half in turn is XORed with a hash
 * of the other, which is its own inverse. A result past the size is permuted again (cycle walking),
 * which happens less than once on average. */
#include "kernels/memory/permutation.h"

enum { ROUNDS = 4 };

static uint64_t mix_bits(uint64_t x) {
    const uint64_t golden = UINT64_C(0x9e3779b97f4a7c15); /* 2^64 over the golden ratio */
    x *= golden;
    x ^= x >> 32;
    x *= golden;
    return x ^ (x >> 32);
}

wg_permutation wg_make_permutation(int64_t size, uint64_t seed, int64_t number) {
    const unsigned bits = size > 1 ? 64U - (unsigned)__builtin_clzll((uint64_t)size - 1) : 0;
    const unsigned low_bits = bits / 2;
    const uint64_t low_mask = (UINT64_C(1) << low_bits) - 1;
    return (wg_permutation){
        .size = (uint64_t)size,
        .key = mix_bits(mix_bits(seed + 1) + (uint64_t)number),
        .low_bits = low_bits,
        .low_mask = low_mask,
        .high_mask = ((UINT64_C(1) << bits) - 1) & ~low_mask,
    };
}

static uint64_t feistel_round(const wg_permutation *permutation, unsigned round, uint64_t x) {
    const uint64_t key = permutation->key + ((uint64_t)round << 32);
    if (round % 2 == 0) {
        return x ^ (mix_bits(key + (x & permutation->low_mask)) & permutation->high_mask);
    }
    return x ^ (mix_bits(key + (x >> permutation->low_bits)) & permutation->low_mask);
}

int64_t wg_permute(const wg_permutation *permutation, int64_t position) {
    uint64_t x = (uint64_t)position;
    do {
        for (unsigned round = 0; round < ROUNDS; round++) {
            x = feistel_round(permutation, round, x);
        }
    } while (x >= permutation->size);
    return (int64_t)x;
}

int64_t wg_unpermute(const wg_permutation *permutation, int64_t position) {
    uint64_t x = (uint64_t)position;
    do {
        for (unsigned round = ROUNDS; round > 0; round--) {
            x = feistel_round(permutation, round - 1, x);
        }
    } while (x >= permutation->size);
    return (int64_t)x;
}
