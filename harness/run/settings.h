/* Everything that decides a run's rows, kept in FAMILY.settings so that --resume can refuse a run
 * that has changed. They are taken from the job list and not from the command line, so a default
 * equals the same value typed out. */
#ifndef WG_RUN_SETTINGS_H
#define WG_RUN_SETTINGS_H

#include "harness/plan/job_list.h"

/* Free `settings` afterwards. `earlier` are those of the run being resumed, or empty. */
void wg_describe_settings(const wg_job_list *job_list, const wg_environment *earlier,
                          wg_environment *settings);

bool wg_check_build(const wg_environment *earlier, const wg_environment *settings, wg_reason *why);

typedef enum { WG_NOTHING_CHANGED, WG_FLAGS_CHANGED, WG_INPUTS_CHANGED } wg_change;

/* `why` names every change. Cases that axis flags add after the earlier run's are not a change. */
wg_change wg_compare_settings(const wg_job_list *job_list, const wg_environment *earlier,
                              wg_reason *why);

#endif
