/* Statistics of one row over many runs, as pure functions of its values' logarithms.
 * docs/compare.md states the rules. */
#ifndef WG_LEVELS_H
#define WG_LEVELS_H

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    double threshold;   /* the least change that is claimed */
    double least_noise; /* a standard deviation, however well the values agree */
} wg_shift_rules;

/* Values from `first` up to the next level's first. */
typedef struct {
    size_t first;
    double median;
} wg_level;

/* Cuts a history into levels of two values or more, each clearly apart from the next, and returns
 * how many. `levels` and `scratch` have room for `count`. */
size_t wg_find_levels(const double *values, size_t count, wg_shift_rules rules, wg_level *levels,
                      double *scratch);

/* The median, and a standard deviation that outliers do not sway. Values that are NaN are left out.
 */
typedef struct {
    double median, deviation;
    size_t count;
} wg_center;

/* `scratch` has room for `count`. */
wg_center wg_find_center(const double *values, size_t count, double *scratch);
/* The same; but where a clear gap of over `least_gap` splits the values, those of the ones below
 * it, if they are an eighth of all, or a lone one is a quarter. `count` is still of all. It
 * overwrites `values`. */
wg_center wg_find_fast_level(double *values, size_t count, double least_gap, double *scratch);

#endif
