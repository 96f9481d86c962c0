/* Convolution as implicit GEMM: products in which the patches are never stored, since GEMM's
 * pipelines load their tiles straight from the images.
 *
 *     pass    rows            columns      summed over
 *     fwd     Y's pixels      filters      a patch of X
 *     dgrad   X's pixels      channels     a patch of Y, against the filters in reverse
 *     wgrad   filters         a patch of X Y's pixels
 */
#ifndef WG_CONV_IMPLICIT_LOWERING_H
#define WG_CONV_IMPLICIT_LOWERING_H

#include "kernels/conv/conv.h"
#include "kernels/gemm/engine.h"

/* The layer is NHWC. */
bool wg_lower_conv(const wg_conv *conv, const wg_buffers *buffers, wg_matmuls *matmuls,
                   wg_reason *why);

#endif
