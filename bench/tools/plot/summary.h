/* The few lines that end a benchmark run. */
#ifndef WG_PLOT_SUMMARY_H
#define WG_PLOT_SUMMARY_H

#include "bench/analysis/records.h"

void wg_print_summary(FILE *out, const wg_results *results, bool is_recorded);

#endif
