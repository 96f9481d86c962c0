/* What the memory family's test files share. */
#ifndef WG_MEMORY_SUITE_H
#define WG_MEMORY_SUITE_H

#include "kernels/memory/memory.h"
#include "tests/support/support.h"

TCase *wg_memory_family_tests(void);
TCase *wg_memory_index_tests(void);
TCase *wg_memory_tuning_tests(void);
TCase *wg_memory_sector_tests(void);
TCase *wg_memory_cpu_tests(void);
TCase *wg_memory_gpu_tests(void);
TCase *wg_memory_counter_gpu_tests(void);
TCase *wg_memory_other_gpu_tests(void);
void wg_add_ladder_tests(Suite *suite);

/* Fails the test unless `flags` give a valid case. `work` may be NULL. */
wg_memory wg_memory_case(const char *flags, wg_work *work);

/* Verifies a variant on small cases of every pattern: edges, and sizes drawn from the seed. */
void wg_memory_expect_all_right(const wg_variant *variant, uint64_t seed);

#endif
