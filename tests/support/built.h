/* Starts the built executables, as a user would. */
#ifndef WG_TEST_BUILT_H
#define WG_TEST_BUILT_H

#include "tests/support/invoke.h"

/* Call it before the tests leave the repository's root. */
void wg_find_built(void);
/* Runs build/bin/warpgauge-NAME in the current folder. `flags` is split at its spaces. */
wg_process_result wg_run_built(const char *name, const char *flags);

#endif
