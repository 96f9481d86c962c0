#ifndef WG_TEST_TRANSFER_SUITE_H
#define WG_TEST_TRANSFER_SUITE_H

#include "tests/support/invoke.h"

/* Runs warpgauge-transfer in a process of its own. `flags` is split at its spaces. */
wg_process_result wg_transfer_with(const char *flags);

TCase *wg_command_tests(void);
TCase *wg_trial_tests(void);
TCase *wg_timeline_tests(void);
TCase *wg_card_tests(void);

#endif
