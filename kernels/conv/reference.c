/* The three passes in fp64, each straight from its definition. An element of `fwd` or `dgrad` is
 * the dot product of a patch and a filter; `wgrad` adds up one row of output pixels at a time. */
#include "kernels/conv/reference.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/common/host_reference.h"
#include "kernels/conv/conv.h"

/* One of X, W and Y. An item is an image or a filter. */
typedef struct {
    int operand;
    int64_t height, width, channels;
} tensor;

typedef struct {
    int64_t item, row, column, channel;
} position;

typedef struct {
    const wg_conv *conv;
    const wg_inputs *inputs;
    tensor x, w, y;
    int64_t group_channels, group_filters;
    wg_line_cache first, second; /* the dot product's operands */
} context;

static position locate(const context *work, tensor of, int64_t index) {
    const int64_t pixels = of.height * of.width;
    const bool channels_last = work->conv->layout == WG_NHWC;
    const int64_t pixel = (channels_last ? index / of.channels : index) % pixels;
    return (position){.item = index / pixels / of.channels,
                      .row = pixel / of.width,
                      .column = pixel % of.width,
                      .channel = (channels_last ? index : index / pixels) % of.channels};
}

static int64_t index_of(const context *work, tensor of, position at) {
    if (work->conv->layout == WG_NHWC) {
        return ((at.item * of.height + at.row) * of.width + at.column) * of.channels + at.channel;
    }
    return ((at.item * of.channels + at.channel) * of.height + at.row) * of.width + at.column;
}

/* Reads `count` elements, moving on by `step` after each. */
static void read_line(const context *work, tensor of, position at, position step, int64_t count,
                      double *out) {
    wg_read_input(work->inputs, of.operand, index_of(work, of, at), index_of(work, of, step), count,
                  out);
}

/* The same along the channels, with zeros for a pixel that is outside the tensor. */
static void read_pixel(const context *work, tensor of, position at, int64_t count, double *out) {
    if (at.row < 0 || at.row >= of.height || at.column < 0 || at.column >= of.width) {
        memset(out, 0, (size_t)count * sizeof *out);
    } else {
        read_line(work, of, at, (position){.channel = 1}, count, out);
    }
}

/* ---- Forward, and dgrad ---- */

/* The window that has a given tap at `place`, which may be out of range; -1 if there is none. */
static int64_t window_at(int64_t place, int64_t tap_offset, int64_t pad, int64_t stride) {
    const int64_t start = place + pad - tap_offset;
    return start % stride == 0 ? start / stride : -1;
}

/* What each tap of one group's filters joins an element of the output to. */
static void read_patch(const context *work, position at, int64_t group, double *patch) {
    const wg_conv *conv = work->conv;
    const bool forward = conv->pass == WG_CONV_FWD;
    const int64_t depth = forward ? work->group_channels : work->group_filters;
    for (int64_t tap = 0; tap < (int64_t)conv->r * conv->s; tap++) {
        const int64_t down = tap / conv->s * conv->dil_h;
        const int64_t across = tap % conv->s * conv->dil_w;
        position from = {.item = at.item, .channel = group * depth};
        if (forward) {
            from.row = at.row * conv->stride_h + down - conv->pad_h;
            from.column = at.column * conv->stride_w + across - conv->pad_w;
        } else {
            from.row = window_at(at.row, down, conv->pad_h, conv->stride_h);
            from.column = window_at(at.column, across, conv->pad_w, conv->stride_w);
        }
        read_pixel(work, forward ? work->x : work->y, from, depth, &patch[tap * depth]);
    }
}

/* The weights that lead to one channel of the output, in the patch's order. */
static void read_weights(const context *work, int64_t channel, int64_t group, double *weights) {
    const wg_conv *conv = work->conv;
    const int64_t filters = work->group_filters;
    const int64_t channels = work->group_channels;
    for (int64_t tap = 0; tap < (int64_t)conv->r * conv->s; tap++) {
        position from = {.item = channel, .row = tap / conv->s, .column = tap % conv->s};
        if (conv->pass == WG_CONV_FWD) {
            read_pixel(work, work->w, from, channels, &weights[tap * channels]);
            continue;
        }
        from.item = group * filters;
        from.channel = channel % channels;
        read_line(work, work->w, from, (position){.item = 1}, filters, &weights[tap * filters]);
    }
}

static wg_sum correlate(context *work, tensor output, position at) {
    const int64_t groups = work->conv->groups;
    const int64_t group = at.channel / (output.channels / groups);
    const int64_t line =
        ((at.item * groups + group) * output.height + at.row) * output.width + at.column;
    double *patch = NULL;
    double *weights = NULL;
    if (!wg_find_line(&work->first, line, &patch)) {
        read_patch(work, at, group, patch);
    }
    if (!wg_find_line(&work->second, at.channel, &weights)) {
        read_weights(work, at.channel, group, weights);
    }
    return wg_dot(patch, weights, work->first.length);
}

static void finish(const context *work, wg_sum sum, int64_t channel, wg_sample *sample) {
    const wg_conv *conv = work->conv;
    if (conv->type == WG_INT8) {
        sum.value *= (double)conv->scale;
    }
    if (conv->epilogue != WG_EPILOGUE_NONE) {
        wg_add_input(&sum, work->inputs, WG_CONV_BIAS, channel);
    }
    if (conv->residual == WG_RESIDUAL_BEFORE) {
        wg_add_input(&sum, work->inputs, WG_CONV_RESIDUAL, sample->index);
    }
    sum.value = wg_exact_activation(conv->epilogue, sum.value);
    if (conv->residual == WG_RESIDUAL_AFTER) {
        wg_add_input(&sum, work->inputs, WG_CONV_RESIDUAL, sample->index);
    }
    wg_set_sample(sample, sum, conv->type);
    if (conv->type == WG_INT8) {
        sample->value = fmin(fmax(sum.value, INT8_MIN), INT8_MAX);
        sample->scale = WG_CONV_INT8_RANGE;
    }
}

static bool sample_images(context *work, wg_sample *samples, size_t count) {
    const wg_conv *conv = work->conv;
    const bool forward = conv->pass == WG_CONV_FWD;
    const tensor output = forward ? work->y : work->x;
    const int64_t terms =
        (int64_t)conv->r * conv->s * (forward ? work->group_channels : work->group_filters);
    /* Samples ascend, so they finish with a patch in NHWC, and with weights in NCHW, for good. */
    const bool channels_last = conv->layout == WG_NHWC;
    if (!wg_open_cache(&work->first, channels_last ? 1 : output.height * output.width, terms) ||
        !wg_open_cache(&work->second, channels_last ? output.channels : 1, terms)) {
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        const position at = locate(work, output, samples[i].index);
        finish(work, correlate(work, output, at), at.channel, &samples[i]);
    }
    return true;
}

/* ---- Wgrad ---- */

/* What a row of windows sees through one tap, from `at`, where the first of them has it. */
static void read_under_tap(const context *work, position at, double *out) {
    const wg_conv *conv = work->conv;
    memset(out, 0, (size_t)conv->q * sizeof *out);
    int64_t first = 0;
    for (; first < conv->q && at.column < 0; first++) {
        at.column += conv->stride_w;
    }
    if (at.row >= 0 && at.row < conv->h && at.column < conv->w) {
        const int64_t inside = (conv->w - 1 - at.column) / conv->stride_w + 1;
        read_line(work, work->x, at, (position){.column = conv->stride_w},
                  inside < conv->q - first ? inside : conv->q - first, &out[first]);
    }
}

/* What row `line` of the windows, counting through all images, adds to one weight. */
static wg_sum share_of_row(context *work, int64_t line, position weight) {
    const wg_conv *conv = work->conv;
    const position windows = {line / conv->p, line % conv->p, 0, weight.item};
    const int64_t channel =
        weight.item / work->group_filters * work->group_channels + weight.channel;
    const int64_t key =
        ((line * conv->r + weight.row) * conv->s + weight.column) * conv->c + channel;
    double *gradients = NULL;
    double *pixels = NULL;
    if (!wg_find_line(&work->first, line * conv->k + weight.item, &gradients)) {
        read_line(work, work->y, windows, (position){.column = 1}, conv->q, gradients);
    }
    if (!wg_find_line(&work->second, key, &pixels)) {
        const int64_t row = windows.row * conv->stride_h + weight.row * conv->dil_h - conv->pad_h;
        const int64_t column = weight.column * conv->dil_w - conv->pad_w;
        read_under_tap(work, (position){windows.item, row, column, channel}, pixels);
    }
    return wg_dot(gradients, pixels, conv->q);
}

static bool sample_weights(context *work, wg_sample *samples, size_t count) {
    const wg_conv *conv = work->conv;
    struct {
        position at;
        wg_sum sum;
    } *weights = calloc(count, sizeof *weights);
    if (!weights || !wg_open_cache(&work->first, 1, conv->q) ||
        !wg_open_cache(&work->second, (int64_t)conv->r * conv->s * conv->c, conv->q)) {
        free(weights);
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        weights[i].at = locate(work, work->w, samples[i].index);
    }
    for (int64_t line = 0; line < (int64_t)conv->batch * conv->p; line++) {
        for (size_t i = 0; i < count; i++) {
            const wg_sum share = share_of_row(work, line, weights[i].at);
            weights[i].sum.value += share.value;
            weights[i].sum.squares += share.squares;
        }
    }
    for (size_t i = 0; i < count; i++) {
        wg_set_sample(&samples[i], weights[i].sum, conv->type);
    }
    free(weights);
    return true;
}

bool wg_conv_reference(const void *problem, const wg_inputs *inputs, int operand,
                       wg_sample *samples, size_t count) {
    const wg_conv *conv = problem;
    context work = {.conv = conv,
                    .inputs = inputs,
                    .x = {WG_CONV_X, conv->h, conv->w, conv->c},
                    .w = {WG_CONV_W, conv->r, conv->s, conv->c / conv->groups},
                    .y = {WG_CONV_Y, conv->p, conv->q, conv->k},
                    .group_channels = conv->c / conv->groups,
                    .group_filters = conv->k / conv->groups};
    const bool has_memory = operand == WG_CONV_W ? sample_weights(&work, samples, count)
                                                 : sample_images(&work, samples, count);
    wg_close_cache(&work.first);
    wg_close_cache(&work.second);
    return has_memory;
}
