/* Advice on made-up rows of a network with two layers: `steady`, whose time follows the batch, and
 * `tiled`, which has what each test asks for. */
#include "bench/analysis/advice.h"
#include "harness/base/hash.h"
#include "tests/support/invoke.h"
#include "tests/support/support.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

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
} scenario;

static double normal(uint64_t seed, int index) {
    double sum = -6;
    for (int i = 0; i < 12; i++) {
        sum += ldexp((double)wg_hash(seed, (uint64_t)index * 12 + (uint64_t)i), -64);
    }
    return sum;
}

static bool has_switched(const scenario *what, int batch) {
    return what->zigzags ? batch % 2 == 0 : what->switches_at && batch >= what->switches_at;
}

static double tiled_us(const scenario *what, int batch) {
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

/* With the context, a batch holds 1 GiB, and a quarter more an item. `more` are further rows of
 * model.csv. */
static run make_run(scenario what, const char *more) {
    char *texts[2] = {NULL, NULL};
    size_t sizes[2];
    FILE *rows = open_memstream(&texts[0], &sizes[0]),
         *layers = open_memstream(&texts[1], &sizes[1]);
    fputs("sweep,variant,mode,pad,batch,status,time_us,time_lo_us,time_hi_us,framework_bytes,"
          "optimiser_us,padding\n",
          rows);
    fputs("variant,batch,step,layer,op,time_us,config,waves,shape\n", layers);
    for (int batch = 1; batch <= BATCHES; batch++) {
        const double chance = exp(what.noise * normal(what.seed, batch));
        const double steady = (200 + 50 * batch) * chance, tiled = tiled_us(&what, batch) * chance;
        const double total = steady + tiled;
        fprintf(rows, ",vendor,burst,0,%d,ok,%f,%f,%f,%.0f,100,\n", batch, total, total * 0.999,
                total * 1.001, (1 + batch / 4.0) * GIB - WG_CONTEXT_MIB * 0x1p20);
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

static const char *advice_of(const wg_table *rows, const wg_table *layers, wg_limits limits) {
    static char text[1 << 14];
    FILE *stream = fmemopen(text, sizeof text, "w");
    ck_assert(wg_print_advice(stream, rows, layers, &limits, NULL));
    fclose(stream);
    return text;
}

static const char *advice_on(scenario what, const char *more, wg_limits limits) {
    run made = make_run(what, more);
    const char *text = advice_of(made.rows, made.layers, limits);
    forget(&made);
    return text;
}

static const char *plain_advice(scenario what) {
    return advice_on(what, "", (wg_limits){0});
}

START_TEST(a_wave_cliff_is_found_with_its_layers_and_cause) {
    const char *text =
        plain_advice((scenario){.per_wave = 33, .noise = 0.002, .seed = (uint64_t)_i});
    wg_expect_within(text, "at 1 of 63 steps\n    33 to 34: +");
    wg_expect_within(
        text, "from gemm tiled0 and 1 like it: 34 needs 2 waves of 128x192 tiles where 33 needs 1");
    ck_assert_ptr_null(strstr(text, "steady"));
}
END_TEST

START_TEST(other_cliffs_are_a_switch_or_unexplained) {
    wg_expect_within(plain_advice((scenario){.switches_at = 41}),
                     "1 like it: the config changes from 'algo66_128x192' to 'algo66_64x64'");
    wg_expect_within(plain_advice((scenario){.slows_at = 41}), "1 like it: unexplained");
}
END_TEST

/* A library picks other kernels at most batches, so that a real network's curve is jagged. */
START_TEST(frequent_switches_are_not_taken_for_scatter) {
    const char *text = plain_advice((scenario){.zigzags = true, .noise = 0.002});
    wg_expect_within(text, "over 3.0% at 30 of 63 steps");
    wg_expect_within(text, "63 to 64: +");
}
END_TEST

START_TEST(noise_yields_no_cliffs) {
    const char *text =
        plain_advice((scenario){.noise = 0.003 * (1 + _i % 8), .seed = (uint64_t)_i});
    wg_expect_within(text, "at 0 of 63 steps");
    ck_assert_ptr_null(strstr(text, "for vendor: holds"));
}
END_TEST

/* A wave that fills every 16 batches also makes some multiples of 8 the cheapest. */
START_TEST(multiples_of_8_are_told_apart_from_waves) {
    const uint64_t seed = (uint64_t)_i;
    const char *eights = plain_advice((scenario){.off_eights = 0.2, .noise = 0.002, .seed = seed});
    wg_expect_within(eights, "\"multiples of 8 are cheaper\" for vendor: holds");
    ck_assert_ptr_null(strstr(eights, "waves of"));
    const char *waves = plain_advice((scenario){.per_wave = 16, .noise = 0.002, .seed = seed});
    wg_expect_within(waves, "\"multiples of 8 are cheaper\" for vendor: does not hold");
    wg_expect_within(waves, "3 of 7 left out at wave boundaries");
}
END_TEST

static wg_limits calibrated(wg_limits limits, const char *calibrations) {
    wg_reason why = {{0}};
    ck_assert_msg(!calibrations || wg_parse_calibrations(calibrations, &limits.memory, &why), "%s",
                  why.text);
    return limits;
}

static const struct {
    double latency_us, gib;
    const char *calibrations;
    int64_t best, rule;
} CHOICES[] = {
    {.best = 57, 64},
    {.latency_us = 4300, .best = 38, 32},
    {.gib = 11.6, .best = 38, 32},
    {.gib = 10.5, .best = 38, 32},
    {.gib = 10.49, .best = 37, 32},
    /* Above the calibrated batch, the 2 GiB more may be half a GiB an item. */
    {.gib = 29.5, "4:4G", 38, 32},
    {.gib = 29.4, "4:4G", 37, 32},
    /* Below it, the 17 GiB more may be fixed. */
    {.gib = 23, "64:34G", 19, 8},
    /* 3 GiB, and an eighth an item, in either order. */
    {.gib = 7.75, "8:4G,16:5G", 38, 24},
    {.gib = 7.74, "16:5G,8:4G", 37, 24},
    {.latency_us = 1, .best = 0, 0},
};

static int64_t batch_of(const wg_batch_point *point) {
    return point ? point->batch : 0;
}

static wg_finalists finalists_of(const run *made, wg_limits limits, wg_series_list *list) {
    ck_assert(wg_find_series(made->rows, list));
    ck_assert_uint_eq(list->count, 1);
    wg_estimate_memory(made->rows, list->items, &limits.memory);
    return wg_choose_finalists(list->items, &limits);
}

START_TEST(the_best_batch_keeps_to_the_limits) {
    run made = make_run((scenario){.per_wave = 19}, "");
    wg_series_list list;
    const wg_limits limits = {CHOICES[_i].latency_us, .max_memory_bytes = CHOICES[_i].gib * GIB};
    const wg_finalists chosen =
        finalists_of(&made, calibrated(limits, CHOICES[_i].calibrations), &list);
    ck_assert_int_eq(batch_of(chosen.best), CHOICES[_i].best);
    ck_assert_int_eq(batch_of(chosen.rounded), CHOICES[_i].rule);
    wg_series_free(&list);
    forget(&made);
}
END_TEST

/* Each repeat's pick is judged by the true rates, which the noise hides. */
START_TEST(the_pick_stays_near_the_best_under_noise) {
    const scenario truth = {.per_wave = 11};
    run exact = make_run(truth, ""),
        noisy = make_run((scenario){11, .noise = 0.004, .seed = (uint64_t)_i}, "");
    wg_series_list known, seen;
    finalists_of(&exact, (wg_limits){0}, &known);
    const int64_t picked = finalists_of(&noisy, (wg_limits){0}, &seen).best->batch;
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
        advice_on((scenario){0}, "", (wg_limits){.global_batch = 96, .max_memory_bytes = 10 * GIB});
    wg_expect_within(text, "knee: batch 14 (");
    wg_expect_within(text, "global batch 96: 3 x 32, about 10.000 ms a step");
    wg_expect_within(text, "best batch within 10 GiB: 32 (");
    wg_expect_within(advice_on((scenario){0}, "", (wg_limits){2000, .global_batch = 96}),
                     "global batch 96: 6 x 16");
    wg_expect_within(
        advice_on((scenario){0}, "", (wg_limits){.global_batch = 96, .max_memory_bytes = GIB}),
        "no measured batch both divides it and fits");
}
END_TEST

/* The standard suite sweeps a network on our kernels, and times one batch on the vendor's. */
START_TEST(a_network_gets_one_recommendation) {
    static const char csv[] = "variant,batch,status,time_us\n"
                              "auto,16,ok,600\nauto,64,ok,1900\nvendor,16,ok,650\n";
    wg_table *rows = wg_table_parse("made up", csv, strlen(csv), WG_WHOLE_FILE, &(wg_reason){{0}});
    const char *best =
        strstr(advice_of(rows, NULL, (wg_limits){.max_latency_us = 2000}), "best batch");
    wg_expect_within(best, "within 2 ms: 64 (");
    ck_assert_ptr_null(strstr(best + 1, "best batch"));
    wg_table_free(rows);
}
END_TEST

#define SUSTAINED(batch, us) "confirm,vendor,sustained,0," #batch ",ok," #us ",,,1,,\n"

/* In bursts, 38 takes 4000 us and 57 takes 5900. Without limits the finalists are 57, 56 and 64;
 * within 4300 us, 38, 37 and 32. */
static const struct {
    double latency_us;
    const char *rows, *advice;
} CONFIRMED[] = {
    {0, SUSTAINED(57, 5900) SUSTAINED(56, 5850) SUSTAINED(64, 7200), "best batch: 57 ("},
    {0, SUSTAINED(57, 7000) SUSTAINED(56, 6000) SUSTAINED(64, 9000), "best batch: 56 ("},
    /* Finalists of another limit, with and without the best of this one. */
    {0, SUSTAINED(38, 3000) SUSTAINED(37, 3000) SUSTAINED(32, 3000), "best batch: 57 ("},
    {0, SUSTAINED(57, 9000) SUSTAINED(8, 100), "best batch: 57 ("},
    {4300, SUSTAINED(57, 5900) SUSTAINED(19, 1000), "4.3 ms: 38 ("},
    /* The best, or every finalist, is too slow once the card has lost clock. */
    {4300, SUSTAINED(38, 4400) SUSTAINED(37, 4290) SUSTAINED(32, 4100), "4.3 ms: 37 ("},
    {4300, SUSTAINED(38, 8000) SUSTAINED(37, 7900) SUSTAINED(32, 7400), "4.3 ms: 19 ("},
    {4300, SUSTAINED(38, 8000), "4.3 ms: 19 ("},
};

START_TEST(only_these_limits_finalists_decide) {
    const char *text = advice_on((scenario){.per_wave = 19}, CONFIRMED[_i].rows,
                                 (wg_limits){.max_latency_us = CONFIRMED[_i].latency_us});
    wg_expect_within(text, CONFIRMED[_i].advice);
    ck_assert_ptr_null(strstr(strstr(text, "best batch") + 1, "best batch"));
    ck_assert_ptr_null(strstr(text, "mode sustained"));
}
END_TEST

/* Whatever the limits, and whichever batches some earlier run confirmed. */
START_TEST(the_recommendation_keeps_every_limit) {
    uint64_t state = (uint64_t)_i;
    char more[WG_TEXT_SIZE * 16] = "";
    for (int batch = 1; batch <= BATCHES; batch++) {
        if (wg_random_below(&state, 4) > 0) {
            wg_append(more, sizeof more, "confirm,vendor,sustained,0,%d,ok,%d,,,1,,\n", batch,
                      (200 + 100 * batch) * (90 + (int)wg_random_below(&state, 50)) / 100);
        }
    }
    run made = make_run((scenario){11, .noise = 0.02, .seed = state}, more);
    wg_series_list list;
    ck_assert(wg_find_series(made.rows, &list) && list.count == 2);
    wg_estimate_memory(made.rows, list.items, &(wg_memory_options){0});
    for (int trial = 0; trial < 50; trial++) {
        const wg_limits limits = {(double)(2000 + wg_random_below(&state, 6000)),
                                  (double)(2 + wg_random_below(&state, 16)) * GIB,
                                  .global_batch = 48 * wg_random_below(&state, 3)};
        const wg_batch_point *chosen =
            wg_recommend_batch(list.items, list.items + 1, &limits).batch;
        ck_assert_ptr_nonnull(chosen);
        const wg_batch_point *sustained = wg_find_batch(list.items + 1, chosen->batch);
        ck_assert(chosen->time_us.median <= limits.max_latency_us &&
                  (!sustained || sustained->time_us.median <= limits.max_latency_us) &&
                  (1 + (double)chosen->batch / 4) * GIB <= limits.max_memory_bytes &&
                  limits.global_batch % chosen->batch == 0);
    }
    wg_series_free(&list);
    forget(&made);
}
END_TEST

static const char SEVERAL[] =
    "model,dtype,pass,seq,batch,variant,status,time_us,framework_bytes,gradient_bytes\n"
    "a,fp16,train,0,2,vendor,ok,10,2e9,1e9\na,fp16,train,0,4,vendor,ok,11,3e9,1e9\n"
    "a,fp32,train,0,2,vendor,ok,10,2e9,1e9\na,fp32,train,0,4,vendor,ok,11,3e9,1e9\n"
    "b,fp16,infer,64,2,vendor,ok,10,2e9,\nb,fp16,infer,128,2,vendor,ok,11,3e9,\n";

static const char *const CALIBRATIONS[][2] = {
    {"a:fp16:2:3G, fp16:a:4:5G,fp32:2:3G,seq=64:2:1G", NULL},
    {"2:3G",
     "belongs to one dtype, and the run has fp16 and fp32; say which, as in dtype=fp16:2:3G"},
    {"fp16:2:3G", "belongs to one model"},
    {"b:2:3G", "belongs to one seq"},
    {"c:2:3G", "--calibrate c:2:3G: the run has no such network"},
    {"fp32:2:3G,fp32:2:4G", "both the larger batch and the larger size"},
    {"fp32:2:3G,fp32:4:2G", "both the larger batch and the larger size"},
    {"fp32:1:1G,fp32:2:2G,a:fp32:3:3G", "one calibration or two, not 3"},
    {"9G", "a batch and a size"},
    {"fp32:2:3G,", "a batch and a size"},
    {"fp32:2:3", "with its unit"},
};

START_TEST(a_calibration_belongs_to_one_network_and_type) {
    wg_memory_options options = {0};
    wg_reason why = {{0}};
    const bool is_taken = wg_parse_calibrations(CALIBRATIONS[_i][0], &options, &why) &&
                          wg_check_calibrations(wg_expect_table(SEVERAL), &options, &why);
    ck_assert_msg(is_taken == !CALIBRATIONS[_i][1], "%s", why.text);
    wg_expect_within(why.text, is_taken ? "" : CALIBRATIONS[_i][1]);
}
END_TEST

START_TEST(a_calibration_leaves_other_series_alone) {
    const char *text = advice_of(wg_expect_table(SEVERAL), NULL,
                                 calibrated((wg_limits){.max_memory_bytes = 4 * GIB}, "fp32:2:4G"));
    const char *second = strstr(text, "advice for a, fp32");
    ck_assert(second && strstr(text, "4 GiB: 4 (") < second);
    wg_expect_within(second, "4 GiB: 2 (");
    wg_expect_within(second, "memory: calibrated");
}
END_TEST

START_TEST(accumulating_leaves_room_for_the_gradients) {
    const wg_table *rows = wg_expect_table(SEVERAL);
    wg_expect_within(advice_of(rows, NULL, (wg_limits){0, 4e9, .global_batch = 4}), "4: 1 x 4");
    wg_expect_within(advice_of(rows, NULL, (wg_limits){0, 4e9, .global_batch = 8}), "8: 4 x 2");
}
END_TEST

START_TEST(an_unknown_frameworks_memory_is_assumed_aloud) {
    const wg_table *rows = wg_expect_table("batch,variant,status,time_us,memory_bytes\n"
                                           "1,vendor,ok,10,1e9\n4,vendor,ok,11,4e9\n");
    const char *text = advice_of(rows, NULL, (wg_limits){.max_memory_bytes = 8 * GIB});
    wg_expect_within(text, "8 GiB: 1 (");
    wg_expect_within(text, "no framework_bytes");
}
END_TEST

START_TEST(a_percentile_of_too_few_samples_is_not_quoted) {
    const wg_table *rows = wg_expect_table("batch,variant,status,time_us,samples,p99_us\n1,vendor,"
                                           "ok,10,8,2000\n2,vendor,ok,11,1000,3000\n");
    const char *text = advice_of(rows, NULL, (wg_limits){.max_latency_us = 10});
    wg_expect_within(text, ": 1 (100000.0 items/s, 0.010 ms)");
    wg_expect_within(text, "0.011 ms, P99 3.000 ms)");
}
END_TEST

/* Each network has a cliff, and layers that explain it. */
static double seconds_to_advise(int networks) {
    char *texts[2] = {NULL, NULL};
    size_t sizes[2];
    FILE *rows = open_memstream(&texts[0], &sizes[0]),
         *layers = open_memstream(&texts[1], &sizes[1]);
    fputs("seq,batch,variant,status,time_us,time_lo_us,time_hi_us\n", rows);
    fputs("seq,batch,variant,step,op,time_us\n", layers);
    for (int i = 0; i < 2 * networks; i++) {
        const int us = i % 2 ? 300 : 100;
        fprintf(rows, "%d,%d,auto,ok,%d,%d,%d\n", i / 2, 1 + i % 2, us, us - 1, us + 1);
        fprintf(layers, "%d,%d,auto,1,gemm,%d\n", i / 2, 1 + i % 2, us);
    }
    run made = {parse(rows, &texts[0]), parse(layers, &texts[1])};
    FILE *nowhere = fopen("/dev/null", "w");
    const clock_t start = clock();
    ck_assert(wg_print_advice(nowhere, made.rows, made.layers, &(wg_limits){0}, NULL));
    const double seconds = (double)(clock() - start) / CLOCKS_PER_SEC;
    fclose(nowhere);
    forget(&made);
    return seconds;
}

/* In processor time, which other processes do not add to. Quadratic work would give 400. */
START_TEST(advice_takes_time_in_proportion_to_its_input) {
    ck_assert_double_lt(seconds_to_advise(4000), 100 * seconds_to_advise(200));
}
END_TEST

START_TEST(padding_is_judged_by_its_rows) {
    wg_expect_within(
        advice_on((scenario){0}, "pad,vendor,burst,1,8,ok,800,799,801,1,,head from 13 to 16\n",
                  (wg_limits){0}),
        "padding head from 13 to 16: +25.0% items a second at batch 8, so it is worth it");
    wg_expect_within(advice_on((scenario){0},
                               "pad,vendor,burst,1,8,ok,980,900,1100,1,,head from 13 to 16\n",
                               (wg_limits){0}),
                     "no clear gain");
}
END_TEST

START_TEST(only_the_vendors_timed_rows_count) {
    const char *text =
        advice_on((scenario){0},
                  ",auto,burst,0,1,ok,1,1,1,1,,\n,auto,burst,0,2,ok,1,1,1,1,,\n"
                  ",vendor,burst,0,65,wrong,1,1,1,1,,\n,vendor,burst,0,66,skipped,,,,,,\n",
                  (wg_limits){0});
    wg_expect_within(text, "of 63 steps");
    ck_assert_ptr_null(strstr(text, "of auto"));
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
    tcase_add_test(tests, a_network_gets_one_recommendation);
    tcase_add_loop_test(tests, only_these_limits_finalists_decide, 0, WG_COUNT(CONFIRMED));
    tcase_add_loop_test(tests, the_recommendation_keeps_every_limit, 0, 10);
    tcase_add_loop_test(tests, a_calibration_belongs_to_one_network_and_type, 0,
                        WG_COUNT(CALIBRATIONS));
    tcase_add_test(tests, a_calibration_leaves_other_series_alone);
    tcase_add_test(tests, accumulating_leaves_room_for_the_gradients);
    tcase_add_test(tests, an_unknown_frameworks_memory_is_assumed_aloud);
    tcase_add_test(tests, a_percentile_of_too_few_samples_is_not_quoted);
    tcase_add_test(tests, advice_takes_time_in_proportion_to_its_input);
    tcase_add_test(tests, padding_is_judged_by_its_rows);
    tcase_add_test(tests, only_the_vendors_timed_rows_count);
    Suite *suite = suite_create("advice");
    suite_add_tcase(suite, tests);
    return suite;
}
