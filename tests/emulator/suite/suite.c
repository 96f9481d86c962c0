#include "tests/emulator/suite/suite.h"

Suite *wg_test_suite(void) {
    Suite *suite = suite_create("emulator");
    TCase *cases[] = {wg_instruction_tests(), wg_injected_bug_tests()};
    for (size_t i = 0; i < sizeof cases / sizeof(TCase *); i++) {
        tcase_set_tags(cases[i], "sanitize");
        suite_add_tcase(suite, cases[i]);
    }
    return suite;
}
