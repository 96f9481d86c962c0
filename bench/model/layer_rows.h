/* The rows of layers.csv: each step of each pass that is timed. */
#ifndef WG_LAYER_ROWS_H
#define WG_LAYER_ROWS_H

#include "bench/network/pass.h"
#include "harness/measure/measure.h"
#include "harness/results/side_table.h"

extern wg_side_table wg_layer_side_table;

/* In the worker. `times_us` has one run of each step. */
void wg_add_layers(const wg_job *job, const wg_settings *settings, const wg_device *device,
                   const wg_pass *pass, const double *times_us);

#endif
