/* The host's monotonic clock. */
#ifndef WG_CLOCK_H
#define WG_CLOCK_H

#include <time.h>

static inline double wg_now_us(void) {
    struct timespec now;
    (void)clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

static inline double wg_now_s(void) {
    return wg_now_us() / 1e6;
}

#endif
