/* Numbers keep their decimal point in a program whose locale has a decimal comma. */
#include "harness/base/number.h"
#include "tests/support/invoke.h"
#include "tests/support/support.h"
#include "tests/table/suite.h"

#include <limits.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static const char localedef[] = "/usr/bin/localedef";

/* Few machines have such a locale installed, so the test compiles one. */
static void enter_comma_locale(void) {
    wg_write_file("source",
                  "LC_NUMERIC\ndecimal_point \"<U002C>\"\nthousands_sep \"\"\ngrouping -1\n"
                  "END LC_NUMERIC\n");
    pid_t pid = fork();
    if (pid == 0) {
        execl(localedef, localedef, "--quiet", "--force", "-i", "./source", "./comma", NULL);
        _exit(EXIT_FAILURE);
    }
    ck_assert_int_eq(waitpid(pid, NULL, 0), pid);
    char here[PATH_MAX];
    ck_assert_ptr_nonnull(getcwd(here, sizeof here));
    setenv("LOCPATH", here, 1);
    ck_assert_ptr_nonnull(setlocale(LC_NUMERIC, "comma"));
}

START_TEST(a_decimal_comma_changes_nothing) {
    enter_comma_locale();
    char text[WG_NUMBER_SIZE];
    wg_write_number(text, 1.5, 3);
    ck_assert_str_eq(text, "1.5");
    ck_assert_double_eq(wg_read_number("2.25"), 2.25);
    snprintf(text, sizeof text, "%.1f", 1.5);
    ck_assert_str_eq(text, "1,5");
}
END_TEST

void wg_add_locale_tests(Suite *suite) {
    TCase *tests = wg_scratch_tests("locale");
    tcase_add_test(tests, a_decimal_comma_changes_nothing);
    if (access(localedef, X_OK) == 0 && access("/usr/share/i18n/charmaps", F_OK) == 0) {
        suite_add_tcase(suite, tests);
    } else {
        wg_skip_tests(tests, "compiling a locale needs the `locales` package");
    }
}
