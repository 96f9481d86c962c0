/* Result files that a spreadsheet has saved. */
#include "harness/base/hash.h"
#include "harness/results/result_file.h"
#include "harness/table/localized_number.h"
#include "harness/table/writer.h"
#include "tests/compare/suite.h"

#include <stdlib.h>

static const char CLEAN[] = "family,name,bytes,variant,status,time_us,gbps,note\n"
                            "memory,\"1,5\",1073741824,auto,ok,1.234,4646.72,\n"
                            "memory,big,1000000000,auto,ok,2708,0.5,\n";

static wg_table *load(const char *text, wg_reason *why) {
    wg_write_file("saved.csv", text);
    return wg_load_result_table("saved.csv", wg_schemas, WG_MAY_BE_TORN, why);
}

START_TEST(saved_forms_give_the_clean_cells) {
    static const char *const FORMS[] = {
        "\xEF\xBB\xBFsep=;\r\nfamily;name;bytes;variant;status;time_us;gbps;note\r\n"
        "memory;1,5;1.073.741.824;auto;ok;1,234;4.646,72;\r\n"
        "memory;big;1E+09;auto;ok;2.708;0,5;\r\n;;;;;;;\r\n",
        "Results of Tuesday\t\t\n\nFamily\tName\tBytes\tVariant\tStatus\tTime us\tGBPS\tNote\t\t\n"
        "memory\t1,5\t1,073,741,824\tauto\tok\t1.234\t4,646.72\t\t\t\n"
        "memory\t big \t1000000000.0\tauto\tok\t2,708\t0.5\t\t\t",
        "# kept for the record\nnote,gbps,time_us,status,variant,bytes,name,family,mine\n"
        ",\"4 646,72\",\"1,234\",ok,auto,\"1,073741824E+09\",\"1,5\",memory,#REF!\n"
        ",\"0,5\",2708,ok,auto,1000000000,big,memory,\n"};
    const wg_table *clean = wg_expect_table(CLEAN);
    for (size_t form = 0; form < WG_COUNT(FORMS); form++) {
        wg_reason why;
        wg_table *table = load(FORMS[form], &why);
        ck_assert_msg(table, "%s", why.text);
        ck_assert_uint_eq(wg_table_rows(table), wg_table_rows(clean));
        for (size_t row = 0; row < wg_table_rows(clean); row++) {
            for (size_t column = 0; column < wg_table_columns(clean); column++) {
                ck_assert_str_eq(wg_table_text(table, row, wg_table_heading(clean, column)),
                                 wg_table_cell(clean, row, column));
            }
        }
        wg_table_free(table);
    }
}
END_TEST

START_TEST(what_was_lost_is_named) {
    static const char *const CASES[][2] = {
        {"family,bytes\nmemory,1\nmemory,1.07E+09\n",
         "saved.csv:3: bytes is '1.07E+09' in column 2, which may have been rounded"},
        {"family,m\ngemm,4.5\n", "saved.csv:2: m is '4.5' in column 2, which is not a whole"},
        {"status,time_us\nok,12-Mar\n",
         "saved.csv:2: time_us is '12-Mar' in column 2, which is no"},
        {"status;gbps\nok;#####\n", "saved.csv:2: gbps is '#####' in column 2"},
        {"status;dram_bytes\nok;#####\n", "saved.csv:2: dram_bytes is '#####' in column 2"},
        {"status;time_us\nok;1.234\n", "saved.csv:2: time_us is '1.234' in column 2, where the"},
        {"status;time_us\nok;0,5\nok;0.5\nok;1,234\n", "saved.csv:4: time_us is '1,234'"},
        {"status,Status\nok,ok\n", "saved.csv:1: column 'status' appears twice"},
        {"name,status,time_us\n#1,ok,5\n", "saved.csv:2: column 1: a comment, or a name"}};
    for (size_t i = 0; i < WG_COUNT(CASES); i++) {
        wg_reason why;
        ck_assert_ptr_null(load(CASES[i][0], &why));
        wg_expect_within(why.text, CASES[i][1]);
    }
}
END_TEST

START_TEST(a_version_is_no_number) {
    wg_reason why;
    wg_table *table = load("key;value\npin_gbps;4814,3\ndriver;535.104.105\n", &why);
    ck_assert_msg(table, "%s", why.text);
    ck_assert_str_eq(wg_table_text(table, 0, "value"), "4814.3");
    ck_assert_str_eq(wg_table_text(table, 1, "value"), "535.104.105");
    wg_table_free(table);
}
END_TEST

START_TEST(any_grouped_number_reads_back) {
    for (uint64_t i = 0; i < 2000; i++) {
        const unsigned whole = (unsigned)(wg_hash(1, i) % 999000000 + 1000000);
        const unsigned fraction = (unsigned)(wg_hash(2, i) % 100);
        const char decimal = i % 2 ? '.' : ',';
        const char group = i % 2 ? ',' : '.';
        char saved[WG_LOCALIZED_SIZE], plain[WG_LOCALIZED_SIZE];
        snprintf(saved, sizeof saved, "%u%c%03u%c%03u%c%02u", whole / 1000000, group,
                 whole / 1000 % 1000, group, whole % 1000, decimal, fraction);
        snprintf(plain, sizeof plain, "%u.%02u", whole, fraction);
        const wg_localized figure = wg_read_localized(saved, decimal);
        ck_assert(figure.is_number && strcmp(figure.text, plain) == 0);
        ck_assert(!wg_read_localized(saved, group).is_number);
    }
}
END_TEST

START_TEST(a_formula_is_written_as_text_and_read_back) {
    static const char *const NAMES[][2] = {
        {"=1+1", "'=1+1"},     {"@SUM(A1,B1)", "\"'@SUM(A1,B1)\""},
        {"-x", "'-x"},         {"'+x", "''+x"},
        {" =x", "' =x"},       {"-3", "-3"},
        {"'plain'", "'plain'"}};
    for (size_t i = 0; i < WG_COUNT(NAMES); i++) {
        wg_cells row = {.count = 0};
        wg_put_text(&row, "name", NAMES[i][0]);
        FILE *file = fopen("out.csv", "w");
        wg_writer writer = wg_writer_begin(file, WG_AS_CSV, &row);
        wg_writer_add(&writer, &row);
        fclose(file);
        char expected[WG_NAME_SIZE];
        snprintf(expected, sizeof expected, "name\n%s\n", NAMES[i][1]);
        ck_assert_str_eq(wg_read_file("out.csv"), expected);
        ck_assert_str_eq(wg_table_text(wg_expect_table(expected), 0, "name"), NAMES[i][0]);
    }
}
END_TEST

TCase *wg_compare_spreadsheet_tests(void) {
    TCase *tests = wg_scratch_tests("spreadsheet");
    tcase_add_test(tests, saved_forms_give_the_clean_cells);
    tcase_add_test(tests, what_was_lost_is_named);
    tcase_add_test(tests, a_version_is_no_number);
    tcase_add_test(tests, any_grouped_number_reads_back);
    tcase_add_test(tests, a_formula_is_written_as_text_and_read_back);
    return tests;
}
