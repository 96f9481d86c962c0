#include "harness/base/grow.h"

#include <stdint.h>
#include <stdlib.h>

void *wg_grow(void *items, size_t *capacity, size_t needed, size_t item_size) {
    if (needed <= *capacity) {
        return items;
    }
    if (needed > SIZE_MAX / 2 / item_size) {
        return NULL;
    }
    size_t larger = needed > 2 * *capacity ? needed : 2 * *capacity;
    void *moved = realloc(items, larger * item_size);
    if (moved) {
        *capacity = larger;
    }
    return moved;
}
