/* Counts what global loads fetch. A request is one load instruction of one warp. It fetches every
 * sector that a lane touches, whether or not a cache then serves it. Addresses are in bytes from
 * the start of an array, which is on a sector's boundary. */
#ifndef WG_MEMORY_REQUESTS_H
#define WG_MEMORY_REQUESTS_H

#include <stdint.h>

typedef struct {
    double requests, sectors, used_bytes;
} wg_requests;

/* Adds `times` requests, in which each of `lanes` lanes loads an aligned word. */
void wg_add_request(wg_requests *total, double times, const int64_t *addresses, int64_t lanes,
                    int64_t word);

/* Thread i of `count` loads `word` bytes at `start + i * step`. */
typedef struct {
    int64_t start, step, word, count;
} wg_strided_loads;

void wg_add_strided(wg_requests *total, double times, wg_strided_loads loads);

/* Whole words, and then any elements after them. */
void wg_add_contiguous(wg_requests *total, double times, int64_t bytes, int64_t word,
                       int64_t element);

#endif
