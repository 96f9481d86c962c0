#include "bench/analysis/label.h"
#include "bench/tools/plot/gnuplot.h"

#include <locale.h>
#include <stdlib.h>

#include "tests/plot/fixture.h"

START_TEST(labels_are_one_line_of_utf8) {
    static const char *const CASES[][2] = {
        {"a\tb\r\nc\033[0m", "a b  c [0m"},
        {"\xC2\xB5s \xF0\x9F\x98\x80", "\xC2\xB5s \xF0\x9F\x98\x80"},
        {"latin \xE9!", "latin ?!"},
        {"overlong \xC0\xAF", "overlong ??"},
        {"surrogate \xED\xA0\x80", "surrogate ???"},
        {"\xF4\x8F\xBF\xBD\xF4\x90\x80\x80", "\xF4\x8F\xBF\xBD????"}, /* beyond U+10FFFF */
        {"\xC2\xB5\xC2\xB5\xFF\xE0\x80\xAF", "\xC2\xB5\xC2\xB5????"},
        {"torn \xE2\x82", "torn ??"},
        {"\xFF", "?"},
    };
    for (size_t i = 0; i < WG_COUNT(CASES); i++) {
        const wg_label label = wg_plain_label(CASES[i][0], 40);
        ck_assert_str_eq(label.text, CASES[i][1]);
    }
    const wg_label cut = wg_plain_label("\xC2\xB5\xC2\xB5\xC2\xB5", 2);
    ck_assert_str_eq(cut.text, "\xC2\xB5\xC2\xB5...");
}
END_TEST

START_TEST(any_bytes_give_an_inert_string) {
    ck_assert_ptr_nonnull(setlocale(LC_CTYPE, "C.UTF-8"));
    unsigned seed = 1;
    for (int round = 0; round < 500; round++) {
        char text[2 * WG_TEXT_SIZE] = "";
        for (size_t i = (size_t)rand_r(&seed) % sizeof text; i-- > 0;) {
            text[i] = (char)(1 + rand_r(&seed) % 255);
        }
        const wg_label label = wg_plain_label(text, sizeof text);
        ck_assert_uint_lt(mbstowcs(NULL, label.text, 0), sizeof label.text);

        char written[8 * WG_TEXT_SIZE] = "";
        FILE *file = fmemopen(written, sizeof written, "w");
        wg_write_gnuplot_string(file, label.text);
        fclose(file);
        ck_assert_uint_eq(1 + strcspn(written + 1, "\"'`@$#;{}\n"), strlen(written) - 1);
    }
}
END_TEST

START_TEST(lists_match_whole_words) {
    ck_assert(wg_is_listed("size ladder", "size") && wg_is_listed("size ladder", "ladder"));
    ck_assert(!wg_is_listed("auto cublaslt", "cublas"));
    ck_assert(!wg_is_listed("auto cublaslt", "cublaslt-first"));
    ck_assert(!wg_is_listed("size ladder", ""));
}
END_TEST

TCase *wg_plot_text_tests(void) {
    TCase *tests = tcase_create("text");
    tcase_add_test(tests, labels_are_one_line_of_utf8);
    tcase_add_test(tests, any_bytes_give_an_inert_string);
    tcase_add_test(tests, lists_match_whole_words);
    return tests;
}
