/* Convolution on the host, as a tiled implicit GEMM. For `fwd` and `dgrad` a thread takes pixels
 * by channels of one group of the output, and reduces over taps and the source's channels. For
 * `wgrad` it takes filters by channels of one tap, and reduces over the output pixels. */
#include <string.h>

#include "kernels/common/host_tile.h"
#include "kernels/conv/geometry.h"

/* A tile's range along M or N. Pixels are counted through all images. */
typedef struct {
    int64_t first;
    int count;
} span;

static span span_of(int64_t start, int64_t size, int64_t offset) {
    return (span){start + offset, wg_tile_extent(size, offset)};
}

/* A row for each pixel, from `operand`, as seen through a tap; or with tap -1, as it lies. */
static void gather(wg_tile *tile, const wg_conv *conv, void *const *operands, int operand,
                   span pixels, int tap, span channels) {
    const wg_conv_strides steps = wg_conv_strides_of(conv, operand);
    const int an_image = conv->pass == WG_CONV_DGRAD ? conv->h * conv->w : conv->p * conv->q;
    wg_view view = {.type = conv->type, .array = operands[operand], .column_step = steps.channel};
    memset(tile, 0, sizeof *tile);
    for (int i = 0; i < pixels.count; i++) {
        const int pixel = (int)((pixels.first + i) % an_image);
        const int source = tap < 0 ? pixel : wg_conv_source_pixel(conv, pixel, tap);
        if (source >= 0) {
            view.first =
                wg_conv_offset(steps, (pixels.first + i) / an_image, source, channels.first);
            wg_load_row(&view, 0, channels.count, tile->at[i]);
        }
    }
}

/* ---- Forward, and dgrad ---- */

static void write_pixels(const wg_conv *conv, void *const *operands, span pixels, span channels,
                         const wg_tile *acc) {
    const int operand = wg_conv_output(conv);
    const wg_host_output output = {
        conv->type,        conv->epilogue,         conv->residual,
        operands[operand], operands[WG_CONV_BIAS], operands[WG_CONV_RESIDUAL]};
    const wg_conv_strides steps = wg_conv_strides_of(conv, operand);
    const int an_image = wg_conv_tensor_of(conv, operand).pixels;
    const double scale = conv->type == WG_INT8 ? (double)conv->scale : 1;
    for (int i = 0; i < pixels.count; i++) {
        const int64_t pixel = pixels.first + i;
        for (int j = 0; j < channels.count; j++) {
            const int64_t channel = channels.first + j;
            const double sum = acc->at[i][j] * scale;
            wg_write_output(&output,
                            wg_conv_offset(steps, pixel / an_image, pixel % an_image, channel),
                            channel, &sum);
        }
    }
}

static void compute_pixels(const wg_conv *conv, void *const *operands, int64_t group, span pixels,
                           span channels) {
    const bool forward = conv->pass == WG_CONV_FWD;
    const int64_t depth = (forward ? conv->c : conv->k) / conv->groups;
    const wg_conv_strides steps = wg_conv_strides_of(conv, WG_CONV_W);
    wg_view weights = {.type = conv->type,
                       .array = operands[WG_CONV_W],
                       .row_step = forward ? steps.channel : steps.item,
                       .column_step = forward ? steps.item : steps.channel};
    wg_tile pixel_tile;
    wg_tile weight_tile;
    wg_tile acc = {{{0}}};
    for (int tap = 0; tap < conv->r * conv->s; tap++) {
        for (int64_t done = 0; done < depth; done += WG_TILE_SIDE) {
            const span inner = span_of(group * depth, depth, done);
            gather(&pixel_tile, conv, operands, forward ? WG_CONV_X : WG_CONV_Y, pixels, tap,
                   inner);
            weights.first = forward ? wg_conv_offset(steps, channels.first, tap, done)
                                    : wg_conv_offset(steps, inner.first, tap,
                                                     channels.first % (conv->c / conv->groups));
            wg_load_tile(&weight_tile, &weights, inner.count, channels.count);
            wg_multiply_tiles(&acc, &pixel_tile, &weight_tile, pixels.count, inner.count);
        }
    }
    write_pixels(conv, operands, pixels, channels, &acc);
}

static void compute_images(const wg_conv *conv, void *const *operands) {
    const wg_conv_tensor output = wg_conv_tensor_of(conv, wg_conv_output(conv));
    const int64_t pixels = (int64_t)output.items * output.pixels;
    const int64_t channels = output.channels / conv->groups;
#pragma omp parallel for collapse(3) schedule(dynamic)
    for (int64_t pixel = 0; pixel < pixels; pixel += WG_TILE_SIDE) {
        for (int64_t group = 0; group < conv->groups; group++) {
            for (int64_t channel = 0; channel < channels; channel += WG_TILE_SIDE) {
                compute_pixels(conv, operands, group, span_of(0, pixels, pixel),
                               span_of(group * channels, channels, channel));
            }
        }
    }
}

/* ---- Wgrad ---- */

static void transpose(wg_tile *tile) {
    for (int i = 0; i < WG_TILE_SIDE; i++) {
        for (int j = 0; j < i; j++) {
            const double below = tile->at[i][j];
            tile->at[i][j] = tile->at[j][i];
            tile->at[j][i] = below;
        }
    }
}

static void compute_tap(const wg_conv *conv, void *const *operands, span filters, int tap,
                        span channels) {
    const int64_t windows = (int64_t)conv->batch * conv->p * conv->q;
    wg_tile gradient_tile;
    wg_tile pixel_tile;
    wg_tile acc = {{{0}}};
    for (int64_t done = 0; done < windows; done += WG_TILE_SIDE) {
        const span inner = span_of(0, windows, done);
        gather(&gradient_tile, conv, operands, WG_CONV_Y, inner, -1, filters);
        transpose(&gradient_tile);
        gather(&pixel_tile, conv, operands, WG_CONV_X, inner, tap, channels);
        wg_multiply_tiles(&acc, &gradient_tile, &pixel_tile, filters.count, inner.count);
    }
    const wg_conv_strides steps = wg_conv_strides_of(conv, WG_CONV_W);
    const int64_t first_channel = channels.first % (conv->c / conv->groups);
    for (int i = 0; i < filters.count; i++) {
        for (int j = 0; j < channels.count; j++) {
            wg_store(conv->type, operands[WG_CONV_W],
                     wg_conv_offset(steps, filters.first + i, tap, first_channel + j),
                     acc.at[i][j]);
        }
    }
}

static void compute_weights(const wg_conv *conv, void *const *operands) {
    const int64_t filters = conv->k / conv->groups;
    const int64_t channels = conv->c / conv->groups;
#pragma omp parallel for collapse(4) schedule(dynamic)
    for (int64_t group = 0; group < conv->groups; group++) {
        for (int64_t filter = 0; filter < filters; filter += WG_TILE_SIDE) {
            for (int tap = 0; tap < conv->r * conv->s; tap++) {
                for (int64_t channel = 0; channel < channels; channel += WG_TILE_SIDE) {
                    compute_tap(conv, operands, span_of(group * filters, filters, filter), tap,
                                span_of(group * channels, channels, channel));
                }
            }
        }
    }
}

static bool configs(const wg_task *task, wg_configs *list, wg_reason *why) {
    (void)task;
    (void)why;
    return wg_add_config(list, 0, "openmp");
}

static bool launch(const wg_task *task, const wg_plan *plan, const wg_buffers *buffers,
                   wg_reason *why) {
    (void)plan;
    (void)why;
    const wg_conv *conv = task->problem;
    (conv->pass == WG_CONV_WGRAD ? compute_weights : compute_images)(conv, buffers->operands);
    return true;
}

const wg_variant wg_conv_cpu = {
    .name = "cpu",
    .summary = "the host: an implicit GEMM in OpenMP tiles, summed in fp64",
    .origin = WG_HOST,
    .is_default = true,
    .configs = configs,
    .launch = launch,
};
