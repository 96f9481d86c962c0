#include "harness/run/progress.h"
#include "tests/cli/suite.h"
#include "tests/support/invoke.h"

/* A quarter of the rows arrive after 30 s, on a clock that the test holds. */
static const char *shown(bool is_terminal, const double *times_s, size_t count) {
    FILE *stream = fopen("progress", "w");
    ck_assert_ptr_nonnull(stream);
    wg_progress progress = wg_progress_start(stream, is_terminal, "toy", 100, 0);
    for (size_t i = 0; i < count; i++) {
        wg_progress_show(&progress, times_s[i] >= 30 ? 25 : 0, times_s[i]);
    }
    wg_progress_hide(&progress);
    wg_progress_hide(&progress);
    fclose(stream);
    return wg_read_file("progress");
}

START_TEST(a_log_gets_an_occasional_plain_line) {
    static const double times_s[] = {1, 12, 13, 30, 31, 45};
    ck_assert_str_eq(shown(false, times_s, WG_COUNT(times_s)),
                     "toy: 0 of 100 rows in 0:12\n"
                     "toy: 25 of 100 rows in 0:30, about 1:30 left\n"
                     "toy: 25 of 100 rows in 0:45, about 1:15 left\n");
}
END_TEST

START_TEST(a_terminal_gets_one_line_that_is_erased) {
    static const double times_s[] = {30, 30.01, 31};
    ck_assert_str_eq(shown(true, times_s, WG_COUNT(times_s)),
                     "\r\033[Ktoy: 25 of 100 rows in 0:30, about 1:30 left"
                     "\r\033[Ktoy: 25 of 100 rows in 0:31, about 1:29 left\r\033[K");
}
END_TEST

TCase *wg_progress_tests(void) {
    TCase *tests = wg_scratch_tests("progress");
    tcase_add_test(tests, a_log_gets_an_occasional_plain_line);
    tcase_add_test(tests, a_terminal_gets_one_line_that_is_erased);
    return tests;
}
