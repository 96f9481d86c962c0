#ifndef WG_TEST_CONV_EXAMPLES_H
#define WG_TEST_CONV_EXAMPLES_H

#include "tests/support/families.h"

extern const wg_family_tests wg_conv_tests;

bool wg_conv_may_refuse(const wg_variant *variant, const void *problem);

/* The reference, the costs and the tolerance against worked examples. */
TCase *wg_conv_examples(void);

/* The three passes' references against each other. */
TCase *wg_conv_adjoints(void);

/* The phases of strided data gradients. */
TCase *wg_conv_dimensions(void);

/* The geometry of `patch`, on the host. */
TCase *wg_patch_plans(void);

/* These two plan on made-up cards, so they need the kernels built but no GPU. */
TCase *wg_conv_plans(void);
TCase *wg_conv_instances(void);

#endif
