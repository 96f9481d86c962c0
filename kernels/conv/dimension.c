#include "kernels/conv/dimension.h"

#include <math.h>

enum { MAX_SIDE = 1 << 26, MAX_STEP = 1 << 12 };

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

static bool make_dim(direction along, wg_conv_pass pass, wg_conv_dim *dim, wg_reason *why) {
    if (along.size + 2 * along.pad > MAX_SIDE || wg_max(along.stride, along.dilation) > MAX_STEP) {
        return wg_refuse(why, "takes padded sides up to 2^26, and strides and dilations up to %d",
                         MAX_STEP);
    }
    if (pass == WG_CONV_DGRAD && along.stride > WG_MAX_PHASES) {
        return wg_refuse(why, "takes dgrad with strides up to %d", WG_MAX_PHASES);
    }
    *dim = pass == WG_CONV_DGRAD ? backward(along) : forward(along);
    return true;
}

bool wg_make_conv_dims(const wg_conv *conv, wg_conv_dim *dim_h, wg_conv_dim *dim_w,
                       wg_reason *why) {
    const direction height = {conv->h, conv->p, conv->r, conv->stride_h, conv->pad_h, conv->dil_h};
    const direction width = {conv->w, conv->q, conv->s, conv->stride_w, conv->pad_w, conv->dil_w};
    const double padded = (conv->h + 2.0 * conv->pad_h) * (conv->w + 2.0 * conv->pad_w) * conv->c;
    const int64_t others = wg_max(wg_conv_strides_of(conv, WG_CONV_Y).item,
                                  wg_conv_strides_of(conv, WG_CONV_W).item * conv->k);
    if (fmax(padded, (double)others) * (double)wg_dtype_size(conv->type) > INT32_MAX) {
        return wg_refuse(why, "takes padded images and weights of under 2 GiB each");
    }
    return make_dim(height, conv->pass, dim_h, why) && make_dim(width, conv->pass, dim_w, why);
}
