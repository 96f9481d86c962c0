/* --resume finishes a run wherever it was cut off, and harms no other. */
#include "tests/run/suite.h"
#include "tests/support/invoke.h"
#include "tests/support/toy.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#define PAIRS BRIEFLY "--shapes in.csv --variant right,base --format csv --out run"
#define RESULTS "run/toy.csv"

enum { PAIR_ROWS = 6, CUTS = 24 };

static wg_process_result expect_status(const char *flags, int status) {
    const wg_process_result ending = wg_invoke(&wg_toy_program, flags);
    ck_assert_msg(ending.status == status, "%s: status %d: %s", flags, ending.status, ending.err);
    return ending;
}

static const char *measure_pairs(void) {
    wg_write_file("in.csv", "name,n\nplain,4\n\"two, \"\"quoted\"\"\",5\nlast,6\n");
    return expect_status(PAIRS, 0).out;
}

START_TEST(a_file_cut_anywhere_is_finished_and_keeps_its_whole_cases) {
    const char *whole = measure_pairs();
    const size_t size = strlen(whole);
    const size_t last_case = (size_t)(strstr(whole, "toy,,last") - whole);
    const size_t second_case = (size_t)(strstr(whole, "toy,,\"two") - whole);
    const size_t edges[] = {0,         3,       second_case, second_case + 10, last_case - 1,
                            last_case, size - 1};
    unsigned seed = 3;
    for (size_t i = 0; i < CUTS; i++) {
        const size_t cut = i < WG_COUNT(edges) ? edges[i] : (size_t)rand_r(&seed) % size;
        wg_write_file(RESULTS, whole);
        ck_assert_int_eq(truncate(RESULTS, (off_t)cut), 0);
        const char *shown = expect_status(PAIRS " --resume", 0).out;
        ck_assert_str_eq(wg_read_file(RESULTS), shown);
        ck_assert_uint_eq(wg_table_rows(wg_expect_table(shown)), PAIR_ROWS);
        const size_t kept = cut >= last_case ? last_case : (cut >= second_case) * second_case;
        ck_assert_msg(strncmp(shown, whole, kept) == 0, "a cut at %zu lost a whole case", cut);
    }
}
END_TEST

START_TEST(a_finished_run_is_shown_and_left_alone) {
    const char *whole = measure_pairs();
    const char *commands = wg_read_file("run/commands.txt");
    const wg_process_result ending = expect_status(PAIRS " --resume", 0);
    wg_expect_within(ending.err, "6 of 6 rows measured earlier");
    ck_assert_str_eq(ending.out, whole);
    ck_assert_str_eq(wg_read_file(RESULTS), whole);
    ck_assert_str_eq(wg_read_file("run/commands.txt"), commands);
}
END_TEST

START_TEST(an_earlier_wrong_row_still_fails_the_run) {
    expect_status(BRIEFLY "--n 3 --variant wrong --out run", 1);
    wg_expect_within(expect_status(BRIEFLY "--n 3,4 --variant wrong --out run --resume", 1).err,
                     "1 wrong and 0 failed of 2 rows");
}
END_TEST

START_TEST(another_commands_rows_are_left_as_they_were) {
    static const char *const commands[][2] = {
        {"--n 4,7 --variant right,base", "toy.csv:4: n is '5', where this command has '7'"},
        {"--n 4:6 --variant base,right", "variant is 'right', where this command has 'base'"},
        {"--n 4:6 --variant right,base --data zeros", "data is 'random'"},
        {"--n 4:5 --variant right,base", "more rows than this command makes"},
    };
    const char *whole = measure_pairs();
    for (size_t i = 0; i < WG_COUNT(commands); i++) {
        char flags[WG_TEXT_SIZE];
        snprintf(flags, sizeof flags, BRIEFLY "%s --out run --resume", commands[i][0]);
        wg_expect_within(expect_status(flags, WG_EXIT_USAGE).err, commands[i][1]);
        ck_assert_str_eq(wg_read_file(RESULTS), whole);
    }
    static const char *const foreign_files[] = {"precious", "a,b\n1,2\n"};
    for (size_t i = 0; i < WG_COUNT(foreign_files); i++) {
        wg_write_file(RESULTS, foreign_files[i]);
        expect_status(PAIRS " --resume", WG_EXIT_USAGE);
        ck_assert_str_eq(wg_read_file(RESULTS), foreign_files[i]);
    }
    wg_expect_within(expect_status("--n 4 --resume", WG_EXIT_USAGE).err, "--resume needs --out");
}
END_TEST

START_TEST(another_device_cannot_finish_a_run) {
    ck_assert_int_eq(truncate(RESULTS, (off_t)strlen(measure_pairs()) - 1), 0);
    const char *torn = wg_read_file(RESULTS);
    wg_write_file("run/environment.csv", "key,value\nformat_version,1\ndevice,Other Card\n");
    wg_expect_within(expect_status(PAIRS " --resume", WG_EXIT_USAGE).err, "'Other Card'");
    wg_write_file("run/environment.csv", "key,value\nformat_version,1\ntoy.sm_count,999\n");
    wg_expect_within(expect_status(PAIRS " --resume", WG_EXIT_USAGE).err, "sm_count was '999'");
    ck_assert_str_eq(wg_read_file(RESULTS), torn);
}
END_TEST

START_TEST(a_failure_written_ahead_of_its_turn_is_measured_again) {
    const char *flags = BRIEFLY "--n 2:4 --variant crash --format csv --out run --resume";
    const char *whole = expect_status(flags, 1).out;
    char gapped[8 * WG_TEXT_SIZE];
    const char *failure = strstr(whole, "toy,,n=3");
    snprintf(gapped, sizeof gapped, "%.*s%.*s", (int)strcspn(whole, "\n") + 1, whole,
             (int)strcspn(failure, "\n") + 1, failure);
    wg_write_file(RESULTS, gapped);
    expect_status(flags, 1);
    ck_assert_uint_eq(wg_table_rows(wg_expect_table(wg_read_file(RESULTS))), 3);
}
END_TEST

/* The suite's second sweep hangs, with the first one's two rows written. */
START_TEST(a_killed_run_is_finished_but_a_live_one_is_not_touched) {
    const pid_t pid = wg_launch(&wg_toy_program, BRIEFLY "--variant hang --out run", -1);
    wg_await_text("stderr", WG_TOY_HANGING);
    const char *resume = BRIEFLY "--variant hang --out run --resume --timeout 1";
    wg_expect_within(expect_status(resume, WG_EXIT_USAGE).err, "another process is writing");
    kill(pid, SIGKILL);
    ck_assert_int_eq(wg_await(pid).status, -SIGKILL);
    const char *before = wg_read_file(RESULTS);
    ck_assert_uint_eq(wg_table_rows(wg_expect_table(before)), 2);

    wg_expect_within(expect_status(resume, 1).err, "2 of 5 rows measured earlier");
    const char *after = wg_read_file(RESULTS);
    ck_assert_int_eq(strncmp(after, before, strlen(before)), 0);
    ck_assert_uint_eq(wg_table_rows(wg_expect_table(after)), 5);
}
END_TEST

TCase *wg_resume_tests(void) {
    TCase *tests = wg_scratch_tests("resume");
    tcase_add_test(tests, a_file_cut_anywhere_is_finished_and_keeps_its_whole_cases);
    tcase_add_test(tests, a_finished_run_is_shown_and_left_alone);
    tcase_add_test(tests, an_earlier_wrong_row_still_fails_the_run);
    tcase_add_test(tests, another_commands_rows_are_left_as_they_were);
    tcase_add_test(tests, another_device_cannot_finish_a_run);
    tcase_add_test(tests, a_failure_written_ahead_of_its_turn_is_measured_again);
    tcase_add_test(tests, a_killed_run_is_finished_but_a_live_one_is_not_touched);
    return tests;
}
