#include "tests/report/suite.h"

#include "tests/support/support.h"

#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

static char root[PATH_MAX];

void wg_put_run_file(const char *folder, const char *name, const char *text) {
    mkdir(folder, ACCESSPERMS);
    wg_write_file(wg_format_label("%s/%s", folder, name).text, text);
}

const char *wg_report_test_root(void) {
    return root;
}

Suite *wg_test_suite(void) {
    wg_find_built();
    if (!getcwd(root, sizeof root)) {
        perror("the current folder");
    }
    Suite *suite = suite_create("report");
    suite_add_tcase(suite, wg_report_experiment_tests());
    suite_add_tcase(suite, wg_report_verdict_tests());
    suite_add_tcase(suite, wg_report_answer_tests());
    suite_add_tcase(suite, wg_report_page_tests());
    suite_add_tcase(suite, wg_report_wording_tests());
    suite_add_tcase(suite, wg_report_access_pattern_tests());
    return suite;
}
