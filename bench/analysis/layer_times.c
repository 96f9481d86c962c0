#include "bench/analysis/layer_times.h"

#include "harness/base/hash.h"
#include "harness/table/printer.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { OPS_NAMED = 5, MAX_OPS = 32, SMALLEST_TILE = 8 };

/* Of a cliff's rise, for layers to be named. */
static const double MIN_SHARE = 0.15;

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

static uint64_t pass_key(const wg_table *table, size_t row) {
    return wg_hash_text(wg_series_key(table, row, ""), wg_table_text(table, row, "batch"));
}

bool wg_find_passes(const wg_table *layers, wg_pass_list *passes) {
    const size_t rows = layers ? wg_table_rows(layers) : 0;
    *passes = (wg_pass_list){layers, {calloc(rows + 1, sizeof *passes->index.items), 0}};
    if (!passes->index.items) {
        return false;
    }
    for (size_t row = 0; row < rows; row = end_of_pass(layers, row)) {
        passes->index.items[passes->index.count++] = (wg_keyed_row){pass_key(layers, row), row};
    }
    wg_sort_index(&passes->index);
    return true;
}

void wg_pass_list_free(wg_pass_list *passes) {
    free(passes->index.items);
    *passes = (wg_pass_list){0};
}

wg_steps wg_find_steps(const wg_pass_list *passes, const wg_table *rows,
                       const wg_batch_point *point) {
    const wg_table *layers = passes->layers;
    const size_t first = wg_look_up_row(&passes->index, pass_key(rows, point->row));
    return first == SIZE_MAX ? (wg_steps){layers, .batch = point->batch}
                             : (wg_steps){layers, first, end_of_pass(layers, first), point->batch};
}

/* ---- Contributors to a cliff ---- */

/* The same for a step and its counterpart at another batch. */
static uint64_t step_key(const wg_table *layers, size_t row) {
    const uint64_t hash = wg_hash_text(0, wg_table_text(layers, row, "layer"));
    return wg_hash_text(wg_hash_text(hash, wg_table_text(layers, row, "op")),
                        wg_table_text(layers, row, "phase"));
}

/* The same for steps that run the same case. */
static uint64_t shape_key(const wg_table *layers, size_t row) {
    return wg_hash_text(wg_hash_text(0, wg_table_text(layers, row, "shape")),
                        wg_table_text(layers, row, "op"));
}

/* Empty if memory ran out. */
static wg_row_index index_steps(const wg_steps *steps, uint64_t (*key)(const wg_table *, size_t)) {
    wg_row_index index = {calloc(steps->end - steps->first + 1, sizeof *index.items), 0};
    if (index.items) {
        for (size_t row = steps->first; row < steps->end; row++) {
            index.items[index.count++] = (wg_keyed_row){key(steps->layers, row), row};
        }
        wg_sort_index(&index);
    }
    return index;
}

/* The passes on either side of a cliff. */
typedef struct {
    const wg_steps *before, *after;
    wg_row_index earlier; /* the steps before it, by step_key */
} pass_pair;

/* The step at the same place if it is the same one, as it mostly is; SIZE_MAX if there is none. */
static size_t counterpart(const pass_pair *passes, size_t row) {
    const wg_table *layers = passes->after->layers;
    const size_t level = passes->before->first + row - passes->after->first;
    const uint64_t key = step_key(layers, row);
    return level < passes->before->end && step_key(layers, level) == key
               ? level
               : wg_look_up_row(&passes->earlier, key);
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
static void explain(const wg_sweep_point pair[2], wg_cliff_contributor *contributor) {
    wg_cliffs found = {0};
    wg_cliff cliff = {pair, pair + 1, .cause = WG_CLIFF_UNEXPLAINED};
    if (pair[0].time_us.median > 0 && wg_find_cliffs(pair, 2, &found) && found.count > 0) {
        cliff = found.items[0];
    }
    free(found.items);
    contributor->cause = cliff.cause =
        cliff.cause == WG_CLIFF_ALIGNMENT ? WG_CLIFF_SWITCH : cliff.cause;
    wg_explain_cliff(&cliff, contributor->text);
    const wg_span tile = tile_of(pair[1].config);
    if (cliff.cause == WG_CLIFF_WAVE && tile.length > 0 &&
        strcmp(pair[0].config, pair[1].config) == 0) {
        snprintf(contributor->text, sizeof contributor->text,
                 "%" PRId64 " needs %" PRId64 " waves of %.*s tiles where %" PRId64
                 " needs %" PRId64,
                 pair[1].value, wg_whole_waves(pair + 1), WG_QUOTE(tile), pair[0].value,
                 wg_whole_waves(pair));
    }
}

/* Of `count` steps of one shape. */
static wg_cliff_contributor sum_group(const pass_pair *passes, const wg_keyed_row *members,
                                      size_t count) {
    const wg_steps *before = passes->before, *after = passes->after;
    wg_cliff_contributor group = {.row = members->row, .count = count};
    double before_us = 0, after_us = 0;
    for (const wg_keyed_row *member = members; member < members + count; member++) {
        const size_t earlier = counterpart(passes, member->row);
        before_us += earlier == SIZE_MAX ? 0 : time_of(after->layers, earlier);
        after_us += time_of(after->layers, member->row);
    }
    group.rise_us = after_us / (double)after->batch - before_us / (double)before->batch;
    const size_t earlier = counterpart(passes, group.row);
    if (earlier == SIZE_MAX) {
        group.cause = WG_CLIFF_SWITCH;
        snprintf(group.text, sizeof group.text, "batch %" PRId64 " has no such step",
                 before->batch);
    } else {
        const wg_sweep_point pair[] = {point_of(before, earlier, before_us),
                                       point_of(after, group.row, after_us)};
        explain(pair, &group);
    }
    return group;
}

size_t wg_find_contributors(const wg_steps *before, const wg_steps *after, double rise_us,
                            wg_cliff_contributor contributors[WG_MAX_CONTRIBUTORS]) {
    const pass_pair passes = {before, after, index_steps(before, step_key)};
    const wg_row_index shapes = index_steps(after, shape_key);
    size_t count = 0;
    for (size_t first = 0, end = 0; first < shapes.count && passes.earlier.count > 0; first = end) {
        end = wg_end_of_key(&shapes, first);
        const wg_cliff_contributor group = sum_group(&passes, shapes.items + first, end - first);
        size_t at = count;
        while (at > 0 && contributors[at - 1].rise_us < group.rise_us) {
            at--;
        }
        if (group.rise_us >= MIN_SHARE * rise_us && at < WG_MAX_CONTRIBUTORS) {
            count += count < WG_MAX_CONTRIBUTORS;
            memmove(contributors + at + 1, contributors + at,
                    (count - 1 - at) * sizeof *contributors);
            contributors[at] = group;
        }
    }
    free(passes.earlier.items);
    free(shapes.items);
    return count;
}

/* ---- Shares ---- */

typedef struct {
    const char *op;
    double time_us;
} op_time;

static int slower_first(const void *left, const void *right) {
    const double a = ((const op_time *)left)->time_us, b = ((const op_time *)right)->time_us;
    return (a < b) - (a > b);
}

const char *wg_format_shares(const wg_steps *steps, char text[WG_TEXT_SIZE]) {
    op_time ops[MAX_OPS];
    size_t count = 0;
    double total_us = 0;
    for (size_t row = steps->first; row < steps->end; row++) {
        const char *op = wg_table_text(steps->layers, row, "op");
        size_t at = 0;
        while (at < count && strcmp(ops[at].op, op) != 0) {
            at++;
        }
        if (at == count && count < MAX_OPS) {
            ops[count++] = (op_time){op, 0};
        }
        if (at < count) {
            ops[at].time_us += time_of(steps->layers, row);
        }
        total_us += time_of(steps->layers, row);
    }
    qsort(ops, count, sizeof *ops, slower_first);
    text[0] = '\0';
    for (size_t i = 0; i < count && i < OPS_NAMED && total_us > 0; i++) {
        wg_append(text, WG_TEXT_SIZE, "%s%.24s %.0f%%", i > 0 ? ", " : "", ops[i].op,
                  100 * ops[i].time_us / total_us);
    }
    return text;
}

/* ---- The table ---- */

static void print_steps(FILE *stream, const wg_table *layers, size_t first, size_t end) {
    static const struct {
        const char *column;
        wg_alignment alignment; /* numbers are on the right */
    } COLUMNS[] = {{"layer", WG_LEFT},     {"phase", WG_LEFT},    {"op", WG_LEFT},
                   {"type", WG_LEFT},      {"time_us", WG_RIGHT}, {"share_pct", WG_RIGHT},
                   {"floor_us", WG_RIGHT}, {"config", WG_LEFT}};
    wg_printer table = {.stream = stream, .indent = 2};
    for (size_t i = 0; i < WG_COUNT(COLUMNS); i++) {
        wg_printer_column(&table, COLUMNS[i].column, COLUMNS[i].alignment, 0);
    }
    for (size_t row = first; row < end; row++) {
        for (size_t i = 0; i < WG_COUNT(COLUMNS); i++) {
            if (COLUMNS[i].alignment == WG_RIGHT) {
                wg_printer_figure(&table, 2, wg_table_number(layers, row, COLUMNS[i].column));
            } else {
                wg_printer_text(&table, wg_table_text(layers, row, COLUMNS[i].column));
            }
        }
    }
    wg_printer_end(&table);
}

void wg_print_layer_times(FILE *stream, const wg_table *layers) {
    for (size_t row = 0; row < wg_table_rows(layers); row = end_of_pass(layers, row)) {
        char name[WG_TEXT_SIZE];
        wg_name_series(layers, row, name);
        wg_append(name, sizeof name, ", batch %s, %s", wg_table_text(layers, row, "batch"),
                  wg_table_text(layers, row, "variant"));
        fputs("\nlayers of ", stream);
        wg_write_text(stream, WG_FOR_TERMINAL, name);
        fputc('\n', stream);
        print_steps(stream, layers, row, end_of_pass(layers, row));
    }
}
