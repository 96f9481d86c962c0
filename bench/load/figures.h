/* From what the server and the monitor saw to a row's figures. */
#ifndef WG_LOAD_FIGURES_H
#define WG_LOAD_FIGURES_H

#include "bench/load/load.h"
#include "bench/load/monitor.h"

/* An `ok` result with every figure unknown. */
wg_result wg_blank_load_result(void);

/* NaN if `whole` is 0. */
double wg_count_ratio(int64_t part, int64_t whole);

/* A figure, and the ends of its interval from `low` on. */
void wg_report_estimate(wg_estimate estimate, size_t figure, size_t low, wg_result *result);
void wg_report_times(const wg_histogram *times, wg_result *result);
void wg_report_server_stats(const wg_server_stats *stats, wg_result *result);
/* After the server's stats. Only a soak raises alarms, since a short run says little of trends. */
void wg_report_monitor(const wg_monitor *monitor, bool is_soak, wg_result *result);
/* For work that took this long. */
void wg_report_work(const wg_device *device, const wg_work *work, double time_us,
                    wg_result *result);

#endif
