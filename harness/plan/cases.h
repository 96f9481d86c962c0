/* Cases from axis flags: the product of their lists, with every other axis at its default. */
#ifndef WG_CASES_H
#define WG_CASES_H

#include "harness/plan/options.h"
#include "harness/plan/values.h"

enum { WG_CASE_NAME_SIZE = 512 };

/* A set of a family's axes, one bit each. */
typedef uint64_t wg_axis_set;

static inline wg_axis_set wg_axis_bit(size_t axis) {
    return (wg_axis_set)1 << axis;
}

/* Every case here has passed the family's `describe`. Start from zeros. */
typedef struct {
    wg_case *points;
    size_t count, capacity;
    wg_axis_set given; /* the axes that were not left to their defaults */
} wg_cases;

void wg_cases_free(wg_cases *cases);

/* One case from flags such as "--m 5 --dtype fp16". */
bool wg_parse_case(const wg_family *family, const char *flags, wg_case *point, wg_reason *why);

/* Fills `cases` with those of a sweep. Free them afterwards, even if it refuses. */
bool wg_expand_sweep(const wg_family *family, const wg_sweep *sweep, wg_cases *cases,
                     wg_reason *why);

/* Some axes of a case, as "m=5 dtype=fp16"; all of them, if the set is empty. */
const char *wg_format_case(const wg_family *family, const wg_case *point, wg_axis_set axes,
                           char buffer[WG_CASE_NAME_SIZE]);

/* Asks the family what a case costs, or why it makes no sense. */
bool wg_describe_case(const wg_family *family, const wg_case *point, wg_work *work, wg_reason *why);

/* The index of the axis of this name, or WG_NO_WORD. */
size_t wg_find_axis(const wg_family *family, wg_span name);
/* The axes that a shorthand sets. */
wg_axis_set wg_shorthand_axes(const wg_family *family, wg_span shorthand);

/* The lists of the axis flags. A shorthand is one list, so its axes move together. */
typedef struct {
    struct {
        wg_values values;
        wg_axis_set axes;
    } lists[WG_MAX_AXES];
    size_t count;
    wg_axis_set fixed; /* the axes whose values come from elsewhere */
} wg_grid;

/* Free the grid afterwards, even if it refuses. */
bool wg_read_grid(const wg_family *family, const wg_axis_flags *flags, wg_axis_set fixed,
                  wg_grid *grid, wg_reason *why);
void wg_grid_free(wg_grid *grid);

/* Appends a case for each point of the grid, the family's last axis moving fastest. The grid's
 * fixed axes take their values from `base`. */
bool wg_expand_grid(const wg_family *family, const wg_grid *grid, const wg_case *base,
                    wg_cases *cases, wg_reason *why);

/* The two steps above, where flags are all there is. */
bool wg_expand_flags(const wg_family *family, const wg_axis_flags *flags, wg_cases *cases,
                     wg_reason *why);

/* The family's `columns` for a case that no variant has yet been given. */
void wg_derive_columns(const wg_family *family, const wg_case *point, double *values);

#endif
