#include "harness/base/hash.h"
#include "tests/doctor/suite.h"

START_TEST(expectations_are_parsed) {
    wg_expectations expect;
    wg_reason why;
    ck_assert(wg_parse_expectations("count=8, model=A100 SXM4,memory=80GB,link=Gen4x16,nvlink=12",
                                    &expect, &why));
    ck_assert_str_eq(expect.model, "A100 SXM4");
    ck_assert(expect.count == 8 && expect.memory_gib == 80 && expect.nvlinks == 12);
    ck_assert(expect.generation == 4 && expect.width == 16);
    ck_assert(wg_parse_expectations("link=x8,memory=24", &expect, &why));
    ck_assert(expect.count == 0 && expect.generation == 0 && expect.width == 8 &&
              expect.memory_gib == 24);
}
END_TEST

START_TEST(bad_expectations_are_refused_with_their_cause) {
    static const char *const cases[][2] = {{"cuont=8", "is not one of count"},
                                           {"count", "needs a value"},
                                           {"count=", "needs a value"},
                                           {"count=1,count=2", "twice"},
                                           {"count=0", "1"},
                                           {"count=1,", "is not one of"},
                                           {"memory=80T", "gigabytes"},
                                           {"memory=G", "gigabytes"},
                                           {"link=5", "5x16"},
                                           {"link=5x", "5x16"},
                                           {"link=5x16x2", "5x16"}};
    for (size_t i = 0; i < WG_COUNT(cases); i++) {
        wg_expectations expect;
        wg_reason why;
        ck_assert_msg(!wg_parse_expectations(cases[i][0], &expect, &why), "took '%s'", cases[i][0]);
        wg_expect_within(why.text, cases[i][1]);
    }
}
END_TEST

START_TEST(durations_take_a_unit) {
    static const char *const bad[] = {"", "s", "0", "-1m", "5d", "1mm", "169h", "inf", "1 h x"};
    double seconds = 0;
    wg_reason why;
    ck_assert(wg_parse_duration("90", &seconds, &why) && seconds == 90);
    ck_assert(wg_parse_duration("0.5s", &seconds, &why) && seconds == 0.5);
    ck_assert(wg_parse_duration("1.5m", &seconds, &why) && seconds == 90);
    ck_assert(wg_parse_duration("2h", &seconds, &why) && seconds == 7200);
    for (size_t i = 0; i < WG_COUNT(bad); i++) {
        ck_assert_msg(!wg_parse_duration(bad[i], &seconds, &why), "took '%s'", bad[i]);
    }
}
END_TEST

START_TEST(any_expectation_asks_for_something_or_is_refused_with_a_reason) {
    static const char *const pieces[] = {
        "count=", "link=", "memory=", "model=", "nvlink=",
        ",",      "=",     "x",       "gen",    "G",
        "4",      "16",    " ",       "-",      "99999999999999999999"};
    uint64_t random = 1;
    int accepted = 0;
    for (int trial = 0; trial < 3000; trial++) {
        char text[WG_TEXT_SIZE] = "";
        for (int64_t left = wg_random_below(&random, 6); left >= 0; left--) {
            wg_append(text, sizeof text, "%s", pieces[wg_random_below(&random, WG_COUNT(pieces))]);
        }
        wg_expectations expect;
        wg_reason why = {""};
        const bool is_read = wg_parse_expectations(text, &expect, &why);
        const bool asks = expect.count > 0 || expect.model[0] || expect.memory_gib > 0 ||
                          expect.width > 0 || expect.nvlinks > 0;
        ck_assert_msg(is_read ? asks : why.text[0] != '\0', "'%s'", text);
        accepted += is_read;
    }
    ck_assert_int_gt(accepted, 50);
}
END_TEST

TCase *wg_option_tests(void) {
    TCase *tests = tcase_create("request");
    tcase_add_test(tests, expectations_are_parsed);
    tcase_add_test(tests, bad_expectations_are_refused_with_their_cause);
    tcase_add_test(tests, durations_take_a_unit);
    tcase_add_test(tests, any_expectation_asks_for_something_or_is_refused_with_a_reason);
    return tests;
}
