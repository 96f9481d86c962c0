/* The human-readable table. Its widths come from the job list, so rows can be printed as they
 * finish.
 */
#ifndef WG_DISPLAY_H
#define WG_DISPLAY_H

#include "harness/run/display_workarounds.h"
#include "harness/table/printer.h"

/* A section is a run of sets with one sweep name, cache setting and mode. Start with `stream`,
 * `job_list` and `device`, and zeros. */
typedef struct {
    FILE *stream;
    const wg_job_list *job_list;
    const char *device;
    const wg_job_set *section_end;
    wg_axis_set swept; /* the axes that vary in the section, less those that only follow another */
    wg_axis_set shown; /* those that have a column */
    bool shows_names;
    wg_figure_column figures[WG_MAX_FIGURES + WG_MAX_DERIVED + WG_COUNTERS];
    size_t figure_count;
    wg_printer table;
    wg_workaround_display workarounds;
} wg_display;

/* `row` is the result as it is written. Results must come in the order of their jobs. */
void wg_display_result(wg_display *display, size_t job, const wg_result *result,
                       const wg_cells *row);

/* Prints every case, an axis a column. */
void wg_display_cases(FILE *stream, const wg_job_list *job_list);

#endif
