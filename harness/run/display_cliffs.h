/* What follows the table of a sweep along one axis: each variant's cliffs, and the batch-8 line. */
#ifndef WG_DISPLAY_CLIFFS_H
#define WG_DISPLAY_CLIFFS_H

#include "harness/cliffs/batch8.h"
#include "harness/run/display.h"

enum { WG_MAX_CLIFFS_SHOWN = 8 }; /* for one variant */

/* The timed rows of the section on display. Start from zeros. */
typedef struct {
    struct wg_kept_row *items;
    size_t count, capacity;
    bool lacks_memory;
} wg_cliff_display;

/* Call it after each wg_display_result. It prints after a section's last row. */
void wg_display_cliffs(wg_cliff_display *kept, const wg_display *display, size_t job,
                       const wg_result *result);
void wg_cliff_display_free(wg_cliff_display *kept);

/* One variant's lines, with only the steepest cliffs of many. Returns false if memory ran out. */
bool wg_print_sweep_findings(FILE *stream, const char *variant, const char *axis, const char *unit,
                             const wg_sweep_point *points, size_t count);
void wg_print_batch8(FILE *stream, const char *variant, const wg_batch8 *test);

#endif
