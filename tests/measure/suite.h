#ifndef WG_TEST_MEASURE_SUITE_H
#define WG_TEST_MEASURE_SUITE_H

#include "tests/support/support.h"

TCase *wg_stats_tests(void);
TCase *wg_sampling_tests(void);
TCase *wg_schedule_tests(void);
TCase *wg_runner_tests(void);
TCase *wg_faulty_tests(void);

#endif
