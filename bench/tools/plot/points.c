#include "bench/tools/plot/points.h"

#include "bench/tools/plot/title.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static bool allows(const char *list, const char *word) {
    return !list || wg_is_listed(list, word);
}

static bool meets(const wg_record *row, const wg_condition *condition) {
    return condition->column &&
           wg_is_listed(condition->values, wg_record_text(row, condition->column));
}

bool wg_meets_all(const wg_record *row, const wg_condition conditions[WG_MAX_CONDITIONS]) {
    bool holds = true;
    for (size_t i = 0; holds && i < WG_MAX_CONDITIONS && conditions[i].column; i++) {
        holds = meets(row, &conditions[i]);
    }
    return holds;
}

static bool fits(const wg_source *source, const wg_record *row) {
    const bool is_own = row->axes && !row->schema;
    return allows(source->families, is_own ? "own" : row->family) &&
           allows(source->sweeps, wg_record_text(row, "sweep")) && !meets(row, &source->unless) &&
           wg_meets_all(row, source->where);
}

/* The label's index, which is the count of labels for a new one. */
static size_t find_label(const wg_labels *labels, const wg_label *label) {
    size_t index = 0;
    while (index < labels->count && strcmp(labels->text[index].text, label->text) != 0) {
        index++;
    }
    return index;
}

/* A point that would need more labels than a chart has room for is only counted. */
static void add_point(wg_points *points, const wg_source *source, const wg_record *row) {
    wg_point point = {.row = row,
                      .source = source,
                      .x = source->x ? wg_record_value(row, source->x) : 0,
                      .y = wg_record_value(row, source->y)};
    if (!isfinite(point.x) || !isfinite(point.y) || point.x < 0 || point.y <= 0) {
        return;
    }
    struct {
        wg_labels *labels;
        const char *pattern;
        size_t *index;
        wg_label label;
    } parts[] = {{&points->panels, source->panel, .index = &point.panel},
                 {&points->series, source->series, .index = &point.series},
                 {&points->categories, source->category, .index = &point.category}};
    for (size_t i = 0; i < WG_COUNT(parts); i++) {
        parts[i].label = wg_record_label(row, parts[i].pattern ? parts[i].pattern : "");
        *parts[i].index = find_label(parts[i].labels, &parts[i].label);
        if (*parts[i].index == WG_MAX_LABELS || point.panel == WG_MAX_PANELS) {
            points->omitted++;
            return;
        }
    }
    if (source->category && !source->x) {
        uint16_t *place = &points->bar_places[point.panel][point.category];
        *place = *place > 0 ? *place : ++points->bar_counts[point.panel];
        point.x = *place;
    }
    for (size_t i = 0; i < WG_COUNT(parts); i++) {
        wg_labels *labels = parts[i].labels;
        if (*parts[i].index == labels->count) {
            labels->text[labels->count] = parts[i].label;
            labels->first_source[labels->count] = source;
            labels->first_row[labels->count++] = row;
        }
    }
    points->items[points->count++] = point;
}

/* Adds the row if this is the first source that it fits. */
static void add_row(wg_points *points, const wg_chart *chart, const wg_source *source,
                    const wg_record *row) {
    const wg_source *first = chart->sources;
    while (first <= source && !fits(first, row)) {
        first++;
    }
    if (first == source) {
        do {
            add_point(points, source, row);
        } while (source++->shares_rows);
    }
}

static int compare_points(const void *left, const void *right) {
    const wg_point *a = left;
    const wg_point *b = right;
    if (a->panel != b->panel) {
        return a->panel < b->panel ? -1 : 1;
    }
    if (a->series != b->series) {
        return a->series < b->series ? -1 : 1;
    }
    return a->x != b->x ? (a->x > b->x) - (a->x < b->x) : (a->y > b->y) - (a->y < b->y);
}

bool wg_share_curve(const wg_point *a, const wg_point *b) {
    return a->panel == b->panel && a->series == b->series;
}

/* Where autotuning changes tiles the two counts do not compare. The boundary is then the one that
 * the old tiles would have crossed. */
static bool starts_wave(const wg_point *before, const wg_point *point) {
    const double had = wg_record_number(before->row, "waves");
    if (wg_record_is(point->row, "config", wg_record_text(before->row, "config"))) {
        return had > 0 && ceil(wg_record_number(point->row, "waves")) > ceil(had);
    }
    return wg_outgrows_waves(had, point->x / before->x);
}

/* Across a gap in x, nothing says where a step or a new wave came, so none is marked. */
static void mark_steps(wg_points *points) {
    for (size_t i = 1; i < points->count; i++) {
        wg_point *point = &points->items[i];
        const wg_point *before = point - 1;
        if (wg_share_curve(before, point) && point->x == before->x + 1) {
            point->step_percent = 100 * (point->y / before->y - 1);
            point->starts_wave = starts_wave(before, point);
        }
    }
}

wg_points *wg_select_points(const wg_chart *chart, const wg_results *results, wg_reason *why) {
    const size_t row_count = results->row_count + results->side_row_count;
    wg_points *points = calloc(1, sizeof *points);
    if (points) {
        points->items = calloc(row_count * WG_MAX_SOURCES + 1, sizeof *points->items);
    }
    if (!points || !points->items) {
        wg_refuse(why, "out of memory for the chart %s", chart->name);
        free(points);
        return NULL;
    }
    bool has_subject = false;
    for (size_t s = 0; s < WG_MAX_SOURCES && chart->sources[s].y; s++) {
        const size_t earlier = points->count;
        for (size_t i = 0; i < row_count; i++) {
            const wg_record *row = &results->rows[i];
            if (i >= results->row_count || row->is_ok) {
                add_row(points, chart, &chart->sources[s], row);
            }
        }
        has_subject |= points->count > earlier && !chart->sources[s].is_context;
    }
    points->count = has_subject ? points->count : 0;
    qsort(points->items, points->count, sizeof *points->items, compare_points);
    mark_steps(points);
    points->title = wg_compute_title(chart, points);
    return points;
}

void wg_free_points(wg_points *points) {
    if (points) {
        free(points->items);
        free(points);
    }
}
