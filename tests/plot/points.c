#include "bench/tools/plot/points.h"

#include <math.h>
#include <unistd.h>

#include "harness/base/words.h"
#include "tests/plot/fixture.h"

static wg_results results;

static wg_points *try_points(const char *chart, const char *file, const char *rows,
                             wg_reason *why) {
    wg_put_file("run", "environment.csv", WG_TEST_ENVIRONMENT);
    wg_put_file("run", file, rows);
    ck_assert_msg(wg_load_whole_run("run", &results, why), "%s", why->text);
    for (size_t i = 0; i < wg_chart_count; i++) {
        if (strcmp(wg_charts[i].name, chart) == 0) {
            return wg_select_points(&wg_charts[i], &results, why);
        }
    }
    ck_abort_msg("no chart is named %s", chart);
    return NULL;
}

static const wg_points *points_of(const char *chart, const char *file, const char *rows) {
    wg_reason why;
    const wg_points *points = try_points(chart, file, rows, &why);
    ck_assert_msg(points, "%s", why.text);
    return points;
}

START_TEST(only_ok_rows_of_the_sweep_are_points) {
    const wg_points *points = points_of("gemm-size", "gemm.csv",
                                        "sweep,variant,origin,status,m,tflops\n"
                                        "size,auto,ours,ok,512,20\n"
                                        "size,auto,ours,wrong,1024,900\n"
                                        "size,auto,ours,failed,2048,900\n"
                                        "size,auto,ours,ok,3072,\n"
                                        "shapes,auto,ours,ok,100,900\n"
                                        "ladder,naive,ours,ok,4096,900\n"
                                        "ladder,auto,ours,ok,4096,30\n"
                                        "size,auto,ours,ok,256,10\n"
                                        "size,auto,ou");
    ck_assert_uint_eq(points->count, 3);
    for (size_t i = 0; i < points->count; i++) {
        ck_assert_double_eq(points->items[i].y, 10 * (double)(i + 1));
    }
}
END_TEST

START_TEST(waves_begin_where_their_ceiling_rises) {
    const wg_points *points = points_of("conv-batch", "conv.csv",
                                        "sweep,variant,origin,status,batch,item_us,waves\n"
                                        "batch,auto,ours,ok,1,8,0.5\n"
                                        "batch,auto,ours,ok,2,4,1\n"
                                        "batch,auto,ours,ok,3,5,1.01\n"
                                        "batch,auto,ours,ok,4,5,2\n"
                                        "batch,auto,ours,ok,5,5,0.9\n"
                                        "batch,auto,ours,ok,9,1,4.5\n"
                                        "batch,cudnn,vendor,ok,10,2,6\n"
                                        "batch,cudnn,vendor,ok,11,2,\n"
                                        "batch,cudnn,vendor,ok,12,3,7\n");
    static const double STEPS[] = {0, -50, 25, 0, 0, 0, 0, 0, 50};
    ck_assert_uint_eq(points->count, WG_COUNT(STEPS));
    for (size_t i = 0; i < points->count; i++) {
        ck_assert_double_eq_tol(points->items[i].step_percent, STEPS[i], 1e-9);
        ck_assert_int_eq(points->items[i].starts_wave, points->items[i].x == 3);
    }
}
END_TEST

START_TEST(a_boundary_is_where_the_old_tiles_were_full_whatever_the_time_did) {
    const wg_points *points = points_of("conv-batch", "conv.csv",
                                        "sweep,variant,origin,status,batch,item_us,waves,config\n"
                                        "batch,auto,ours,ok,21,4,1,narrow\n"
                                        "batch,auto,ours,ok,22,6,0.52,wide\n"
                                        "batch,auto,ours,ok,23,7,1.98,narrow\n"
                                        "batch,auto,ours,ok,24,5,0.9,wide\n");
    ck_assert_uint_eq(points->count, 4);
    ck_assert(points->items[1].starts_wave);
    ck_assert(!points->items[2].starts_wave);
    ck_assert(points->items[3].starts_wave);
}
END_TEST

#define MEMORY "sweep,variant,origin,status,pattern,stride,word,loads,threads,gbps\n"
#define BATCHES "sweep,variant,origin,status,model,pass,batch,item_us\n"
#define YOLO(batch, time) "batch,vendor,vendor,ok,yolov5s,train," #batch "," #time "\n"
#define AROUND(below, multiple, above) YOLO(below, 10) YOLO(multiple, 9) YOLO(above, 10)
#define GEMMS "sweep,variant,origin,status,mode,dtype,m,n,tflops,vs_vendor\n"

static const struct {
    const char *chart, *file, *rows, *title;
} TITLES[] = {
    {"model-batch", "model.csv", BATCHES YOLO(32, 100) YOLO(33, 110) YOLO(34, 107),
     "From batch 32 to 34, YOLOv5s's training time per image changes by +7.0% (vendor); "
     "the worst step, yolov5s from 32 to 33, is +10.0% (vendor)"},
    {"model-batch", "model.csv", BATCHES YOLO(32, 100) YOLO(34, 98),
     "From batch 32 to 34, YOLOv5s's training time per image changes by -2.0% (vendor)"},
    {"model-batch", "model.csv",
     "sweep,variant,origin,status,model,pass,batch,item_us,pad\n"
     "batch,vendor,vendor,ok,yolov5s,train,32,100,0\npad,vendor,vendor,ok,yolov5s,train,32,93,1\n"
     "batch,vendor,vendor,ok,yolov5s,train,34,98,0\n",
     "From batch 32 to 34, YOLOv5s's training time per image changes by -2.0% (vendor); "
     "padding yolov5s's channels changes its time at 32 by -7.0%"},
    /* A name keeps its case, and is never taken for a field. */
    {"model-batch", "model.csv", BATCHES ",auto,ours,ok,a<value>,,4,3\n,auto,ours,ok,b,,8,5\n",
     "a<value> is fastest per item at batch 4: 3.00 \xC2\xB5s"},
    {"gemm-batch", "gemm.csv", BATCHES AROUND(7, 8, 9) AROUND(15, 16, 17) AROUND(23, 24, 25),
     "Multiples of 8 take 0.900\xC3\x97 their neighbours' time per item; "
     "the worst step, from batch 8 to 9, is +11.1% (vendor, train)"},
    {"gemm-batch", "gemm.csv", BATCHES YOLO(8, 10) YOLO(9, 9),
     "The worst step, from batch 8 to 9, is -10.0% (vendor, train)"},
    {"memory-occupancy", "memory.csv",
     MEMORY "occupancy,auto,ours,ok,,,4,1,256,500\noccupancy,auto,ours,ok,,,4,1,512,890\n"
            "occupancy,auto,ours,ok,,,16,1,256,950\noccupancy,auto,ours,ok,,,16,1,512,1000\n",
     "A copy first reaches 90% of its best with 4 KiB in flight per SM; "
     "with 1 KiB it runs at 500 GB/s"},
    {"memory-stride", "memory.csv",
     MEMORY "stride,auto,ours,ok,stride,1,,,,800\nstride,auto,ours,ok,stride,8,,,,200\n"
            "stride,auto,ours,ok,stride,9,,,,300\n",
     "A stride of 8 keeps 25% of the bandwidth"},
    {"gemm-steps", "gemm.csv",
     GEMMS "step-n,cublaslt,vendor,ok,,,,4094,10,\nstep-n,cublaslt,vendor,ok,,,,4095,100,\n"
           "step-n,cublaslt,vendor,ok,,,,4096,800,\nstep-n,cublaslt,vendor,ok,,,,4097,80,\n",
     "One step off a multiple of 8, the vendor keeps 10% of its rate at worst"},
    {"gemm-size", "gemm.csv",
     GEMMS
     "size,auto,ours,ok,,,1,,5,0.5\nsize,auto,ours,ok,,,2,,5,8\nsize,cublas,vendor,ok,,,2,,5,0.1\n",
     "Ours runs at 2.00\xC3\x97 the vendor's speed on average, and 0.50\xC3\x97 at worst"},
    {"gemm-sustained", "gemm.csv",
     GEMMS "ladder,auto,ours,ok,burst,bf16,4096,,800,\nsustained,auto,ours,ok,sustained,bf16,4096,,"
           "700,\n",
     "Under sustained load, a GEMM keeps 88% of its burst rate at worst"},
    /* A finding's chart states the figure of its answer. */
    {"load-tenant", "load.csv",
     "variant,origin,status,test,tenant,time_us,p99_us\n"
     "auto,ours,ok,serve,none,100,200\nauto,ours,ok,serve,pcie,300,400\nauto,ours,ok,serve,compute,"
     "200,1000\n",
     "The worst co-tenant, pcie, makes the median latency 3.00\xC3\x97 as long; P99 is up to "
     "5.00\xC3\x97 as long (compute)"},
    {"model-precision", "model.csv",
     "variant,origin,status,model,batch,dtype,items_per_s\nvendor,vendor,ok,a,16,fp16,50\nvendor,"
     "vendor,ok,a,16,int8,40\n",
     "Int8 is 0.80\xC3\x97 as fast as fp16"},
    {"memory-complex", "memory.csv",
     "sweep,variant,origin,status,form,gbps\nchirp,auto,ours,ok,word,100\nchirp,auto,ours,ok,"
     "scalars,90\n",
     "Two scalars run at 0.90\xC3\x97 a whole word's speed"},
    {"model-training", "model.csv",
     "sweep,variant,origin,status,dtype,accumulate,recompute,time_us,memory_bytes\n"
     "train,auto,ours,ok,fp16,1,0,10,100\nrecompute,auto,ours,ok,fp16,1,1,13,40\n",
     "Recomputing needs 0.40\xC3\x97 the memory; recomputing takes 1.30\xC3\x97 the time"},
    /* One batch has no knee. */
    {"model-throughput", "model.csv",
     "variant,origin,status,model,batch,items_per_s\nauto,ours,ok,a,16,50\nvendor,vendor,ok,a,16,"
     "40\n",
     "a runs at 50.0 items per second"},
    {"gemm-sustained", "gemm.csv",
     "sweep,variant,origin,status,mode,dtype,m,tflops,sm_mhz\nsustained,auto,ours,ok,sustained,"
     "bf16,4096,700,1400\n",
     "The best case runs at 700 TFLOP/s"},
    /* Bursts alone make no chart. */
    {"gemm-sustained", "gemm.csv", GEMMS "ladder,auto,ours,ok,burst,bf16,4096,,800,\n", ""},
};

START_TEST(a_title_states_what_the_rows_show) {
    const wg_points *points = points_of(TITLES[_i].chart, TITLES[_i].file, TITLES[_i].rows);
    ck_assert_str_eq(points->title.text, TITLES[_i].title);
}
END_TEST

START_TEST(bars_count_from_one_in_each_panel) {
    const wg_points *points = points_of("conv-resnet50", "conv.csv",
                                        "sweep,variant,origin,status,dtype,name,tflops\n"
                                        "resnet50,auto,ours,ok,fp16,stem,1\n"
                                        "resnet50,auto,ours,ok,fp16,body,2\n"
                                        "resnet50,cudnn,vendor,ok,fp16,body,2\n"
                                        "resnet50,auto,ours,ok,bf16,body,1\n");
    ck_assert_uint_eq(points->count, 4);
    ck_assert_uint_eq(points->panels.count, 2);
    for (size_t i = 0; i < points->count; i++) {
        ck_assert_double_eq(points->items[i].x, points->items[i].y);
    }
}
END_TEST

/* Inside a network the same layer has one, and may then rank otherwise. */
START_TEST(a_layers_panel_names_its_epilogue) {
    const wg_points *points = points_of("conv-resnet50", "conv.csv",
                                        "sweep,variant,origin,status,epilogue,name,tflops\n"
                                        "resnet50,auto,ours,ok,none,stem,1\n");
    WG_ASSERT_HAS(points->panels.text[0].text, "epilogue none");
}
END_TEST

START_TEST(patterns_and_formulas_read_the_row) {
    const wg_points *points = points_of("memory-working-set", "memory.csv",
                                        "sweep,variant,origin,status,bytes,item_us,loads,word\n"
                                        "latency,auto,ours,ok,1572864,0.25,4,0\n");
    const wg_record *row = points->items[0].row;
    const wg_label label = wg_record_label(row, "{bytes:size}{loads? x #}{word?, wide}{absent}!");
    ck_assert_str_eq(label.text, "1.5 MiB x 4!");
    ck_assert_double_eq(points->items[0].y, 250);
    ck_assert_double_eq(wg_record_value(row, "loads/item_us*3"), 48);
    ck_assert(isnan(wg_record_value(row, "loads*absent")));
}
END_TEST

START_TEST(a_thousand_networks_fill_a_chart_and_the_rest_are_counted) {
    enum { NETWORKS = 1000 };
    static char rows[64 * NETWORKS] = "model,variant,origin,status,batch,item_us\n";
    for (size_t i = 0, used = strlen(rows); i < 2 * (size_t)NETWORKS; i++) {
        used += (size_t)snprintf(rows + used, sizeof rows - used, "net%zu,auto,ours,ok,%zu,1\n",
                                 i % NETWORKS, 1 + i / NETWORKS);
    }
    wg_reason why;
    const wg_points *points = try_points("model-batch", "model.csv", rows, &why);
    ck_assert_uint_eq(points->panels.count, WG_MAX_PANELS);
    ck_assert_uint_eq(points->count, 2 * (size_t)WG_MAX_PANELS);
    ck_assert_uint_eq(points->count + points->omitted, 2 * (size_t)NETWORKS);
}
END_TEST

START_TEST(each_chart_has_a_script_and_a_place_in_the_manual) {
    const wg_path plots = wg_source_path("plots");
    const char *manual = wg_file_text(wg_source_path("docs/charts.md").text);
    for (size_t i = 0; i < wg_chart_count; i++) {
        wg_path script;
        wg_reason why;
        ck_assert(wg_format_path(&script, &why, "%s/%s.gp", plots.text, wg_charts[i].name));
        ck_assert_msg(access(script.text, R_OK) == 0, "%s is missing", script.text);
        WG_ASSERT_HAS(manual, wg_charts[i].name);
    }
    const size_t common_folder = 1, history = 1; /* which warpgauge-compare draws */
    ck_assert_uint_eq(wg_count_entries(plots.text), wg_chart_count + common_folder + history);
}
END_TEST

/* A source that names no sweep counts, but for a user's family and the soak. */
static bool is_in_standard_suite(const wg_source *source) {
    const bool is_soak = strcmp(source->families, "load-log") == 0;
    if (!source->sweeps && !is_soak) {
        return strcmp(source->families, "own") != 0;
    }
    wg_span rest = wg_span_of(is_soak ? "soak" : source->sweeps), sweep;
    const wg_label program = wg_format_label("warpgauge-%s", is_soak ? "load" : source->families);
    bool is_found = false;
    while (!is_found && wg_next_word(&rest, " ", &sweep)) {
        wg_label name = wg_format_label("%.*s", (int)sweep.length, sweep.start);
        is_found =
            wg_start_program(program.text, (const char *const[]){"--suite", "standard", "--sweep",
                                                                 name.text, "--list", NULL})
                .status == 0;
    }
    return is_found;
}

START_TEST(the_standard_suite_has_at_most_36_charts) {
    size_t count = 0;
    for (size_t i = 0; i < wg_chart_count; i++) {
        bool is_drawn = false;
        for (size_t s = 0; !is_drawn && s < WG_MAX_SOURCES && wg_charts[i].sources[s].y; s++) {
            const wg_source *source = &wg_charts[i].sources[s];
            is_drawn = !source->is_context && is_in_standard_suite(source);
        }
        count += is_drawn;
    }
    ck_assert_uint_le(count, 36);
    ck_assert_uint_ge(count, 30);
}
END_TEST

TCase *wg_plot_point_tests(void) {
    TCase *tests = wg_case_in_sandbox("points");
    tcase_add_test(tests, only_ok_rows_of_the_sweep_are_points);
    tcase_add_test(tests, waves_begin_where_their_ceiling_rises);
    tcase_add_test(tests, a_boundary_is_where_the_old_tiles_were_full_whatever_the_time_did);
    tcase_add_loop_test(tests, a_title_states_what_the_rows_show, 0, WG_COUNT(TITLES));
    tcase_add_test(tests, bars_count_from_one_in_each_panel);
    tcase_add_test(tests, a_layers_panel_names_its_epilogue);
    tcase_add_test(tests, patterns_and_formulas_read_the_row);
    tcase_add_test(tests, a_thousand_networks_fill_a_chart_and_the_rest_are_counted);
    tcase_add_test(tests, each_chart_has_a_script_and_a_place_in_the_manual);
    tcase_add_test(tests, the_standard_suite_has_at_most_36_charts);
    return tests;
}
