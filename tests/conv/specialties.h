/* The cases of the variants that are meant for one kind of layer. */
#ifndef WG_TEST_CONV_SPECIALTIES_H
#define WG_TEST_CONV_SPECIALTIES_H

#include "tests/support/families.h"

#define WG_EXACT(layer, pass)                                                                      \
    { .flags = layer " --pass " pass, .data = WG_INTEGERS }
#define WG_EVERY_PASS(layer)                                                                       \
    WG_EXACT(layer, "fwd"), WG_EXACT(layer, "dgrad"), WG_EXACT(layer, "wgrad")

extern const wg_specialty wg_depthwise_cases, wg_grouped_cases, wg_patch_cases;
extern const wg_specialty wg_halo_cases, wg_im2col_cases, wg_winograd_cases, wg_pointwise_cases;
extern const wg_specialty wg_planar_cases, wg_batched_cases, wg_direct_cases, wg_bundled_cases;

#endif
