/* The cases of `depthwise`. */
#include "harness/base/words.h"
#include "tests/conv/draws.h"
#include "tests/conv/specialties.h"

#define CHANNELS(count) " --c " #count " --k " #count " --groups " #count
#define ONE_D " --h 1 --r 1"

static const wg_kernel_test EDGES[] = {
    {.flags = "--h 1 --r 1" CHANNELS(1)},
    {.flags = "--h 1 --pad 1 --pass wgrad" CHANNELS(4), .data = WG_INTEGERS},
    {.flags = "--h 2 --pad 1 --stride 2 --pass dgrad" CHANNELS(4), .data = WG_INTEGERS},
    {.flags = "--h 3 --pad 4 --epilogue bias" CHANNELS(8)},
    {.flags = "--h 9 --pad 4 --stride 2 --pass dgrad" CHANNELS(8)},
    {.flags = "--batch 2 --h 9 --pad 1 --epilogue silu --residual after" CHANNELS(148)},
    {.flags = "--h 13 --pad 2 --dil 2 --stride 2" CHANNELS(16), .data = WG_INTEGERS},
    {.flags = "--h 13 --pad 2 --dil 2 --stride 2 --pass dgrad" CHANNELS(16), .data = WG_INTEGERS},
    {.flags = "--h 9 --pad 1 --dtype int8 --epilogue relu --residual before" CHANNELS(12)},
    {.flags = "--h 7 --r 5 --stride 2 --dtype int8" CHANNELS(5)},
    {.flags = "--batch 2 --w 50 --s 31 --pad-w 15" ONE_D CHANNELS(40)},
    {.flags = "--batch 2 --w 50 --s 31 --pad-w 15 --pass dgrad" ONE_D CHANNELS(40)},
    {.flags = "--batch 2 --w 50 --s 31 --pad-w 15 --pass wgrad" ONE_D CHANNELS(40)},
    {.flags = "--w 33 --s 4 --pad-w 3 --dtype bf16 --epilogue silu" ONE_D CHANNELS(64)},
    /* Channels in pairs only. */
    WG_EVERY_PASS("--h 7 --pad 1" CHANNELS(58)),
    WG_EVERY_PASS("--h 7 --pad 1 --stride 2" CHANNELS(58)),
    WG_EVERY_PASS("--h 6 --dtype bf16" CHANNELS(6)),
    WG_EVERY_PASS("--h 6 --stride 2 --dtype bf16" CHANNELS(6)),
    WG_EVERY_PASS("--h 6 --dtype fp32" CHANNELS(3)),
    WG_EVERY_PASS("--h 6 --dtype bf16" CHANNELS(3)),
    {.flags = "--w 20 --s 9 --dtype int8 --epilogue leaky" ONE_D CHANNELS(8)},
    WG_EVERY_PASS("--w 20 --s 9 --dtype bf16" ONE_D CHANNELS(8)),
    WG_EVERY_PASS("--w 20 --s 9 --dtype fp32" ONE_D CHANNELS(8)),
    {.flags = "--h 8 --r 23 --pad 11" CHANNELS(32)},
};

static const wg_kernel_test LARGE[] = {
    {.flags = "--batch 9 --h 56 --pad 1 --epilogue relu6" CHANNELS(144)},
    {.flags = "--batch 9 --h 56 --pad 1 --pass wgrad" CHANNELS(144), .data = WG_INTEGERS},
    {.flags = "--batch 5 --h 112 --pad 1 --stride 2" CHANNELS(96), .data = WG_INTEGERS},
    {.flags = "--batch 5 --h 112 --pad 1 --stride 2 --pass dgrad" CHANNELS(96),
     .data = WG_INTEGERS},
    {.flags = "--batch 64 --h 14 --r 5 --pad 2 --pass dgrad --dtype bf16" CHANNELS(672)},
    {.flags = "--batch 16 --h 28 --r 7 --pad 3 --pass wgrad --dtype fp32" CHANNELS(192)},
    /* One image has more than 2^31 elements. */
    {.flags = "--h 16400 --pad 1 --stride 2" CHANNELS(8), .data = WG_INTEGERS},
};

/* The filters that have kernels of their own. */
static void draw_usual_window(int index, uint64_t *random, wg_kernel_test *test) {
    static const int filters[][2] = {{3, 1}, {3, 2}, {5, 1}, {5, 2}, {7, 1}};
    static const int dilations[] = {1, 1, 1, 2};
    const int *filter = filters[index % (int)WG_COUNT(filters)];
    const bool is_strided_dgrad = filter[1] > 1 && index % 3 == WG_CONV_DGRAD;
    const int dilation = is_strided_dgrad ? 1 : WG_PICK(random, dilations);
    const int span = (filter[0] - 1) * dilation + 1;
    const int height = span + (int)wg_random_below(random, 12);
    const int width = span + (int)wg_random_below(random, 12);
    const int pad_h = (int)wg_random_below(random, 4);
    wg_append(test->flags, sizeof test->flags,
              " --h %d --w %d --r %d --stride %d --dil %d --pad-h %d --pad-w %d", height, width,
              filter[0], filter[1], dilation, pad_h, (int)wg_random_below(random, 4));
}

/* Even draws go through every pass and usual filter, for one type after another. */
enum { PASSES_AND_FILTERS = 2 * 3 * 5 };

static void draw(int index, uint64_t *random, wg_kernel_test *test) {
    static const char *const types[] = {"fp16", "bf16", "fp32", "tf32"};
    const bool usual = index % 2 == 0;
    wg_draw_pass(index, random, test);
    if (usual) {
        draw_usual_window(index, random, test);
    } else {
        wg_draw_window(random, test);
    }
    const int channels = wg_draw_multiple(random, index % 4 == 1 ? 1 : 4, 48);
    wg_append(test->flags, sizeof test->flags, " --c %d --k %d --groups %d --dtype %s --layout %s",
              channels, channels, channels,
              usual ? types[index / PASSES_AND_FILTERS] : WG_PICK(random, types),
              index % 7 == 0 ? "nchw" : "nhwc");
}

const wg_specialty wg_depthwise_cases = {.variant = &wg_conv_depthwise,
                                         .edges = EDGES,
                                         .edge_count = WG_COUNT(EDGES),
                                         .large = LARGE,
                                         .large_count = WG_COUNT(LARGE),
                                         .draw = draw,
                                         .draws = 3 * PASSES_AND_FILTERS};
