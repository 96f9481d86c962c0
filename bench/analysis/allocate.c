#include "bench/analysis/allocate.h"

#include "warpgauge.h"

#include <stdio.h>
#include <stdlib.h>

void *wg_or_exit(void *allocated) {
    if (!allocated) {
        fputs("warpgauge: out of memory\n", stderr);
        exit(WG_EXIT_FAILED);
    }
    return allocated;
}

void *wg_new_array(size_t count, size_t item_size) {
    return wg_or_exit(calloc(count + 1, item_size));
}
