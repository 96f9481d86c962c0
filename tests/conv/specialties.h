/* The cases of the variants that are meant for one kind of layer. */
#ifndef WG_TEST_CONV_SPECIALTIES_H
#define WG_TEST_CONV_SPECIALTIES_H

#include "tests/support/families.h"

extern const wg_specialty wg_depthwise_cases, wg_grouped_cases;

#endif
