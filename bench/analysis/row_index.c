#include "bench/analysis/row_index.h"

#include <stdlib.h>

static int by_key(const void *left, const void *right) {
    const wg_keyed_row *a = left, *b = right;
    return a->key != b->key ? (a->key > b->key) - (a->key < b->key)
                            : (a->row > b->row) - (a->row < b->row);
}

void wg_sort_index(wg_row_index *index) {
    qsort(index->items, index->count, sizeof *index->items, by_key);
}

size_t wg_look_up_row(const wg_row_index *index, uint64_t key) {
    size_t low = 0;
    for (size_t high = index->count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (index->items[middle].key < key) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low < index->count && index->items[low].key == key ? index->items[low].row : SIZE_MAX;
}

size_t wg_end_of_key(const wg_row_index *index, size_t first) {
    size_t end = first + 1;
    while (end < index->count && index->items[end].key == index->items[first].key) {
        end++;
    }
    return end;
}
