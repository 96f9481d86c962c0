#include <stdlib.h>

#include "kernels/attention/schedule.h"
#include "tests/tiles/suite.h"

static wg_attention draw_problem(uint64_t *random, bool causal) {
    wg_attention problem = {.causal = causal, .batch = wg_draw_up_to(random, 3)};
    problem.kv_heads = wg_draw_up_to(random, 3);
    problem.heads = problem.kv_heads * wg_draw_up_to(random, 4);
    problem.seq = wg_draw_up_to(random, 1500);
    problem.kv_seq = wg_draw_up_to(random, 1500);
    return problem;
}

/* A tile takes the keys that its last query sees, and no tile of keys more. */
static void check_tile(const wg_attention *problem, const wg_query_tile *tile, int queries,
                       int keys) {
    const int64_t last = wg_min(tile->first_query + queries, problem->seq) - 1;
    const int64_t seen =
        problem->causal ? last + problem->kv_seq - problem->seq + 1 : problem->kv_seq;
    EXPECT(tile->steps == wg_ceil_div(wg_max(seen, 1), keys));
    EXPECT(tile->first_query % queries == 0 && tile->first_query < problem->seq);
    EXPECT(tile->head < problem->batch * problem->heads);
    EXPECT(tile->kv_head ==
           tile->head / problem->heads * problem->kv_heads +
               tile->head % problem->heads / (problem->heads / problem->kv_heads));
}

START_TEST(every_tile_of_queries_is_computed_once) {
    uint64_t random = 3;
    for (int i = 0; i < 500; i++) {
        const wg_attention problem = draw_problem(&random, i % 2 == 0);
        const int queries = 64 * wg_draw_up_to(&random, 3);
        const int keys = 16 * wg_draw_up_to(&random, 13);
        const wg_attention_schedule schedule =
            wg_schedule_attention(&problem, queries, keys, wg_draw_up_to(&random, 132));
        const int count = problem.batch * problem.heads * schedule.tiles;
        int *visits = calloc((size_t)count, sizeof *visits);
        ck_assert_ptr_nonnull(visits);
        for (int worker = 0; worker < schedule.workers; worker++) {
            wg_query_tile tile = wg_before_first_tile(&schedule, worker);
            int taken = 0;
            for (; wg_next_query_tile(&schedule, &tile); taken++) {
                check_tile(&problem, &tile, queries, keys);
                visits[tile.head * schedule.tiles + tile.first_query / queries]++;
            }
            EXPECT(taken > 0); /* the Hopper kernel starts on its first without asking */
        }
        for (int j = 0; j < count; j++) {
            EXPECT(visits[j] == 1);
        }
        free(visits);
    }
}
END_TEST

START_TEST(causal_units_cost_the_same) {
    const wg_attention problem = {1, 1, 1, .seq = 1024, .kv_seq = 1024, .causal = true};
    const wg_attention_schedule schedule = wg_schedule_attention(&problem, 128, 128, 132);
    ck_assert_int_eq(schedule.workers, 4);
    for (int worker = 0; worker < schedule.workers; worker++) {
        wg_query_tile tile = wg_before_first_tile(&schedule, worker);
        int steps = 0;
        while (wg_next_query_tile(&schedule, &tile)) {
            steps += tile.steps;
        }
        ck_assert_int_eq(steps, 9);
    }
}
END_TEST

TCase *wg_attention_schedule_tests(void) {
    TCase *tests = tcase_create("attention schedule");
    tcase_add_test(tests, every_tile_of_queries_is_computed_once);
    tcase_add_test(tests, causal_units_cost_the_same);
    return tests;
}
