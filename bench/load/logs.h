/* The tables beside load.csv: the windows of a monitor, and the steps of a ramp. */
#ifndef WG_LOAD_LOGS_H
#define WG_LOAD_LOGS_H

#include "bench/load/load.h"
#include "bench/load/monitor.h"

/* A wg_benchmark's `side_tables`. */
extern wg_side_table *const wg_load_side_tables[];

void wg_log_step(const wg_job *job, const wg_server_stats *stats, bool is_first);
/* The monitor's latest window, and the work that was done in it. */
void wg_log_window(const wg_job *job, const wg_monitor *monitor, const wg_work *work);

#endif
