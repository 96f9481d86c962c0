#include "bench/transfer/timeline.h"
#include "harness/base/hash.h"
#include "tests/transfer/suite.h"

#include <math.h>

typedef wg_interval schedule[WG_CHUNKS][WG_STAGES];

/* A card with one engine for each stage, and work of random lengths. */
static wg_trace simulate(int streams, uint64_t *random, schedule truth) {
    wg_trace trace = {.spec = {.bytes = 4096, .streams = streams}};
    double stream_free[WG_MAX_STREAMS] = {0};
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

START_TEST(the_events_give_when_each_stage_ran) {
    uint64_t random = 1;
    for (int trial = 0; trial < 64; trial++) {
        schedule truth;
        const wg_trace trace = simulate(1 + trial % WG_MAX_STREAMS, &random, truth);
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

START_TEST(a_trace_gives_a_row_for_each_stage_and_replaces_that_of_its_case) {
    static const int streams[] = {3, 4, 3};
    const wg_folder_entry folder = {.path = "."};
    uint64_t random = 1;
    schedule truth;
    wg_reason why;
    ck_assert(wg_open_side_table(&wg_timeline_side_table, &folder, false, &why));
    for (size_t i = 0; i < WG_COUNT(streams); i++) {
        const wg_trace trace = simulate(streams[i], &random, truth);
        wg_add_trace(&trace);
    }
    ck_assert_msg(wg_update_side_table(&wg_timeline_side_table, &folder, &why), "%s", why.text);
    wg_close_side_table(&wg_timeline_side_table);
    const wg_table *saved = wg_expect_table(wg_read_file("transfer-timeline.csv"));
    const size_t row = 48 + 4 * WG_STAGES + WG_COPY_OUT;
    ck_assert_uint_eq(wg_table_rows(saved), 96);
    ck_assert_str_eq(wg_table_text(saved, row, "stage"), "d2h");
    ck_assert_str_eq(wg_table_text(saved, row, "stream"), "1");
    ck_assert_double_eq(wg_table_number(saved, row, "end_us"), truth[4][WG_COPY_OUT].end_us);
}
END_TEST

TCase *wg_timeline_tests(void) {
    TCase *tests = wg_scratch_tests("timeline");
    tcase_add_test(tests, the_events_give_when_each_stage_ran);
    tcase_add_test(tests, a_trace_gives_a_row_for_each_stage_and_replaces_that_of_its_case);
    return tests;
}
