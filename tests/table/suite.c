#include "tests/table/suite.h"

#include "tests/support/support.h"

Suite *wg_test_suite(void) {
    Suite *suite = suite_create("table");
    suite_add_tcase(suite, wg_reader_tests());
    suite_add_tcase(suite, wg_writer_tests());
    suite_add_tcase(suite, wg_printer_tests());
    wg_add_locale_tests(suite);
    return suite;
}
