#include "tests/gemm/scales.h"

#include <stdio.h>
#include <string.h>

#include "harness/plan/cases.h"
#include "kernels/common/host_family.h"
#include "kernels/gemm/padding.h"
#include "tests/support/families.h"
#include "tests/support/verify.h"

enum { SEED = 19, AMPERE = 80, HOPPER = 90, DRAWS = 14 };

static const char *const SCALES[] = {"row", "block"};
static const wg_variant *const RUNGS[] = {&wg_gemm_hopper, &wg_gemm_mma};

static size_t count_right(const wg_variant *variant, const char *scales, const char *shape) {
    char flags[2 * WG_TEXT_SIZE];
    snprintf(flags, sizeof flags, "--dtype fp8 --scales %s %s", scales, shape);
    return wg_expect_right(&wg_gemm_family, variant, flags, WG_RANDOM, SEED);
}

static int capability(void) {
    return wg_backend_device(wg_test_backend(false))->capability;
}

static void expect_right_in_both_modes(const wg_variant *rung, const char *shape) {
    const bool runs = rung == &wg_gemm_hopper ? capability() == HOPPER : capability() >= AMPERE;
    for (size_t i = 0; i < WG_COUNT(SCALES); i++) {
        const size_t passed = count_right(rung, SCALES[i], shape);
        ck_assert_msg((passed > 0) == runs, "%s passed %zu configurations with %s scales on %s",
                      rung->name, passed, SCALES[i], shape);
    }
}

START_TEST(small_cases_are_right) {
    expect_right_in_both_modes(RUNGS[_i],
                               "--m 131 --n 264 --k 400 --epilogue relu --residual before");
    expect_right_in_both_modes(RUNGS[_i], "--m 5 --n 131 --k 1160 --epilogue bias");
}
END_TEST

/* hopper takes a few last rows as a tail where that saves a wave, which on the emulator's few SMs
 * takes few columns. */
static void expect_tails_right(int columns) {
    static const char *const CASES[] = {"--m 257", "--m 269 --epilogue swiglu",
                                        "--m 414 --epilogue bias --residual after",
                                        "--m 300 --epilogue relu --residual before", "--m 190"};
    for (size_t i = 0; i < WG_COUNT(CASES) && capability() == HOPPER; i++) {
        char shape[WG_TEXT_SIZE];
        snprintf(shape, sizeof shape, "%s --n %d --k 400", CASES[i], columns);
        ck_assert_uint_gt(count_right(&wg_gemm_hopper, "block", shape), 0);
    }
}

START_TEST(small_tails_are_right) {
    expect_tails_right(368);
}
END_TEST

START_TEST(large_tails_are_right) {
    expect_tails_right(7152);
    expect_tails_right(14320);
}
END_TEST

START_TEST(every_epilogue_is_right) {
    uint64_t random = SEED;
    for (int i = 0; i < DRAWS; i++) {
        const int epilogue = i % (WG_EPILOGUE_SWIGLU + 1);
        const bool is_gated = epilogue == WG_EPILOGUE_SWIGLU;
        const int unit = i % 3 == 2 ? 1 + is_gated : 16;
        const int m = wg_draw_size(&random, 600);
        const int n = wg_draw_multiple(&random, unit, 600);
        const int k = wg_draw_multiple(&random, unit, 1200);
        char shape[WG_TEXT_SIZE];
        snprintf(shape, sizeof shape, "--m %d --n %d --k %d --epilogue %s --residual %s", m, n, k,
                 wg_epilogue_choices[epilogue], wg_residual_choices[is_gated ? 0 : i / 2 % 3]);
        expect_right_in_both_modes(RUNGS[_i], shape);
    }
}
END_TEST

/* Several waves of the widest tiles, and every kind of split-K. */
START_TEST(large_cases_are_right) {
    static const char *const SHAPES[] = {
        "--m 2057 --n 2312 --k 1040 --epilogue bias", "--m 705 --n 4096 --k 656",
        "--m 1 --n 1 --k 1", "--m 70 --n 203 --k 33040 --epilogue gelu",
        "--m 300 --n 520 --k 8208 --epilogue bias --residual after"};
    for (size_t i = 0; i < WG_COUNT(SHAPES); i++) {
        expect_right_in_both_modes(RUNGS[_i], SHAPES[i]);
    }
}
END_TEST

START_TEST(cublaslt_is_right) {
    wg_library library;
    const bool has_scales = capability() == HOPPER && wg_gemm_cublaslt.library(&library) &&
                            strcmp(library.version, "12.9") >= 0;
    for (size_t i = 0; i < WG_COUNT(SCALES); i++) {
        const size_t aligned = count_right(&wg_gemm_cublaslt, SCALES[i], "--m 64 --n 256 --k 512");
        const size_t odd = count_right(&wg_gemm_cublaslt, SCALES[i], "--m 131 --n 272 --k 640");
        ck_assert_msg(!has_scales || (aligned > 0 && odd > 0), "no baseline with %s scales",
                      SCALES[i]);
    }
}
END_TEST

START_TEST(only_block_scales_pad_the_baselines_rows) {
    static const struct {
        const char *flags, *note;
        int64_t m;
    } CASES[] = {{"--m 129", "", 129},
                 {"--m 129 --dtype fp8 --scales row", "", 129},
                 {"--m 128 --dtype fp8 --scales block", "", 128},
                 {"--m 3 --batch 43 --dtype fp8 --scales block", "stored padded to m = 132", 132}};
    for (size_t i = 0; i < WG_COUNT(CASES); i++) {
        wg_case point;
        wg_gemm gemm = {0};
        wg_reason note = {""};
        ck_assert(wg_parse_case(&wg_gemm_family, CASES[i].flags, &point, &note));
        ck_assert(wg_gemm_family.describe(&point, &gemm, &(wg_work){0}, &note));
        ck_assert(wg_restate_gemm_rows(&gemm, &point, &note));
        ck_assert_str_eq(note.text, CASES[i].note);
        ck_assert(wg_gemm_family.describe(&point, &gemm, &(wg_work){0}, &note));
        ck_assert_int_eq(gemm.m, CASES[i].m);
    }
}
END_TEST

void wg_add_scale_tests(Suite *suite) {
    TCase *host = tcase_create("scales");
    tcase_add_test(host, only_block_scales_pad_the_baselines_rows);
    suite_add_tcase(suite, host);
    if (wg_gemm_hopper.absent) {
        return;
    }
    TCase *small = tcase_create("scales-small");
    tcase_set_tags(small, "sanitize");
    tcase_add_loop_test(small, small_cases_are_right, 0, WG_COUNT(RUNGS));
    tcase_add_test(small, small_tails_are_right);
    wg_add_gpu_tests(suite, small);
    TCase *epilogues = tcase_create("scales-epilogues");
    tcase_add_loop_test(epilogues, every_epilogue_is_right, 0, WG_COUNT(RUNGS));
    wg_add_gpu_tests(suite, epilogues);
    TCase *large = tcase_create("scales-large");
    tcase_add_loop_test(large, large_cases_are_right, 0, WG_COUNT(RUNGS));
    tcase_add_test(large, large_tails_are_right);
    tcase_add_test(large, cublaslt_is_right);
    wg_add_gpu_tests(suite, large);
}
