#include "tests/load/suite.h"

#include "bench/load/load.h"
#include "tests/support/support.h"

wg_process_result wg_load_with(const char *flags) {
    wg_write_file("tiny.csv", "op,name,c,h,w,k,r,s,rows,in,out,act\n"
                              "conv,stem,8,4,4,8,1,1,,,,relu\n"
                              "linear,head,,,,,,,1,128,16,\n");
    wg_write_file("pool.csv", "op,name,c,h,w,k,r,s\navgpool,pool,8,4,4,8,4,4\n");
    return wg_await(wg_launch_main(wg_load_main, flags));
}

const wg_table *wg_load_rows(const char *flags) {
    char line[2 * WG_TEXT_SIZE];
    snprintf(line, sizeof line, "--format csv %s", flags);
    const wg_process_result ending = wg_load_with(line);
    ck_assert_msg(ending.status == WG_EXIT_OK, "%.600s%.3000s", ending.err, ending.out);
    return wg_expect_table(ending.out);
}

double wg_figure(const wg_table *rows, size_t row, const char *column) {
    ck_assert_msg(strcmp(wg_table_text(rows, row, "status"), "ok") == 0, "row %zu: %s", row,
                  wg_table_text(rows, row, "note"));
    return wg_table_number(rows, row, column);
}

Suite *wg_test_suite(void) {
    Suite *suite = suite_create("load");
    suite_add_tcase(suite, wg_queueing_tests());
    suite_add_tcase(suite, wg_alarm_tests());
    suite_add_tcase(suite, wg_arrival_tests());
    suite_add_tcase(suite, wg_command_tests());
#if WG_CUDA
    wg_add_gpu_tests(suite, wg_card_tests());
    wg_add_gpu_tests(suite, wg_card_serving_tests());
#endif
    return suite;
}
