/* --noise: each row's spread between processes, from repeats of one build. */
#ifndef WG_COMPARE_REPEATS_H
#define WG_COMPARE_REPEATS_H

#include "bench/tools/compare/request.h"

/* Sets the spread of both sides' rows, where the repeats have them. Refuses repeats of another
 * device, or that give no row a spread. */
bool wg_learn_spreads(const wg_compare_request *request, wg_side *before, wg_side *after,
                      wg_reason *why);

#endif
