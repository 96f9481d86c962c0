/* --history and --fleet, on made-up runs. */
#include "bench/analysis/levels.h"
#include "bench/tools/plot/gnuplot.h"
#include "harness/base/hash.h"
#include "tests/compare/suite.h"

#include <math.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { RUNS = 30, ROWS = 40, EVERY_ROW = -1 };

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
    wg_link_fixtures();
    const char *out = wg_expect_compare("--history runs --scripts plots", 0);
    wg_expect_within(out, "`run14`%s  slower   gemm    `row7`%n  auto");
    wg_expect_within(out, "2001-01-06       1       0       0        0      0  driver 2, was 1");
    wg_expect_within(out,
                     "1 shift of level at a threshold of 3% (40 rows followed through 9 runs)");
    wg_gnuplot gnuplot;
    wg_reason why;
    if (wg_find_gnuplot(&gnuplot, &why)) {
        const char *image = wg_read_file("runs/history.svg");
        wg_expect_within(image, "`run14`%s");
        wg_expect_within(image, "gemm auto: `row7`%n");
        wg_expect_within(image, ">1 row<");
    }
    setenv("GNUPLOT", "./absent", 1);
    out = wg_expect_compare("--history runs --threshold 20 --format json", 0);
    wg_expect_within(out, "\"outcome\": \"0 shifts");
}
END_TEST

START_TEST(healthy_fleets_pass) {
    for (int count = 3; count <= 24; count++) {
        put_fleet(count);
        wg_expect_compare("--fleet runs", 0);
    }
}
END_TEST

START_TEST(outliers_are_named) {
    put_fleet(12);
    put_run("gpu2", "uuid,U2\npower_limit_watts,400\n", EVERY_ROW, 1.052);
    put_run("gpu10", "uuid,U10\npower_limit_watts,700\n", 5, 1.2);
    put_run("gpu5", "uuid,U5\npower_limit_watts,700\n", 9, 0);
    put_run("gpu7", "uuid,U0\n", EVERY_ROW, 0.8);
    mkdir("runs/gpu12", ACCESSPERMS);
    const char *out = wg_expect_compare("--fleet runs --format markdown", 1);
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

START_TEST(a_fleet_in_two_levels_is_held_to_the_faster) {
    static const struct {
        int row, slow_gpus;
        double factor;
    } SPLITS[] = {
        {EVERY_ROW, 4, 2}, {EVERY_ROW, 6, 1.06}, {EVERY_ROW, 4, 1.06}, {7, 4, 1.3}, {7, 6, 1.3}};
    for (int i = 0; i < 8; i++) {
        char name[WG_NAME_SIZE], facts[WG_NAME_SIZE];
        snprintf(name, sizeof name, "gpu%d", i);
        snprintf(facts, sizeof facts, "uuid,U%d\n", i);
        put_run(name, facts, SPLITS[_i].row, i < SPLITS[_i].slow_gpus ? SPLITS[_i].factor : 1);
    }
    wg_expect_within(wg_expect_compare("--fleet runs", 1),
                     SPLITS[_i].slow_gpus == 4 ? "compared): gpu0, gpu1, gpu2, gpu3\n"
                                               : "compared): gpu0, gpu1, gpu2, gpu3, gpu4, gpu5\n");
}
END_TEST

START_TEST(loose_and_small_fleets_are_split_too) {
    static const struct {
        int count;
        double factors[8];
        const char *named;
    } FLEETS[] = {{8, {1, 1.02, 1.05, 1.07, 1.3, 1.35, 1.4, 1.45}, "): 4, 5, 6, 7\n"},
                  {4, {1, 2, 2, 2}, "): 1, 2, 3\n"},
                  {3, {1.3, 1, 1.3}, "): 0, 2\n"}};
    for (int i = 0; i < FLEETS[_i].count; i++) {
        put_run((char[]){(char)('0' + i), '\0'}, "", EVERY_ROW, FLEETS[_i].factors[i]);
    }
    wg_expect_within(wg_expect_compare("--fleet runs", 1), FLEETS[_i].named);
}
END_TEST

/* Six runs, whose rows end with `early` in the first three and `late` in the rest. */
static void put_halves(const char *family, const char *header, const char *row, const char *early,
                       const char *late) {
    mkdir("runs", ACCESSPERMS);
    for (int i = 0; i < 6; i++) {
        char path[WG_NAME_SIZE];
        snprintf(path, sizeof path, "runs/%d.csv", i);
        FILE *file = fopen(path, "w");
        fprintf(file, "family,bytes,variant,status,%s\n", header);
        for (int bytes = 1; bytes <= 4; bytes++) {
            fprintf(file, "%s,%d,auto,ok,%s%s\n", family, bytes, row, i < 3 ? early : late);
        }
        fclose(file);
    }
}

START_TEST(two_healthy_hosts_are_one_fleet) {
    put_halves("transfer", "time_us", "", "100", "119");
    wg_expect_compare("--fleet runs", 0);
    put_halves("transfer", "time_us", "", "100", "130");
    wg_expect_compare("--fleet runs", 1);
}
END_TEST

START_TEST(an_objective_that_is_never_met_shows_in_fleets_and_histories) {
    put_halves("load", "test,time_us,slo_per_s", "ramp,9,", "500", "");
    wg_expect_within(wg_expect_compare("--fleet runs", 1), "slo_per_s 0, not 500");
    setenv("GNUPLOT", "./absent", 1);
    wg_expect_within(wg_expect_compare("--history runs", 0), "slo_per_s 0, was 500");
}
END_TEST

/* A server that loses capacity, a row that breaks, one that goes, and a health check that fails. */
static void put_decline(int count, int from) {
    mkdir("runs", ACCESSPERMS);
    for (int i = 0; i < count; i++) {
        char folder[WG_NAME_SIZE], text[WG_TEXT_SIZE];
        snprintf(folder, sizeof folder, "runs/%d", i);
        ck_assert(mkdir(folder, ACCESSPERMS) == 0 && chdir(folder) == 0);
        snprintf(text, sizeof text,
                 "family,name,batch,variant,status,time_us,capacity_per_s,note\n"
                 "load,server,1,auto,ok,500,%s",
                 i < from ? "3000,\nload,breaks,2,auto,ok,5,,\nload,goes,3,auto,ok,5,,\n"
                          : "1000,\nload,breaks,2,auto,wrong,,,off by 9\n");
        wg_write_file("load.csv", text);
        wg_write_file("doctor.csv",
                      i < from ? "check,verdict\necc,pass\n" : "check,verdict\necc,fail\n");
        ck_assert_int_eq(chdir("../.."), 0);
    }
}

START_TEST(a_history_shows_what_broke) {
    put_decline(7, 4);
    setenv("GNUPLOT", "./absent", 1);
    const char *out = wg_expect_compare("--history runs --format markdown", 0);
    wg_expect_within(out, "| 4 | broken | load | breaks | auto |  |  |  | wrong: off by 9 |");
    wg_expect_within(out, "| 4 | missing | load | goes |");
    wg_expect_within(out, "| 4 | broken | doctor | check=ecc |");
    wg_expect_within(
        out, "| 4 | slower | load | server | auto |  |  |  | capacity\\_per\\_s 1000, was 3000 |");
    wg_expect_within(out, "runs); 2 broken; 1 missing");
}
END_TEST

START_TEST(a_fleet_is_judged_by_every_metric_and_check) {
    put_decline(6, 3);
    const char *out = wg_expect_compare("--fleet runs --format markdown", 1);
    wg_expect_within(out, "compared): 3, 4, 5**");
    wg_expect_within(out, "| 5 | broken | 2 | 1 | 1 | 0 |");
    wg_expect_within(out, "capacity\\_per\\_s 1000, not 3000");
}
END_TEST

START_TEST(bad_folders_name_their_cause) {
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
        const char *message = wg_expect_compare(CASES[i][0], WG_EXIT_USAGE);
        wg_expect_within(message, CASES[i][1]);
    }
    put_run("gpu2", "device,Another\n", 0, 1);
    const char *message = wg_expect_compare("--fleet runs", WG_EXIT_USAGE);
    wg_expect_within(message, "'Another' in gpu2; --across-cards");
    wg_expect_compare("--fleet runs --across-cards", 0);
}
END_TEST

TCase *wg_compare_many_runs_tests(void) {
    TCase *tests = wg_scratch_tests("many_runs");
    tcase_set_timeout(tests, 120);
    tcase_add_test(tests, planted_shifts_are_found_where_they_are);
    tcase_add_test(tests, noise_spikes_and_small_steps_are_no_shift);
    tcase_add_test(tests, a_history_goes_by_date_and_names_what_changed);
    tcase_add_test(tests, healthy_fleets_pass);
    tcase_add_test(tests, outliers_are_named);
    tcase_add_loop_test(tests, a_fleet_in_two_levels_is_held_to_the_faster, 0, 5);
    tcase_add_loop_test(tests, loose_and_small_fleets_are_split_too, 0, 3);
    tcase_add_test(tests, two_healthy_hosts_are_one_fleet);
    tcase_add_test(tests, an_objective_that_is_never_met_shows_in_fleets_and_histories);
    tcase_add_test(tests, a_history_shows_what_broke);
    tcase_add_test(tests, a_fleet_is_judged_by_every_metric_and_check);
    tcase_add_test(tests, bad_folders_name_their_cause);
    return tests;
}
