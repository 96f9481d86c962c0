#ifndef WG_TEST_TABLE_SUITE_H
#define WG_TEST_TABLE_SUITE_H

#include <check.h>

TCase *wg_printer_tests(void);
TCase *wg_reader_tests(void);
TCase *wg_writer_tests(void);
void wg_add_locale_tests(Suite *suite);

#endif
