#include "bench/analysis/batches.h"

#include "harness/base/grow.h"
#include "harness/base/words.h"
#include "harness/cliffs/cliffs.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const double KNEE_SHARE = 0.9;
static const double TIE = 0.005;
static const double RULE_MEMORY_SHARE = 0.9;

/* What tells series apart, with what a missing cell means. */
static const struct {
    const char *column, *usual;
    bool is_always_named;
} KEY[] = {{"model", "resnet50", true}, {"dtype", "fp16", true},   {"pass", "infer", true},
           {"size", "0", false},        {"seq", "0", false},       {"classes", "0", false},
           {"eager", "0", false},       {"recompute", "0", false}, {"pad", "0", false},
           {"accumulate", "1", false},  {"cache", "cold", false},  {"mode", "burst", false},
           {"data", "random", false},   {"variant", NULL, false}};

/* ---- Series ---- */

static const char *key_cell(const wg_table *table, size_t row, size_t key) {
    const char *cell = wg_table_text(table, row, KEY[key].column);
    return *cell || !KEY[key].usual ? cell : KEY[key].usual;
}

bool wg_is_same_series(const wg_table *one, size_t row, const wg_table *other, size_t other_row,
                       const char *except) {
    for (size_t key = 0; key < WG_COUNT(KEY); key++) {
        bool counts = strcmp(key_cell(one, row, key), key_cell(other, other_row, key)) != 0;
        wg_span rest = wg_span_of(except);
        for (wg_span word; counts && wg_next_word(&rest, " ", &word);) {
            counts = !wg_span_is(word, KEY[key].column);
        }
        if (counts) {
            return false;
        }
    }
    return true;
}

const char *wg_name_series(const wg_table *table, size_t row, char text[WG_TEXT_SIZE]) {
    text[0] = '\0';
    for (size_t key = 0; key < WG_COUNT(KEY); key++) {
        const char *cell = key_cell(table, row, key);
        if (KEY[key].is_always_named) {
            wg_append(text, WG_TEXT_SIZE, "%s%.96s", key > 0 ? ", " : "", cell);
        } else if (KEY[key].usual && strcmp(cell, KEY[key].usual) != 0) {
            wg_append(text, WG_TEXT_SIZE, ", %s %s", KEY[key].column, cell);
        }
    }
    return text;
}

const wg_batch_point *wg_find_batch(const wg_series *series, int64_t batch) {
    for (size_t i = 0; i < series->count; i++) {
        if (series->points[i].batch == batch) {
            return &series->points[i];
        }
    }
    return NULL;
}

static bool read_point(const wg_table *rows, size_t row, wg_batch_point *point) {
    const double batch = wg_table_number(rows, row, "batch");
    const double time_us = wg_table_number(rows, row, "time_us");
    if (strcmp(wg_table_text(rows, row, "status"), "ok") != 0 || !(time_us > 0) ||
        !(batch >= 1 && batch <= INT32_MAX)) {
        return false;
    }
    const double rounds = fmax(wg_table_number(rows, row, "accumulate"), 1);
    *point = (wg_batch_point){.batch = (int64_t)batch,
                              .time_us = {time_us, wg_table_number(rows, row, "time_lo_us"),
                                          wg_table_number(rows, row, "time_hi_us")},
                              .items_per_s = 1e6 * batch * rounds / time_us,
                              .memory_bytes = wg_table_number(rows, row, "memory_bytes"),
                              .optimiser_us = wg_table_number(rows, row, "optimiser_us"),
                              .row = row};
    return true;
}

/* Of two rows for one batch, the first counts. */
static bool insert(wg_series *series, const wg_batch_point *point) {
    if (wg_find_batch(series, point->batch)) {
        return true;
    }
    wg_batch_point *points = realloc(series->points, (series->count + 1) * sizeof *points);
    if (!points) {
        return false;
    }
    size_t at = series->count++;
    for (; at > 0 && points[at - 1].batch > point->batch; at--) {
        points[at] = points[at - 1];
    }
    points[at] = *point;
    series->points = points;
    return true;
}

static wg_series *series_of(const wg_table *rows, size_t row, wg_series_list *list,
                            size_t *capacity) {
    for (size_t i = 0; i < list->count; i++) {
        if (wg_is_same_series(rows, row, rows, list->items[i].row, "")) {
            return &list->items[i];
        }
    }
    wg_series *items = wg_grow(list->items, capacity, list->count + 1, sizeof *items);
    if (!items) {
        return NULL;
    }
    list->items = items;
    items[list->count] =
        (wg_series){row, .device_bytes = wg_table_number(rows, row, "device_bytes")};
    return &items[list->count++];
}

bool wg_find_series(const wg_table *rows, wg_series_list *list) {
    size_t capacity = 0;
    *list = (wg_series_list){0};
    for (size_t row = 0; row < wg_table_rows(rows); row++) {
        wg_batch_point point;
        if (!read_point(rows, row, &point)) {
            continue;
        }
        wg_series *series = series_of(rows, row, list, &capacity);
        if (!series || !insert(series, &point)) {
            wg_series_free(list);
            return false;
        }
    }
    return true;
}

void wg_series_free(wg_series_list *list) {
    for (size_t i = 0; i < list->count; i++) {
        free(list->items[i].points);
    }
    free(list->items);
    *list = (wg_series_list){0};
}

static bool is_of(const wg_table *rows, const wg_series *series, const char *variant) {
    return strcmp(wg_table_text(rows, series->row, "variant"), variant) == 0;
}

bool wg_is_advised(const wg_table *rows, const wg_series_list *list, const wg_series *series,
                   const char *variant) {
    if (variant || is_of(rows, series, "vendor")) {
        return is_of(rows, series, variant ? variant : "vendor");
    }
    for (const wg_series *other = list->items; other < list->items + list->count; other++) {
        if (is_of(rows, other, "vendor") && (other->count > 1 || series->count == 1) &&
            wg_is_same_series(rows, series->row, rows, other->row, "variant")) {
            return false;
        }
    }
    return true;
}

/* ---- Memory ---- */

/* On the line through the two nearest points. One point cannot tell what is fixed from what grows,
 * so it gives the least that the memory can be. */
static double our_bytes_at(const wg_series *series, int64_t batch) {
    const wg_batch_point *low = series->points;
    if (series->count == 1) {
        return low->memory_bytes * fmin((double)batch / (double)low->batch, 1);
    }
    while (low + 2 < series->points + series->count && low[1].batch < batch) {
        low++;
    }
    const double slope =
        (low[1].memory_bytes - low->memory_bytes) / (double)(low[1].batch - low->batch);
    return fmax(low->memory_bytes + slope * (double)(batch - low->batch), 1);
}

/* One measurement cannot tell whether the excess is fixed or grows, so the worse case is taken. */
double wg_calibrated_bytes(const wg_series *series, const wg_limits *limits,
                           const wg_batch_point *point) {
    if (limits->calibration_batch == 0) {
        return point->memory_bytes;
    }
    const double ours = our_bytes_at(series, limits->calibration_batch);
    return fmax(point->memory_bytes * limits->calibration_bytes / ours,
                point->memory_bytes + limits->calibration_bytes - ours);
}

/* A row that does not know its memory fails a limit that the user has set. */
static bool fits_memory(const wg_series *series, const wg_limits *limits,
                        const wg_batch_point *point, double share) {
    const double bytes = wg_calibrated_bytes(series, limits, point);
    return limits->max_memory_bytes > 0 ? bytes <= share * limits->max_memory_bytes
                                        : !(bytes > share * series->device_bytes);
}

static bool fits(const wg_series *series, const wg_limits *limits, const wg_batch_point *point,
                 double memory_share) {
    return fits_memory(series, limits, point, memory_share) &&
           (limits->max_latency_us == 0 || point->time_us.median <= limits->max_latency_us) &&
           (limits->max_batch == 0 || point->batch <= limits->max_batch);
}

/* ---- Choices ---- */

/* The least batch that fits, is not `barred`, and has this share of the best such rate. */
static const wg_batch_point *least_with(const wg_series *series, const wg_limits *limits,
                                        const wg_batch_point *barred, double share) {
    const wg_batch_point *const end = series->points + series->count;
    const wg_batch_point *least = NULL;
    double best = 0;
    for (const wg_batch_point *point = series->points; point < end; point++) {
        if (point != barred && (!limits || fits(series, limits, point, 1))) {
            best = fmax(best, point->items_per_s);
        }
    }
    for (const wg_batch_point *point = series->points; point < end && !least; point++) {
        if (point != barred && (!limits || fits(series, limits, point, 1)) &&
            point->items_per_s >= share * best) {
            least = point;
        }
    }
    return least;
}

const wg_batch_point *wg_find_knee(const wg_series *series) {
    return least_with(series, NULL, NULL, KNEE_SHARE);
}

const wg_batch_point *wg_best_batch(const wg_series *series, const wg_limits *limits) {
    return least_with(series, limits, NULL, 1 - TIE);
}

const wg_batch_point *wg_runner_up(const wg_series *series, const wg_limits *limits) {
    return least_with(series, limits, wg_best_batch(series, limits), 1);
}

/* Below 8 the rule has nothing to round to, and keeps the batch. */
const wg_batch_point *wg_round_down(const wg_series *series, const wg_limits *limits) {
    int64_t largest = 0;
    for (size_t i = 0; i < series->count; i++) {
        if (fits(series, limits, &series->points[i], RULE_MEMORY_SHARE)) {
            largest = series->points[i].batch;
        }
    }
    return wg_find_batch(series,
                         largest < WG_ROUND_SIZE ? largest : largest - largest % WG_ROUND_SIZE);
}

double wg_split_us(const wg_batch_point *point, int64_t global_batch) {
    const double update_us = fmin(fmax(point->optimiser_us, 0), point->time_us.median);
    return (double)global_batch / (double)point->batch * (point->time_us.median - update_us) +
           update_us;
}

const wg_batch_point *wg_best_split(const wg_series *series, const wg_limits *limits) {
    const int64_t global = limits->global_batch;
    const wg_batch_point *best = NULL;
    for (const wg_batch_point *point = series->points; point < series->points + series->count;
         point++) {
        /* A row that accumulates already has more items than its batch. */
        const bool is_single =
            point->items_per_s * point->time_us.median < 1.5e6 * (double)point->batch;
        if (global > 0 && global % point->batch == 0 && is_single &&
            fits_memory(series, limits, point, 1) &&
            (!best || wg_split_us(point, global) < wg_split_us(best, global))) {
            best = point;
        }
    }
    return best;
}
