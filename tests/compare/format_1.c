/* Results of the first release open whole, for ever. The lines of tests/compare/format-1 are as
 * commit 1888a47 recorded them: never regenerate them. */
#include "bench/analysis/records.h"
#include "tests/compare/suite.h"

#include <stdlib.h>
#include <sys/stat.h>

static const char *output_of(const char *program, const char *flags) {
    const wg_process_result ending = wg_run_built(program, flags);
    ck_assert_msg(ending.status == 0, "%s: exit %d: %s", program, ending.status, ending.err);
    return ending.out;
}

START_TEST(the_reader_takes_every_line) {
    wg_link_fixtures();
    wg_results run;
    wg_reason why;
    ck_assert_msg(wg_load_whole_run("format-1", &run, &why), "%s", why.text);
    ck_assert_uint_eq(run.tables.count, 12);
    for (size_t i = 0; i < run.tables.count; i++) {
        size_t lines = 0;
        for (const char *at = wg_read_file(wg_table_source(run.tables.items[i].table)); *at; at++) {
            lines += *at == '\n';
        }
        ck_assert_uint_eq(wg_table_rows(run.tables.items[i].table), lines - 1);
    }
    ck_assert_str_eq(wg_unfinished_notice(&run).text, "");
    wg_free_results(&run);
}
END_TEST

START_TEST(notes_become_columns) {
    static const char *const ROWS[][4] = {
        {"", "", "", ""},
        {"k = 7 is no multiple of 8; includes repacking A and B", "repack", "unaligned", ""},
        {"includes padding to n = 8; includes transforms", "repack+transpose", "", ""},
        {"stored padded to k = 8", "", "", ""},
        {"attention fell back to our kernels: no fp32 (12 layers)", "ours", "", ""},
        {"padded fc from 7 to 8; a fell back to fp16; b fell back to fp16; c ran on our untuned "
         "naive kernel",
         "dtype+naive", "", "fc from 7 to 8"},
        {"ran at 70% of the highest clock", "", "low-clock", ""}};
    FILE *file = fopen("rows.csv", "w");
    fputs("family,note,variant,status\n", file);
    for (size_t i = 0; i < WG_COUNT(ROWS); i++) {
        fprintf(file, "model,%s,auto,ok\n", ROWS[i][0]);
    }
    fclose(file);
    wg_results run;
    wg_reason why;
    ck_assert_msg(wg_load_results("rows.csv", wg_schemas, NULL, &run, &why), "%s", why.text);
    for (size_t i = 0; i < WG_COUNT(ROWS); i++) {
        ck_assert_str_eq(run.rows[i].note, ROWS[i][0]);
        ck_assert_str_eq(wg_record_text(&run.rows[i], "fallbacks"), ROWS[i][1]);
        ck_assert_str_eq(wg_record_text(&run.rows[i], "causes"), ROWS[i][2]);
        ck_assert_str_eq(wg_record_text(&run.rows[i], "padding"), ROWS[i][3]);
    }
    wg_free_results(&run);
}
END_TEST

START_TEST(compare_opens_it) {
    wg_link_fixtures();
    wg_expect_within(output_of("compare", "format-1 format-1"), "(86 matched; 86 same)");
}
END_TEST

START_TEST(the_report_opens_it) {
    wg_link_fixtures();
    setenv("GNUPLOT", "./absent", 1);
    output_of("report", "format-1 --out report");
    const char *page = wg_read_file("report/report.html");
    wg_expect_within(page, "at commit 48ddbe3. 86 rows: 86 ok");
    wg_expect_within(page, "25 pass, 1 warn");
    wg_expect_within(page, "untuned naive kernel");
    wg_expect_within(page, "warpgauge-load --suite standard");
}
END_TEST

START_TEST(plot_opens_it) {
    static const char *const CHARTS[] = {"memory-working-set.", "gemm-batch.",     "/ladder.",
                                         "model-throughput.",   "model-networks.", "transfer-copy.",
                                         "transfer-timeline.",  "doctor-rates.",   "load-tenant.",
                                         "load-tail.",          "load-soak."};
    wg_link_fixtures();
    wg_expect_within(output_of("plot", "--summary format-1"), "86 rows: 86 ok");
    /* The charts themselves are tested elsewhere, so a stand-in for gnuplot saves the time. */
    wg_write_file("gnuplot", "#!/bin/sh\ncat variables.gp >image\n");
    ck_assert_int_eq(chmod("gnuplot", S_IRWXU), 0);
    setenv("GNUPLOT", "./gnuplot", 1);
    const char *drawn = output_of("plot", "format-1 --out charts --scripts plots");
    for (size_t i = 0; i < WG_COUNT(CHARTS); i++) {
        wg_expect_within(drawn, CHARTS[i]);
    }
}
END_TEST

START_TEST(advice_opens_it) {
    wg_link_fixtures();
    const char *advice = output_of("model", "--from format-1 --layers");
    wg_expect_within(advice, "resnet50");
    wg_expect_within(advice, "maxpool");
}
END_TEST

TCase *wg_compare_format_1_tests(void) {
    TCase *tests = wg_scratch_tests("format_1");
    tcase_set_timeout(tests, 120);
    tcase_add_test(tests, the_reader_takes_every_line);
    tcase_add_test(tests, notes_become_columns);
    tcase_add_test(tests, compare_opens_it);
    tcase_add_test(tests, the_report_opens_it);
    tcase_add_test(tests, plot_opens_it);
    tcase_add_test(tests, advice_opens_it);
    return tests;
}
