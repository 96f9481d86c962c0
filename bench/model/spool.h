/* The table of layers. Workers leave each pass's rows in a temporary file that they inherit. The
 * supervisor adopts them along with the pass's own row, so a pass that is measured again, after a
 * lost worker or on resuming, is still in the table once. */
#ifndef WG_SPOOL_H
#define WG_SPOOL_H

#include "bench/network/pass.h"
#include "harness/cli/agenda.h"
#include "harness/table/writer.h"

/* `folder` may be NULL. When resuming, its layers.csv serves the rows that are kept. */
bool wg_open_spool(const char *folder, bool resumes, wg_reason *why);
/* Says which agenda the next workers' jobs belong to. */
void wg_spool_agenda(const wg_agenda *agenda);

/* In the worker. `times_us` has one run of each step. It notes in `result` where they lie. */
void wg_spool_layers(const wg_job *job, const wg_settings *settings, const wg_device *device,
                     const wg_pass *pass, const double *times_us, wg_result *result);
/* A wg_method's `accompany`. It updates the folder's copy, so that a killed run has its layers. */
void wg_adopt_layers(const wg_cells *row, const wg_result *measured);

/* Brings the folder's copy up to date, if there is a folder. A fault stays until it is mended. */
bool wg_copy_spool(wg_reason *why);
wg_table *wg_read_spool(wg_reason *why);
void wg_close_spool(void);

#endif
