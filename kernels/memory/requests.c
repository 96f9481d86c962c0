#include "kernels/memory/requests.h"

#include "kernels/memory/memory.h"

enum { WARP = WG_MEMORY_WARP };

static double count_distinct(const int64_t *addresses, int64_t lanes, int64_t unit) {
    double count = 0;
    for (int64_t lane = 0; lane < lanes; lane++) {
        int64_t earlier = lane - 1;
        while (earlier >= 0 && (addresses[earlier] ^ addresses[lane]) >= unit) {
            earlier--;
        }
        count += earlier < 0;
    }
    return count;
}

void wg_add_request(wg_requests *total, double times, const int64_t *addresses, int64_t lanes,
                    int64_t word) {
    total->requests += lanes > 0 ? times : 0;
    total->sectors += times * count_distinct(addresses, lanes, WG_MEMORY_SECTOR);
    total->used_bytes += times * count_distinct(addresses, lanes, word) * (double)word;
}

/* Warps are a whole number of sectors apart, so all but the last are alike. */
void wg_add_strided(wg_requests *total, double times, wg_strided_loads loads) {
    const int64_t whole_warps = loads.count / WARP;
    int64_t addresses[WARP];
    for (int64_t lane = 0; lane < WARP; lane++) {
        addresses[lane] = loads.start + lane * loads.step;
    }
    wg_add_request(total, times * (double)whole_warps, addresses, WARP, loads.word);
    wg_add_request(total, times, addresses, loads.count % WARP, loads.word);
}

void wg_add_contiguous(wg_requests *total, double times, int64_t bytes, int64_t word,
                       int64_t element) {
    const int64_t rest = bytes % word;
    wg_add_strided(total, times, (wg_strided_loads){0, word, word, bytes / word});
    wg_add_strided(total, times,
                   (wg_strided_loads){bytes - rest, element, element, rest / element});
}
