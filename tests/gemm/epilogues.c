#include "tests/gemm/epilogues.h"

#include <stdio.h>

#include "kernels/common/host_family.h"
#include "kernels/gemm/scaled.h"
#include "tests/support/families.h"
#include "tests/support/verify.h"

enum { MOST = 160, SEED = 7 };

static void try_epilogue(const wg_variant *variant, wg_dtype type, wg_epilogue epilogue,
                         uint64_t *random) {
    static const char *const LAYOUTS[] = {"nt", "nn", "tn", "tt"};
    const int turn = (int)type + (int)epilogue;
    const bool is_gated = epilogue == WG_EPILOGUE_SWIGLU;
    const int unit = wg_random_below(random, 2) == 0 ? 16 : 1 + is_gated;
    const int residual = is_gated ? turn % 2 * WG_RESIDUAL_AFTER : turn % 3;
    char flags[WG_TEXT_SIZE];
    const int m = wg_draw_size(random, MOST);
    const int n = wg_draw_multiple(random, unit, MOST);
    const int k = wg_draw_multiple(random, unit, MOST);
    snprintf(flags, sizeof flags,
             "--m %d --n %d --k %d --dtype %s --layout %s --epilogue %s --residual %s", m, n, k,
             wg_dtype_name(type), LAYOUTS[turn % 4], wg_epilogue_choices[epilogue],
             wg_residual_choices[residual]);
    ck_assert_msg(wg_expect_right(&wg_gemm_family, variant, flags, WG_RANDOM, SEED) > 0,
                  "%s refused %s", variant->name, flags);
}

START_TEST(every_type_takes_every_epilogue) {
    uint64_t random = SEED;
    for (wg_dtype type = WG_FP64; type <= WG_INT8; type++) {
        const wg_epilogue last = type == WG_INT8 ? WG_EPILOGUE_RELU : WG_EPILOGUE_SWIGLU;
        for (wg_epilogue epilogue = WG_EPILOGUE_NONE; epilogue <= last; epilogue++) {
            try_epilogue(_i == 0 ? &wg_gemm_cpu : &wg_gemm_auto, type, epilogue, &random);
        }
    }
}
END_TEST

START_TEST(scaled_int8_takes_every_epilogue) {
    const bool is_hopper = wg_backend_device(wg_test_backend(false))->capability == 90;
    uint64_t random = SEED;
    for (int i = 0; i < 2 * WG_EPILOGUE_SWIGLU; i++) {
        const bool narrows = i % 2 == 0;
        const int m = wg_draw_size(&random, 2 * MOST);
        const int n = wg_draw_multiple(&random, narrows ? 16 : 8, 2 * MOST);
        const int k = wg_draw_size(&random, 4 * MOST);
        char flags[WG_TEXT_SIZE];
        /* A shift of 10 saturates a good part of the results. */
        snprintf(flags, sizeof flags, "--m %d --n %d --k %d %s --epilogue %s --residual %s", m, n,
                 k, narrows ? "--out int8 --shift 10" : "--out fp16 --shift 16",
                 wg_epilogue_choices[i / 2], wg_residual_choices[i % 3]);
        const size_t passed =
            wg_expect_right(&wg_scaled_gemm_family, &wg_scaled_gemm_auto, flags, WG_RANDOM, SEED);
        ck_assert_msg((passed > 0) == is_hopper, "%zu configurations ran %s", passed, flags);
    }
}
END_TEST

void wg_add_epilogue_tests(Suite *suite) {
    TCase *host = tcase_create("cpu-epilogues");
    tcase_add_loop_test(host, every_type_takes_every_epilogue, 0, 1);
    suite_add_tcase(suite, host);
    TCase *gpu = tcase_create("auto-epilogues");
    tcase_add_loop_test(gpu, every_type_takes_every_epilogue, 1, 2);
    tcase_add_test(gpu, scaled_int8_takes_every_epilogue);
    wg_add_gpu_tests(suite, gpu);
}
