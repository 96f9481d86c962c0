/* Statistics of one row over many runs, as pure functions of its times' logarithms.
 * docs/fleet.md states the rules. */
#ifndef WG_COMPARE_MANY_H
#define WG_COMPARE_MANY_H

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
} wg_crowd;

/* `scratch` has room for `count`. */
wg_crowd wg_describe_crowd(const double *values, size_t count, double *scratch);

#endif
