#include "harness/base/words.h"
#include "harness/plan/cases.h"
#include "kernels/attention/attention.h"
#include "kernels/conv/conv.h"
#include "kernels/gemm/gemm.h"
#include "kernels/memory/memory.h"
#include "tests/compare/suite.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define HEAD "family,variant,status,time_us,time_lo_us,time_hi_us"
#define ROW "gemm,auto,ok,100,100,100"

static const wg_compare_rules rules = {.threshold_pct = 3, .spread_pct = (double)NAN};

static size_t matches(const char *before, const char *after) {
    return wg_judge_texts(before, after, rules)->matched;
}

static const char *axes_of(const char *text) {
    static wg_record row;
    free(row.axes);
    row = (wg_record){.table = wg_expect_table(text)};
    wg_reason why;
    ck_assert_msg(wg_read_record(wg_schemas, "", &row, &why), "%s", why.text);
    return row.axes;
}

static void expect_defaults(const wg_family *family, const char *columns, const char *cells,
                            const char *flags) {
    char text[WG_TEXT_SIZE];
    snprintf(text, sizeof text, "status,family%s\nok,%s%s\n", columns, family->name, cells);
    wg_reason why;
    wg_case point;
    char theirs[WG_CASE_NAME_SIZE];
    ck_assert_msg(wg_parse_case(family, flags, &point, &why), "%s", why.text);
    ck_assert_str_eq(axes_of(text), wg_format_case(family, &point, 0, theirs));
}

START_TEST(axes_and_defaults_are_those_of_the_families) {
    expect_defaults(&wg_memory_family, "", "", "");
    expect_defaults(&wg_gemm_family, "", "", "");
    expect_defaults(&wg_conv_family, "", "", "");
    expect_defaults(&wg_attention_family, "", "", "");
    expect_defaults(&wg_conv_family, ",r,h", ",5,28", "--h 28 --r 5");
    expect_defaults(&wg_attention_family, ",heads,seq", ",4,77", "--heads 4 --seq 77");
}
END_TEST

/* These two families live in their executables. */
START_TEST(so_are_those_of_model_transfer_and_load) {
    static const char *const CASES[][4] = {{"model", "--batch 1", "batch", "1"},
                                           {"transfer", "--test launch", "test", "launch"},
                                           {"load", "--batch 4", "batch", "4"}};
    const char *const *given = CASES[_i];
    char text[WG_TEXT_SIZE], theirs[WG_AXES_TEXT_SIZE] = "";
    snprintf(text, sizeof text, "%s --list --format csv", given[1]);
    const wg_table *listed = wg_expect_table(wg_run_built(given[0], text).out);
    for (size_t i = wg_table_find(listed, "name") + 1; i < wg_table_columns(listed); i++) {
        wg_append(theirs, sizeof theirs, "%s%s=%s", *theirs ? " " : "", wg_table_heading(listed, i),
                  wg_table_cell(listed, 0, i));
    }
    snprintf(text, sizeof text, "status,family,%s\nok,%s,%s\n", given[2], given[0], given[3]);
    ck_assert_str_eq(axes_of(text), theirs);
}
END_TEST

START_TEST(names_order_and_spelling_are_no_part_of_the_key) {
    ck_assert_uint_eq(matches("name,m,n,cache," HEAD "\nfirst,4096,1024,cold," ROW "\n",
                              HEAD ",m,colour,name\n" ROW ",4096.0,red,second\n"),
                      1);
}
END_TEST

START_TEST(every_part_of_the_key_tells_rows_apart) {
    static const char *const others[] = {HEAD ",m\n" ROW ",5\n",
                                         HEAD ",dtype\n" ROW ",fp16\n",
                                         HEAD ",cache\n" ROW ",hot\n",
                                         HEAD ",mode\n" ROW ",sustained\n",
                                         HEAD ",data\n" ROW ",zeros\n",
                                         HEAD "\ngemm,mma,ok,100,100,100\n",
                                         HEAD "\nconv,auto,ok,100,100,100\n"};
    for (size_t i = 0; i < WG_COUNT(others); i++) {
        const wg_comparison *found = wg_judge_texts(HEAD "\n" ROW "\n", others[i], rules);
        ck_assert_msg(found->matched == 0 && !wg_comparison_passes(found), "%s", others[i]);
    }
    ck_assert(!wg_comparison_passes(wg_judge_texts(HEAD "\n", HEAD "\n" ROW "\n", rules)));
}
END_TEST

START_TEST(other_families_have_their_axes_between_name_and_variant) {
    ck_assert_uint_eq(matches("family,name,x,y,variant,status,time_us\n"
                              "toy,a,1,2,v,ok,1\ntoy,a,1,3,v,ok,1\n",
                              "family,name,y,x,variant,status,time_us\n"
                              "toy,b,2,1,v,ok,1\ntoy,b,1,3,v,ok,1\n"),
                      1);
}
END_TEST

START_TEST(each_verdict_has_its_case) {
    static const struct {
        const char *before, *after;
        wg_pair_verdict verdict;
        bool passes;
    } cases[] = {{"ok,100,99.9,100.1", "ok,101,100.9,101.1", WG_PAIR_SAME, true},
                 {"ok,100,99.9,100.1", "ok,105,104.9,105.1", WG_PAIR_SLOWER, false},
                 {"ok,100,99.9,100.1", "ok,95,94.9,95.1", WG_PAIR_FASTER, true},
                 {"ok,100,99.9,100.1", "ok,103.2,103.1,103.3", WG_PAIR_INCONCLUSIVE, true},
                 {"ok,100,99.9,104", "ok,105,104.9,105.1", WG_PAIR_INCONCLUSIVE, true},
                 {"ok,100,99.9,100.1", "ok,105,101,105.1", WG_PAIR_INCONCLUSIVE, true},
                 {"ok,100,90,100.1", "ok,105,104.9,120", WG_PAIR_SLOWER, false},
                 {"ok,100,,", "ok,106,105,107", WG_PAIR_INCONCLUSIVE, true},
                 {"ok,100,,", "ok,112,,", WG_PAIR_SLOWER, false},
                 {"ok,100,50,200", "ok,140,70,280", WG_PAIR_SLOWER, false},
                 {"ok,100,50,200", "ok,102,70,280", WG_PAIR_SAME, true},
                 {"wrong,,,", "wrong,,,", WG_PAIR_BROKEN, false},
                 {"skipped,,,", "failed,,,", WG_PAIR_BROKEN, false},
                 {"failed,,,", "skipped,,,", WG_PAIR_UNTIMED, true},
                 {"ok,100,99,101", "wrong,,,", WG_PAIR_BROKEN, false},
                 {"ok,100,99,101", "skipped,,,", WG_PAIR_BROKEN, false},
                 {"ok,100,99,101", "failed,,,", WG_PAIR_BROKEN, false},
                 {"wrong,,,", "ok,100,99,101", WG_PAIR_FIXED, true},
                 {"skipped,,,", "skipped,,,", WG_PAIR_UNTIMED, true}};
    for (size_t i = 0; i < WG_COUNT(cases); i++) {
        char before[WG_TEXT_SIZE];
        char after[WG_TEXT_SIZE];
        snprintf(before, sizeof before, HEAD "\ngemm,auto,%s\n", cases[i].before);
        snprintf(after, sizeof after, HEAD "\ngemm,auto,%s\n", cases[i].after);
        const wg_comparison *found = wg_judge_texts(before, after, rules);
        ck_assert_msg(found->tally[cases[i].verdict] == 1 &&
                          wg_comparison_passes(found) == cases[i].passes,
                      "%s to %s is %s", cases[i].before, cases[i].after,
                      wg_pair_verdict_names[found->pairs[0].verdict]);
    }
}
END_TEST

START_TEST(a_lost_row_fails_and_an_added_one_does_not) {
    const char *one = "m," HEAD "\n1," ROW "\n";
    const char *more = "m," HEAD "\n2," ROW "\n1," ROW "\n3,gemm,auto,skipped,,,\n";
    const wg_comparison *found = wg_judge_texts(more, one, rules);
    ck_assert(found->tally[WG_PAIR_MISSING] == 1 && !wg_comparison_passes(found));
    found = wg_judge_texts(one, more, rules);
    ck_assert(found->tally[WG_PAIR_ADDED] == 2 && wg_comparison_passes(found));
}
END_TEST

START_TEST(no_repeat_of_a_key_outvotes_a_slow_one) {
#define SLOW "gemm,auto,ok,130,129,131\n"
    const char *once = HEAD "\n" ROW "\n", *mixed = HEAD "\n" ROW "\n" SLOW ROW "\n";
    const wg_comparison *found = wg_judge_texts(once, mixed, rules);
    ck_assert(found->count == 1 && found->pairs->verdict == WG_PAIR_SLOWER);
    ck_assert(found->pairs->after->time_us == 130);
    ck_assert(!wg_comparison_passes(wg_judge_texts(mixed, HEAD "\n" SLOW, rules)));
    ck_assert(wg_comparison_passes(wg_judge_texts(mixed, mixed, rules)));
    ck_assert(wg_comparison_passes(wg_judge_texts(mixed, once, rules)));
    found = wg_judge_texts(HEAD "\ngemm,auto,skipped,,,\n" ROW "\n", HEAD "\n" SLOW, rules);
    ck_assert_uint_eq(found->tally[WG_PAIR_SLOWER], 1);
    found = wg_judge_texts(once, HEAD "\n" ROW "\ngemm,auto,wrong,,,\n" ROW "\n", rules);
    ck_assert_uint_eq(found->tally[WG_PAIR_BROKEN], 1);
}
END_TEST

START_TEST(a_network_is_known_by_its_layers) {
    static const struct {
        const char *before, *after;
        size_t matched;
    } CASES[] = {{"a.csv,01", "/elsewhere/b.csv,01", 1},
                 {"a.csv,01", "a.csv,02", 0},
                 {"a.csv,", "a.csv,01", 1},
                 {"./a.csv,01", "a.csv,", 1},
                 {"n//./a.csv,", "./n/a.csv,", 1},
                 {"../a.csv,", "a.csv,", 0},
                 {"a.csv,", "b.csv,01", 0},
                 {"a.csv,1e5", "a.csv,100000", 0}};
    for (size_t i = 0; i < 2 * WG_COUNT(CASES); i++) {
        char texts[2][WG_TEXT_SIZE];
        for (size_t side = 0; side < 2; side++) {
            snprintf(
                texts[side], sizeof texts[side], "model,digest," HEAD "\n%s,%s,auto,ok,9,9,9\n",
                side == 0 ? CASES[i / 2].before : CASES[i / 2].after, i % 2 ? "load" : "model");
        }
        ck_assert_msg(matches(texts[0], texts[1]) == CASES[i / 2].matched, "%s%s", texts[0],
                      texts[1]);
    }
}
END_TEST

START_TEST(so_is_a_file_of_arrivals) {
#define LOAD(arrivals)                                                                             \
    "digest,arrivals,arrivals_digest," HEAD "\n01," arrivals ",load,auto,ok,9,9,9\n"
    ck_assert_uint_eq(matches(LOAD("a.csv,07"), LOAD("/b.csv,07")), 1);
    ck_assert_uint_eq(matches(LOAD("a.csv,07"), LOAD("a.csv,08")), 0);
    ck_assert_uint_eq(matches("arrivals," HEAD "\n./a.csv,load,auto,ok,9,9,9\n", LOAD("a.csv,07")),
                      1);
}
END_TEST

START_TEST(another_runs_finalists_are_not_missing) {
    ck_assert(wg_comparison_passes(wg_judge_texts(
        "sweep,batch," HEAD "\n,1,model,auto,ok,9,9,9\nconfirm,8,model,auto,ok,9,9,9\n",
        "sweep,batch," HEAD "\n,1,model,auto,ok,9,9,9\nconfirm,16,model,auto,ok,9,9,9\n", rules)));
}
END_TEST

START_TEST(a_stated_spread_widens_the_interval) {
    const char *before = HEAD ",spread_pct\n" ROW ",3\n";
    const char *after = HEAD ",spread_pct\ngemm,auto,ok,110,110,110,4\n";
    const wg_pair *pair = wg_judge_texts(before, after, rules)->pairs;
    ck_assert_int_eq(pair->verdict, WG_PAIR_INCONCLUSIVE);
    /* 3% and 4% add in squares to 5%. */
    ck_assert_double_eq_tol(pair->low_pct, 110 * exp(-1.96 * 0.05) - 100, 1e-9);
}
END_TEST

TCase *wg_compare_matching_tests(void) {
    TCase *tests = wg_scratch_tests("matching");
    tcase_add_test(tests, axes_and_defaults_are_those_of_the_families);
    tcase_add_loop_test(tests, so_are_those_of_model_transfer_and_load, 0, 3);
    tcase_add_test(tests, names_order_and_spelling_are_no_part_of_the_key);
    tcase_add_test(tests, every_part_of_the_key_tells_rows_apart);
    tcase_add_test(tests, other_families_have_their_axes_between_name_and_variant);
    tcase_add_test(tests, each_verdict_has_its_case);
    tcase_add_test(tests, a_lost_row_fails_and_an_added_one_does_not);
    tcase_add_test(tests, no_repeat_of_a_key_outvotes_a_slow_one);
    tcase_add_test(tests, a_stated_spread_widens_the_interval);
    tcase_add_test(tests, a_network_is_known_by_its_layers);
    tcase_add_test(tests, so_is_a_file_of_arrivals);
    tcase_add_test(tests, another_runs_finalists_are_not_missing);
    return tests;
}
