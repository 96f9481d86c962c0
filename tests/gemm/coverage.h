#ifndef WG_TESTS_GEMM_COVERAGE_H
#define WG_TESTS_GEMM_COVERAGE_H

#include "tests/support/families.h"

/* Shows, without a GPU, that the cases of `tests` reach every compiled instance and epilogue. */
void wg_add_coverage_tests(Suite *suite, const wg_family_tests *tests);

#endif
