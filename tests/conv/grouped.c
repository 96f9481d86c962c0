/* The cases of `grouped`. */
#include "harness/base/words.h"
#include "tests/conv/draws.h"
#include "tests/conv/specialties.h"

static const wg_kernel_test EDGES[] = {
    {.flags = "--c 8 --h 1 --k 8 --r 1 --groups 2"},
    {.flags = "--c 8 --h 1 --k 8 --r 1 --groups 2 --pass wgrad"},
    WG_EVERY_PASS("--c 32 --h 5 --k 32 --groups 2"),
    WG_EVERY_PASS("--c 64 --h 5 --k 64 --groups 2"),
    {.flags = "--c 16 --h 5 --k 16 --groups 2 --epilogue bias"},
    /* Three of the four phases have no taps. */
    {.flags = "--c 32 --h 6 --k 32 --r 1 --stride 2 --groups 4 --pass dgrad"},
    {.flags = "--batch 5 --c 96 --h 4 --k 96 --pad 1 --groups 3 --epilogue gelu --residual after"},
    /* A unit needs more warps than a block has. */
    {.flags = "--c 64 --h 7 --k 64 --r 5 --pad 2 --groups 2 --pass wgrad", .data = WG_INTEGERS},
    {.flags = "--c 48 --h 1 --w 70 --k 48 --r 1 --s 9 --pad-w 4 --groups 3"},
};

static const wg_kernel_test LARGE[] = {
    {.flags = "--batch 9 --c 256 --h 28 --k 256 --pad 1 --groups 32 --epilogue relu"},
    {.flags = "--batch 5 --c 256 --h 56 --k 256 --pad 1 --stride 2 --groups 32 --pass dgrad",
     .data = WG_INTEGERS},
    {.flags = "--batch 9 --c 128 --h 56 --k 128 --pad 1 --groups 32 --pass wgrad",
     .data = WG_INTEGERS},
    {.flags = "--batch 33 --c 1024 --h 7 --k 1024 --pad 1 --groups 32 --pass wgrad --dtype bf16"},
};

static void draw(int index, uint64_t *random, wg_kernel_test *test) {
    /* A unit's groups, and each one's channels and filters. */
    static const int units[][3] = {{2, 4, 4},   {1, 8, 8},  {1, 16, 16}, {1, 32, 32},
                                   {1, 24, 24}, {8, 1, 2},  {4, 2, 6},   {8, 3, 3},
                                   {1, 32, 8},  {2, 12, 4}, {1, 8, 32}};
    const int *unit = units[index % (int)WG_COUNT(units)];
    wg_draw_pass(index, random, test);
    wg_draw_window(random, test);
    const int groups = unit[0] * (1 + wg_draw_size(random, 64 / (unit[0] * unit[2])));
    wg_append(test->flags, sizeof test->flags, " --c %d --k %d --groups %d --dtype %s --layout %s",
              groups * unit[1], groups * unit[2], groups, index % 2 ? "bf16" : "fp16",
              index % 7 == 0 ? "nchw" : "nhwc");
}

const wg_specialty wg_grouped_cases = {.variant = &wg_conv_grouped,
                                       .edges = EDGES,
                                       .edge_count = WG_COUNT(EDGES),
                                       .large = LARGE,
                                       .large_count = WG_COUNT(LARGE),
                                       .draw = draw,
                                       .draws = 33};
