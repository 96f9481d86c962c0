/* The copies of the `im2col` variant, whose rows are windows padded with zeros to whole vectors. */
#ifndef WG_CONV_IM2COL_PARAMS_H
#define WG_CONV_IM2COL_PARAMS_H

#include "kernels/common/integers.h"
#include "warpgauge.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Along the width, sizes and steps count elements and not pixels. */
typedef struct {
    const void *from;
    void *to;
    int vectors; /* in the copy */
    wg_divisor window_vectors, windows_w, windows_h;
    wg_divisor window_width;
    int window_height;
    int height, stride_h, pad_h;
    int width, stride_w, pad_w;
} wg_unfolding;

/* Makes both copies in one launch. The second may have no vectors. */
bool wg_launch_unfold(const wg_unfolding *images, const wg_unfolding *filters, int element_bytes,
                      const wg_buffers *buffers, wg_reason *why);

/* Takes the padding off the rows of a gradient. */
typedef struct {
    const void *from;
    void *to;
    int elements; /* without the padding */
    wg_divisor length;
    int pitch;
} wg_unpadding;

bool wg_launch_unpad(const wg_unpadding *rows, int element_bytes, const wg_buffers *buffers,
                     wg_reason *why);

#ifdef __cplusplus
}
#endif

#endif
