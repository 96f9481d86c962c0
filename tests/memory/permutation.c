/* Permutations, and the shuffles and cycles that are made of them. */
#include <stdlib.h>

#include "kernels/memory/permutation.h"
#include "tests/memory/suite.h"

enum { SEED = 7, NODE_ELEMENTS = WG_MEMORY_NODE / WG_MEMORY_ELEMENT };

/* In pieces that line up with nothing, as the harness is free to ask for them. */
static int32_t *prepared(const wg_memory *problem, int operand, int64_t count) {
    enum { PIECE = 77 };
    int32_t *array = malloc((size_t)count * sizeof *array);
    ck_assert_ptr_nonnull(array);
    for (int64_t first = 0; first < count; first += PIECE) {
        wg_memory_family.prepare(problem, operand, SEED, first,
                                 count - first < PIECE ? count - first : PIECE, array + first);
    }
    return array;
}

START_TEST(permutations_of_any_size_can_be_undone) {
    for (int64_t size = 1; size < INT64_C(1) << 40; size += 1 + size / 8) {
        const wg_permutation permutation = wg_make_permutation(size, SEED, size);
        int64_t faults = 0;
        for (int64_t position = 0; position < size; position += 1 + size / 1000) {
            const int64_t moved = wg_permute(&permutation, position);
            faults += moved < 0 || moved >= size || wg_unpermute(&permutation, moved) != position;
        }
        ck_assert_msg(faults == 0, "size %lld", (long long)size);
    }
}
END_TEST

/* Neighbours of a random permutation land a third of its size apart, on average. */
START_TEST(permutations_separate_neighbours_and_differ_by_seed) {
    enum { SIZE = 100000 };
    const wg_permutation one = wg_make_permutation(SIZE, SEED, 0);
    const wg_permutation other = wg_make_permutation(SIZE, SEED + 1, 0);
    int64_t distance = 0, shared = 0;
    for (int64_t i = 1; i < SIZE; i++) {
        distance += llabs(wg_permute(&one, i) - wg_permute(&one, i - 1));
        shared += wg_permute(&one, i) == wg_permute(&other, i);
    }
    ck_assert_double_eq_tol((double)distance / SIZE / SIZE, 1.0 / 3, 0.01);
    ck_assert_int_lt(shared, 10);
}
END_TEST

START_TEST(offsets_shuffle_each_window_within_itself) {
    enum { COUNT = 1050, WINDOW = 100 };
    const wg_memory problem = wg_memory_case("--pattern gather --window 100 --bytes 4200", NULL);
    int32_t *offsets = prepared(&problem, WG_MEMORY_AUX, COUNT);
    bool taken[COUNT] = {false};
    int moved = 0;
    for (int i = 0; i < COUNT; i++) {
        const int target = i + offsets[i];
        ck_assert(target >= 0 && target < COUNT && target / WINDOW == i / WINDOW && !taken[target]);
        taken[target] = true;
        moved += target != i;
    }
    ck_assert_int_gt(moved, COUNT * 9 / 10);
    free(offsets);
}
END_TEST

START_TEST(offsets_past_32_bits_stay_in_their_window) {
    enum { COUNT = 1000 };
    const wg_memory problem = wg_memory_case("--pattern scatter --bytes 32G", NULL);
    const int64_t window = INT64_C(1) << 31, first = 3 * window - COUNT / 2;
    int32_t offsets[COUNT];
    wg_memory_family.prepare(&problem, WG_MEMORY_AUX, SEED, first, COUNT, offsets);
    for (int64_t i = 0; i < COUNT; i++) {
        ck_assert_int_eq((first + i + offsets[i]) / window, (first + i) / window);
    }
}
END_TEST

START_TEST(links_form_one_cycle_with_evenly_spread_walkers) {
    enum { NODES = 1000, WALKERS = 4 };
    const wg_memory problem = wg_memory_case("--pattern chase --bytes 128000 --walkers 4", NULL);
    int32_t *links = prepared(&problem, WG_MEMORY_IN, problem.inputs);
    int32_t *starts = prepared(&problem, WG_MEMORY_AUX, WALKERS);
    int64_t node = starts[0];
    for (int hop = 1; hop <= NODES; hop++) {
        ck_assert_int_eq(links[node * NODE_ELEMENTS + 1], 0);
        node = links[node * NODE_ELEMENTS];
        ck_assert_int_eq(node == starts[0], hop == NODES);
        if (hop % (NODES / WALKERS) == 0) {
            ck_assert_int_eq(node, starts[hop / (NODES / WALKERS) % WALKERS]);
        }
    }
    free(links);
    free(starts);
}
END_TEST

TCase *wg_memory_index_tests(void) {
    TCase *tests = tcase_create("indices");
    tcase_add_test(tests, permutations_of_any_size_can_be_undone);
    tcase_add_test(tests, permutations_separate_neighbours_and_differ_by_seed);
    tcase_add_test(tests, offsets_shuffle_each_window_within_itself);
    tcase_add_test(tests, offsets_past_32_bits_stay_in_their_window);
    tcase_add_test(tests, links_form_one_cycle_with_evenly_spread_walkers);
    return tests;
}
