/* The cases of `winograd`. Its transforms only add and halve, so small integers stay exact. */
#include "harness/base/words.h"
#include "tests/conv/draws.h"
#include "tests/conv/specialties.h"

#define FP32 " --dtype fp32"

static const wg_kernel_test EDGES[] = {
    {.flags = "--c 8 --h 1 --k 4 --pad 1" FP32},
    {.flags = "--c 8 --h 3 --k 8 --pass dgrad" FP32},
    {.flags = "--batch 3 --c 72 --h 7 --k 68 --pad 1 --epilogue relu6 --residual before" FP32},
    {.flags = "--c 16 --h 5 --k 16 --pad 4 --epilogue gelu --layout nchw" FP32},
    {.flags = "--c 8 --h 4 --k 8 --epilogue silu" FP32},
    WG_EXACT("--c 12 --h 9 --k 16 --pad 3" FP32, "dgrad"),
};

static const wg_kernel_test LARGE[] = {
    WG_EXACT("--batch 9 --c 64 --h 56 --k 64 --pad 1" FP32, "fwd"),
    {.flags = "--batch 16 --c 512 --h 7 --k 512 --pad 1 --pass dgrad" FP32},
};

static void draw(int index, uint64_t *random, wg_kernel_test *test) {
    wg_draw_pass(index % 3 == 2 ? WG_CONV_DGRAD : WG_CONV_FWD, random, test);
    const int h = 2 + wg_draw_size(random, 16);
    const int w = 2 + wg_draw_size(random, 16);
    const int pad_h = (int)wg_random_below(random, 3);
    const int c = wg_draw_multiple(random, 8, 80);
    wg_append(test->flags, sizeof test->flags,
              " --h %d --w %d --pad-h %d --pad-w %d --c %d --k %d" FP32, h, w, pad_h, index % 2, c,
              wg_draw_multiple(random, 8, 136));
}

const wg_specialty wg_winograd_cases = {.variant = &wg_conv_winograd,
                                        .edges = EDGES,
                                        .edge_count = WG_COUNT(EDGES),
                                        .large = LARGE,
                                        .large_count = WG_COUNT(LARGE),
                                        .draw = draw,
                                        .draws = 30};
