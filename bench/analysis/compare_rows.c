#include "bench/analysis/compare_rows.h"

#include "harness/base/grow.h"
#include "harness/base/words.h"
#include "harness/results/row_key.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const char *const needed_columns[] = {"family", "variant", "status", "time_us"};
static const char *const statuses[] = {"ok", "wrong", "skipped", "failed", NULL};

static bool has_either(const wg_table *table, const char *column, const char *other) {
    return wg_table_find(table, column) != WG_NO_COLUMN ||
           wg_table_find(table, other) != WG_NO_COLUMN;
}

/* One lost column must not hide a family's table, and a network's layers have times too. */
bool wg_holds_timings(const wg_table *table) {
    return has_either(table, "variant", "time_us") && has_either(table, "family", "status");
}

static const char *text_or(const wg_table *table, size_t row, const char *column,
                           const char *otherwise) {
    const char *text = wg_table_text(table, row, column);
    return *text ? text : otherwise;
}

/* An empty cell is NaN. */
static bool read_figure(const wg_table *table, size_t row, const char *column, double *figure,
                        wg_reason *why) {
    const char *text = wg_table_text(table, row, column);
    *figure = wg_table_number(table, row, column);
    return !*text || *figure >= 0 ||
           wg_table_refuse(table, row, why, "%s is '%.48s', not a number of 0 or more", column,
                           text);
}

static bool read_times(const wg_table *table, size_t row, wg_keyed_row *out, wg_reason *why) {
    if (!read_figure(table, row, "time_us", &out->time_us, why) ||
        !read_figure(table, row, "time_lo_us", &out->low_us, why) ||
        !read_figure(table, row, "time_hi_us", &out->high_us, why) ||
        !read_figure(table, row, "spread_pct", &out->spread_pct, why)) {
        return false;
    }
    if (isnan(out->time_us) || out->time_us == 0) {
        return wg_table_refuse(table, row, why, "an ok row needs a time_us above 0");
    }
    bool is_outside = out->low_us > out->time_us || out->high_us < out->time_us;
    return !is_outside ||
           wg_table_refuse(table, row, why, "time_us is not between time_lo_us and time_hi_us");
}

static bool read_row(const wg_table *table, size_t row, wg_keyed_row *out, wg_reason *why) {
    *out = (wg_keyed_row){.family = wg_table_text(table, row, "family"),
                          .variant = wg_table_text(table, row, "variant"),
                          .cache = text_or(table, row, "cache", WG_USUAL_CACHE),
                          .data = text_or(table, row, "data", WG_USUAL_DATA),
                          .mode = text_or(table, row, "mode", WG_USUAL_MODE),
                          .name = wg_table_text(table, row, "name"),
                          .status = wg_table_text(table, row, "status"),
                          .note = wg_table_text(table, row, "note"),
                          .config = wg_table_text(table, row, "config")};
    out->time_us = out->low_us = out->high_us = out->spread_pct = (double)NAN;
    size_t status = 0;
    wg_reason cause;
    if (!wg_choose(statuses, wg_span_of(out->status), &status, &cause)) {
        return wg_table_refuse(table, row, why, "status %s", cause.text);
    }
    out->is_ok = status == 0;
    out->is_vendors = strcmp(wg_table_text(table, row, "origin"), "vendor") == 0;
    char axes[WG_AXES_TEXT_SIZE];
    if ((out->is_ok && !read_times(table, row, out, why)) ||
        !wg_spell_axes(table, row, axes, why)) {
        return false;
    }
    out->axes = strdup(axes);
    out->name = *out->name ? out->name : out->axes;
    return out->axes || wg_refuse(why, "out of memory");
}

bool wg_add_timings(wg_keyed_rows *rows, const wg_table *table, wg_reason *why) {
    for (size_t i = 0; i < WG_COUNT(needed_columns); i++) {
        if (wg_table_find(table, needed_columns[i]) == WG_NO_COLUMN) {
            return wg_table_refuse(table, WG_HEADER_ROW, why, "no column is named %s",
                                   needed_columns[i]);
        }
    }
    for (size_t row = 0; row < wg_table_rows(table); row++) {
        wg_keyed_row *items = wg_grow(rows->items, &rows->capacity, rows->count + 1, sizeof *items);
        if (!items) {
            return wg_refuse(why, "out of memory");
        }
        rows->items = items;
        if (!read_row(table, row, &items[rows->count], why)) {
            return false;
        }
        rows->count++;
    }
    return true;
}

void wg_timings_free(wg_keyed_rows *rows) {
    for (size_t i = 0; i < rows->count; i++) {
        free(rows->items[i].axes);
    }
    free(rows->items);
    *rows = (wg_keyed_rows){0};
}

int wg_order_naturally(const char *a, const char *b) {
    static const char digits[] = "0123456789";
    for (; *a && *a == *b; a++) {
        b++;
    }
    size_t a_digits = strspn(a, digits);
    size_t b_digits = strspn(b, digits);
    if (a_digits != b_digits) {
        return a_digits < b_digits ? -1 : 1;
    }
    return strcmp(a, b);
}

int wg_order_but_mode(const wg_keyed_row *a, const wg_keyed_row *b) {
    int order = strcmp(a->family, b->family);
    order = order ? order : strcmp(a->variant, b->variant);
    order = order ? order : strcmp(a->cache, b->cache);
    order = order ? order : strcmp(a->data, b->data);
    return order ? order : wg_order_naturally(a->axes, b->axes);
}

int wg_order_keys(const wg_keyed_row *a, const wg_keyed_row *b) {
    int order = wg_order_but_mode(a, b);
    return order ? order : strcmp(a->mode, b->mode);
}

/* Within a key, the rows that are not ok come first, and then the others by time. */
static int by_key_then_time(const void *first, const void *second) {
    const wg_keyed_row *a = first;
    const wg_keyed_row *b = second;
    int order = wg_order_keys(a, b);
    order = order ? order : a->is_ok - b->is_ok;
    return order ? order : (a->time_us > b->time_us) - (a->time_us < b->time_us);
}

/* Keeps the first row's texts, and frees the others'. */
static wg_keyed_row merge(const wg_keyed_row *repeats, size_t count) {
    wg_keyed_row merged = repeats[0];
    for (size_t i = 1; i < count; i++) {
        free(repeats[i].axes);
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
