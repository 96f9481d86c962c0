/* The family that these tests measure: y[i] = 2 * x[from[i]], where `from` reverses the order. */
#ifndef WG_TEST_MIRROR_H
#define WG_TEST_MIRROR_H

#include "warpgauge.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { WG_MIRROR_X, WG_MIRROR_FROM, WG_MIRROR_Y, WG_MIRROR_COLUMNS = 100 };

/* The problem is an int64_t: how many elements there are. The one axis is `rows`. */
wg_family wg_mirror_family(const wg_variant *const *variants, size_t count);

/* GPU variants, one right and the rest not. */
extern const wg_variant *const wg_faulty_kernels[];
extern const size_t wg_faulty_kernel_count;

#ifdef __cplusplus
}
#endif

#endif
