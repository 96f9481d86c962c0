/* Predicted sectors, against values worked out by hand and against a count of every lane. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "kernels/common/integers.h"
#include "kernels/memory/sectors.h"
#include "kernels/memory/tuning.h"
#include "tests/memory/suite.h"

enum { SECTORS, USED_PCT };

static const wg_device CARD = {
    .capability = 90, .sm_count = 132, .threads_per_sm = 2048, .shared_bytes = 227 << 10};

static double listed(const char *flags, int column) {
    const wg_memory problem = wg_memory_case(flags, NULL);
    return wg_memory_family.columns[column].value(NULL, &(wg_task){.problem = &problem});
}

static double measured(const wg_variant *variant, const wg_memory *problem, int64_t id) {
    return wg_memory_family.columns[SECTORS].value(
        variant, &(wg_task){problem, &CARD, &(wg_config){.id = id}});
}

static const struct {
    const char *flags;
    double sectors, used_pct;
} KNOWN[] = {
    {"--word 1", 1, 100},
    {"--pattern read --word 4", 4, 100},
    {"--pattern triad --word 16", 16, 100},
    {"--word 16 --bytes 524", 17.0 / 2, 100 * 524.0 / 544},
    {"--form cp-async", 16, 100},
    {"--pattern offset --offset 1", 5, 80},
    {"--pattern offset --offset 8", 4, 100},
    {"--pattern stride --stride 3", 12, 100.0 / 3},
    {"--pattern stride --stride 1000", 32, 12.5},
    /* Half of the requests are for indices. A window of 128 has 16 sectors, and a warp misses one
     * with a chance of (96 * 95 * ... * 89) / (128 * 127 * ... * 121) = 0.0927. */
    {"--pattern gather --window 32", 4, 100},
    {"--pattern gather --window 128", 9.26, 43.2},
    {"--pattern gather", 18, 100 * 8.0 / 36},
    {"--pattern scatter", 4, 100},
    {"--pattern chirp --form word", 8, 100},
    {"--pattern chirp --form scalars", 8, 50},
    {"--pattern chirp --form shuffle", 4, 100},
    {"--pattern double --form scalars --dtype fp64", 16, 50},
    {"--pattern reread --bytes 1M", 16, 100},
    {"--pattern chase", 1, 12.5},
    {"--pattern banks --stride 31", 4, 100},
    {"--pattern transpose --form direct --row-length 16384", 4, 100},
    /* Seven rows in eight start inside a sector. */
    {"--pattern transpose --form direct --row-length 16385", 4.875, 100 * 4 / 4.875},
    {"--pattern fields --form aos --fields 3", 12, 100.0 / 3},
    {"--pattern fields --form aos --fields 16 --used-fields 2", 32, 12.5},
    {"--pattern fields --form soa --fields 7", 4, 100},
    {"--pattern fields --form staged --fields 8 --used-fields 2", 16, 25},
    {"--pattern histogram --form global", 16, 100},
    {"--pattern softmax --dtype bf16 --row-length 4096 --form multipass", 16, 100},
    {"--pattern rmsnorm --dtype bf16 --row-length 8192 --form online", 16, 100},
};

START_TEST(a_list_has_the_known_values) {
    for (size_t i = 0; i < WG_COUNT(KNOWN); i++) {
        const double sectors = listed(KNOWN[i].flags, SECTORS);
        const double used_pct = listed(KNOWN[i].flags, USED_PCT);
        ck_assert_msg(fabs(sectors / KNOWN[i].sectors - 1) < 0.01 &&
                          fabs(used_pct / KNOWN[i].used_pct - 1) < 0.01,
                      "%s: %g sectors, %g%% used", KNOWN[i].flags, sectors, used_pct);
    }
}
END_TEST

START_TEST(nothing_is_predicted_without_loads_or_before_autotuning) {
    static const char *const cases[] = {"--pattern write --word 16", "--form tma", "--pattern copy",
                                        "--pattern chirp", "--pattern fields"};
    for (size_t i = 0; i < WG_COUNT(cases); i++) {
        ck_assert_msg(isnan(listed(cases[i], SECTORS)) && isnan(listed(cases[i], USED_PCT)), "%s",
                      cases[i]);
    }
}
END_TEST

START_TEST(a_list_has_the_first_configuration_of_a_fixed_form) {
    static const char *const cases[] = {
        "--pattern fields --form staged --fields 3",
        "--pattern fields --form staged --fields 7",
        "--pattern softmax --form on-chip --dtype bf16 --row-length 8192",
        "--pattern softmax --form on-chip --dtype bf16 --row-length 152064",
        "--pattern rmsnorm --form on-chip --dtype bf16 --row-length 768",
        "--pattern rmsnorm --form on-chip --dtype bf16 --row-length 4000037",
        "--pattern cross-entropy --form multipass --row-length 4096",
        "--pattern cross-entropy --form online --dtype fp16 --row-length 4097",
        "--pattern cross-entropy --form on-chip --row-length 10",
        "--pattern transpose --form padded --row-length 37"};
    for (size_t i = 0; i < WG_COUNT(cases); i++) {
        const wg_memory problem = wg_memory_case(cases[i], NULL);
        const double sectors = listed(cases[i], SECTORS);
        ck_assert_msg(sectors == measured(&wg_memory_auto, &problem, 0) &&
                          listed(cases[i], USED_PCT) > 0,
                      "%s: %g sectors", cases[i], sectors);
    }
}
END_TEST

START_TEST(a_row_follows_its_configuration_and_is_only_for_our_kernels) {
    const wg_memory problem = wg_memory_case("--pattern copy", NULL);
    wg_memory_tuning tunings[WG_MEMORY_MAX_TUNINGS];
    for (size_t i = 0; i < wg_memory_tunings(&problem, &CARD, tunings); i++) {
        ck_assert_double_eq(measured(&wg_memory_auto, &problem, (int64_t)i), tunings[i].word);
    }
    ck_assert_double_nan(measured(&wg_memory_cudamemcpy, &problem, 0));
    ck_assert_double_nan(measured(&wg_memory_cpu, &problem, 0));
}
END_TEST

/* Requests and sectors, counted a lane at a time for addresses that only rise. */
typedef struct {
    double requests, sectors;
    int64_t last_sector;
} tally;

static void count_lane(tally *total, int64_t thread, int64_t element) {
    const int64_t sector = element < 0 ? -1 : element / WG_MEMORY_SECTOR_ELEMENTS;
    total->last_sector = thread % WG_MEMORY_WARP == 0 ? -1 : total->last_sector;
    if (sector > total->last_sector) {
        total->requests += total->last_sector < 0;
        total->sectors++;
        total->last_sector = sector;
    }
}

static void count_tile(tally *total, const wg_memory *problem, const wg_memory_tuning *tuning,
                       int top, int left) {
    const wg_transpose_tile tile = tuning->tile;
    const int width = (int)wg_min(tile.columns, tuning->block), lines = tuning->block / width;
    const int64_t bottom = wg_min(top + tile.halo + tile.rows, problem->rows);
    const int64_t right = wg_min(left + tile.columns, problem->row_length);
    for (int64_t y = wg_max(top, 0); y < bottom; y += lines) {
        for (int x = left; x < right; x += width) {
            for (int thread = 0; thread < lines * width; thread++) {
                const int64_t row = y + thread / width, column = x + thread % width;
                count_lane(total, thread,
                           row < bottom && column < right ? row * problem->row_length + column
                                                          : -1);
            }
        }
    }
}

START_TEST(every_tile_of_a_transpose_counts) {
    unsigned seed = 18;
    for (int trial = 0; trial < 30; trial++) {
        const int rows = 1 + rand_r(&seed) % 500, columns = 1 + rand_r(&seed) % (trial * 15 + 1);
        char flags[WG_TEXT_SIZE];
        snprintf(flags, sizeof flags,
                 "--pattern transpose --form padded --row-length %d --bytes %d", columns,
                 rows * columns * WG_MEMORY_ELEMENT);
        const wg_memory problem = wg_memory_case(flags, NULL);
        wg_memory_tuning tunings[WG_MEMORY_MAX_TUNINGS];
        const size_t id = (size_t)rand_r(&seed) % wg_memory_tunings(&problem, &CARD, tunings);
        const wg_transpose_tile tile = tunings[id].tile;
        tally total = {0};
        for (int top = -tile.halo; top < rows; top += tile.rows) {
            for (int left = 0; left < columns; left += tile.columns) {
                count_tile(&total, &problem, &tunings[id], top, left);
            }
        }
        const double predicted = measured(&wg_memory_auto, &problem, (int64_t)id);
        ck_assert_msg(fabs(predicted - total.sectors / total.requests) < 1e-9, "%s: %g", flags,
                      predicted);
    }
}
END_TEST

START_TEST(every_tiling_of_any_row_has_a_possible_prediction) {
    static const char *const patterns[] = {"softmax", "rmsnorm", "cross-entropy"};
    unsigned seed = 18;
    for (size_t trial = 0; trial < 60; trial++) {
        char flags[WG_TEXT_SIZE];
        snprintf(flags, sizeof flags, "--pattern %s --dtype %s --row-length %d --bytes 1M",
                 patterns[trial % 3], trial % 2 ? "bf16" : "fp32",
                 1 + rand_r(&seed) % (2 << trial % 17));
        const wg_memory problem = wg_memory_case(flags, NULL);
        wg_memory_tuning tunings[WG_MEMORY_MAX_TUNINGS];
        for (size_t i = 0; i < wg_memory_tunings(&problem, &CARD, tunings); i++) {
            const wg_task task = {&problem, &CARD, &(wg_config){.id = (int64_t)i}};
            const double sectors = wg_memory_columns[SECTORS].value(&wg_memory_auto, &task);
            const double used_pct = wg_memory_columns[USED_PCT].value(&wg_memory_auto, &task);
            ck_assert_msg(sectors >= 1 && sectors <= 32 && used_pct >= 6.25 && used_pct <= 100,
                          "%s: %g sectors, %g%% used", flags, sectors, used_pct);
        }
    }
}
END_TEST

TCase *wg_memory_sector_tests(void) {
    TCase *tests = tcase_create("sectors");
    tcase_add_test(tests, a_list_has_the_known_values);
    tcase_add_test(tests, nothing_is_predicted_without_loads_or_before_autotuning);
    tcase_add_test(tests, a_list_has_the_first_configuration_of_a_fixed_form);
    tcase_add_test(tests, a_row_follows_its_configuration_and_is_only_for_our_kernels);
    tcase_add_test(tests, every_tile_of_a_transpose_counts);
    tcase_add_test(tests, every_tiling_of_any_row_has_a_possible_prediction);
    return tests;
}
