#include "bench/load/arrivals.h"

#include "harness/base/hash.h"
#include "harness/options/units.h"

#include <math.h>
#include <stdlib.h>

static bool read_arrival(const wg_table *table, size_t row, wg_arrival *arrival, wg_reason *why) {
    const char *size = wg_table_text(table, row, "items");
    const double items = *size ? wg_table_number(table, row, "items") : 1;
    const double time_us = wg_table_number(table, row, "time_us");
    if (isnan(time_us)) {
        return wg_table_refuse(table, row, why, "time_us is '%.48s', not a number",
                               wg_table_text(table, row, "time_us"));
    }
    if (row > 0 && time_us < wg_table_number(table, row - 1, "time_us")) {
        return wg_table_refuse(table, row, why, "time_us goes backwards; sort the rows by it");
    }
    if (isnan(items) || items < 1 || items > WG_MOST_ITEMS || items != floor(items)) {
        return wg_table_refuse(table, row, why, "items is '%.48s', not a whole number from 1 to %d",
                               size, WG_MOST_ITEMS);
    }
    *arrival = (wg_arrival){time_us - wg_table_number(table, 0, "time_us"), (int)items};
    return arrival->due_us <= 1e6 * WG_LONGEST_S ||
           wg_table_refuse(table, row, why, "time_us is over a week after the first");
}

bool wg_read_recording(const wg_table *table, wg_recording *recording, wg_reason *why) {
    const size_t count = wg_table_rows(table);
    *recording = (wg_recording){calloc(count + 1, sizeof(wg_arrival)), count, .most_items = 1};
    if (!recording->arrivals) {
        return wg_refuse(why, "out of memory for %zu arrivals", count);
    }
    if (wg_table_find(table, "time_us") == WG_NO_COLUMN) {
        return wg_table_refuse(table, WG_HEADER_ROW, why, "no column is named time_us");
    }
    for (size_t row = 0; row < count; row++) {
        if (!read_arrival(table, row, &recording->arrivals[row], why)) {
            return false;
        }
        if (recording->arrivals[row].items > recording->most_items) {
            recording->most_items = recording->arrivals[row].items;
        }
    }
    return (count > 0 && recording->arrivals[count - 1].due_us > 0) ||
           wg_table_refuse(table, WG_HEADER_ROW, why, "it needs arrivals at two times or more");
}

/* Between 0 and 1, and neither. */
static double uniform(uint64_t seed, uint64_t index) {
    return ((double)(wg_hash(seed, index) >> 12) + 0.5) * 0x1p-52;
}

wg_arrival wg_next_arrival(wg_arrivals *source) {
    const uint64_t index = source->drawn++;
    if (source->recording) {
        return index < source->recording->count ? source->recording->arrivals[index]
                                                : (wg_arrival){HUGE_VAL, 1};
    }
    source->last_us -= log(uniform(source->seed, 2 * index)) * 1e6 / source->per_s;
    const bool is_extreme = uniform(source->seed, 2 * index + 1) < source->extreme_share;
    return (wg_arrival){source->last_us, is_extreme ? source->extreme_items : 1};
}
