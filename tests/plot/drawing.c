/* Charts from the real gnuplot. */
#include <glob.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "bench/tools/plot/points.h"
#include "tests/plot/fixture.h"

#define HOST_CHART "host"

/* A blank image is smaller than this in either format. */
enum { LEAST_BYTES = 6000 };
enum { LEAST_RECORDED_CHARTS = 36 };

/* A warning from gnuplot means that something was left out or guessed. */
static void draw(const char *run, const char *folder, const char *flag) {
    const wg_path scripts = wg_source_path("plots");
    const wg_plot_outcome outcome = WG_PLOT(run, "--out", folder, "--scripts", scripts.text, flag);
    ck_assert_msg(outcome.status == 0 && !strstr(outcome.errors, ".gp\""), "%.1500s",
                  outcome.errors);
}

static const char *image(const char *folder, const char *chart, const char *format) {
    wg_path path;
    wg_reason why;
    struct stat status;
    ck_assert(wg_format_path(&path, &why, "%s/%s.%s", folder, chart, format));
    ck_assert_msg(stat(path.text, &status) == 0, "%s was not drawn", path.text);
    ck_assert_msg(status.st_size >= LEAST_BYTES, "%s is nearly empty", path.text);
    return wg_file_text(path.text);
}

/* Returns the SVG. */
static const char *expect_chart(const char *folder, const char *chart, const char *device) {
    ck_assert_mem_eq(image(folder, chart, "png"), "\x89PNG", 4);
    const char *svg = image(folder, chart, "svg");
    WG_ASSERT_HAS(svg, "gnuplot_plot_1");
    WG_ASSERT_HAS(svg, "</svg>");
    WG_ASSERT_HAS(svg, device);
    return svg;
}

static void expect_gpu_charts(const char *folder, const char *device) {
    for (size_t i = 0; i < wg_chart_count; i++) {
        if (strcmp(wg_charts[i].name, HOST_CHART) != 0) {
            expect_chart(folder, wg_charts[i].name, device);
        }
    }
    ck_assert_uint_eq(wg_count_entries(folder), 2 * (wg_chart_count - 1));
}

/* A recorded run may be older than a chart's sweep. */
static void expect_recorded_charts(const char *run, const char *folder) {
    wg_results results;
    wg_reason why;
    ck_assert_msg(wg_load_whole_run(run, &results, &why), "%s", why.text);
    size_t drawn = 0;
    for (size_t i = 0; i < wg_chart_count; i++) {
        wg_points *points = wg_select_points(&wg_charts[i], &results, &why);
        ck_assert_msg(points, "%s", why.text);
        if (points->count > 0) {
            expect_chart(folder, wg_charts[i].name, ", recorded 2");
            ck_assert_msg(strpbrk(points->title.text, "0123456789") &&
                              !strstr(points->title.text, "..."),
                          "%s has the title '%s'", wg_charts[i].name, points->title.text);
            drawn++;
        }
        wg_free_points(points);
    }
    ck_assert_uint_ge(drawn, LEAST_RECORDED_CHARTS);
    ck_assert_uint_eq(wg_count_entries(folder), 2 * drawn);
    wg_free_results(&results);
}

START_TEST(every_chart_draws_from_each_recorded_run) {
    glob_t runs;
    ck_assert_int_eq(symlink(wg_source_path("results/recorded").text, "recorded"), 0);
    ck_assert_msg(glob("recorded/*/", 0, NULL, &runs) == 0, "results/recorded holds no run");
    for (size_t i = 0; i < runs.gl_pathc; i++) {
        const char *name = runs.gl_pathv[i] + strlen("recorded/");
        draw(runs.gl_pathv[i], name, "--recorded");
        expect_recorded_charts(runs.gl_pathv[i], name);
    }
    globfree(&runs);
}
END_TEST

/* One row for each sweep, in every family's file. */
static void put_sparse_run(const char *environment, const char *const *sweeps, const char *who) {
    static const char *const FILES[] = {"memory.csv", "gemm.csv", "conv.csv", "attention.csv",
                                        "mine.csv"};
    char rows[8192] =
        "family,form,used_pct,n,k,vs_vendor,sweep,name,variant,origin,status,pattern,dtype,cache,m,"
        "seq,kv_seq,batch,bytes,word,"
        "loads,threads,offset,stride,window,flops,gbps,tflops,item_us,time_us,floor_us\n";
    for (; *sweeps; sweeps++) {
        const size_t used = strlen(rows);
        snprintf(
            rows + used, sizeof rows - used,
            "mine,word,50,512,512,1.1,%s,one,%s,ok,copy,bf16,cold,4096,512,512,1,4096,4,1,256,0,1,"
            "32,1e6,"
            "800,90,2,2,1\n",
            *sweeps, strcmp(*sweeps, "autotune") == 0 ? "cudnn-first,vendor" : who);
    }
    wg_put_file("run", "environment.csv", environment);
    for (size_t i = 0; i < WG_COUNT(FILES); i++) {
        const bool is_own = i + 1 == WG_COUNT(FILES);
        rows[0] = is_own ? 'f' : '_'; /* the others go by their file's name */
        wg_put_file("run", FILES[i], rows);
    }
}

static const char *const GPU_SWEEPS[] = {
    "pattern",     "double",  "word",   "occupancy",       "offset",  "stride",     "gather",
    "working-set", "latency", "banks",  "batch",           "ladder",  "shapes",     "resnet50",
    "seq",         "step-m",  "step-n", "step-k",          "grid",    "step-seq",   "decode",
    "backward",    "yolov5s", "groups", "batch-gradients", "fields",  "row-length", "sustained",
    "autotune",    "size",    "int4",   "routing",         "min-seq", NULL};

static void put_sparse_system_tables(void) {
    static const char *const TESTS[] = {"copy",       "launch", "protocol", "pipeline",
                                        "concurrent", "loader", "peer",     "parallel"};
    char rows[2048] = "test,variant,origin,status,bytes,streams,workers,time_us,gbps,speedup,host_"
                      "us,gap_us,idle_pct,items_per_s\n";
    for (size_t i = 0; i < WG_COUNT(TESTS); i++) {
        const size_t used = strlen(rows);
        snprintf(rows + used, sizeof rows - used, "%s,one,ours,ok,4096,1,1,2,3,1,2,1,50,100\n",
                 TESTS[i]);
    }
    wg_put_file("run", "transfer.csv", rows);
    wg_put_file("run", "transfer-timeline.csv",
                "memory,bytes,streams,stream,stage,start_us,end_us\npinned,4096,1,0,h2d,0,5\n");
    wg_put_file(
        "run", "model.csv",
        "sweep,model,batch,variant,origin,status,time_us,item_us,tflops,items_per_s,"
        "memory_bytes\nnetworks,resnet50,16,auto,ours,ok,8,2,3,4,5e6\n"
        "batch,resnet50,17,auto,ours,ok,8,2,3,4,5e6\ntrain,resnet50,18,auto,ours,ok,8,2,3,4,5e6\n");
    wg_put_file("run", "layers.csv", "sweep,model,layer,time_us\nnetworks,resnet50,fc,2\n");
    wg_put_file("run", "doctor.csv", "card,check,value,expected\n0,gemm,7,10\n");
    wg_put_file("run", "load.csv",
                "test,variant,origin,status,p99_us,util_pct,roof_pct\nserve,auto,ours,ok,900,,\n"
                "util,auto,ours,ok,,100,37\n");
    wg_put_file("run", "load-ramp.csv", "offered_per_s,p50_us,p99_us\n100,500,900\n");
    wg_put_file("run", "load-log.csv",
                "test,end_s,phase,p50_us,host_bytes\nsoak,1,steady,500,5e7\n");
}

START_TEST(every_chart_draws_from_one_point) {
    put_sparse_system_tables();
    put_sparse_run(WG_TEST_ENVIRONMENT, GPU_SWEEPS, "auto,ours");
    draw("run", "charts", "--recorded");
    expect_gpu_charts("charts", ". Test Card, recorded 2001-02-03<");
    WG_ASSERT_HAS(image("charts", "memory-pattern", "svg"), "peak DRAM bandwidth, 1000 GB/s");
    WG_ASSERT_HAS(image("charts", "roofline", "svg"), "500 TFLOP/s");
    WG_ASSERT_HAS(image("charts", "load-util", "svg"), ">37");
}
END_TEST

START_TEST(every_chart_draws_without_the_cards_limits) {
    put_sparse_system_tables();
    put_sparse_run("key,value\ndevice,Odd Card\npin_gbps,\n", GPU_SWEEPS, "auto,vendor");
    draw("run", "charts", NULL);
    expect_gpu_charts("charts", ". Odd Card<");
    WG_ASSERT_LACKS(image("charts", "memory-pattern", "svg"), "peak DRAM bandwidth");
    WG_ASSERT_LACKS(image("charts", "gemm-size", "svg"), "peak");
}
END_TEST

START_TEST(a_cpu_run_has_only_charts_that_say_so) {
    put_sparse_run("key,value\ndevice,Test Chip\ndevice_kind,cpu\n",
                   (const char *const[]){"host", NULL}, "cpu,host");
    draw("run", "charts", NULL);
    expect_chart("charts", HOST_CHART, ". CPU: Test Chip<");
    expect_chart("charts", "own-rate", ". CPU: Test Chip<");
    ck_assert_uint_eq(wg_count_entries("charts"), 6); /* with the two of mine.csv */
}
END_TEST

START_TEST(a_cliff_is_given_its_figure) {
    wg_put_file("run", "environment.csv", WG_TEST_ENVIRONMENT);
    wg_put_file("run", "gemm.csv",
                "sweep,variant,origin,status,batch,item_us\n"
                "batch,auto,ours,ok,33,100\nbatch,auto,ours,ok,34,137\n");
    draw("run", "charts", NULL);
    WG_ASSERT_HAS(expect_chart("charts", "gemm-batch", "Test Card"), ">37<");
}
END_TEST

static void draw_rows(const char *file, const char *rows) {
    wg_put_file("run", "environment.csv", WG_TEST_ENVIRONMENT);
    wg_put_file("run", file, rows);
    draw("run", "charts", NULL);
}

static const char *svg_of(const char *chart) {
    return expect_chart("charts", chart, "Test Card");
}

static long height_of(const char *chart) {
    const char *height = strstr(svg_of(chart), "height=\"");
    ck_assert_ptr_nonnull(height);
    return strtol(height + strlen("height=\""), NULL, 10);
}

#define LADDER "sweep,variant,origin,status,dtype,tflops,vs_vendor\n"
#define RUNGS(type) "ladder,naive,ours,ok," type ",1,0.0018\nladder,mma,ours,ok," type ",300,0.5\n"

START_TEST(a_panel_is_as_tall_as_its_own_bars) {
    draw_rows("gemm.csv", LADDER RUNGS("bf16") RUNGS("fp16") RUNGS("fp32"));
    const long even = height_of("ladder");
    draw_rows("gemm.csv", LADDER RUNGS("bf16") RUNGS("fp16") "ladder,mma,ours,ok,fp32,30,0.5\n");
    ck_assert_int_lt(height_of("ladder"), even);
}
END_TEST

START_TEST(figures_keep_their_digits_and_units) {
    draw_rows("gemm.csv", LADDER RUNGS("int8"));
    const char *svg = svg_of("ladder");
    WG_ASSERT_HAS(svg, "(0.0018x)");
    WG_ASSERT_HAS(svg, "(0.50x)");
    WG_ASSERT_HAS(svg, "rate (TOP/s)");
}
END_TEST

START_TEST(a_network_that_fell_back_is_starred) {
    draw_rows("model.csv",
              "sweep,model,batch,dtype,variant,origin,status,items_per_s,tflops,fallbacks\n"
              "networks,resnet50,16,fp16,vendor,vendor,ok,777,5,\n"
              "precision,resnet50,16,int8,vendor,vendor,ok,555,5,dtype\n");
    const char *svg = svg_of("model-precision");
    WG_ASSERT_HAS(svg, ">777<");
    WG_ASSERT_HAS(svg, ">555*<");
    WG_ASSERT_HAS(svg, "* Some layers");
    WG_ASSERT_LACKS(svg_of("model-networks"), "* Some layers");
}
END_TEST

START_TEST(a_boundary_without_a_jump_is_drawn_and_counted) {
    draw_rows("gemm.csv", "sweep,variant,origin,status,batch,item_us,waves\n"
                          "batch,auto,ours,ok,31,10,1\nbatch,auto,ours,ok,32,9,1.1\n"
                          "batch,auto,ours,ok,33,11,2.1\nbatch,auto,ours,ok,34,10,3.1\n"
                          "batch,cublaslt,vendor,ok,33,11,\nbatch,cublaslt,vendor,ok,34,12,\n");
    const char *svg = svg_of("gemm-batch");
    WG_ASSERT_HAS(svg, "boundaries: 3, of which 1 came (");
    WG_ASSERT_HAS(svg, "and 2 did not (");
    WG_ASSERT_HAS(svg, "cublaslt. It reports no waves");
}
END_TEST

/* Whichever series come before it, and a user's variant takes none of the built-in colours. */
START_TEST(a_variant_keeps_its_colour) {
    static const char BLUE[] = "rgb(  0, 114, 178)";
    draw_rows("gemm.csv", LADDER "shapes,mine,user,ok,bf16,5,\nladder,mine,user,ok,bf16,5,\n"
                                 "ladder,auto,ours,ok,bf16,6,\n");
    WG_ASSERT_HAS(svg_of("ladder"), BLUE);
    WG_ASSERT_LACKS(svg_of("gemm-shapes"), BLUE);
}
END_TEST

/* As a CSV cell, and as it should appear in the SVG. */
#define ODD_CELL(prefix) "\"" prefix "`echo ran` \"\"a\"\" 'b' <c | @X d_e^f %s\n\\n,$1 &#x \xE9\""
#define ODD_SHOWN "`echo ran` \"a\" 'b' &lt;c | @X d_e^f %s \\n,$1 &amp; #x ?"

START_TEST(names_and_paths_stay_plain_text) {
    static const char RUN[] = "<`echo ran` 'a\" @b\nc";
    static const char CHARTS[] = "|echo ran; $(d) '\"/e f";
    wg_put_file(RUN, "environment.csv", "key,value\ndevice," ODD_CELL("") "\n");
    wg_put_file(RUN, "gemm.csv",
                "sweep,variant,origin,status,name,dtype,tflops\n"
                "shapes,auto," ODD_CELL("") ",ok," ODD_CELL("=") "," ODD_CELL("+") ",5\n");
    draw(RUN, CHARTS, NULL);
    const char *svg = expect_chart(CHARTS, "gemm-shapes", ". " ODD_SHOWN "<");
    WG_ASSERT_HAS(svg, ">" ODD_SHOWN ": auto<");
    WG_ASSERT_HAS(svg, ">=" ODD_SHOWN "<");
    WG_ASSERT_HAS(svg, ">+" ODD_SHOWN "<");
}
END_TEST

START_TEST(the_end_of_a_cdata_section_stays_text) {
    wg_put_file("run", "environment.csv", "key,value\ndevice,a]]>b\n");
    wg_put_file("run", "gemm.csv",
                "sweep,variant,origin,status,name,dtype,tflops\n"
                "shapes,auto,]]>,ok,]]]>]]>,c]]>,5\n");
    draw("run", "charts", NULL);
    const char *svg = expect_chart("charts", "gemm-shapes", ". a]]&#x3e;b<");
    WG_ASSERT_HAS(svg, ">]]]&#x3e;]]&#x3e;<");
    WG_ASSERT_LACKS(svg, "]]>");
}
END_TEST

TCase *wg_plot_drawing_tests(void) {
    TCase *tests = wg_case_in_sandbox("drawing");
    tcase_add_test(tests, every_chart_draws_from_each_recorded_run);
    tcase_add_test(tests, every_chart_draws_from_one_point);
    tcase_add_test(tests, every_chart_draws_without_the_cards_limits);
    tcase_add_test(tests, a_cpu_run_has_only_charts_that_say_so);
    tcase_add_test(tests, a_cliff_is_given_its_figure);
    tcase_add_test(tests, a_panel_is_as_tall_as_its_own_bars);
    tcase_add_test(tests, figures_keep_their_digits_and_units);
    tcase_add_test(tests, a_network_that_fell_back_is_starred);
    tcase_add_test(tests, a_boundary_without_a_jump_is_drawn_and_counted);
    tcase_add_test(tests, a_variant_keeps_its_colour);
    tcase_add_test(tests, names_and_paths_stay_plain_text);
    tcase_add_test(tests, the_end_of_a_cdata_section_stays_text);
    return tests;
}
