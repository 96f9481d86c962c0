#ifndef WG_TEST_IMPORT_SUITE_H
#define WG_TEST_IMPORT_SUITE_H

#include <check.h>

TCase *wg_column_tests(void);

#endif
