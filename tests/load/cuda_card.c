/* Each test on a card, with a tiny network. The program checks every batch's response itself. */
#include "tests/load/suite.h"

#define TINY "--model tiny.csv --batch 2 --extreme-items 3 "

START_TEST(streams_serve_beside_each_tenant) {
    const wg_table *rows = wg_load_rows(TINY "--streams 2 --rate 20 --duration-ms 500 --tenant "
                                             "none,compute,memory,pcie,process --out run");
    ck_assert_uint_eq(wg_table_rows(rows), 5);
    for (size_t row = 0; row < 5; row++) {
        ck_assert_double_gt(wg_figure(rows, row, "time_us"), 0);
    }
    const wg_table *log = wg_expect_table(wg_read_file("run/load-log.csv"));
    ck_assert_double_gt(wg_table_number(log, 159, "device_bytes"), 0);
}
END_TEST

START_TEST(the_cpu_takes_over_from_the_card) {
    const wg_table *rows =
        wg_load_rows(TINY "--rate 20 --duration-ms 1000 --fail-ms 500 --fallback");
    ck_assert_double_gt(wg_figure(rows, 0, "fallback_pct"), 10);
    ck_assert_double_eq(wg_figure(rows, 0, "dropped"), 0);
}
END_TEST

START_TEST(tenants_run_alone_and_memory_is_churned) {
    wg_write_file("shapes.csv",
                  "test,tenant\nutil,one-block\nutil,memory\nutil,compute\nchurn,none\n");
    const wg_table *rows = wg_load_rows("--shapes shapes.csv --duration-ms 100");
    ck_assert_double_ge(wg_figure(rows, 0, "time_us"), 250);
    ck_assert_double_gt(wg_figure(rows, 1, "gbps"), 0);
    ck_assert_double_gt(wg_figure(rows, 2, "tflops"), 0);
    ck_assert_double_gt(wg_figure(rows, 3, "largest_bytes"), 0);
    ck_assert_double_le(wg_figure(rows, 3, "largest_bytes"), wg_figure(rows, 3, "free_bytes"));
}
END_TEST

START_TEST(an_injected_leak_on_the_card_is_flagged) {
    const char *note = wg_alarms_of_leak(0, 1 << 20);
    wg_expect_within(note, "leak: the card's memory in use grew");
}
END_TEST

TCase *wg_card_tests(void) {
    TCase *tests = wg_scratch_tests("card");
    tcase_set_tags(tests, "sanitize");
    tcase_add_test(tests, tenants_run_alone_and_memory_is_churned);
    return tests;
}

/* Requests arrive by the wall clock, which an emulated or sanitized card may not keep up with. */
TCase *wg_card_serving_tests(void) {
    TCase *tests = wg_scratch_tests("card serving");
    tcase_add_test(tests, streams_serve_beside_each_tenant);
    tcase_add_test(tests, the_cpu_takes_over_from_the_card);
    tcase_add_test(tests, an_injected_leak_on_the_card_is_flagged);
    return tests;
}
