/* The line after a case that needs a workaround: why it does, what the baseline ran, and what
 * each workaround gains. */
#ifndef WG_DISPLAY_WORKAROUNDS_H
#define WG_DISPLAY_WORKAROUNDS_H

#include "harness/plan/job_list.h"

#include <stdio.h>

/* What is known of the case on display. Start from zeros. */
typedef struct {
    wg_reason fault;
    char baseline[2 * WG_TEXT_SIZE];
    char gains[2 * WG_TEXT_SIZE];
} wg_workaround_display;

/* Call it after each row. It prints after a case's last. */
void wg_display_workarounds(wg_workaround_display *known, FILE *stream, const wg_job_list *job_list,
                            size_t job, const wg_result *result);

#endif
