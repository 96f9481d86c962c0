#include "bench/analysis/batch_memory.h"

#include "harness/options/units.h"

#include <math.h>
#include <string.h>

static const double MIB = 1 << 20;

/* In training, `weight_bytes` has 16 for each weight, and a framework's gradient 4. */
static const double GRADIENT_SHARE = 0.25;

/* ---- Calibrations ---- */

/* Cuts off what follows the last ':' before the span's end, or all of it. */
static wg_span cut_last_field(wg_span *span) {
    const size_t end = span->length;
    while (span->length > 0 && span->start[span->length - 1] != ':') {
        span->length--;
    }
    return (wg_span){span->start + span->length, end - span->length};
}

static bool parse_calibration(wg_span text, wg_calibration *parsed, wg_reason *why) {
    char size[WG_TEXT_SIZE] = "";
    *parsed = (wg_calibration){text, .selector = text};
    const wg_span field = cut_last_field(&parsed->selector);
    wg_append(size, sizeof size, "%.*s", (int)field.length, field.start);
    if (parsed->selector.length == 0) {
        return wg_refuse(why, "expected a batch and a size, such as 32:9.5G or resnet50:32:9.5G");
    }
    parsed->selector.length--;
    return wg_parse_integer(cut_last_field(&parsed->selector), 1, INT32_MAX, &parsed->batch, why) &&
           wg_parse_memory(size, &parsed->bytes, why);
}

bool wg_parse_calibrations(const char *text, wg_memory_options *options, wg_reason *why) {
    for (wg_span rest = wg_span_of(text), item; wg_next_item(&rest, ',', &item);) {
        if (options->calibration_count == WG_MAX_CALIBRATIONS) {
            return wg_refuse(why, "at most %d calibrations go in one run", WG_MAX_CALIBRATIONS);
        }
        if (!parse_calibration(wg_trim(item), &options->calibrations[options->calibration_count++],
                               why)) {
            return false;
        }
    }
    return true;
}

static bool applies(const wg_calibration *calibration, const wg_table *rows, size_t row) {
    for (wg_span rest = calibration->selector, word; wg_next_word(&rest, ":", &word);) {
        if (!wg_row_matches(rows, row, word)) {
            return false;
        }
    }
    return true;
}

/* Gives the first two that apply to a row, and counts them all. */
static size_t find_calibrations(const wg_table *rows, size_t row, const wg_memory_options *options,
                                const wg_calibration *pair[2]) {
    size_t count = 0;
    for (size_t i = 0; i < options->calibration_count; i++) {
        if (applies(&options->calibrations[i], rows, row) && count++ < 2) {
            pair[count - 1] = &options->calibrations[i];
        }
    }
    return count;
}

static double slope_of(const wg_calibration *const pair[2]) {
    return (pair[1]->bytes - pair[0]->bytes) / (double)(pair[1]->batch - pair[0]->batch);
}

static bool find_owner(const wg_table *rows, const wg_calibration *calibration, size_t *owner,
                       wg_reason *why) {
    *owner = SIZE_MAX;
    for (size_t row = 0; row < wg_table_rows(rows); row++) {
        if (wg_is_follow_up_row(rows, row) || !applies(calibration, rows, row)) {
            continue;
        }
        *owner = *owner == SIZE_MAX ? row : *owner;
        const char *axis = wg_differing_axis(rows, *owner, row);
        if (axis) {
            return wg_refuse(why,
                             "a calibration belongs to one %s, and the run has %.40s and %.40s; "
                             "say which, as in %s=%.40s:%.*s",
                             axis, wg_table_text(rows, *owner, axis),
                             wg_table_text(rows, row, axis), axis,
                             wg_table_text(rows, *owner, axis), WG_QUOTE(calibration->text));
        }
    }
    return *owner != SIZE_MAX || wg_refuse(why, "the run has no such network, dtype or pass");
}

static bool check_calibration(const wg_table *rows, const wg_memory_options *options,
                              const wg_calibration *calibration, wg_reason *why) {
    const wg_calibration *pair[2];
    size_t owner = 0;
    if (!find_owner(rows, calibration, &owner, why)) {
        return false;
    }
    const size_t count = find_calibrations(rows, owner, options, pair);
    if (count > 2) {
        return wg_refuse(why, "a network takes one calibration or two, not %zu", count);
    }
    return count < 2 || (pair[0]->batch != pair[1]->batch && slope_of(pair) > 0) ||
           wg_refuse(why, "of a network's two calibrations, one must have both the larger batch "
                          "and the larger size");
}

bool wg_check_calibrations(const wg_table *rows, const wg_memory_options *options, wg_reason *why) {
    for (size_t i = 0; i < options->calibration_count; i++) {
        const wg_calibration *calibration = &options->calibrations[i];
        wg_reason cause;
        if (!check_calibration(rows, options, calibration, &cause)) {
            return wg_refuse(why, "--calibrate %.*s: %s", WG_QUOTE(calibration->text), cause.text);
        }
    }
    return true;
}

/* ---- Estimates ---- */

/* Returns false if it had to assume them. */
bool wg_is_users_step(const wg_table *rows, size_t row) {
    return strcmp(wg_table_text(rows, row, "data"), "user") == 0;
}

static bool read_bytes(const wg_table *rows, const wg_memory_options *options,
                       wg_batch_point *point) {
    const size_t row = point->row;
    const double least = wg_table_number(rows, row, "memory_bytes");
    double bytes = wg_table_number(rows, row, "framework_bytes");
    double gradients = wg_table_number(rows, row, "gradient_bytes");
    bool is_known = bytes > 0 || wg_is_users_step(rows, row);
    if (!is_known && options->recompute && options->recompute(rows, row, &bytes, &gradients)) {
        bytes = fmax(bytes, least);
        is_known = true;
    }
    if (!is_known) {
        bytes = WG_ASSUMED_MULTIPLE * least;
        gradients = GRADIENT_SHARE * wg_table_number(rows, row, "weight_bytes");
    }
    const bool is_on_host = strcmp(wg_table_text(rows, row, "origin"), "host") == 0;
    const bool trains = strcmp(wg_table_text(rows, row, "pass"), "train") == 0;
    point->bytes = bytes + (is_on_host ? 0 : WG_CONTEXT_MIB * MIB);
    point->accumulation_bytes = trains && point->items == point->batch ? fmax(gradients, 0) : 0;
    return is_known;
}

/* On the line through the two nearest points. One point cannot tell what is fixed from what grows,
 * so it gives the least that the memory can be. */
static double bytes_at(const wg_batch_series *series, int64_t batch) {
    const wg_batch_point *low = series->points;
    if (series->count == 1) {
        return low->bytes * fmin((double)batch / (double)low->batch, 1);
    }
    while (low + 2 < series->points + series->count && low[1].batch < batch) {
        low++;
    }
    const double slope = (low[1].bytes - low->bytes) / (double)(low[1].batch - low->batch);
    return fmax(low->bytes + slope * (double)(batch - low->batch), 0);
}

/* One measurement cannot tell whether its excess over our figure is fixed or grows with the batch,
 * so each batch is given the larger. */
static void calibrate_once(wg_batch_series *series, const wg_calibration *calibration) {
    const double excess = calibration->bytes - bytes_at(series, calibration->batch);
    for (wg_batch_point *point = series->points; point < series->points + series->count; point++) {
        point->bytes += fmax(excess, excess * (double)point->batch / (double)calibration->batch);
        point->bytes = point->batch == calibration->batch ? calibration->bytes : point->bytes;
    }
}

/* A fixed part cannot be negative, so below such a line a batch is given its share. */
static void calibrate_twice(wg_batch_series *series, const wg_calibration *const pair[2]) {
    const wg_calibration *low = pair[pair[1]->batch < pair[0]->batch];
    for (wg_batch_point *point = series->points; point < series->points + series->count; point++) {
        point->bytes = fmax(low->bytes + slope_of(pair) * (double)(point->batch - low->batch),
                            low->bytes * fmin((double)point->batch / (double)low->batch, 1));
    }
}

wg_memory_source wg_estimate_memory(const wg_table *rows, wg_batch_series *series,
                                    const wg_memory_options *options) {
    const wg_calibration *pair[2];
    bool is_known = true;
    for (size_t i = 0; i < series->count; i++) {
        is_known &= read_bytes(rows, options, &series->points[i]);
    }
    switch (find_calibrations(rows, series->row, options, pair)) {
    case 0:
        if (wg_is_users_step(rows, series->row)) {
            return WG_MEMORY_MEASURED;
        }
        return is_known ? WG_MEMORY_ESTIMATED : WG_MEMORY_ASSUMED;
    case 1:
        calibrate_once(series, pair[0]);
        return WG_MEMORY_CALIBRATED;
    default:
        calibrate_twice(series, pair);
        return WG_MEMORY_CALIBRATED;
    }
}
