#include "harness/measure/output_sample.h"

#include "harness/base/hash.h"
#include "tests/measure/suite.h"

#include <stdlib.h>

static const wg_sample_budget BUDGET = {.max_elements = 80000, .cheap_work = 3e8, .max_work = 5e9};

static int64_t tiles_along(int64_t extent) {
    return (extent + WG_SAMPLED_TILE - 1) / WG_SAMPLED_TILE;
}

/* Checks what holds of any sample: order, bounds, and the first and last planes' corners. */
static int64_t *sample_of(const wg_operand *output, double work, uint64_t seed, size_t *count) {
    const int64_t plane = output->rows * output->columns;
    const int64_t corners[] = {0, output->columns - 1, plane - output->columns, plane - 1};
    int64_t *indices = wg_sample_elements(output, work, BUDGET, seed, count);
    ck_assert_ptr_nonnull(indices);
    ck_assert_int_le((int64_t)*count, BUDGET.max_elements);
    unsigned seen = 0;
    size_t out_of_order = 0;
    for (size_t i = 0; i < *count; i++) {
        out_of_order += i > 0 && indices[i] <= indices[i - 1];
        for (unsigned c = 0; c < WG_COUNT(corners); c++) {
            seen |= (unsigned)(indices[i] == corners[c]) << c;
            seen |= (unsigned)(indices[i] == (output->planes - 1) * plane + corners[c]) << (c + 4);
        }
    }
    ck_assert_uint_eq(out_of_order, 0);
    ck_assert_uint_eq(seen, 0xff);
    ck_assert_int_eq(indices[0], 0);
    ck_assert_int_eq(indices[*count - 1], output->planes * plane - 1);
    return indices;
}

static void expect_every_tile(const wg_operand *output, int64_t terms, uint64_t seed) {
    const int64_t bands = tiles_along(output->rows);
    const int64_t across = tiles_along(output->columns);
    const double work = 2.0 * (double)(output->planes * output->rows * output->columns * terms);
    size_t count = 0;
    int64_t *indices = sample_of(output, work, seed, &count);
    bool *is_hit = calloc((size_t)(output->planes * bands * across), sizeof *is_hit);
    int64_t hits = 0;
    for (size_t i = 0; i < count; i++) {
        const int64_t row = indices[i] / output->columns;
        const int64_t band = row / output->rows * bands + row % output->rows / WG_SAMPLED_TILE;
        bool *tile = &is_hit[band * across + indices[i] % output->columns / WG_SAMPLED_TILE];
        hits += !*tile;
        *tile = true;
    }
    free(is_hit);
    free(indices);
    ck_assert_int_eq(hits, output->planes * bands * across);
}

START_TEST(every_tile_is_touched) {
    uint64_t random = 3;
    for (uint64_t seed = 0; seed < 200; seed++) {
        const int64_t limit = seed % 2 ? 200 : 3000;
        const wg_operand output = {.planes = 1 + wg_random_below(&random, 4),
                                   .rows = 1 + wg_random_below(&random, limit),
                                   .columns = 1 + wg_random_below(&random, limit)};
        expect_every_tile(&output, 1 + wg_random_below(&random, 20000), seed);
    }
    expect_every_tile(&(wg_operand){.planes = 1, .rows = 16384, .columns = 16384}, 16384, 1);
    expect_every_tile(&(wg_operand){.planes = 64, .rows = 4096, .columns = 128}, 8192, 1);
}

START_TEST(a_cheap_output_is_taken_whole) {
    size_t count = 0;
    free(sample_of(&(wg_operand){.planes = 3, .rows = 70, .columns = 130}, 1e7, 1, &count));
    ck_assert_uint_eq(count, 3UL * 70 * 130);
}

START_TEST(enormous_outputs_are_sampled_to_their_ends) {
    static const wg_operand outputs[] = {{.planes = 1, .rows = 1, .columns = 1LL << 33},
                                         {.planes = 1, .rows = 1LL << 33, .columns = 1},
                                         {.planes = 1LL << 33, .rows = 1, .columns = 1},
                                         {.planes = 5, .rows = 70001, .columns = 70001}};
    for (size_t i = 0; i < WG_COUNT(outputs); i++) {
        size_t count = 0;
        int64_t *indices = sample_of(&outputs[i], 1e10, i, &count);
        ck_assert_uint_gt(count, 10000);
        ck_assert_int_gt(indices[count / 2], INT32_MAX);
        free(indices);
        free(sample_of(&outputs[i], 1e25, i, &count));
        ck_assert_uint_le(count, 27); /* both ends and one more, in each dimension */
    }
}

TCase *wg_sampling_tests(void) {
    TCase *tests = tcase_create("sampling");
    tcase_add_test(tests, every_tile_is_touched);
    tcase_add_test(tests, a_cheap_output_is_taken_whole);
    tcase_add_test(tests, enormous_outputs_are_sampled_to_their_ends);
    return tests;
}
