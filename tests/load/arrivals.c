/* Files of arrivals, as people save them. */
#include "bench/load/arrivals.h"
#include "tests/load/suite.h"

#include <stdlib.h>

static bool read_text(const char *content, wg_recording *recording, wg_notes *notes,
                      wg_reason *why) {
    wg_text text;
    ck_assert(wg_text_copy("f", content, strlen(content), &text, why));
    const bool is_read = wg_read_recording(&text, recording, notes, why);
    free(text.bytes);
    return is_read;
}

/* Each with its note. */
static const char *const SAVED[][2] = {
    {"time_us, Items\n1000, 1\n2234.5, 4\n", ""},
    {"Monday\n\nITEMS;Time (us)\n;1.000\n4,0;2.234,5\n", "text above the header"},
    {"time_ms\tbatch_size\n0\t1\n1,2345\t4\n", ""},
    {"| time_us | items |\n|--|--|\n| 0 | 1 |\n| 1,234.5 | 4 |\n", ""},
    {"time_us,items,PromptTokens,route\n0,1,90,a\n1234.5,4,125,b\n", "'PromptTokens', 'route'"}};

START_TEST(saved_forms_give_the_same_arrivals) {
    wg_recording recording;
    wg_notes notes = {0};
    wg_reason why;
    ck_assert_msg(read_text(SAVED[_i][0], &recording, &notes, &why), "%s", why.text);
    ck_assert_uint_eq(recording.count, 2);
    ck_assert_double_eq_tol(recording.arrivals[1].due_us, 1234.5, 1e-6);
    ck_assert_int_eq(recording.arrivals[0].items, 1);
    ck_assert_int_eq(recording.arrivals[1].items, 4);
    wg_expect_within(notes.items[0].text, SAVED[_i][1]);
    free(recording.arrivals);
}

static const char *const REFUSED[][2] = {
    {"time_us,PromptTokens\n0,90\n5,125\n", "'PromptTokens', which may change the work"},
    {"time_s,count\n0,1\n1,250\n", "f:3: column 2 (count): '250' cannot be measured"},
    {"time_us,item\n0,2\n5,2\n", "did you mean 'items'?"},
    {"time_us;items\n0;1\n2.000;1\n", "f:3: column 1 (time_us): '2.000' is ambiguous"},
    {"arrival_ms,time_us\n0,5\n1,6\n", "more than one column"},
    {"time_us\n#DIV/0!\n1\n2\n", "f:2: column 1 (time_us): '#DIV/0!' is not a number"},
    {"timestamp,items\n0,5\n1,6\n", "no column is named time_us"},
    {"{\"timestamp\": 0, \"blocks\": [0]}\n{\"timestamp\": 5, \"blocks\": [0, 1]}\n", "JSON"}};

START_TEST(ambiguous_arrivals_are_refused) {
    wg_recording recording;
    wg_reason why;
    ck_assert(!read_text(REFUSED[_i][0], &recording, &(wg_notes){0}, &why));
    wg_expect_within(why.text, REFUSED[_i][1]);
}

TCase *wg_arrival_tests(void) {
    TCase *tests = tcase_create("arrivals");
    tcase_add_loop_test(tests, saved_forms_give_the_same_arrivals, 0, WG_COUNT(SAVED));
    tcase_add_loop_test(tests, ambiguous_arrivals_are_refused, 0, WG_COUNT(REFUSED));
    return tests;
}
