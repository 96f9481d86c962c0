/* --history and --fleet, on made-up runs. */
#include "bench/analysis/compare_many.h"
#include "bench/tools/plot/gnuplot.h"
#include "harness/base/hash.h"
#include "tests/compare/suite.h"

#include <math.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { RUNS = 30, ROWS = 40, EVERY_ROW = -1 };

static char scripts[PATH_MAX];

/* Near enough to a standard normal variable. */
static double normal(uint64_t *seed) {
    double sum = -6;
    for (int i = 0; i < 12; i++) {
        sum += (double)wg_random_below(seed, 1001) / 1000;
    }
    return sum;
}

/* A history with noise, which is `step` higher from one run up to another. */
static size_t find_levels(uint64_t seed, double noise, double step, size_t from, size_t to,
                          wg_level *levels) {
    double values[RUNS], scratch[RUNS];
    for (size_t i = 0; i < RUNS; i++) {
        values[i] = noise * normal(&seed) + (i >= from && i < to ? step : 0);
    }
    return wg_find_levels(values, RUNS, (wg_shift_rules){log(1.03), 0.0025}, levels, scratch);
}

START_TEST(planted_shifts_are_found_where_they_are) {
    wg_level levels[RUNS];
    for (uint64_t seed = 1; seed <= 200; seed++) {
        const size_t from = 4 + seed % 12, to = from + 4 + seed % 7;
        ck_assert_uint_eq(find_levels(seed, 0.004, 0.06, from, RUNS, levels), 2);
        ck_assert_uint_eq(levels[1].first, from);
        ck_assert_double_eq_tol(levels[1].median - levels[0].median, 0.06, 0.012);
        ck_assert_uint_eq(find_levels(seed, 0.004, -0.08, from, to, levels), 3);
        ck_assert_uint_eq(levels[2].first, to);
        ck_assert_uint_eq(find_levels(seed, 0.004, 0.2, RUNS - 2, RUNS, levels), 2);
    }
}
END_TEST

START_TEST(noise_spikes_and_small_steps_are_no_shift) {
    wg_level levels[RUNS];
    size_t alarms = 0;
    for (uint64_t seed = 1; seed <= 500; seed++) {
        ck_assert_uint_eq(find_levels(seed, 0.01, 0, 0, 0, levels), 1);
        ck_assert_uint_eq(find_levels(seed, 0.004, 0.5, seed % RUNS, seed % RUNS + 1, levels), 1);
        ck_assert_uint_eq(find_levels(seed, 0.004, 0.02, 10, RUNS, levels), 1);
        alarms += find_levels(seed, 0.1, 0, 0, 0, levels) > 1;
    }
    ck_assert_uint_le(alarms, 15);
}
END_TEST

/* Times scatter by 0.5%, and one row or all take `factor` times as long. */
static void put_run(const char *name, const char *facts, int slow_row, double factor) {
    static uint64_t seed = 1;
    char path[WG_TEXT_SIZE];
    mkdir("runs", ACCESSPERMS);
    snprintf(path, sizeof path, "runs/%s", name);
    mkdir(path, ACCESSPERMS);
    snprintf(path, sizeof path, "runs/%s/environment.csv", name);
    FILE *file = fopen(path, "w");
    fprintf(file, "key,value\ndevice,Made-up Card\n%s", facts);
    fclose(file);
    snprintf(path, sizeof path, "runs/%s/gemm.csv", name);
    file = fopen(path, "w");
    fputs("family,name,m,variant,status,time_us,time_lo_us,time_hi_us\n", file);
    for (int row = 1; row <= ROWS; row++) {
        const double scale = row == slow_row || slow_row == EVERY_ROW ? factor : 1;
        const double time = 100 * scale * exp(0.005 * normal(&seed));
        fprintf(file, "gemm,`row%d`%%n,%d,auto,%s,%g,%g,%g\n", row, row, scale > 0 ? "ok" : "wrong",
                time, time * 0.998, time * 1.002);
    }
    fclose(file);
}

static const char *expect_survey(const char *flags, int status) {
    const wg_ending ending = wg_run_built("compare", flags);
    ck_assert_msg(ending.status == status, "%s: exit %d: %.1000s%s", flags, ending.status,
                  ending.out, ending.err);
    return status == WG_EXIT_USAGE ? ending.err : ending.out;
}

static void put_fleet(int count) {
    for (int i = 0; i < count; i++) {
        char name[WG_NAME_SIZE], facts[WG_NAME_SIZE];
        snprintf(name, sizeof name, "gpu%d", i);
        snprintf(facts, sizeof facts, "uuid,U%d\npower_limit_watts,700\n", i);
        put_run(name, facts, 0, 1);
    }
}

START_TEST(a_history_goes_by_date_and_names_what_changed) {
    for (int day = 1; day <= 9; day++) {
        char name[WG_NAME_SIZE], facts[WG_NAME_SIZE];
        snprintf(name, sizeof name, "`run%d`%%s", 20 - day);
        snprintf(facts, sizeof facts, "date,2001-01-0%d\ndriver,%d\n", day, day < 6 ? 1 : 2);
        put_run(name, facts, 7, day < 6 ? 1 : 1.1);
    }
    ck_assert_int_eq(symlink(scripts, "plots"), 0);
    const char *out = expect_survey("--history runs --scripts plots", 0);
    wg_expect_within(out, "`run14`%s  slower   gemm    `row7`%n  auto");
    wg_expect_within(out, "2001-01-06  1       0       driver 2, was 1");
    wg_expect_within(out,
                     "1 shift of level at a threshold of 3% (40 rows followed through 9 runs)");
    wg_gnuplot gnuplot;
    wg_reason why;
    if (wg_find_gnuplot(&gnuplot, &why)) {
        const char *image = wg_slurp("runs/history.svg");
        wg_expect_within(image, "`run14`%s");
        wg_expect_within(image, "gemm auto: `row7`%n");
        wg_expect_within(image, ">1 row<");
    }
    setenv("GNUPLOT", "./absent", 1);
    out = expect_survey("--history runs --threshold 20 --format json", 0);
    wg_expect_within(out, "\"outcome\": \"0 shifts");
}
END_TEST

START_TEST(sound_fleets_pass) {
    for (int count = 3; count <= 24; count++) {
        put_fleet(count);
        expect_survey("--fleet runs", 0);
    }
}
END_TEST

START_TEST(outliers_are_named) {
    put_fleet(12);
    put_run("gpu2", "uuid,U2\npower_limit_watts,400\n", EVERY_ROW, 1.045);
    put_run("gpu10", "uuid,U10\npower_limit_watts,700\n", 5, 1.2);
    put_run("gpu5", "uuid,U5\npower_limit_watts,700\n", 9, 0);
    put_run("gpu7", "uuid,U0\n", EVERY_ROW, 0.8);
    mkdir("runs/gpu12", ACCESSPERMS);
    const char *out = expect_survey("--fleet runs --format markdown", 1);
    wg_expect_within(out, "FAIL: 4 outliers among 13 runs at a threshold of 3% (40 rows compared): "
                          "gpu2, gpu5, gpu10, gpu12**");
    wg_expect_within(out, "| gpu2 | slower | gemm | the median of its 40 rows |");
    wg_expect_within(out, "| U2 | power\\_limit\\_watts 400, not 700 |");
    wg_expect_within(out, "| gpu10 | slower | gemm | \\`row5\\`%n | auto |");
    wg_expect_within(out, "| gpu5 | broken | 1 | 0 | 0 | 0 | U5 |");
    wg_expect_within(out, "| gpu7 | faster | 0 | 0 | 0 | 40 | U0 | the same card as gpu0 |");
    wg_expect_within(out, "| gpu12 | missing | 0 | 40 | 0 | 0 |  | no results |");
}
END_TEST

START_TEST(bad_surveys_name_their_cause) {
    static const char *const CASES[][2] = {
        {"--fleet runs", "it takes 3 runs with rows, and there are 2"},
        {"--history absent", "(No such file or directory): absent"},
        {"--history runs/gpu0", "this is one run"},
        {"--fleet runs --history runs", "just one of"},
        {"--fleet runs runs", "just one of"},
        {"--fleet runs --format junit", "only for OLD and NEW"},
        {"--fleet runs --out x", "chart of --history"}};
    put_fleet(2);
    for (size_t i = 0; i < WG_COUNT(CASES); i++) {
        const char *message = expect_survey(CASES[i][0], WG_EXIT_USAGE);
        wg_expect_within(message, CASES[i][1]);
    }
    put_run("gpu2", "device,Another\n", 0, 1);
    const char *message = expect_survey("--fleet runs", WG_EXIT_USAGE);
    wg_expect_within(message, "'Another' in gpu2; --across-cards");
    expect_survey("--fleet runs --across-cards", 0);
}
END_TEST

TCase *wg_compare_survey_tests(void) {
    if (!realpath("plots", scripts)) {
        perror("plots");
    }
    TCase *tests = wg_scratch_tests("survey");
    tcase_set_timeout(tests, 120);
    tcase_add_test(tests, planted_shifts_are_found_where_they_are);
    tcase_add_test(tests, noise_spikes_and_small_steps_are_no_shift);
    tcase_add_test(tests, a_history_goes_by_date_and_names_what_changed);
    tcase_add_test(tests, sound_fleets_pass);
    tcase_add_test(tests, outliers_are_named);
    tcase_add_test(tests, bad_surveys_name_their_cause);
    return tests;
}
