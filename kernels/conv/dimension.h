/* One spatial dimension (height or width) of a convolution, in one form for every pass.
 *
 * fwd and wgrad have one phase. A strided dgrad has one for each remainder of the output's
 * position modulo the stride (the sub-pixel decomposition), and each phase is a stride-1
 * convolution with some of the taps, in reverse. Output `phase + i * phases` is the sum over the
 * phase's taps t of
 *
 *     source[i * stride + t * dilation + offset] * weight[first_tap + t * tap_step]
 *
 * with zeros outside the source, which is X, or dY for dgrad. */
#ifndef WG_CONV_DIMENSION_H
#define WG_CONV_DIMENSION_H

#include "kernels/conv/geometry.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { WG_MAX_PHASES = 32 };

typedef struct {
    int taps, first_tap, offset;
} wg_stride_phase;

typedef struct {
    int sources, outputs; /* the two arrays' extents */
    int stride, dilation, tap_step;
    int max_taps; /* of any phase */
    int phases;
    wg_stride_phase phase[WG_MAX_PHASES];
} wg_conv_dim;

/* Refuses a layer with too many phases, or in which a position might leave an int when a tile
 * overhangs. */
bool wg_make_conv_dims(const wg_conv *conv, wg_conv_dim *dim_h, wg_conv_dim *dim_w, wg_reason *why);

/* The same, but strides are taken apart in fwd and wgrad too, by subsampling the source. There
 * output i is the sum over all phases, and their taps t, of
 *
 *     source[(i + t * dilation) * stride + offset] * weight[first_tap + t * tap_step]
 */
bool wg_make_polyphase_dims(const wg_conv *conv, wg_conv_dim *dim_h, wg_conv_dim *dim_w,
                            wg_reason *why);

/* Refuses a layer unless byte offsets within one image, and within the weights, fit an int. */
bool wg_has_small_images(const wg_conv *conv, wg_reason *why);

/* The operand that the filter slides over. */
WG_INLINE int wg_conv_source(const wg_conv *conv) {
    return conv->pass == WG_CONV_DGRAD ? WG_CONV_Y : WG_CONV_X;
}

/* The outputs of the first phase, which has the most. */
WG_INLINE int wg_phase_outputs(const wg_conv_dim *dim) {
    return (dim->outputs + dim->phases - 1) / dim->phases;
}

#ifdef __cplusplus
}
#endif

#endif
