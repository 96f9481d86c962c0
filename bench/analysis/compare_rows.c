#include "bench/analysis/compare_rows.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

int wg_order_but_mode(const wg_record *a, const wg_record *b) {
    int order = strcmp(a->family, b->family);
    order = order ? order : strcmp(a->variant, b->variant);
    order = order ? order : strcmp(a->cache, b->cache);
    order = order ? order : strcmp(a->data, b->data);
    return order ? order : wg_order_naturally(a->axes, b->axes);
}

int wg_order_keys(const wg_record *a, const wg_record *b) {
    int order = wg_order_but_mode(a, b);
    return order ? order : strcmp(a->mode, b->mode);
}

/* Within a key, the rows that are not ok come first, and then the others by time. */
static int by_key_then_time(const void *first, const void *second) {
    const wg_record *a = first;
    const wg_record *b = second;
    int order = wg_order_keys(a, b);
    order = order ? order : a->is_ok - b->is_ok;
    return order ? order : (a->time_us > b->time_us) - (a->time_us < b->time_us);
}

/* Keeps the first row's texts, and frees the others'. */
static wg_record merge(const wg_record *repeats, size_t count) {
    wg_record merged = repeats[0];
    for (size_t i = 1; i < count; i++) {
        if (merged.is_ok) {
            merged.low_us = fmin(merged.low_us, repeats[i].low_us);
            merged.high_us = fmax(merged.high_us, repeats[i].high_us);
            merged.spread_pct = fmax(merged.spread_pct, repeats[i].spread_pct);
        }
    }
    if (merged.is_ok && !isnan(merged.low_us + merged.high_us)) {
        merged.low_us = fmin(merged.low_us, repeats[0].time_us);
        merged.high_us = fmax(merged.high_us, repeats[count - 1].time_us);
    }
    if (merged.is_ok) {
        merged.time_us = repeats[(count - 1) / 2].time_us / 2 + repeats[count / 2].time_us / 2;
    }
    return merged;
}

void wg_settle_timings(wg_keyed_rows *rows) {
    if (rows->count == 0) {
        return;
    }
    qsort(rows->items, rows->count, sizeof *rows->items, by_key_then_time);
    size_t kept = 0;
    for (size_t first = 0, end = 1; first < rows->count; first = end++) {
        while (end < rows->count && wg_order_keys(&rows->items[first], &rows->items[end]) == 0) {
            end++;
        }
        rows->items[kept++] = merge(&rows->items[first], end - first);
    }
    rows->count = kept;
}
