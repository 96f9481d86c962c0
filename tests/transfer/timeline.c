#include "bench/transfer/timeline.h"
#include "harness/hash.h"
#include "tests/transfer/suite.h"

#include <math.h>
#include <unistd.h>

typedef wg_interval schedule[WG_CHUNKS][WG_STAGES];

/* A card with one engine for each stage, and work of random lengths. */
static wg_trace simulate(int streams, uint64_t *random, schedule truth) {
    wg_trace trace = {.spec = {.bytes = 4096, .streams = streams}};
    double stream_free[WG_MOST_STREAMS] = {0};
    double engine_free[WG_STAGES] = {0};
    for (int chunk = 0; chunk < WG_CHUNKS; chunk++) {
        double *now = &stream_free[chunk % streams];
        trace.marks_us[chunk][0] = *now - 7;
        for (int stage = 0; stage < WG_STAGES; stage++) {
            const double start = fmax(*now, engine_free[stage]);
            *now = engine_free[stage] = start + 1 + (double)wg_random_below(random, 50);
            truth[chunk][stage] = (wg_interval){start, *now};
            trace.marks_us[chunk][stage + 1] = *now - 7;
        }
    }
    return trace;
}

START_TEST(the_marks_give_back_when_each_stage_ran) {
    uint64_t random = 1;
    for (int trial = 0; trial < 64; trial++) {
        schedule truth;
        const wg_trace trace = simulate(1 + trial % WG_MOST_STREAMS, &random, truth);
        int differences = 0;
        for (int i = 0; i < WG_CHUNKS * WG_STAGES; i++) {
            const wg_interval found = wg_stage_interval(&trace, i / WG_STAGES, i % WG_STAGES);
            const wg_interval wanted = truth[i / WG_STAGES][i % WG_STAGES];
            differences += found.start_us != wanted.start_us || found.end_us != wanted.end_us;
        }
        ck_assert_int_eq(differences, 0);
    }
}
END_TEST

static void save(int traces, int streams, bool adds) {
    uint64_t random = 1;
    schedule truth;
    wg_reason why;
    ck_assert(wg_open_timeline(2, adds, &why));
    for (int i = 0; i < traces; i++) {
        const wg_trace trace = simulate(streams, &random, truth);
        wg_add_trace(&trace);
    }
    ck_assert_msg(wg_save_timeline(".", &why), "%s", why.text);
}

static const wg_table *saved(void) {
    return wg_expect_table(wg_slurp("transfer-timeline.csv"));
}

START_TEST(a_resumed_run_adds_to_the_file_and_a_new_one_replaces_it) {
    save(2, 3, true);
    ck_assert_uint_eq(wg_table_rows(saved()), 48);
    ck_assert_str_eq(wg_table_text(saved(), 3 * 4 + 2, "stage"), "d2h");
    ck_assert_str_eq(wg_table_text(saved(), 3 * 4 + 2, "stream"), "1");
    save(1, 4, true);
    save(1, 3, true);
    save(0, 3, true);
    ck_assert_uint_eq(wg_table_rows(saved()), 96);
    save(1, 3, false);
    ck_assert_uint_eq(wg_table_rows(saved()), 48);
    save(0, 3, false);
    ck_assert_int_ne(access("transfer-timeline.csv", F_OK), 0);
}
END_TEST

TCase *wg_timeline_tests(void) {
    TCase *tests = wg_scratch_tests("timeline");
    tcase_add_test(tests, the_marks_give_back_when_each_stage_ran);
    tcase_add_test(tests, a_resumed_run_adds_to_the_file_and_a_new_one_replaces_it);
    return tests;
}
