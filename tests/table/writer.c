#include "harness/table/writer.h"
#include "tests/support/invoke.h"
#include "tests/table/suite.h"

#include <math.h>
#include <stdlib.h>

static const char *written(wg_notation notation, const wg_cells *rows, size_t count) {
    FILE *stream = fopen("rows", "w");
    ck_assert_ptr_nonnull(stream);
    wg_writer writer = wg_writer_begin(stream, notation, rows);
    for (size_t i = 0; i < count; i++) {
        wg_writer_add(&writer, &rows[i]);
    }
    wg_writer_end(&writer);
    wg_reason why;
    ck_assert(wg_close(stream, "rows", &why));
    return wg_read_file("rows");
}

START_TEST(any_text_survives_a_round_trip) {
    enum { ROWS = 6, LENGTH = 8 };
    static const char *const columns[] = {"a", "b,\"", "c\n"};
    static const char alphabet[] = "xy ,\"\r\n\xC3";
    unsigned seed = 2;
    for (size_t trial = 0; trial < 300; trial++) {
        size_t width = 1 + trial % WG_COUNT(columns);
        char texts[ROWS][WG_COUNT(columns)][LENGTH + 1] = {{{0}}};
        wg_cells rows[ROWS] = {0};
        for (size_t cell = 0; cell < ROWS * width; cell++) {
            char *text = texts[cell / width][cell % width];
            for (size_t i = 0; i < LENGTH; i++) {
                text[i] = alphabet[(size_t)rand_r(&seed) % sizeof alphabet];
            }
            wg_put_text(&rows[cell / width], columns[cell % width], text);
        }
        const wg_table *table = wg_expect_table(written(WG_AS_CSV, rows, ROWS));
        ck_assert_uint_eq(wg_table_rows(table), ROWS);
        for (size_t cell = 0; cell < ROWS * width; cell++) {
            ck_assert_str_eq(wg_table_text(table, cell / width, columns[cell % width]),
                             texts[cell / width][cell % width]);
        }
    }
}
END_TEST

START_TEST(any_number_survives_a_round_trip) {
    unsigned seed = 3;
    for (int trial = 0; trial < 2000; trial++) {
        double fraction = (double)rand_r(&seed) / RAND_MAX - 0.5;
        double value = ldexp(fraction, rand_r(&seed) % 2000 - 1000);
        char text[WG_NUMBER_SIZE];
        wg_write_number(text, value, 17);
        ck_assert_double_eq(wg_read_number(text), value);
    }
}
END_TEST

START_TEST(writes_both_notations) {
    wg_cells rows[2] = {0};
    wg_put_text(&rows[0], "s", "\"\\\t\xC3\xA9\xFF\xED\xA0\x80\xE2\x82");
    wg_put_integer(&rows[0], "i", INT64_MIN);
    wg_put_real(&rows[0], "r", 2.0 / 3, 3);
    wg_put_text(&rows[1], "s", "");
    wg_put_integer(&rows[1], "i", 0);
    wg_put_real(&rows[1], "r", (double)NAN, 3);
    ck_assert_str_eq(written(WG_AS_JSON, rows, 2),
                     "[\n  {\"s\": \"\\\"\\\\\\u0009\xC3\xA9\\ufffd\\ufffd\\ufffd\\ufffd\\ufffd"
                     "\\ufffd\", \"i\": -9223372036854775808, \"r\": 0.667},\n"
                     "  {\"s\": null, \"i\": 0, \"r\": null}\n]\n");
    ck_assert_str_eq(written(WG_AS_JSON, rows, 0), "[\n]\n");
    ck_assert_str_eq(written(WG_AS_CSV, &rows[1], 1), "s,i,r\n,0,\n");
}
END_TEST

START_TEST(a_full_disk_is_an_error) {
    FILE *stream = fopen("/dev/full", "w");
    ck_assert_ptr_nonnull(stream);
    fputs("row\n", stream);
    wg_reason why;
    ck_assert(!wg_close(stream, "it", &why));
    ck_assert_str_eq(why.text, "cannot write it: No space left on device");
}
END_TEST

TCase *wg_writer_tests(void) {
    TCase *tests = wg_scratch_tests("writer");
    tcase_add_test(tests, any_text_survives_a_round_trip);
    tcase_add_test(tests, any_number_survives_a_round_trip);
    tcase_add_test(tests, writes_both_notations);
    tcase_add_test(tests, a_full_disk_is_an_error);
    return tests;
}
