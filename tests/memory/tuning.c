/* The configurations that `auto` autotunes obey the case's axes and the card's limits. */
#include <stdio.h>

#include "kernels/memory/tuning.h"
#include "tests/memory/suite.h"

static const wg_device card = {.sm_count = 40, .threads_per_sm = 1024, .l2_bytes = 4 << 20};

static bool obeys(const wg_memory *problem, const wg_memory_tuning *tuning) {
    const bool fixed = problem->word || problem->loads || problem->threads || problem->form;
    return (!problem->word || tuning->word == problem->word) &&
           (!problem->loads || tuning->loads == problem->loads) &&
           (!problem->form || tuning->form == problem->form) &&
           (!fixed || (tuning->resident == problem->threads && tuning->hint == WG_HINT_NONE));
}

static bool can_run(const wg_memory *problem, const wg_memory_tuning *tuning) {
    const int tile = tuning->block * tuning->loads * tuning->word;
    return tuning->block >= WG_MEMORY_WARP && tuning->resident % tuning->block == 0 &&
           tuning->resident <= card.threads_per_sm &&
           (tuning->hint == WG_HINT_NONE || tuning->word == WG_MEMORY_MAX_WORD) &&
           (tuning->form != WG_FORM_PAIR ||
            (problem->type == WG_FP32 && problem->image_scalars % 4 == 0)) &&
           (problem->pattern != WG_MEMORY_READ || tile <= WG_MEMORY_READ_CHUNK);
}

static void expect_valid_tunings(const char *flags) {
    const wg_memory problem = wg_memory_case(flags, NULL);
    wg_memory_tuning tunings[WG_MEMORY_MAX_TUNINGS];
    const size_t count = wg_memory_tunings(&problem, &card, tunings);
    wg_config items[WG_MAX_CONFIGS];
    wg_configs list = {.items = items, .limit = WG_MAX_CONFIGS};
    wg_reason why;
    ck_assert(wg_memory_configs(&(wg_task){.problem = &problem, .device = &card}, &list, &why));
    ck_assert_msg(count > 0 && list.count == count, "%s", flags);
    for (size_t i = 0; i < count; i++) {
        ck_assert_msg(obeys(&problem, &tunings[i]) && can_run(&problem, &tunings[i]), "%s: %s",
                      flags, items[i].name);
        for (size_t earlier = 0; earlier < i; earlier++) {
            ck_assert_str_ne(items[earlier].name, items[i].name);
        }
    }
}

START_TEST(word_loads_and_threads_are_obeyed) {
    static const char *const patterns[] = {"read", "write", "copy"};
    static const int words[] = {0, 1, 4, 16}, loads[] = {0, 1, 8}, threads[] = {0, 96, 1024};
    for (size_t i = 0; i < WG_COUNT(patterns) * WG_COUNT(threads); i++) {
        for (size_t j = 0; j < WG_COUNT(words) * WG_COUNT(loads); j++) {
            char flags[WG_TEXT_SIZE];
            snprintf(flags, sizeof flags, "--pattern %s --threads %d --word %d --loads %d",
                     patterns[i / WG_COUNT(threads)], threads[i % WG_COUNT(threads)],
                     words[j / WG_COUNT(loads)], loads[j % WG_COUNT(loads)]);
            expect_valid_tunings(flags);
        }
    }
}
END_TEST

START_TEST(forms_are_obeyed_and_pairs_need_an_even_image) {
    expect_valid_tunings("--pattern chirp");
    expect_valid_tunings("--pattern chirp --dtype fp64");
    expect_valid_tunings("--pattern chirp --row-length 3 --rows 5 --bytes 120");
    expect_valid_tunings("--pattern chirp --form shuffle --loads 4");
    expect_valid_tunings("--pattern chirp --form scalars --dtype fp64");
    expect_valid_tunings("--pattern double");
    expect_valid_tunings("--pattern double --form half --loads 1");
}
END_TEST

START_TEST(only_a_set_well_inside_l2_gets_one_block_per_sm) {
    const wg_memory small = wg_memory_case("--pattern reread --bytes 1M", NULL);
    const wg_memory large = wg_memory_case("--pattern reread --bytes 2M", NULL);
    wg_memory_tuning tunings[WG_MEMORY_MAX_TUNINGS];
    ck_assert_uint_eq(wg_memory_tunings(&small, &card, tunings), 1);
    ck_assert_int_eq(tunings[0].resident, tunings[0].block);
    ck_assert_uint_eq(wg_memory_tunings(&large, &card, tunings), 1);
    ck_assert_int_eq(tunings[0].resident, 0);
}
END_TEST

TCase *wg_memory_tuning_tests(void) {
    TCase *tests = tcase_create("tuning");
    tcase_set_timeout(tests, 30);
    tcase_add_test(tests, word_loads_and_threads_are_obeyed);
    tcase_add_test(tests, forms_are_obeyed_and_pairs_need_an_even_image);
    tcase_add_test(tests, only_a_set_well_inside_l2_gets_one_block_per_sm);
    return tests;
}
