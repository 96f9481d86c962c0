/* The cases of `bundled`. */
#include "harness/base/words.h"
#include "tests/conv/draws.h"
#include "tests/conv/specialties.h"

static const wg_kernel_test EDGES[] = {
    WG_EVERY_PASS("--batch 2 --c 64 --h 9 --k 64 --groups 8 --pad 1 --dtype tf32"),
    /* Groups that are not whole vectors alone, and that differ on either side. */
    WG_EVERY_PASS("--c 36 --h 9 --k 24 --groups 12 --pad 1 --dtype tf32"),
    WG_EVERY_PASS("--c 32 --h 9 --k 64 --groups 8 --stride 2 --dtype tf32 --layout nchw"),
    {.flags = "--c 128 --h 7 --k 128 --groups 32 --dtype int8 --epilogue relu --residual before"},
    {.flags = "--c 32 --h 7 --k 32 --groups 4 --dtype tf32 --epilogue bias --residual after"},
    {.flags = "--c 32 --h 7 --k 32 --groups 4 --dtype tf32 --epilogue relu6"},
    {.flags = "--c 32 --h 7 --k 32 --groups 4 --dtype tf32 --epilogue leaky"},
    {.flags = "--c 32 --h 7 --k 32 --groups 4 --dtype tf32 --epilogue silu"},
    {.flags = "--c 32 --h 7 --k 32 --groups 4 --dtype int8 --epilogue gelu"},
};

static const wg_kernel_test LARGE[] = {
    WG_EVERY_PASS("--batch 9 --c 256 --h 28 --k 256 --groups 32 --pad 1 --dtype tf32"),
};

static void draw(int index, uint64_t *random, wg_kernel_test *test) {
    wg_draw_pass(index, random, test);
    wg_draw_window(random, test);
    const int groups = wg_draw_multiple(random, 4, 12);
    const int c = wg_draw_size(random, 8);
    wg_append(test->flags, sizeof test->flags, " --c %d --k %d --groups %d --dtype tf32",
              groups * c, groups * wg_draw_size(random, 8), groups);
}

const wg_specialty wg_bundled_cases = {.variant = &wg_conv_bundled,
                                       .edges = EDGES,
                                       .edge_count = WG_COUNT(EDGES),
                                       .large = LARGE,
                                       .large_count = WG_COUNT(LARGE),
                                       .draw = draw,
                                       .draws = 12};
