/* Convolution is linear in X and in W, and each gradient is an adjoint, so for any X, W and Y
 *
 *     <fwd(X, W), Y> = <X, dgrad(Y, W)> = <W, wgrad(X, Y)>.
 *
 * An operand's values depend only on the seed, so the three passes of a layer see the same ones. */
#include <math.h>
#include <stdlib.h>

#include "harness/base/words.h"
#include "tests/conv/draws.h"
#include "tests/conv/examples.h"

enum { PASS_COUNT = 3, LAYERS = 60, SEED = 7 };

static const int OUTPUTS[PASS_COUNT] = {WG_CONV_Y, WG_CONV_X, WG_CONV_W};

typedef struct {
    double value, magnitude;
} product;

/* The whole output of one pass, times that operand as `reader`, another pass, has it. */
static product inner_product(const wg_example *writer, int operand, const wg_example *reader) {
    const wg_operand *output = &writer->work.operands[operand];
    const int64_t count = output->planes * output->rows * output->columns;
    wg_sample *samples = calloc((size_t)count, sizeof *samples);
    ck_assert_ptr_nonnull(samples);
    for (int64_t i = 0; i < count; i++) {
        samples[i].index = i;
    }
    ck_assert(
        wg_conv_family.reference(writer->problem, writer->inputs, operand, samples, (size_t)count));
    product sum = {0};
    for (int64_t i = 0; i < count; i++) {
        double other = 0;
        wg_read_input(reader->inputs, operand, i, 1, 1, &other);
        sum.value += samples[i].value * other;
        sum.magnitude += fabs(samples[i].value * other);
    }
    free(samples);
    return sum;
}

/* Returns whether any window of the layer met the image, rather than only padding. */
static bool expect_adjoint(const wg_kernel_test *layer) {
    static const char *const names[PASS_COUNT] = {"fwd", "dgrad", "wgrad"};
    wg_example passes[PASS_COUNT];
    for (int pass = 0; pass < PASS_COUNT; pass++) {
        wg_kernel_test test = *layer;
        wg_append(test.flags, sizeof test.flags, " --pass %s", names[pass]);
        wg_open_example(&passes[pass], &wg_conv_family, test.flags);
    }
    const product forward = inner_product(&passes[0], OUTPUTS[0], &passes[1]);
    for (int pass = 1; pass < PASS_COUNT; pass++) {
        const product backward = inner_product(&passes[pass], OUTPUTS[pass], &passes[0]);
        ck_assert_msg(fabs(backward.value - forward.value) <= 1e-12 * forward.magnitude,
                      "%s: %s gives %.17g, but fwd %.17g", layer->flags, names[pass],
                      backward.value, forward.value);
    }
    for (int pass = 0; pass < PASS_COUNT; pass++) {
        wg_close_example(&passes[pass]);
    }
    return forward.magnitude > 0;
}

START_TEST(the_gradients_are_the_forward_pass_s_adjoints) {
    uint64_t random = SEED;
    int telling = 0;
    for (int i = 0; i < LAYERS; i++) {
        const int groups = wg_draw_size(&random, 3);
        const int c = groups * wg_draw_size(&random, 4);
        const int k = groups * wg_draw_size(&random, 5);
        wg_kernel_test layer = {.data = WG_RANDOM};
        wg_append(layer.flags, sizeof layer.flags,
                  "--batch %d --c %d --k %d --groups %d --layout %s", 1 + i % 3, c, k, groups,
                  i % 2 ? "nchw" : "nhwc");
        wg_draw_window(&random, &layer);
        telling += expect_adjoint(&layer);
    }
    ck_assert_int_gt(telling, LAYERS / 2);
}
END_TEST

TCase *wg_conv_adjoints(void) {
    TCase *tests = tcase_create("adjoints");
    tcase_add_test(tests, the_gradients_are_the_forward_pass_s_adjoints);
    return tests;
}
