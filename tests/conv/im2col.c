/* The cases of `im2col`. */
#include "harness/base/words.h"
#include "tests/conv/draws.h"
#include "tests/conv/specialties.h"

#define STEM "--c 3 --k 64 --r 7 --pad 3 --stride 2"

static const wg_kernel_test EDGES[] = {
    {.flags = STEM " --h 30 --dtype int8 --epilogue relu"},
    {.flags = STEM " --h 30 --dtype fp32 --epilogue gelu --residual after"},
    WG_EXACT(STEM " --h 30 --dtype tf32", "fwd"),
    WG_EXACT(STEM " --h 30 --dtype tf32", "wgrad"),
    /* Whole windows. */
    WG_EXACT("--batch 2 --c 3 --h 42 --k 136 --r 14 --stride 14", "fwd"),
    WG_EXACT("--batch 2 --c 3 --h 42 --k 136 --r 14 --stride 14", "wgrad"),
    {.flags = "--c 3 --h 21 --k 32 --pad 1 --stride 2 --dtype int8 --epilogue leaky"},
};

static const wg_kernel_test LARGE[] = {
    {.flags = STEM " --batch 9 --h 224 --dtype int8"},
    WG_EXACT(STEM " --batch 9 --h 224 --dtype tf32", "fwd"),
    WG_EXACT(STEM " --batch 9 --h 224 --dtype fp32", "wgrad"),
};

static void draw(int index, uint64_t *random, wg_kernel_test *test) {
    static const char *const types[] = {"fp16", "bf16", "tf32", "fp32"};
    const wg_conv_pass pass =
        wg_draw_pass(index % 3 == 2 ? WG_CONV_WGRAD : WG_CONV_FWD, random, test);
    const bool is_int8 = pass == WG_CONV_FWD && index % 4 == 0;
    const int taps = wg_draw_size(random, 7);
    const int side = 2 * taps + (int)wg_random_below(random, 24);
    const int stride = wg_draw_size(random, 4);
    const int pad = (int)wg_random_below(random, 4);
    const int c = wg_draw_size(random, 7);
    const int k = wg_draw_multiple(random, 8, 96);
    test->data = is_int8 ? WG_RANDOM : test->data;
    wg_append(test->flags, sizeof test->flags,
              " --h %d --w %d --r %d --stride %d --pad %d --dil-h %d --c %d --k %d --dtype %s "
              "--layout %s",
              side, side + index % 5, taps, stride, pad, 1 + (index % 7 == 0), c, k,
              is_int8 ? "int8" : WG_PICK(random, types), index % 11 == 0 ? "nchw" : "nhwc");
}

const wg_specialty wg_im2col_cases = {.variant = &wg_conv_im2col,
                                      .edges = EDGES,
                                      .edge_count = WG_COUNT(EDGES),
                                      .large = LARGE,
                                      .large_count = WG_COUNT(LARGE),
                                      .draw = draw,
                                      .draws = 30};
