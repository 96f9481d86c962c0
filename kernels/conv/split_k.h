/* Split-K: kernels leave fp32 partial sums in the workspace, each shaped as the pass's output, and
 * a second kernel reduces them in a fixed order. */
#ifndef WG_CONV_SPLIT_K_H
#define WG_CONV_SPLIT_K_H

#include "kernels/conv/geometry.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The elements of the pass's output. */
WG_INLINE int64_t wg_conv_outputs(const wg_conv *conv) {
    const wg_conv_tensor output = wg_conv_tensor_of(conv, wg_conv_output(conv));
    return (int64_t)output.items * output.pixels * output.channels;
}

WG_INLINE size_t wg_partials_bytes(const wg_conv *conv, int64_t splits) {
    return (size_t)(splits * wg_conv_outputs(conv)) * sizeof(float);
}

/* How many splits fit in the workspace that any layer may have; 0 if not even one does. */
WG_INLINE int64_t wg_max_splits(const wg_conv *conv) {
    return WG_SPARE_WORKSPACE / (int64_t)wg_partials_bytes(conv, 1);
}

/* Enqueues the reduction, with the layer's epilogue. */
bool wg_reduce_splits(const wg_conv *conv, int splits, const wg_buffers *buffers, wg_reason *why);

#ifdef __cplusplus
}
#endif

#endif
