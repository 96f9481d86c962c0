/* The cases of `halo`. */
#include "harness/base/words.h"
#include "tests/conv/draws.h"
#include "tests/conv/specialties.h"

static const wg_kernel_test EDGES[] = {
    /* Lines of 8 pixels, lines as long as the patch's, and tiles of several images. */
    WG_EVERY_PASS("--c 64 --h 32 --w 16 --k 64 --pad 1"),
    WG_EVERY_PASS("--c 48 --h 9 --w 35 --k 80 --r 5 --pad 2 --dtype bf16"),
    WG_EVERY_PASS("--batch 7 --c 80 --h 5 --k 48 --pad 1 --dtype tf32"),
    /* Groups and stride phases, some of which no tap reaches. */
    WG_EVERY_PASS("--batch 2 --c 72 --h 13 --k 120 --groups 3 --pad 1 --stride 2"),
    WG_EVERY_PASS("--batch 2 --c 136 --h 8 --k 72 --r 1 --stride 2"),
    WG_EVERY_PASS("--c 8 --h 17 --k 16 --r 4 --stride 5 --dtype tf32"),
    /* Outputs that are not whole vectors. */
    WG_EXACT("--c 128 --h 12 --k 3 --pad 1", "fwd"),
    WG_EXACT("--c 5 --h 12 --k 40 --pad 1 --stride 2", "dgrad"),
    {.flags = "--c 48 --h 9 --k 38 --groups 1 --dtype int8 --epilogue leaky --residual before"},
    {.flags = "--c 288 --h 9 --k 72 --groups 2 --pad 1 --dtype int8 --epilogue relu6"},
};

/* Blocks take many tiles each, and so go round their pipelines or keep their weights. */
static const wg_kernel_test LARGE[] = {
    WG_EVERY_PASS("--batch 40 --c 64 --h 56 --k 64 --pad 1"),
    WG_EVERY_PASS("--batch 25 --c 1024 --h 14 --k 1024 --groups 16 --pad 1 --stride 2"),
    WG_EVERY_PASS("--batch 6 --c 80 --h 80 --k 96 --pad 1 --stride 2 --dtype tf32"),
    {.flags = "--batch 9 --c 32 --h 104 --k 32 --pad 1 --dtype int8 --epilogue relu"},
};

static void draw(int index, uint64_t *random, wg_kernel_test *test) {
    static const char *const types[] = {"fp16", "bf16", "tf32"};
    static const int group_choices[] = {1, 1, 1, 2, 3};
    const wg_conv_pass pass = wg_draw_pass(index, random, test);
    const bool is_int8 = pass == WG_CONV_FWD && index % 4 == 0;
    const int groups = WG_PICK(random, group_choices);
    const int c = wg_draw_multiple(random, is_int8 ? 16 : 8, 144 / groups);
    const int k = wg_draw_multiple(random, 8, 144 / groups);
    wg_draw_window(random, test);
    test->data = is_int8 ? WG_RANDOM : test->data;
    wg_append(test->flags, sizeof test->flags, " --c %d --k %d --groups %d --dtype %s --layout %s",
              groups * c, groups * k, groups, is_int8 ? "int8" : WG_PICK(random, types),
              index % 11 == 0 ? "nchw" : "nhwc");
}

const wg_specialty wg_halo_cases = {.variant = &wg_conv_halo,
                                    .edges = EDGES,
                                    .edge_count = WG_COUNT(EDGES),
                                    .large = LARGE,
                                    .large_count = WG_COUNT(LARGE),
                                    .draw = draw,
                                    .draws = 60};
