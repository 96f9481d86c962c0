/* The cases of `planar` and `batched`, which take NCHW as it lies. */
#include "harness/base/words.h"
#include "tests/conv/draws.h"
#include "tests/conv/specialties.h"

#define POINTWISE(layer) WG_EVERY_PASS(layer " --r 1 --layout nchw")

static const wg_kernel_test PLANAR_EDGES[] = {
    /* Planes of whole vectors and of half ones, in tiles that span images. */
    POINTWISE("--batch 3 --c 72 --h 12 --k 76"),
    POINTWISE("--batch 3 --c 72 --h 12 --k 76 --dtype bf16"),
    POINTWISE("--batch 5 --c 136 --h 6 --k 70"),
    POINTWISE("--batch 5 --c 136 --h 6 --k 70 --dtype bf16"),
    POINTWISE("--batch 5 --c 68 --h 6 --k 131 --dtype tf32"),
    /* Gathers: odd planes, odd channels, a stem and a shortcut. */
    POINTWISE("--batch 3 --c 68 --h 7 --k 67 --dtype tf32"),
    POINTWISE("--batch 3 --c 19 --h 8 --k 5 --dtype tf32"),
    WG_EXACT("--batch 2 --c 3 --h 21 --k 24 --r 7 --stride 2 --pad 3 --dtype tf32 --layout nchw",
             "fwd"),
    WG_EXACT("--batch 2 --c 3 --h 21 --k 24 --r 7 --stride 2 --pad 3 --dtype tf32 --layout nchw",
             "wgrad"),
    {.flags = "--c 40 --h 14 --k 72 --r 1 --stride 2 --dtype tf32 --layout nchw --epilogue silu"},
    {.flags = "--c 16 --h 8 --k 67 --r 1 --layout nchw --epilogue relu --residual before"},
    {.flags = "--c 16 --h 6 --k 3 --r 1 --layout nchw --epilogue gelu --residual after"},
};

static const wg_kernel_test BATCHED_EDGES[] = {
    POINTWISE("--batch 3 --c 72 --h 12 --k 80"),
    POINTWISE("--batch 2 --c 21 --h 7 --k 70 --dtype bf16"),
    POINTWISE("--batch 3 --c 16 --h 10 --k 68 --dtype tf32"),
    POINTWISE("--batch 3 --c 36 --h 6 --k 20 --dtype fp32"),
    WG_EXACT("--c 24 --h 32 --k 40 --r 1 --layout nchw", "wgrad"),
    {.flags = "--batch 2 --c 16 --h 8 --k 24 --r 1 --layout nchw --residual before"},
    {.flags = "--batch 2 --c 16 --h 8 --k 24 --r 1 --layout nchw --residual after --dtype tf32"},
};

static const wg_kernel_test LARGE[] = {
    POINTWISE("--batch 19 --c 64 --h 56 --k 256"),
    POINTWISE("--batch 21 --c 512 --h 14 --k 136 --dtype tf32"),
};

static void draw_planar(int index, uint64_t *random, wg_kernel_test *test) {
    static const char *const types[] = {"fp16", "bf16", "tf32"};
    const bool gathers = wg_draw_pass(index, random, test) != WG_CONV_DGRAD && index % 2 == 0;
    if (gathers) {
        wg_draw_window(random, test);
    } else {
        const int h = wg_draw_size(random, 9);
        wg_append(test->flags, sizeof test->flags, " --r 1 --h %d --w %d", h,
                  wg_draw_multiple(random, 4, 28));
    }
    const int c = gathers ? wg_draw_size(random, 20) : wg_draw_multiple(random, 8, 144);
    const int k = wg_draw_size(random, 140);
    wg_append(test->flags, sizeof test->flags, " --c %d --k %d --layout nchw --dtype %s", c, k,
              gathers ? "tf32" : WG_PICK(random, types));
}

static void draw_batched(int index, uint64_t *random, wg_kernel_test *test) {
    static const char *const passes[] = {"fwd", "dgrad", "wgrad"};
    static const char *const types[] = {"fp16", "bf16", "tf32", "fp32"};
    const int unit = wg_random_below(random, 2) == 0 ? 1 : 8;
    const int batch = wg_draw_size(random, 4);
    const int c = wg_draw_multiple(random, unit, 144);
    const int k = wg_draw_multiple(random, unit, 144);
    wg_append(test->flags, sizeof test->flags,
              "--r 1 --layout nchw --pass %s --dtype %s --batch %d --c %d --k %d --h 3 --w %d",
              passes[index % 3], types[index % 4], batch, c, k, wg_draw_multiple(random, unit, 96));
}

const wg_specialty wg_planar_cases = {.variant = &wg_conv_planar,
                                      .edges = PLANAR_EDGES,
                                      .edge_count = WG_COUNT(PLANAR_EDGES),
                                      .large = LARGE,
                                      .large_count = WG_COUNT(LARGE),
                                      .draw = draw_planar,
                                      .draws = 36};

const wg_specialty wg_batched_cases = {.variant = &wg_conv_batched,
                                       .edges = BATCHED_EDGES,
                                       .edge_count = WG_COUNT(BATCHED_EDGES),
                                       .large = LARGE,
                                       .large_count = WG_COUNT(LARGE),
                                       .draw = draw_batched,
                                       .draws = 24};
