#include "harness/base/array.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

bool wg_reserve(void *items, size_t *capacity, size_t needed, size_t item_size) {
    if (needed <= *capacity) {
        return true;
    }
    if (needed > SIZE_MAX / 2 / item_size) {
        return false;
    }
    const size_t larger = needed > 2 * *capacity ? needed : 2 * *capacity;
    void *block = NULL;
    memcpy((void *)&block, items, sizeof block);
    block = realloc(block, larger * item_size);
    if (!block) {
        return false;
    }
    memcpy(items, (void *)&block, sizeof block);
    *capacity = larger;
    return true;
}
