#include <stdlib.h>
#include <string.h>

#include "kernels/attention/backward_schedule.h"
#include "tests/attention/suite.h"

enum { TILE_KEYS = 128, MAX_TILES = 12, MAX_HEADS = 6 };

static int up_to(uint64_t *random, int max) {
    return 1 + (int)wg_random_below(random, max);
}

/* It starts at the tile that holds the first query to see it, or at 0 if it is a head's first. */
static bool starts_right(const wg_attention *problem, const wg_key_tile *tile, int queries) {
    const int64_t first_to_see = problem->causal && tile->first_key > 0
                                     ? wg_max(0, tile->first_key + problem->seq - problem->kv_seq)
                                     : 0;
    return tile->first_query == first_to_see / queries * queries &&
           tile->first_query < problem->seq;
}

START_TEST(every_tile_of_keys_meets_its_queries_once) {
    uint64_t random = 9;
    for (int i = 0; i < 400; i++) {
        wg_attention problem = {.batch = up_to(&random, 2), .causal = i % 2 == 0};
        problem.kv_heads = up_to(&random, MAX_HEADS / 2);
        problem.heads = problem.kv_heads * up_to(&random, 4);
        problem.seq = up_to(&random, MAX_TILES * TILE_KEYS);
        problem.kv_seq = up_to(&random, MAX_TILES * TILE_KEYS);
        const int queries = 32 << up_to(&random, 2);
        const wg_key_schedule schedule =
            wg_schedule_keys(&problem, TILE_KEYS, queries, up_to(&random, 20));
        bool taken[MAX_HEADS][MAX_TILES] = {{false}};
        bool is_right = true;
        int64_t count = 0;
        for (int worker = 0; worker < schedule.mirrored.workers; worker++) {
            wg_key_tile tile = wg_before_first_keys(&schedule, worker);
            for (; wg_next_key_tile(&schedule, &tile); count++) {
                bool *own = &taken[tile.kv_head][tile.first_key / TILE_KEYS];
                is_right = is_right && !*own && tile.first_key < problem.kv_seq &&
                           starts_right(&problem, &tile, queries);
                *own = true;
            }
        }
        ck_assert_msg(is_right, "draw %d", i);
        ck_assert_int_eq(count,
                         wg_ceil_div(problem.kv_seq, TILE_KEYS) * problem.batch * problem.kv_heads);
    }
}
END_TEST

#if WG_CUDA
static const wg_device HOPPER = {.capability = 90, .sm_count = 132, .shared_bytes = 227 << 10};
static const wg_device ADA = {.capability = 89, .sm_count = 58, .shared_bytes = 99 << 10};

/* The plan of `auto`'s first guess, which must be on `variant`. */
static wg_plan first_plan(const wg_attention *problem, const wg_device *card, const char *variant) {
    wg_config config;
    wg_configs list = {.items = &config, .limit = 1};
    wg_reason why = {""};
    wg_plan plan = {0};
    ck_assert_msg(wg_attention_auto.configs(&(wg_task){problem, card, NULL}, &list, &why) &&
                      wg_attention_auto.plan(&(wg_task){problem, card, &config}, &plan, &why),
                  "%s", why.text);
    ck_assert_msg(strncmp(config.name, variant, strlen(variant)) == 0, "%s, not %s", config.name,
                  variant);
    return plan;
}

static wg_attention shape(int batch, int seq, int kv_seq, int head_dim) {
    return (wg_attention){batch, 32, 8, seq, kv_seq, head_dim, .type = WG_BF16};
}

START_TEST(decode_gives_max_sms_a_share_of_any_long_cache) {
    for (int batch = 1; batch <= 70; batch++) {
        const wg_device *card = batch % 2 == 0 ? &ADA : &HOPPER;
        const wg_attention problem = shape(batch, 1 + batch % 8, 20000, 32 << (batch / 2 % 4));
        ck_assert_int_ge(first_plan(&problem, card, "decode").tiles, card->sm_count * 3 / 4);
    }
}
END_TEST

START_TEST(workspace_is_linear_in_the_sequence) {
    enum { TOKENS = 128 << 10 };
    wg_attention problem = shape(1, TOKENS, TOKENS, 128);
    const size_t fp32_queries = sizeof(float) * 32 * TOKENS * 128;
    ck_assert_uint_eq(first_plan(&problem, &HOPPER, "hopper").workspace_bytes, 0);
    problem.pass = WG_ATTENTION_BWD;
    ck_assert_uint_le(first_plan(&problem, &HOPPER, "hopper").workspace_bytes,
                      fp32_queries / 64 * 65);
    ck_assert_uint_le(first_plan(&problem, &ADA, "mma").workspace_bytes, fp32_queries / 64);
    problem.pass = WG_ATTENTION_FWD;
    problem.type = WG_FP32;
    ck_assert_uint_eq(first_plan(&problem, &HOPPER, "tiled").workspace_bytes, 0);
}
END_TEST

START_TEST(strides_that_a_variant_refuses_fall_to_the_next) {
    wg_attention problem = shape(2, 100, 100, 64);
    wg_attention_strides *q = &problem.strides[WG_ATTENTION_Q];
    *q = (wg_attention_strides){.batch = 614400, .head = 64, .row = 6144};
    first_plan(&problem, &HOPPER, "hopper");
    q->batch += 8;
    first_plan(&problem, &HOPPER, "mma");
    q->row += 1;
    first_plan(&problem, &HOPPER, "tiled");
}
END_TEST
#endif

TCase *wg_scheduling_tests(void) {
    TCase *tests = tcase_create("scheduling");
    tcase_add_test(tests, every_tile_of_keys_meets_its_queries_once);
#if WG_CUDA
    tcase_add_test(tests, decode_gives_max_sms_a_share_of_any_long_cache);
    tcase_add_test(tests, workspace_is_linear_in_the_sequence);
    tcase_add_test(tests, strides_that_a_variant_refuses_fall_to_the_next);
#endif
    return tests;
}
