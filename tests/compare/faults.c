/* Faults planted in a real H100 run. */
#include "bench/analysis/label.h"
#include "bench/tools/compare/runs.h"
#include "harness/base/hash.h"
#include "harness/table/writer.h"
#include "tests/compare/suite.h"

#include <math.h>
#include <stdlib.h>
#include <sys/stat.h>

#define TIMES "time_us time_lo_us time_hi_us"

static const wg_compare_rules RULES = {.threshold_pct = 3, .spread_pct = (double)NAN};

/* In the family's rows whose `where` is `is`, or in all, the columns are scaled or else set. */
typedef struct {
    const char *family, *where, *is, *columns;
    double factor;
    const char *text;
    double (*vary)(size_t row); /* in place of the factor */
} edit;

static void write_edited(const char *path, const wg_table *table, const edit *change) {
    FILE *file = fopen(path, "w");
    wg_writer writer;
    for (size_t row = 0; row < wg_table_rows(table); row++) {
        const bool is_chosen =
            change &&
            (!change->where || strcmp(wg_table_text(table, row, change->where), change->is) == 0);
        wg_cells cells = {.count = 0};
        for (size_t i = 0; i < wg_table_columns(table); i++) {
            const char *column = wg_table_heading(table, i);
            if (!is_chosen || !wg_is_listed(change->columns, column)) {
                wg_put_text(&cells, column, wg_table_cell(table, row, i));
            } else if (change->text) {
                wg_put_text(&cells, column, change->text);
            } else {
                wg_put_real(&cells, column,
                            wg_table_number(table, row, column) *
                                (change->vary ? change->vary(row) : change->factor),
                            9);
            }
        }
        writer = row == 0 ? wg_writer_begin(file, WG_AS_CSV, &cells) : writer;
        wg_writer_add(&writer, &cells);
    }
    fclose(file);
}

/* Copies the fixture to "new", with the edits, which end with one that has no family. */
static void put_edited(const edit *edits, bool is_other_card) {
    wg_run_set set = {0};
    wg_reason why;
    ck_assert_msg(wg_add_run(&set, "format-1", &why), "%s", why.text);
    wg_results *run = set.runs.items;
    mkdir("new", ACCESSPERMS);
    for (size_t i = 0; i < run->tables.count; i++) {
        const wg_named_table *named = &run->tables.items[i];
        const edit *change = edits;
        while (change->family && strcmp(change->family, named->name) != 0) {
            change++;
        }
        char path[WG_TEXT_SIZE];
        snprintf(path, sizeof path, "new/%s.csv", named->name);
        write_edited(path, named->table, change->family ? change : NULL);
    }
    if (is_other_card) {
        wg_environment_set(&run->environment, "uuid", "GPU-other");
    }
    FILE *file = fopen("new/environment.csv", "w");
    wg_environment_write(&run->environment, file);
    fclose(file);
    wg_free_run_set(&set);
}

static const wg_comparison *judge(edit change, bool is_other_card) {
    put_edited((const edit[]){change, {0}}, is_other_card);
    return wg_judge_paths("format-1", "new", RULES);
}

static const struct {
    edit change;
    const char *said;
} FAULTS[] = {
    {{"load", "test", "serve", TIMES, .factor = 1.4}, "+40.0%"},
    {{"load", "tenant", "pcie", "dropped", .text = "1"}, "dropped 1, was 0"},
    {{"load", "test", "ramp", "capacity_per_s", .factor = 0.75},
     "capacity_per_s 2257.2, was 3009.6"},
    {{"load", "test", "ramp", "slo_per_s", .factor = 0.7}, "slo_per_s 2202.4, was 3146.3"},
    {{"load", "test", "ramp", "slo_per_s", .text = ""}, "slo_per_s -, was 3146.3"},
    {{"load", "test", "soak", "p99_us", .factor = 2}, "p99_us 5683.9, was 2841.9"},
    {{"load", "test", "soak", "p999_us", .factor = 3}, "p999_us 11863, was 3954.3"},
    {{"load", "test", "ramp", "knee_per_s", .factor = 0.5}, "knee_per_s 888.89, was 1777.8"},
    {{"load", "test", "soak", "served_per_s", .text = "0"}, "served_per_s 0, was 6752.6"},
    {{"model", "batch", "256", "memory_bytes workspace_bytes", .factor = 1.2}, "memory_bytes "},
    {{"load", "test", "soak", "p95_us", .factor = 1.5}, "p95_us 3080.3, was 2053.6"},
    {{"load", "test", "soak", "leak_pct", .text = "5"}, "leak_pct 5, was 0"},
    {{"model", "batch", "256", "memory_bytes", .factor = 1.05}, "memory_bytes "},
    {{"model", "batch", "256", "p99_us", .factor = 1.5}, "p99_us "},
    {{"gemm", "batch", "16", "workspace_bytes", .text = "1000000000"}, "workspace_bytes "},
    {{"doctor", "check", "ecc", "verdict", .text = "fail"}, "check=ecc card=0"},
    {{"conv", "variant", "naive", "status", .text = "failed"}, "1 broken"}};

START_TEST(each_fault_fails_on_any_card_and_is_named) {
    wg_link_fixtures();
    for (int is_other_card = 0; is_other_card < 2; is_other_card++) {
        put_edited((const edit[]){FAULTS[_i].change, {0}}, is_other_card);
        wg_expect_within(wg_expect_compare("format-1 new", 1), FAULTS[_i].said);
    }
}
END_TEST

START_TEST(a_health_check_fails_only_when_it_is_new) {
    wg_link_fixtures();
    judge((edit){"doctor", "check", "ecc", "verdict", .text = "fail"}, false);
    wg_expect_compare("new new", 0);
    wg_expect_within(wg_expect_compare("new format-1", 0), "1 fixed");
    wg_expect_compare("format-1/gemm.csv new", 1);
}
END_TEST

/* In memory, since there is a comparison for each row. */
START_TEST(every_row_fails_alone_from_the_limit_that_is_stated) {
    wg_link_fixtures();
    const double unseen_pct = judge((edit){0}, _i)->unseen.most_pct;
    ck_assert_double_lt(unseen_pct, 36);
    wg_run_set set = {0};
    wg_reason why;
    ck_assert(wg_add_run(&set, "format-1", &why) && wg_add_run(&set, "new", &why));
    ck_assert(wg_match_rows(set.runs.items, 2, false, &set.matrix));
    const wg_results *run = &set.runs.items[WG_NEW_RUN];
    for (wg_record *row = run->rows; row < run->rows + run->row_count; row++) {
        const wg_record kept = *row;
        const double factor = 1.001 + unseen_pct / 100;
        row->time_us *= factor;
        row->low_us *= factor;
        row->high_us *= factor;
        wg_comparison found;
        ck_assert(wg_compare_runs(&set.matrix, &RULES, &found));
        ck_assert_msg(wg_count_regressions(&found) == row->is_ok, "%s", row->axes);
        free(found.pairs);
        *row = kept;
    }
    wg_free_run_set(&set);
}
END_TEST

static double between(size_t row, double least, double most) {
    return least + (most - least) * (double)(wg_hash(7, row) % 1001) / 1000;
}

static double as_transfers(size_t row) {
    return between(row, 0.88, 1.19);
}

static double as_servers(size_t row) {
    return between(row, 0.95, 1.09);
}

static double as_kernels(size_t row) {
    return between(row, 0.96, 1.043);
}

/* By as much as two H100 machines have been seen to differ. */
START_TEST(another_healthy_machine_passes_both_ways) {
    wg_link_fixtures();
    put_edited((const edit[]){{"transfer", .columns = TIMES, .factor = 1.19,
                               .vary = _i ? as_transfers : NULL},
                              {"load", .columns = TIMES " p95_us p99_us p99_us_lo p99_us_hi",
                               .factor = 1.09, .vary = _i ? as_servers : NULL},
                              {"model", .columns = TIMES, .factor = 1.016},
                              {"gemm", .columns = TIMES, .vary = as_kernels},
                              {"memory", "bytes", "33554432", TIMES, .factor = 1.3},
                              {0}},
               true);
    wg_expect_compare("format-1 new", 0);
    wg_expect_compare("new format-1", 0);
}
END_TEST

START_TEST(rows_that_move_together_count_for_more_than_one) {
    wg_link_fixtures();
    ck_assert(wg_comparison_passes(
        judge((edit){"transfer", "bytes", "4096", TIMES, .factor = 1.2}, false)));
    judge((edit){"transfer", "test", "copy", TIMES, .factor = 1.2}, false);
    wg_expect_within(wg_expect_compare("format-1 new", 1), "whose median is 20.0% worse");
    ck_assert(
        wg_comparison_passes(judge((edit){"gemm", "batch", "16", TIMES, .factor = 1.036}, false)));
    ck_assert(!wg_comparison_passes(
        judge((edit){"gemm", "variant", "auto", TIMES, .factor = 1.036}, false)));
}
END_TEST

START_TEST(a_few_unsteady_rows_do_not_excuse_their_group) {
    for (int is_new = 0; is_new < 2; is_new++) {
        FILE *file = fopen(is_new ? "new.csv" : "old.csv", "w");
        fputs("family,m,variant,status,time_us,time_lo_us,time_hi_us\n", file);
        for (int m = 1; m <= 9; m++) {
            const double time = is_new ? 1035 : 1000, reach = m > 7 ? 200 : 1;
            fprintf(file, "gemm,%d,auto,ok,%g,%g,%g\n", m, time, time - reach, time + reach);
        }
        fclose(file);
    }
    wg_expect_within(wg_expect_compare("old.csv new.csv", 1), "one of 9 rows");
}
END_TEST

START_TEST(a_damaged_metric_is_refused) {
    wg_link_fixtures();
    put_edited((const edit[]){{"model", "batch", "256", "memory_bytes", .text = "#####"}, {0}},
               false);
    wg_expect_within(wg_expect_compare("format-1 new", WG_EXIT_USAGE), "memory_bytes is '#####'");
}
END_TEST

static double one_loss_among_gains(size_t row) {
    return row == 4 ? 1.05 : between(row, 0.4, 1);
}

START_TEST(gains_widen_no_threshold) {
    wg_link_fixtures();
    const double unchanged = judge((edit){0}, false)->unseen.median_pct;
    const wg_comparison *found =
        judge((edit){"gemm", .columns = TIMES, .vary = one_loss_among_gains}, false);
    ck_assert_uint_eq(found->tally[WG_PAIR_SLOWER], 1);
    ck_assert_double_eq_tol(found->unseen.median_pct, unchanged, 0.1);
}
END_TEST

START_TEST(a_ramp_that_ends_at_another_load_is_judged_by_its_rates) {
#define RAMP                                                                                       \
    "family,test,variant,status,capacity_per_s,time_us,offered_per_s,served_per_s,slo_per_"        \
    "s\nload,ramp,auto,ok,3000,"
    ck_assert(wg_comparison_passes(
        wg_judge_texts(RAMP "900,2900,2900,2900\n", RAMP "7000,3100,3000,3100\n", RULES)));
    ck_assert(!wg_comparison_passes(
        wg_judge_texts(RAMP "900,2900,2900,2900\n", RAMP "400,1500,1500,1500\n", RULES)));
    ck_assert(!wg_comparison_passes(
        wg_judge_texts(RAMP "900,2900,2900,2900\n", RAMP "7000,2800,2800,2800\n", RULES)));
}
END_TEST

START_TEST(another_workspace_excuses_only_its_own_bytes) {
#define NETWORK "family,variant,status,time_us,memory_bytes,workspace_bytes\nmodel,auto,ok,9,"
    ck_assert(
        wg_comparison_passes(wg_judge_texts(NETWORK "1000,10\n", NETWORK "1200,210\n", RULES)));
    ck_assert(
        !wg_comparison_passes(wg_judge_texts(NETWORK "1000,10\n", NETWORK "1200,11\n", RULES)));
    ck_assert(
        !wg_comparison_passes(wg_judge_texts(NETWORK "1000,10\n", NETWORK "1400,410\n", RULES)));
}
END_TEST

START_TEST(a_chase_may_be_at_the_edge_of_an_unknown_l2) {
#define CHASE "family,pattern,bytes,variant,status,time_us\nmemory,chase,33554432,auto,ok,"
    ck_assert(wg_comparison_passes(wg_judge_texts(CHASE "1000\n", CHASE "1300\n", RULES)));
    ck_assert(!wg_comparison_passes(wg_judge_texts(CHASE "1000\n", CHASE "1400\n", RULES)));
}
END_TEST

START_TEST(a_cpu_tail_is_judged_only_with_enough_samples) {
#define ON_CPU "family,variant,origin,status,time_us,samples,p95_us\nmodel,cpu,host,ok,9,"
    ck_assert(wg_comparison_passes(wg_judge_texts(ON_CPU "6,10\n", ON_CPU "6,150\n", RULES)));
    ck_assert(!wg_comparison_passes(wg_judge_texts(ON_CPU "900,10\n", ON_CPU "900,15\n", RULES)));
}
END_TEST

START_TEST(finalists_are_missing_only_from_an_unfinished_run) {
#define SWEEP "family,sweep,variant,mode,status,time_us\nmodel,,auto,burst,ok,9\n"
    ck_assert(mkdir("old", ACCESSPERMS) == 0 && mkdir("new", ACCESSPERMS) == 0);
    wg_write_file("old/model.csv", SWEEP "model,confirm,auto,sustained,ok,9\n");
    wg_write_file("new/model.csv", SWEEP);
    wg_expect_compare("old new", 0);
    wg_write_file("new/environment.csv", "key,value\nmodel.finished,0\n");
    wg_expect_within(wg_expect_compare("old new", 1), "1 missing");
}
END_TEST

START_TEST(a_stray_copy_is_named_and_not_read) {
    wg_link_fixtures();
    judge((edit){"gemm", .columns = TIMES, .factor = 2}, false);
    wg_write_file("new/gemm-old.csv", wg_read_file("format-1/gemm.csv"));
    const wg_process_result ending = wg_run_built("compare", "format-1 new");
    ck_assert_int_eq(ending.status, WG_EXIT_FAILED);
    wg_expect_within(ending.err, "not read: gemm-old.csv");
    ck_assert_int_eq(remove("new/gemm.csv"), 0);
    wg_expect_within(wg_expect_compare("format-1 new", 1), " missing");
}
END_TEST

static void put_host_cpu(const char *folder, const char *name) {
    char path[WG_TEXT_SIZE];
    snprintf(path, sizeof path, "%s/environment.csv", folder);
    FILE *file = fopen(path, "a");
    fprintf(file, "host_cpu,%s\n", name);
    fclose(file);
}

static const struct {
    const char *cpu;
    edit change;
    int status;
} HOSTS[] = {
    {"Xeon", {"transfer", "test", "copy", TIMES, .factor = 1.45}, 1},
    {"EPYC", {"transfer", "test", "copy", TIMES, .factor = 1.45}, 0},
    {"EPYC", {"transfer", "bytes", "16777216", TIMES, .factor = 2.1}, 0},
    {"EPYC", {"transfer", "bytes", "16777216", TIMES, .factor = 2.6}, 1},
    {"EPYC", {"transfer", "test", "copy", TIMES, .factor = 1.8}, 1},
    {"EPYC", {"gemm", "sweep", "batch", TIMES, .factor = 1.1}, 1},
};

START_TEST(another_kind_of_host_excuses_only_what_it_paces) {
    wg_link_fixtures();
    put_edited((const edit[]){{0}}, false);
    ck_assert_int_eq(rename("new", "old"), 0);
    put_host_cpu("old", "Xeon");
    put_edited((const edit[]){HOSTS[_i].change, {0}}, true);
    put_host_cpu("new", HOSTS[_i].cpu);
    wg_expect_compare("old new", HOSTS[_i].status);
}
END_TEST

TCase *wg_compare_fault_tests(void) {
    TCase *tests = wg_scratch_tests("faults");
    tcase_set_timeout(tests, 120);
    tcase_add_loop_test(tests, each_fault_fails_on_any_card_and_is_named, 0, WG_COUNT(FAULTS));
    tcase_add_test(tests, a_health_check_fails_only_when_it_is_new);
    tcase_add_loop_test(tests, every_row_fails_alone_from_the_limit_that_is_stated, 0, 2);
    tcase_add_loop_test(tests, another_healthy_machine_passes_both_ways, 0, 2);
    tcase_add_loop_test(tests, another_kind_of_host_excuses_only_what_it_paces, 0, WG_COUNT(HOSTS));
    tcase_add_test(tests, rows_that_move_together_count_for_more_than_one);
    tcase_add_test(tests, a_few_unsteady_rows_do_not_excuse_their_group);
    tcase_add_test(tests, a_damaged_metric_is_refused);
    tcase_add_test(tests, gains_widen_no_threshold);
    tcase_add_test(tests, a_ramp_that_ends_at_another_load_is_judged_by_its_rates);
    tcase_add_test(tests, another_workspace_excuses_only_its_own_bytes);
    tcase_add_test(tests, a_chase_may_be_at_the_edge_of_an_unknown_l2);
    tcase_add_test(tests, a_cpu_tail_is_judged_only_with_enough_samples);
    tcase_add_test(tests, finalists_are_missing_only_from_an_unfinished_run);
    tcase_add_test(tests, a_stray_copy_is_named_and_not_read);
    return tests;
}
