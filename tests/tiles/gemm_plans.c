/* Properties of the plan that GEMM's `auto` ranks first, over drawn shapes and without a GPU. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "harness/base/hash.h"
#include "harness/plan/cases.h"
#include "kernels/gemm/gemm.h"
#include "tests/support/families.h"
#include "tests/tiles/suite.h"

enum { KIB = 1024, MIB = KIB * KIB, DRAWS_A_CARD = 800 };

/* A block takes about as long over this much of the operands as a split's reduction would, and a
 * shorter row of A is too few steps to split. */
enum { MOST_BYTES_A_BLOCK = 160 * KIB, LEAST_ROW_BYTES = 2 * KIB };

static const struct {
    int capability, sms, shared_kib, l2_mib;
} CARDS[] = {{90, 132, 227, 50},
             {75, 40, 64, 4},
             {80, 108, 163, 40},
             {89, 58, 99, 48},
             {100, 148, 227, 126}};

/* Log-uniform up to 2^bits, and half of the time a multiple of 16. */
static int draw_size(uint64_t *random, int bits) {
    const int size = (int)exp2(bits * (double)wg_random_below(random, KIB) / KIB);
    return wg_random_below(random, 2) == 0 ? size : (size + 15) / 16 * 16;
}

static void draw_case(uint64_t *random, char flags[WG_TEXT_SIZE]) {
    static const char *const LAYOUTS[] = {"nt", "nt", "nn", "tn", "tt"};
    static const char *const FUSIONS[] = {"", "", "--epilogue bias",
                                          "--epilogue relu --residual before"};
    const int m = draw_size(random, 16);
    const int n = draw_size(random, 14);
    const int k = draw_size(random, 20);
    const int matrices = wg_random_below(random, 8) == 0 ? draw_size(random, 5) : 1;
    const wg_dtype type = (wg_dtype)wg_random_below(random, WG_INT8 + 1);
    const char *layout = WG_PICK(random, LAYOUTS);
    (void)snprintf(flags, WG_TEXT_SIZE,
                   "--m %d --n %d --k %d --matrices %d --dtype %s --layout %s %s", m, n, k,
                   matrices, wg_dtype_name(type), layout, WG_PICK(random, FUSIONS));
}

/* The tiles of parallel split-K count its splits already. */
static int64_t blocks_of(const char *config, const wg_plan *plan, const wg_device *card) {
    const char *split = strstr(config, "-split");
    split = split != NULL ? split : strstr(config, "-dsmem");
    if (split != NULL) {
        return plan->tiles * strtol(split + strlen("-split"), NULL, 10);
    }
    return strstr(config, "-streamk") != NULL ? card->sm_count : plan->tiles;
}

static void check_first_plan(const char *flags, const wg_device *card) {
    wg_case point;
    wg_gemm gemm = {0};
    wg_work work = {0};
    wg_config config;
    wg_plan plan = {0};
    wg_reason why = {""};
    const wg_task task = {.problem = &gemm, .device = card, .config = &config};
    if (!wg_parse_case(&wg_gemm_family, flags, &point, &why) ||
        !wg_gemm_family.describe(&point, &gemm, &work, &why) ||
        !wg_gemm_auto.configs(&task, &(wg_configs){.items = &config, .limit = 1}, &why) ||
        !wg_gemm_auto.plan(&task, &plan, &why)) {
        ck_abort_msg("%s on sm_%d: %s", flags, card->capability, why.text);
    }
    const int64_t blocks = blocks_of(config.name, &plan, card);
    const bool could_fill = gemm.k * (int64_t)wg_dtype_size(gemm.type) >= LEAST_ROW_BYTES &&
                            work.bytes > (double)(blocks * MOST_BYTES_A_BLOCK);
    if (strstr(config.name, "naive") != NULL || (2 * blocks < card->sm_count && could_fill) ||
        (double)plan.workspace_bytes > work.bytes + 64.0 * MIB) {
        ck_abort_msg("%s on sm_%d gives %s, with %lld blocks and %zu bytes of workspace", flags,
                     card->capability, config.name, (long long)blocks, plan.workspace_bytes);
    }
}

static wg_device card_at(int index) {
    return (wg_device){.capability = CARDS[index].capability,
                       .sm_count = CARDS[index].sms,
                       .shared_bytes = (int64_t)CARDS[index].shared_kib * KIB,
                       .l2_bytes = (int64_t)CARDS[index].l2_mib * MIB};
}

START_TEST(auto_is_never_naive_and_fills_the_card_where_k_allows) {
    const wg_device card = card_at(_i);
    uint64_t random = 16 + (uint64_t)_i;
    for (int i = 0; i < DRAWS_A_CARD; i++) {
        char flags[WG_TEXT_SIZE];
        draw_case(&random, flags);
        check_first_plan(flags, &card);
    }
}
END_TEST

/* Kinds of GEMM that the largest tiles serve badly, each with a part of the name of a configuration
 * that suits it and repacks nothing. */
static const struct {
    const char *flags, *part;
} IRREGULAR[] = {
    {"--m 1 --n 256 --k 8192 --dtype fp16 --layout tn", "hopper"},
    {"--m 8192 --n 256 --k 1 --dtype fp16 --layout nn", "hopper"},
    {"--m 3 --n 256 --k 8192 --dtype fp16 --layout tn", "gemv"},
    {"--m 64 --n 64 --k 17 --dtype tf32", "tiled"},
    {"--m 49 --n 49 --k 32 --matrices 12288", "mma-64x64"},
    {"--m 27 --n 27 --k 128 --matrices 8192", "mma-32x32"},
    {"--m 27 --n 128 --k 27 --matrices 2048 --dtype tf32 --layout nn", "mma-32x128"},
    {"--m 128 --n 128 --k 65536 --dtype tf32 --layout tn", "warpsplit-sliced"},
    {"--m 196608 --n 256 --k 319 --dtype fp32", "128x128x8-direct"},
    {"--m 2708 --n 16 --k 1433 --dtype fp32 --layout nn", "x32x16-direct-sliced"},
};

enum { AUTOTUNED = 8 };

/* Returns how many there are. */
static size_t list_autotuned(const char *flags, wg_gemm *gemm, wg_config configs[AUTOTUNED]) {
    wg_case point;
    wg_configs list = {.items = configs, .limit = AUTOTUNED};
    wg_reason why;
    ck_assert(wg_parse_case(&wg_gemm_family, flags, &point, &why));
    ck_assert(wg_gemm_family.describe(&point, gemm, &(wg_work){0}, &why));
    ck_assert(
        wg_gemm_auto.configs(&(wg_task){.problem = gemm, .device = &wg_test_h100}, &list, &why));
    return list.count;
}

START_TEST(an_irregular_gemm_autotunes_a_kernel_that_reads_it_in_place) {
    wg_gemm gemm = {0};
    wg_config configs[AUTOTUNED];
    const size_t count = list_autotuned(IRREGULAR[_i].flags, &gemm, configs);
    wg_reason why;
    wg_task task = {.problem = &gemm, .device = &wg_test_h100};
    bool found = false;
    for (task.config = configs; task.config < configs + count; task.config++) {
        wg_plan plan = {0};
        ck_assert(wg_gemm_auto.plan(&task, &plan, &why));
        found |= strstr(task.config->name, IRREGULAR[_i].part) != NULL &&
                 (plan.fallbacks & WG_FALLBACK_REPACK) == 0;
    }
    ck_assert_msg(found, "%s tries no %s", IRREGULAR[_i].flags, IRREGULAR[_i].part);
}
END_TEST

/* Ping-pong's smaller tiles run such shapes about a tenth slower on an H100. */
static const char *const LARGE_TF32[] = {"--m 3894 --n 8192 --k 3072 --dtype tf32",
                                         "--m 3481 --n 7680 --k 2560 --dtype tf32",
                                         "--m 3267 --n 4608 --k 3584 --dtype tf32"};

START_TEST(a_large_tf32_gemm_autotunes_mostly_cooperative_tiles) {
    wg_gemm gemm = {0};
    wg_config configs[AUTOTUNED];
    ck_assert_uint_eq(list_autotuned(LARGE_TF32[_i], &gemm, configs), AUTOTUNED);
    int cooperative = 0;
    for (int i = 0; i < AUTOTUNED; i++) {
        cooperative += strstr(configs[i].name, "-turns") == NULL;
    }
    ck_assert_int_gt(cooperative, AUTOTUNED / 2);
}
END_TEST

TCase *wg_gemm_plan_tests(void) {
    TCase *tests = tcase_create("gemm plans");
    tcase_add_loop_test(tests, auto_is_never_naive_and_fills_the_card_where_k_allows, 0,
                        WG_COUNT(CARDS));
    tcase_add_loop_test(tests, an_irregular_gemm_autotunes_a_kernel_that_reads_it_in_place, 0,
                        WG_COUNT(IRREGULAR));
    tcase_add_loop_test(tests, a_large_tf32_gemm_autotunes_mostly_cooperative_tiles, 0,
                        WG_COUNT(LARGE_TF32));
    return tests;
}
