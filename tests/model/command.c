/* warpgauge-model as a user runs it, on the host. */
#include "tests/model/suite.h"

#include "bench/model/family.h"
#include "bench/model/measuring.h"
#include "bench/model/program.h"
#include "bench/model/request.h"
#include "tests/support/invoke.h"

#include <math.h>
#include <omp.h>
#include <sys/stat.h>
#include <unistd.h>

#define HOST "--device cpu --cache hot --iterations 6 --tune 1 --model net.csv "

static int model_main(int argc, char **argv) {
    static const wg_program program = {.family = &wg_model_family};
    omp_set_num_threads(1);
    return wg_model_main(&program, argc, argv);
}

static wg_process_result invoke(const char *flags) {
    return wg_await(wg_launch_main(model_main, flags));
}

static wg_process_result run(const char *table, const char *flags) {
    wg_write_file("net.csv", table);
    return invoke(flags);
}

static wg_process_result succeed(const char *table, const char *flags) {
    const wg_process_result ending = run(table, flags);
    ck_assert_msg(ending.status == 0, "%s%s", ending.out, ending.err);
    return ending;
}

START_TEST(rows_and_layers_are_written_and_advised_on_later) {
    const wg_process_result first =
        succeed(wg_tiny_tokens, HOST "--batch 1:3 --pass train --confirm 0 --out run");
    const wg_table *rows = wg_expect_table(wg_read_file("run/model.csv"));
    const wg_table *layers = wg_expect_table(wg_read_file("run/layers.csv"));
    ck_assert_uint_eq(wg_table_rows(rows), 3);
    const double time_us = wg_table_number(rows, 1, "time_us");
    ck_assert_double_eq_tol(wg_table_number(rows, 1, "items_per_s") * time_us, 2e6, 10);
    ck_assert_double_eq_tol(wg_table_number(rows, 1, "tokens_per_s") * time_us, 18e6, 100);
    ck_assert_str_eq(wg_table_text(rows, 1, "p95_us"), "");
    ck_assert_double_gt(wg_table_number(rows, 2, "framework_bytes"),
                        wg_table_number(rows, 1, "framework_bytes"));
    static const char *const counts[] = {"memory_bytes",    "weight_bytes",   "device_bytes",
                                         "framework_bytes", "gradient_bytes", "steps"};
    for (size_t i = 0; i < WG_COUNT(counts); i++) {
        const char *count = wg_table_text(rows, 1, counts[i]);
        ck_assert_msg(*count && !count[strspn(count, "0123456789")], "%s is %s", counts[i], count);
    }
    ck_assert_double_gt(wg_table_number(rows, 1, "optimiser_us"), 0);
    ck_assert_double_gt(wg_table_number(rows, 2, "memory_bytes"),
                        wg_table_number(rows, 1, "memory_bytes"));
    ck_assert_double_eq((double)wg_table_rows(layers), 3 * wg_table_number(rows, 0, "steps"));
    double shares = 0;
    for (size_t row = 0; row < wg_table_rows(layers); row++) {
        shares += wg_table_number(layers, row, "share_pct");
    }
    ck_assert_double_eq_tol(shares, 300, 0.1);
    wg_expect_within(wg_read_file("run/commands.txt"), "--confirm 0");
    wg_expect_within(first.out, "measures time, not accuracy");

    const char *advice = strstr(first.out, "\nadvice for net.csv, fp16, train");
    ck_assert_ptr_nonnull(advice);
    ck_assert_int_eq(unlink("net.csv"), 0);
    ck_assert_str_eq(invoke("--from run").out, advice);
    wg_expect_within(invoke("--from run --layers").out, "attention-grad");
}
END_TEST

START_TEST(finalists_are_confirmed_and_paddings_measured) {
    const wg_process_result ending =
        succeed(wg_tiny_tokens,
                HOST "--warmup 1 --batch 1,2 --pass train --global-batch 4 --format csv --out run");
    wg_expect_within(wg_read_file("run/layers.csv"), "\npad,net.csv,");
    const wg_table *rows = wg_expect_table(ending.out);
    const size_t last = wg_table_rows(rows) - 1;
    ck_assert_str_eq(wg_table_text(rows, 2, "sweep"), "pad");
    ck_assert_str_eq(wg_table_text(rows, last, "mode"), "sustained");
    ck_assert_double_eq(
        wg_table_number(rows, last, "batch") * wg_table_number(rows, last, "accumulate"), 4);
    wg_expect_within(ending.err, "sustained mode");
    wg_expect_within(ending.err, "measured as one step, sustained");
    wg_expect_within(ending.err, "padding head from 13 to 16");
}
END_TEST

/* The first release's rows have no framework_bytes. */
static const char *advice_on_old_rows(const char *model, const char *flops, const char *flags) {
    char rows[WG_TEXT_SIZE * 2] =
        "family,model,pass,batch,variant,status,time_us,memory_bytes,flops\n";
    wg_append(rows, sizeof rows, "model,%s,train,1,vendor,ok,10,1000,%s\n", model, flops);
    mkdir("old", 0777);
    wg_write_file("old/model.csv", rows);
    const wg_process_result ending = invoke(flags);
    ck_assert_msg(ending.status == 0, "%s", ending.err);
    return ending.out;
}

START_TEST(old_rows_get_their_frameworks_memory_where_the_network_is_known) {
    /* AdamW's update holds 20 bytes for each of GPT-2's 124 million weights. */
    wg_expect_within(advice_on_old_rows("gpt2-small", "", "--from old --max-memory 3G"), ": none");
    wg_expect_within(advice_on_old_rows("gpt2-small", "", "--from old --max-memory 4G"), ": 1 (");

    const wg_table *rows =
        wg_expect_table(succeed(wg_tiny_tokens, HOST "--pass train --format csv").out);
    const char *flops = wg_table_text(rows, 0, "flops"), *flags = "--from old --max-memory 4G";
    ck_assert_ptr_null(strstr(advice_on_old_rows("net.csv", flops, flags), "is assumed"));
    wg_expect_within(advice_on_old_rows("gone.csv", flops, flags), "is assumed");
    wg_write_file("net.csv", wg_tiny_images);
    wg_expect_within(advice_on_old_rows("net.csv", flops, flags), "is assumed");
}
END_TEST

START_TEST(a_script_gets_only_the_rows_that_it_asked_for) {
    const wg_process_result ending =
        succeed(wg_tiny_tokens, HOST "--batch 1,2 --pass decode --seq 32 --eager --format csv");
    const wg_table *rows = wg_expect_table(ending.out);
    ck_assert_uint_eq(wg_table_rows(rows), 2);
    ck_assert_str_eq(wg_table_text(rows, 0, "eager"), "1");
    ck_assert_double_eq(wg_table_number(rows, 0, "kv_bytes"), 32 * 2 * (32 + 128) * 2);
    ck_assert_ptr_null(strstr(ending.err, "advice"));
}
END_TEST

START_TEST(a_row_says_what_fell_back) {
    const wg_table *rows =
        wg_expect_table(succeed(wg_tiny_tokens, HOST "--dtype int8,tf32,bf16 --format csv").out);
    wg_expect_within(wg_table_text(rows, 0, "note"), "attention fell back to fp16 (2 layers)");
    wg_expect_within(wg_table_text(rows, 1, "note"), "attention fell back to fp32");
    ck_assert_str_eq(wg_table_text(rows, 1, "fallbacks"), "dtype");
    ck_assert_str_eq(wg_table_text(rows, 2, "note"), "");
}
END_TEST

START_TEST(a_batch_that_does_not_fit_is_skipped_with_its_size) {
    const wg_process_result ending = run(wg_tiny_tokens, HOST "--batch 8K --seq 1M --format csv");
    const wg_table *rows = wg_expect_table(ending.out);
    ck_assert_int_eq(ending.status, WG_EXIT_FAILED);
    ck_assert_str_eq(wg_table_text(rows, 0, "status"), "skipped");
    wg_expect_within(wg_table_text(rows, 0, "note"), "GiB) of memory");
}
END_TEST

START_TEST(resuming_keeps_the_earlier_layers) {
    succeed(wg_tiny_images, HOST "--batch 1 --confirm 0 --out run");
    const size_t steps = wg_table_rows(wg_expect_table(wg_read_file("run/layers.csv")));
    succeed(wg_tiny_images, HOST "--batch 1,2 --confirm 0 --out run --resume");
    ck_assert_uint_eq(wg_table_rows(wg_expect_table(wg_read_file("run/layers.csv"))), 2 * steps);
}
END_TEST

START_TEST(a_table_that_is_called_layers_is_not_overwritten) {
    wg_write_file("layers.csv", wg_tiny_images);
    const wg_process_result ending = invoke("--device cpu --model layers.csv --batch 1 --out .");
    ck_assert_int_eq(ending.status, WG_EXIT_USAGE);
    wg_expect_within(ending.err, "--out .: layers.csv is there already");
    ck_assert_str_eq(wg_read_file("layers.csv"), wg_tiny_images);
}
END_TEST

/* Where a text's first `lines` lines end. */
static size_t end_of_lines(const char *text, size_t lines) {
    size_t end = 0;
    for (; lines > 0; lines--) {
        end += strcspn(text + end, "\n") + 1;
    }
    return end;
}

/* A kill leaves `_i` whole rows, and the layers of later ones too, the last of them torn. */
START_TEST(resuming_gives_each_row_its_layers_once) {
    succeed(wg_tiny_images, HOST "--batch 1:3 --confirm 0 --out run");
    const char *before = wg_read_file("run/layers.csv");
    const size_t steps = wg_table_rows(wg_expect_table(before)) / 3;
    const size_t saved = (size_t)_i;
    ck_assert_int_eq(truncate("run/model.csv",
                              (off_t)end_of_lines(wg_read_file("run/model.csv"), 1 + saved) + 9),
                     0);
    ck_assert_int_eq(truncate("run/layers.csv", (off_t)strlen(before) - 70), 0);
    succeed(wg_tiny_images, HOST "--batch 1:3 --confirm 0 --out run --resume");
    const char *after = wg_read_file("run/layers.csv");
    const wg_table *layers = wg_expect_table(after);
    ck_assert_uint_eq(wg_table_rows(layers), 3 * steps);
    for (size_t row = 0; row < 3 * steps; row++) {
        ck_assert_uint_eq((size_t)wg_table_number(layers, row, "batch"), row / steps + 1);
        ck_assert_uint_eq((size_t)wg_table_number(layers, row, "step"), row % steps + 1);
    }
    ck_assert_mem_eq(after, before, end_of_lines(before, 1 + saved * steps));
    wg_expect_within(
        succeed(wg_tiny_images, HOST "--batch 1:3 --confirm 0 --out run --resume --layers").out,
        "classify");
    ck_assert_str_eq(wg_read_file("run/layers.csv"), after);
}
END_TEST

static const char *const MISUSES[][2] = {
    {"--model resnet5", "is not one of resnet50"},
    {"--model missing.csv", "missing.csv"},
    {"--model resnet50 --dtype int8 --pass train", "int8 except to train"},
    {"--model resnet50 --dtype fp64", "networks take dtype"},
    {"--model resnet50 --recompute", "go with pass train"},
    {"--model resnet50 --pass decode", "for language models"},
    {"--batch 1 --config fast", "a network has many"},
    {"--batch 1 --max-latency soon", "--max-latency soon: expected a time"},
    {"--batch 1 --max-memory 16", "with its unit"},
    {"--batch 1 --max-memory", "needs a value"},
    {"--batch 1 --calibrate 9G", "a batch and a size"},
    {"--model resnet50,vit-b16 --calibrate 8:9G", "belongs to one model"},
    {"--model resnet50 --calibrate fp32:8:9G --calibrate 8:9G", "no such network"},
    {"--batch 1 --global-batch 8 --global-batch 8", "given twice"},
    {"--from nowhere", "nowhere: No such file"},
    {"--from nowhere --batch 2", "cannot go with --batch"},
};

START_TEST(misuse_is_refused_before_anything_runs) {
    const wg_process_result ending = run("", MISUSES[_i][0]);
    ck_assert_int_eq(ending.status, WG_EXIT_USAGE);
    wg_expect_within(ending.err, MISUSES[_i][1]);
    ck_assert_str_eq(ending.out, "");
}
END_TEST

START_TEST(amounts_have_units) {
    double amount = 0;
    wg_reason why;
    ck_assert(wg_parse_latency("2.5", &amount, &why) && amount == 2500);
    ck_assert(wg_parse_latency("800us", &amount, &why) && amount == 800);
    ck_assert(wg_parse_memory("1.5G", &amount, &why) && amount == 0x1.8p30);
    ck_assert(wg_parse_memory("80 GB", &amount, &why) && amount == 80e9);
    ck_assert(!wg_parse_latency("0ms", &amount, &why) && !wg_parse_latency("1.2.3", &amount, &why));
    ck_assert(!wg_parse_memory("-1G", &amount, &why) && !wg_parse_memory("G", &amount, &why));
}
END_TEST

START_TEST(a_percentile_is_one_of_the_samples) {
    double values[200];
    for (size_t i = 0; i < WG_COUNT(values); i++) {
        values[i] = (double)(i * 7 % WG_COUNT(values) + 1);
    }
    ck_assert_double_eq(wg_percentile(values, WG_COUNT(values), 0.95), 190);
    ck_assert(isnan(wg_percentile(values, WG_COUNT(values), 0.99)));
    ck_assert(isnan(wg_percentile(values, 8, 0.95)));
    ck_assert(isnan(wg_percentile(values, 0, 0.99)));
}
END_TEST

TCase *wg_command_tests(void) {
    TCase *tests = wg_scratch_tests("command");
    tcase_add_test(tests, rows_and_layers_are_written_and_advised_on_later);
    tcase_add_test(tests, finalists_are_confirmed_and_paddings_measured);
    tcase_add_test(tests, old_rows_get_their_frameworks_memory_where_the_network_is_known);
    tcase_add_test(tests, a_script_gets_only_the_rows_that_it_asked_for);
    tcase_add_test(tests, a_row_says_what_fell_back);
    tcase_add_test(tests, a_batch_that_does_not_fit_is_skipped_with_its_size);
    tcase_add_test(tests, resuming_keeps_the_earlier_layers);
    tcase_add_test(tests, a_table_that_is_called_layers_is_not_overwritten);
    tcase_add_loop_test(tests, resuming_gives_each_row_its_layers_once, 0, 3);
    tcase_add_loop_test(tests, misuse_is_refused_before_anything_runs, 0, WG_COUNT(MISUSES));
    tcase_add_test(tests, amounts_have_units);
    tcase_add_test(tests, a_percentile_is_one_of_the_samples);
    return tests;
}
