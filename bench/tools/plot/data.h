/* Writes what a chart's script reads; plots/common/style.gp describes it. */
#ifndef WG_PLOT_DATA_H
#define WG_PLOT_DATA_H

#include "bench/tools/plot/files.h"
#include "bench/tools/plot/points.h"

#define WG_CHART_VARIABLES "variables.gp"

/* A tab-separated file of numbers for each curve, and all the text in WG_CHART_VARIABLES. */
bool wg_write_chart_data(const wg_points *points, const wg_results *results, bool is_recorded,
                         const wg_path *folder, wg_reason *why);

#endif
