#ifndef WG_TEST_DOCTOR_SUITE_H
#define WG_TEST_DOCTOR_SUITE_H

#include "bench/doctor/checks.h"
#include "bench/doctor/gather.h"
#include "tests/support/invoke.h"

/* Small enough for any card. */
extern const wg_test_plan wg_light_test_plan;

/* The checks last until the next call. */
const wg_checks *wg_checked(const wg_facts *facts, const wg_doctor_options *options);
/* The check must exist, with this verdict, and these words in its finding or its advice. */
const wg_check *wg_expect_check(const wg_checks *checks, int card, const char *name,
                                wg_health verdict, const char *words);

/* Loads the mock libraries in place of the driver's, for the rest of the test. */
void wg_use_mocks(const char *script);
/* Queries the mocks, and puts no card to work. The facts last until the next call. */
wg_facts *wg_gather_at_rest(const char *script, double timeout_s);

TCase *wg_part_tests(void);
TCase *wg_check_tests(void);
TCase *wg_option_tests(void);
TCase *wg_gathering_tests(void);
TCase *wg_load_test_tests(void);
TCase *wg_gpu_card_tests(void);

#endif
