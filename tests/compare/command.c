#include "tests/compare/suite.h"

#include <stdio.h>
#include <sys/stat.h>

#define HEAD "family,name,m,variant,status,time_us,time_lo_us,time_hi_us,mode,note\n"
#define FAST HEAD "gemm,layer,1,auto,ok,100,99.9,100.1,burst,\n"
#define SLOW HEAD "gemm,layer,1,auto,ok,110,109.9,110.1,burst,\n"
#define CARD "key,value\ndevice,Card A\n"

#define expect_absent(text, part) ck_assert_msg(!strstr(text, part), "'%s' is in %s", part, text)

static void put_runs(const char *old_rows, const char *new_rows, const char *new_environment) {
    mkdir("old", ACCESSPERMS);
    mkdir("new", ACCESSPERMS);
    wg_write_file("old/gemm.csv", old_rows);
    wg_write_file("new/gemm.csv", new_rows);
    wg_write_file("old/environment.csv", CARD "driver,1\ndate,then\nlost,yes\n");
    wg_write_file("new/environment.csv", new_environment);
}

static void expect_refusal(const char *flags, const char *cause) {
    wg_process_result ending = wg_run_built("compare", flags);
    ck_assert_int_eq(ending.status, WG_EXIT_USAGE);
    wg_expect_within(ending.err, cause);
    ck_assert_str_eq(ending.out, "");
}

START_TEST(the_threshold_decides_the_exit_code) {
    put_runs(FAST, SLOW, CARD);
    const char *out = wg_expect_compare("old new", 1);
    wg_expect_within(out, "slower   gemm    layer  auto     100.00  110.00  +10.0% (");
    wg_expect_within(out, "FAIL: 1 regression at a threshold of 3% (1 matched; 1 slower)");
    out = wg_expect_compare("old/gemm.csv new --threshold=12%", 0);
    expect_absent(out, "layer");
    out = wg_expect_compare("--threshold 12 --all old new/gemm.csv", 0);
    wg_expect_within(out, "layer");
    out = wg_expect_compare("old new --spread 5", 0);
    wg_expect_within(out, "1 inconclusive");
}
END_TEST

START_TEST(repeats_give_each_row_its_own_spread) {
#define COPY(time) "transfer,copy,,events,ok," #time "," #time "," #time ",burst,\n"
    put_runs(FAST COPY(50), SLOW COPY(55), CARD);
    wg_expect_within(wg_expect_compare("old new", 1), "slower        gemm");
    mkdir("repeats", ACCESSPERMS);
    wg_write_file("repeats/1.csv", FAST COPY(50));
    wg_write_file("repeats/2.csv", SLOW COPY(50.01));
    expect_refusal("old new --noise repeats", "it takes 3 runs");
    wg_write_file("repeats/3.csv", FAST COPY(50.02));
    const char *out = wg_expect_compare("old new --noise repeats", 1);
    wg_expect_within(out, "slower        transfer");
    wg_expect_within(out, "inconclusive  gemm");

    wg_write_file("other.csv", HEAD "gemm,layer,2,auto,ok,100,99.9,100.1,burst,\n");
    expect_refusal("other.csv other.csv --noise repeats", "no row of OLD or NEW");
    expect_refusal("--fleet repeats --noise repeats", "only for OLD and NEW");
    mkdir("repeats/4", ACCESSPERMS);
    wg_write_file("repeats/4/environment.csv", "key,value\ndevice,Card B\n");
    expect_refusal("old new --noise repeats", "'Card B' in --noise");
}
END_TEST

START_TEST(changes_of_environment_are_listed) {
    put_runs(FAST, FAST, CARD "driver,2\ndate,now\ngained,yes\n");
    const char *out = wg_expect_compare("old new --format markdown", 0);
    wg_expect_within(out,
                     "|---|\n| driver | 1 | 2 |\n| lost | yes | - |\n| gained | - | yes |\n\n");
    out = wg_expect_compare("old new --format json", 0);
    wg_expect_within(out, "{\"key\": \"lost\", \"old\": \"yes\", \"new\": null}");
}
END_TEST

START_TEST(other_cards_are_refused_unless_asked_for) {
    put_runs(FAST, FAST, "key,value\ndevice,Card B\n");
    expect_refusal("old new", "'Card A' in OLD and 'Card B' in NEW; --across-cards");
    expect_refusal("old/gemm.csv new/gemm.csv", "--across-cards");
    wg_expect_compare("old new --across-cards", 0);
    wg_write_file("new/saved.csv", FAST);
    const char *out = wg_expect_compare("old new/saved.csv", 0);
    wg_expect_within(out, "The devices were not compared");
}
END_TEST

START_TEST(other_modes_are_refused_unless_asked_for) {
    put_runs(FAST, HEAD "gemm,layer,1,auto,ok,110,109,111,sustained,\n", CARD);
    expect_refusal("old new", "--across-modes");
    const char *out = wg_expect_compare("old new --across-modes", 1);
    wg_expect_within(out, "1 matched; 1 slower");
}
END_TEST

START_TEST(no_match_fails_in_every_form) {
    put_runs(HEAD, FAST, CARD);
    const char *out = wg_expect_compare("old new", 1);
    wg_expect_within(out, "FAIL: no rows match");
    out = wg_expect_compare("old new --format json", 1);
    wg_expect_within(out, "\"result\": \"fail\"");
    out = wg_expect_compare("old new --format junit", 1);
    wg_expect_within(out, "tests=\"2\" failures=\"1\" errors=\"0\" skipped=\"1\"");
    wg_expect_within(out, "<failure message=\"no rows match\"/>");
}
END_TEST

START_TEST(a_run_that_was_cut_off_still_opens) {
    put_runs(FAST "gemm,next,2,auto,ok,5,5,5,burst,\n", FAST "gemm,next,2,au", CARD);
    wg_write_file("new/conv.csv", "");
    wg_write_file("new/checks.csv", "check,status\nfan,pass\n");
    const char *out = wg_expect_compare("old new", 1);
    wg_expect_within(out, "1 missing, 1 same");
}
END_TEST

START_TEST(text_stays_text) {
    put_runs(FAST,
             HEAD "gemm,\"<b>|[a](b)&\"\"\n\x1b\xff\xc2\x9b\xc3\xa9%s\",1,auto,wrong,,,,,`x`\n",
             CARD "driver,<i>\n");
    const char *out = wg_expect_compare("old new", 1);
    wg_expect_within(out, "<b>|[a](b)&\"  ? \xc3\xa9%s");
    out = wg_expect_compare("old new --format markdown", 1);
    wg_expect_within(out, "| \\<b\\>\\|\\[a\\](b)\\&\"  ? \xc3\xa9%s |");
    wg_expect_within(out, "\\`x\\`");
    expect_absent(out, "<i>");
    out = wg_expect_compare("old new --format junit", 1);
    wg_expect_within(out, "<failure message=\"&#60;b&#62;|[a](b)&#38;&#34;  ? \xc3\xa9%s: broken");
    expect_absent(out, "<i>");
    out = wg_expect_compare("old new --format json", 1);
    wg_expect_within(out, "&\\\"\\u000a\\u001b\\ufffd");
}
END_TEST

START_TEST(bad_usage_names_its_cause) {
    put_runs(FAST, FAST, CARD);
    mkdir("empty", ACCESSPERMS);
    expect_refusal("old", "OLD and NEW");
    expect_refusal("old new third", "'third'");
    expect_refusal("old absent", "absent: No such file");
    expect_refusal("old empty", "no results are in the folder empty");
    expect_refusal("old new --treshold 4", "did you mean --threshold");
    expect_refusal("old new --threshold", "--threshold needs a value");
    expect_refusal("old new --threshold -1", "--threshold -1");
    expect_refusal("old new --spread nan", "--spread nan");
    expect_refusal("old new --format yaml", "'yaml' is not one of");
    expect_refusal("old new --all --all", "twice");
    expect_refusal("old new --all=1", "takes no value");
    const char *out = wg_expect_compare("--help", 0);
    wg_expect_within(out, "Usage");
}
END_TEST

START_TEST(bad_rows_name_their_line) {
    static const char *const cases[][2] = {
        {FAST "gemm,a,2,auto,fine,1,1,1,,\n", "gemm.csv:3: status 'fine'"},
        {FAST "gemm,a,2,auto,ok,,,,,\n", "gemm.csv:3: an ok row needs a time_us"},
        {FAST "gemm,a,2,auto,ok,1,x,1,,\n", "gemm.csv:3: time_lo_us is 'x'"},
        {FAST "gemm,a,2,auto,ok,1,2,3,,\n", "gemm.csv:3: time_us is not between"},
        {"family,variant,status\ngemm,auto,ok\n", "gemm.csv:1: no column is named time_us"},
        {"family,variant,status,time_us\ntoy,v,ok,1\n", "gemm.csv:2: the family 'toy'"}};
    for (size_t i = 0; i < WG_COUNT(cases); i++) {
        put_runs(FAST, cases[i][0], CARD);
        expect_refusal("old new", cases[i][1]);
    }
}
END_TEST

static void measure(const char *flags) {
    char line[WG_TEXT_SIZE];
    snprintf(line, sizeof line, "--device cpu --n 32 --k 32 --dtype fp32 --iterations 8 %s", flags);
    wg_process_result ending = wg_run_built("gemm", line);
    ck_assert_msg(ending.status == 0, "%s", ending.err);
}

/* A busy host can change any time, so only what does not depend on the times is asserted. */
START_TEST(real_host_runs_compare) {
    measure("--m 16,32 --out both");
    measure("--m 32 --out one");
    measure("--m 32 --data zeros --out zeros");
    const char *out = wg_expect_compare("both both", 0);
    wg_expect_within(out, "(2 matched");
    out = wg_expect_compare("one both/gemm.csv --threshold 1e9", 0);
    wg_expect_within(out, "(1 matched; 1 added, 1 same)");
    expect_absent(out, "not compared");
    out = wg_expect_compare("both one --threshold 1e9", 1);
    wg_expect_within(out, "(1 matched; 1 missing, 1 same)");
    out = wg_expect_compare("one zeros", 1);
    wg_expect_within(out, "no rows match");
}
END_TEST

TCase *wg_compare_command_tests(void) {
    TCase *tests = wg_scratch_tests("command");
    tcase_set_timeout(tests, 120);
    tcase_add_test(tests, the_threshold_decides_the_exit_code);
    tcase_add_test(tests, repeats_give_each_row_its_own_spread);
    tcase_add_test(tests, changes_of_environment_are_listed);
    tcase_add_test(tests, other_cards_are_refused_unless_asked_for);
    tcase_add_test(tests, other_modes_are_refused_unless_asked_for);
    tcase_add_test(tests, no_match_fails_in_every_form);
    tcase_add_test(tests, a_run_that_was_cut_off_still_opens);
    tcase_add_test(tests, text_stays_text);
    tcase_add_test(tests, bad_usage_names_its_cause);
    tcase_add_test(tests, bad_rows_name_their_line);
    tcase_add_test(tests, real_host_runs_compare);
    return tests;
}
