#include "kernels/conv/dimension.h"

#include <math.h>

enum { MAX_SIDE = 1 << 30, MAX_STEP = 1 << 12 };

typedef struct {
    int size, windows, taps, stride, pad, dilation;
} direction;

static int gcd(int a, int b) {
    while (b != 0) {
        const int rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

static wg_conv_dim forward(direction along) {
    return (wg_conv_dim){.sources = along.size,
                         .outputs = along.windows,
                         .stride = along.stride,
                         .dilation = along.dilation,
                         .tap_step = 1,
                         .max_taps = along.taps,
                         .phases = 1,
                         .phase = {{.taps = along.taps, .offset = -along.pad}}};
}

static wg_conv_dim polyphase(direction along) {
    const int shared = gcd(along.stride, along.dilation);
    const int tap_gap = along.stride / shared;
    wg_conv_dim dim = forward(along);
    dim.dilation = along.dilation / shared;
    dim.tap_step = tap_gap;
    dim.max_taps = (int)wg_ceil_div(along.taps, tap_gap);
    dim.phases = (int)wg_min(tap_gap, along.taps);
    for (int tap = 0; tap < dim.phases; tap++) {
        dim.phase[tap] = (wg_stride_phase){.taps = (int)wg_ceil_div(along.taps - tap, tap_gap),
                                           .first_tap = tap,
                                           .offset = tap * along.dilation - along.pad};
    }
    return dim;
}

static wg_conv_dim backward(direction along) {
    const int shared = gcd(along.stride, along.dilation);
    const int tap_gap = along.stride / shared;
    wg_conv_dim dim = {.sources = along.windows,
                       .outputs = along.size,
                       .stride = 1,
                       .dilation = along.dilation / shared,
                       .tap_step = -tap_gap,
                       .max_taps = (int)wg_ceil_div(along.taps, tap_gap),
                       .phases = along.stride};
    /* Each of the last taps is the first of one phase. Other phases get none, and are all zeros. */
    for (int tap = along.taps - 1; tap >= 0 && tap >= along.taps - tap_gap; tap--) {
        const int reach = tap * along.dilation - along.pad;
        const int phase = (reach % along.stride + along.stride) % along.stride;
        dim.phase[phase] = (wg_stride_phase){
            .taps = tap / tap_gap + 1, .first_tap = tap, .offset = (phase - reach) / along.stride};
    }
    return dim;
}

static bool make_dims(const wg_conv *conv, wg_conv_dim (*make)(direction), wg_conv_dim *dim_h,
                      wg_conv_dim *dim_w, wg_reason *why) {
    const int64_t stride = wg_max(conv->stride_h, conv->stride_w);
    if (wg_max(conv->h + 2 * conv->pad_h, conv->w + 2 * conv->pad_w) > MAX_SIDE ||
        wg_max(stride, wg_max(conv->dil_h, conv->dil_w)) > MAX_STEP) {
        return wg_refuse(why, "takes padded sides up to 2^30, and strides and dilations up to %d",
                         MAX_STEP);
    }
    if (make != forward && stride > WG_MAX_PHASES) {
        return wg_refuse(why, "takes this pass with strides up to %d", WG_MAX_PHASES);
    }
    *dim_h = make((direction){conv->h, conv->p, conv->r, conv->stride_h, conv->pad_h, conv->dil_h});
    *dim_w = make((direction){conv->w, conv->q, conv->s, conv->stride_w, conv->pad_w, conv->dil_w});
    return true;
}

bool wg_make_conv_dims(const wg_conv *conv, wg_conv_dim *dim_h, wg_conv_dim *dim_w,
                       wg_reason *why) {
    return make_dims(conv, conv->pass == WG_CONV_DGRAD ? backward : forward, dim_h, dim_w, why);
}

bool wg_make_polyphase_dims(const wg_conv *conv, wg_conv_dim *dim_h, wg_conv_dim *dim_w,
                            wg_reason *why) {
    return make_dims(conv, conv->pass == WG_CONV_DGRAD ? backward : polyphase, dim_h, dim_w, why);
}

bool wg_has_small_images(const wg_conv *conv, wg_reason *why) {
    const double padded = (conv->h + 2.0 * conv->pad_h) * (conv->w + 2.0 * conv->pad_w) * conv->c;
    const int64_t others = wg_max(wg_conv_strides_of(conv, WG_CONV_Y).item,
                                  wg_conv_strides_of(conv, WG_CONV_W).item * conv->k);
    return fmax(padded, (double)others) * (double)wg_dtype_size(conv->type) <= INT32_MAX ||
           wg_refuse(why, "takes padded images and weights of under 2 GiB each");
}
