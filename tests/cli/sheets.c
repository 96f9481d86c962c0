/* Shapes files as people save them. */
#include "harness/plan/cells.h"
#include "tests/cli/suite.h"
#include "tests/support/invoke.h"
#include "tests/support/toy.h"

#include <stdio.h>
#include <unistd.h>

#define LIST "--list --format=csv --shapes s.csv"
#define CLEAN                                                                                      \
    "name,n,w,pad_h,pad_w,word,kind,bytes\na b,4096,4096,1,0,1,fancy,0\nc,7,7,2,0,1,plain,0\n"

static wg_process_result list(const char *text) {
    wg_write_file("s.csv", text);
    return wg_invoke(&wg_toy_program, LIST);
}

static void expect_refusal(wg_process_result ending, const char *message) {
    wg_expect_within(ending.err, message);
    ck_assert_int_eq(ending.status, WG_EXIT_USAGE);
    ck_assert_str_eq(ending.out, "");
}

START_TEST(saved_forms_give_the_clean_cases) {
    static const char *const forms[][2] = {
        {"name;n;pad_h;kind\r\na b;4.096;1,0;fancy\r\n;;;\r\nc;7;2;plain;\r\n", ""},
        {"Kind\tPad H\tN\tNAME\rFancy\t1.0\t4,096\t a b \r \rPLAIN\t2\t7\tc", ""},
        {"```csv\n# mine\nname, n, pad-h, kind\n \"a b\" , \"4,096\", 1, fancy\nc,7,2,plain\n```",
         ""},
        {"sep=;\nSizes of n; w\nn;32\n\nname;n;pad_h;kind\na b;4096;1;fancy\nc;7;2;plain\n",
         "s.csv:1: skipped: text above the header, which is line 5"},
        {",name,n,pad_h,kind,Owner\n0,a b,4096,1,fancy,x\n1,c,7,2,plain,\n",
         "s.csv:1: ignored columns: '', 'Owner'"},
        {"name,n,pad_h,kind\na b,4.096E+03,1,fancy\n#b,1,1,plain\nc,7,2,plain\n",
         "s.csv:3: skipped: a comment that looks like a row"},
    };
    for (size_t i = 0; i < WG_COUNT(forms); i++) {
        wg_process_result ending = list(forms[i][0]);
        ck_assert_msg(strcmp(ending.out, CLEAN) == 0, "form %zu: %s%s", i, ending.out, ending.err);
        wg_expect_within(ending.err, forms[i][1]);
        ck_assert_int_eq(*ending.err == '\0', *forms[i][1] == '\0');
    }
}
END_TEST

START_TEST(utf16_is_converted) {
    static const char little[] = "\xFF\xFEx\0\n\0\xE9\0\xAC\x20\x3D\xD8\x00\xDE";
    static const char big_unmarked[] = "\0x\0\n\0\xE9\x20\xAC\xD8\x3D\xDE\x00";
    const wg_span files[] = {{little, sizeof little - 1}, {big_unmarked, sizeof big_unmarked - 1}};
    for (size_t i = 0; i < WG_COUNT(files); i++) {
        wg_reason why;
        wg_table *table = wg_table_parse("f", files[i].start, files[i].length, WG_WHOLE_FILE, &why);
        ck_assert_msg(table, "%s", why.text);
        ck_assert_str_eq(wg_table_text(table, 0, "x"), "\xC3\xA9\xE2\x82\xAC\xF0\x9F\x98\x80");
        wg_table_free(table);
    }
}
END_TEST

START_TEST(ambiguous_files_are_refused) {
    static const char *const faults[][2] = {
        {"Title\n\nname;n\na;4,000\n", "s.csv:4: column 2 (n): '4,000' may be 4000 or 4"},
        {"n\n5.03E+04\n", "s.csv:2: column 1 (n): '5.03E+04' may have been rounded"},
        {"name,n\na,1\nb,2\nTotal,3\n", "s.csv:4: column 1 (name): a row of totals"},
        {"name,n\na,4,096\n", "s.csv:2: 3 fields"},
        {"n,Word size\n1,2\n", "column 2: unknown column 'Word size', which may change the work"},
        {"n,knid\n1,x\n", "did you mean 'kind'?"},
        {"n,flavour\n1,Fancy\n", "unknown column 'flavour'"},
        {"n,b\n1,2\n", "unknown column 'b'"},
        {"4,4\nn,w\n5,5\n", "s.csv:1: "},
        {"n w\n4 4\n", "s.csv:1: "},
        {"PK\x03\x04", "s.csv: a workbook"},
    };
    for (size_t i = 0; i < WG_COUNT(faults); i++) {
        expect_refusal(list(faults[i][0]), faults[i][1]);
    }
}
END_TEST

START_TEST(cells_are_read_only_where_one_reading_fits) {
    enum { REFUSED = -1 };
    static const wg_axis size = {.name = "n", .max = INT64_MAX};
    static const wg_axis flag = {.name = "causal", .max = 1};
    static const wg_axis type = {.name = "dtype", .choices = wg_dtype_choices};
    static const struct {
        const wg_axis *axis;
        const char *text;
        char separator;
        int64_t value;
    } cells[] = {{&size, "4,000", ',', 4000},
                 {&size, "4.000", ',', REFUSED},
                 {&size, "4.000", ';', REFUSED},
                 {&size, "4.096", ',', REFUSED},
                 {&size, "4096.000", ',', 4096},
                 {&size, "4.5", ';', REFUSED},
                 {&size, "1,048,576.00", '\t', 1048576},
                 {&size, "1.048.576,00", ';', 1048576},
                 {&size,
                  "4\xC2\xA0"
                  "096",
                  ';', 4096},
                 {&size, "1,2", ',', REFUSED},
                 {&size, "128,0", ',', REFUSED},
                 {&size, "0,128", ';', REFUSED},
                 {&size, "1e6", ',', 1000000},
                 {&size, "1e-1", ',', REFUSED},
                 {&size, "99e18", ',', REFUSED},
                 {&size, "yes", ',', REFUSED},
                 {&flag, "TRUE", ',', 1},
                 {&flag, "No", ',', 0},
                 {&type, "Half", ',', WG_FP16},
                 {&type, "float16", ',', WG_FP16},
                 {&type, "torch.bfloat16", ',', WG_BF16},
                 {&type, "torch.int8", ',', WG_INT8},
                 {&type, "torch.float8_e5m2", ',', REFUSED}};
    for (size_t i = 0; i < WG_COUNT(cells); i++) {
        int64_t value = 0;
        wg_reason why;
        bool parsed = wg_parse_cell(cells[i].axis, cells[i].text, cells[i].separator, &value, &why);
        ck_assert_msg((parsed ? value : REFUSED) == cells[i].value, "'%s'", cells[i].text);
    }
}
END_TEST

/* The first row is bad, so only a check made before any row is read can name the limit. */
START_TEST(limits_are_checked_first) {
    wg_write_file("s.csv", "n\nbad\n2\n");
    expect_refusal(wg_invoke(&wg_toy_program, LIST " --bytes 0:500000"), "limit of 1000000 cases");
    FILE *stream = fopen("s.csv", "a");
    ck_assert_ptr_nonnull(stream);
    for (int row = 2; row <= WG_MAX_CASES; row++) {
        fputs("1\n", stream);
    }
    fclose(stream);
    expect_refusal(wg_invoke(&wg_toy_program, LIST), "s.csv:1000002: more than the limit");
    ck_assert_int_eq(truncate("s.csv", ((off_t)WG_MAX_TABLE_MIB << 20) + 1), 0);
    expect_refusal(wg_invoke(&wg_toy_program, LIST), "s.csv: larger than 256 MiB");
}
END_TEST

TCase *wg_sheet_tests(void) {
    TCase *tests = wg_scratch_tests("sheets");
    tcase_add_test(tests, saved_forms_give_the_clean_cases);
    tcase_add_test(tests, utf16_is_converted);
    tcase_add_test(tests, ambiguous_files_are_refused);
    tcase_add_test(tests, cells_are_read_only_where_one_reading_fits);
    tcase_add_test(tests, limits_are_checked_first);
    return tests;
}
