/* Advice on made-up rows of a network with two layers: `steady`, whose time follows the batch, and
 * `tiled`, which has what each test plants. */
#include "bench/analysis/advice.h"
#include "harness/base/hash.h"
#include "tests/support/invoke.h"
#include "tests/support/support.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { BATCHES = 64 };

static const double GIB = 1 << 30;

typedef struct {
    int per_wave;      /* batches that fill a wave of the tiled layer; 0 for no waves */
    int switches_at;   /* from here on it has a slower kernel */
    int slows_at;      /* from here on it is slower, and its rows do not say why */
    bool zigzags;      /* it has that slower kernel at every other batch */
    double off_eights; /* what it costs more off the multiples of 8 */
    double noise;      /* the deviation of each row's time */
    uint64_t seed;
} plant;

static double normal(uint64_t seed, int index) {
    double sum = -6;
    for (int i = 0; i < 12; i++) {
        sum += ldexp((double)wg_hash(seed, (uint64_t)index * 12 + (uint64_t)i), -64);
    }
    return sum;
}

static bool has_switched(const plant *what, int batch) {
    return what->zigzags ? batch % 2 == 0 : what->switches_at && batch >= what->switches_at;
}

static double tiled_us(const plant *what, int batch) {
    const double items =
        what->per_wave ? ceil((double)batch / what->per_wave) * what->per_wave : batch;
    const bool is_slower = has_switched(what, batch) || (what->slows_at && batch >= what->slows_at);
    return 50 * items * (is_slower ? 1.3 : 1) * (batch % 8 ? 1 + what->off_eights : 1);
}

typedef struct {
    wg_table *rows, *layers;
} run;

static wg_table *parse(FILE *stream, char **text) {
    wg_reason why = {{0}};
    fclose(stream);
    wg_table *table = wg_table_parse("made up", *text, strlen(*text), WG_WHOLE_FILE, &why);
    ck_assert_msg(table, "%s", why.text);
    free(*text);
    return table;
}

/* A batch holds 1 GiB, and a quarter more an item. `more` are further rows of model.csv. */
static run make_run(plant what, const char *more) {
    char *texts[2] = {NULL, NULL};
    size_t sizes[2];
    FILE *rows = open_memstream(&texts[0], &sizes[0]),
         *layers = open_memstream(&texts[1], &sizes[1]);
    fputs("sweep,variant,mode,pad,batch,status,time_us,time_lo_us,time_hi_us,memory_bytes,"
          "optimiser_us,padding\n",
          rows);
    fputs("variant,batch,step,layer,op,time_us,config,waves,shape\n", layers);
    for (int batch = 1; batch <= BATCHES; batch++) {
        const double chance = exp(what.noise * normal(what.seed, batch));
        const double steady = (200 + 50 * batch) * chance, tiled = tiled_us(&what, batch) * chance;
        const double total = steady + tiled;
        fprintf(rows, ",vendor,burst,0,%d,ok,%f,%f,%f,%.0f,100,\n", batch, total, total * 0.999,
                total * 1.001, (1 + batch / 4.0) * GIB);
        fprintf(layers, "vendor,%d,1,steady,norm,%f,default,,rows\n", batch, steady);
        for (int twin = 0; twin < 2; twin++) {
            fprintf(layers, "vendor,%d,%d,tiled%d,gemm,%f,algo66_%s,%f,m\n", batch, 2 + twin, twin,
                    tiled / 2, has_switched(&what, batch) ? "64x64" : "128x192",
                    what.per_wave ? (double)batch / what.per_wave : 0.5);
        }
    }
    fputs(more, rows);
    return (run){parse(rows, &texts[0]), parse(layers, &texts[1])};
}

static void forget(run *made) {
    wg_table_free(made->rows);
    wg_table_free(made->layers);
}

static const char *advice_on(plant what, const char *more, wg_limits limits) {
    static char text[1 << 14];
    run made = make_run(what, more);
    FILE *stream = fmemopen(text, sizeof text, "w");
    ck_assert(wg_print_advice(stream, made.rows, made.layers, &limits, NULL));
    fclose(stream);
    forget(&made);
    return text;
}

static const char *plain_advice(plant what) {
    return advice_on(what, "", (wg_limits){0});
}

START_TEST(a_wave_cliff_is_found_with_its_layers_and_cause) {
    const char *text = plain_advice((plant){.per_wave = 33, .noise = 0.002, .seed = (uint64_t)_i});
    wg_expect_within(text, "at 1 of 63 steps\n    33 to 34: +");
    wg_expect_within(
        text, "from gemm tiled0 and 1 like it: 34 needs 2 waves of 128x192 tiles where 33 needs 1");
    ck_assert_ptr_null(strstr(text, "steady"));
}
END_TEST

START_TEST(other_cliffs_are_a_switch_or_unexplained) {
    wg_expect_within(plain_advice((plant){.switches_at = 41}),
                     "1 like it: the config changes from 'algo66_128x192' to 'algo66_64x64'");
    wg_expect_within(plain_advice((plant){.slows_at = 41}), "1 like it: unexplained");
}
END_TEST

/* A library picks other kernels at most batches, so that a real network's curve is jagged. */
START_TEST(frequent_switches_are_not_taken_for_scatter) {
    const char *text = plain_advice((plant){.zigzags = true, .noise = 0.002});
    wg_expect_within(text, "over 3.0% at 30 of 63 steps");
    wg_expect_within(text, "63 to 64: +");
}
END_TEST

START_TEST(noise_yields_no_cliffs) {
    const char *text = plain_advice((plant){.noise = 0.003 * (1 + _i % 8), .seed = (uint64_t)_i});
    wg_expect_within(text, "at 0 of 63 steps");
    ck_assert_ptr_null(strstr(text, "for vendor: holds"));
}
END_TEST

/* A wave that fills every 16 batches also makes some multiples of 8 the cheapest. */
START_TEST(multiples_of_8_are_told_apart_from_waves) {
    const uint64_t seed = (uint64_t)_i;
    const char *eights = plain_advice((plant){.off_eights = 0.2, .noise = 0.002, .seed = seed});
    wg_expect_within(eights, "\"multiples of 8 are cheaper\" for vendor: holds");
    ck_assert_ptr_null(strstr(eights, "waves of"));
    const char *waves = plain_advice((plant){.per_wave = 16, .noise = 0.002, .seed = seed});
    wg_expect_within(waves, "\"multiples of 8 are cheaper\" for vendor: does not hold");
    wg_expect_within(waves, "3 of 7 left out at wave boundaries");
}
END_TEST

static const struct {
    wg_limits limits;
    int64_t best, rule;
} CHOICES[] = {
    {{.max_batch = 0}, 57, 64},
    {{.max_latency_us = 4300}, 38, 32},
    {{.max_memory_bytes = 11.6 * (1 << 30)}, 38, 32},
    {{.max_batch = 5}, 5, 5},
    /* Twice our figure, so the same batches fit twice the memory. */
    {{.max_memory_bytes = 23.2 * (1 << 30), .calibration_batch = 4, .calibration_bytes = 0x1p32},
     38,
     32},
    /* Below the calibrated batch, the 17 GiB more may be fixed. */
    {{.max_memory_bytes = 23.0 * (1 << 30),
      .calibration_batch = 64,
      .calibration_bytes = 34.0 * (1 << 30)},
     19,
     8},
    {{.max_latency_us = 1}, 0, 0},
};

static int64_t batch_of(const wg_batch_point *point) {
    return point ? point->batch : 0;
}

START_TEST(the_best_batch_keeps_to_the_limits) {
    run made = make_run((plant){.per_wave = 19}, "");
    wg_series_list list;
    ck_assert(wg_find_series(made.rows, &list));
    ck_assert_uint_eq(list.count, 1);
    const wg_limits *limits = &CHOICES[_i].limits;
    ck_assert_int_eq(batch_of(wg_best_batch(list.items, limits)), CHOICES[_i].best);
    ck_assert_int_eq(batch_of(wg_round_down(list.items, limits)), CHOICES[_i].rule);
    wg_series_free(&list);
    forget(&made);
}
END_TEST

/* Each repeat's pick is judged by the true rates, which the noise hides. */
START_TEST(the_pick_stays_near_the_best_under_noise) {
    const plant truth = {.per_wave = 11};
    run exact = make_run(truth, ""),
        noisy = make_run((plant){11, .noise = 0.004, .seed = (uint64_t)_i}, "");
    wg_series_list known, seen;
    ck_assert(wg_find_series(exact.rows, &known) && wg_find_series(noisy.rows, &seen));
    const int64_t picked = wg_best_batch(seen.items, &(wg_limits){0})->batch;
    ck_assert_double_gt(wg_find_batch(known.items, picked)->items_per_s,
                        0.98 * wg_find_batch(known.items, 55)->items_per_s);
    wg_series_free(&known);
    wg_series_free(&seen);
    forget(&exact);
    forget(&noisy);
}
END_TEST

START_TEST(the_knee_and_the_split_follow_from_the_times) {
    /* 200 + 100 b us: 90% of the rate at 64 needs b >= 13.7. */
    const char *text =
        advice_on((plant){0}, "", (wg_limits){.global_batch = 96, .max_memory_bytes = 10 * GIB});
    wg_expect_within(text, "knee: batch 14 (");
    wg_expect_within(text, "global batch 96: 3 x 32, about 10.000 ms a step");
    wg_expect_within(text, "lower bound");
    wg_expect_within(
        advice_on((plant){0}, "", (wg_limits){.global_batch = 96, .max_memory_bytes = GIB}),
        "no measured batch both divides it and fits");
}
END_TEST

START_TEST(sustained_rows_have_the_last_word) {
    const char *text = advice_on((plant){.per_wave = 19},
                                 "confirm,vendor,sustained,0,57,ok,7000,6990,7010,1,,\n"
                                 "confirm,vendor,sustained,0,38,ok,4100,4090,4110,1,,\n",
                                 (wg_limits){0});
    wg_expect_within(text, "best batch: 57 (");
    wg_expect_within(text, "take batch 38, which does as well or better in sustained mode");
    ck_assert_ptr_null(strstr(text, "mode sustained"));
}
END_TEST

START_TEST(padding_is_judged_by_its_rows) {
    wg_expect_within(
        advice_on((plant){0}, "pad,vendor,burst,1,8,ok,800,799,801,1,,head from 13 to 16\n",
                  (wg_limits){0}),
        "padding head from 13 to 16: +25.0% items a second at batch 8, so it is worth it");
    wg_expect_within(advice_on((plant){0},
                               "pad,vendor,burst,1,8,ok,980,900,1100,1,,head from 13 to 16\n",
                               (wg_limits){0}),
                     "no clear gain");
}
END_TEST

START_TEST(only_the_vendors_timed_rows_count) {
    const char *text =
        advice_on((plant){0},
                  ",auto,burst,0,1,ok,1,1,1,1,,\n,auto,burst,0,2,ok,1,1,1,1,,\n"
                  ",vendor,burst,0,65,wrong,1,1,1,1,,\n,vendor,burst,0,66,skipped,,,,,,\n",
                  (wg_limits){0});
    wg_expect_within(text, "of 63 steps");
    ck_assert_ptr_null(strstr(text, "auto"));
}
END_TEST

Suite *wg_test_suite(void) {
    TCase *tests = tcase_create("advice");
    tcase_add_loop_test(tests, a_wave_cliff_is_found_with_its_layers_and_cause, 0, 5);
    tcase_add_test(tests, frequent_switches_are_not_taken_for_scatter);
    tcase_add_test(tests, other_cliffs_are_a_switch_or_unexplained);
    tcase_add_loop_test(tests, noise_yields_no_cliffs, 0, 40);
    tcase_add_loop_test(tests, multiples_of_8_are_told_apart_from_waves, 0, 5);
    tcase_add_loop_test(tests, the_best_batch_keeps_to_the_limits, 0, WG_COUNT(CHOICES));
    tcase_add_loop_test(tests, the_pick_stays_near_the_best_under_noise, 0, 5);
    tcase_add_test(tests, the_knee_and_the_split_follow_from_the_times);
    tcase_add_test(tests, sustained_rows_have_the_last_word);
    tcase_add_test(tests, padding_is_judged_by_its_rows);
    tcase_add_test(tests, only_the_vendors_timed_rows_count);
    Suite *suite = suite_create("advice");
    suite_add_tcase(suite, tests);
    return suite;
}
