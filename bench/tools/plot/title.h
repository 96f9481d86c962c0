/* A chart's title: what its points show, with the number. */
#ifndef WG_PLOT_TITLE_H
#define WG_PLOT_TITLE_H

#include "bench/tools/plot/points.h"

wg_label wg_compute_title(const wg_chart *chart, const wg_points *points);

#endif
