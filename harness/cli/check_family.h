#ifndef WG_CLI_CHECK_FAMILY_H
#define WG_CLI_CHECK_FAMILY_H

#include "harness/plan/benchmark.h"

/* Refuses a family that is too large for the harness, or whose names would be ambiguous as flags,
 * as columns or in --variant. */
bool wg_check_family(const wg_benchmark *benchmark, wg_reason *why);

#endif
