#include "harness/run/display.h"

#include "harness/run/method.h"
#include "harness/run/rows.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

enum { TIME_WIDTH = 11, FIGURE_WIDTH = 8, WIDEST_NAME = 48, PERCENT = 100 };

static void widen(int *width, const char *text) {
    size_t length = strnlen(text, WIDEST_NAME);
    *width = (int)length > *width ? (int)length : *width;
}

void wg_display_text(FILE *stream, const char *text, int width) {
    for (; *text; text++, width--) {
        fputc(iscntrl((unsigned char)*text) ? '?' : *text, stream);
    }
    fprintf(stream, "%*s", width > 0 ? width : 0, "");
}

/* ---- Sections ---- */

static const wg_part *find_section_end(const wg_job_list *job_list, const wg_part *first) {
    const wg_part *end = first;
    while (end < job_list->parts + job_list->part_count && strcmp(end->sweep, first->sweep) == 0 &&
           end->settings.cache == first->settings.cache) {
        end++;
    }
    return end;
}

typedef struct {
    wg_axis_set given, varying;
    bool all_named;
} survey;

static void survey_case(wg_display *display, const wg_part *part, size_t index,
                        const wg_case *first, survey *found) {
    const wg_family *family = display->job_list->family;
    const wg_case *point = &part->cases.points[index];
    const char *name = wg_given_name(part, index);
    if (name) {
        widen(&display->name_width, "name");
        widen(&display->name_width, name);
    }
    /* A name that several cases share does not tell them apart. */
    found->all_named &= name && (index == 0 || name != wg_given_name(part, index - 1));
    for (size_t axis = 0; axis < family->axis_count; axis++) {
        char digits[WG_NUMBER_SIZE];
        widen(&display->axis_width[axis], family->axes[axis].name);
        widen(&display->axis_width[axis],
              wg_value_text(&family->axes[axis], point->value[axis], digits));
        found->varying |= point->value[axis] != first->value[axis] ? wg_axis_bit(axis) : 0;
    }
}

/* Sets every width for the section that begins at `first`. */
static survey survey_section(wg_display *display, const wg_part *first) {
    survey found = {.all_named = true};
    display->section_end = find_section_end(display->job_list, first);
    display->name_width = 0;
    display->variant_width = (int)strlen("variant");
    memset(display->axis_width, 0, sizeof display->axis_width);
    for (const wg_part *part = first; part < display->section_end; part++) {
        found.given |= part->cases.given;
        for (size_t i = 0; i < part->cases.count; i++) {
            survey_case(display, part, i, &first->cases.points[0], &found);
        }
        for (size_t i = 0; i < part->variant_count; i++) {
            widen(&display->variant_width, part->variants[i]->name);
        }
    }
    return found;
}

/* The columns that tell cases apart, or their headings if `part` is NULL. */
static void print_case(const wg_display *display, const wg_part *part, size_t index) {
    const wg_family *family = display->job_list->family;
    if (display->name_width > 0) {
        const char *name = part ? wg_given_name(part, index) : "name";
        fputs("  ", display->stream);
        wg_display_text(display->stream, name ? name : "", display->name_width);
    }
    for (size_t i = 0; i < family->axis_count; i++) {
        const wg_axis *axis = &family->axes[i];
        char digits[WG_NUMBER_SIZE];
        if (display->axis_width[i] > 0) {
            fprintf(display->stream, "  %*s", display->axis_width[i],
                    part ? wg_value_text(axis, part->cases.points[index].value[i], digits)
                         : axis->name);
        }
    }
}

void wg_display_cases(FILE *stream, const wg_job_list *job_list) {
    wg_display display = {.stream = stream, .job_list = job_list, .section_end = job_list->parts};
    for (size_t i = 0; i < job_list->part_count; i++) {
        const wg_part *part = &job_list->parts[i];
        if (part == display.section_end) {
            survey_section(&display, part);
            if (part->sweep[0]) {
                fprintf(stream, "%ssweep %s\n", i > 0 ? "\n" : "", part->sweep);
            }
            print_case(&display, NULL, 0);
            fputc('\n', stream);
        }
        for (size_t index = 0; index < part->cases.count; index++) {
            print_case(&display, part, index);
            fputc('\n', stream);
        }
    }
}

/* ---- Results ---- */

static void display_rates(const wg_display *display, const wg_result *result);

/* Axes that never change go in the heading, and the others get columns unless names will do. */
static void open_section(wg_display *display, const wg_part *first) {
    const wg_family *family = display->job_list->family;
    const wg_settings *settings = &first->settings;
    FILE *stream = display->stream;
    fputs(display->section_end ? "\n" : "", stream);
    survey found = survey_section(display, first);
    display->swept = found.varying & found.given;
    for (size_t axis = 0; axis < family->axis_count; axis++) {
        if (found.all_named || !(display->swept & wg_axis_bit(axis))) {
            display->axis_width[axis] = 0;
        }
    }
    fprintf(stream, "%s%s%s on %s", family->name, first->sweep[0] ? " " : "", first->sweep,
            first->variants[0]->origin == WG_HOST ? "the CPU, " : "");
    wg_display_text(stream, display->device, 0);
    fprintf(stream, ": %s cache, %s mode, %s data\n", wg_cache_names[settings->cache],
            wg_mode_names[settings->mode], wg_data_names[settings->data]);
    wg_axis_set constant = found.given & ~found.varying;
    if (constant) {
        char text[WG_CASE_NAME_SIZE];
        fprintf(stream, "  %s\n", wg_spell_case(family, &first->cases.points[0], constant, text));
    }
    print_case(display, NULL, 0);
    fprintf(stream, "  %-*s %*s", display->variant_width, "variant", TIME_WIDTH, "time us");
    fprintf(stream, " %*s", FIGURE_WIDTH, "+-%");
    display_rates(display, NULL);
    fputs("  config\n", stream);
}

static void print_figure(FILE *stream, int width, int decimals, double value) {
    if (isfinite(value)) {
        fprintf(stream, " %*.*f", width, decimals, value);
    } else {
        fprintf(stream, " %*s", width, "-");
    }
}

/* These span many powers of ten, and the small ones need more decimals. */
static void print_scaled(FILE *stream, double value) {
    int decimals = 1 + 2 * (value < 10) + 2 * (value < 0.1);
    print_figure(stream, FIGURE_WIDTH, decimals, value > 0 ? value : (double)NAN);
}

/* Their headings, if `result` is NULL. */
static void display_rates(const wg_display *display, const wg_result *result) {
    static const char *const headings[] = {"us/item", "TFLOP/s", "GB/s", "% roof", "x vendor"};
    const wg_method *method = display->job_list->method;
    FILE *stream = display->stream;
    if (method && method->display) {
        method->display(stream, result);
    } else if (result) {
        print_scaled(stream, result->item_us);
        print_scaled(stream, result->tflops);
        print_scaled(stream, result->gbps);
        print_figure(stream, FIGURE_WIDTH, 1, PERCENT * result->floor_us / result->time_us.median);
        print_figure(stream, FIGURE_WIDTH, 3, result->vs_vendor.median);
    } else {
        for (size_t i = 0; i < WG_COUNT(headings); i++) {
            fprintf(stream, " %*s", FIGURE_WIDTH, headings[i]);
        }
    }
}

static void print_figures(const wg_display *display, const wg_result *result) {
    FILE *stream = display->stream;
    const wg_estimate *time = &result->time_us;
    print_figure(stream, TIME_WIDTH, 2, time->median);
    print_figure(stream, FIGURE_WIDTH, 1, PERCENT * (time->high - time->low) / 2 / time->median);
    display_rates(display, result);
    fprintf(stream, "  %s", result->config);
    if (result->throttle[0] && strcmp(result->throttle, "none") != 0) {
        fprintf(stream, "  [throttled: %s]", result->throttle);
    }
}

void wg_display_result(wg_display *display, size_t job, const wg_result *result) {
    wg_slot slot = wg_find_job(display->job_list, job);
    FILE *stream = display->stream;
    if (!display->section_end || slot.part >= display->section_end) {
        open_section(display, slot.part);
    }
    print_case(display, slot.part, slot.case_index);
    fprintf(stream, "  %-*s", display->variant_width, slot.job.variant->name);
    if (result->status == WG_OK) {
        print_figures(display, result);
    } else {
        fprintf(stream, " %*s", TIME_WIDTH, wg_status_names[result->status]);
    }
    fputs(result->note[0] ? "  " : "", stream);
    wg_display_text(stream, result->note, 0);
    fputc('\n', stream);
    wg_display_remedies(&display->remedies, stream, display->job_list, job, result);
}
