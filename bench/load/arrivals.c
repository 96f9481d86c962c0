#include "bench/load/arrivals.h"

#include "harness/base/hash.h"
#include "harness/options/units.h"
#include "harness/plan/columns.h"
#include "harness/table/localized_number.h"

#include <math.h>
#include <stdlib.h>

static const char *const TIMES[] = {"time_us,time_\u00B5s,timestamp_us,arrival_us,arrival_time_us",
                                    "time_ns,timestamp_ns,arrival_ns,arrival_time_ns",
                                    "time_ms,timestamp_ms,arrival_ms,arrival_time_ms",
                                    "time_s,timestamp_s,arrival_s,arrival_time_s", NULL};
static const double US_PER_UNIT[] = {1, 1e-3, 1e3, 1e6};

static const wg_axis ITEMS = {.name = "items", .min = 1, .max = WG_MAX_ITEMS};
static const wg_synonym SYNONYMS[] = {
    {"num_items,n_items,batch,batch_size", .axes = "items"},
    {"count,requests,num_requests,calls,occurrences,frequency",
     .only = "1"}, /* a row is one request */
};
static const wg_family REQUEST = {
    .axes = &ITEMS, .axis_count = 1, .synonyms = SYNONYMS, .synonym_count = WG_COUNT(SYNONYMS)};

typedef struct {
    size_t column;
    double us_per_unit;
    char decimal_mark;
} time_column;

static bool find_times(const wg_columns *columns, time_column *times, wg_reason *why) {
    const wg_table *table = columns->table;
    size_t found = 0;
    for (size_t unit = 0; TIMES[unit]; unit++) {
        if (columns->own[unit] != WG_NO_COLUMN) {
            *times = (time_column){.column = columns->own[unit], .us_per_unit = US_PER_UNIT[unit]};
            found++;
        }
    }
    if (found != 1) {
        return wg_table_refuse(table, WG_HEADER_ROW, why,
                               "%s column is named time_us, time_ns, time_ms or time_s",
                               found ? "more than one" : "no");
    }
    for (size_t row = 0; !times->decimal_mark && row < wg_table_rows(table); row++) {
        times->decimal_mark = wg_evident_decimal_mark(wg_table_cell(table, row, times->column));
    }
    if (!times->decimal_mark && wg_table_separator(table) == ',') {
        times->decimal_mark = '.';
    }
    return true;
}

static bool read_arrivals(const wg_columns *columns, const time_column *times,
                          wg_recording *recording, wg_reason *why) {
    const wg_table *table = columns->table;
    double first = 0, latest = 0;
    for (size_t row = 0; row < recording->count; row++) {
        double time = 0;
        int64_t items = 1;
        if (!wg_read_real(wg_table_cell(table, row, times->column), times->decimal_mark, &time,
                          why)) {
            return wg_refuse_cell(table, row, times->column, why->text, why);
        }
        if (!wg_read_axes(columns, row, true, &items, why)) {
            return false;
        }
        first = row == 0 ? time : first;
        const double due_us = (time - first) * times->us_per_unit;
        if (due_us < latest || due_us > 1e6 * WG_MAX_DURATION_S) {
            return wg_refuse_cell(table, row, times->column,
                                  due_us < latest ? "the time goes backwards; sort the rows by it"
                                                  : "the time is over a week after the first",
                                  why);
        }
        latest = due_us;
        recording->arrivals[row] = (wg_arrival){due_us, (int)items};
        recording->max_items = items > recording->max_items ? (int)items : recording->max_items;
    }
    return latest > 0 ||
           wg_table_refuse(table, WG_HEADER_ROW, why, "it needs arrivals at two times or more");
}

bool wg_read_recording(wg_text *text, wg_recording *recording, wg_notes *notes, wg_reason *why) {
    wg_columns columns = {.family = &REQUEST, .own_names = TIMES, .is_record = true};
    wg_table *table = wg_read_columns(text, 0, &columns, notes, why);
    const size_t count = table ? wg_table_rows(table) : 0;
    *recording = (wg_recording){calloc(count + 1, sizeof(wg_arrival)), count, .max_items = 1};
    time_column times = {0};
    const bool is_read =
        table && find_times(&columns, &times, why) &&
        (recording->arrivals || wg_refuse(why, "%s: out of memory", text->source)) &&
        read_arrivals(&columns, &times, recording, why);
    wg_table_free(table);
    if (!is_read) {
        free(recording->arrivals);
        *recording = (wg_recording){0};
    }
    return is_read;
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
