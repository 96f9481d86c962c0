/* What a run prints, and its exit status. */
#include "tests/run/suite.h"
#include "tests/support/invoke.h"
#include "tests/support/toy.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

static wg_process_result expect_status(const char *flags, int status) {
    wg_process_result ending = wg_invoke(&wg_toy_program, flags);
    ck_assert_msg(ending.status == status, "%s: status %d: %s", flags, ending.status, ending.err);
    return ending;
}

static size_t occurrences(const char *text, const char *part) {
    size_t count = 0;
    for (; (text = strstr(text, part)); text++) {
        count++;
    }
    return count;
}

START_TEST(a_row_has_the_promised_columns) {
    wg_process_result ending =
        expect_status(BRIEFLY "--format csv --n 100 --variant right,base", 0);
    wg_expect_within(
        ending.out,
        "family,sweep,name,n,w,pad_h,pad_w,word,kind,bytes,variant,origin,status,"
        "time_us,time_lo_us,time_hi_us,samples,spread_pct,item_us,tflops,gbps,"
        "vs_vendor,vs_vendor_lo,vs_vendor_hi,flops,work_bytes,floor_us,bound,error,"
        "config,kernel,tiles,waves,workspace_bytes,fallbacks,causes,sectors_per_request,"
        "dram_bytes,l2_hit_pct,bank_conflicts,occupancy_pct,tensor_pct,cache,mode,data,sm_mhz,"
        "watts,joules,pj_per_byte,throttle,note\n"
        "toy,,n=100,100,100,0,0,1,plain,0,right,host,ok,");
    const wg_table *table = wg_expect_table(ending.out);
    ck_assert_uint_eq(wg_table_rows(table), 2);
    double time_us = wg_table_number(table, 0, "time_us");
    ck_assert_double_le(wg_table_number(table, 0, "time_lo_us"), time_us);
    ck_assert_double_ge(wg_table_number(table, 0, "time_hi_us"), time_us);
    ck_assert_double_eq_tol(wg_table_number(table, 0, "item_us") * 100 / time_us, 1, 1e-5);
    ck_assert_double_eq_tol(wg_table_number(table, 0, "gbps") * time_us, 0.8, 1e-5);
    ck_assert_double_gt(wg_table_number(table, 0, "vs_vendor"), 0);
    static const char *const cells[][2] = {
        {"samples", "6"},  {"flops", "100"},   {"work_bytes", "800"}, {"cache", "hot"},
        {"mode", "burst"}, {"data", "random"}, {"spread_pct", ""},    {"watts", ""}};
    for (size_t i = 0; i < WG_COUNT(cells); i++) {
        ck_assert_str_eq(wg_table_text(table, 0, cells[i][0]), cells[i][1]);
    }
}
END_TEST

START_TEST(the_table_heads_each_sweep_and_shows_notes) {
    wg_process_result ending = expect_status("--device cpu --iterations 3 --variant picky", 0);
    wg_expect_within(ending.out, "toy host on the CPU, ");
    wg_expect_within(ending.out, ": hot cache, burst mode, random data\n  n  variant ");
    wg_expect_within(ending.out, "\n\ntoy trap on the CPU, ");
    wg_expect_within(ending.out, ": cold cache");
    wg_expect_within(ending.out, "\n  3  picky       skipped  ");
    wg_expect_within(ending.out, "not \"this\" one, thanks\n");
}
END_TEST

START_TEST(a_wrong_row_has_no_time_and_fails_the_run) {
    wg_process_result ending = expect_status(BRIEFLY "--format json --n 3,4 --variant wrong", 1);
    wg_expect_within(ending.out, "\"status\": \"wrong\", \"time_us\": null");
    wg_expect_within(ending.out, "\"status\": \"ok\"");
    wg_expect_within(ending.err, "1 wrong and 0 failed of 2 rows");
}
END_TEST

START_TEST(measuring_nothing_is_a_failure) {
    wg_expect_within(expect_status(BRIEFLY "--n 3 --variant picky", 1).err, "nothing was measured");
}
END_TEST

START_TEST(a_configuration_can_be_forced_if_it_exists) {
    wg_process_result ending =
        expect_status(BRIEFLY "--format csv --n 4 --variant many --config c99", 0);
    ck_assert_str_eq(wg_table_text(wg_expect_table(ending.out), 0, "config"), "c99");
    ending = expect_status(BRIEFLY "--n 4 --variant many,base --config nope", WG_EXIT_USAGE);
    wg_expect_within(ending.err, "--config nope");
}
END_TEST

START_TEST(verbose_prints_each_autotuned_configuration) {
    wg_process_result ending =
        expect_status(BRIEFLY "--n 4 --variant many --tune 128 --verbose", 0);
    ck_assert_uint_eq(occurrences(ending.err, "race n=4 many c"), 128);
    ck_assert_uint_eq(occurrences(ending.err, "dropped: "), 1);
    wg_expect_within(ending.err, "race n=4 many c5 dropped: unlucky number\n");
    ck_assert_uint_eq(occurrences(expect_status(BRIEFLY "--n 4 --variant many", 0).err, "race"), 0);
}
END_TEST

START_TEST(profiling_times_nothing) {
    wg_process_result ending = expect_status("--device cpu --format csv --n 4,5 --profile", 0);
    const wg_table *table = wg_expect_table(ending.out);
    ck_assert_uint_eq(wg_table_rows(table), 2);
    ck_assert_str_eq(wg_table_text(table, 1, "time_us"), "");
}
END_TEST

START_TEST(what_a_kernel_prints_stays_out_of_the_results) {
    wg_process_result ending = expect_status(BRIEFLY "--format csv --n 4 --variant noisy", 0);
    ck_assert_uint_eq(occurrences(ending.out, "chatter"), 0);
    wg_expect_within(ending.err, "chatter");
}
END_TEST

START_TEST(without_a_gpu_it_points_to_the_host_and_leaves_nothing_behind) {
    setenv("CUDA_VISIBLE_DEVICES", "", 1);
    wg_process_result ending = expect_status("--n 4 --format json --out run", WG_EXIT_NO_GPU);
    wg_expect_within(ending.err, "no usable GPU: ");
    wg_expect_within(ending.err, "--device cpu");
    ck_assert_str_eq(ending.out, "");
    ck_assert_int_ne(access("run", F_OK), 0);
}
END_TEST

START_TEST(output_that_cannot_be_written_is_an_error) {
    int ends[2];
    ck_assert_int_eq(pipe(ends), 0);
    close(ends[0]);
    wg_process_result ending =
        wg_await(wg_launch(&wg_toy_program, BRIEFLY "--n 4 --out run", ends[1]));
    ck_assert_int_eq(ending.status, 1);
    wg_expect_within(ending.err, "cannot write to standard output: Broken pipe");
    ck_assert_uint_eq(wg_table_rows(wg_expect_table(wg_read_file("run/toy.csv"))), 1);

    static const char *const commands[] = {BRIEFLY "--n 4 --format csv", "--list", "--help"};
    int full = open("/dev/full", O_WRONLY);
    for (size_t i = 0; i < WG_COUNT(commands); i++) {
        ending = wg_await(wg_launch(&wg_toy_program, commands[i], full));
        ck_assert_int_eq(ending.status, 1);
        ck_assert_uint_eq(occurrences(ending.err, "No space left on device"), 1);
    }
}
END_TEST

TCase *wg_output_tests(void) {
    TCase *tests = wg_scratch_tests("output");
    tcase_add_test(tests, a_row_has_the_promised_columns);
    tcase_add_test(tests, the_table_heads_each_sweep_and_shows_notes);
    tcase_add_test(tests, a_wrong_row_has_no_time_and_fails_the_run);
    tcase_add_test(tests, measuring_nothing_is_a_failure);
    tcase_add_test(tests, a_configuration_can_be_forced_if_it_exists);
    tcase_add_test(tests, verbose_prints_each_autotuned_configuration);
    tcase_add_test(tests, profiling_times_nothing);
    tcase_add_test(tests, what_a_kernel_prints_stays_out_of_the_results);
    tcase_add_test(tests, without_a_gpu_it_points_to_the_host_and_leaves_nothing_behind);
    tcase_add_test(tests, output_that_cannot_be_written_is_an_error);
    return tests;
}
