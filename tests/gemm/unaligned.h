#ifndef WG_GEMM_UNALIGNED_H
#define WG_GEMM_UNALIGNED_H

#include <check.h>

/* Which sizes are unaligned, and the two baselines that pad them. */
void wg_add_unaligned_tests(Suite *suite);

#endif
