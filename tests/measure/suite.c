#include "tests/measure/suite.h"

Suite *wg_test_suite(void) {
    Suite *suite = suite_create("measure");
    suite_add_tcase(suite, wg_stats_tests());
    suite_add_tcase(suite, wg_sampling_tests());
    suite_add_tcase(suite, wg_schedule_tests());
    suite_add_tcase(suite, wg_runner_tests());
    wg_add_gpu_tests(suite, wg_faulty_tests());
    return suite;
}
