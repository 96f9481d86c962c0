/* Layers with few input channels. */
#include "harness/base/words.h"
#include "kernels/conv/conv.h"
#include "tests/conv/draws.h"
#include "tests/conv/specialties.h"

static const wg_kernel_test EDGES[] = {
    /* Pairs: with a lead, without, and on rows that are not whole vectors. */
    WG_EVERY_PASS("--batch 2 --c 3 --h 40 --k 16 --r 7 --pad 3 --stride 2"),
    WG_EVERY_PASS("--c 3 --h 20 --w 72 --k 24 --r 6 --pad 2 --stride 2 --dtype bf16"),
    WG_EVERY_PASS("--batch 3 --c 3 --h 19 --w 38 --k 24 --pad 1 --stride 2"),
    WG_EVERY_PASS("--c 2 --h 9 --w 35 --k 40 --pad 2 --dil 2"),
    WG_EXACT("--c 3 --h 36 --k 64 --r 7 --pad 3 --stride 2", "fwd"),
    WG_EXACT("--c 3 --h 36 --k 64 --r 7 --pad 3 --stride 2", "wgrad"),
    WG_EXACT("--c 3 --h 20 --k 72 --r 7 --pad 3 --stride 2 --dtype bf16", "wgrad"),
    /* Elements. */
    WG_EVERY_PASS("--batch 2 --c 3 --h 17 --w 35 --k 64 --pad 1"),
    WG_EVERY_PASS("--c 1 --h 28 --k 6 --r 5 --pad 2 --dtype bf16"),
    WG_EVERY_PASS("--c 7 --h 5 --w 3 --k 33 --pad 4 --stride 2"),
    /* Vectors: without gaps, with them, and with phases that have no tap. */
    WG_EVERY_PASS("--c 8 --h 18 --k 72 --pad 1 --dtype bf16"),
    WG_EVERY_PASS("--batch 2 --c 32 --h 18 --k 32 --pad 1"),
    WG_EVERY_PASS("--c 32 --h 21 --w 36 --k 64 --pad 1 --stride 2"),
    WG_EVERY_PASS("--c 24 --h 12 --k 16 --pad 1 --stride 2 --dil 2"),
    WG_EVERY_PASS("--c 48 --h 10 --k 48 --pad 1"),
    WG_EVERY_PASS("--batch 2 --c 3 --h 12 --k 16 --pad 1 --layout nchw"),
    /* Two N tiles, in bf16. */
    WG_EVERY_PASS("--c 33 --h 9 --k 35 --r 2 --dtype bf16"),
    WG_EVERY_PASS("--c 34 --h 9 --k 38 --r 2 --dtype bf16"),
    WG_EVERY_PASS("--c 40 --h 9 --k 40 --r 2 --dtype bf16"),
    {.flags = "--c 4 --h 9 --k 8 --epilogue relu6"},
    /* Few filters, where the gradients take their patches from dY. */
    WG_EXACT("--batch 2 --c 128 --h 19 --k 3 --pad 1", "dgrad"),
    WG_EXACT("--batch 2 --c 128 --h 19 --k 3 --pad 1", "wgrad"),
    WG_EXACT("--c 72 --h 16 --k 4 --r 5 --dil-h 2 --pad 3 --dtype bf16", "wgrad"),
    /* tf32, and int8 whose pixels are whole elements. */
    WG_EXACT("--batch 2 --c 3 --h 21 --k 72 --r 7 --pad 3 --stride 2 --dtype tf32", "fwd"),
    {.flags = "--c 16 --h 18 --k 40 --pad 1 --dtype tf32 --epilogue leaky --residual before"},
    {.flags = "--c 32 --h 18 --k 40 --pad 1 --dtype int8 --epilogue leaky --residual before"},
    {.flags = "--c 4 --h 19 --k 48 --pad 1 --dtype int8 --epilogue relu"},
    {.flags = "--c 6 --h 9 --k 8 --pad 2 --dil 2 --dtype int8"},
    /* int8 whose rows of taps begin, or end, within an element. */
    {.flags = "--batch 2 --c 3 --h 38 --k 64 --r 7 --pad 3 --stride 2 --dtype int8"},
    {.flags = "--c 3 --h 21 --w 70 --k 24 --r 5 --pad 2 --stride 2 --dtype int8 --epilogue bias"},
    {.flags = "--c 3 --h 28 --k 40 --r 4 --pad 1 --stride 4 --dtype int8"},
    /* Rows of whole pairs. */
    WG_EVERY_PASS("--batch 2 --c 58 --h 14 --k 58 --r 1"),
    {.flags = "--c 3 --h 32 --k 64 --stride 2 --epilogue silu --residual after"},
    {.flags = "--c 16 --h 17 --k 37 --epilogue relu --residual before --dtype bf16"},
};

/* Blocks take many tiles each, and so go round their rings. */
static const wg_kernel_test LARGE[] = {
    WG_EVERY_PASS("--batch 24 --c 32 --h 160 --k 64 --pad 1 --stride 2"),
    WG_EXACT("--batch 40 --c 3 --h 224 --k 64 --r 7 --pad 3 --stride 2", "fwd"),
    WG_EXACT("--batch 40 --c 3 --h 224 --k 64 --r 7 --pad 3 --stride 2", "wgrad"),
    {.flags = "--batch 16 --c 3 --h 416 --k 32 --pad 1 --stride 2 --dtype int8"},
    WG_EXACT("--batch 8 --c 3 --h 299 --k 32 --pad 1", "fwd"),
    WG_EXACT("--batch 8 --c 3 --h 299 --k 32 --pad 1", "wgrad"),
};

/* The largest of each that fits every card. */
typedef struct {
    int least_taps, taps, stride, dilation, slack;
} limits;

/* `side` is 'h' or 'w', and `filter` is 'r' or 's'. Returns the taps. */
static int draw_direction(uint64_t *random, char side, char filter, limits limit,
                          wg_kernel_test *test) {
    const int taps =
        limit.least_taps + (int)wg_random_below(random, limit.taps - limit.least_taps + 1);
    const int stride = 1 + (int)wg_random_below(random, limit.stride);
    const int dilation = wg_random_below(random, 3) == 0 ? limit.dilation : 1;
    const int pad = (int)wg_random_below(random, 5);
    const int least = (taps - 1) * dilation + 1 - 2 * pad;
    const int size = (least > 1 ? least : 1) + (int)wg_random_below(random, limit.slack);
    wg_append(test->flags, sizeof test->flags,
              " --%c %d --%c %d --stride-%c %d --dil-%c %d --pad-%c %d", side, size, filter, taps,
              side, stride, side, dilation, side, pad);
    return taps;
}

static void draw(int index, uint64_t *random, wg_kernel_test *test) {
    static const int channels[] = {1, 2, 3, 3, 3, 4, 5, 6, 8, 12, 16, 24, 32};
    static const int filters[] = {1, 3, 8, 16, 21, 32, 32, 48, 64, 64, 70, 96};
    static const char *const types[] = {"fp16", "bf16"};
    const bool backward = wg_draw_pass(index, random, test) == WG_CONV_DGRAD;
    const int c = WG_PICK(random, channels);
    const int k = backward ? filters[wg_random_below(random, 9)] : WG_PICK(random, filters);
    wg_append(test->flags, sizeof test->flags, " --c %d --k %d --dtype %s", c, k,
              WG_PICK(random, types));
    const bool is_thin = (backward ? k : c) <= 8;
    limits limit = {.least_taps = 1,
                    .taps = is_thin ? 7 : 3,
                    .stride = is_thin && !backward ? 3 : 2,
                    .dilation = is_thin ? 3 : 2,
                    .slack = 20};
    const int r = draw_direction(random, 'h', 'r', limit, test);
    limit.least_taps = r == 1 && c % 8 == 0 ? 2 : 1;
    limit.slack = 50;
    draw_direction(random, 'w', 's', limit, test);
}

const wg_specialty wg_patch_cases = {
    .variant = &wg_conv_patch,
    .edges = EDGES,
    .edge_count = WG_COUNT(EDGES),
    .draw = draw,
    .draws = 60,
    .large = LARGE,
    .large_count = WG_COUNT(LARGE),
};
