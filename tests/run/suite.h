#ifndef WG_TEST_RUN_SUITE_H
#define WG_TEST_RUN_SUITE_H

#include <check.h>

/* Short, fixed timing on the host. */
#define BRIEFLY "--device cpu --cache hot --warmup 0 --iterations 6 "

TCase *wg_output_tests(void);
TCase *wg_recovery_tests(void);
TCase *wg_folder_tests(void);
TCase *wg_resume_tests(void);
TCase *wg_settings_tests(void);
TCase *wg_side_table_tests(void);
TCase *wg_variant_tests(void);
TCase *wg_counter_tests(void);

#endif
