/* The memory family's suite, and the cases on which the host and the GPU are both verified. */
#include <inttypes.h>
#include <stdio.h>

#include "harness/plan/cases.h"
#include "tests/memory/suite.h"
#include "tests/support/verify.h"

wg_memory wg_memory_case(const char *flags, wg_work *work) {
    wg_case point;
    wg_reason why;
    wg_memory problem = {0};
    wg_work described = {0};
    ck_assert_msg(wg_parse_case(&wg_memory_family, flags, &point, &why) &&
                      wg_memory_family.describe(&point, &problem, &described, &why),
                  "%s: %s", flags, why.text);
    if (work) {
        *work = described;
    }
    return problem;
}

static const struct {
    const char *flags;
    int64_t unit; /* the smallest size, of which the others are multiples */
} kinds[] = {
    {"--pattern read", 4},
    {"--pattern write", 4},
    {"--pattern copy", 4},
    {"--pattern triad", 4},
    {"--pattern offset --offset 33", 4},
    {"--pattern stride --stride 7", 4},
    {"--pattern gather", 4},
    {"--pattern gather --window 100", 4},
    {"--pattern scatter", 4},
    {"--pattern scatter --window 33", 4},
    {"--pattern chirp --row-length 3 --rows 5", 120},
    {"--pattern chirp --row-length 101 --rows 6", 4848},
    {"--pattern chirp --row-length 67 --rows 3 --dtype fp64", 3216},
    {"--pattern double", 8},
    {"--pattern double --dtype fp64", 16},
    {"--pattern reread --repeats 37", 4},
    {"--pattern chase --repeats 101 --walkers 7", 128},
    {"--pattern banks --stride 1", 128},
    {"--pattern banks --stride 34", 128},
};

void wg_memory_expect_all_right(const wg_variant *variant, uint64_t seed) {
    enum { WHOLE_TILES = 64 * 1024, LARGEST = 700 * 1024 };
    uint64_t state = seed;
    for (size_t kind = 0; kind < WG_COUNT(kinds); kind++) {
        const int64_t unit = kinds[kind].unit;
        state = state * UINT64_C(6364136223846793005) + 1;
        const int64_t drawn = 1 + (int64_t)(state >> 33) % (LARGEST / unit);
        const int64_t units[] = {1, WHOLE_TILES / unit, WHOLE_TILES / unit + 3, drawn};
        for (size_t size = 0; size < WG_COUNT(units); size++) {
            char flags[WG_TEXT_SIZE];
            snprintf(flags, sizeof flags, "%s --bytes %" PRId64, kinds[kind].flags,
                     units[size] * unit);
            ck_assert_msg(
                wg_expect_right(&wg_memory_family, variant, flags, WG_RANDOM, seed + size),
                "%s refused %s", variant->name, flags);
        }
    }
}

Suite *wg_test_suite(void) {
    Suite *suite = suite_create("memory");
    suite_add_tcase(suite, wg_memory_family_tests());
    suite_add_tcase(suite, wg_memory_index_tests());
    suite_add_tcase(suite, wg_memory_tuning_tests());
    suite_add_tcase(suite, wg_memory_sector_tests());
    suite_add_tcase(suite, wg_memory_cpu_tests());
    wg_add_gpu_tests(suite, wg_memory_gpu_tests());
    wg_add_gpu_tests(suite, wg_memory_other_gpu_tests());
    wg_add_ladder_tests(suite);
    wg_add_gpu_tests(suite, wg_memory_counter_gpu_tests());
    return suite;
}
