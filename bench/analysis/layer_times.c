#include "bench/analysis/layer_times.h"

#include "harness/base/hash.h"
#include "harness/run/display.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { KINDS_NAMED = 5, MOST_KINDS = 32, SMALLEST_TILE = 8, LAYER_WIDTH = 24 };

/* Of a cliff's rise, for layers to be named. */
static const double LEAST_SHARE = 0.15;

static bool cells_agree(const wg_table *table, size_t a, size_t b, const char *column) {
    return strcmp(wg_table_text(table, a, column), wg_table_text(table, b, column)) == 0;
}

static double time_of(const wg_table *layers, size_t row) {
    return fmax(wg_table_number(layers, row, "time_us"), 0);
}

/* A pass's steps count up. */
static size_t end_of_pass(const wg_table *layers, size_t first) {
    size_t end = first + 1;
    while (end < wg_table_rows(layers) &&
           wg_table_number(layers, end, "step") > wg_table_number(layers, end - 1, "step")) {
        end++;
    }
    return end;
}

wg_steps wg_find_steps(const wg_table *layers, const wg_table *rows, const wg_batch_point *point) {
    for (size_t row = 0; layers && row < wg_table_rows(layers); row++) {
        if (wg_table_number(layers, row, "batch") == (double)point->batch &&
            wg_is_same_series(layers, row, rows, point->row, "")) {
            return (wg_steps){layers, row, end_of_pass(layers, row), point->batch};
        }
    }
    return (wg_steps){layers, .batch = point->batch};
}

/* ---- Culprits ---- */

static bool is_same_step(const wg_table *layers, size_t a, size_t b) {
    return cells_agree(layers, a, b, "layer") && cells_agree(layers, a, b, "op") &&
           cells_agree(layers, a, b, "phase");
}

/* The step at the same place if it is the same one, as it mostly is; SIZE_MAX if there is none. */
static size_t counterpart(const wg_steps *before, const wg_steps *after, size_t row) {
    const size_t level = before->first + row - after->first;
    if (level < before->end && is_same_step(after->layers, level, row)) {
        return level;
    }
    for (size_t earlier = before->first; earlier < before->end; earlier++) {
        if (is_same_step(after->layers, earlier, row)) {
            return earlier;
        }
    }
    return SIZE_MAX;
}

static bool is_alike(const wg_table *layers, size_t a, size_t b) {
    return cells_agree(layers, a, b, "shape") && cells_agree(layers, a, b, "op");
}

static wg_sweep_point point_of(const wg_steps *steps, size_t row, double time_us) {
    return (wg_sweep_point){.value = steps->batch,
                            .time_us = {time_us, time_us, time_us},
                            .work = (double)steps->batch,
                            .waves = wg_table_number(steps->layers, row, "waves"),
                            .config = wg_table_text(steps->layers, row, "config"),
                            .kernel = wg_table_text(steps->layers, row, "kernel"),
                            .note = ""};
}

wg_signature wg_sign_steps(const wg_steps *steps) {
    uint64_t hash = 0;
    for (size_t row = steps->first; row < steps->end; row++) {
        const wg_sweep_point step = point_of(steps, row, 0);
        hash = wg_hash(wg_hash_text(wg_hash_text(hash, step.config), step.kernel),
                       (uint64_t)wg_whole_waves(&step));
    }
    wg_signature signature;
    snprintf(signature.text, sizeof signature.text, "%" PRIx64, hash);
    return signature;
}

/* The "128x192" in a configuration's name; empty if it has none. */
static wg_span tile_of(const char *config) {
    for (const char *at = config; *at; at++) {
        char *end = NULL;
        if (isdigit((unsigned char)*at) && strtol(at, &end, 10) >= SMALLEST_TILE && *end == 'x' &&
            strtol(end + 1, &end, 10) >= SMALLEST_TILE) {
            return (wg_span){at, (size_t)(end - at)};
        }
    }
    return wg_span_of("");
}

/* The batch is no matrix's row length, so a kernel that changes after a multiple of 8 is a switch
 * like any other. */
static void explain(const wg_sweep_point pair[2], wg_culprit *culprit) {
    wg_cliffs found = {0};
    wg_cliff cliff = {pair, pair + 1, .cause = WG_CLIFF_UNEXPLAINED};
    if (pair[0].time_us.median > 0 && wg_find_cliffs(pair, 2, &found) && found.count > 0) {
        cliff = found.items[0];
    }
    free(found.items);
    culprit->cause = cliff.cause =
        cliff.cause == WG_CLIFF_ALIGNMENT ? WG_CLIFF_SWITCH : cliff.cause;
    wg_explain_cliff(&cliff, culprit->text);
    const wg_span tile = tile_of(pair[1].config);
    if (cliff.cause == WG_CLIFF_WAVE && tile.length > 0 &&
        strcmp(pair[0].config, pair[1].config) == 0) {
        snprintf(culprit->text, sizeof culprit->text,
                 "%" PRId64 " needs %" PRId64 " waves of %.*s tiles where %" PRId64
                 " needs %" PRId64,
                 pair[1].value, wg_whole_waves(pair + 1), WG_QUOTE(tile), pair[0].value,
                 wg_whole_waves(pair));
    }
}

/* Of the steps like the one in `row`. Their count is 0 unless that is the first of them. */
static wg_culprit weigh_group(const wg_steps *before, const wg_steps *after, size_t row) {
    const wg_table *layers = after->layers;
    wg_culprit group = {.row = row};
    double before_us = 0, after_us = 0;
    for (size_t other = after->first; other < after->end; other++) {
        if (!is_alike(layers, row, other)) {
            continue;
        }
        if (other < row) {
            return group;
        }
        const size_t earlier = counterpart(before, after, other);
        before_us += earlier == SIZE_MAX ? 0 : time_of(layers, earlier);
        after_us += time_of(layers, other);
        group.count++;
    }
    group.rise_us = after_us / (double)after->batch - before_us / (double)before->batch;
    const size_t earlier = counterpart(before, after, row);
    if (earlier == SIZE_MAX) {
        group.cause = WG_CLIFF_SWITCH;
        snprintf(group.text, sizeof group.text, "batch %" PRId64 " has no such step",
                 before->batch);
    } else {
        const wg_sweep_point pair[] = {point_of(before, earlier, before_us),
                                       point_of(after, row, after_us)};
        explain(pair, &group);
    }
    return group;
}

size_t wg_find_culprits(const wg_steps *before, const wg_steps *after, double rise_us,
                        wg_culprit culprits[WG_MOST_CULPRITS]) {
    size_t count = 0;
    for (size_t row = after->first; row < after->end && before->first < before->end; row++) {
        const wg_culprit group = weigh_group(before, after, row);
        size_t at = count;
        while (at > 0 && culprits[at - 1].rise_us < group.rise_us) {
            at--;
        }
        if (group.count > 0 && group.rise_us >= LEAST_SHARE * rise_us && at < WG_MOST_CULPRITS) {
            count += count < WG_MOST_CULPRITS;
            memmove(culprits + at + 1, culprits + at, (count - 1 - at) * sizeof *culprits);
            culprits[at] = group;
        }
    }
    return count;
}

/* ---- Shares ---- */

typedef struct {
    const char *op;
    double time_us;
} kind;

static int slower_first(const void *left, const void *right) {
    const double a = ((const kind *)left)->time_us, b = ((const kind *)right)->time_us;
    return (a < b) - (a > b);
}

const char *wg_tell_shares(const wg_steps *steps, char text[WG_TEXT_SIZE]) {
    kind kinds[MOST_KINDS];
    size_t count = 0;
    double total_us = 0;
    for (size_t row = steps->first; row < steps->end; row++) {
        const char *op = wg_table_text(steps->layers, row, "op");
        size_t at = 0;
        while (at < count && strcmp(kinds[at].op, op) != 0) {
            at++;
        }
        if (at == count && count < MOST_KINDS) {
            kinds[count++] = (kind){op, 0};
        }
        if (at < count) {
            kinds[at].time_us += time_of(steps->layers, row);
        }
        total_us += time_of(steps->layers, row);
    }
    qsort(kinds, count, sizeof *kinds, slower_first);
    text[0] = '\0';
    for (size_t i = 0; i < count && i < KINDS_NAMED && total_us > 0; i++) {
        wg_append(text, WG_TEXT_SIZE, "%s%.24s %.0f%%", i > 0 ? ", " : "", kinds[i].op,
                  100 * kinds[i].time_us / total_us);
    }
    return text;
}

/* ---- The table ---- */

static void print_step(FILE *stream, const wg_table *layers, size_t row) {
    static const struct {
        const char *column;
        int width;
    } texts[] = {{"layer", LAYER_WIDTH}, {"phase", 9}, {"op", 14}, {"type", 4}};
    static const char *const numbers[] = {"time_us", "share_pct", "floor_us"};
    const bool is_header = row == WG_HEADER_ROW;
    for (size_t i = 0; i < WG_COUNT(texts); i++) {
        fputs("  ", stream);
        wg_display_text(stream,
                        is_header ? texts[i].column : wg_table_text(layers, row, texts[i].column),
                        texts[i].width);
    }
    for (size_t i = 0; i < WG_COUNT(numbers); i++) {
        const double value = is_header ? (double)NAN : wg_table_number(layers, row, numbers[i]);
        if (isnan(value)) {
            fprintf(stream, " %10s", is_header ? numbers[i] : "-");
        } else {
            fprintf(stream, " %10.2f", value);
        }
    }
    fputs("  ", stream);
    wg_display_text(stream, is_header ? "config" : wg_table_text(layers, row, "config"), 0);
    fputc('\n', stream);
}

void wg_print_layer_times(FILE *stream, const wg_table *layers) {
    for (size_t row = 0; row < wg_table_rows(layers);) {
        char name[WG_TEXT_SIZE];
        wg_name_series(layers, row, name);
        wg_append(name, sizeof name, ", batch %s, %s", wg_table_text(layers, row, "batch"),
                  wg_table_text(layers, row, "variant"));
        fputs("\nlayers of ", stream);
        wg_display_text(stream, name, 0);
        fputc('\n', stream);
        print_step(stream, layers, WG_HEADER_ROW);
        for (const size_t end = end_of_pass(layers, row); row < end; row++) {
            print_step(stream, layers, row);
        }
    }
}
