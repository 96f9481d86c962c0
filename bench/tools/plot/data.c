#include "bench/tools/plot/data.h"

#include "bench/tools/plot/gnuplot.h"
#include "harness/base/words.h"

#include <math.h>
#include <string.h>

/* With an exponent, since gnuplot would divide whole numbers as integers. The program stays in
 * the C locale. */
#define REAL "%.9e"

static void write_text_item(FILE *file, const char *array, size_t index, const char *text) {
    fprintf(file, "%s[%zu] = ", array, index + 1);
    wg_write_gnuplot_string(file, text);
    fputc('\n', file);
}

static void write_labels(FILE *file, const char *kind, const wg_labels *labels) {
    fprintf(file, "%s_count = %zu\narray %s_name[%s_count]\n", kind, labels->count, kind, kind);
    const wg_label array = wg_format_label("%s_name", kind);
    for (size_t i = 0; i < labels->count; i++) {
        write_text_item(file, array.text, i, labels->text[i].text);
    }
}

static void write_device(FILE *file, const wg_points *points, const wg_results *results,
                         bool is_recorded) {
    static const char *const FIGURES[] = {"pin_gbps", "l2_bytes"};
    fputs("device = ", file);
    wg_write_gnuplot_string(file, wg_results_label(results, is_recorded).text);
    if (points->omitted > 0) {
        fprintf(file, " . \". Only the first %zu of %zu points fit\"", points->count,
                points->count + points->omitted);
    }
    fputc('\n', file);
    for (size_t i = 0; i < WG_COUNT(FIGURES); i++) {
        fprintf(file, "%s = " REAL "\n", FIGURES[i], wg_results_figure(results, FIGURES[i]));
    }
}

/* Lines break only between clauses. */
static void write_title(FILE *file, const char *title) {
    enum { LINE_CHARACTERS = 88 };
    wg_labels lines = {.count = 1};
    wg_span rest = wg_span_of(title), clause;
    while (wg_next_item(&rest, ';', &clause)) {
        const size_t used = strlen(lines.text[lines.count - 1].text);
        if (used > 0 && used + clause.length > LINE_CHARACTERS) {
            lines.count++;
            clause = wg_trim(clause);
        }
        wg_append(lines.text[lines.count - 1].text, sizeof(wg_label), "%.*s%s", (int)clause.length,
                  clause.start, rest.start ? ";" : "");
    }
    write_labels(file, "title", &lines);
}

static void write_series(FILE *file, const wg_labels *series) {
    fputs("array is_vendor[series_count]\narray variant_of[series_count]\n", file);
    for (size_t i = 0; i < series->count; i++) {
        const wg_record *row = series->first_row[i];
        const char *pattern = series->first_source[i]->series;
        const bool is_variant = strstr(pattern, "{variant}") || strstr(pattern, "{origin}");
        fprintf(file, "is_vendor[%zu] = %d\n", i + 1,
                is_variant && wg_record_is(row, "origin", "vendor"));
        write_text_item(file, "variant_of", i,
                        wg_record_label(row, is_variant ? "{variant}" : "").text);
    }
}

static void write_formulas(FILE *file, const wg_labels *panels) {
    fputs("array x_of[panel_count]\narray y_of[panel_count]\n", file);
    for (size_t i = 0; i < panels->count; i++) {
        const wg_source *source = panels->first_source[i];
        write_text_item(file, "x_of", i, source->x ? source->x : "");
        write_text_item(file, "y_of", i, source->y);
    }
}

static bool starts_curve(const wg_points *points, size_t i) {
    return i == 0 || !wg_share_curve(&points->items[i - 1], &points->items[i]);
}

static void write_curves(FILE *file, const wg_points *points) {
    fputs("array first_curve[panel_count]\narray last_curve[panel_count]\n"
          "array series_of[panel_count * series_count]\n",
          file);
    for (size_t i = 0, curve = 0; i < points->count; i++) {
        const wg_point *point = &points->items[i];
        if (!starts_curve(points, i)) {
            continue;
        }
        fprintf(file, "series_of[%zu] = %zu\n", ++curve, point->series + 1);
        if (i == 0 || point[-1].panel != point->panel) {
            fprintf(file, "first_curve[%zu] = %zu\n", point->panel + 1, curve);
        }
        fprintf(file, "last_curve[%zu] = %zu\n", point->panel + 1, curve);
    }
}

static void write_panel(FILE *file, const wg_points *points, size_t panel,
                        const wg_results *results) {
    const wg_label peak = wg_record_label(points->panels.first_row[panel], "peak_tflops_{dtype}");
    double x_min = HUGE_VAL, x_max = 0, y_min = HUGE_VAL, y_max = 0;
    for (size_t i = 0; i < points->count; i++) {
        const wg_point *point = &points->items[i];
        if (point->panel == panel) {
            x_min = fmin(x_min, point->x);
            x_max = fmax(x_max, point->x);
            y_min = fmin(y_min, point->y);
            y_max = fmax(y_max, point->y);
        }
    }
    const struct {
        const char *name;
        double value;
    } figures[] = {{"x_min", x_min},
                   {"x_max", x_max},
                   {"y_min", y_min},
                   {"y_max", y_max},
                   {"peak_tflops", wg_results_figure(results, peak.text)}};
    for (size_t i = 0; i < WG_COUNT(figures); i++) {
        if (panel == 0) {
            fprintf(file, "array %s[panel_count]\n", figures[i].name);
        }
        fprintf(file, "%s[%zu] = " REAL "\n", figures[i].name, panel + 1, figures[i].value);
    }
}

static void write_fallback(FILE *file, const wg_points *points) {
    bool any = false;
    for (size_t i = 0; i < points->count; i++) {
        any |= wg_fell_back(points->items[i].row);
    }
    fprintf(file, "any_fell_back = %d\n", any);
}

static bool write_variables(const wg_points *points, const wg_results *results, bool is_recorded,
                            const wg_path *folder, wg_reason *why) {
    wg_path path;
    FILE *file = wg_format_path(&path, why, "%s/" WG_CHART_VARIABLES, folder->text)
                     ? wg_begin_file(&path, why)
                     : NULL;
    if (!file) {
        return false;
    }
    write_device(file, points, results, is_recorded);
    write_title(file, points->title.text);
    write_fallback(file, points);
    write_labels(file, "panel", &points->panels);
    write_labels(file, "series", &points->series);
    write_labels(file, "category", &points->categories);
    write_series(file, &points->series);
    write_formulas(file, &points->panels);
    write_curves(file, points);
    for (size_t panel = 0; panel < points->panels.count; panel++) {
        write_panel(file, points, panel, results);
    }
    return wg_end_file(file, &path, why);
}

static void write_point(FILE *file, const wg_point *point) {
    const double versus = wg_record_number(point->row, "vs_vendor");
    const double over_floor = wg_record_value(point->row, "time_us/floor_us");
    fprintf(file, REAL "\t" REAL "\t%zu\t" REAL "\t" REAL "\t%d\t" REAL "\t%d\t%d\n", point->x,
            point->y, point->category + 1, versus > 0 ? versus : 0, point->step_percent,
            point->starts_wave, isfinite(over_floor) ? over_floor : 0, wg_fell_back(point->row),
            wg_record_number(point->row, "waves") > 0);
}

bool wg_write_chart_data(const wg_points *points, const wg_results *results, bool is_recorded,
                         const wg_path *folder, wg_reason *why) {
    for (size_t i = 0, curve = 1; i < points->count; curve++) {
        wg_path path;
        FILE *file = wg_format_path(&path, why, "%s/curve%zu.tsv", folder->text, curve)
                         ? wg_begin_file(&path, why)
                         : NULL;
        if (!file) {
            return false;
        }
        do {
            write_point(file, &points->items[i++]);
        } while (i < points->count && !starts_curve(points, i));
        if (!wg_end_file(file, &path, why)) {
            return false;
        }
    }
    return write_variables(points, results, is_recorded, folder, why);
}
