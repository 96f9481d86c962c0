/* The emulator's own tests. */
#ifndef WG_EMULATOR_SUITE_H
#define WG_EMULATOR_SUITE_H

#include "tests/support/support.h"

TCase *wg_instruction_tests(void);
TCase *wg_injected_bug_tests(void);

#endif
