#include "bench/analysis/advice.h"

#include "bench/analysis/layer_times.h"
#include "harness/cliffs/batch8.h"
#include "harness/run/display_cliffs.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

enum { PERCENT = 100, LINE_SIZE = 2 * WG_CLIFF_TEXT_SIZE };

static const double GIB = 1 << 30;
static const double WORTH_PADDING = 0.01; /* the least gain that is certain */

typedef struct {
    FILE *stream;
    const wg_table *rows, *layers;
    const wg_limits *limits;
    wg_series_list list;
    const wg_series *series; /* the one at hand */
    bool has_heading;
    bool spoke_of_memory;
} adviser;

static const char *cell(const adviser *self, const wg_series *series, const char *column) {
    return wg_table_text(self->rows, series->row, column);
}

static void print_heading(adviser *self) {
    char name[WG_TEXT_SIZE];
    if (!self->has_heading) {
        self->has_heading = true;
        wg_name_series(self->rows, self->series->row, name);
        wg_append(name, sizeof name, ", from the times of %s", cell(self, self->series, "variant"));
        fputs("\nadvice for ", self->stream);
        wg_display_text(self->stream, name, 0);
        fputc('\n', self->stream);
    }
}

/* One line, which may quote cells. */
__attribute__((format(printf, 2, 3))) static void say(adviser *self, const char *format, ...) {
    char line[LINE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    print_heading(self);
    fputs("  ", self->stream);
    wg_display_text(self->stream, line, 0);
    fputc('\n', self->stream);
}

static const char *tell(const adviser *self, const wg_batch_point *point, char text[WG_TEXT_SIZE]) {
    const double bytes = wg_calibrated_bytes(self->series, self->limits, point);
    const double p99_us = wg_table_number(self->rows, point->row, "p99_us");
    snprintf(text, WG_TEXT_SIZE, "%" PRId64 " (%.1f items/s, %.3f ms", point->batch,
             point->items_per_s, point->time_us.median / 1e3);
    if (!isnan(p99_us)) {
        wg_append(text, WG_TEXT_SIZE, ", P99 %.3f ms", p99_us / 1e3);
    }
    if (!isnan(bytes)) {
        wg_append(text, WG_TEXT_SIZE, ", %.3g GiB", bytes / GIB);
    }
    wg_append(text, WG_TEXT_SIZE, ")");
    return text;
}

static bool is_sustained(const adviser *self, const wg_series *series) {
    return strcmp(cell(self, series, "mode"), "sustained") == 0;
}

static bool is_twin(const adviser *self, const wg_series *other, const char *except) {
    return other != self->series &&
           wg_is_same_series(self->rows, self->series->row, self->rows, other->row, except);
}

/* ---- Cliffs ---- */

/* Returns whether waves are its chief cause. */
static bool print_cliff(adviser *self, const wg_cliff *cliff, const wg_batch_point *after) {
    const wg_batch_point *before = after - 1;
    const wg_steps from = wg_find_steps(self->layers, self->rows, before);
    const wg_steps to = wg_find_steps(self->layers, self->rows, after);
    const double rise_us = cliff->rise.median * before->time_us.median / (double)before->batch;
    wg_culprit culprits[WG_MOST_CULPRITS];
    const size_t count = wg_find_culprits(&from, &to, rise_us, culprits);
    say(self, "  %" PRId64 " to %" PRId64 ": %+.1f%% (%+.1f to %+.1f)%s", before->batch,
        after->batch, PERCENT * cliff->rise.median, PERCENT * cliff->rise.low,
        PERCENT * cliff->rise.high, count == 0 ? ": unexplained" : "");
    for (const wg_culprit *one = culprits; one < culprits + count; one++) {
        char others[WG_NAME_SIZE] = "";
        if (one->count > 1) {
            snprintf(others, sizeof others, " and %zu like it", one->count - 1);
        }
        say(self, "    %+.1f%% from %s %s%s: %s",
            PERCENT * cliff->rise.median * one->rise_us / rise_us,
            wg_table_text(self->layers, one->row, "op"),
            wg_table_text(self->layers, one->row, "layer"), others, one->text);
    }
    return count > 0 && culprits[0].cause == WG_CLIFF_WAVE;
}

/* A network has no one count of waves. For the test of multiples of 8, it gains one at each cliff
 * that its layers' waves explain. */
static void print_cliffs(adviser *self, wg_sweep_point *points, const wg_cliffs *cliffs) {
    const size_t count = self->series->count;
    if (cliffs->judged == 0) {
        say(self, "cliffs: not judged, since the times have too few samples for intervals");
        return;
    }
    say(self, "cliffs: an item gets dearer by over %.1f%% at %zu of %zu steps",
        PERCENT * cliffs->min_rise, cliffs->count, cliffs->judged);
    for (const wg_cliff *cliff = cliffs->items; cliff < cliffs->items + cliffs->count; cliff++) {
        const size_t after = (size_t)(cliff->after - points);
        const bool adds_a_wave = print_cliff(self, cliff, &self->series->points[after]);
        for (size_t i = after; i < count; i++) {
            points[i].waves += adds_a_wave;
        }
    }
    const wg_batch8 test = wg_test_batch8(points, count);
    if (test.multiples >= WG_MIN_MULTIPLES) {
        wg_print_batch8(self->stream, cell(self, self->series, "variant"), &test);
    }
}

/* A pass's configuration is those of its layers. A step at which one of them changes is no chance,
 * and must not count as scatter. */
static bool advise_on_cliffs(adviser *self) {
    const wg_series *series = self->series;
    wg_signature *signatures = calloc(series->count, sizeof *signatures);
    wg_sweep_point *points = signatures ? calloc(series->count, sizeof *points) : NULL;
    for (size_t i = 0; points && i < series->count; i++) {
        const wg_batch_point *point = &series->points[i];
        const wg_steps steps = wg_find_steps(self->layers, self->rows, point);
        signatures[i] = wg_sign_steps(&steps);
        points[i] = (wg_sweep_point){.value = point->batch,
                                     .time_us = point->time_us,
                                     .work = (double)point->batch,
                                     .waves = steps.first < steps.end ? 1 : (double)NAN,
                                     .config = signatures[i].text,
                                     .kernel = "",
                                     .note = ""};
    }
    wg_cliffs cliffs = {0};
    const bool had_memory = points && wg_find_cliffs(points, series->count, &cliffs);
    if (had_memory) {
        print_cliffs(self, points, &cliffs);
    }
    free(cliffs.items);
    free(points);
    free(signatures);
    return had_memory;
}

/* ---- The batch ---- */

static void advise_on_knee(adviser *self) {
    const wg_batch_point *knee = wg_find_knee(self->series);
    char text[WG_TEXT_SIZE];
    if (knee == &self->series->points[self->series->count - 1]) {
        say(self, "knee: none yet, since the rate is still rising at batch %s",
            tell(self, knee, text));
    } else {
        say(self, "knee: batch %s has 90%% of the best rate", tell(self, knee, text));
    }
}

static const char *tell_limits(const wg_limits *limits, char text[WG_TEXT_SIZE]) {
    text[0] = '\0';
    if (limits->max_latency_us > 0) {
        wg_append(text, WG_TEXT_SIZE, " within %g ms", limits->max_latency_us / 1e3);
    }
    if (limits->max_memory_bytes > 0) {
        wg_append(text, WG_TEXT_SIZE, " %s %.4g GiB", text[0] ? "and" : "within",
                  limits->max_memory_bytes / GIB);
    }
    return text;
}

static void advise_on_rule(adviser *self, const wg_batch_point *best) {
    const wg_batch_point *rule = wg_round_down(self->series, self->limits);
    char text[WG_TEXT_SIZE];
    if (!rule) {
        say(self, "\"round down to 8\" picks no batch that was measured");
    } else if (rule == best) {
        say(self, "\"round down to 8\" picks the same");
    } else {
        say(self, "\"round down to 8\" picks %s: %+.1f%% items a second", tell(self, rule, text),
            PERCENT * (rule->items_per_s / best->items_per_s - 1));
    }
}

/* A card that is kept busy may lose clock, which favours other batches. */
static void confirm(adviser *self, const wg_batch_point *best) {
    for (const wg_series *other = self->list.items; other < self->list.items + self->list.count;
         other++) {
        if (!is_twin(self, other, "mode") || !is_sustained(self, other)) {
            continue;
        }
        wg_limits limits = *self->limits;
        limits.calibration_batch = 0; /* the finalists' memory has been judged */
        const wg_batch_point *winner = wg_best_batch(other, &limits);
        char text[WG_TEXT_SIZE];
        for (size_t i = 0; i < other->count; i++) {
            say(self, "  sustained, batch %s", tell(self, &other->points[i], text));
        }
        if (winner) {
            say(self, "take batch %" PRId64 "%s", winner->batch,
                winner->batch == best->batch ? ": sustained mode confirms it"
                                             : ", which does as well or better in sustained mode");
        } else {
            say(self, "in sustained mode no finalist stays within the limits; try smaller batches");
        }
        return;
    }
}

/* Returns the batch that the rest of the advice is about. */
static const wg_batch_point *advise_on_batch(adviser *self) {
    const wg_batch_point *best = wg_best_batch(self->series, self->limits);
    char limits[WG_TEXT_SIZE], text[WG_TEXT_SIZE];
    self->spoke_of_memory = true;
    if (!best) {
        say(self, "best batch%s: none; the least measured is %s", tell_limits(self->limits, limits),
            tell(self, self->series->points, text));
        return self->series->points;
    }
    say(self, "best batch%s: %s", tell_limits(self->limits, limits), tell(self, best, text));
    advise_on_rule(self, best);
    confirm(self, best);
    return best;
}

static void advise_on_split(adviser *self) {
    const int64_t global = self->limits->global_batch;
    const wg_batch_point *split = wg_best_split(self->series, self->limits);
    if (!split) {
        say(self, "global batch %" PRId64 ": no measured batch both divides it and fits", global);
        return;
    }
    const int64_t rounds = global / split->batch;
    say(self, "global batch %" PRId64 ": %" PRId64 " x %" PRId64 ", about %.3f ms a step", global,
        rounds, split->batch, wg_split_us(split, global) / 1e3);
    for (const wg_series *other = self->list.items; other < self->list.items + self->list.count;
         other++) {
        const wg_batch_point *whole = wg_find_batch(other, split->batch);
        if (whole && is_twin(self, other, "mode accumulate") &&
            wg_table_number(self->rows, other->row, "accumulate") == (double)rounds) {
            say(self, "  measured as one step%s: %.3f ms",
                is_sustained(self, other) ? ", sustained" : "", whole->time_us.median / 1e3);
        }
    }
}

/* ---- Layers ---- */

/* At the padded batch that is nearest the advised one. */
static void compare_padded(adviser *self, const wg_series *padded, int64_t advised) {
    const wg_batch_point *with = NULL, *without = NULL;
    for (const wg_batch_point *point = padded->points; point < padded->points + padded->count;
         point++) {
        if (wg_find_batch(self->series, point->batch) && (!with || point->batch <= advised)) {
            with = point;
            without = wg_find_batch(self->series, point->batch);
        }
    }
    const char *sizes = with ? wg_table_text(self->rows, with->row, "padding") : "";
    if (!*sizes) {
        return;
    }
    const double least = without->time_us.low / with->time_us.high - 1;
    say(self, "padding %s: %+.1f%% items a second at batch %" PRId64 ", %s", sizes,
        PERCENT * (with->items_per_s / without->items_per_s - 1), with->batch,
        least > WORTH_PADDING ? "so it is worth it" : "which is no clear gain");
}

static void advise_on_layers(adviser *self, const wg_batch_point *at) {
    const wg_steps steps = wg_find_steps(self->layers, self->rows, at);
    char text[WG_TEXT_SIZE];
    for (const wg_series *other = self->list.items; other < self->list.items + self->list.count;
         other++) {
        if (is_twin(self, other, "pad") && strcmp(cell(self, other, "pad"), "1") == 0) {
            compare_padded(self, other, at->batch);
        }
    }
    if (*wg_tell_shares(&steps, text)) {
        say(self, "where the time goes at batch %" PRId64 ": %s", at->batch, text);
    }
}

/* ---- All of it ---- */

/* Rows that only back up another series' advice get none of their own. */
static bool is_follow_up(const adviser *self) {
    const char *sweep = cell(self, self->series, "sweep");
    return strcmp(sweep, "confirm") == 0 || strcmp(sweep, "pad") == 0;
}

static bool advise(adviser *self) {
    const wg_limits *limits = self->limits;
    const bool is_sweep = self->series->count > 1;
    const wg_batch_point *at = self->series->points;
    if (is_sweep) {
        if (!advise_on_cliffs(self)) {
            return false;
        }
        advise_on_knee(self);
    }
    if (is_sweep || limits->max_latency_us > 0 || limits->max_memory_bytes > 0) {
        at = advise_on_batch(self);
    }
    if (limits->global_batch > 0) {
        advise_on_split(self);
    }
    advise_on_layers(self, at);
    return true;
}

static void explain_memory(const adviser *self) {
    if (self->limits->calibration_batch > 0) {
        fprintf(self->stream, "\nMemory is calibrated to your %.4g GiB at batch %" PRId64 ".\n",
                self->limits->calibration_bytes / GIB, self->limits->calibration_batch);
    } else {
        fputs("\nMemory is a lower bound on a framework's; --calibrate BATCH:SIZE fits it to "
              "yours.\n",
              self->stream);
    }
}

bool wg_print_advice(FILE *stream, const wg_table *rows, const wg_table *layers,
                     const wg_limits *limits, const char *variant) {
    adviser self = {stream, rows, layers, .limits = limits};
    bool has_memory = wg_find_series(rows, &self.list);
    for (size_t i = 0; has_memory && i < self.list.count; i++) {
        self.series = &self.list.items[i];
        self.has_heading = false;
        if (wg_is_advised(rows, &self.list, self.series, variant) && !is_follow_up(&self)) {
            has_memory = advise(&self);
        }
    }
    if (self.spoke_of_memory) {
        explain_memory(&self);
    }
    wg_series_free(&self.list);
    return has_memory;
}
