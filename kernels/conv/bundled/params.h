/* The copy of the `bundled` variant, between a layer's weights and their block-diagonal form. */
#ifndef WG_CONV_BUNDLED_PARAMS_H
#define WG_CONV_BUNDLED_PARAMS_H

#include "kernels/common/integers.h"
#include "warpgauge.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
    void *weights, *bundled;
    int elements;        /* of the block-diagonal form */
    wg_divisor channels; /* a group's */
    wg_divisor groups;   /* a bundle's */
    wg_divisor rows;     /* a group's filters, times their taps */
    bool is_gradient;    /* the diagonal is copied out, rather than in among zeros */
} wg_bundling;

/* Elements have 1 or 4 bytes. */
bool wg_launch_bundling(const wg_bundling *copy, int element_bytes, const wg_buffers *buffers,
                        wg_reason *why);

#ifdef __cplusplus
}
#endif

#endif
