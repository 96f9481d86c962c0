/* The second step of a weight gradient whose sum was split: adding up the parts, in a fixed order.
 */
#ifndef WG_CONV_FOLD_H
#define WG_CONV_FOLD_H

#include "kernels/conv/geometry.h"

#ifdef __cplusplus
extern "C" {
#endif

WG_INLINE int64_t wg_conv_weights(const wg_conv *conv) {
    return wg_conv_strides_of(conv, WG_CONV_W).item * conv->k;
}

/* The workspace holds each part as an fp32 array shaped as W. */
WG_INLINE size_t wg_parts_bytes(const wg_conv *conv, int64_t parts) {
    return (size_t)(parts * wg_conv_weights(conv)) * sizeof(float);
}

/* How many parts fit in the workspace that any layer may have; 0 if not even one does. */
WG_INLINE int64_t wg_most_parts(const wg_conv *conv) {
    return WG_SPARE_WORKSPACE / (int64_t)wg_parts_bytes(conv, 1);
}

/* Enqueues W = the sum of the workspace's parts. */
bool wg_fold_parts(const wg_conv *conv, int parts, const wg_buffers *buffers, wg_reason *why);

#ifdef __cplusplus
}
#endif

#endif
