#include <stdlib.h>

#include "harness/base/hash.h"
#include "kernels/gemm/grouped_scheduler.h"
#include "tests/support/families.h"
#include "tests/tiles/suite.h"

enum { DRAWS = 600, MOST_EXPERTS = 70, MOST_WORKERS = 132 };

typedef struct {
    int counts[MOST_EXPERTS], starts[MOST_EXPERTS];
    int largest;
    wg_matmul matmul;
    wg_grouped_schedule schedule;
} routed_gemm;

/* Experts with no rows, a few and many, in any order. */
static void draw_gemm(uint64_t *random, routed_gemm *gemm) {
    static const int SCALES[] = {1, 3, 40, 300, 2000};
    static const int HEIGHTS[] = {64, 128, 176, 256};
    static const int CLAIMED_WAVES[] = {0, 0, 1, 2, INT32_MAX};
    const int experts = wg_draw_up_to(random, MOST_EXPERTS);
    const int kinds = wg_draw_up_to(random, (int)WG_COUNT(SCALES));
    int rows = 0;
    gemm->largest = 0;
    for (int expert = 0; expert < experts; expert++) {
        const int drawn = (int)wg_random_below(random, SCALES[wg_random_below(random, kinds)]);
        gemm->counts[expert] = drawn + (expert == experts - 1 && rows + drawn == 0);
        gemm->starts[expert] = rows;
        gemm->largest = (int)wg_max(gemm->largest, gemm->counts[expert]);
        rows += gemm->counts[expert];
    }
    gemm->matmul = (wg_matmul){.k = wg_draw_up_to(random, 16384),
                               .type = WG_BF16,
                               .out = {.rows = rows, .columns = wg_draw_up_to(random, 1500)},
                               .experts = experts,
                               .counts = gemm->counts};
    wg_grouped_tiling tiling = {.rows = WG_PICK(random, HEIGHTS), .columns = 128};
    tiling.row_unit = wg_random_below(random, 2) == 0 ? 16 : tiling.rows;
    tiling.workers = wg_draw_up_to(random, MOST_WORKERS);
    tiling.claimed_waves = WG_PICK(random, CLAIMED_WAVES);
    ck_assert(wg_make_grouped_schedule(&gemm->matmul, &wg_test_h100, &tiling, &gemm->schedule));
}

static wg_expert_prefix sum_counts(const wg_grouped_schedule *schedule) {
    wg_expert_prefix all = {0};
    while (all.expert < schedule->experts) {
        all = wg_next_expert(schedule, all);
    }
    return all;
}

/* The workers run one after another, so the first takes nearly all the tiles that are claimed. */
static void walk(const routed_gemm *gemm, const wg_grouped_deal *deal, int worker, int *claims,
                 int *visits) {
    const wg_grouped_schedule *schedule = &gemm->schedule;
    wg_dealt_tile dealt;
    for (wg_deal_place place = {worker, 0};
         wg_dealt_tile_of(deal, place.worker, place.wave, &dealt);) {
        EXPECT(dealt.index >= 0 && dealt.index < deal->tiles);
        const wg_expert_tile tile = wg_part_of_rows(
            schedule, wg_find_expert_tile(schedule, (wg_expert_prefix){0}, dealt.index), dealt.part,
            dealt.parts);
        if (tile.rows <= 0) { /* the kernel stops here */
            return;
        }
        const int start = gemm->starts[tile.expert];
        EXPECT(tile.row >= start && tile.row + tile.rows <= start + gemm->counts[tile.expert]);
        EXPECT(tile.rows <= schedule->tile_rows.value);
        EXPECT(tile.column >= 0 && tile.column < schedule->columns);
        for (int row = tile.row; row < tile.row + tile.rows; row++) {
            visits[row * schedule->columns + tile.column]++;
        }
        if (++place.wave <= deal->waves &&
            place.wave > deal->waves - wg_claiming_waves(schedule, deal)) {
            place = wg_claimed_place(schedule, deal, (*claims)++);
        }
    }
}

START_TEST(every_row_meets_every_column_once_and_with_its_own_expert) {
    uint64_t random = 19;
    for (int i = 0; i < DRAWS; i++) {
        routed_gemm gemm = {0};
        draw_gemm(&random, &gemm);
        const wg_expert_prefix all = sum_counts(&gemm.schedule);
        ck_assert(all.expert > 0 && all.row_tiles > 0 && gemm.schedule.workers > 0);
        EXPECT(all.row_tiles <= wg_most_row_tiles(&gemm.matmul, gemm.schedule.tile_rows.value));
        const wg_grouped_deal deal = wg_deal_tiles(&gemm.schedule, all, gemm.largest);
        const size_t count = (size_t)all.rows * (size_t)gemm.schedule.columns;
        int *visits = calloc(count, sizeof *visits);
        ck_assert_ptr_nonnull(visits);
        int claims = 0;
        for (int worker = 0; worker < gemm.schedule.workers; worker++) {
            walk(&gemm, &deal, worker, &claims, visits);
        }
        /* The kernel's counter wraps to zero there. */
        EXPECT(claims == wg_claiming_waves(&gemm.schedule, &deal) * deal.workers);
        for (size_t j = 0; j < count; j++) {
            EXPECT(visits[j] == 1);
        }
        free(visits);
    }
}
END_TEST

START_TEST(an_experts_tiles_are_of_about_equal_height) {
    static const int COUNTS[MOST_EXPERTS] = {0, 257, 0, 3};
    static const wg_expert_tile EXPECTED[] = {{1, 0, 144, 0}, {1, 144, 113, 0}, {3, 257, 3, 0}};
    const wg_matmul matmul = {
        .k = 64, .out = {.rows = 260, .columns = 8}, .experts = 4, .counts = COUNTS};
    const wg_grouped_tiling tiling = {.rows = 256, .columns = 128, .row_unit = 16, .workers = 1};
    wg_grouped_schedule schedule = {0};
    ck_assert(wg_make_grouped_schedule(&matmul, &wg_test_h100, &tiling, &schedule));
    ck_assert_int_eq(sum_counts(&schedule).row_tiles, WG_COUNT(EXPECTED));
    for (int i = 0; i < (int)WG_COUNT(EXPECTED); i++) {
        const wg_expert_tile tile = wg_find_expert_tile(&schedule, (wg_expert_prefix){0}, i);
        EXPECT(tile.expert == EXPECTED[i].expert && tile.row == EXPECTED[i].row);
        EXPECT(tile.rows == EXPECTED[i].rows && tile.column == EXPECTED[i].column);
    }
}
END_TEST

START_TEST(too_many_tiles_are_refused) {
    const wg_matmul matmul = {.k = 64, .out = {.rows = 1 << 30, .columns = 1 << 20}, .experts = 2};
    const wg_grouped_tiling tiling = {.rows = 256, .columns = 128, .row_unit = 16, .workers = 1};
    ck_assert(
        !wg_make_grouped_schedule(&matmul, &wg_test_h100, &tiling, &(wg_grouped_schedule){0}));
}
END_TEST

TCase *wg_grouped_scheduler_tests(void) {
    TCase *tests = tcase_create("grouped scheduler");
    tcase_add_test(tests, every_row_meets_every_column_once_and_with_its_own_expert);
    tcase_add_test(tests, an_experts_tiles_are_of_about_equal_height);
    tcase_add_test(tests, too_many_tiles_are_refused);
    return tests;
}
