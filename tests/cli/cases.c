/* Which cases a command line means, as --list shows them. */
#include "harness/plan/cases.h"
#include "tests/cli/suite.h"
#include "tests/support/invoke.h"
#include "tests/support/toy.h"

#define LIST "--list --format=csv "
#define HEADER "name,n,w,pad_h,pad_w,word,kind,bytes\n"

static const char *listed(const char *flags) {
    wg_process_result ending = wg_invoke(&wg_toy_program, flags);
    ck_assert_msg(ending.status == 0, "%s: %s", flags, ending.err);
    return ending.out;
}

START_TEST(one_case_gets_its_defaults) {
    wg_case point;
    wg_reason why;
    ck_assert(wg_parse_case(&wg_toy_family, " --n=5  --kind fancy", &point, &why));
    ck_assert_int_eq(point.value[WG_TOY_N], 5);
    ck_assert_int_eq(point.value[WG_TOY_W], 5);
    ck_assert_int_eq(point.value[WG_TOY_KIND], 1);
    ck_assert(wg_parse_case(&wg_toy_family, "", &point, &why));
    ck_assert_int_eq(point.value[WG_TOY_W], 8);
    ck_assert(!wg_parse_case(&wg_toy_family, "--n 1,2", &point, &why));
    wg_expect_within(why.text, "2 cases");
}
END_TEST

START_TEST(axes_multiply_in_the_order_of_the_family) {
    ck_assert_str_eq(listed(LIST "--kind plain,fancy --n 2,4"),
                     HEADER "n=2 kind=plain,2,2,0,0,1,plain,0\n"
                            "n=2 kind=fancy,2,2,0,0,1,fancy,0\n"
                            "n=4 kind=plain,4,4,0,0,1,plain,0\n"
                            "n=4 kind=fancy,4,4,0,0,1,fancy,0\n");
    ck_assert_str_eq(listed(LIST "--w 5"), HEADER "w=5,8,5,0,0,1,plain,0\n");
}
END_TEST

START_TEST(a_shorthand_moves_its_axes_together_and_yields_to_them) {
    ck_assert_str_eq(listed(LIST "--pad 1,2"), HEADER "pad_h=1 pad_w=1,8,8,1,1,1,plain,0\n"
                                                      "pad_h=2 pad_w=2,8,8,2,2,1,plain,0\n");
    ck_assert_str_eq(listed(LIST "--pad-h 7 --pad 1"),
                     HEADER "pad_h=7 pad_w=1,8,8,7,1,1,plain,0\n");
}
END_TEST

START_TEST(flags_fill_in_what_a_file_leaves_out) {
    wg_write_file("shapes.csv",
                  "\xEF\xBB\xBFpad, n ,name,\r\n1,1K,\"big, slow\",\r\n,,,\r\n2, 4 ,,");
    ck_assert_str_eq(listed(LIST "--shapes shapes.csv --word 2,4 --n 9"),
                     HEADER "\"big, slow\",1024,1024,1,1,2,plain,0\n"
                            "\"big, slow\",1024,1024,1,1,4,plain,0\n"
                            "n=4 pad_h=2 pad_w=2 word=2,4,4,2,2,2,plain,0\n"
                            "n=4 pad_h=2 pad_w=2 word=4,4,4,2,2,4,plain,0\n");
    wg_expect_within(wg_read_file("stderr"), "the shapes file sets n, so its flag is ignored");
}
END_TEST

START_TEST(a_list_reads_back_as_shapes) {
    const char *suite = listed(LIST);
    wg_write_file("stdin", suite);
    ck_assert_uint_eq(wg_table_rows(wg_expect_table(suite)), 4);
    ck_assert_str_eq(listed(LIST "--shapes -"), suite);
}
END_TEST

START_TEST(suites_and_sweeps_pick_cases) {
    ck_assert_str_eq(listed(LIST "--suite quick"),
                     HEADER "n=1,1,1,0,0,1,plain,0\nn=2,2,2,0,0,1,plain,0\n");
    ck_assert_str_eq(listed("--list --sweep layers"),
                     "sweep layers\n"
                     "  name           n   w  pad_h  pad_w  word   kind  bytes\n"
                     "  first layer   64  64      0      0     1  plain      0\n"
                     "  second layer  32  32      0      0     1  plain      0\n");
    ck_assert_uint_eq(wg_table_rows(wg_expect_table(listed(LIST "--device cpu --suite full"))), 5);
    wg_expect_within(listed("--list --format json --n 2"), "{\"name\": \"n=2\", \"n\": 2, ");
}
END_TEST

TCase *wg_case_tests(void) {
    TCase *tests = wg_scratch_tests("cases");
    tcase_add_test(tests, one_case_gets_its_defaults);
    tcase_add_test(tests, axes_multiply_in_the_order_of_the_family);
    tcase_add_test(tests, a_shorthand_moves_its_axes_together_and_yields_to_them);
    tcase_add_test(tests, flags_fill_in_what_a_file_leaves_out);
    tcase_add_test(tests, a_list_reads_back_as_shapes);
    tcase_add_test(tests, suites_and_sweeps_pick_cases);
    return tests;
}
