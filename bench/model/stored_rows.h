/* A framework's memory for rows of model.csv that lack `framework_bytes`, as format 1 does. */
#ifndef WG_MODEL_STORED_ROWS_H
#define WG_MODEL_STORED_ROWS_H

#include "harness/table/csv.h"

/* For wg_memory_options. It knows a built-in network, and a table that is still at the row's path
 * and still has the row's FLOPs. */
bool wg_recompute_framework_bytes(const wg_table *rows, size_t row, double *bytes,
                                  double *gradient_bytes);

#endif
