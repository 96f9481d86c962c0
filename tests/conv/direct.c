/* The cases of `direct`. */
#include "harness/base/words.h"
#include "tests/conv/draws.h"
#include "tests/conv/specialties.h"

#define BOTH_PASSES(layer) WG_EXACT(layer, "fwd"), WG_EXACT(layer, "dgrad")
#define DEPTHWISE(filter, type)                                                                    \
    "--batch 2 --c 5 --h 17 --w 11 --k 5 --groups 5 --layout nchw " filter " --dtype " type
#define EVERY_FILTER(type)                                                                         \
    BOTH_PASSES(DEPTHWISE("--r 3 --pad 1", type)), BOTH_PASSES(DEPTHWISE("--r 5 --pad 1", type)),  \
        BOTH_PASSES(DEPTHWISE("--r 7 --pad 3", type)),                                             \
        WG_EXACT(DEPTHWISE("--r 3 --stride 2", type), "fwd"),                                      \
        WG_EXACT(DEPTHWISE("--r 5 --pad 2 --stride 2", type), "fwd")

static const wg_kernel_test EDGES[] = {
    /* Few channels, loaded singly and in vectors. */
    BOTH_PASSES("--batch 4 --c 6 --h 14 --k 16 --r 5 --dtype fp32 --layout nchw"),
    BOTH_PASSES("--batch 2 --c 36 --h 17 --k 20 --pad 1 --stride 2 --dtype fp32"),
    EVERY_FILTER("fp32"),
    EVERY_FILTER("fp16"),
    EVERY_FILTER("bf16"),
    /* A channel multiplier, and more padding than a window can cross. */
    WG_EXACT("--c 3 --h 9 --k 6 --groups 3 --layout nchw", "fwd"),
    BOTH_PASSES(DEPTHWISE("--r 3 --pad 4", "tf32")),
    /* Stride phases that no tap reaches. */
    WG_EXACT("--c 3 --h 11 --k 8 --r 2 --stride 3 --dtype tf32", "dgrad"),
    {.flags = "--c 3 --h 9 --k 21 --dtype fp32 --layout nchw --epilogue silu --residual after"},
    {.flags = "--c 16 --h 9 --k 3 --dtype fp32 --epilogue leaky --residual before"},
    {.flags = "--c 3 --h 9 --k 3 --groups 3 --layout nchw --epilogue gelu --residual before"},
};

static const wg_kernel_test LARGE[] = {
    BOTH_PASSES("--batch 5 --c 3 --h 224 --k 32 --r 7 --pad 3 --stride 2 --dtype fp32"),
    BOTH_PASSES("--batch 17 --c 96 --h 56 --k 96 --groups 96 --pad 1 --layout nchw"),
};

static void draw(int index, uint64_t *random, wg_kernel_test *test) {
    static const int channels[] = {1, 2, 3, 4, 8, 11, 20, 32};
    wg_draw_pass(index % 2 == 0 ? WG_CONV_FWD : WG_CONV_DGRAD, random, test);
    wg_draw_window(random, test);
    const int groups = wg_draw_size(random, 3);
    const int c = WG_PICK(random, channels);
    const int k = WG_PICK(random, channels);
    wg_append(test->flags, sizeof test->flags,
              " --c %d --k %d --groups %d --dtype fp32 --layout %s", groups * c, groups * k, groups,
              index % 4 < 2 ? "nchw" : "nhwc");
}

const wg_specialty wg_direct_cases = {.variant = &wg_conv_direct,
                                      .edges = EDGES,
                                      .edge_count = WG_COUNT(EDGES),
                                      .large = LARGE,
                                      .large_count = WG_COUNT(LARGE),
                                      .draw = draw,
                                      .draws = 32};
