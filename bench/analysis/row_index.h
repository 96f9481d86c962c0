/* Finding rows by a hash of their cells: an array that is sorted once and then bisected. */
#ifndef WG_ROW_INDEX_H
#define WG_ROW_INDEX_H

#include <stddef.h>
#include <stdint.h>

typedef struct {
    uint64_t key;
    size_t row;
} wg_keyed_row;

/* The caller allocates and frees the items. */
typedef struct {
    wg_keyed_row *items;
    size_t count;
} wg_row_index;

/* By key, and equal keys by row. */
void wg_sort_index(wg_row_index *index);
/* The first row with this key, or SIZE_MAX. */
size_t wg_look_up_row(const wg_row_index *index, uint64_t key);
/* Where the items that share the key of item `first` end. */
size_t wg_end_of_key(const wg_row_index *index, size_t first);

#endif
