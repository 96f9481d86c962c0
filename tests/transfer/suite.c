#include "tests/transfer/suite.h"

#include "bench/transfer/transfer.h"
#include "tests/support/support.h"

wg_process_result wg_transfer_with(const char *flags) {
    return wg_await(wg_launch_main(wg_transfer_main, flags));
}

Suite *wg_test_suite(void) {
    Suite *suite = suite_create("transfer");
    suite_add_tcase(suite, wg_command_tests());
    suite_add_tcase(suite, wg_trial_tests());
    suite_add_tcase(suite, wg_timeline_tests());
#if WG_CUDA
    wg_add_gpu_tests(suite, wg_card_tests());
#endif
    return suite;
}
