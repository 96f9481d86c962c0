/* How a filter slides along the height or the width, in one form for every pass.
 *
 * A forward pass has one phase. A strided data gradient has one for each remainder of the output's
 * position by the stride, and each phase is a forward pass of stride 1 under some of the taps, in
 * reverse. In either, output `phase + i * phases` is the sum over t, below that phase's `taps`, of
 *
 *     source[i * stride + t * dilation + offset] * weight[first_tap + t * tap_step]
 *
 * with zeros outside the source. A weight gradient slides as its forward pass does.
 */
#ifndef WG_CONV_SLIDE_H
#define WG_CONV_SLIDE_H

#include "kernels/conv/geometry.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { WG_MAX_PHASES = 16 };

typedef struct {
    int taps, first_tap, offset;
} wg_stride_phase;

typedef struct {
    int sources, outputs; /* the two arrays' extents */
    int stride, dilation, tap_step;
    int most_taps; /* of any phase */
    int phases;
    wg_stride_phase phase[WG_MAX_PHASES];
} wg_slide;

/* Refuses a layer with too many phases, or so large that a position or a byte offset in one image
 * might leave an int when a tile overhangs. */
bool wg_make_slides(const wg_conv *conv, wg_slide *down, wg_slide *across, wg_reason *why);

/* The operand that the filter slides over. */
WG_INLINE int wg_conv_source(const wg_conv *conv) {
    return conv->pass == WG_CONV_DGRAD ? WG_CONV_Y : WG_CONV_X;
}

/* The outputs of the first phase, which has the most. */
WG_INLINE int wg_phase_outputs(const wg_slide *slide) {
    return (slide->outputs + slide->phases - 1) / slide->phases;
}

#ifdef __cplusplus
}
#endif

#endif
