/* Writes what plots/history.gp reads: a panel for each family, and for the rows that shifted most.
 */
#include "bench/analysis/levels.h"
#include "bench/tools/compare/history.h"
#include "bench/tools/plot/data.h"
#include "bench/tools/plot/gnuplot.h"
#include "harness/base/words.h"
#include "harness/table/escape.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_PANELS = 16, MOST_SHIFTED_ROWS = 6, TITLE_CHARACTERS = 56, NAME_CHARACTERS = 22 };

/* One key, or all those of a family. */
typedef struct {
    size_t first_key, end_key;
    bool is_family;
} panel;

typedef struct {
    const wg_history *history;
    panel panels[MOST_PANELS];
    size_t count;
} chart;

static void choose_families(chart *plan) {
    const wg_row_matrix *matrix = plan->history->matrix;
    for (size_t first = 0, end = 0;
         first < matrix->key_count && plan->count < MOST_PANELS - MOST_SHIFTED_ROWS; first = end) {
        end = wg_end_of_family(matrix, first);
        if (!wg_is_check(wg_row_of_key(matrix, first))) {
            plan->panels[plan->count++] = (panel){first, end, true};
        }
    }
}

static bool is_of_time(const wg_shift *shift) {
    return shift->metric && wg_is_time(shift->metric);
}

static bool is_shown(const chart *plan, size_t key) {
    for (size_t i = 0; i < plan->count; i++) {
        if (!plan->panels[i].is_family && plan->panels[i].first_key == key) {
            return true;
        }
    }
    return false;
}

static void choose_shifted_rows(chart *plan) {
    for (size_t shown = 0; shown < MOST_SHIFTED_ROWS; shown++) {
        const wg_shift *largest = NULL;
        for (size_t i = 0; i < plan->history->shifts.count; i++) {
            const wg_shift *shift = &plan->history->shifts.items[i];
            if (is_of_time(shift) && !is_shown(plan, shift->key) &&
                (!largest ||
                 fabs(shift->after - shift->before) > fabs(largest->after - largest->before))) {
                largest = shift;
            }
        }
        if (largest) {
            plan->panels[plan->count++] = (panel){largest->key, largest->key + 1, false};
        }
    }
}

/* A row's times; or a family's geometric mean, with each row's own median as 1. */
static bool find_values(const wg_row_matrix *matrix, const panel *part, double *values) {
    const size_t count = matrix->run_count;
    double *logarithms = calloc(3 * count, sizeof *logarithms);
    if (!logarithms) {
        return false;
    }
    double *scratch = logarithms + count, *rows = scratch + count;
    memset(values, 0, count * sizeof *values);
    for (size_t key = part->first_key; key < part->end_key; key++) {
        wg_costs_of(wg_metrics_of(wg_row_of_key(matrix, key)), matrix, key, logarithms);
        const double usual =
            part->is_family ? wg_find_center(logarithms, count, scratch).median : 0;
        for (size_t run = 0; run < count; run++) {
            values[run] += isnan(logarithms[run]) ? 0 : logarithms[run] - usual;
            rows[run] += !isnan(logarithms[run]);
        }
    }
    for (size_t run = 0; run < count; run++) {
        values[run] = exp(values[run] / rows[run]);
    }
    free(logarithms);
    return true;
}

/* Of the panel's rows: how many shifted at a run, and the level that the run is on, or NaN. */
static size_t count_shifts(const wg_history *history, const panel *part, size_t run,
                           double *level) {
    size_t count = 0;
    *level = (double)NAN;
    for (size_t i = 0; i < history->shifts.count; i++) {
        const wg_shift *shift = &history->shifts.items[i];
        if (is_of_time(shift) && shift->key >= part->first_key && shift->key < part->end_key) {
            count += shift->run == run;
            if (!part->is_family && (shift->run <= run || isnan(*level))) {
                *level = exp(shift->run <= run ? shift->after : shift->before);
            }
        }
    }
    return count;
}

static void write_panel(FILE *file, const chart *plan, size_t index, const double *values) {
    const wg_row_matrix *matrix = plan->history->matrix;
    const panel *part = &plan->panels[index];
    const wg_record *row = wg_row_of_key(matrix, part->first_key);
    wg_phrase title = {""};
    if (part->is_family) {
        wg_append(title.text, sizeof title.text, "%s: geometric mean of %zu rows", row->family,
                  part->end_key - part->first_key);
    } else {
        wg_append(title.text, sizeof title.text, "%s %s: %s", row->family, row->variant,
                  wg_phrase_case(row).text);
    }
    fprintf(file, "panel_name[%zu] = ", index + 1);
    wg_write_gnuplot_string(file, wg_plain_label(title.text, TITLE_CHARACTERS).text);
    double least = (double)NAN, most = (double)NAN;
    for (size_t run = 0; run < matrix->run_count; run++) {
        double level = 0;
        const size_t at = index * matrix->run_count + run + 1;
        const size_t shifts = count_shifts(plan->history, part, run, &level);
        fprintf(file, "\nshifted[%zu] = %zu; value_at[%zu] = %.9e; level_at[%zu] = %.9e", at,
                shifts, at, isnan(values[run]) ? 0 : values[run], at, isnan(level) ? 0 : level);
        least = fmin(least, values[run]);
        most = fmax(most, values[run]);
    }
    fprintf(file, "\nis_family[%zu] = %d; y_min[%zu] = %.9e; y_max[%zu] = %.9e\n", index + 1,
            part->is_family, index + 1, isnan(least) ? 1 : least, index + 1,
            isnan(most) ? 1 : most);
}

static void write_head(FILE *file, const chart *plan) {
    const wg_row_matrix *matrix = plan->history->matrix;
    const char *device =
        wg_environment_get(&matrix->runs[matrix->run_count - 1].environment, "device");
    fputs("device = ", file);
    wg_write_gnuplot_string(file, wg_plain_label(device, TITLE_CHARACTERS).text);
    fprintf(file, "\npanel_count = %zu; run_count = %zu\narray run_name[run_count]\n", plan->count,
            matrix->run_count);
    fputs("array panel_name[panel_count]\narray is_family[panel_count]\narray y_min[panel_count]\n"
          "array y_max[panel_count]\narray value_at[panel_count * run_count]\n"
          "array level_at[panel_count * run_count]\narray shifted[panel_count * run_count]\n",
          file);
    for (size_t run = 0; run < matrix->run_count; run++) {
        fprintf(file, "run_name[%zu] = ", run + 1);
        wg_write_gnuplot_string(
            file, wg_plain_label(wg_run_name(&matrix->runs[run]), NAME_CHARACTERS).text);
        fputc('\n', file);
    }
}

static bool write_variables(const wg_history *history, const wg_path *folder, wg_reason *why) {
    chart plan = {.history = history};
    choose_families(&plan);
    choose_shifted_rows(&plan);
    wg_path path;
    FILE *file = wg_format_path(&path, why, "%s/" WG_CHART_VARIABLES, folder->text)
                     ? wg_begin_file(&path, why)
                     : NULL;
    if (!file) {
        return false;
    }
    double *values = calloc(history->matrix->run_count, sizeof *values);
    bool has_room = values != NULL;
    write_head(file, &plan);
    for (size_t i = 0; has_room && i < plan.count; i++) {
        has_room = find_values(history->matrix, &plan.panels[i], values);
        write_panel(file, &plan, i, values);
    }
    free(values);
    return wg_end_file(file, &path, why) && (has_room || wg_refuse(why, "out of memory"));
}

bool wg_chart_history(const wg_compare_request *request, const wg_history *history) {
    const char *folder = request->out ? request->out : request->folder;
    wg_gnuplot gnuplot;
    wg_reason why;
    const bool is_found = wg_find_gnuplot(&gnuplot, &why);
    bool is_drawn = is_found && wg_ensure_folder(folder, &why) &&
                    wg_open_gnuplot(&gnuplot, request->scripts, &why);
    if (is_drawn) {
        is_drawn = write_variables(history, &gnuplot.scratch, &why) &&
                   wg_run_gnuplot(&gnuplot, "history", folder, &why);
        wg_close_gnuplot(&gnuplot);
    }
    fputs(is_drawn ? "Chart: " : "warpgauge-compare: no chart: ", stderr);
    wg_write_text(stderr, WG_FOR_TERMINAL, is_drawn ? folder : why.text);
    fputs(is_drawn ? "/history.{svg,png}\n" : "\n", stderr);
    return is_drawn || !is_found;
}
