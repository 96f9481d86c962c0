#include "bench/analysis/advice.h"

#include "bench/analysis/layer_times.h"
#include "harness/cliffs/batch8.h"
#include "harness/measure/stats.h"
#include "harness/run/display_cliffs.h"
#include "harness/table/escape.h"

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
    const wg_table *rows;
    wg_pass_list passes;
    const wg_limits *limits;
    wg_series_list list;
    wg_batch_series *series; /* the one at hand */
    wg_memory_source memory;
    bool has_heading;
    bool has_estimates; /* some series' memory is WG_MEMORY_ESTIMATED */
} adviser;

static const char *variant_of(const adviser *self) {
    return wg_table_text(self->rows, self->series->row, "variant");
}

static void print_heading(adviser *self) {
    char name[WG_TEXT_SIZE];
    if (!self->has_heading) {
        self->has_heading = true;
        wg_name_series(self->rows, self->series->row, name);
        wg_append(name, sizeof name, ", from the times of %s", variant_of(self));
        fputs("\nadvice for ", self->stream);
        wg_write_text(self->stream, WG_FOR_TERMINAL, name);
        fputc('\n', self->stream);
    }
}

/* One line, which may quote cells. */
__attribute__((format(printf, 2, 3))) static void print_line(adviser *self, const char *format,
                                                             ...) {
    char line[LINE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    print_heading(self);
    fputs("  ", self->stream);
    wg_write_text(self->stream, WG_FOR_TERMINAL, line);
    fputc('\n', self->stream);
}

static const char *format_point(const adviser *self, const wg_batch_point *point,
                                char text[WG_TEXT_SIZE]) {
    const double bytes = wg_needed_bytes(point, self->limits);
    const double p99_us = wg_table_number(self->rows, point->row, "p99_us");
    snprintf(text, WG_TEXT_SIZE, "%" PRId64 " (%.1f items/s, %.3f ms", point->batch,
             point->items_per_s, point->time_us.median / 1e3);
    /* The first release wrote a P99 however few the samples were. */
    const double samples =
        fmin(fmax(wg_table_number(self->rows, point->row, "samples"), 0), INT32_MAX);
    if (!isnan(p99_us) && wg_has_percentile((int64_t)samples, 0.99)) {
        wg_append(text, WG_TEXT_SIZE, ", P99 %.3f ms", p99_us / 1e3);
    }
    if (!isnan(bytes)) {
        wg_append(text, WG_TEXT_SIZE, ", %.3g GiB", bytes / GIB);
    }
    wg_append(text, WG_TEXT_SIZE, ")");
    return text;
}

/* ---- Cliffs ---- */

/* Returns whether waves are its chief cause. */
static bool print_cliff(adviser *self, const wg_cliff *cliff, const wg_batch_point *after) {
    const wg_batch_point *before = after - 1;
    const wg_steps from = wg_find_steps(&self->passes, self->rows, before);
    const wg_steps to = wg_find_steps(&self->passes, self->rows, after);
    const double rise_us = cliff->rise.median * before->time_us.median / (double)before->batch;
    wg_cliff_contributor contributors[WG_MAX_CONTRIBUTORS];
    const size_t count = wg_find_contributors(&from, &to, rise_us, contributors);
    print_line(self, "  %" PRId64 " to %" PRId64 ": %+.1f%% (%+.1f to %+.1f)%s", before->batch,
               after->batch, PERCENT * cliff->rise.median, PERCENT * cliff->rise.low,
               PERCENT * cliff->rise.high, count == 0 ? ": unexplained" : "");
    for (const wg_cliff_contributor *one = contributors; one < contributors + count; one++) {
        char others[WG_NAME_SIZE] = "";
        if (one->count > 1) {
            snprintf(others, sizeof others, " and %zu like it", one->count - 1);
        }
        print_line(self, "    %+.1f%% from %s %s%s: %s",
                   PERCENT * cliff->rise.median * one->rise_us / rise_us,
                   wg_table_text(to.layers, one->row, "op"),
                   wg_table_text(to.layers, one->row, "layer"), others, one->text);
    }
    return count > 0 && contributors[0].cause == WG_CLIFF_WAVE;
}

/* A network has no one count of waves. For the test of multiples of 8, it gains one at each cliff
 * that its layers' waves explain. */
static void print_cliffs(adviser *self, wg_sweep_point *points, const wg_cliffs *cliffs) {
    const size_t count = self->series->count;
    if (cliffs->judged == 0) {
        print_line(self, "cliffs: not judged, since the times have too few samples for intervals");
        return;
    }
    print_line(self, "cliffs: time per item rises by over %.1f%% at %zu of %zu steps",
               PERCENT * cliffs->min_rise, cliffs->count, cliffs->judged);
    const wg_cliff *cliff = cliffs->items;
    for (size_t i = 0, added_waves = 0; i < count; i++) {
        if (cliff < cliffs->items + cliffs->count && cliff->after == &points[i]) {
            added_waves += print_cliff(self, cliff++, &self->series->points[i]);
        }
        points[i].waves += (double)added_waves;
    }
    const wg_batch8 test = wg_test_batch8(points, count);
    if (test.multiples >= WG_MIN_MULTIPLES) {
        wg_print_batch8(self->stream, variant_of(self), &test);
    }
}

/* A pass's configuration is those of its layers. A change of one of them explains a step in time,
 * which therefore must not count as noise. */
static bool advise_on_cliffs(adviser *self) {
    const wg_batch_series *series = self->series;
    wg_signature *signatures = calloc(series->count, sizeof *signatures);
    wg_sweep_point *points = signatures ? calloc(series->count, sizeof *points) : NULL;
    for (size_t i = 0; points && i < series->count; i++) {
        const wg_batch_point *point = &series->points[i];
        const wg_steps steps = wg_find_steps(&self->passes, self->rows, point);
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
        print_line(self, "knee: none yet, since the rate is still rising at batch %s",
                   format_point(self, knee, text));
    } else {
        print_line(self, "knee: batch %s has 90%% of the best rate",
                   format_point(self, knee, text));
    }
}

static const char *format_limits(const wg_limits *limits, char text[WG_TEXT_SIZE]) {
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

static void print_rule(adviser *self, const wg_batch_point *rule, const wg_batch_point *best) {
    char text[WG_TEXT_SIZE];
    if (!rule) {
        print_line(self, "\"round down to 8\" picks no measured batch that keeps the limits");
    } else if (rule == best) {
        print_line(self, "\"round down to 8\" picks the same");
    } else {
        print_line(self, "\"round down to 8\" picks %s: %+.1f%% items a second",
                   format_point(self, rule, text),
                   PERCENT * (rule->items_per_s / best->items_per_s - 1));
    }
}

static void print_confirmation(adviser *self, const wg_recommendation *chosen,
                               const wg_batch_series *sustained) {
    const wg_finalists *finalists = &chosen->finalists;
    if (chosen->confirmation == WG_UNCONFIRMED) {
        print_line(self, "  not confirmed: the rows in sustained mode are of other finalists");
        return;
    }
    if (chosen->confirmation == WG_TOO_SLOW_SUSTAINED) {
        print_line(self,
                   "  batch %" PRId64
                   " is too slow in sustained mode; this allows for that slowdown",
                   finalists->best->batch);
    } else if (chosen->batch != finalists->best) {
        print_line(self, "  sustained mode favours it, though batch %" PRId64 " leads in bursts",
                   finalists->best->batch);
    } else {
        print_line(self, "  sustained mode confirms it");
    }
    for (const wg_batch_point *timed = sustained->points;
         timed < sustained->points + sustained->count; timed++) {
        const wg_batch_point *burst = wg_find_batch(self->series, timed->batch);
        if (burst && (burst == finalists->best || burst == finalists->runner_up ||
                      burst == finalists->rounded)) {
            print_line(self, "  sustained, batch %" PRId64 " (%.1f items/s, %.3f ms)", timed->batch,
                       timed->items_per_s, timed->time_us.median / 1e3);
        }
    }
}

static void print_global_step(adviser *self, const wg_batch_point *best) {
    const int64_t global = self->limits->global_batch, micro_batches = global / best->batch;
    print_line(self, "global batch %" PRId64 ": %" PRId64 " x %" PRId64 ", about %.3f ms a step",
               global, micro_batches, best->batch, wg_global_step_us(best, global) / 1e3);
    for (int is_sustained = 0; is_sustained < 2; is_sustained++) {
        char changes[WG_NAME_SIZE];
        snprintf(changes, sizeof changes, "accumulate=%" PRId64 " mode=%s", micro_batches,
                 is_sustained ? "sustained" : "burst");
        const wg_batch_series *other = wg_find_related(&self->list, self->series, changes);
        const wg_batch_point *whole = other ? wg_find_batch(other, best->batch) : NULL;
        if (whole && micro_batches > 1) {
            print_line(self, "  measured as one step%s: %.3f ms", is_sustained ? ", sustained" : "",
                       whole->time_us.median / 1e3);
        }
    }
}

static void print_memory_source(adviser *self) {
    self->has_estimates |= self->memory == WG_MEMORY_ESTIMATED;
    if (self->memory == WG_MEMORY_CALIBRATED) {
        print_line(self, "memory: calibrated to your measurements");
    } else if (self->memory == WG_MEMORY_ASSUMED) {
        print_line(
            self,
            "memory: these rows have no framework_bytes, so %d times memory_bytes is assumed; "
            "measure again, or --calibrate",
            WG_ASSUMED_MULTIPLE);
    }
}

/* Returns the batch that the rest of the advice is about. */
static const wg_batch_point *advise_on_batch(adviser *self) {
    const wg_batch_series *sustained = wg_find_related(&self->list, self->series, "mode=sustained");
    const wg_recommendation chosen = wg_recommend_batch(self->series, sustained, self->limits);
    const int64_t global = self->limits->global_batch;
    char limits[WG_TEXT_SIZE], text[WG_TEXT_SIZE];
    print_line(self, "best batch%s: %s%s", format_limits(self->limits, limits),
               chosen.batch ? "" : "none; the least measured is ",
               format_point(self, chosen.batch ? chosen.batch : self->series->points, text));
    if (sustained && chosen.finalists.best) {
        print_confirmation(self, &chosen, sustained);
    }
    if (global == 0 && chosen.batch) {
        print_rule(self, chosen.finalists.rounded, chosen.batch);
    } else if (chosen.batch) {
        print_global_step(self, chosen.batch);
    } else if (global > 0) {
        print_line(self, "global batch %" PRId64 ": no measured batch both divides it and fits",
                   global);
    }
    print_memory_source(self);
    return chosen.batch ? chosen.batch : self->series->points;
}

/* ---- Layers ---- */

/* At the padded batch that is nearest the advised one. */
static void compare_padded(adviser *self, const wg_batch_series *padded, int64_t advised) {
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
    print_line(self, "padding %s: %+.1f%% items a second at batch %" PRId64 ", %s", sizes,
               PERCENT * (with->items_per_s / without->items_per_s - 1), with->batch,
               least > WORTH_PADDING ? "so it is worth it" : "which is no clear gain");
}

static void advise_on_layers(adviser *self, const wg_batch_point *at) {
    const wg_steps steps = wg_find_steps(&self->passes, self->rows, at);
    char text[WG_TEXT_SIZE];
    const wg_batch_series *padded = wg_find_related(&self->list, self->series, "pad=1");
    if (padded) {
        compare_padded(self, padded, at->batch);
    }
    if (*wg_format_shares(&steps, text)) {
        print_line(self, "where the time goes at batch %" PRId64 ": %s", at->batch, text);
    }
}

/* ---- All of it ---- */

static bool advise(adviser *self) {
    const wg_limits *limits = self->limits;
    const bool is_sweep = self->series->count > 1;
    const wg_batch_point *at = self->series->points;
    self->memory = wg_estimate_memory(self->rows, self->series, &limits->memory);
    if (is_sweep) {
        if (!advise_on_cliffs(self)) {
            return false;
        }
        advise_on_knee(self);
    }
    if (is_sweep || limits->max_latency_us > 0 || limits->max_memory_bytes > 0 ||
        limits->global_batch > 0) {
        at = advise_on_batch(self);
    }
    advise_on_layers(self, at);
    return true;
}

bool wg_print_advice(FILE *stream, const wg_table *rows, const wg_table *layers,
                     const wg_limits *limits, const char *variant) {
    adviser self = {stream, rows, .limits = limits};
    bool has_memory = wg_find_series(rows, &self.list) && wg_find_passes(layers, &self.passes);
    for (size_t i = 0; has_memory && i < self.list.count; i++) {
        self.series = &self.list.items[i];
        self.has_heading = false;
        has_memory = !wg_is_advised(&self.list, self.series, variant) || advise(&self);
    }
    if (self.has_estimates) {
        fputs(
            "\nMemory is an estimate for eager PyTorch under autocast, with a GPU's CUDA context;\n"
            "--calibrate BATCH:SIZE fits it to your own process.\n",
            stream);
    }
    wg_series_free(&self.list);
    wg_pass_list_free(&self.passes);
    return has_memory;
}
