#include "tests/run/suite.h"

#include "tests/support/support.h"

Suite *wg_test_suite(void) {
    Suite *suite = suite_create("run");
    suite_add_tcase(suite, wg_output_tests());
    suite_add_tcase(suite, wg_recovery_tests());
    suite_add_tcase(suite, wg_folder_tests());
    suite_add_tcase(suite, wg_resume_tests());
    suite_add_tcase(suite, wg_settings_tests());
    suite_add_tcase(suite, wg_side_table_tests());
    suite_add_tcase(suite, wg_variant_tests());
    suite_add_tcase(suite, wg_counter_tests());
    return suite;
}
