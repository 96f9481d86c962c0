/* The tables beside a family's results hold the latest entry of each key, whatever happens to them.
 */
#include "harness/results/side_table.h"
#include "harness/base/hash.h"
#include "tests/run/suite.h"
#include "tests/support/invoke.h"

#include <sys/stat.h>

#define HEADER "name,step,stamp\n"

enum { KEYS = 5, MAX_STEPS = 4, ENTRIES = 300 };

static const wg_folder_entry HERE = {.path = "."};
/* One is the start of another, and two need quotes. */
static const char *const NAMES[KEYS] = {"a", "ab", "a,b", "two\n\"lines\"", ""};

static wg_side_table side_table = {"side.csv", .after_key = "step"};

static void reopen(bool resumes) {
    wg_reason why;
    wg_close_side_table(&side_table);
    ck_assert_msg(wg_open_side_table(&side_table, &HERE, resumes, &why), "%s", why.text);
}

static void update(void) {
    wg_reason why;
    ck_assert_msg(wg_update_side_table(&side_table, &HERE, &why), "%s", why.text);
}

static void add_row(const char *name, int64_t step, int64_t stamp) {
    wg_cells row = {.count = 0};
    wg_put_text(&row, "name", name);
    wg_put_integer(&row, "step", step);
    wg_put_integer(&row, "stamp", stamp);
    wg_add_to_side_table(&side_table, &row, step == 0);
}

static void expect_entries(const int64_t stamps[KEYS], const int64_t steps[KEYS]) {
    const wg_table *table = wg_expect_table(wg_read_file("side.csv"));
    int64_t seen[KEYS] = {0};
    for (size_t row = 0; row < wg_table_rows(table); row++) {
        const int64_t stamp = (int64_t)wg_table_number(table, row, "stamp");
        const int64_t key = stamp % KEYS;
        ck_assert_int_eq(stamp, stamps[key]);
        ck_assert_str_eq(wg_table_text(table, row, "name"), NAMES[key]);
        ck_assert_int_eq((int64_t)wg_table_number(table, row, "step"), seen[key]++);
    }
    ck_assert_mem_eq(seen, steps, sizeof seen);
}

START_TEST(the_file_holds_the_latest_entry_of_each_key) {
    uint64_t random = 7;
    int64_t stamps[KEYS] = {0};
    int64_t steps[KEYS] = {0};
    reopen(false);
    for (int64_t entry = 0; entry < ENTRIES; entry++) {
        const int64_t key = wg_random_below(&random, KEYS);
        stamps[key] = entry * KEYS + key;
        steps[key] = 1 + wg_random_below(&random, MAX_STEPS);
        for (int64_t step = 0; step < steps[key]; step++) {
            add_row(NAMES[key], step, stamps[key]);
            if (wg_random_below(&random, 3) == 0) {
                update();
            }
        }
        if (wg_random_below(&random, 3) == 0) {
            update();
            expect_entries(stamps, steps);
            reopen(true);
        }
    }
    wg_close_side_table(&side_table);
}
END_TEST

START_TEST(a_torn_row_is_dropped_on_resuming) {
    static const char *const files[][2] = {
        {HEADER "x,0,1\nx,1", HEADER "x,0,1\ny,0,2\n"},
        {HEADER "x,0,1\n\"two\n", HEADER "x,0,1\ny,0,2\n"},
        {"name,st", HEADER "y,0,2\n"},
        {"", HEADER "y,0,2\n"},
    };
    for (size_t i = 0; i < WG_COUNT(files); i++) {
        wg_write_file("side.csv", files[i][0]);
        reopen(true);
        add_row("y", 0, 2);
        update();
        ck_assert_str_eq(wg_read_file("side.csv"), files[i][1]);
    }
    wg_close_side_table(&side_table);
}
END_TEST

START_TEST(a_new_run_refuses_to_overwrite_a_file) {
    wg_reason why;
    wg_write_file("side.csv", HEADER "x,0,1\n");
    ck_assert(!wg_open_side_table(&side_table, &HERE, false, &why));
    wg_expect_within(why.text, "side.csv is there already");
}
END_TEST

START_TEST(a_file_of_other_columns_is_refused_and_kept) {
    static const char *const foreign_files[] = {"a,b\n1,2\n", "name,step,other\nx,0,1\n"};
    for (size_t i = 0; i < WG_COUNT(foreign_files); i++) {
        wg_reason why;
        wg_write_file("side.csv", foreign_files[i]);
        const bool is_open = wg_open_side_table(&side_table, &HERE, true, &why);
        add_row("y", 0, 2);
        ck_assert(!is_open || !wg_update_side_table(&side_table, &HERE, &why));
        wg_expect_within(why.text, "side.csv: its columns are not those");
        ck_assert_str_eq(wg_read_file("side.csv"), foreign_files[i]);
        wg_close_side_table(&side_table);
    }
}
END_TEST

START_TEST(a_file_that_cannot_be_replaced_keeps_its_rows) {
    wg_reason why;
    wg_write_file("side.csv", HEADER "x,0,1\n");
    ck_assert_int_eq(mkdir("side.csv.new", S_IRWXU), 0);
    reopen(true);
    add_row("x", 0, 2);
    ck_assert(!wg_update_side_table(&side_table, &HERE, &why));
    wg_expect_within(why.text, "cannot write side.csv");
    ck_assert_str_eq(wg_read_file("side.csv"), HEADER "x,0,1\n");
    wg_close_side_table(&side_table);
}
END_TEST

TCase *wg_side_table_tests(void) {
    TCase *tests = wg_scratch_tests("side table");
    tcase_add_test(tests, the_file_holds_the_latest_entry_of_each_key);
    tcase_add_test(tests, a_torn_row_is_dropped_on_resuming);
    tcase_add_test(tests, a_new_run_refuses_to_overwrite_a_file);
    tcase_add_test(tests, a_file_of_other_columns_is_refused_and_kept);
    tcase_add_test(tests, a_file_that_cannot_be_replaced_keeps_its_rows);
    return tests;
}
