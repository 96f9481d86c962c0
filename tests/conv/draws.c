#include "tests/conv/draws.h"

#include "harness/base/words.h"

enum { PASS_COUNT = 3, MAX_SLACK = 16, INT8_SHARE = 4 };

static void draw_epilogue(uint64_t *random, wg_kernel_test *test) {
    static const char *const exact[] = {"none", "none", "bias", "relu"};
    static const char *const any[] = {"none", "bias", "relu", "relu6", "leaky", "silu", "gelu"};
    static const char *const residuals[] = {"none", "none", "before", "after"};
    const char *epilogue =
        test->data == WG_INTEGERS ? WG_PICK(random, exact) : WG_PICK(random, any);
    wg_append(test->flags, sizeof test->flags, " --epilogue %s --residual %s", epilogue,
              WG_PICK(random, residuals));
}

wg_conv_pass wg_draw_pass(int index, uint64_t *random, wg_kernel_test *test) {
    static const char *const names[] = {"fwd", "dgrad", "wgrad"};
    const wg_conv_pass pass = (wg_conv_pass)(index % PASS_COUNT);
    test->data = wg_random_below(random, 3) == 0 ? WG_INTEGERS : WG_RANDOM;
    wg_append(test->flags, sizeof test->flags, " --pass %s --batch %d", names[pass],
              wg_draw_size(random, 3));
    if (pass == WG_CONV_FWD) {
        draw_epilogue(random, test);
    }
    return pass;
}

/* `side` is 'h' or 'w', and `filter` is 'r' or 's'. */
static void draw_direction(uint64_t *random, char side, char filter, wg_kernel_test *test) {
    static const int taps_choices[] = {1, 1, 2, 3, 3, 3, 5};
    static const int steps[] = {1, 1, 1, 2, 2, 3};
    const int taps = WG_PICK(random, taps_choices);
    const int stride = WG_PICK(random, steps);
    const int dilation = WG_PICK(random, steps);
    const int pad = (int)wg_random_below(random, 4);
    const int least = (taps - 1) * dilation + 1 - 2 * pad;
    const int size = (least > 1 ? least : 1) + (int)wg_random_below(random, MAX_SLACK);
    wg_append(test->flags, sizeof test->flags,
              " --%c %d --%c %d --stride-%c %d --dil-%c %d --pad-%c %d", side, size, filter, taps,
              side, stride, side, dilation, side, pad);
}

void wg_draw_window(uint64_t *random, wg_kernel_test *test) {
    draw_direction(random, 'h', 'r', test);
    draw_direction(random, 'w', 's', test);
}

/* What tensor cores are fed in real networks. */
static void draw_usual_channels(uint64_t *random, wg_kernel_test *test) {
    static const int channels[] = {8, 24, 32, 64, 64, 72, 128, 128, 192};
    const int c = WG_PICK(random, channels);
    const int k = wg_draw_multiple(random, 8, 272);
    wg_append(test->flags, sizeof test->flags, " --c %d --k %d", c, k);
}

static void draw_any_channels(uint64_t *random, wg_kernel_test *test) {
    static const int channels[] = {1, 3, 3, 8, 17, 24, 65};
    static const int group_choices[] = {1, 1, 2, 3};
    static const char *const layouts[] = {"nhwc", "nchw"};
    const int groups = WG_PICK(random, group_choices);
    const int c = groups * WG_PICK(random, channels);
    const int k = groups * wg_draw_size(random, 70);
    wg_append(test->flags, sizeof test->flags, " --c %d --k %d --groups %d --layout %s", c, k,
              groups, WG_PICK(random, layouts));
}

void wg_draw_layer(int index, uint64_t *random, wg_kernel_test *test) {
    static const char *const usual_types[] = {"fp16", "bf16"};
    static const char *const all_types[] = {"fp16", "bf16", "fp32", "tf32"};
    const bool usual = index % 2 == 0;
    const wg_conv_pass pass = wg_draw_pass(index, random, test);
    wg_draw_window(random, test);
    (usual ? draw_usual_channels : draw_any_channels)(random, test);
    const char *type = usual ? WG_PICK(random, usual_types) : WG_PICK(random, all_types);
    if (pass == WG_CONV_FWD && wg_random_below(random, INT8_SHARE) == 0) {
        /* Sums of small integers would all be scaled to zero. */
        test->data = WG_RANDOM;
        type = "int8";
    }
    wg_append(test->flags, sizeof test->flags, " --dtype %s", type);
}
