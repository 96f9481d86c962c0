#include <stdlib.h>

#include "kernels/attention/backward_schedule.h"
#include "tests/tiles/suite.h"

static wg_attention draw_problem(uint64_t *random, bool causal) {
    wg_attention problem = {.causal = causal, .batch = wg_draw_up_to(random, 3)};
    problem.kv_heads = wg_draw_up_to(random, 3);
    problem.heads = problem.kv_heads * wg_draw_up_to(random, 4);
    problem.seq = wg_draw_up_to(random, 1500);
    problem.kv_seq = wg_draw_up_to(random, 1500);
    problem.window = causal && wg_draw_up_to(random, 2) == 1 ? wg_draw_up_to(random, 600) : 0;
    return problem;
}

/* A tile takes the keys that its queries see, and no tile of keys more. */
static void check_tile(const wg_attention *problem, const wg_query_tile *tile, int queries,
                       int keys) {
    const int64_t last = wg_min(tile->first_query + queries, problem->seq) - 1;
    const int64_t seen =
        problem->causal ? last + problem->kv_seq - problem->seq + 1 : problem->kv_seq;
    const int64_t own_key = tile->first_query + problem->kv_seq - problem->seq;
    const int64_t first = problem->window > 0 ? wg_max(0, own_key - problem->window + 1) : 0;
    EXPECT(tile->first_key == first && tile->steps == wg_ceil_div(wg_max(seen - first, 1), keys));
    EXPECT(tile->first_query % queries == 0 && tile->first_query < problem->seq);
    EXPECT(tile->head < problem->batch * problem->heads);
    EXPECT(tile->kv_head == tile->head / problem->heads * problem->kv_heads +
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

/* ---- The backward pass ---- */

enum {
    TILE_KEYS = 128,
    MAX_TILES = 12,
    MAX_KV_HEADS = 6,
    MAX_GROUP = 4,
    MAX_STEPS = 2 * MAX_TILES,
    MAX_SPLITS = 5
};

typedef struct {
    char steps[MAX_KV_HEADS * MAX_GROUP][MAX_TILES][MAX_STEPS];
    int slots[MAX_KV_HEADS * MAX_TILES * (MAX_SPLITS + 1)]; /* the tile that wrote each, from 1 */
    int partials;
} visits;

static int tile_number(int kv_head, int first_key) {
    return 1 + kv_head * MAX_TILES + first_key / TILE_KEYS;
}

static void walk(const wg_key_schedule *schedule, visits *seen) {
    for (int worker = 0; worker < schedule->workers; worker++) {
        wg_key_tile tile = wg_before_first_keys(schedule, worker);
        while (wg_next_key_tile(schedule, &tile)) {
            EXPECT(tile.step < tile.end_step);
            for (int step = tile.step; step < tile.end_step; step++) {
                const wg_query_step at = wg_query_step_of(schedule, tile.kv_head, step);
                seen->steps[at.head][tile.first_key / TILE_KEYS]
                           [at.first_query / schedule->tile_queries.value]++;
            }
            if (tile.slot >= 0) {
                EXPECT(tile.slot < wg_first_slot(schedule, schedule->units) &&
                       seen->slots[tile.slot] == 0);
                seen->slots[tile.slot] = tile_number(tile.kv_head, tile.first_key);
                seen->partials++;
            }
        }
    }
}

/* A tile of keys starts with the first query to see it, or with query 0 if it is a head's first. It
 * ends with the last, or with query 0 if there is none. */
static void expect_each_step_once(const wg_attention *problem, int queries, const visits *seen) {
    for (int head = 0; head < MAX_KV_HEADS * MAX_GROUP; head++) {
        for (int key = 0; key < MAX_TILES * TILE_KEYS; key += TILE_KEYS) {
            const int first = problem->causal && key > 0 ? key + problem->seq - problem->kv_seq : 0;
            const int last = problem->window > 0 ? key + TILE_KEYS - 2 + problem->seq -
                                                       problem->kv_seq + problem->window
                                                 : problem->seq;
            for (int i = 0; i < MAX_STEPS; i++) {
                const bool is_due = head < problem->batch * problem->heads &&
                                    key < problem->kv_seq && i * queries < problem->seq &&
                                    (i + 1) * queries > first && (i == 0 || i * queries <= last);
                EXPECT(seen->steps[head][key / TILE_KEYS][i] == is_due);
            }
        }
    }
}

/* Returns how many slots the reduction reads for a tile, which must all be that tile's. */
static int count_slots(const wg_key_schedule *schedule, int index, bool is_short,
                       const visits *seen) {
    const wg_key_unit unit = wg_key_unit_of(schedule, index);
    const int begin = is_short ? unit.long_steps : 0;
    const int end = is_short ? unit.total_steps : unit.long_steps;
    int count = 0;
    for (int split = wg_split_of_step(schedule, &unit, begin);
         begin < end && split <= wg_split_of_step(schedule, &unit, end - 1); split++, count++) {
        EXPECT(seen->slots[wg_first_slot(schedule, index) + split + is_short] ==
               tile_number(unit.kv_head, is_short ? unit.short_key : unit.long_key));
    }
    return count;
}

START_TEST(every_step_is_taken_once_and_every_partial_is_added_once) {
    uint64_t random = 9;
    for (int i = 0; i < 600; i++) {
        wg_attention problem = {.batch = wg_draw_up_to(&random, 2), .causal = i % 2 == 0};
        problem.kv_heads = wg_draw_up_to(&random, MAX_KV_HEADS / 2);
        problem.heads = problem.kv_heads * wg_draw_up_to(&random, MAX_GROUP);
        problem.seq = wg_draw_up_to(&random, MAX_TILES * TILE_KEYS);
        problem.kv_seq = wg_draw_up_to(&random, MAX_TILES * TILE_KEYS);
        problem.window = i % 4 == 0 ? wg_draw_up_to(&random, 600) : 0;
        const int queries = 32 << wg_draw_up_to(&random, 2);
        wg_key_schedule schedule = wg_schedule_keys(&problem, TILE_KEYS, queries);
        const int units = wg_draw_up_to(&random, schedule.units + 1) - 1;
        int splits = wg_draw_up_to(&random, MAX_SPLITS);
        for (int unit = schedule.units - units; unit < schedule.units; unit++) {
            splits = (int)wg_min(splits, wg_key_unit_of(&schedule, unit).total_steps);
        }
        wg_split_last_units(&schedule, units, splits);
        schedule.workers = (int)wg_min(schedule.items, wg_draw_up_to(&random, 20));
        visits seen = {.partials = 0};
        walk(&schedule, &seen);
        expect_each_step_once(&problem, queries, &seen);
        int added = 0;
        for (int unit = schedule.whole_units; unit < schedule.units; unit++) {
            added += count_slots(&schedule, unit, false, &seen) +
                     count_slots(&schedule, unit, true, &seen);
        }
        ck_assert_int_eq(added, seen.partials);
    }
}
END_TEST

TCase *wg_attention_schedule_tests(void) {
    TCase *tests = tcase_create("attention schedule");
    tcase_add_test(tests, every_tile_of_queries_is_computed_once);
    tcase_add_test(tests, causal_units_cost_the_same);
    tcase_add_test(tests, every_step_is_taken_once_and_every_partial_is_added_once);
    return tests;
}
