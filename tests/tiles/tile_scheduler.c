#include <stdlib.h>

#include "kernels/gemm/split_k.h"
#include "kernels/gemm/tile_scheduler.h"
#include "tests/tiles/suite.h"

enum { DRAWS = 400, MOST_WORKERS = 132 };

START_TEST(divisors_agree_with_division) {
    uint64_t random = 1;
    for (int i = 0; i < 20000; i++) {
        const int by = wg_draw_up_to(&random, INT32_MAX >> (i % 31));
        const int multiple = wg_draw_up_to(&random, INT32_MAX / by) * by;
        const int values[] = {0, by - 1, by, multiple - 1, multiple, INT32_MAX};
        for (size_t j = 0; j < sizeof values / sizeof *values; j++) {
            const wg_division result = wg_divide(values[j], wg_make_divisor(by));
            EXPECT(result.quotient == values[j] / by && result.remainder == values[j] % by);
        }
    }
}
END_TEST

static wg_tiling draw_tiling(uint64_t *random, bool shares) {
    wg_tiling tiling = {.rows = wg_draw_up_to(random, 20)};
    tiling.columns = wg_draw_up_to(random, 20);
    tiling.matrices = wg_draw_up_to(random, 3);
    tiling.steps = wg_draw_up_to(random, 30);
    tiling.workers = wg_draw_up_to(random, MOST_WORKERS);
    tiling.group_m = wg_draw_up_to(random, 24);
    if (shares) {
        tiling.sk_tiles =
            wg_draw_up_to(random, (int)(tiling.rows * tiling.columns * tiling.matrices));
        tiling.sk_workers =
            wg_draw_up_to(random, (int)wg_min(tiling.workers, tiling.sk_tiles * tiling.steps));
    }
    return tiling;
}

/* What stream_k_fixup assumes of a work tile that is not a whole tile. */
static void check_partial(const wg_tile_schedule *schedule, int worker, const wg_work_tile *work,
                          bool *slot_taken) {
    const int start = work->tile * schedule->steps;
    const int slot = wg_partial_slot(schedule, worker, work->tile);
    EXPECT(work->tile < schedule->sk_tiles);
    EXPECT(wg_sk_owner(schedule, start + work->first_step) == worker);
    EXPECT(wg_sk_owner(schedule, start + work->first_step + work->steps - 1) == worker);
    EXPECT(slot < 2 * schedule->sk_workers.value && !slot_taken[slot]);
    slot_taken[slot] = true;
}

static void walk(const wg_tiling *tiling, const wg_tile_schedule *schedule, int worker, int *visits,
                 bool *slot_taken) {
    wg_tile_cursor cursor = wg_first_work_tile(schedule, worker);
    wg_work_tile work;
    while (wg_next_work_tile(schedule, &cursor, &work)) {
        const wg_tile_coord at = wg_tile_coord_of(schedule, work.tile);
        EXPECT(at.matrix < tiling->matrices && at.row < tiling->rows);
        EXPECT(at.column >= 0 && at.column < tiling->columns);
        EXPECT(work.steps > 0 && work.first_step + work.steps <= tiling->steps);
        const int64_t tile = (at.matrix * tiling->rows + at.row) * tiling->columns + at.column;
        for (int step = 0; step < work.steps; step++) {
            visits[tile * tiling->steps + work.first_step + step]++;
        }
        if (work.steps < tiling->steps) {
            check_partial(schedule, worker, &work, slot_taken);
        }
    }
}

START_TEST(every_step_of_every_tile_is_computed_once) {
    uint64_t random = 2;
    for (int i = 0; i < DRAWS; i++) {
        const wg_tiling tiling = draw_tiling(&random, i % 3 != 0);
        wg_tile_schedule schedule;
        ck_assert(wg_make_schedule(&tiling, &schedule));
        const size_t count = (size_t)schedule.tiles * (size_t)schedule.steps;
        int *visits = calloc(count, sizeof *visits);
        ck_assert_ptr_nonnull(visits);
        bool slot_taken[2 * MOST_WORKERS] = {false};
        for (int worker = 0; worker < tiling.workers; worker++) {
            walk(&tiling, &schedule, worker, visits, slot_taken);
        }
        for (size_t j = 0; j < count; j++) {
            EXPECT(visits[j] == 1);
        }
        free(visits);
    }
}
END_TEST

START_TEST(tiles_go_down_a_group_and_odd_groups_run_backwards) {
    static const int EXPECTED[][2] = {{0, 0}, {1, 0}, {0, 1}, {1, 1}, {2, 1}, {2, 0}};
    const wg_tiling tiling = {3, 2, .matrices = 1, .steps = 1, .workers = 1, .group_m = 2};
    wg_tile_schedule schedule;
    ck_assert(wg_make_schedule(&tiling, &schedule));
    for (int tile = 0; tile < schedule.tiles; tile++) {
        ck_assert_int_eq(wg_tile_coord_of(&schedule, tile).row, EXPECTED[tile][0]);
        ck_assert_int_eq(wg_tile_coord_of(&schedule, tile).column, EXPECTED[tile][1]);
    }
}
END_TEST

START_TEST(schedules_that_cannot_work_are_refused) {
    const wg_tiling fine = {2, 2, 1, .steps = 8, .workers = 64, .group_m = 1, .sk_tiles = 4, 32};
    wg_tile_schedule schedule;
    ck_assert(wg_make_schedule(&fine, &schedule));
    wg_tiling bad = fine;
    bad.sk_workers = 33;
    ck_assert(!wg_make_schedule(&bad, &schedule));
    bad = fine;
    bad.steps = 1 << 24;
    ck_assert(!wg_make_schedule(&bad, &schedule));
    bad = fine;
    bad.rows = bad.columns = 1 << 16;
    ck_assert(!wg_make_schedule(&bad, &schedule));
}
END_TEST

START_TEST(splits_cover_every_step_and_fit_in_one_wave) {
    uint64_t random = 11;
    for (int i = 0; i < 2000; i++) {
        const wg_tiling whole = {.rows = wg_draw_up_to(&random, 6),
                                 .columns = wg_draw_up_to(&random, 30),
                                 .matrices = i % 2 == 0 ? 1 : WG_INTERLEAVE,
                                 .steps = wg_draw_up_to(&random, 4 << i % 12),
                                 .workers = wg_draw_up_to(&random, 264)};
        wg_tiling cut = whole;
        const int64_t splits = wg_split_k_tiling(&cut);
        EXPECT(cut.matrices == splits * whole.matrices);
        EXPECT(splits * cut.steps >= whole.steps && (splits - 1) * cut.steps < whole.steps);
        EXPECT(splits == 1 || cut.rows * cut.columns * cut.matrices <= whole.workers);
    }
    wg_tiling gradient = {.rows = 1, .columns = 3, .matrices = 1, .steps = 1568, .workers = 132};
    ck_assert_int_eq(wg_split_k_tiling(&gradient), 44);
}
END_TEST

TCase *wg_tile_scheduler_tests(void) {
    TCase *tests = tcase_create("tile scheduler");
    tcase_add_test(tests, divisors_agree_with_division);
    tcase_add_test(tests, every_step_of_every_tile_is_computed_once);
    tcase_add_test(tests, tiles_go_down_a_group_and_odd_groups_run_backwards);
    tcase_add_test(tests, schedules_that_cannot_work_are_refused);
    tcase_add_test(tests, splits_cover_every_step_and_fit_in_one_wave);
    return tests;
}
