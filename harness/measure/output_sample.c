/* Each dimension is cut into spans. The sample takes both ends and a random index in every span:
 * first of the planes, then of each chosen plane's rows, then of each chosen row's columns. So rows
 * are few and hold several samples each, which suits references that do work for a whole row. */
#include "harness/measure/output_sample.h"

#include "harness/base/hash.h"

#include <math.h>
#include <stdlib.h>

enum {
    FINEST_SPAN = 16, /* of a sample that is not everything */
    ROW_SETUP = 64    /* what starting a row may cost, in elements */
};

typedef struct {
    int64_t extent, span;
} dimension;

typedef struct {
    dimension planes, rows, columns;
} sample_grid;

/* An upper bound. */
static int64_t positions(dimension axis) {
    const int64_t count = (axis.extent - 1) / axis.span + 3;
    return count < axis.extent ? count : axis.extent;
}

static int64_t elements(const sample_grid *grid) {
    return positions(grid->planes) * positions(grid->rows) * positions(grid->columns);
}

static double cost(const sample_grid *grid, double row_work) {
    const double share =
        (double)(positions(grid->columns) + ROW_SETUP) / (double)grid->columns.extent;
    return (double)(positions(grid->planes) * positions(grid->rows)) * row_work * fmin(share, 1);
}

static bool widen(dimension *axis, int64_t limit) {
    if (axis->span >= limit || axis->span >= axis->extent) {
        return false;
    }
    axis->span *= 2;
    return true;
}

/* Halves the sampling density of the rows or the columns, whichever has more positions. False once
 * neither can be reduced. */
static bool coarsen(sample_grid *grid) {
    const bool is_wide = positions(grid->columns) > positions(grid->planes) * positions(grid->rows);
    return (is_wide && widen(&grid->columns, INT64_MAX)) || widen(&grid->rows, INT64_MAX) ||
           widen(&grid->planes, INT64_MAX) || widen(&grid->columns, INT64_MAX);
}

static sample_grid fit_to_budget(const wg_operand *output, double work, wg_sample_budget budget) {
    sample_grid grid = {{output->planes, 1}, {output->rows, 1}, {output->columns, 1}};
    if (elements(&grid) <= budget.max_elements && work <= budget.cheap_work) {
        return grid;
    }
    const double row_work = work / (double)(output->planes * output->rows);
    grid.rows.span = grid.columns.span = FINEST_SPAN;
    while ((elements(&grid) > budget.max_elements || cost(&grid, row_work) > budget.cheap_work) &&
           (widen(&grid.rows, WG_SAMPLED_TILE) || widen(&grid.columns, WG_SAMPLED_TILE))) {
    }
    while ((elements(&grid) > budget.max_elements || cost(&grid, row_work) > budget.max_work) &&
           coarsen(&grid)) {
    }
    return grid;
}

/* The position to sample after `previous`; the extent once there are no more. */
static int64_t next_position(dimension axis, int64_t previous, uint64_t *random) {
    const int64_t last = axis.extent - 1;
    if (previous == last || axis.span == 1) {
        return previous + 1;
    }
    const int64_t start = previous == 0 ? 1 : (previous / axis.span + 1) * axis.span;
    const int64_t span_end = (start / axis.span + 1) * axis.span;
    const int64_t choices = (span_end < last ? span_end : last) - start;
    return choices > 0 ? start + wg_random_below(random, choices) : last;
}

int64_t *wg_sample_elements(const wg_operand *output, double work, wg_sample_budget budget,
                            uint64_t seed, size_t *count) {
    const sample_grid grid = fit_to_budget(output, work, budget);
    int64_t *indices = malloc((size_t)elements(&grid) * sizeof *indices);
    *count = 0;
    if (!indices) {
        return NULL;
    }
    for (int64_t plane = 0; plane < output->planes;
         plane = next_position(grid.planes, plane, &seed)) {
        for (int64_t row = 0; row < output->rows; row = next_position(grid.rows, row, &seed)) {
            const int64_t start = (plane * output->rows + row) * output->columns;
            for (int64_t column = 0; column < output->columns;
                 column = next_position(grid.columns, column, &seed)) {
                indices[(*count)++] = start + column;
            }
        }
    }
    return indices;
}
