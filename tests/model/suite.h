/* What the tests of networks share: tiny ones that have every kind of layer and edge. */
#ifndef WG_TEST_MODEL_H
#define WG_TEST_MODEL_H

#include "bench/network/pass.h"
#include "tests/support/support.h"

extern const char wg_tiny_images[], wg_tiny_tokens[], wg_tiny_unet[], wg_tiny_encoder_decoder[];

enum { WG_TINY_TABLES = 4 };
extern const char *const wg_tiny_tables[WG_TINY_TABLES];

/* These fail the test if they are refused. */
wg_network wg_expect_network(const char *table);
wg_network wg_expect_builtin(const char *name);
wg_network wg_expect_adapted(const wg_network *original, wg_adaptation wanted);
/* Without a planner. */
wg_pass wg_expect_unplanned(const wg_network *network, wg_pass_spec spec);

TCase *wg_table_tests(void);
TCase *wg_memory_tests(void);
TCase *wg_framework_tests(void);
void wg_add_pass_tests(Suite *suite);
TCase *wg_command_tests(void);

#endif
