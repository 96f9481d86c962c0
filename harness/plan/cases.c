#include "harness/plan/cases.h"

#include "harness/base/array.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

void wg_cases_free(wg_cases *cases) {
    free(cases->points);
    *cases = (wg_cases){0};
}

const char *wg_format_case(const wg_family *family, const wg_case *point, wg_axis_set axes,
                           char buffer[WG_CASE_NAME_SIZE]) {
    buffer[0] = '\0';
    for (size_t i = 0; i < family->axis_count; i++) {
        if (axes == 0 || axes & wg_axis_bit(i)) {
            char digits[WG_NUMBER_SIZE];
            wg_append(buffer, WG_CASE_NAME_SIZE, "%s%s=%s", buffer[0] ? " " : "",
                      family->axes[i].name,
                      wg_value_text(&family->axes[i], point->value[i], digits));
        }
    }
    return buffer;
}

bool wg_describe_case(const wg_family *family, const wg_case *point, wg_work *work,
                      wg_reason *why) {
    *work = (wg_work){0};
    void *problem = calloc(1, family->problem_size + 1);
    if (!problem) {
        return wg_refuse(why, "out of memory");
    }
    bool is_valid = family->describe(point, problem, work, why);
    free(problem);
    return is_valid;
}

void wg_derive_columns(const wg_family *family, const wg_case *point, double *values) {
    void *problem = family->column_count > 0 ? calloc(1, family->problem_size + 1) : NULL;
    const bool is_described =
        problem && family->describe(point, problem, &(wg_work){0}, &(wg_reason){{0}});
    for (size_t i = 0; i < family->column_count; i++) {
        values[i] = is_described ? family->columns[i].value(NULL, &(wg_task){.problem = problem})
                                 : (double)NAN;
    }
    free(problem);
}

size_t wg_find_axis(const wg_family *family, wg_span name) {
    for (size_t i = 0; i < family->axis_count; i++) {
        if (wg_span_is(name, family->axes[i].name)) {
            return i;
        }
    }
    return WG_NO_WORD;
}

wg_axis_set wg_shorthand_axes(const wg_family *family, wg_span shorthand) {
    wg_axis_set axes = 0;
    for (size_t i = 0; i < family->axis_count; i++) {
        if (family->axes[i].shorthand && wg_span_is(shorthand, family->axes[i].shorthand)) {
            axes |= wg_axis_bit(i);
        }
    }
    return axes;
}

/* A flag that sets no axis, because others override it, must still be well formed. */
static bool add_list(wg_grid *grid, const wg_axis *axis, const char *flag, const char *text,
                     wg_axis_set axes, wg_reason *why) {
    wg_values values = {0};
    bool parsed = wg_parse_values(axis, text, &values, why);
    if (parsed && axes) {
        grid->lists[grid->count].values = values;
        grid->lists[grid->count++].axes = axes;
    } else {
        free(values.items);
    }
    return parsed || wg_blame_flag(flag, text, why);
}

bool wg_read_grid(const wg_family *family, const wg_axis_flags *flags, wg_axis_set fixed,
                  wg_grid *grid, wg_reason *why) {
    *grid = (wg_grid){.fixed = fixed};
    wg_axis_set already_set = fixed;
    for (size_t i = 0; i < family->axis_count; i++) {
        already_set |= flags->axis[i] ? wg_axis_bit(i) : 0;
    }
    for (size_t i = 0; i < family->axis_count; i++) {
        const wg_axis *axis = &family->axes[i];
        if (flags->axis[i] &&
            !add_list(grid, axis, axis->name, flags->axis[i], wg_axis_bit(i) & ~fixed, why)) {
            return false;
        }
        if (flags->shorthand[i] &&
            !add_list(grid, axis, axis->shorthand, flags->shorthand[i],
                      wg_shorthand_axes(family, wg_span_of(axis->shorthand)) & ~already_set, why)) {
            return false;
        }
    }
    return true;
}

void wg_grid_free(wg_grid *grid) {
    for (size_t i = 0; i < grid->count; i++) {
        free(grid->lists[i].values.items);
    }
    grid->count = 0;
}

static int64_t default_value(const wg_family *family, const wg_case *point, size_t axis) {
    const char *follows = family->axes[axis].follows;
    size_t leader = follows ? wg_find_axis(family, wg_span_of(follows)) : WG_NO_WORD;
    return leader < axis ? point->value[leader] : family->axes[axis].initial;
}

/* Sets the axes that are not fixed to the grid's point of this index, or to their defaults. */
static void set_grid_point(const wg_family *family, const wg_grid *grid, wg_axis_set given,
                           size_t index, wg_case *point) {
    for (size_t list = grid->count; list-- > 0;) {
        const wg_values *values = &grid->lists[list].values;
        for (size_t axis = 0; axis < family->axis_count; axis++) {
            if (grid->lists[list].axes & wg_axis_bit(axis)) {
                point->value[axis] = values->items[index % values->count];
            }
        }
        index /= values->count;
    }
    for (size_t axis = 0; axis < family->axis_count; axis++) {
        if (!(given & wg_axis_bit(axis))) {
            point->value[axis] = default_value(family, point, axis);
        }
    }
}

static bool check_case(const wg_family *family, const wg_case *point, wg_axis_set given,
                       wg_reason *why) {
    wg_work work;
    wg_reason cause = {{0}};
    char name[WG_CASE_NAME_SIZE];
    return wg_describe_case(family, point, &work, &cause) ||
           wg_refuse(why, "%s (in the case %s)", cause.text,
                     wg_format_case(family, point, given, name));
}

bool wg_expand_grid(const wg_family *family, const wg_grid *grid, const wg_case *base,
                    wg_cases *cases, wg_reason *why) {
    size_t total = 1;
    cases->given = grid->fixed;
    for (size_t list = 0; list < grid->count && total <= WG_MAX_CASES; list++) {
        cases->given |= grid->lists[list].axes;
        total *= grid->lists[list].values.count;
    }
    if (total > WG_MAX_CASES - cases->count) {
        return wg_refuse(why, "more than the limit of %d cases", WG_MAX_CASES);
    }
    if (!wg_reserve((void *)&cases->points, &cases->capacity, cases->count + total, sizeof *base)) {
        return wg_refuse(why, "out of memory for %zu cases", cases->count + total);
    }
    for (size_t index = 0; index < total; index++) {
        wg_case point = *base;
        set_grid_point(family, grid, cases->given, index, &point);
        if (!check_case(family, &point, cases->given, why)) {
            return false;
        }
        cases->points[cases->count++] = point;
    }
    return true;
}

bool wg_expand_flags(const wg_family *family, const wg_axis_flags *flags, wg_cases *cases,
                     wg_reason *why) {
    wg_grid grid;
    bool expanded = wg_read_grid(family, flags, 0, &grid, why) &&
                    wg_expand_grid(family, &grid, &(wg_case){{0}}, cases, why);
    wg_grid_free(&grid);
    return expanded;
}

bool wg_expand_sweep(const wg_family *family, const wg_sweep *sweep, wg_cases *cases,
                     wg_reason *why) {
    *cases = (wg_cases){0};
    char *line = strdup(sweep->flags);
    if (!line) {
        return wg_refuse(why, "out of memory");
    }
    wg_options options;
    bool expanded = wg_parse_sweep_flags(family, line, &options, why) &&
                    wg_expand_flags(family, &options.axes, cases, why);
    free(line);
    return expanded;
}

bool wg_parse_case(const wg_family *family, const char *flags, wg_case *point, wg_reason *why) {
    wg_cases cases;
    bool parsed = wg_expand_sweep(family, &(wg_sweep){.flags = flags}, &cases, why);
    if (parsed && cases.count == 1) {
        *point = cases.points[0];
    } else if (parsed) {
        parsed = wg_refuse(why, "'%s' gives %zu cases, not one", flags, cases.count);
    }
    wg_cases_free(&cases);
    return parsed;
}
