/* Tensor strides, and the pixels that a filter tap connects, for host and device code. */
#ifndef WG_CONV_GEOMETRY_H
#define WG_CONV_GEOMETRY_H

#include "kernels/common/integers.h"
#include "kernels/conv/conv.h"

/* A tensor's strides, in elements. An item is an image or a filter. */
typedef struct {
    int64_t item, pixel, channel;
} wg_conv_strides;

/* The sizes of X, W or Y. */
typedef struct {
    int items, pixels, channels;
} wg_conv_tensor;

WG_INLINE wg_conv_tensor wg_conv_tensor_of(const wg_conv *conv, int operand) {
    const wg_conv_tensor x = {conv->batch, conv->h * conv->w, conv->c};
    const wg_conv_tensor w = {conv->k, conv->r * conv->s, conv->c / conv->groups};
    const wg_conv_tensor y = {conv->batch, conv->p * conv->q, conv->k};
    if (operand == WG_CONV_X) {
        return x;
    }
    return operand == WG_CONV_W ? w : y;
}

WG_INLINE wg_conv_strides wg_conv_strides_of(const wg_conv *conv, int operand) {
    const wg_conv_tensor sizes = wg_conv_tensor_of(conv, operand);
    const bool channels_last = conv->layout == WG_NHWC;
    const wg_conv_strides steps = {(int64_t)sizes.pixels * sizes.channels,
                                   channels_last ? sizes.channels : 1,
                                   channels_last ? 1 : sizes.pixels};
    return steps;
}

WG_INLINE int64_t wg_conv_offset(wg_conv_strides steps, int64_t item, int64_t pixel,
                                 int64_t channel) {
    return item * steps.item + pixel * steps.pixel + channel * steps.channel;
}

/* 0 <= index < size, in one comparison. */
WG_INLINE bool wg_in_range(int index, int size) {
    return (unsigned)index < (unsigned)size;
}

/* Such a layer's images are already its im2col matrix. */
WG_INLINE bool wg_is_pointwise(const wg_conv *conv) {
    return conv->r == 1 && conv->s == 1 && conv->stride_h == 1 && conv->stride_w == 1 &&
           conv->pad_h == 0 && conv->pad_w == 0;
}

/* The operand that a layer's pass writes. */
WG_INLINE int wg_conv_output(const wg_conv *conv) {
    if (conv->pass == WG_CONV_FWD) {
        return WG_CONV_Y;
    }
    return conv->pass == WG_CONV_DGRAD ? WG_CONV_X : WG_CONV_W;
}

/* The pixel of X under a tap of the window that makes `pixel` of Y, or -1 for padding. */
WG_INLINE int wg_conv_input_pixel(const wg_conv *conv, int pixel, int tap) {
    const int row = pixel / conv->q * conv->stride_h - conv->pad_h + tap / conv->s * conv->dil_h;
    const int column = pixel % conv->q * conv->stride_w - conv->pad_w + tap % conv->s * conv->dil_w;
    const bool inside = row >= 0 && row < conv->h && column >= 0 && column < conv->w;
    return inside ? row * conv->w + column : -1;
}

/* The inverse: the pixel of Y whose window has that tap over `pixel` of X, or -1 if none has. */
WG_INLINE int wg_conv_output_pixel(const wg_conv *conv, int pixel, int tap) {
    const int top = pixel / conv->w + conv->pad_h - tap / conv->s * conv->dil_h;
    const int left = pixel % conv->w + conv->pad_w - tap % conv->s * conv->dil_w;
    if (top < 0 || left < 0 || top % conv->stride_h != 0 || left % conv->stride_w != 0) {
        return -1;
    }
    const int row = top / conv->stride_h;
    const int column = left / conv->stride_w;
    return row < conv->p && column < conv->q ? row * conv->q + column : -1;
}

/* The pixel of its source that a tap brings to `pixel` of fwd's or dgrad's output, or -1. */
WG_INLINE int wg_conv_source_pixel(const wg_conv *conv, int pixel, int tap) {
    return conv->pass == WG_CONV_DGRAD ? wg_conv_output_pixel(conv, pixel, tap)
                                       : wg_conv_input_pixel(conv, pixel, tap);
}

#endif
