/* Convolution as implicit GEMM: the im2col matrix is never stored, since GEMM's pipelines load
 * its tiles straight from the images.
 *
 *     pass    GEMM M       GEMM N       GEMM K
 *     fwd     n, p, q      k            r, s, c
 *     dgrad   n, h, w      c            r, s, k, with the filter reversed
 *     wgrad   k            r, s, c      n, p, q */
#ifndef WG_CONV_IMPLICIT_LOWERING_H
#define WG_CONV_IMPLICIT_LOWERING_H

#include "kernels/conv/conv.h"
#include "kernels/gemm/engine.h"

wg_im2col wg_window_over_x(const wg_conv *conv);

/* The layer is NHWC. */
bool wg_lower_conv(const wg_conv *conv, const wg_buffers *buffers, wg_matmuls *matmuls,
                   wg_reason *why);

#endif
