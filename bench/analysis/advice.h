/* Advice on a network's batch, in words, from the rows of model.csv and layers.csv alone. */
#ifndef WG_ADVICE_H
#define WG_ADVICE_H

#include "bench/analysis/batches.h"

/* `layers` may be NULL, and so may `variant`, as for wg_is_advised. The limits' calibrations must
 * have passed wg_check_calibrations. Prints nothing where there is no advice. Returns false if
 * memory ran out. */
bool wg_print_advice(FILE *stream, const wg_table *rows, const wg_table *layers,
                     const wg_limits *limits, const char *variant);

#endif
