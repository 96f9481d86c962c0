/* Seeded random layers. Each function appends flags to a test. */
#ifndef WG_TEST_CONV_DRAWS_H
#define WG_TEST_CONV_DRAWS_H

#include "kernels/conv/conv.h"
#include "tests/support/families.h"

/* The pass, which goes round with `index`, the batch, the data, and forward an epilogue. */
wg_conv_pass wg_draw_pass(int index, uint64_t *random, wg_kernel_test *test);

/* The image's and the filter's sizes, with strides, paddings and dilations. */
void wg_draw_window(uint64_t *random, wg_kernel_test *test);

/* A whole layer of any kind. */
void wg_draw_layer(int index, uint64_t *random, wg_kernel_test *test);

#endif
