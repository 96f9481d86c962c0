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
    tiling.band = wg_draw_up_to(random, 24);
    if (shares) {
        tiling.shared_tiles =
            wg_draw_up_to(random, (int)(tiling.rows * tiling.columns * tiling.matrices));
        tiling.sharers =
            wg_draw_up_to(random, (int)wg_min(tiling.workers, tiling.shared_tiles * tiling.steps));
    }
    return tiling;
}

/* What join_pieces assumes of a piece that is not a whole tile. */
static void check_partial(const wg_tile_schedule *schedule, int worker, const wg_work_tile *piece,
                          bool *slot_taken) {
    const int start = piece->tile * schedule->steps;
    const int slot = wg_partial_slot(schedule, worker, piece->tile);
    EXPECT(piece->tile < schedule->shared_tiles);
    EXPECT(wg_share_owner(schedule, start + piece->first_step) == worker);
    EXPECT(wg_share_owner(schedule, start + piece->first_step + piece->steps - 1) == worker);
    EXPECT(slot < 2 * schedule->sharers.value && !slot_taken[slot]);
    slot_taken[slot] = true;
}

static void walk(const wg_tiling *tiling, const wg_tile_schedule *schedule, int worker, int *visits,
                 bool *slot_taken) {
    wg_cursor cursor = wg_first_work_tile(schedule, worker);
    wg_work_tile piece;
    while (wg_next_work_tile(schedule, &cursor, &piece)) {
        const wg_place at = wg_locate(schedule, piece.tile);
        EXPECT(at.matrix < tiling->matrices && at.row < tiling->rows);
        EXPECT(at.column >= 0 && at.column < tiling->columns);
        EXPECT(piece.steps > 0 && piece.first_step + piece.steps <= tiling->steps);
        const int64_t tile = (at.matrix * tiling->rows + at.row) * tiling->columns + at.column;
        for (int step = 0; step < piece.steps; step++) {
            visits[tile * tiling->steps + piece.first_step + step]++;
        }
        if (piece.steps < tiling->steps) {
            check_partial(schedule, worker, &piece, slot_taken);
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

START_TEST(tiles_go_down_a_band_and_odd_bands_run_backwards) {
    static const int EXPECTED[][2] = {{0, 0}, {1, 0}, {0, 1}, {1, 1}, {2, 1}, {2, 0}};
    const wg_tiling tiling = {3, 2, .matrices = 1, .steps = 1, .workers = 1, .band = 2};
    wg_tile_schedule schedule;
    ck_assert(wg_make_schedule(&tiling, &schedule));
    for (int tile = 0; tile < schedule.tiles; tile++) {
        ck_assert_int_eq(wg_locate(&schedule, tile).row, EXPECTED[tile][0]);
        ck_assert_int_eq(wg_locate(&schedule, tile).column, EXPECTED[tile][1]);
    }
}
END_TEST

START_TEST(schedules_that_cannot_work_are_refused) {
    const wg_tiling fine = {2, 2, 1, .steps = 8, .workers = 64, .band = 1, .shared_tiles = 4, 32};
    wg_tile_schedule schedule;
    ck_assert(wg_make_schedule(&fine, &schedule));
    wg_tiling bad = fine;
    bad.sharers = 33;
    ck_assert(!wg_make_schedule(&bad, &schedule));
    bad = fine;
    bad.steps = 1 << 24;
    ck_assert(!wg_make_schedule(&bad, &schedule));
    bad = fine;
    bad.rows = bad.columns = 1 << 16;
    ck_assert(!wg_make_schedule(&bad, &schedule));
}
END_TEST

START_TEST(slices_cover_every_step_and_fit_in_one_wave) {
    uint64_t random = 11;
    for (int i = 0; i < 2000; i++) {
        const wg_tiling whole = {.rows = wg_draw_up_to(&random, 6),
                                 .columns = wg_draw_up_to(&random, 30),
                                 .matrices = i % 2 == 0 ? 1 : WG_INTERLEAVE,
                                 .steps = wg_draw_up_to(&random, 4 << i % 12),
                                 .workers = wg_draw_up_to(&random, 264)};
        wg_tiling cut = whole;
        const int64_t slices = wg_slice_tiling(&cut);
        EXPECT(cut.matrices == slices * whole.matrices);
        EXPECT(slices * cut.steps >= whole.steps && (slices - 1) * cut.steps < whole.steps);
        EXPECT(slices == 1 || cut.rows * cut.columns * cut.matrices <= whole.workers);
    }
    wg_tiling gradient = {.rows = 1, .columns = 3, .matrices = 1, .steps = 1568, .workers = 132};
    ck_assert_int_eq(wg_slice_tiling(&gradient), 44);
}
END_TEST

TCase *wg_tile_scheduler_tests(void) {
    TCase *tests = tcase_create("product schedule");
    tcase_add_test(tests, divisors_agree_with_division);
    tcase_add_test(tests, every_step_of_every_tile_is_computed_once);
    tcase_add_test(tests, tiles_go_down_a_band_and_odd_bands_run_backwards);
    tcase_add_test(tests, schedules_that_cannot_work_are_refused);
    tcase_add_test(tests, slices_cover_every_step_and_fit_in_one_wave);
    return tests;
}
