/* Convolution (cross-correlation) of `batch` images of c x h x w with k filters of r x s.
 *
 * Operands are packed. In NHWC the input is [batch, h, w, c], the filters are
 * [k, r, s, c / groups] and the output is [batch, p, q, k]; in NCHW the channels come second.
 *
 * A gradient takes the place of the array that it belongs to: `dgrad` reads Y and W and writes X,
 * and `wgrad` reads X and Y and writes W. Only `fwd` has an epilogue, or takes int8.
 *
 * Every operand has the layer's type. int8 accumulates in int32; the accumulator is multiplied by
 * `scale`, goes through the epilogue in fp32, and is rounded to nearest even, with saturation. */
#ifndef WG_CONV_H
#define WG_CONV_H

#include "kernels/common/epilogue.h"
#include "kernels/common/workspace.h"
#include "warpgauge.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { WG_CONV_X, WG_CONV_W, WG_CONV_Y, WG_CONV_BIAS, WG_CONV_RESIDUAL };

typedef enum { WG_CONV_FWD, WG_CONV_DGRAD, WG_CONV_WGRAD } wg_conv_pass;
typedef enum { WG_NHWC, WG_NCHW } wg_conv_layout;

/* batch * h * w, batch * p * q, r * s * c and r * s * k are each below 2^31. */
typedef struct {
    int batch, c, h, w, k, r, s;
    int stride_h, stride_w, pad_h, pad_w, dil_h, dil_w, groups;
    int p, q; /* the output's height and width */
    wg_conv_pass pass;
    wg_dtype type;
    wg_conv_layout layout;
    wg_epilogue epilogue;
    wg_residual residual;
    float scale; /* of int8's accumulators; other types ignore it */
} wg_conv;

extern const wg_family wg_conv_family;

extern const wg_variant wg_conv_naive, wg_conv_tiled, wg_conv_mma, wg_conv_hopper, wg_conv_auto;
extern const wg_variant wg_conv_patch, wg_conv_depthwise, wg_conv_grouped;
extern const wg_variant wg_conv_halo, wg_conv_im2col, wg_conv_winograd, wg_conv_pointwise;
extern const wg_variant wg_conv_planar, wg_conv_batched, wg_conv_direct, wg_conv_bundled;
extern const wg_variant wg_conv_cudnn, wg_conv_cudnn_first, wg_conv_cpu;

#ifdef __cplusplus
}
#endif

#endif
