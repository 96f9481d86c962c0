#include "harness/plan/values.h"
#include "tests/cli/suite.h"
#include "tests/support/invoke.h"
#include "tests/support/toy.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* The values joined by spaces, or the reason for refusing them. */
static const char *parsed(size_t axis, const char *text) {
    static wg_reason answer;
    const wg_axis *which = &wg_toy_family.axes[axis];
    wg_values values = {0};
    answer.text[0] = '\0';
    bool is_fine = wg_parse_values(which, text, &values, &answer);
    for (size_t i = 0; is_fine && i < values.count; i++) {
        char digits[WG_NUMBER_SIZE];
        wg_append(answer.text, sizeof answer.text, "%s%s", i > 0 ? " " : "",
                  wg_value_text(which, values.items[i], digits));
    }
    free(values.items);
    return answer.text;
}

START_TEST(reads_lists_ranges_and_suffixes) {
    ck_assert_str_eq(parsed(WG_TOY_N, "4096"), "4096");
    ck_assert_str_eq(parsed(WG_TOY_N, "1, 4,16"), "1 4 16");
    ck_assert_str_eq(parsed(WG_TOY_N, "24:27,010"), "24 25 26 27 10");
    ck_assert_str_eq(parsed(WG_TOY_N, "64:170:32"), "64 96 128 160");
    ck_assert_str_eq(parsed(WG_TOY_N, "1K:1G:x1K,2T"), "1024 1048576 1073741824 2199023255552");
    ck_assert_str_eq(parsed(WG_TOY_BYTES, "-1K,-1:1"), "-1024 -1 0 1");
    ck_assert_str_eq(parsed(WG_TOY_KIND, "fancy,plain"), "fancy plain");
    ck_assert_str_eq(parsed(WG_TOY_WORD, "2:8:x2"), "2 4 8");
}
END_TEST

START_TEST(ranges_stop_short_of_overflow) {
    ck_assert_str_eq(parsed(WG_TOY_N, "9223372036854775806:9223372036854775807"),
                     "9223372036854775806 9223372036854775807");
    ck_assert_str_eq(parsed(WG_TOY_N, "1:9223372036854775807:x1T"), "1 1099511627776");
}
END_TEST

START_TEST(says_what_is_wrong_with_a_value) {
    static const char *const faults[][2] = {
        {"12x", "'12x' is not a whole number"},
        {"1.5", "'1.5' is not a whole number"},
        {"1,,2", "'' is not a whole number"},
        {"K", "'K' is not a whole number"},
        {"4:", "'' is not a whole number"},
        {"0", "0 is below the least value, 1"},
        {"9223372036854775808", "does not fit in 64 bits"},
        {"8388608T", "does not fit in 64 bits"},
        {"5:4", "ends before it starts"},
        {"1:4:0", "the step '0'"},
        {"1:4:x1", "the step 'x1'"},
        {"1:4:2:2", "the step '2:2'"},
        {"0:4:x2", "must start above 0"},
        {"1:1T", "limit of 1000000 cases"},
    };
    for (size_t i = 0; i < WG_COUNT(faults); i++) {
        wg_expect_within(parsed(WG_TOY_N, faults[i][0]), faults[i][1]);
    }
    ck_assert_str_eq(parsed(WG_TOY_PAD_H, "999:1K"), "1001 is above the greatest value, 1000");
    ck_assert_str_eq(parsed(WG_TOY_KIND, "fan"), "'fan' is not one of plain, fancy");
}
END_TEST

START_TEST(a_range_is_every_step_from_its_start_to_its_end) {
    unsigned seed = 4;
    for (int trial = 0; trial < 500; trial++) {
        int64_t first = 1 + rand_r(&seed) % 1000;
        int64_t last = first + rand_r(&seed) % 1000;
        int64_t step = 2 + rand_r(&seed) % 40;
        int64_t factor = trial % 2 ? step : 1;
        int64_t addend = trial % 2 ? 0 : step;
        char text[WG_NAME_SIZE];
        snprintf(text, sizeof text, "%" PRId64 ":%" PRId64 ":%s%" PRId64, first, last,
                 trial % 2 ? "x" : "", step);
        wg_values values = {0};
        wg_reason why;
        ck_assert(wg_parse_values(&wg_toy_family.axes[WG_TOY_N], text, &values, &why));
        int64_t expected = first;
        for (size_t i = 0; i < values.count; i++, expected = expected * factor + addend) {
            ck_assert_msg(values.items[i] == expected && expected <= last, "%s", text);
        }
        ck_assert_int_gt(expected, last);
        free(values.items);
    }
}
END_TEST

START_TEST(any_text_gives_values_in_bounds_or_a_reason) {
    static const char alphabet[] = "0112399,::xKT- ";
    const wg_axis *axis = &wg_toy_family.axes[WG_TOY_PAD_H];
    unsigned seed = 5;
    size_t accepted = 0;
    for (int trial = 0; trial < 20000; trial++) {
        char text[12] = "";
        for (size_t i = 0; i + 1 < sizeof text; i++) {
            text[i] = alphabet[(size_t)rand_r(&seed) % sizeof alphabet];
        }
        wg_values values = {0};
        wg_reason why = {""};
        bool is_fine = wg_parse_values(axis, text, &values, &why);
        bool holds = is_fine ? values.count > 0 : why.text[0] != '\0';
        for (size_t i = 0; is_fine && i < values.count; i++) {
            holds &= values.items[i] >= axis->min && values.items[i] <= axis->max;
        }
        ck_assert_msg(holds, "'%s'", text);
        accepted += is_fine;
        free(values.items);
    }
    ck_assert_uint_gt(accepted, 500);
}
END_TEST

TCase *wg_value_tests(void) {
    TCase *tests = tcase_create("values");
    tcase_add_test(tests, reads_lists_ranges_and_suffixes);
    tcase_add_test(tests, ranges_stop_short_of_overflow);
    tcase_add_test(tests, says_what_is_wrong_with_a_value);
    tcase_add_test(tests, a_range_is_every_step_from_its_start_to_its_end);
    tcase_add_test(tests, any_text_gives_values_in_bounds_or_a_reason);
    return tests;
}
