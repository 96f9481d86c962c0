/* The cases that every convolution variant is put through. */
#include "kernels/conv/conv.h"
#include "tests/conv/draws.h"
#include "tests/conv/examples.h"
#include "tests/conv/specialties.h"
#include "tests/support/families.h"

static const wg_kernel_test EDGES[] = {
    {.flags = "--batch 2 --c 64 --h 14 --k 64 --pad 1"},
    {.flags = "--c 32 --h 9 --w 13 --k 40 --pad-h 1 --stride-w 2 --dtype bf16"},
    {.flags = "--c 64 --h 8 --k 72 --r 1 --epilogue relu --residual before"},
    {.flags = "--c 8 --h 10 --k 12 --groups 4 --dil 2 --dtype fp32 --layout nchw"},
    {.flags = "--batch 2 --c 64 --h 14 --k 32 --pad 1 --stride 2 --pass dgrad"},
    {.flags = "--batch 2 --c 64 --h 14 --k 32 --pad 1 --pass wgrad"},
    {.flags = "--batch 2 --c 64 --h 9 --k 96 --pad 1 --dtype int8"},
    {.flags = "--c 1 --h 1 --k 1 --r 1"},
    {.flags = "--c 1 --h 1 --k 1 --r 1 --pass dgrad"},
    {.flags = "--c 1 --h 1 --k 1 --r 1 --pass wgrad"},
    {.flags = "--c 40 --h 7 --k 23 --pad 1 --dtype int8 --epilogue relu --residual before"},
    /* No window reaches the last row or column, or any odd one. */
    {.flags = "--batch 2 --c 64 --h 8 --k 72 --r 1 --stride 2 --pass dgrad", .data = WG_INTEGERS},
    {.flags = "--c 64 --h 4 --k 16 --r 1 --pad 2 --pass dgrad", .data = WG_INTEGERS},
    {.flags = "--batch 2 --c 128 --h 8 --k 255 --r 1 --pass dgrad"},
    {.flags = "--batch 2 --c 128 --h 8 --k 255 --r 1 --pass wgrad"},
    {.flags = "--batch 2 --c 3 --h 32 --k 32 --r 6 --pad 2 --stride 2 --pass dgrad"},
    {.flags = "--batch 2 --c 3 --h 32 --k 32 --r 6 --pad 2 --stride 2 --pass wgrad"},
    {.flags = "--c 64 --h 1 --k 8 --r 1"},
    {.flags = "--c 64 --h 3 --k 64", .data = WG_INTEGERS},
    {.flags = "--batch 3 --c 64 --h 1 --k 64 --pad 1", .data = WG_INTEGERS},
    {.flags = "--c 64 --h 4 --k 16 --r 1 --pad 2 --epilogue bias"},
    {.flags = "--batch 2 --c 3 --h 33 --k 64 --r 7 --pad 3 --stride 2", .data = WG_INTEGERS},
    {.flags = "--batch 2 --c 3 --h 32 --k 32 --r 6 --pad 2 --stride 2 --epilogue silu"},
    {.flags = "--batch 2 --c 128 --h 8 --k 255 --r 1 --epilogue bias"},
    {.flags = "--batch 3 --c 128 --h 14 --k 136 --r 1 --stride 2", .data = WG_INTEGERS},
    {.flags = "--batch 5 --c 256 --h 7 --k 264 --pad 1", .data = WG_INTEGERS},
    {.flags = "--batch 2 --c 64 --h 1 --w 129 --k 64 --r 1 --s 11 --pad-w 5"},
    {.flags = "--c 24 --h 12 --k 24 --groups 24 --pad 1 --epilogue relu6"},
    WG_EVERY_PASS("--batch 2 --c 40 --h 9 --k 24 --pad 1 --dtype tf32"),
    {.flags = "--c 64 --h 6 --k 40 --epilogue leaky --dtype tf32"},
    {.flags = "--c 64 --h 6 --k 40 --epilogue relu6"},
    {.flags = "--c 64 --h 6 --k 40 --epilogue silu --residual after"},
    {.flags = "--c 64 --h 6 --k 40 --epilogue gelu --dtype int8"},
    /* fp32 in whole vectors, with enough K to split. */
    WG_EVERY_PASS("--batch 3 --c 36 --h 9 --k 68 --pad 1 --dtype fp32"),
    {.flags = "--c 128 --h 6 --k 20 --stride 2 --dtype fp32 --epilogue silu --residual after"},
    WG_EXACT("--c 4 --h 40 --k 8 --r 20 --stride 20", "dgrad"),
    /* Groups wide enough for implicit GEMM. */
    {.flags = "--c 80 --h 6 --k 144 --groups 2 --pad 1 --epilogue relu --residual before"},
    {.flags = "--c 80 --h 6 --k 144 --groups 2 --pad 1 --stride 2 --pass dgrad"},
    {.flags = "--c 80 --h 6 --k 144 --groups 2 --pad 1 --pass wgrad"},
    /* Past the strides and the paddings that a tensor map can describe. */
    {.flags = "--batch 2 --c 64 --h 30 --k 16 --stride 9", .data = WG_INTEGERS},
    {.flags = "--c 64 --h 2 --w 9 --k 16 --pad-h 1 --pad-w 130 --dil-w 130", .data = WG_INTEGERS},
};

static const wg_kernel_test LARGE[] = {
    {.flags = "--batch 19 --c 64 --h 56 --k 64 --pad 1", .data = WG_INTEGERS},
    {.flags = "--batch 44 --c 256 --h 14 --k 256 --pad 1 --dtype bf16 --epilogue relu"},
    {.flags = "--batch 32 --c 512 --h 7 --k 512 --pad 1", .data = WG_INTEGERS},
    {.flags = "--batch 33 --c 128 --h 55 --w 57 --k 136 --pad 1 --stride 2 --residual after"},
    {.flags = "--batch 4 --c 3 --h 224 --k 64 --r 7 --pad 3 --stride 2"},
    {.flags = "--batch 9 --c 128 --h 28 --k 128 --pad 1 --pass dgrad", .data = WG_INTEGERS},
    {.flags = "--batch 9 --c 128 --h 28 --k 128 --pad 1 --pass wgrad", .data = WG_INTEGERS},
    {.flags = "--batch 3 --c 32 --h 160 --k 64 --pad 1 --stride 2 --pass dgrad"},
    {.flags = "--batch 3 --c 32 --h 160 --k 64 --pad 1 --stride 2 --pass wgrad"},
    {.flags = "--batch 17 --c 128 --h 28 --k 128 --pad 1 --dtype int8"},
    /* The input has more than 2^31 elements. */
    {.flags = "--batch 513 --c 64 --h 256 --k 8 --r 2 --stride 8", .data = WG_INTEGERS},
};

static const wg_refusal INVALID[] = {
    {"--h 4 --r 7 --pad 1", "r 7 with dil_h 1 spans 7, but h 4 with pad_h 1 gives 6"},
    {"--h 20 --w 8 --dil 4", "s 3 with dil_w 4 spans 9, but w 8 with pad_w 0 gives 8"},
    {"--c 30 --k 32 --groups 4", "groups 4 must divide both c 30 and k 32"},
    {"--c 32 --k 30 --groups 4", "groups 4 must divide both c 32 and k 30"},
    {"--pad-w 2000000000", "w + 2 * pad_w is 4000000056"},
    {"--batch 1G --h 1G", "batch * h * w"},
    {"--batch 1K --h 3 --pad 1K", "the output's height"},
    {"--c 1G", "r * s * c is 9663676416"},
    {"--k 1G", "r * s * k is 9663676416"},
    {"--pass dgrad --dtype int8", "dtype int8 has only pass fwd, not dgrad"},
    {"--dtype fp64", "not fp64"},
    {"--epilogue swiglu", "swiglu"},
    {"--pass wgrad --epilogue relu", "pass wgrad takes no epilogue"},
};

static const wg_specialty *const SPECIALTIES[] = {
    &wg_patch_cases,   &wg_depthwise_cases, &wg_grouped_cases,   &wg_halo_cases,
    &wg_im2col_cases,  &wg_winograd_cases,  &wg_pointwise_cases, &wg_planar_cases,
    &wg_batched_cases, &wg_direct_cases,    &wg_bundled_cases};

enum { DRAWS = 90 };

const wg_family_tests wg_conv_tests = {
    .family = &wg_conv_family,
    .may_refuse = wg_conv_may_refuse,
    .edges = EDGES,
    .edge_count = WG_COUNT(EDGES),
    .vendor_edges = 7,
    .draw = wg_draw_layer,
    .draws = DRAWS,
    .vendor_draws = 4,
    .large = LARGE,
    .large_count = WG_COUNT(LARGE),
    .specialties = SPECIALTIES,
    .specialty_count = WG_COUNT(SPECIALTIES),
    .invalid = INVALID,
    .invalid_count = WG_COUNT(INVALID),
};

static void add_planning_tests(Suite *suite, TCase *tests) {
    if (wg_conv_auto.absent) {
        wg_skip_tests(tests, wg_conv_auto.absent);
    } else {
        suite_add_tcase(suite, tests);
    }
}

Suite *wg_test_suite(void) {
    Suite *suite = wg_family_suite(&wg_conv_tests);
    suite_add_tcase(suite, wg_conv_examples());
    suite_add_tcase(suite, wg_conv_adjoints());
    suite_add_tcase(suite, wg_conv_dimensions());
    suite_add_tcase(suite, wg_patch_plans());
    add_planning_tests(suite, wg_conv_plans());
    add_planning_tests(suite, wg_conv_instances());
    return suite;
}
