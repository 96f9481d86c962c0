/* Every test on a card, at small sizes. Each row is verified by the program itself. */
#include "bench/transfer/workload.h"
#include "tests/transfer/suite.h"

#include <stdlib.h>

static const wg_table *measure(const char *shapes, const char *flags) {
    char line[WG_TEXT_SIZE];
    wg_write_file("shapes.csv", shapes);
    snprintf(line, sizeof line, "--shapes shapes.csv --iterations 1 --timeout 170 --format csv %s",
             flags);
    const wg_process_result ending = wg_transfer_with(line);
    ck_assert_msg(ending.status == WG_EXIT_OK, "%.600s%.3000s", ending.err, ending.out);
    return wg_expect_table(ending.out);
}

static void use_a_small_network(void) {
    wg_write_file("small.csv", "op,name,c,h,w,k,r,s,pad_h,pad_w,rows,in,out,act\n"
                               "conv,stem,3,6,6,16,3,3,1,1,,,,relu\n"
                               "avgpool,pool,16,6,6,16,6,6,0,0,,,,\n"
                               "linear,head,,,,,,,,,1,16,24,\n");
    wg_chosen_workload = (wg_workload_choice){"small.csv", 2};
}

/* Rows from `first` up to `end` must be ok, with these figures above 0. */
static void expect_figures(const wg_table *rows, size_t first, size_t end, const char *one,
                           const char *other) {
    for (size_t row = first; row < end; row++) {
        ck_assert_msg(wg_table_number(rows, row, "time_us") > 0 &&
                          wg_table_number(rows, row, one) > 0 &&
                          wg_table_number(rows, row, other) > 0,
                      "row %zu, %s: %s", row, wg_table_text(rows, row, "status"),
                      wg_table_text(rows, row, "note"));
    }
}

START_TEST(copies_launches_and_pipelines_are_right) {
    const wg_table *rows = measure("test,bytes,direction,memory,streams,work_us,target\n"
                                   "copy,4104,both,pinned,1,0,0\n"
                                   "copy,8,d2h,pageable,1,0,0\n"
                                   "pipeline,4352,h2d,pinned,3,0,0\n"
                                   "peer,4104,h2d,pinned,1,0,0\n"
                                   "launch,0,h2d,pinned,1,2,0\n"
                                   "concurrent,0,h2d,pinned,5,2,0\n"
                                   "peer,8,h2d,pinned,1,0,63\n",
                                   "--out run");
    ck_assert_uint_eq(wg_table_rows(rows), 11);
    expect_figures(rows, 0, 5, "gbps", "speedup");
    expect_figures(rows, 5, 6, "gbps", "samples");
    expect_figures(rows, 6, 9, "host_us", "gap_us");
    expect_figures(rows, 9, 10, "speedup", "samples");
    wg_expect_within(wg_table_text(rows, 10, "note"), "needs 64 cards");
    ck_assert_uint_eq(wg_table_rows(wg_expect_table(wg_read_file("run/transfer-timeline.csv"))),
                      48);
}
END_TEST

START_TEST(every_protocol_is_right) {
    const wg_table *rows = measure("test,bytes\nprotocol,0\nprotocol,4112\n",
                                   "--variant graph-cold,graph-hot,events,flushed,host-clock");
    expect_figures(rows, 0, 10, "speedup", "samples");
}
END_TEST

START_TEST(loaders_and_replicas_give_each_batch_its_own_result) {
    use_a_small_network();
    const wg_table *rows = measure("test,workers,gpus\nloader,3,1\nparallel,2,1\n", "");
    expect_figures(rows, 0, 2, "items_per_s", "speedup");
    const double idle_pct = wg_table_number(rows, 0, "idle_pct");
    ck_assert(idle_pct >= 0 && idle_pct < 100);
    wg_expect_within(wg_table_text(rows, 1, "note"), "share one card");
}
END_TEST

START_TEST(a_second_card_is_used_or_its_rows_are_skipped) {
    setenv("WG_EMULATOR_CARDS", "2", 1);
    use_a_small_network();
    const wg_table *rows =
        measure("test,bytes,source,target,workers,gpus\n"
                "peer,4104,0,0,1,1\npeer,4104,0,1,1,1\npeer,4104,1,0,1,1\nparallel,0,0,0,3,2\n",
                "");
    const bool has_one = strstr(wg_table_text(rows, 1, "note"), "needs 2 cards, and CUDA sees 1");
    expect_figures(rows, 0, has_one ? 1 : 4, "samples", "time_us");
    ck_assert_str_eq(wg_table_text(rows, 3, "status"), has_one ? "skipped" : "ok");
}
END_TEST

TCase *wg_card_tests(void) {
    TCase *tests = wg_scratch_tests("card");
    tcase_set_tags(tests, "sanitize");
    tcase_add_test(tests, a_second_card_is_used_or_its_rows_are_skipped);
    tcase_add_test(tests, copies_launches_and_pipelines_are_right);
    tcase_add_test(tests, every_protocol_is_right);
    tcase_add_test(tests, loaders_and_replicas_give_each_batch_its_own_result);
    return tests;
}
