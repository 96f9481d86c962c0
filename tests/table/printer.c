#include "harness/table/printer.h"
#include "tests/table/suite.h"

#include <math.h>
#include <stdlib.h>

static char printed[4096];

static wg_printer begin(wg_medium medium, size_t indent) {
    wg_printer table = {
        .stream = fmemopen(printed, sizeof printed, "w"), .medium = medium, .indent = indent};
    wg_printer_column(&table, "name", WG_LEFT, 0);
    wg_printer_column(&table, "us", WG_RIGHT, 5);
    wg_printer_column(&table, "note", WG_LEFT, 0);
    return table;
}

static void add_row(wg_printer *table, const char *name, double time_us, const char *note) {
    wg_printer_text(table, name);
    wg_printer_figure(table, 1, time_us);
    wg_printer_text(table, note);
}

static const char *finish(wg_printer *table) {
    ck_assert(wg_printer_end(table));
    fclose(table->stream);
    return printed;
}

START_TEST(columns_fit_what_a_terminal_shows) {
    wg_printer table = begin(WG_FOR_TERMINAL, 1);
    add_row(&table, "\u7573\u307F\u8FBC", 12345.67, "");
    add_row(&table, "e\u0301\x1B[2J", NAN, "two\nlines");
    wg_printer_text(&table, "\xFF");
    ck_assert_str_eq(finish(&table), " name         us  note\n"
                                     " \u7573\u307F\u8FBC  12345.7\n"
                                     " e\u0301 [2J         -  two lines\n"
                                     " ?\n");
}

START_TEST(markdown_cells_stay_text) {
    wg_printer table = begin(WG_FOR_MARKDOWN, 0);
    add_row(&table, "a|b", 2, "*c*");
    ck_assert_str_eq(finish(&table),
                     "| name | us | note |\n|---|--:|---|\n| a\\|b | 2.0 | \\*c\\* |\n");
}

START_TEST(a_started_table_prints_each_row_at_once) {
    wg_printer table = begin(WG_FOR_TERMINAL, 0);
    wg_printer_fit(&table, 0, "longest");
    wg_printer_start(&table);
    add_row(&table, "a", 2, "b");
    fflush(table.stream);
    ck_assert_str_eq(printed, "name        us  note\na          2.0  b\n");
    ck_assert_str_eq(finish(&table), "name        us  note\na          2.0  b\n");
}

START_TEST(a_table_without_rows_is_left_out) {
    wg_printer table = begin(WG_FOR_TERMINAL, 0);
    ck_assert(!wg_printer_end(&table));
    wg_cells row = {.count = 0};
    wg_put_text(&row, "a", "text");
    wg_put_real(&row, "requests", 123456789, 3);
    wg_printer_cells(&table, &row);
    ck_assert_str_eq(finish(&table), "a      requests\ntext  123456789\n");
}

START_TEST(an_array_keeps_its_items_as_it_grows_or_fails_to) {
    WG_ARRAY(size_t) squares = {0};
    for (size_t i = 0; i < 100; i++) {
        ck_assert(WG_PUSH(&squares, i * i));
    }
    ck_assert(!WG_RESERVE(&squares, SIZE_MAX / 4));
    ck_assert_uint_eq(squares.count, 100);
    for (size_t i = 0; i < squares.count; i++) {
        ck_assert_uint_eq(squares.items[i], i * i);
    }
    free(squares.items);
}

TCase *wg_printer_tests(void) {
    TCase *tests = tcase_create("printer");
    tcase_add_test(tests, columns_fit_what_a_terminal_shows);
    tcase_add_test(tests, markdown_cells_stay_text);
    tcase_add_test(tests, a_started_table_prints_each_row_at_once);
    tcase_add_test(tests, a_table_without_rows_is_left_out);
    tcase_add_test(tests, an_array_keeps_its_items_as_it_grows_or_fails_to);
    return tests;
}
