/* Stride phases against the definition of a window. */
#include "harness/base/words.h"
#include "kernels/conv/dimension.h"
#include "tests/conv/draws.h"
#include "tests/conv/examples.h"

enum { LAYERS = 300, SEED = 11, MAX_TAPS = 8 };

/* On an image of one row, each tap must bring an output the pixel that geometry.h says it does. */
static void expect_same_pixels(const wg_conv *conv, const wg_conv_dim *dim_w, int output) {
    const wg_stride_phase phase = dim_w->phase[output % dim_w->phases];
    int sources[MAX_TAPS];
    for (int tap = 0; tap < conv->s; tap++) {
        sources[tap] = -1;
    }
    ck_assert_int_le(phase.taps, dim_w->max_taps);
    for (int t = 0; t < phase.taps; t++) {
        const int tap = phase.first_tap + t * dim_w->tap_step;
        const int at = output / dim_w->phases * dim_w->stride + t * dim_w->dilation + phase.offset;
        ck_assert(tap >= 0 && tap < conv->s);
        sources[tap] = at >= 0 && at < dim_w->sources ? at : -1;
    }
    for (int tap = 0; tap < conv->s; tap++) {
        ck_assert_int_eq(sources[tap], wg_conv_source_pixel(conv, output, tap));
    }
}

START_TEST(phases_join_the_same_pixels_as_windows_do) {
    uint64_t random = SEED;
    for (int i = 0; i < LAYERS; i++) {
        const int taps = wg_draw_size(&random, MAX_TAPS);
        const int stride = wg_draw_size(&random, 6);
        const int dilation = wg_draw_size(&random, 4);
        const int pad = wg_draw_size(&random, 6) - 1;
        wg_kernel_test layer = {.data = WG_RANDOM};
        wg_append(layer.flags, sizeof layer.flags,
                  "--h 1 --r 1 --w %d --s %d --stride-w %d --dil-w %d --pad-w %d --pass %s",
                  (taps - 1) * dilation + wg_draw_size(&random, 9), taps, stride, dilation, pad,
                  i % 4 == 0 ? "fwd" : "dgrad");
        wg_example example;
        wg_open_example(&example, &wg_conv_family, layer.flags);
        wg_conv_dim dim_h;
        wg_conv_dim dim_w;
        ck_assert(wg_make_conv_dims(example.problem, &dim_h, &dim_w, NULL));
        for (int output = 0; output < dim_w.outputs; output++) {
            expect_same_pixels(example.problem, &dim_w, output);
        }
        wg_close_example(&example);
    }
}
END_TEST

TCase *wg_conv_dimensions(void) {
    TCase *tests = tcase_create("dimensions");
    tcase_add_test(tests, phases_join_the_same_pixels_as_windows_do);
    return tests;
}
